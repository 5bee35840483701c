"""Run by torchrun: whatever the inputs' placements, a product of DTensors has one device's values."""

import itertools
import os
import sys

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Partial, Replicate, Shard, distribute_tensor

import tilework as tw

# Linear forms come first, so that the others would show it if DTensor's cache took them for the same call.
FORMS = {
    "plain": lambda a, b, x: tw.gemm(a, b, alpha=2),
    "scale_d": lambda a, b, x: tw.gemm(a, b, scale_d=x),
    "activation": lambda a, b, x: tw.gemm(a, b, alpha=2, activation="tanh"),
    "gated": lambda a, b, x: tw.gemm(a, b, alpha=2, gated=True),
    "bias": lambda a, b, x: tw.gemm(a, b, bias=x),
    "epilogue": lambda a, b, x: tw.gemm(a, b, epilogue="silu(acc * 0.5) * x + acc", operands={"x": x}),
    "scale_b": lambda a, b, x: tw.gemm(a, b, scale_b=x),
}
#: Those of a, b and x, and of a linear form's result.
PLACEMENTS = [
    (Shard(2), Shard(0), Replicate(), Partial()),
    (Replicate(), Shard(1), Shard(0), Shard(2)),
    (Shard(0), Replicate(), Replicate(), Shard(0)),
]


def main():
    dist.init_process_group("gloo")
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    torch.manual_seed(0)
    whole = [
        torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in ((4, 3, 7), (7, 6), (6,))
    ]
    for (*placements, of_linear), (name, form) in itertools.product(PLACEMENTS, FORMS.items()):
        split = [
            distribute_tensor(x.detach(), mesh, [p]).requires_grad_()
            for x, p in zip(whole, placements, strict=True)
        ]
        expected = form(*whole)
        with torch.no_grad():
            result = form(*split)
        if name in ("plain", "scale_d"):
            assert result.placements == (of_linear,), name
        else:
            assert result.placements != (Partial(),), name
        torch.testing.assert_close(result.full_tensor(), expected)
        ours = torch.autograd.grad(form(*split).full_tensor().square().sum(), split, allow_unused=True)
        theirs = torch.autograd.grad(expected.square().sum(), whole, allow_unused=True)
        torch.testing.assert_close([x if x is None else x.full_tensor() for x in ours], theirs)
    dist.barrier()
    dist.destroy_process_group()
    print("all placements agree")
    # A gloo thread that still holds a tensor would abort the process during Python's own shutdown.
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
