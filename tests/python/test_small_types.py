"""Types of 8 and 4 bits pass through every library in place."""

import ctypes

import ml_dtypes
import numpy as np
import pytest
import torch
from exact import assert_rounded_once, integers, numpy_integers, product, run_in_fresh_process
from hypothesis import given
from hypothesis import strategies as st
from test_dlpack_producers import Producer

import tilework as tw

FP8_NAMES = ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]
NIBBLES = {"i4": ml_dtypes.int4, "e2m1": ml_dtypes.float4_e2m1fn}


def from_numpy(array):
    return torch.from_numpy(array.view(np.uint8)).view(getattr(torch, array.dtype.name))


def to_numpy(tensor):
    return tensor.view(torch.uint8).numpy().view(str(tensor.dtype).removeprefix("torch."))


#: How to make each library's array of a NumPy array's memory, and how to read a result.
LIBRARIES = {
    "numpy": (lambda array: array, lambda result: result),
    "torch": (from_numpy, to_numpy),
    "dlpack": (lambda array: Producer(from_numpy(array)), lambda result: to_numpy(torch.from_dlpack(result))),
}


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    ("name", "default"), [*((name, "bfloat16") for name in FP8_NAMES), ("int8", "int32"), ("uint8", "int32")]
)
def test_a_byte_type_goes_in_and_comes_out(library, name, default):
    wrap, read = LIBRARIES[library]
    a, b = abs(numpy_integers(5, 7)).astype(name), abs(numpy_integers(7, 3)).astype(name)
    expected = a.astype(np.float32) @ b.astype(np.float32)
    np.testing.assert_array_equal(read(tw.gemm(wrap(a), wrap(b))), expected.astype(default), strict=True)
    narrow = read(tw.gemm(wrap(a), wrap(b), out_dtype=name))
    np.testing.assert_array_equal(narrow, expected.astype(name), strict=True)
    out = np.zeros((5, 3), name)
    tw.gemm(wrap(a), wrap(b), out=wrap(out))
    np.testing.assert_array_equal(out, narrow)


@pytest.mark.parametrize("library", LIBRARIES)
def test_e8m0_scales_go_in(library):
    wrap, _ = LIBRARIES[library]
    ones, scales = np.ones((2, 64), FP8_NAMES[0]), np.array([[1, 4], [0.25, 8]], ml_dtypes.float8_e8m0fnu)
    assert tw.gemm(ones, ones.T, scale_a=wrap(scales), out_dtype="f32").tolist() == [[160, 160], [264, 264]]


def test_integer_sums_are_exact(device):
    # Odd and past 2²⁴, so f32 could not hold it; and each pair of products is past 2¹⁵.
    a = torch.full((3, 1001), 255, dtype=torch.uint8, device=device)
    b = torch.full((1001, 2), 127, dtype=torch.int8, device=device)
    assert tw.gemm(a, b).tolist() == [[255 * 127 * 1001] * 2] * 3


def test_scaled_integers_give_f32():
    a = np.full((2, 3), 3, np.int8)
    np.testing.assert_array_equal(
        tw.gemm(a, a.T, scale_a=0.25), np.full((2, 2), 6.75, np.float32), strict=True
    )


def test_a_numpy_result_gets_its_type_from_ml_dtypes_or_says_that_it_is_missing():
    run_in_fresh_process("""
        import sys, numpy as np, pytest, tilework as tw
        ones = np.ones((2, 2), np.float32)
        sys.modules["ml_dtypes"] = None
        with pytest.raises(tw.Unsupported, match="e4m3 needs the package ml_dtypes"):
            tw.gemm(ones, ones, out_dtype="e4m3")
        del sys.modules["ml_dtypes"]
        assert tw.gemm(ones, ones, out_dtype="e4m3").dtype.name == "float8_e4m3fn"
    """)


@pytest.mark.parametrize("dtype", NIBBLES.values())
@pytest.mark.parametrize("view", [np.s_[:7, :5], np.s_[1::2, ::-2]], ids=["dense", "strided"])
def test_ml_dtypes_4_bit_arrays_are_viewed_with_any_strides(dtype, view):
    a, b = numpy_integers(3, 7, dtype=np.float16), numpy_integers(14, 10, dtype=dtype)[view]
    np.testing.assert_array_equal(tw.gemm(a, b), a @ b.astype(np.float16), strict=True)


def test_packing_puts_the_first_element_in_the_low_half():
    assert tw.pack(np.array([1, -2, 7]), "i4").bytes.tolist() == [0xE1, 0x07]


@pytest.mark.parametrize(("name", "dtype"), NIBBLES.items())
def test_packed_codes_are_those_of_ml_dtypes(name, dtype):
    codes = np.array([code for code in range(16) if (name, code) != ("e2m1", 8)], np.uint8)
    packed = tw.pack(codes.view(dtype)[:, None], dtype)
    np.testing.assert_array_equal(packed.bytes[:, 0], codes, strict=True)


