"""The product and its shorthands reach the library as the caller wrote them."""

import pytest
import torch
from exact import assert_f32_close, assert_rounded_once, integers, poisoned, product
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

import tilework as tw

ACTIVATIONS = {
    "relu": torch.relu,
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "silu": functional.silu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
}
SIZES = st.integers(0, 140)
#: Whether a matrix is column-major, its offset into a buffer, and the step between its elements.
VIEWS = st.tuples(st.booleans(), st.integers(0, 3), st.integers(1, 2))


def view_of(make, rows, columns, view, device):
    """Returns a buffer and a matrix inside it, with a margin on every side."""
    transposed, offset, step = view
    outer, inner = (columns, rows) if transposed else (rows, columns)
    buffer = make(outer + 2, offset + inner * step + 8, device=device)
    matrix = buffer[1:-1, offset : offset + inner * step : step]
    return buffer, matrix.T if transposed else matrix


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64], ids=str)
def test_the_result_has_the_inputs_type_and_device(device, dtype):
    a, b = integers(72, 40, device=device, dtype=dtype), integers(40, 56, device=device, dtype=dtype)
    result = tw.gemm(a, b)
    assert (result.dtype, result.device, result.is_contiguous()) == (dtype, a.device, True)
    assert_rounded_once(result, product(a, b))


@given(m=SIZES, n=SIZES, k=SIZES, views=st.tuples(VIEWS, VIEWS, VIEWS))
@settings(max_examples=25)
def test_any_view_is_read_and_only_the_output_is_written(device, m, n, k, views):
    _, a = view_of(integers, m, k, views[0], device)
    _, b = view_of(integers, k, n, views[1], device)
    buffer, out = view_of(poisoned, m, n, views[2], device)
    assert tw.gemm(a, b, out=out) is out
    assert_rounded_once(out, product(a, b))
    assert buffer.isnan().sum() == buffer.numel() - m * n


@pytest.mark.parametrize(
    ("a_shape", "b_shape"), [((16,), (16, 8)), ((8, 16), (16,)), ((16,), (16,)), ((2, 3, 16), (16, 8))]
)
def test_shapes_follow_matmul(device, a_shape, b_shape):
    a, b = integers(*a_shape, device=device), integers(*b_shape, device=device)
    assert_rounded_once(tw.gemm(a, b), product(a, b))


def test_alpha_beta_c_and_bias_combine_before_rounding(device):
    a, b, c, bias = (integers(*shape, device=device) for shape in ((72, 40), (40, 56), (72, 56), (56,)))
    result = tw.gemm(a, b, alpha=0.375, beta=-2, c=c, bias=bias)
    assert_rounded_once(result, 0.375 * product(a, b) - 2 * c.double() + bias.double())


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_mean_what_pytorchs_do(device, name):
    a, b = integers(72, 40, device=device), integers(40, 56, device=device)
    result = tw.gemm(a, b, alpha=0.125, activation=name, out_dtype="f32")
    assert_f32_close(result, ACTIVATIONS[name](product(a, b) / 8))


def test_c_may_be_the_output(device):
    a, b, c = (integers(*shape, device=device) for shape in ((72, 40), (40, 56), (72, 56)))
    expected = product(a, b) + c
    assert_rounded_once(tw.gemm(a, b, beta=1, c=c, out=c), expected)


def test_beta_zero_never_reads_c(device):
    one = torch.ones(1, 1, dtype=torch.bfloat16, device=device)
    assert tw.gemm(one, one, c=poisoned(1, 1, device=device)).item() == 1


def test_an_empty_sum_leaves_the_epilogue(device):
    c = torch.ones(2, 2, dtype=torch.bfloat16, device=device)
    assert tw.gemm(c.new_empty(2, 0), c.new_empty(0, 2), beta=3, c=c).tolist() == [[3, 3], [3, 3]]


@pytest.mark.parametrize("precision", [None, "f32"])
def test_f32_products_keep_every_bit(precision):
    assert tw.gemm(torch.tensor([[1024.5]]), torch.ones(1, 1), precision=precision).item() == 1024.5


def test_host_arrays_run_on_a_named_gpu(cuda):
    a, b = integers(72, 40), integers(40, 56)
    assert tw.explain(tw.gemm, a, b, device=cuda).target.startswith("sm_")
    assert_rounded_once(tw.gemm(a, b, device=cuda), product(a, b))
