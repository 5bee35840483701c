"""Each operation of an epilogue in PyTorch's terms, with its derivative. Both are differentiable."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

_aten = torch.ops.aten
_TANH_SCALE = math.sqrt(2 / math.pi)
_TANH_CUBIC = 0.044715


class Activation(NamedTuple):
    value: Callable[[Tensor], Tensor]
    #: A gradient times the derivative at x, in one pass where PyTorch has a kernel for it.
    backward: Callable[[Tensor, Tensor], Tensor]
    second_derivative: Callable[[Tensor], Tensor]


def _silu_backward(gradient: Tensor, x: Tensor) -> Tensor:
    # PyTorch's kernel has no derivative of its own.
    if torch.is_grad_enabled():
        return gradient * x.sigmoid() * (1 + x * (-x).sigmoid())
    result: Tensor = _aten.silu_backward(gradient, x)
    return result


def _gelu_tanh_second_derivative(x: Tensor) -> Tensor:
    tanh = torch.tanh(_TANH_SCALE * (x + _TANH_CUBIC * x**3))
    slope = _TANH_SCALE * (1 + 3 * _TANH_CUBIC * x * x)
    return (1 - tanh * tanh) * (slope + x * (3 * _TANH_SCALE * _TANH_CUBIC * x - tanh * slope * slope))


ACTIVATIONS = {
    "relu": Activation(torch.relu, lambda g, x: _aten.threshold_backward(g, x, 0), torch.zeros_like),
    "gelu": Activation(
        functional.gelu,
        _aten.gelu_backward,
        lambda x: torch.exp(-x * x / 2) * (2 - x * x) / math.sqrt(2 * math.pi),
    ),
    "gelu_tanh": Activation(
        lambda x: functional.gelu(x, approximate="tanh"),
        lambda g, x: _aten.gelu_backward(g, x, approximate="tanh"),
        _gelu_tanh_second_derivative,
    ),
    "silu": Activation(
        functional.silu,
        _silu_backward,
        lambda x: x.sigmoid() * (-x).sigmoid() * (2 - x * torch.tanh(x / 2)),
    ),
    "sigmoid": Activation(
        torch.sigmoid,
        lambda g, x: _aten.sigmoid_backward(g, x.sigmoid()),
        lambda x: -x.sigmoid() * (-x).sigmoid() * torch.tanh(x / 2),
    ),
    "tanh": Activation(
        torch.tanh,
        lambda g, x: _aten.tanh_backward(g, x.tanh()),
        lambda x: -2 * x.tanh() * (1 - x.tanh() ** 2),
    ),
}


def through_activation(name: str, gradient: Tensor, x: Tensor) -> Tensor:
    if gradient.dtype != x.dtype:
        dtype = torch.promote_types(gradient.dtype, x.dtype)
        gradient, x = gradient.to(dtype), x.to(dtype)
    return ACTIVATIONS[name].backward(gradient, x)


#: Gives an operation's argument by its position. Arguments are computed only when a derivative asks.
Arguments = Callable[[int], Tensor]


class Operation(NamedTuple):
    value: Callable[..., Tensor]
    #: For each argument, its gradient from the result's.
    backward: tuple[Callable[[Tensor, Arguments], Tensor], ...]


def _share(gradient: Tensor, smaller: Tensor, larger: Tensor) -> Tensor:
    """The gradient where the order holds, and half of it at a tie, as in `torch.minimum`."""
    return torch.where(smaller == larger, gradient / 2, gradient).masked_fill(smaller > larger, 0)


def _of_activation(name: str) -> dict[str, Operation]:
    activation = ACTIVATIONS[name]
    return {
        name: Operation(activation.value, (lambda g, x: through_activation(name, g, x(0)),)),
        f"{name}_grad": Operation(
            lambda x: activation.backward(torch.ones_like(x), x),
            (lambda g, x: g * activation.second_derivative(x(0)),),
        ),
    }


OPERATIONS = {
    "+": Operation(torch.add, (lambda g, _: g, lambda g, _: g)),
    "-": Operation(torch.sub, (lambda g, _: g, lambda g, _: -g)),
    "*": Operation(torch.mul, (lambda g, x: g * x(1), lambda g, x: g * x(0))),
    "/": Operation(torch.div, (lambda g, x: g / x(1), lambda g, x: -g * (x(0) / x(1) / x(1)))),
    "negate": Operation(torch.neg, (lambda g, _: -g,)),
    "min": Operation(torch.minimum, (lambda g, x: _share(g, x(0), x(1)), lambda g, x: _share(g, x(1), x(0)))),
    "max": Operation(torch.maximum, (lambda g, x: _share(g, x(1), x(0)), lambda g, x: _share(g, x(0), x(1)))),
    "clamp": Operation(
        torch.clamp,
        (
            lambda g, x: torch.where((x(0) >= x(1)) & (x(0) <= x(2)), g, 0),
            lambda g, x: torch.where((x(0) < x(1)) & (x(1) < x(2)), g, 0),
            lambda g, x: torch.where((x(0) > x(2)) | (x(2) < x(1)), g, 0),
        ),
    ),
    "abs": Operation(torch.abs, (lambda g, x: g * x(0).sign(),)),
    "exp": Operation(torch.exp, (lambda g, x: g * x(0).exp(),)),
    "log": Operation(torch.log, (lambda g, x: g / x(0),)),
    "sqrt": Operation(torch.sqrt, (lambda g, x: g / (2 * x(0).sqrt()),)),
    "rsqrt": Operation(torch.rsqrt, (lambda g, x: g * (-0.5 * x(0).rsqrt() ** 3),)),
    "erf": Operation(torch.erf, (lambda g, x: g * (2 / math.sqrt(math.pi) * torch.exp(-x(0) * x(0))),)),
    **{key: operation for name in ACTIVATIONS for key, operation in _of_activation(name).items()},
}
