"""Describes a jaxpr to the rewriter, with its nested calls written out."""

import operator
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.extend.core import Literal

from tilework._core import Kind
from tilework._graph import DTYPES, POWERS, Convolution, Node
from tilework.jax._equations import PRODUCTS, bind, body_to_inline, opened

_FUNCTIONS = {
    **{name: name for name in ("add", "abs", "min", "max", "exp", "log", "sqrt", "rsqrt", "erf", "erfc")},
    "tanh": "tanh", "square": "square", "logistic": "sigmoid", "add_any": "add", "sub": "subtract",
    "mul": "multiply", "div": "divide", "neg": "negate", "lt": "less", "le": "less_equal", "gt": "greater",
    "ge": "greater_equal", "eq": "equal", "ne": "not_equal",
}  # fmt: skip
#: XLA fuses element-wise work into these two kinds, as it does into reductions.
_OTHER_FUNCTIONS = {
    "pow", "integer_pow", "select_n", "sin", "cos", "tan", "sign", "floor", "ceil", "round", "rem",
    "and", "or", "not", "xor", "log1p", "expm1", "exp2", "is_finite",
}  # fmt: skip
_LOOPS = {"concatenate", "pad", "argmax", "argmin"}

#: Takes the values of a node's `arguments`.
Compute = Callable[..., Any]


