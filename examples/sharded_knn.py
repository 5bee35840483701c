"""Nearest neighbours in data that is split between processes. It checks itself against one search of it all.

    torchrun --standalone --nproc-per-node 2 examples/sharded_knn.py [--device cuda]

Each process searches its own rows for all queries. Only the k best of each are exchanged, and merged.
"""

import argparse
import os
import sys

import torch
import torch.distributed as dist
from torch import Tensor

import tilework as tw

QUERIES, ROWS, WIDTH, K = 100, 5001, 16, 10


def gathered(mine: Tensor) -> Tensor:
    """Every process's matrix, side by side in the order of their ranks."""
    parts = [torch.empty_like(mine) for _ in range(dist.get_world_size())]
    dist.all_gather(parts, mine)
    return torch.cat(parts, dim=1)


def sharded_knn(
    queries: Tensor, shard: Tensor, k: int, metric: str = "euclidean", keep: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """`tw.knn` for the shards joined in the order of their ranks. `keep` filters this process's shard.

    The merge sees rounded distances. So two rows whose distances round to the same number are a tie here if
    they are in different shards, whereas one search would tell them apart.
    """
    distances, indices = tw.knn(queries, shard, k, metric, filter=keep)
    sizes = gathered(indices.new_full((1, 1), len(shard)))[0]
    # A shard with fewer than k rows to offer ends its list with −1, which must stay −1.
    indices = torch.where(indices < 0, indices, indices + sizes[: dist.get_rank()].sum())
    distances, indices = gathered(distances), gathered(indices)

    # Equal distances already stand in the order of their indices, and stable sorts keep that. The first puts
    # NaN last, and the second puts the missing neighbours after even those.
    keys = -distances if metric in ("inner_product", "InnerProduct") else distances
    order = keys.nan_to_num(torch.inf, torch.inf, -torch.inf).argsort(dim=1, stable=True)
    classes = keys.isnan().int() + 2 * (indices < 0)
    order = order.gather(1, classes.gather(1, order).argsort(dim=1, stable=True))[:, :k]
    return distances.gather(1, order), indices.gather(1, order)


def agreements(device: str) -> dict[str, bool]:
    # Every process draws the same values. Few different ones make many ties, within and between shards.
    torch.manual_seed(0)
    queries, data = (torch.randint(3, (rows, WIDTH)).to(device, torch.float32) for rows in (QUERIES, ROWS))
    data[1, 0] = torch.nan
    few = torch.zeros(ROWS, dtype=torch.bool, device=device)
    few[[0, 1, 2, ROWS - 1]] = True

    def mine(whole: Tensor) -> Tensor:
        return whole.tensor_split(dist.get_world_size())[dist.get_rank()]

    def agrees(metric: str, keep: Tensor | None = None) -> bool:
        distances, indices = sharded_knn(queries, mine(data), K, metric, None if keep is None else mine(keep))
        expected = tw.knn(queries, data, K, metric, filter=keep)
        return torch.allclose(distances, expected[0], 0, 0, equal_nan=True) and torch.equal(
            indices, expected[1]
        )

    return {
        "euclidean": agrees("euclidean"),
        "inner product": agrees("inner_product"),
        "fewer rows than k": agrees("euclidean", few),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    device = parser.parse_args().device
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if device == "cuda" else "gloo")
    try:
        found = agreements(device)
        if dist.get_rank() == 0:
            for case, agrees in found.items():
                verdict = "equals" if agrees else "differs from"
                print(
                    f"{case}: {dist.get_backend()} at world size {dist.get_world_size()} {verdict} one search"
                )
        if device == "cpu":
            dist.barrier()
    finally:
        dist.destroy_process_group()
    # A gloo thread that still holds a tensor would abort the process during Python's own shutdown.
    sys.stdout.flush()
    os._exit(0 if all(found.values()) else 1)


if __name__ == "__main__":
    main()
