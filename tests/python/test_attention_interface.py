"""What `tw.attention` refuses, how it plans, and how it works with NumPy and PyTorch's transforms."""

import numpy as np
import pytest
import torch
from attention_formulas import formula, inputs
from torch.nn.attention.bias import causal_upper_left

import tilework as tw


def ones(*shape, dtype=torch.float32):
    return torch.ones(shape, dtype=dtype)


def integers(*values):
    return torch.tensor(values)


PACKED = {"q": ones(5, 2, 8), "k": ones(6, 2, 8), "v": ones(6, 2, 8)}
BOUNDS = {"cu_seqlens_q": integers(0, 2, 5), "cu_seqlens_k": integers(0, 3, 6)}


@pytest.mark.parametrize(
    ("given", "error", "words"),
    [
        ({"q": ones(8)}, ValueError, "q is a vector of 8; it must end in positions × head size"),
        ({"k": ones(2, 2, 5, 9)}, ValueError, "the head size, must be equal"),
        ({"v": ones(2, 2, 6, 8)}, ValueError, "a value for each key"),
        ({"k": ones(3, 2, 5, 8)}, ValueError, "must be equal or 1"),
        (
            {"k": ones(2, 3, 5, 8), "v": ones(2, 3, 5, 8)},
            ValueError,
            "Do the heads come before the positions",
        ),
        ({"v": ones(2, 2, 5, 8).double()}, ValueError, "must have one type"),
        ({"mask": ones(3, 4)}, ValueError, "must broadcast to the scores, which are 2×4×3×5"),
        ({"mask": ones(3, 5, dtype=torch.uint8)}, TypeError, "it must be bool, where True is seen"),
        ({"mask": ones(3, 5, dtype=torch.int64)}, TypeError, "it must be bool, where True is seen"),
        ({"mask": ones(3, 5).half()}, ValueError, "the mask is f16"),
        ({"causal": "lower"}, ValueError, "'top_left' or 'bottom_right'"),
        ({"causal": "top_left", "corner": "bottom_right"}, ValueError, "corner is another"),
        ({"mask": causal_upper_left(3, 5)}, TypeError, "pass causal='top_left'"),
        ({"lse": [0.0], "return_lse": True}, TypeError, "lse has type list"),
        (PACKED | BOUNDS | {"cu_seqlens_q": integers(2, 3, 5)}, ValueError, "it must start with 0"),
        ({"causal": 1}, TypeError, "causal has type int"),
        ({"window": (1, 2, 3)}, ValueError, "window has 3 items"),
        ({"window": -2}, ValueError, "window is -2"),
        ({"window": 1.5}, TypeError, "window has type float"),
        ({"scale": float("nan")}, ValueError, "must be finite"),
        ({"lse": ones(2, 4, 3, 1)}, ValueError, "it must be 2×4×3 of f32"),
        ({"cu_seqlens_q": integers(0, 3)}, ValueError, "with cu_seqlens_q it must be positions × heads"),
        ({"cu_seqlens_k": integers(0, 3)}, ValueError, "is for 1 sequences, but q is 2×4×3×8"),
        ({"cu_seqlens_k": ones(3)}, ValueError, "in i32 or i64"),
        (
            {"cu_seqlens_k": integers(0, 6, 7)},
            ValueError,
            r"cu_seqlens_k\[1\] is 6; it must lie between 0 and 5",
        ),
        ({"page_table": integers([0], [2])}, ValueError, r"page_table\[1, 0\] is 2, but k has 2 pages"),
        (PACKED | {"cu_seqlens_q": integers(0, 5)}, ValueError, "without cu_seqlens_k"),
        (
            PACKED | BOUNDS | {"cu_seqlens_k": integers(0, 6)},
            ValueError,
            "2 sequences and cu_seqlens_k for 1",
        ),
        (PACKED | BOUNDS | {"cu_seqlens_q": integers(0, 3, 2)}, ValueError, r"cu_seqlens_q\[2\] is 2"),
        (PACKED | BOUNDS | {"mask": ones(5, 6)}, ValueError, "packed sequences take no mask"),
        ({"device": "emu:gfx942"}, tw.Unsupported, "GPUs take f16 and bf16"),
    ],
)
def test_refusals_name_the_argument_and_leave_the_output(given, error, words):
    out = torch.full((5, 2, 8) if "cu_seqlens_q" in given else (2, 4, 3, 8), 7.0)
    call = {"q": ones(2, 4, 3, 8), "k": ones(2, 2, 5, 8), "v": ones(2, 2, 5, 8), "out": out}
    with pytest.raises(error, match=words):
        tw.attention(**call | given)
    assert (out == 7).all()


def test_outputs_need_memory_of_their_own():
    q, k, v = inputs(1, 1, 1, 4, 4, 8, torch.float32)
    with pytest.raises(ValueError, match="the output overlaps q"):
        tw.attention(q, k, v, out=q)
    out, lse = tw.attention(q, k, v, return_lse=True)
    with pytest.raises(ValueError, match="gradient overlaps"):
        tw.attention_backward(out, q, k, v, out, lse, out=[torch.empty_like(q)] * 3)
    with pytest.raises(ValueError, match="expand those first"):
        tw.attention_backward(out[0], q[0], k[0, 0], v[0], out[0], lse[0])


def plan_for(target, batch, heads, key_heads, queries, keys, size, **options):
    q, k = (
        torch.empty(batch, *each, size, dtype=torch.bfloat16)
        for each in ((heads, queries), (key_heads, keys))
    )
    return tw.explain(tw.attention, q, k, k, target=target, **options)


