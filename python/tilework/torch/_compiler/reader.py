"""Describes an FX graph of ATen's operators to the rewriter."""

from typing import Any

import torch

from tilework._core import Kind
from tilework._graph import DTYPES, POWERS, Convolution, Node
from tilework.torch._compiler.extents import Extents
from tilework.torch._compiler.nodes import named_arguments, value_of
from tilework.torch._job import Place
from tilework.torch._rules.convolutions import f32_precision

_FUNCTIONS = {
    **{name: name for name in ("add", "abs", "exp", "log", "sqrt", "rsqrt", "erf", "erfc", "tanh", "relu")},
    "sigmoid": "sigmoid", "silu": "silu", "reciprocal": "reciprocal", "where": "where", "sub": "subtract",
    "mul": "multiply", "div": "divide", "true_divide": "divide", "neg": "negate", "maximum": "max",
    "clamp_min": "max", "minimum": "min", "clamp_max": "min",
}  # fmt: skip
_COMPARISONS = {
    "lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal",
    "eq": "equal", "ne": "not_equal",
}  # fmt: skip
_RESHAPES = {"view", "reshape", "_unsafe_view", "squeeze", "unsqueeze", "clone", "alias"}
#: Inductor fuses element-wise work into these, as it does into the operators with these tags.
_LOOPS = {"var_mean", "mean", "amin", "cat", "constant_pad_nd", "_low_memory_max_pool_with_offsets"}
_LOOP_TAGS = {torch.Tag.pointwise, getattr(torch.Tag, "reduction", torch.Tag.pointwise)}
_OTHER_PRODUCTS = {"addmm", "baddbmm", "_scaled_mm", "_scaled_mm_v2", "_grouped_mm", "convolution_backward"}