@given(
    sizes=st.tuples(*[st.integers(0, 9)] * 3),
    name=st.sampled_from(list(NIBBLES)),
    axis=st.integers(-2, 1),
    convert=st.sampled_from([torch.Tensor.numpy, torch.Tensor.clone]),
)
def test_packed_weights_have_any_size_and_either_axis(sizes, name, axis, convert):
    m, n, k = sizes
    a, weights = integers(m, k, dtype=torch.float16), integers(n, k, dtype=torch.float16)
    packed = tw.pack(convert(weights), name, axis)
    assert (packed.shape, packed.T.shape) == ((n, k), (k, n))
    assert_rounded_once(tw.gemm(a, packed.T), product(a, weights.T))
    first = tw.gemm(packed, a.T)
    assert type(first) is type(packed.bytes)
    assert_rounded_once(torch.as_tensor(first), product(weights, a.T))


def test_packed_weights_take_group_scales_on_their_device(device):
    a, weights = integers(16, 256, device=device), torch.randint(-8, 8, (40, 256), device=device)
    scales = 2.0 ** integers(40, 2, device=device)
    packed = tw.pack(weights, "i4")
    assert (packed.bytes.device, packed.bytes.shape) == (a.device, (40, 128))
    expected = product(a, (weights * scales.double().repeat_interleave(128, 1)).T)
    assert_rounded_once(tw.gemm(a, packed.T, scale_b=scales.T), expected)


def test_packed_is_a_view():
    held = np.zeros((2, 3, 1), np.uint8)
    weights = tw.Packed(held, "i4").mT
    held[1] = 0xF2
    assert tw.gemm(np.array([[1, 10]], np.float16), weights).tolist() == [[[0] * 3], [[-8] * 3]]


@pytest.mark.parametrize("wrap", [lambda tensor: tensor, Producer], ids=["torch", "dlpack"])
@pytest.mark.parametrize("axis", [0, 1])
def test_pytorchs_e2m1_pairs_lie_along_the_contiguous_axis(wrap, axis):
    a, b = integers(3, 8), integers(8, 6)
    pairs = tw.pack(b, "e2m1", axis).bytes.view(torch.float4_e2m1fn_x2)
    assert_rounded_once(tw.gemm(a, wrap(pairs)), product(a, b))


@pytest.mark.parametrize("name", ["float4_e2m1fn", *FP8_NAMES])
def test_jax_arrays_of_small_floats(name):
    jax = pytest.importorskip("jax")
    a, b = numpy_integers(3, 8), numpy_integers(8, 6)
    result = tw.gemm(*(jax.device_put(x.astype(name), jax.devices("cpu")[0]) for x in (a, b)))
    np.testing.assert_array_equal(np.asarray(result), (a @ b).astype("bfloat16"), strict=True)


def test_a_producer_may_pad_each_4_bit_element_to_a_byte():
    class Padded(Producer):
        def __dlpack__(self, **keywords):
            capsule = self.array.__dlpack__(**keywords)
            get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
            managed = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
            flags_offset, bits_offset, padded_flag = 24, 53, 4
            ctypes.c_uint64.from_address(managed + flags_offset).value |= padded_flag
            ctypes.c_uint8.from_address(managed + bits_offset).value = 4
            return capsule

    a, b = numpy_integers(3, 7, dtype=np.float16), numpy_integers(7, 5, dtype=np.int8)
    np.testing.assert_array_equal(tw.gemm(a, Padded(b & 15)), a @ b)


HALVES, BYTES = torch.ones(4, 4, dtype=torch.float16), torch.zeros(4, 2, dtype=torch.uint8)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tw.pack(np.array([7, 8]), "i4"), ValueError, "i4 has no value 8"),
        (lambda: tw.pack(torch.tensor([2.5]), "e2m1"), ValueError, "e2m1 has no value 2.5"),
        (lambda: tw.pack(np.array([np.nan]), "e2m1"), ValueError, "no value nan"),
        (lambda: tw.pack([1, 2], "i4"), TypeError, "values has type list"),
        (lambda: tw.pack(HALVES, "i8"), ValueError, "dtype is 'i8'"),
        (lambda: tw.pack(HALVES, "i4", 2), ValueError, "axis is 2"),
        (lambda: tw.Packed(b"ab", "i4"), TypeError, "bytes has type bytes"),
        (lambda: tw.Packed(BYTES, "i4", length=5), ValueError, "length is 5"),
        (lambda: tw.Packed(BYTES[None], "i4").T, ValueError, "use .mT"),
        (lambda: tw.gemm(HALVES, tw.Packed(BYTES.int(), "i4")), TypeError, "b is packed in i32"),
        (lambda: tw.gemm(HALVES, tw.Packed(BYTES, "i4", 0)), ValueError, "axis 0, whose stride is 2 bytes"),
        (lambda: tw.gemm(HALVES, HALVES, out=tw.Packed(BYTES, "i4")), TypeError, "out has type .*Packed"),
        (lambda: tw.gemm(HALVES, HALVES, out_dtype="i4"), tw.Unsupported, "narrower than a byte"),
        (lambda: tw.gemm(HALVES, BYTES.view(torch.float4_e2m1fn_x2)[:, ::2]), ValueError, "stride 1"),
    ],
)
def test_4_bit_arrays_that_would_be_misread_are_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()