def test_hopper_overlaps_long_sequences_and_splits_the_keys_of_few_queries():
    long = plan_for("sm_90a", 4, 16, 16, 4096, 4096, 128, causal=True)
    assert (long.kernel, long.workspace) == ("attention_wgmma_128x128_overlapped_turns", 0)
    assert plan_for("sm_90a", 8, 32, 8, 1, 8192, 128).kernel == "attention_mma_sync_16x32_split8"


def test_slower_paths_show_in_the_plan():
    paged = plan_for("sm_90a", 2, 4, 4, 512, 16, 80, page_table=torch.zeros(2, 40, dtype=torch.int32))
    assert "wgmma is not used: a block of TMA's cannot gather pages" in paged.notes
    assert "the head sizes are padded with zeros to 96 and 96" in paged.notes
    with pytest.raises(tw.Unsupported, match="the head size is 264, and GPUs take up to 256"):
        plan_for("gfx942", 1, 1, 1, 4, 4, 264)


def test_the_workspace_is_linear_in_the_length():
    q = torch.empty(1, 2, 2**16, 64, dtype=torch.float16)
    plan = tw.explain(tw.attention_backward, q, q, q, q, q, torch.empty(1, 2, 2**16), target="sm_90a")
    assert plan.workspace == 16 * 2 * 2**16


def test_numpy_arrays_give_numpy_arrays():
    tensors = inputs(2, 2, 1, 5, 7, 8, torch.float64)
    mask = torch.rand(5, 7) > 0.3
    q, k, v = (x.numpy() for x in tensors)
    results = tw.attention(
        q[:, :, ::-1], k, v, mask.numpy()[::-1], window=(np.int64(9), np.int64(-1)), return_lse=True
    )
    for result, wanted in zip(results, formula(*tensors, mask=mask), strict=True):
        np.testing.assert_allclose(result[:, :, ::-1], wanted.numpy(), atol=1e-14)


@pytest.mark.parametrize(
    ("shapes", "options"),
    [
        (((2, 4, 3, 4), (2, 2, 5, 4), (2, 2, 5, 3)), {"causal": "bottom_right", "window": (2, None)}),
        (((1, 3, 4), (2, 2, 5, 4), (5, 3)), {"mask": torch.randn(3, 5).double(), "scale": 0.7}),
        (((5, 2, 4), (6, 1, 4), (6, 1, 4)), BOUNDS),
    ],
)
def test_autograd_follows_the_result_and_the_log_sums(shapes, options):
    leaves = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    assert torch.autograd.gradcheck(lambda *x: tw.attention(*x, return_lse=True, **options), leaves)


def test_what_has_no_gradient_is_refused():
    q, k, v = (x.requires_grad_() for x in inputs(1, 1, 1, 4, 4, 8, torch.float32))
    with pytest.raises(ValueError, match="mask requires grad"):
        tw.attention(q, k, v, torch.zeros(4, 4, requires_grad=True))
    with pytest.raises(ValueError, match="paged or partly filled has no gradient"):
        tw.attention(q, k, v, cu_seqlens_k=integers(0, 3))
    with pytest.raises(ValueError, match="filled in place"):
        tw.attention(q, k, v, out=torch.empty(1, 1, 4, 8))
    (gradient,) = torch.autograd.grad(tw.attention(q, k, v).square().sum(), q, create_graph=True)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        gradient.sum().backward()


def test_it_is_traced_whole_with_any_lengths():
    def attend(q, k, v):
        return tw.attention(q, k, v, causal=True, window=3)

    compiled = torch.compile(attend, backend="aot_eager", fullgraph=True, dynamic=True)
    for length in (6, 9):
        leaves = [x.requires_grad_() for x in inputs(2, 4, 2, length, length + 1, 8, torch.float32)]
        ours, eager = (
            torch.autograd.grad(function(*leaves).square().sum(), leaves) for function in (compiled, attend)
        )
        assert all(map(torch.equal, ours, eager))


def test_meta_tensors_vmap_and_autocast():
    q, k, v = inputs(3, 4, 2, 5, 6, 8, torch.float32, value_size=2)
    assert tw.attention(q.to("meta"), k.to("meta"), v.to("meta")).shape == (3, 4, 5, 2)
    assert torch.equal(torch.vmap(tw.attention, (0, 0, None))(q, k, v[0]), tw.attention(q, k, v[0]))
    with torch.autocast("cpu"):
        assert torch.equal(tw.attention(q, k, v), tw.attention(q.bfloat16(), k.bfloat16(), v.bfloat16()))


def test_results_lie_as_their_inputs_do():
    q, k, v = (x.transpose(1, 2).requires_grad_() for x in torch.randn(3, 2, 5, 4, 8))
    assert tw.attention(q.detach(), k.detach(), v.detach()).stride() == q.stride()
    settings = (None, None, None, None, True, None, None, -1, -1, "top_left", None)
    tw.attention(q, k, v)
    assert set(torch.library.opcheck(torch.ops.tilework.attention, (q, k, v, *settings)).values()) == {
        "SUCCESS"
    }


def test_gradients_of_each_sample():
    tensors = inputs(3, 2, 1, 4, 5, 8, torch.float64)
    ours, wanted = (
        torch.vmap(torch.func.grad(lambda *x, attend=attend: attend(*x, causal=True).sin().sum(), (0, 1, 2)))(
            *tensors
        )
        for attend in (tw.attention, lambda *x, **options: formula(*x, **options)[0])
    )
    torch.testing.assert_close(ours, wanted)
