"""Turns PyTorch's symbolic sizes into the rewriter's extents, and those into nodes that compute them."""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

import sympy
import torch
from torch.fx import Node
from torch.utils._sympy.functions import FloorDiv

from tilework._graph import Extent
from tilework.torch._compiler.nodes import Emitter, value_of

_OPERATORS = {sympy.Add: operator.add, sympy.Mul: operator.mul, FloorDiv: operator.floordiv}


class Extents:
    """A factor of a size that is not a number, such as s or (s + 1), is one of the rewriter's symbols."""

    def __init__(self, graph: torch.fx.Graph) -> None:
        self._factors: dict[Any, int] = {}
        #: The input that has each of PyTorch's symbols, and along which axis if it is a tensor.
        self._sources: dict[Any, tuple[Node, int | None]] = {}
        for node in graph.find_nodes(op="placeholder"):
            value = value_of(node)
            sizes = enumerate(value.shape) if isinstance(value, torch.Tensor) else [(None, value)]
            for axis, size in sizes:
                # A size that depends on the data has no hint, and may be 0.
                if isinstance(size, torch.SymInt) and size.node.has_hint():
                    self._sources.setdefault(size.node.expr, (node, axis))

    def read(self, size: Any) -> Extent | None:
        """None for a size that the inputs' sizes do not give."""
        if not isinstance(size, (int, torch.SymInt)):
            return None
        if isinstance(size, int) or size.node.expr.is_Integer:
            return int(size), ()
        number, product = sympy.factor_terms(size.node.expr).as_coeff_Mul()
        powers = [factor.as_base_exp() for factor in sympy.Mul.make_args(product)]
        if not (number.is_Integer and number > 0 and self._is_computable(product)):
            return None
        names = (
            self._factors.setdefault(base, len(self._factors)) for base, power in powers for _ in range(power)
        )
        return int(number), sorted(names)

    def write(self, emit: Emitter, shape: Sequence[Extent]) -> list[Any]:
        factors = list(self._factors)
        return [
            self._computed(emit, sympy.Mul(number, *(factors[name] for name in names)))
            for number, names in shape
        ]

    def _is_computable(self, expression: Any) -> bool:
        if expression.is_Integer or expression in self._sources:
            return True
        is_power = expression.is_Pow and expression.exp.is_Integer and expression.exp > 0
        return (is_power or type(expression) in _OPERATORS) and all(map(self._is_computable, expression.args))

    def _computed(self, emit: Emitter, expression: Any) -> Any:
        if expression.is_Integer:
            return int(expression)
        if expression in self._sources:
            node, axis = self._sources[expression]
            return node if axis is None else emit(torch.ops.aten.sym_size.int, node, axis)
        terms = [expression.base] * expression.exp if expression.is_Pow else expression.args
        join = _OPERATORS.get(type(expression), operator.mul)
        return reduce(lambda x, y: emit(join, x, y), [self._computed(emit, term) for term in terms])
