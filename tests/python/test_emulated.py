"""Emulated GPUs take host arrays, and plan as the real ones do."""

import numpy as np
import pytest
from distance_formulas import assert_same_search, exact_distances, exact_search
from exact import assert_rounded_once, integers, numpy_integers, product

import tilework as tw


def test_numpy_arrays_get_a_fused_result():
    a, b, bias = (numpy_integers(*shape, dtype=np.float16) for shape in ((70, 24), (24, 40), (40,)))
    result = tw.gemm(a, b, bias=bias, activation="relu", device="emu:gfx1100")
    np.testing.assert_array_equal(result, np.maximum(a @ b + bias, 0), strict=True)


def test_torch_tensors_stay_on_the_host():
    a, b = integers(70, 24), integers(40, 24).T
    result = tw.gemm(a, b, device="emu:gfx950")
    assert result.device == a.device
    assert_rounded_once(result, product(a, b))


def test_distances_take_the_matrix_path():
    x, y = numpy_integers(70, 24, dtype=np.float16), numpy_integers(40, 24, dtype=np.float16)
    call = {"x": x, "y": y, "metric": "sqeuclidean", "device": "emu:gfx1100"}
    assert tw.explain(tw.pairwise_distance, **call).instruction.startswith("wmma")
    np.testing.assert_array_equal(tw.pairwise_distance(**call), exact_distances(x, y, "sqeuclidean"))


def test_a_filtered_search_takes_the_matrix_path():
    queries, data = numpy_integers(70, 24, dtype=np.float16), numpy_integers(300, 24, dtype=np.float16)
    keep = np.arange(300) % 3 > 0
    assert tw.explain(tw.knn, queries, data, 5, filter=keep, target="gfx942").instruction.startswith("mfma")
    found = tw.knn(queries, data, 5, filter=keep, device="emu:gfx942")
    assert_same_search(found, exact_search(queries, data, 5, keep=keep))


@pytest.mark.parametrize(
    ("target", "dtype", "instruction"),
    [
        ("sm_90a", np.float16, "wgmma"),
        ("sm_89", np.float16, "mma.sync"),
        ("gfx942", np.float32, "mfma"),
        ("gfx1100", np.float16, "wmma"),
        ("gfx1100", np.float32, "fma"),
        ("gfx1030", np.float16, "dot2"),
    ],
)
def test_explain_names_the_targets_instruction(target, dtype, instruction):
    a = np.empty((256, 256), dtype)
    plan = tw.explain(tw.gemm, a, a.T, device=f"emu:{target}")
    assert plan.target == target
    assert plan.instruction.startswith(instruction)


@pytest.mark.parametrize(
    ("device", "dtype", "error", "cause"),
    [
        ("emu:gfx9000", np.float16, ValueError, "unknown target 'gfx9000'"),
        ("emu:gfx942", np.int32, tw.Unsupported, "i32"),
        ("hip:99", np.float16, tw.Unsupported, "hip:99"),
    ],
)
def test_a_refusal_leaves_the_output_alone(device, dtype, error, cause):
    a, out = np.ones((8, 8), dtype), np.full((8, 8), 7, dtype)
    with pytest.raises(error, match=cause):
        tw.gemm(a, a, out=out, device=device)
    assert (out == 7).all()
