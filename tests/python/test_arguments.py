"""The spellings that arguments may have, and the error for each that they may not."""

import numpy as np
import pytest
import torch

import tilework as tw

HALVES = np.ones((2, 2), np.float16)


@pytest.mark.parametrize("spelling", ["f32", "float32", np.float32, np.dtype("f4"), torch.float32], ids=repr)
def test_types_have_every_librarys_spelling(spelling):
    assert tw.gemm(HALVES, HALVES, out_dtype=spelling).dtype == np.float32


def test_pythons_float_is_f64():
    assert tw.gemm(np.ones((2, 2)), np.ones((2, 2)), out_dtype=float).dtype == np.float64


@pytest.mark.parametrize("spelling", ["cpu", torch.device("cpu"), tw.devices()[-1]], ids=type)
def test_devices_have_every_librarys_spelling(spelling):
    assert tw.explain(tw.gemm, HALVES, HALVES, device=spelling).target == tw.devices()[-1].target


@pytest.mark.parametrize(
    ("wrong", "error", "message"),
    [
        ({"a": [[1.0]]}, TypeError, "a has type list"),
        ({"b": None}, TypeError, "b has type NoneType"),
        ({"b": np.ones((3, 2), np.float16)}, ValueError, "a is 2×2 and b is 3×2"),
        ({"b": np.ones((2, 2), np.float32)}, ValueError, "a is f16 and b is f32"),
        ({"a": np.ones((2, 2), np.int32), "b": np.ones((2, 2), np.int32)}, tw.Unsupported, "i32"),
        ({"alpha": "2"}, TypeError, "alpha has type str"),
        ({"alpha": np.complex64(1j)}, TypeError, "alpha .* real number"),
        ({"beta": torch.tensor(2.0)}, TypeError, "beta .* real number"),
        ({"beta": 1}, ValueError, "there is no c"),
        ({"bias": 1.0}, TypeError, "bias has type float"),
        ({"activation": "swish"}, ValueError, "swish"),
        ({"activation": torch.relu}, TypeError, "activation .* string"),
        ({"bias": HALVES, "epilogue": "acc + 1"}, ValueError, "write them into the epilogue"),
        ({"out_dtype": "f32"}, ValueError, "out_dtype is f32 and out is f16"),
        ({"out_dtype": "f17"}, ValueError, "unknown type 'f17'"),
        ({"out_dtype": 32}, TypeError, "out_dtype has type int"),
        ({"precision": "fast"}, ValueError, "precision .*'fast'"),
        ({"precision": 32}, TypeError, "precision has type int"),
        ({"scale_a": "2"}, TypeError, "scale_a has type str; it must be an array or a real number"),
        ({"scale_b": np.ones(3, np.float32)}, ValueError, "scale_b"),
        ({"scale_d": np.ones(3, np.float32)}, ValueError, "scale_d"),
        ({"gated": "no"}, TypeError, "gated has type str; it must be True or False"),
        ({"gated": True, "b": np.ones((2, 3), np.float16)}, ValueError, "gated"),
        ({"fast_accumulation": None}, TypeError, "fast_accumulation has type NoneType"),
        ({"amax": np.zeros(2, np.float32)}, ValueError, "amax"),
        ({"row_sums": np.zeros(3, np.float32)}, ValueError, "row_sums"),
        ({"a": np.ones((2, 2, 2), np.float16), "b": np.ones((3, 2, 2), np.float16)}, ValueError, "3×2×2"),
        ({"device": "abacus"}, ValueError, "abacus"),
        ({"device": 0}, TypeError, "device has type int"),
        ({"device": "cuda:99"}, tw.Unsupported, "cuda:99"),
        ({"kernel": "nonesuch"}, ValueError, "nonesuch"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_the_output(wrong, error, message):
    out = np.full((2, 2), np.nan, np.float16)
    with pytest.raises(error, match=message):
        tw.gemm(**{"a": HALVES, "b": HALVES, "out": out} | wrong)
    assert np.isnan(out).all()


def test_an_output_over_an_input_is_refused():
    a = HALVES.copy()
    with pytest.raises(ValueError, match="the output overlaps a"):
        tw.gemm(a, HALVES, out=a)


def test_one_handler_catches_the_librarys_own_errors():
    with pytest.raises(tw.Error):
        tw.gemm(HALVES, HALVES, device="cuda:99")
