"""`fuse`, and the report of what it does."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, TypeVar

import jax
import numpy as np

import tilework
from tilework._graph import ProductReport, Report, rewrite
from tilework.jax._equations import PRODUCTS, inner_jaxprs, opened
from tilework.jax._reader import Reader
from tilework.jax._regions import fused, region, with_arrays_apart

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def fuse(
    function: Callable[Parameters, Result], *, device: str | None = None
) -> Callable[Parameters, Result]:
    """Gives a function with the same results, whose products and the work around them are tilework's calls.

    It composes with `jit`, `vmap` and derivatives in either mode, which are fused too. Each call traces and
    compiles `function` again, so put it under `jit`. Arguments that are not arrays stay as they are.

    Args:
        device: Where the products of arrays in host memory run, such as "emu:gfx950".
    """
    if not callable(function):
        raise TypeError(f"fuse: the first argument has type {type(function).__name__}; it must be a function")
    probe = np.empty((1, 1), np.float32)
    tilework.explain(tilework.gemm, probe, probe, device=device)
    return functools.wraps(function)(fused(function, device))


def _reports(jaxpr: Any) -> Iterator[Report]:
    for equation in jaxpr.eqns:
        name = equation.primitive.name
        if equation.primitive is region:
            on_host = jax.default_backend() == "cpu"
            yield rewrite(Reader(equation.params["jaxpr"], equation.invars, on_host).nodes).report
        elif name in PRODUCTS:
            reason = "its types say how it is sharded, or it is in a call that tilework does not enter"
            yield Report(
                (ProductReport(name, reasons={name: reason}),),
                (name,),
                f"{name}: left alone, since {reason}\n",
                "",
            )
        else:
            for inner in inner_jaxprs(equation):
                yield from _reports(inner)


def report(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Report:
    """What `fuse(function)` would do with these arguments, in all its regions together. Nothing runs."""
    of_arrays, arrays = with_arrays_apart(fused(function, None), args, kwargs)
    parts = list(_reports(opened(jax.make_jaxpr(of_arrays)(*arrays))[0]))
    return Report(
        tuple(product for part in parts for product in part.products),
        tuple(name for part in parts for name in part.left),
        "".join(part.text for part in parts),
        "".join(part.drawing for part in parts),
    )
