"""A primitive for a region of a jaxpr, which is rewritten only when it is lowered.

So JAX has transformed it by then. Each of its rules transforms the region's plain function, and fuses that.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal, Primitive, jaxpr_as_fun
from jax.interpreters import ad, batching, mlir

from tilework._graph import rewrite
from tilework.jax._equations import BODIES, PRODUCTS, Environment, bind, has_product, opened, stands_apart
from tilework.jax._evaluation import evaluate
from tilework.jax._reader import Reader

region = Primitive("tilework_fused")
region.multiple_results = True


def _replaced(values: Sequence[Any], places: Sequence[int], others: Sequence[Any]) -> list[Any]:
    new = dict(zip(places, others, strict=True))
    return [new.get(index, value) for index, value in enumerate(values)]


def with_arrays_apart(
    function: Callable[..., Any], args: Any, kwargs: Any
) -> tuple[Callable[..., Any], list[Any]]:
    """A function of only the arrays among the arguments, and those arrays."""
    leaves, tree = jax.tree.flatten((args, kwargs))
    places = [index for index, leaf in enumerate(leaves) if isinstance(leaf, (jax.Array, np.ndarray))]

    def of_arrays(*arrays: Any) -> Any:
        args, kwargs = jax.tree.unflatten(tree, _replaced(leaves, places, arrays))
        return function(*args, **kwargs)

    return of_arrays, [leaves[index] for index in places]


def fused(function: Callable[..., Any], device: str | None) -> Callable[..., Any]:
    def in_regions(*args: Any, **kwargs: Any) -> Any:
        of_arrays, arrays = with_arrays_apart(function, args, kwargs)
        closed, shapes = jax.make_jaxpr(of_arrays, return_shape=True)(*arrays)
        return jax.tree.unflatten(jax.tree.structure(shapes), _run_in_regions(closed, device, *arrays))

    return in_regions


def _run_in_regions(body: Any, device: str | None, *values: Any) -> list[Any]:
    jaxpr, constants = opened(body)
    variables = Environment([*jaxpr.constvars, *jaxpr.invars], [*constants, *values])
    runs = [(is_apart, list(run)) for is_apart, run in groupby(jaxpr.eqns, stands_apart)]
    for index, (is_apart, run) in enumerate(runs):
        if is_apart or not any(map(has_product, run)):
            for equation in run:
                variables.run(equation, partial(_bind_with_fused_bodies, device))
        else:
            later = [atom for _, equations in runs[index + 1 :] for each in equations for atom in each.invars]
            _bind_region(run, [*later, *jaxpr.outvars], variables, device)
    return variables.read(jaxpr.outvars)


def _bind_region(run: list[Any], wanted: list[Any], variables: Environment, device: str | None) -> None:
    made = {variable for equation in run for variable in equation.outvars}
    read = (atom for equation in run for atom in equation.invars if not isinstance(atom, Literal))
    inputs = list(dict.fromkeys(atom for atom in read if atom not in made))
    outputs = list(dict.fromkeys(atom for atom in wanted if not isinstance(atom, Literal) and atom in made))

    def function(*values: Any) -> list[Any]:
        own = Environment(inputs, values)
        for equation in run:
            own.run(equation)
        return own.read(outputs)

    jaxpr = jax.make_jaxpr(function)(*(variable.aval for variable in inputs))
    variables.write(outputs, region.bind(*variables.read(inputs), jaxpr=jaxpr, device=device))


def _bind_with_fused_bodies(device: str | None, equation: Any, *values: Any) -> Any:
    def fused_body(body: Any) -> Any:
        closed = jax.make_jaxpr(partial(_run_in_regions, body, device))(
            *(x.aval for x in opened(body)[0].invars)
        )
        return closed if type(closed) is type(body) else body if closed.consts else closed.jaxpr

    name = BODIES.get(equation.primitive.name)
    # The effects on a reference name the body's own variables, so such a body stays as it is.
    has_references = any(not isinstance(atom.aval, jax.core.ShapedArray) for atom in equation.invars)
    if name is None or has_references or not has_product(equation):
        return bind(equation, *values)
    given = equation.params[name]
    bodies = tuple(map(fused_body, given)) if isinstance(given, tuple) else fused_body(given)
    return bind(equation, *values, **{name: bodies})


def _is_inexact(x: Any) -> bool:
    return bool(jnp.issubdtype(x.dtype, jnp.inexact))


def _differentiate(primals: Sequence[Any], tangents: Sequence[Any], *, jaxpr: Any, device: str | None) -> Any:
    """Two regions: the results with the products that their derivative needs, and that derivative."""
    places = [index for index, x in enumerate(tangents) if not isinstance(x, ad.Zero) and _is_inexact(x)]
    varying = [index for index in _reached(jaxpr, places) if _is_inexact(jaxpr.out_avals[index])]

    def with_derivative(*values: Any) -> Any:
        def of_perturbed(*perturbed: Any) -> tuple[list[Any], list[Any]]:
            results = jaxpr_as_fun(jaxpr)(*_replaced(values, places, perturbed))
            return [results[index] for index in varying], results

        # The derivative computes the element-wise work again, mostly within its own epilogues.
        saving = jax.checkpoint(
            of_perturbed, policy=lambda step, *_, **__: step.name in PRODUCTS, prevent_cse=False
        )
        _, derivative, results = jax.linearize(saving, *(values[index] for index in places), has_aux=True)
        return results, derivative

    results, derivative = fused(with_derivative, device)(*map(jnp.asarray, primals))
    changes = fused(lambda function, given: function(*given), device)(
        derivative, [jnp.asarray(tangents[i]) for i in places]
    )
    return results, _replaced([ad.Zero(aval.to_tangent_aval()) for aval in jaxpr.out_avals], varying, changes)


def _transpose(incoming: Sequence[Any], *values: Any, jaxpr: Any, device: str | None) -> list[Any]:
    places = [index for index, x in enumerate(values) if ad.is_undefined_primal(x)]
    used = [index for index in _reached(jaxpr, places) if not isinstance(incoming[index], ad.Zero)]
    nothing = [None] * len(values)

    def transposed(known: list[Any], given: list[Any]) -> Any:
        def linear(*unknown: Any) -> list[Any]:
            results = jaxpr_as_fun(jaxpr)(*_replaced(known, places, unknown))
            return [results[index] for index in used]

        return jax.linear_transpose(linear, *(values[index].aval for index in places))(given)

    known = _replaced(values, places, [None] * len(places))
    return _replaced(nothing, places, fused(transposed, device)(known, [incoming[index] for index in used]))


def _reached(closed: Any, places: Sequence[int]) -> list[int]:
    """The results that may depend on these arguments."""
    jaxpr = opened(closed)[0]
    reached = {jaxpr.invars[index] for index in places}

    def is_reached(atom: Any) -> bool:
        return not isinstance(atom, Literal) and atom in reached

    for equation in jaxpr.eqns:
        if any(map(is_reached, equation.invars)):
            reached.update(equation.outvars)
    return [index for index, atom in enumerate(jaxpr.outvars) if is_reached(atom)]


def _map(values: Sequence[Any], axes: Sequence[int | None], *, jaxpr: Any, device: str | None) -> Any:
    places = [index for index, axis in enumerate(axes) if axis is not None]
    mapped = _reached(jaxpr, places)
    result_axes = [0 if index in mapped else None for index in range(len(jaxpr.out_avals))]
    return fused(jax.vmap(jaxpr_as_fun(jaxpr), tuple(axes), result_axes), device)(*values), result_axes


def _rewritten(platform: str, *values: Any, jaxpr: Any, device: str | None) -> list[Any]:
    reader = Reader(jaxpr, values, on_host=platform == "cpu")
    return evaluate(reader, rewrite(reader.nodes), device)


def _run_alone(*values: Any, **parameters: Any) -> Any:
    with jax.disable_jit(False):
        return jax.jit(partial(region.bind, **parameters))(*values)


region.def_impl(_run_alone)
region.def_abstract_eval(lambda *_, jaxpr, device: jaxpr.out_avals)
ad.primitive_jvps[region] = _differentiate
ad.primitive_transposes[region] = _transpose
batching.primitive_batchers[region] = _map
for _platform in ("cpu", "cuda"):
    mlir.register_lowering(
        region, mlir.lower_fun(partial(_rewritten, _platform), multiple_results=True), _platform
    )
