"""Runs a jaxpr's equations one by one, and tells which of them a fused region may hold."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
from jax.extend.core import Literal

PRODUCTS = ("dot_general", "conv_general_dilated")
#: The parameter with each call's body. A region is read after all derivatives are taken, custom ones too.
_CALLS = {
    **dict.fromkeys(("jit", "pjit", "checkpoint", "remat2", "tilework_fused"), "jaxpr"),
    **dict.fromkeys(("closed_call", "custom_jvp_call", "custom_vjp_call"), "call_jaxpr"),
}
#: The parameter with the bodies that are fused on their own, where the equation is in no region.
BODIES = {"scan": "jaxpr", "while": "body_jaxpr", "cond": "branches"} | dict.fromkeys(
    ("jit", "pjit", "checkpoint", "remat2"), "jaxpr"
)


def opened(body: Any) -> tuple[Any, Sequence[Any]]:
    """A jaxpr, closed or not, and its constants."""
    return getattr(body, "jaxpr", body), getattr(body, "consts", ())


def bind(equation: Any, *values: Any, **changes: Any) -> Any:
    bound = equation.primitive.get_bind_params(equation.params | changes)
    functions, parameters = bound if isinstance(bound, tuple) else ((), bound)
    with equation.ctx.manager:
        return equation.primitive.bind(*functions, *values, **parameters)


def inner_jaxprs(equation: Any) -> Iterator[Any]:
    for value in equation.params.values():
        for each in value if isinstance(value, (tuple, list)) else (value,):
            if hasattr(each, "eqns"):
                yield opened(each)[0]


def has_product(equation: Any) -> bool:
    inner = (each for jaxpr in inner_jaxprs(equation) for each in jaxpr.eqns)
    return equation.primitive.name in PRODUCTS or any(map(has_product, inner))


def body_to_inline(equation: Any) -> Any:
    """None unless the equation is a call that means no more than its body does."""
    parameters = equation.params
    shardings = (*parameters.get("in_shardings", ()), *parameters.get("out_shardings", ()))
    keeps_apart = parameters.get("prevent_cse") and parameters.get("differentiated")
    if keeps_apart or any(isinstance(each, jax.sharding.Sharding) for each in shardings):
        return None
    return parameters.get(_CALLS.get(equation.primitive.name))


def _is_on_a_mesh(aval: Any) -> bool:
    mesh = getattr(getattr(aval, "sharding", None), "mesh", None)
    return mesh is not None and bool(mesh.manual_axes or mesh.explicit_axes)


def stands_apart(equation: Any) -> bool:
    """JAX must see it: it has effects or a named axis, sharded types, or products in a loop."""
    if equation.effects or any(_is_on_a_mesh(atom.aval) for atom in (*equation.invars, *equation.outvars)):
        return True
    body = body_to_inline(equation)
    if body is None:
        return equation.primitive.name not in PRODUCTS and has_product(equation)
    return any(map(stands_apart, body.eqns))


class Environment:
    """The values of a jaxpr's variables."""

    def __init__(self, variables: Sequence[Any], values: Sequence[Any]) -> None:
        self._values: dict[Any, Any] = {}
        self.write(variables, values)

    def read(self, atoms: Sequence[Any]) -> list[Any]:
        return [atom.val if isinstance(atom, Literal) else self._values[atom] for atom in atoms]

    def write(self, variables: Sequence[Any], values: Sequence[Any]) -> None:
        self._values.update(zip(variables, values, strict=True))

    def run(self, equation: Any, how: Callable[..., Any] = bind) -> None:
        results = how(equation, *self.read(equation.invars))
        self.write(equation.outvars, results if equation.primitive.multiple_results else [results])