class Reader:
    """`nodes` are for the rewriter. `steps` has each one's function, and the nodes that are its arguments."""

    def __init__(self, closed: Any, values: Sequence[Any], on_host: bool) -> None:
        self.nodes: list[Node] = []
        self.steps: list[tuple[Compute, Sequence[int]]] = []
        self._on_host = on_host
        self._counts: Counter[str] = Counter()
        inputs = [
            self._given(variable.aval, x) for variable, x in zip(closed.jaxpr.invars, values, strict=True)
        ]
        self.outputs = self._read_body(closed, inputs)
        for index in self.outputs:
            self.nodes[index].is_output = True

    def _add(self, node: Node, aval: Any, compute: Compute, arguments: Sequence[int] = ()) -> int:
        dtype = getattr(getattr(aval, "dtype", None), "name", None)
        if (
            isinstance(aval, jax.core.ShapedArray)
            and dtype in DTYPES
            and all(type(n) is int for n in aval.shape)
        ):
            node.dtype, node.shape = dtype, [(extent, ()) for extent in aval.shape]
        self._counts[node.name] += 1
        node.name += f"_{count - 1}" if (count := self._counts[node.name]) > 1 else ""
        self.nodes.append(node)
        self.steps.append((compute, arguments))
        return len(self.nodes) - 1

    def _given(self, aval: Any, value: Any, is_literal: bool = False) -> int:
        node = Node(Kind.input, "input")
        if is_literal and np.ndim(value) == 0 and aval.dtype.name in DTYPES:
            node = Node(Kind.constant, "number", number=float(np.asarray(value).astype(aval.dtype)))
        return self._add(node, aval, lambda: value)

    def _read_body(self, body: Any, inputs: Sequence[int]) -> list[int]:
        jaxpr, constants = opened(body)
        indices = dict(zip(jaxpr.invars, inputs, strict=True))
        indices |= {
            name: self._given(name.aval, x) for name, x in zip(jaxpr.constvars, constants, strict=True)
        }

        def index_of(atom: Any) -> int:
            return self._given(atom.aval, atom.val, True) if isinstance(atom, Literal) else indices[atom]

        for equation in jaxpr.eqns:
            arguments = [index_of(atom) for atom in equation.invars]
            inner = body_to_inline(equation)
            results = (
                self._read_equation(equation, arguments)
                if inner is None
                else self._read_body(inner, arguments)
            )
            indices |= zip(equation.outvars, results, strict=True)
        return [index_of(atom) for atom in jaxpr.outvars]

    def _read_equation(self, equation: Any, arguments: list[int]) -> list[int]:
        name, avals = equation.primitive.name, [variable.aval for variable in equation.outvars]
        node = Node(Kind.other, name, arguments)
        if name == "split":
            return self._read_split(node, avals, equation.params["axis"])
        if not equation.primitive.multiple_results:
            self._classify(node, equation.params, avals[0])
            return [self._add(node, avals[0], partial(bind, equation), arguments)]
        whole = [self._add(node, None, partial(bind, equation), arguments)]
        return [
            self._add(Node(Kind.other, f"{name}_result", whole), aval, operator.itemgetter(index), whole)
            for index, aval in enumerate(avals)
        ]

    def _read_split(self, node: Node, avals: Sequence[Any], axis: int) -> list[int]:
        parts, start = [], 0
        for aval in avals:
            cut = partial(
                lax.slice_in_dim, start_index=start, limit_index=start + aval.shape[axis], axis=axis
            )
            part = (
                replace(node, kind=Kind.slice, axes=[axis], start=(start, ()))
                if type(start) is int
                else replace(node)
            )
            parts.append(self._add(part, aval, cut, node.inputs))
            start += aval.shape[axis]
        return parts

    def _classify(self, node: Node, given: dict[str, Any], aval: Any) -> None:
        name, first = node.name, self.nodes[node.inputs[0]] if node.inputs else node
        if name in PRODUCTS:
            self._read_product(node, given)
        elif name in _FUNCTIONS and given.get("accuracy") is None:
            node.kind, node.function = Kind.elementwise, _FUNCTIONS[name]
        elif name == "integer_pow" and given["y"] in POWERS:
            node.kind, node.function = Kind.elementwise, POWERS[given["y"]]
        elif name == "clamp":
            node.kind, node.function, node.inputs = (
                Kind.elementwise,
                name,
                [node.inputs[i] for i in (1, 0, 2)],
            )
        elif name == "select_n" and first.dtype == "bool" and len(node.inputs) == 3:
            node.kind, node.function = Kind.elementwise, "unless"
        elif name == "convert_element_type" and first.kind == Kind.constant and aval.dtype.name in DTYPES:
            node.kind, node.number = Kind.constant, float(np.asarray(first.number).astype(aval.dtype))
            node.inputs = ()
        elif name == "convert_element_type" or (
            name == "reduce_precision" and _keeps_its_type(given, aval.dtype)
        ):
            node.kind = Kind.convert
        elif name in ("reduce_sum", "reduce_max"):
            node.kind, node.axes = Kind.sum if name == "reduce_sum" else Kind.max, given["axes"]
        elif name in _OTHER_FUNCTIONS or name in _FUNCTIONS:
            node.kind, node.obstacle = Kind.loop, f"an epilogue has no {name} of such arguments"
        elif name in _LOOPS or name.startswith("reduce_"):
            node.kind = Kind.loop
        elif len(node.inputs) == 1 and first.dtype is not None:
            _classify_view(node, given, first, aval)

    def _read_product(self, node: Node, given: dict[str, Any]) -> None:
        precisions = given["precision"] or (lax.Precision.DEFAULT,)
        if not isinstance(precisions, tuple):
            node.obstacle = "it names an algorithm"
        elif not self._on_host and lax.Precision.HIGHEST not in precisions:
            # As in XLA, whose default allows TF32 and the fast sums of FP8.
            node.fast_accumulation = lax.Precision.HIGH not in precisions
            node.precision = "tf32" if node.fast_accumulation else "tf32x3"
        if node.name == "dot_general":
            (a_summed, b_summed), (a_batch, b_batch) = given["dimension_numbers"]
            node.kind, node.contraction = Kind.dot, (a_batch, b_batch, a_summed, b_summed)
            return
        before, after = ([sides[end] for sides in given["padding"]] for end in (0, 1))
        node.kind = Kind.conv
        if given["batch_group_count"] != 1 or any(step != 1 for step in given["lhs_dilation"]) or not before:
            node.obstacle = "it dilates its images, groups them by batch, or has no axis of pixels"
        elif not all(isinstance(zeros, (int, np.integer)) for zeros in (*before, *after)):
            node.obstacle = "its padding is symbolic"
        else:
            geometry = (
                given["window_strides"],
                before,
                after,
                given["rhs_dilation"],
                given["feature_group_count"],
            )
            node.convolution = Convolution._make((*given["dimension_numbers"], *geometry, False, ()))


def _keeps_its_type(given: dict[str, Any], dtype: Any) -> bool:
    """JAX rounds so what the backward pass will read."""
    limits = jax.numpy.finfo(dtype)  # type: ignore[no-untyped-call]
    return (given["exponent_bits"], given["mantissa_bits"]) == (limits.nexp, limits.nmant)


def _classify_view(node: Node, given: dict[str, Any], first: Node, aval: Any) -> None:
    if node.name in ("squeeze", "copy", "stop_gradient", "name") or (
        node.name == "reshape" and given["dimensions"] is None
    ):
        node.kind = Kind.reshape
    elif node.name == "transpose":
        node.kind, node.axes = Kind.transpose, given["permutation"]
    elif node.name == "broadcast_in_dim":
        node.kind, node.axes = Kind.broadcast, given["broadcast_dimensions"]
    elif node.name == "slice" and all(step == 1 for step in given["strides"] or ()):
        cut = [axis for axis, (extent, _) in enumerate(first.shape) if extent != aval.shape[axis]]
        if len(cut) == 1:
            node.kind, node.axes, node.start = Kind.slice, cut, (given["start_indices"][cut[0]], ())
