"""Products of DTensors and sharded searches, in processes that torchrun starts on the loopback interface."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parents[1] / "examples"
MLP = EXAMPLES / "tensor_parallel_mlp.py"


def torchrun(processes, *program):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    place = ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={port}"]
    command = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        f"--nproc-per-node={processes}",
        *place,
        *program,
    ]
    environment = {
        "GLOO_SOCKET_IFNAME": "lo",
        "NCCL_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": "1",
        "TILEWORK_LOG": "1",
    }
    done = subprocess.run(
        command, env={**os.environ, **environment}, capture_output=True, text=True, timeout=300, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.mark.full
def test_the_mlp_on_two_processes():
    done = torchrun(2, MLP)
    assert "gloo at world size 2 agrees with one device" in done.stdout
    # Each process multiplies by half of the 256 hidden units.
    assert done.stderr.count("tilework: gemm 96×128×64 f32 on cpu") >= 2
    assert "×256" not in done.stderr


def test_the_mlp_with_nccl(cuda):
    done = torchrun(1, MLP, "--device", "cuda")
    assert "nccl at world size 1 agrees with one device" in done.stdout
    assert f"tilework: gemm 96×256×64 f32 on {cuda}" in done.stderr


def test_nothing_is_fused_into_a_partial_sum():
    assert "all placements agree" in torchrun(2, HERE / "sharded_products.py").stdout


@pytest.mark.full
def test_sharded_neighbours_on_two_processes():
    done = torchrun(2, EXAMPLES / "sharded_knn.py")
    assert done.stdout.count("gloo at world size 2 equals one search") == 3


def test_sharded_neighbours_with_nccl(cuda):
    done = torchrun(1, EXAMPLES / "sharded_knn.py", "--device", "cuda")
    assert done.stdout.count("nccl at world size 1 equals one search") == 3
    assert f"on {cuda}" in done.stderr
