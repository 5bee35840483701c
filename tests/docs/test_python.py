"""A page's Python examples run in order, as in one session, and print what they show."""

import os
import sys
from contextlib import nullcontext
from importlib import import_module

import pytest

import tilework as tw

from .exemptions import examples, skip_if_dear

# JAX would otherwise take three quarters of a GPU's memory at its first use.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

EXAMPLES = examples("python")


@pytest.fixture(autouse=True)
def _as_in_a_new_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if backend := sys.modules.get("tilework.torch"):
        backend.reset_stats()
        backend.reports(clear=True)
    tw.use_tuning_file(tmp_path / "tuning.txt")
    yield
    tw.use_tuning_file(None)


def without_generated_code(code):
    """Inductor would spend half a minute on trying instruction sets and on its first C++ kernel."""
    if "torch.compile(" not in code:
        return nullcontext()
    torch = import_module("torch")
    if "backend=" in code:
        return import_module("torch._inductor.config").patch({"cpp.vec_isa_ok": True})
    return torch.compiler.set_stance(force_backend="aot_eager")


@pytest.mark.parametrize("page", sorted({block.page for block in EXAMPLES}), ids=lambda page: page.name)
def test_page(page, capsys):
    names = {"__name__": "__main__"}
    for block in (block for block in EXAMPLES if block.page == page):
        skip_if_dear(block.code)
        with without_generated_code(block.code):
            # The blank lines give a traceback the page's line numbers.
            exec(compile("\n" * (block.line - 1) + block.code, page, "exec"), names)
        block.check_output(capsys.readouterr().out)
