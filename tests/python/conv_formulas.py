"""Convolutions in f64 by PyTorch, and geometries to try."""

import torch
from torch.nn import functional

#: The shapes of x and w, and the options.
GEOMETRIES = {
    "1-D": ((2, 4, 11), (6, 4, 3), {"stride": 2, "padding": 1}),
    "2-D": ((2, 4, 7, 6), (6, 4, 3, 2), {"stride": (2, 1), "padding": (1, 0), "dilation": [1, 2]}),
    "3-D": ((1, 2, 4, 5, 3), (3, 2, 2, 3, 2), {"padding": 1, "stride": (1, 2, 2)}),
    "one tap": ((2, 8, 3, 5), (4, 8, 1, 1), {}),
    "groups": ((2, 4, 5, 4), (6, 2, 3, 3), {"groups": 2, "padding": "valid"}),
    "depthwise": ((2, 3, 5, 4), (3, 1, 3, 3), {"groups": 3, "padding": 1}),
    "no batch": ((3, 5, 4), (2, 3, 2, 2), {}),
    "uneven": ((2, 3, 5, 4), (2, 3, 3, 2), {"padding": [(2, 0), 1], "stride": 2}),
    "one pair": ((2, 3, 5, 4), (2, 3, 3, 2), {"padding": [(0, 1)]}),
    "same": ((2, 3, 5, 4), (2, 3, 4, 2), {"padding": "same", "dilation": (1, 3)}),
    "transposed": (
        (2, 4, 3, 4),
        (4, 3, 3, 2),
        {"transposed": True, "stride": 2, "padding": (1, 0), "output_padding": (1, 0), "groups": 2},
    ),
}


def convolution(x, w, bias=None, *, transposed=False, **options):
    x, w, bias = (None if tensor is None else tensor.double() for tensor in (x, w, bias))
    axes = w.ndim - 2
    if isinstance(options.get("padding"), list):
        sides = [each if isinstance(each, tuple) else (each, each) for each in options.pop("padding")]
        x = functional.pad(x, [side for pair in reversed(sides * (axes // len(sides))) for side in pair])
    return getattr(functional, f"conv{'_transpose' * transposed}{axes}d")(x, w, bias, **options)


def gradients(dy, x, w, **options):
    inputs = [tensor.detach().double().requires_grad_() for tensor in (x, w)]
    return torch.autograd.grad(convolution(*inputs, **options), inputs, dy.double())


def channels_last(tensor, axes=None):
    channel = 1 if axes is None else -axes - 1
    return tensor.movedim(channel, -1).contiguous().movedim(-1, channel)
