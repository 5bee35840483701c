"""Every code of the small types means what ml_dtypes says, on the way into a kernel and on the way out."""

import ml_dtypes
import numpy as np
import pytest

import tilework as tw

FP8 = [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2fnuz]
E8M0 = ml_dtypes.float8_e8m0fnu


# Each of the emulated targets converts one FP8 flavour in hardware and the other in software.
@pytest.fixture(params=["cpu", "emu:sm_90a", "emu:gfx942", "emu:gfx950", "cuda"])
def anywhere(request):
    return request.getfixturevalue("cuda") if request.param == "cuda" else request.param


def every_code(dtype):
    count = 16 if dtype in (ml_dtypes.int4, ml_dtypes.float4_e2m1fn) else 256
    return np.arange(count, dtype=np.uint8).view(dtype)


def widened(values):
    return values.astype(np.float32).astype(np.float64)


def through_an_epilogue(values, device, **options):
    """The product is zero, so the result is the epilogue's value."""
    zeros = np.zeros((len(values), 8), np.float16), np.zeros((8, values.shape[1]), np.float16)
    return tw.gemm(*zeros, device=device, **options)


@pytest.mark.parametrize(
    ("a_type", "b_type"),
    [FP8[:2], FP8[2:], (ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e4m3fn)],
    ids=lambda dtype: dtype.__name__,
)
def test_every_code_times_every_code(anywhere, a_type, b_type):
    a, b = every_code(a_type)[:, None], every_code(b_type)[None, :]
    with np.errstate(invalid="ignore"):
        expected = widened(a) * widened(b)
    np.testing.assert_array_equal(tw.gemm(a, b, out_dtype="f32", device=anywhere), expected)


def test_every_int4_code_as_a_weight(anywhere):
    a, b = np.array([[1], [-3]], ml_dtypes.bfloat16), every_code(ml_dtypes.int4)[None, :]
    np.testing.assert_array_equal(widened(tw.gemm(a, b, device=anywhere)), widened(a) * widened(b))


def test_every_code_as_an_operand(anywhere):
    # One kernel takes all five types: each has its codes in a row of its own, and ones elsewhere.
    operands = {}
    for row, dtype in enumerate([*FP8, E8M0]):
        operands[f"x{row}"] = np.ones((5, 256), dtype)
        operands[f"x{row}"][row] = every_code(dtype)
    epilogue = "acc + " + " * ".join(operands)
    result = through_an_epilogue(
        operands["x0"], anywhere, epilogue=epilogue, operands=operands, out_dtype="f32"
    )
    np.testing.assert_array_equal(result, [widened(every_code(dtype)) for dtype in (*FP8, E8M0)])


def test_every_e8m0_code_as_a_block_scale(anywhere):
    # The inputs bring the extreme scales back among f32's normal numbers. The second block adds nothing.
    scales = np.stack([every_code(E8M0), np.ones(256, E8M0)], axis=1)
    a, b = np.zeros((256, 64), FP8[0]), np.ones((64, 16), FP8[0])
    a[:, 0] = np.where(np.arange(256) < 128, 4, 0.25)
    result = tw.gemm(a, b, scale_a=scales, scale_b=np.ones((2, 16), E8M0), out_dtype="f32", device=anywhere)
    np.testing.assert_array_equal(result, np.tile(widened(a[:, :1]) * widened(scales[:, :1]), 16))


@pytest.mark.parametrize("dtype", FP8, ids=lambda dtype: dtype.__name__)
def test_fp8_results_round_to_even_and_saturate(anywhere, dtype):
    codes = every_code(dtype).astype(np.float32)
    values = np.unique(codes[np.isfinite(codes)])
    ties, largest = (values[:-1] + values[1:]) / 2, values[-1]
    beyond = np.float32([largest * 1.03, largest * 1.1, largest * 2, 3e38, np.inf])
    around_ties = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
    wide = np.resize(
        np.concatenate([values, ties, *around_ties, beyond, -beyond, np.float32([np.nan])]), (33, 32)
    )

    result = through_an_epilogue(wide, anywhere, bias=wide, out_dtype=dtype)
    assert result.dtype == dtype
    np.testing.assert_array_equal(widened(result), widened(np.clip(wide, -largest, largest).astype(dtype)))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_integer_results_round_to_even_and_saturate(device, dtype):
    wide = np.concatenate([np.arange(-300, 300, 0.25), [-3e9, 3e9, -np.inf, np.inf]]).astype(np.float32)[
        None, :
    ]
    limits = np.iinfo(dtype)
    expected = np.clip(np.rint(widened(wide)), limits.min, limits.max).astype(dtype)
    np.testing.assert_array_equal(
        through_an_epilogue(wide, device, bias=wide, out_dtype=dtype), expected, strict=True
    )
