"""`fuse`, and its rules for `grad` and `vmap`: each transforms the plain function, and fuses that."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

import tilework
from tilework._graph import Report, rewrite
from tilework.jax._evaluation import evaluate
from tilework.jax._reader import Reader

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
#: From arrays to a list of arrays.
Flat = Callable[..., list[Any]]


def _flattened(function: Callable[..., Any], arguments: Any) -> tuple[Flat, list[Any], Any]:
    """A function of the arrays among the arguments and in its closure; those arrays; its result's tree."""
    leaves, tree = jax.tree.flatten(arguments)
    places = [index for index, leaf in enumerate(leaves) if isinstance(leaf, (jax.Array, np.ndarray))]

    def of_arrays(*arrays: Any) -> Any:
        args, kwargs = tree.unflatten(_replaced(leaves, places, arrays))
        return function(*args, **kwargs)

    arrays = [leaves[index] for index in places]
    closed, shapes = jax.make_jaxpr(of_arrays, return_shape=True)(*arrays)
    jaxpr, count = closed.jaxpr, len(closed.consts)

    def flat(*values: Any) -> list[Any]:
        return list(jax.core.eval_jaxpr(jaxpr, values[:count], *values[count:]))

    return flat, [*closed.consts, *arrays], jax.tree.structure(shapes)


def _replaced(values: Sequence[Any], places: Sequence[int], others: Sequence[Any]) -> list[Any]:
    new = dict(zip(places, others, strict=True))
    return [new.get(index, value) for index, value in enumerate(values)]


def _read(flat: Flat, values: Sequence[Any], device: str | None) -> Reader:
    return Reader(
        jax.make_jaxpr(flat)(*values), values, on_host=device is not None or jax.default_backend() == "cpu"
    )


def _mappable(flat: Flat, device: str | None) -> Flat:
    @jax.custom_batching.custom_vmap
    def call(*values: Any) -> list[Any]:
        reader = _read(flat, values, device)
        return evaluate(reader, rewrite(reader.nodes), device)

    @call.def_vmap
    def mapped(size: int, are_mapped: Sequence[bool], *values: Any) -> tuple[list[Any], list[bool]]:
        axes = tuple(0 if is_mapped else None for is_mapped in are_mapped)
        results = _fused(jax.vmap(flat, axes, axis_size=size), device)(*values)
        return results, [True] * len(results)

    return call


def _is_inexact(x: Any) -> bool:
    return bool(jnp.issubdtype(x.dtype, jnp.inexact))


def _saves(primitive: Any, *_: object, **__: object) -> bool:
    """The backward pass computes the rest again, mostly within its own epilogues."""
    return primitive.name in ("dot_general", "conv_general_dilated")


def _differentiable(flat: Flat, device: str | None) -> Flat:
    def forward(*primals: Any) -> tuple[list[Any], Any]:
        count = len(primals)
        places = [index for index, x in enumerate(primals) if x.perturbed and _is_inexact(x.value)]

        def with_pullback(*values: Any) -> Any:
            def of_perturbed(*perturbed: Any) -> tuple[list[Any], list[Any]]:
                results = flat(*_replaced(values, places, perturbed))
                return [x for x in results if _is_inexact(x)], results

            saving = jax.checkpoint(of_perturbed, policy=_saves, prevent_cse=False)
            _, pullback, results = jax.vjp(saving, *(values[index] for index in places), has_aux=True)
            return results, pullback

        def to_all(pullback: Any, incoming: list[Any]) -> tuple[Any, ...]:
            return tuple(_replaced([None] * count, places, pullback(incoming)))

        results, pullback = _fused(with_pullback, device)(*(x.value for x in primals))
        return results, jax.tree_util.Partial(to_all, pullback)

    def backward(pullback: Any, incoming: Sequence[Any]) -> Any:
        given = [
            jnp.zeros(x.shape, x.dtype) if isinstance(x, SymbolicZero) else x
            for x in incoming
            if _is_inexact(x)
        ]
        return _fused(lambda function, x: function(x), device)(pullback, given)

    call = jax.custom_vjp(functools.partial(_mappable(flat, device)))
    call.defvjp(forward, backward, symbolic_zeros=True)
    return call


def _fused(function: Callable[..., Any], device: str | None) -> Callable[..., Any]:
    def fused(*args: Any, **kwargs: Any) -> Any:
        flat, values, tree = _flattened(function, (args, kwargs))
        return tree.unflatten(_differentiable(flat, device)(*values))

    return fused


def fuse(
    function: Callable[Parameters, Result], *, device: str | None = None
) -> Callable[Parameters, Result]:
    """Gives a function with the same results, whose products and the work around them are tilework's calls.

    It composes with `jit`, `grad` and `vmap`, which are fused too. Each call traces `function` again, so
    put it under `jit`. Arguments that are not arrays stay as they are.

    Args:
        device: Where the products of arrays in host memory run, such as "emu:gfx950".
    """
    if not callable(function):
        raise TypeError(f"fuse: the first argument has type {type(function).__name__}; it must be a function")
    probe = np.empty((1, 1), np.float32)
    tilework.explain(tilework.gemm, probe, probe, device=device)
    return functools.wraps(function)(_fused(function, device))


def report(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Report:
    """What `fuse(function)` would do with these arguments. Nothing runs."""
    flat, values, _ = _flattened(function, (args, kwargs))
    return rewrite(_read(flat, values, None).nodes).report
