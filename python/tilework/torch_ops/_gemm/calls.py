"""Turns a call for a product into one of `torch.ops.tilework`. `torch.compile` traces this code."""

import sys
from typing import Any

import torch

from tilework import _terms
from tilework._packed import Packed
from tilework.torch_ops import _arguments as checked
from tilework.torch_ops._derivatives import ACTIVATIONS
from tilework.torch_ops._gemm import operators
from tilework.torch_ops._gemm.product import Product

_OUTPUTS = ("out", "preactivation", "amax", "row_sums", "column_sums")
#: The arguments of `gemm`. Those of `grouped_gemm` have the offsets as well.
_ARGUMENT_COUNT = 23


def multiply(arguments: tuple[Any, ...]) -> Any:
    grouped = len(arguments) > _ARGUMENT_COUNT
    (
        alpha, beta, c, bias, activation, epilogue, operands, scale_a, scale_b, scale_d, gated,
        out, out_dtype, preactivation, amax, row_sums, column_sums,
        precision, fast_accumulation, device, kernel,
    ) = arguments[3 if grouped else 2 :]  # fmt: skip
    outputs = (out, preactivation, amax, row_sums, column_sums)
    for name, output in zip(_OUTPUTS, outputs, strict=True):
        if isinstance(output, torch.Tensor) and output.requires_grad and torch.is_grad_enabled():
            checked.refuse_in_place("gemm", name, name)
    a, packing_a = _factor("a", arguments[0])
    b, packing_b = _factor("b", arguments[1])
    if out is None:
        a, b = checked.autocast(a), checked.autocast(b)
    text, tensors, numbers = checked.epilogue("gemm", epilogue, operands)
    product = Product(
        a=a,
        b=b,
        out_dtype=checked.dtype("gemm", out_dtype),
        offsets=_offsets(arguments[2], a) if grouped else None,
        c=checked.optional("gemm", "c", c),
        bias=checked.optional("gemm", "bias", bias),
        scale_a=_scale_tensor("scale_a", scale_a),
        scale_b=_scale_tensor("scale_b", scale_b),
        scale_d=_scale_tensor("scale_d", scale_d),
        operands=list(tensors.values()),
        numbers=[
            checked.number("gemm", "alpha", alpha),
            checked.number("gemm", "beta", beta),
            *[float(scale) if _terms.is_number(scale) else 1.0 for scale in (scale_a, scale_b, scale_d)],
            *numbers.values(),
        ],
        activation=activation,
        epilogue=text,
        names=" ".join([*tensors, *numbers]),
        gated=checked.flag("gemm", "gated", gated),
        packing_a=packing_a,
        packing_b=packing_b,
        precision=precision,
        fast_accumulation=checked.flag("gemm", "fast_accumulation", fast_accumulation),
        device=checked.device_name(device),
        kernel=kernel,
    )
    # The operator takes a scale of 1 for none, but a result's type must not depend on a scale's value.
    is_scaled = scale_a is not None or scale_b is not None
    if is_scaled and out is None and out_dtype is None and product.result_dtype() == torch.int32:
        product = product._replace(out_dtype=torch.float32)
    return _run(product, outputs)


def _run(product: Product, outputs: tuple[Any, ...]) -> Any:
    inputs = [tensor for tensor in product.tensors() if tensor is not None]
    checked.refuse_tangents(inputs)
    if "torch.distributed.tensor" in sys.modules:
        from tilework.torch_ops._gemm import sharding  # noqa: F401

    records = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs)
    if all(output is None for output in outputs):
        return operators.apply(product, records and _keeps_preactivation(product))[0]

    for name, output in zip(_OUTPUTS, outputs, strict=True):
        if checked.optional("gemm", name, output) is not None and records:
            checked.refuse_in_place("gemm", "an input", name)
    out = operators.empty_result(product) if outputs[0] is None else outputs[0]
    torch.ops.tilework.gemm_into(*product, out, *outputs[1:])
    return out


def _keeps_preactivation(product: Product) -> bool:
    """Whether there is one activation or gate whose argument can be stored."""
    if product.epilogue is None:
        return product.gated or product.activation is not None
    text = "".join(product.epilogue.split())
    for symbol in "+-*/,)":
        text = text.replace(symbol, " ")
    calls = [word[:-1] for word in text.replace("(", "( ").split() if word.endswith("(")]
    return len([name for name in calls if name in ACTIVATIONS]) == 1


def _scale_tensor(name: str, scale: object) -> torch.Tensor | None:
    return None if scale is None or _terms.is_number(scale) else checked.tensor("gemm", name, scale)


def _factor(name: str, value: object) -> tuple[torch.Tensor, str | None]:
    """A tensor, and how 4-bit elements lie in it."""
    if isinstance(value, Packed):
        return checked.tensor(
            "gemm", name, value.bytes
        ), f"{value.dtype} {value.axis} {1 if value.length % 2 else 0}"
    tensor = checked.tensor("gemm", name, value)
    if tensor.dtype != torch.float4_e2m1fn_x2:
        return tensor, None
    axes = [axis for axis in range(tensor.ndim) if tensor.stride(axis) == 1]
    if len(axes) != 1:
        raise ValueError(
            f"gemm: {name} holds pairs of e2m1, so exactly one axis must have stride 1; use Packed"
        )
    return tensor.view(torch.uint8), f"e2m1 {axes[0]} 0"


def _offsets(offsets: object, a: torch.Tensor) -> torch.Tensor:
    if a.device.type == "cpu" and isinstance(offsets, (list, tuple)):
        offsets = torch.tensor(offsets, dtype=torch.int64, device="cpu")
    return checked.tensor("gemm", "offsets", offsets)
