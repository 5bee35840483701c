"""Batches follow `numpy.matmul`, and groups `torch._grouped_mm`."""

import inspect
from itertools import pairwise

import numpy as np
import pytest
import torch
from exact import assert_rounded_once, integers, numpy_integers, poisoned, product
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import tilework as tw

#: The shapes of a and b, by the axis that three groups cut. That axis has 48 elements.
CUTS = {"m": ((48, 16), (3, 16, 24)), "n": ((3, 24, 16), (16, 48)), "k": ((24, 48), (48, 16))}


@given(
    shapes=mutually_broadcastable_shapes(signature=np.matmul.signature, max_dims=3, min_side=0, max_side=4),
    orders=st.tuples(*[st.sampled_from("CF")] * 2),
)
def test_batches_broadcast_as_in_numpy(shapes, orders):
    a, b = (
        np.asarray(numpy_integers(*shape), order=order)
        for shape, order in zip(shapes.input_shapes, orders, strict=True)
    )
    np.testing.assert_array_equal(tw.gemm(a, b), np.matmul(a, b), strict=True)


def test_each_matrix_of_a_batch_has_its_own_operands(device):
    a, b, bias = (integers(*shape, device=device) for shape in ((2, 1, 72, 40), (3, 40, 56), (3, 1, 56)))
    assert_rounded_once(tw.gemm(a, b, bias=bias), product(a, b) + bias)


def factors(cut, device):
    return (integers(*shape, device=device) for shape in CUTS[cut])


def grouped_product(cut, a, b, ends):
    ranges = [slice(start, end) for start, end in pairwise([0, *ends])]
    if cut == "k":
        return torch.stack([product(a[:, part], b[part]) for part in ranges])
    if cut == "n":
        return grouped_product("m", b.T, a.mT, ends).T
    result = a.new_zeros(len(a), b.shape[-1], dtype=torch.float64)
    for part, weights in zip(ranges, b, strict=True):
        result[part] = product(a[part], weights)
    return result


def offsets(ends, device="cpu"):
    return torch.tensor(ends, dtype=torch.int32, device=device)


@pytest.mark.parametrize("ends", [[17, 17, 48], [0, 5, 30]], ids=["empty group", "rest"])
@pytest.mark.parametrize("cut", CUTS)
def test_the_ranks_say_which_axis_is_cut(device, cut, ends):
    a, b = factors(cut, device)
    expected = grouped_product(cut, a, b, ends)
    out = poisoned(*expected.shape, device=device)
    assert tw.grouped_gemm(a, b, offsets(ends, device), out=out) is out
    assert_rounded_once(out, expected)


@pytest.mark.parametrize("cut", CUTS)
def test_results_equal_those_of_grouped_mm(device, cut):
    a, b = factors(cut, device)
    ends = offsets([16, 24, 48], device)
    torch.testing.assert_close(
        tw.grouped_gemm(a, b, ends), torch._grouped_mm(a, b, offs=ends), rtol=0, atol=0
    )


def test_groups_take_gemms_options(device):
    a, b = (x.to(torch.float8_e4m3fn) for x in factors("m", device))
    bias, scale_b = integers(3, 24, device=device), (2.0 ** integers(3, 24)).to(device, torch.float32)
    amax, ends = poisoned(1, device=device, dtype=torch.float32), [17, 17, 48]
    result = tw.grouped_gemm(
        a,
        b,
        offsets(ends, device),
        scale_a=0.5,
        scale_b=scale_b,
        bias=bias,
        activation="relu",
        gated=True,
        amax=amax,
    )
    group = (torch.arange(48, device=device) >= 17) * 2
    gate, up = (0.5 * grouped_product("m", a, b, ends) * scale_b[group] + bias[group]).chunk(2, dim=1)
    assert_rounded_once(result, gate.relu() * up)
    assert amax.item() == (gate.relu() * up).abs().max().item()


@pytest.mark.parametrize("k", [16, 128])
def test_a_column_of_scales_is_by_group_even_if_as_many_blocks_cover_k(k):
    a, b = np.ones((4, k), np.float16), np.ones((4, k, 3), np.float16)
    scales = np.float32([[1], [2], [3], [4]])
    assert (tw.grouped_gemm(a, b, [1, 2, 3, 4], scale_b=scales) == k * scales).all()


def test_both_operators_have_the_same_keywords():
    gemm, grouped = (list(inspect.signature(f).parameters.values()) for f in (tw.gemm, tw.grouped_gemm))
    assert gemm[2:] == grouped[3:]


@pytest.mark.parametrize(
    "kind", [list, tuple, np.array, np.int32, torch.tensor, lambda ends: np.repeat(np.int32(ends), 2)[::2]]
)
def test_offsets_on_the_host_may_be_any_integers(kind):
    a, b = factors("m", "cpu")
    assert_rounded_once(tw.grouped_gemm(a, b, kind([5, 20, 48])), grouped_product("m", a, b, [5, 20, 48]))


def test_groups_run_on_an_emulated_gpu_and_are_explained():
    a, b = factors("m", "cpu")
    assert tw.explain(tw.grouped_gemm, a, b, [5, 20, 48], device="emu:gfx942").instruction.startswith("mfma")
    result = tw.grouped_gemm(a, b, [5, 20, 48], device="emu:gfx942")
    assert_rounded_once(result, grouped_product("m", a, b, [5, 20, 48]))


@pytest.mark.parametrize(
    ("wrong", "error", "message"),
    [
        ([20, 5, 48], ValueError, "offsets"),
        ([5, 20, 49], ValueError, "offsets"),
        ([-1, 20, 48], ValueError, "offsets"),
        ([5, 48], ValueError, "offsets"),
        (np.float32([5, 20, 48]), ValueError, "offsets"),
        (np.array([5, 20, 2**32 + 48]), ValueError, "4294967344; it must fit in 32 bits"),
        ([5, 20.5, 48], TypeError, "an offset has type float"),
        (np.array([[5, 20, 48]]), TypeError, "an offset has type list"),
        (48, TypeError, "offsets has type int"),
        (None, TypeError, "offsets has type NoneType"),
    ],
)
def test_wrong_offsets_are_refused_and_leave_the_output(wrong, error, message):
    out = poisoned(48, 24)
    with pytest.raises(error, match=message):
        tw.grouped_gemm(*factors("m", "cpu"), wrong, out=out)
    assert out.isnan().all()


def test_a_gpus_offsets_are_never_copied(cuda):
    a, b = factors("m", cuda)
    for wrong in ([5, 20, 48], offsets([5, 20, 48], cuda).long()):
        with pytest.raises(TypeError, match="offsets must be an int32 array on cuda:0"):
            tw.grouped_gemm(a, b, wrong)


@pytest.mark.parametrize("cut", CUTS)
def test_a_captured_graph_reads_the_offsets_at_each_replay(cuda, cut):
    a, b = factors(cut, cuda)
    held = offsets([16, 32, 48], cuda)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = tw.grouped_gemm(a, b, held)
    for ends in ([16, 32, 48], [0, 47, 48], [48, 48, 48], [3, 10, 21]):
        held.copy_(offsets(ends))
        result.fill_(torch.nan)
        graph.replay()
        assert_rounded_once(result, grouped_product(cut, a, b, ends))
