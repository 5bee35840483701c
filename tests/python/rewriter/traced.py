"""Rewrites a function's graph as `torch.compile` would see it, and runs that without Inductor's compiler."""

import torch
from torch._inductor.decomposition import select_decomp_table
from torch._inductor.fx_passes.post_grad import view_to_reshape
from torch.fx.experimental.proxy_tensor import make_fx

import tilework.torch as backend
from tilework.torch._compiler.inductor import fuse_graph

EMULATED = ["emu:gfx950", "emu:gfx942", "emu:gfx1201", "emu:sm_90a"]


def rewritten(function, *inputs, device=None, sizes="fake"):
    """The module, and the report of its one graph."""
    module = make_fx(torch.func.functionalize(function), select_decomp_table(), sizes)(*inputs)
    module.graph.eliminate_dead_code()
    view_to_reshape(module)
    fuse_graph(module.graph, device)
    module.recompile()
    (report,) = backend.reports(clear=True)
    return module, report


def assert_same(found, wanted, **tolerances):
    for ours, theirs in zip(*map(torch.utils._pytree.tree_leaves, (found, wanted)), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        tolerances = {"rtol": 0, "atol": 0} | tolerances
        torch.testing.assert_close(ours.double(), theirs.double(), equal_nan=True, **tolerances)


def fused(function, *inputs, device=None, **tolerances):
    """Checks the results against eager PyTorch's, exactly unless tolerances are given. Returns the report."""
    module, report = rewritten(function, *inputs, device=device)
    copies = [x.clone() for x in inputs]
    assert_same(module(*inputs), function(*copies), **tolerances)
    assert_same(inputs, copies)
    return report


def work_left(report):
    return [name for name in report.left if not name.startswith("getitem")]
