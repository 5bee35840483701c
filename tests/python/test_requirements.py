"""A framework that is absent, too old or too new gets a message that says what to do."""

import importlib
import re
import sys
from pathlib import Path

import pytest
import torch
from exact import run_in_fresh_process

import tilework as tw
from tilework._requirements import UNSTABLE_NAMES, require


@pytest.mark.parametrize(("part", "extra"), [("torch", "torch"), ("torch_ops", "torch"), ("jax", "jax")])
def test_an_absent_framework_names_its_extra(monkeypatch, part, extra):
    monkeypatch.setitem(sys.modules, extra, None)
    monkeypatch.delitem(sys.modules, f"tilework.{part}", raising=False)
    with pytest.raises(ModuleNotFoundError, match=rf"tilework.{part} needs .*'tilework\[{extra}\]'"):
        importlib.import_module(f"tilework.{part}")


def test_a_private_name_that_is_gone_is_named(monkeypatch):
    monkeypatch.delattr(torch._C, "_select_conv_backend")
    with pytest.raises(ImportError, match=r"needs torch._C._select_conv_backend, which torch 2\S+ lacks"):
        require("tilework.torch", "torch")


def test_every_private_name_in_the_source_is_checked():
    used = set()
    for path in Path(tw.__file__).parent.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        for module, names in re.findall(r"^from (torch\S*\._\S+) import (.+)", source, re.MULTILINE):
            used |= {f"{module}.{name}" for name in names.split(", ")}
        used |= set(re.findall(r"(?<![\w.])torch\._[A-Za-z][\w.]*", source))
    checked = " ".join(UNSTABLE_NAMES.values())
    # The last two are used only with several GPUs and only in a build folder.
    unchecked = {"torch._C.__file__", "torch._C._cuda_getDevice", "torch._dynamo"}
    assert {name for name in used if name not in checked} == unchecked


def test_an_old_pytorch_is_refused_and_stops_no_other_library():
    run_in_fresh_process("""
        import sys, types, numpy as np, pytest, tilework as tw
        torch = sys.modules["torch"] = types.ModuleType("torch")
        ones = np.ones((2, 2))
        assert (tw.gemm(ones, ones) == 2).all()
        torch.__version__, torch.Tensor = "2.1.0", type("Tensor", (), {})
        assert (tw.gemm(ones, ones, alpha=2) == 4).all()
        with pytest.raises(tw.Unsupported, match="which torch 2.1.0 lacks; upgrade torch if it is older"):
            tw.gemm(torch.Tensor(), torch.Tensor())
    """)


def test_a_newer_exchange_table_leads_to_the_one_that_tilework_knows():
    run_in_fresh_process("""
        import ctypes, torch, tilework as tw
        from ctypes import c_char_p, c_uint32, c_void_p, py_object, pythonapi, PYFUNCTYPE
        class Header(ctypes.Structure):
            _fields_ = [("major", c_uint32), ("minor", c_uint32), ("older", c_void_p)]
        name = b"dlpack_exchange_api"
        pointer = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", pythonapi))
        capsule = PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", pythonapi))
        newer = Header(2, 0, pointer(torch.Tensor.__dlpack_c_exchange_api__, name))
        torch.Tensor.__dlpack_c_exchange_api__ = capsule(ctypes.addressof(newer), name, None)
        ones = torch.ones(2, 2, requires_grad=True)
        assert tw.gemm(ones, ones).grad_fn is not None
    """)
