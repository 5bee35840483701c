"""The shell examples run, on small files and with small sizes. Most take a GPU if there is one."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from tests.cli.command import COMMAND

from .exemptions import COMMANDS, examples, skip_if_dear

EXAMPLES = examples("sh")

#: The files that a section's commands read: the shape of an array, shapes by name, or text.
FILES = {
    "command.md#options-of-every-gemm-subcommand": {"a.npy": (16, 32), "b.npy": (32, 16)},
    "command.md#gemm": {
        "x.npy": (4, 8),
        "w.npy": (8, 8),
        "bias.npy": (8,),
        "model.safetensors": {"h.0.mlp.c_fc.weight": (8, 32), "h.0.mlp.c_fc.bias": (32,)},
    },
    "command.md#distance-and-knn": {
        "x.npy": (4, 8),
        "y.npy": (6, 8),
        "sift_query.fvecs": (4, 8),
        "sift_base.fvecs": (20, 8),
    },
    "command.md#conv": {
        "x.npy": (8, 3, 32, 32),
        "w.npy": (64, 3, 7, 7),
        "b.npy": (64,),
        "dy.npy": (8, 64, 16, 16),
    },
    "command.md#attention": dict.fromkeys(["q.npy", "k.npy", "v.npy"], (2, 16, 32)),
    "command.md#tune-and-pack": {
        "run.txt": "tilework-recording 1\nrms_norm shape=512,768 x=bf16(768,1) y=bf16(768,1)\n"
    },
    "replay.md#replaying-miopendriver-hipblaslt-bench-and-ckprofiler-lines": {
        "train.py": "print('hipblaslt-bench -m 16 -n 16 -k 16')"
    },
    "tuning.md#tuning-and-packs": {
        "train.py": "import numpy, tilework; tilework.softmax(numpy.ones((8, 64), numpy.float32))"
    },
}


def random(shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def write(path, contents):
    if isinstance(contents, str):
        path.write_text(contents, encoding="utf-8")
    elif path.suffix == ".safetensors":
        save_file({name: random(shape) for name, shape in contents.items()}, path)
    elif path.suffix == ".fvecs":
        np.insert(random(contents).view(np.int32), 0, contents[1], axis=1).tofile(path)
    else:
        np.save(path, random(contents))


def commands_of(block):
    return [line for line in block.code.replace("\\\n", " ").splitlines() if line.strip()]


def everywhere(block):
    return [line for line in commands_of(block) if not line.startswith(tuple(COMMANDS))]


def shrunk(command):
    """At their own sizes, benchmarks take minutes on a CPU."""
    if not command.startswith(("tilework bench ", "tilework tune ")):
        return command
    return re.sub(r"(?<= -[mnkc] )\d+", lambda size: str(min(int(size[0]), 8)), command)


def run(command, folder):
    environment = {
        "PATH": os.pathsep.join([str(COMMAND.parent), str(Path(sys.executable).parent), os.environ["PATH"]]),
        "TILEWORK_TUNING": str(folder / "tuning.txt"),
    }
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=folder,
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    if done.returncode == 2 and re.search("NVRTC|clang", done.stderr) and os.environ.get("CI") != "true":
        pytest.skip(done.stderr.strip())
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"


@pytest.mark.parametrize("block", [block for block in EXAMPLES if everywhere(block)], ids=str)
def test_block(block, tmp_path):
    for name, contents in FILES.get(block.section, {}).items():
        write(tmp_path / name, contents)
    for command in everywhere(block):
        skip_if_dear(command)
        run(shrunk(command), tmp_path)
        for output in re.findall(r" -o (\S+)", command):
            assert (tmp_path / output).exists()


def test_every_exemption_and_file_has_an_example():
    commands = [line for block in EXAMPLES for line in commands_of(block)]
    for start in COMMANDS:
        assert any(line.startswith(start) for line in commands), start
    assert set(FILES) <= {block.section for block in EXAMPLES}
