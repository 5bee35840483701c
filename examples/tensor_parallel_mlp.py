"""A transformer's MLP, split between devices with DTensor, that checks itself against one device.

    torchrun --standalone --nproc-per-node 2 examples/tensor_parallel_mlp.py [--device cuda]

Each process holds some of the hidden units. The first layer's bias and GELU are fused into its product. The
second layer's product is a partial sum on each process, so its bias is added after the one all-reduce.
"""

import argparse
import os
import sys

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.nn import functional

import tilework as tw

BATCH, TOKENS, WIDTH, HIDDEN = 2, 48, 64, 256
#: Each tensor's shape, and how it is split.
LAYOUT = {
    "x": ((BATCH, TOKENS, WIDTH), Replicate()),
    "up": ((HIDDEN, WIDTH), Shard(0)),
    "up_bias": ((HIDDEN,), Shard(0)),
    "down": ((WIDTH, HIDDEN), Shard(1)),
    "down_bias": ((WIDTH,), Replicate()),
}
#: Of an f32 result, relative to its largest element.
TOLERANCE = 1e-5


def parallel_mlp(
    x: DTensor, up: DTensor, up_bias: DTensor, down: DTensor, down_bias: DTensor
) -> torch.Tensor:
    hidden = tw.gemm(x, up.T, bias=up_bias, activation="gelu")
    partial = tw.gemm(hidden, down.T)
    assert isinstance(partial, DTensor)
    # With one process, every placement means the same.
    assert partial.placements == (Partial(),) or x.device_mesh.size() == 1
    return partial.redistribute(placements=[Replicate()]) + down_bias


def plain_mlp(
    x: torch.Tensor, up: torch.Tensor, up_bias: torch.Tensor, down: torch.Tensor, down_bias: torch.Tensor
) -> torch.Tensor:
    return functional.linear(functional.gelu(functional.linear(x, up, up_bias)), down, down_bias)


def errors(mesh: DeviceMesh) -> dict[str, float]:
    """Those of the result and of each gradient, against PyTorch in f64 on the CPU."""
    # Every process draws the same values.
    torch.manual_seed(0)
    values = {name: torch.randn(shape) / shape[-1] ** 0.25 for name, (shape, _) in LAYOUT.items()}
    incoming = torch.randn(BATCH, TOKENS, WIDTH)

    whole = {name: value.double().requires_grad_() for name, value in values.items()}
    expected = plain_mlp(**whole)
    expected.backward(incoming.double())

    split = {
        name: distribute_tensor(values[name], mesh, [placement]).requires_grad_()
        for name, (_, placement) in LAYOUT.items()
    }
    result = parallel_mlp(**split)
    result.backward(distribute_tensor(incoming, mesh, [Replicate()]))

    pairs = {"result": (result, expected)}
    pairs |= {f"gradient of {name}": (split[name].grad, whole[name].grad) for name in LAYOUT}
    return {
        name: ((ours.detach().full_tensor().cpu() - theirs).abs().max() / theirs.abs().max()).item()
        for name, (ours, theirs) in pairs.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--device", choices=["cpu", "cuda"], default="cpu", help="cuda takes a GPU per process"
    )
    device = parser.parse_args().device
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if device == "cuda" else "gloo")
    try:
        found = errors(init_device_mesh(device, (dist.get_world_size(),)))
        agrees = all(error <= TOLERANCE for error in found.values())
        if dist.get_rank() == 0:
            for name, error in found.items():
                print(f"{name:24} relative error {error:.1e}")
            verdict = "agrees with" if agrees else "differs from"
            print(f"{dist.get_backend()} at world size {dist.get_world_size()} {verdict} one device")
        if device == "cpu":
            dist.barrier()
    finally:
        dist.destroy_process_group()
    # A gloo thread that still holds a tensor would abort the process during Python's own shutdown.
    sys.stdout.flush()
    os._exit(0 if agrees else 1)


if __name__ == "__main__":
    main()
