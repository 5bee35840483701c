"""The backward pass of a convolution in any direction. It uses the other two, and is differentiable."""

import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from tilework.torch_ops._broadcast import summed_to
from tilework.torch_ops._conv.convolution import DIRECTIONS, Convolution
from tilework.torch_ops._derivatives import through_activation
from tilework.torch_ops._formula import Formula

#: Takes the fields of a `Convolution`.
Operator = Callable[..., Tensor]


def needs_result(call: Convolution) -> bool:
    """ReLU's derivative can be read from its result, which spares computing `acc` again."""
    return call.activation == "relu" and call.out_dtype is None and call.first.is_floating_point()


def gradients(
    call: Convolution, result: Tensor | None, needs: Sequence[bool], operator: Operator, incoming: Tensor
) -> list[Tensor | None]:
    """`needs` and the list returned follow `call.tensors()`."""
    names = call.names.split()[: len(call.operands)]
    wanted = {
        name for name, needed in zip(["acc", *names], [any(needs[:3]), *needs[3:]], strict=True) if needed
    }
    if result is None:
        totals = _through_epilogue(call, operator, incoming, wanted)
    else:
        totals = {"acc": through_activation("relu", incoming, result)}
    of_operands = [
        summed_to(totals[name], operand.shape, operand.dtype) if name in totals else None
        for name, operand in zip(names, call.operands, strict=True)
    ]
    if "acc" not in totals:
        return [None, None, None, *of_operands]
    of_sum = summed_to(totals["acc"], incoming.shape)
    of_bias = None
    if call.bias is not None and needs[2]:
        of_bias = summed_to(of_sum, [*call.bias.shape, *[1] * call.axes()], call.bias.dtype).flatten()
    return [*_through_inputs(call, needs[:2], operator, of_sum), of_bias, *of_operands]


def _through_epilogue(
    call: Convolution, operator: Operator, incoming: Tensor, wanted: set[str]
) -> dict[str, Tensor]:
    text = call.epilogue or ("acc" if call.activation is None else f"{call.activation}(acc)")
    real = torch.float64 if torch.float64 in (call.first.dtype, call.out_dtype) else torch.float32
    operands = call.named_operands()

    @functools.cache
    def leaf(name: str) -> Tensor:
        if name == "acc":
            return operator(*call.without_epilogue()._replace(out_dtype=real))
        value = operands.get(name, name)
        return value if isinstance(value, Tensor) else incoming.new_full((), float(value), dtype=real)

    # PyTorch has no arithmetic in 8 bits.
    gradient = incoming if incoming.itemsize > 1 else incoming.to(real)
    return dict(Formula(text, leaf, None, real).gradients(gradient, None, wanted))


def _through_inputs(
    call: Convolution, needs: Sequence[bool], operator: Operator, of_sum: Tensor
) -> list[Tensor | None]:
    """The sum of y · conv(x, w) is linear in each of the three. Each direction is one of its gradients."""
    _, *inputs = DIRECTIONS[call.computes]
    if not any(needs):
        return [None, None]
    known = {inputs[0]: call.first, inputs[1]: call.second, call.computes: of_sum.to(call.first.dtype)}
    plain = call.without_epilogue()._replace(bias=None, out_dtype=None)

    def gradient(name: str) -> Tensor:
        _, first, second = DIRECTIONS[name]
        shape = [] if name == "y" else list(known[name].shape)
        return operator(*plain._replace(computes=name, first=known[first], second=known[second], shape=shape))

    return [gradient(name) if needed else None for name, needed in zip(inputs, needs, strict=True)]
