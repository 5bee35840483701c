"""The graph that an adapter hands to the rewriter, and the report that comes back. See tilework/graph.hpp."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tilework import _core
from tilework._core import Fusion, Kind

#: A factor, and the symbols that multiply it.
Extent = tuple[int, Sequence[int]]

#: The types that the rewriter knows, as NumPy and PyTorch spell them.
DTYPES = frozenset(
    {"float64", "float32", "float16", "bfloat16", "int32", "int8", "uint8", "bool"}
    | {f"float8_{kind}" for kind in ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu")}
)
#: The functions that are x to a power.
POWERS = {2: "square", 3: "cube", -1: "reciprocal", 0.5: "sqrt", -0.5: "rsqrt"}


class Convolution(NamedTuple):
    x_axes: Sequence[int]
    w_axes: Sequence[int]
    y_axes: Sequence[int]
    stride: Sequence[int]
    padding: Sequence[int]
    padding_after: Sequence[int]
    dilation: Sequence[int]
    groups: int
    transposed: bool = False
    output_padding: Sequence[int] = ()


@dataclass
class Node:
    kind: Kind
    name: str
    inputs: Sequence[int] = ()
    dtype: str | None = None
    shape: Sequence[Extent] = ()
    place: int = 0
    function: str = ""
    number: float = 0
    axes: Sequence[int] = ()
    start: Extent = (0, ())
    #: The batch axes of a and of b, and then their summed axes.
    contraction: Sequence[Sequence[int]] = ((), (), (), ())
    convolution: Convolution | None = None
    precision: str = "f32"
    fast_accumulation: bool = False
    is_output: bool = False
    has_effects: bool = False
    obstacle: str = ""


@dataclass(frozen=True)
class ProductReport:
    """What became of one product. Operations go by their names in the framework's graph."""

    name: str
    #: The fused call's text, or None if the product was left to the framework.
    call: str | None = None
    #: The operations before and after it whose work the call does.
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    #: The operand whose memory the output may take.
    overwrites: str | None = None
    #: Why each next operation was not fused, or why the product was not taken.
    reasons: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Report:
    """What the rewriter did with one graph. `print` shows it."""

    products: tuple[ProductReport, ...]
    #: The operations that are left to the framework, in order, without inputs, constants and views.
    left: tuple[str, ...]
    text: str = field(repr=False)
    #: The graph before and after, for Graphviz's `dot`.
    drawing: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


class Rewrite(NamedTuple):
    #: By their products.
    fusions: dict[int, Fusion]
    order: list[int]
    report: Report


def rewrite(nodes: list[Node]) -> Rewrite:
    found, remarks, order, text, drawing = _core.rewrite(nodes)
    fusions = {fusion.product: fusion for fusion in found}
    reasons: dict[int, dict[str, str]] = {product: {} for product in fusions}
    for remark in remarks:
        reasons.setdefault(remark.product, {})[nodes[remark.node].name] = remark.reason

    def names(indices: Sequence[int]) -> tuple[str, ...]:
        return tuple(nodes[index].name for index in indices)

    def summary(product: int) -> ProductReport:
        if (fusion := fusions.get(product)) is None:
            return ProductReport(nodes[product].name, reasons=reasons[product])
        return ProductReport(
            nodes[product].name,
            fusion.call,
            names(fusion.prologue),
            names(fusion.epilogue),
            names([view.node for view in fusion.outputs]),
            None if fusion.overwrites is None else nodes[fusion.inputs[fusion.overwrites].node].name,
            reasons[product],
        )

    free = (Kind.input, Kind.constant, Kind.reshape, Kind.transpose, Kind.broadcast, Kind.slice)
    left = names([index for index in order if index not in fusions and nodes[index].kind not in free])
    return Rewrite(fusions, order, Report(tuple(map(summary, sorted(reasons))), left, text, drawing))


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)