class Reader:
    """`nodes` are for the rewriter. `sources` has the FX node of each, or None for a Python number."""

    def __init__(self, graph: torch.fx.Graph, device: str | None) -> None:
        self.nodes: list[Node] = []
        self.sources: list[torch.fx.Node | None] = []
        self.extents = Extents(graph)
        self._device = device
        self._indices: dict[torch.fx.Node, int] = {}
        for source in graph.nodes:
            if source.op == "output":
                for result in source.all_input_nodes:
                    self.nodes[self._indices[result]].is_output = True
            else:
                self._indices[source] = self._add(self._read(source), source)

    def _add(self, node: Node, source: torch.fx.Node | None) -> int:
        self.nodes.append(node)
        self.sources.append(source)
        return len(self.nodes) - 1

    def _read(self, source: torch.fx.Node) -> Node:
        node = Node(Kind.other, source.name, [self._indices[each] for each in source.all_input_nodes])
        self._read_type(node, value_of(source))
        if source.op in ("placeholder", "get_attr"):
            node.kind = Kind.input
            return node
        node.fast_accumulation = source.meta.get("fast_accumulation", False)
        # Random operators keep their order. Attention is one only if it drops something out.
        node.has_effects = source.is_impure(impure_random=_dropout_of(source) != 0)
        if isinstance(target := source.target, torch._ops.OpOverload) and target.namespace in (
            "aten",
            "prims",
        ):
            name = target.overloadpacket.__name__
            if name in _LOOPS or not _LOOP_TAGS.isdisjoint(target.tags):
                node.kind = Kind.loop
            if name in _OTHER_PRODUCTS:
                node.kind, node.obstacle = Kind.dot, f"the rewriter does not take this form of {name}"
            elif node.dtype is not None or name in ("mm", "bmm", "convolution"):
                self._read_operation(node, name, named_arguments(source), value_of(source))
            if node.kind == Kind.loop and torch.Tag.pointwise in target.tags:
                node.obstacle = f"an epilogue has no {name} of such arguments"
            if node.kind == Kind.slice and any("as_strided" in str(user.target) for user in source.users):
                node.obstacle = "its strides are used to read beside it"
        return node

    def _read_type(self, node: Node, value: object) -> None:
        if not isinstance(value, torch.Tensor) or value.layout != torch.strided or value.is_nested:
            return
        shape = [extent for size in value.shape if (extent := self.extents.read(size)) is not None]
        dtype = str(value.dtype).removeprefix("torch.")
        if len(shape) == value.ndim and dtype in DTYPES and value.device.type in ("cpu", "cuda"):
            node.dtype, node.shape = dtype, shape
            node.place = 0 if value.device.type == "cpu" else 1 + value.device.index

    def _read_operation(self, node: Node, name: str, given: dict[str, Any], value: Any) -> None:
        arguments = list(given.values())
        if name in ("full", "scalar_tensor"):
            number = arguments[1 if name == "full" else 0]
            if isinstance(number, (int, float)) and value.element_size() > 1:
                node.kind, node.inputs, node.number = Kind.constant, (), _rounded(number, value.dtype)
        elif name in ("mm", "bmm", "_int_mm", "convolution"):
            self._read_product(node, given, value)
        elif (name in _COMPARISONS or name in _FUNCTIONS) and _would_wrap(arguments, value):
            return
        elif name in _COMPARISONS:
            dtype = torch.result_type(*value_of(arguments))
            terms = [_rounded(x, dtype) if dtype.is_floating_point else x for x in arguments]
            self._read_function(node, _COMPARISONS[name], terms)
        elif name == "pow" and isinstance(arguments[1], (int, float)) and arguments[1] in POWERS:
            self._read_function(node, POWERS[arguments[1]], arguments[:1])
        elif name in _FUNCTIONS and given.pop("alpha", 1) == 1 and "rounding_mode" not in given:
            self._read_function(node, _FUNCTIONS[name], list(given.values()))
        elif (
            arguments
            and isinstance(arguments[0], torch.fx.Node)
            and self.nodes[self._indices[arguments[0]]].dtype
        ):
            self._read_movement(node, name, given)

    def _read_function(self, node: Node, function: str, terms: list[Any]) -> None:
        if all(isinstance(term, (torch.fx.Node, int, float)) for term in terms):
            node.kind, node.function = Kind.elementwise, function
            node.inputs = [
                self._indices[term]
                if isinstance(term, torch.fx.Node)
                else self._add(Node(Kind.constant, str(term), dtype="float32", number=float(term)), None)
                for term in terms
            ]

    def _read_movement(self, node: Node, name: str, given: dict[str, Any]) -> None:
        """An operator on one tensor. The nodes of its sizes stay among the inputs only if it is not known."""
        first = self._indices[next(iter(given.values()))]
        rank, keeps_type = len(self.nodes[first].shape), self.nodes[first].dtype == node.dtype
        if name in _RESHAPES and keeps_type and "dtype" not in given:
            node.kind = Kind.reshape
        elif name == "permute":
            node.kind, node.axes = Kind.transpose, [axis % rank for axis in given["dims"]]
        elif name == "expand":
            node.kind, node.axes = Kind.broadcast, range(len(node.shape) - rank, len(node.shape))
        elif name == "convert_element_type":
            node.kind = Kind.convert
        elif (
            name == "slice"
            and given["step"] == 1
            and (start := self.extents.read(value_of(given["start"] or 0)))
        ):
            node.kind, node.axes, node.start = Kind.slice, [given["dim"] % rank], start
            if start[0] < 0 and not (whole := self.nodes[first].shape[node.axes[0]])[1]:
                node.start = (max(whole[0] + start[0], 0), ())
        elif name in ("sum", "amax", "max") and rank > 0 and "other" not in given:
            node.kind = Kind.sum if name == "sum" else Kind.max
            node.axes = [axis % rank for axis in given.get("dim") or range(rank)]
        else:
            return
        node.inputs = [first]

    def _read_product(self, node: Node, given: dict[str, Any], value: torch.Tensor) -> None:
        a, b, *_ = given.values()
        node.inputs = [self._indices[a], self._indices[b]]
        place = Place(value.device, None if value.is_cuda else self._device)
        if "groups" in given:
            node.kind, allowed = Kind.conv, f32_precision(place)
            self._read_geometry(node, given, value.ndim)
        else:
            node.kind, allowed = Kind.dot, place.f32_precision()
            node.contraction = ([0], [0], [2], [1]) if value.ndim == 3 else ([], [], [1], [0])
        node.precision = "tf32" if allowed == "tf32" and value_of(a).dtype == torch.float32 else "f32"

    def _read_geometry(self, node: Node, given: dict[str, Any], rank: int) -> None:
        stride, padding, dilation, extra = (
            given[name] for name in ("stride", "padding", "dilation", "output_padding")
        )
        numbers = (*stride, *padding, *dilation, *extra, given["groups"])
        if given["bias"] is not None or not all(isinstance(number, int) for number in numbers):
            node.obstacle = "its geometry is symbolic, or its bias has a type that tilework cannot add"
        else:
            axes = range(rank)
            node.convolution = Convolution(
                axes,
                axes,
                axes,
                stride,
                padding,
                padding,
                dilation,
                given["groups"],
                given["transposed"],
                extra,
            )


def _dropout_of(source: torch.fx.Node) -> object:
    return (
        named_arguments(source).get("dropout_p") if isinstance(source.target, torch._ops.OpOverload) else None
    )


def _would_wrap(arguments: list[Any], value: torch.Tensor) -> bool:
    """Whether a Python integer lies outside the type of an integer tensor beside it."""
    tensors = [x for x in (*value_of(arguments), value) if isinstance(x, torch.Tensor)]
    types = [torch.iinfo(x.dtype) for x in tensors if x.dtype in (torch.uint8, torch.int8, torch.int32)]
    return any(
        isinstance(x, int) and not limits.min <= x <= limits.max for x in arguments for limits in types
    )


def _rounded(number: Any, dtype: torch.dtype) -> Any:
    if isinstance(number, torch.fx.Node):
        return number
    with torch._subclasses.fake_tensor.unset_fake_temporarily():
        return float(torch.tensor(number, dtype=torch.float64, device="cpu").to(dtype))
