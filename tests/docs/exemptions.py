"""The examples that do not run everywhere, each with its reason. Every other one runs."""

import os

import pytest

from .pages import BLOCKS

#: Whole pages, or sections of them.
PLACES = {
    "building.md": "Its commands build the library, test it, fuzz it and run the long benchmarks.",
    "command.md#the-tilework-command": "It is the synopsis, with placeholders.",
    "installing.md": "It builds and installs the library, as tests/install does.",
    "speed.md": "Its commands are long benchmarks.",
    "targets.md#adding-a-chip": "tests/tutorial puts the row in the table and compiles for it.",
    "tutorial.md": "tests/tutorial compiles and runs the files that it quotes.",
}

#: Shell commands, by how they start. The rest of their blocks run.
COMMANDS = {
    "make ": "It builds the library, or runs these tests.",
    "pip install ": "It builds the library, as tests/install does.",
    "build/bin/functions_tests ": "CTest runs it.",
    "build/bin/gemm_tests ": "CTest runs it.",
    "PYTHONPATH=build/python .venv/bin/python tests/python/support_matrix.py": "It rewrites a page.",
    "python examples/gpt2_mlp_input.py": "It downloads a model. tests/cli/test_gpt2.py runs it.",
    "torchrun --standalone --nproc-per-node 2 ": "tests/python/test_torch_distributed.py runs it.",
    "torchrun --standalone --nproc-per-node gpu ": "The same file runs it where there is a GPU.",
}

#: Examples with one of these words start a compiler, and run only with TILEWORK_FULL_TESTS=1.
DEAR_WORDS = ("torch.compile(", "import jax", "tilework compile ", "tilework pack ", "MIOpenDriver")


def is_exempt(block):
    return block.page.name in PLACES or block.section in PLACES


def examples(*languages):
    return [block for block in BLOCKS if block.language in languages and not is_exempt(block)]


def skip_if_dear(code):
    if os.environ.get("TILEWORK_FULL_TESTS") != "1" and any(word in code for word in DEAR_WORDS):
        pytest.skip("runs with TILEWORK_FULL_TESTS=1")
