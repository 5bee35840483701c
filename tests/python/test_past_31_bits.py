"""Every operator is right on tensors of more than 2³¹ elements. Convolutions are in tests/conv.

The tensors repeat a small part, with a period that divides no tile, so every element has a reference.
"""

import pytest
import torch
import torch.nn.functional as functional

import tilework as tw

pytestmark = pytest.mark.full

PERIOD = 7
ELEMENTS = 2**31


@pytest.fixture(autouse=True)
def _room(cuda):
    torch.cuda.empty_cache()
    if torch.cuda.mem_get_info()[0] < 60 * 2**30:
        pytest.skip("needs 60 GiB of free GPU memory")
    with torch.device(cuda):
        yield
    torch.cuda.empty_cache()


def integers(*shape, dtype=torch.bfloat16):
    return torch.randint(-3, 4, shape).to(dtype)


def copies_for(part):
    return ELEMENTS // part.numel() + 2


def repeated(part, copies):
    """Copies of `part` along its first axis."""
    return part.expand(copies, *part.shape).contiguous().flatten(0, 1)


def poisoned(*shape, dtype=torch.bfloat16):
    return torch.full(shape, torch.nan, dtype=dtype)


def assert_repeats(result, expected, tolerance=0.0):
    """`result` is copies of `expected` along its first axis."""
    copies = result.unflatten(0, (-1, len(expected)))
    for some in copies.split(max(2**27 // expected.numel(), 1)):
        assert ((some.double() - expected).abs() <= tolerance).all()


@pytest.mark.parametrize(
    ("dtype", "depth", "kernel"),
    [
        (torch.bfloat16, 256, "hopper"),
        (torch.bfloat16, 255, None),
        (torch.bfloat16, 256, "fragment"),
        (torch.float32, 256, None),
        (torch.float8_e4m3fn, 256, None),
        (torch.int8, 256, None),
    ],
)
@pytest.mark.parametrize("transposed", [False, True])
def test_a_large_factor(dtype, depth, kernel, transposed):
    if kernel == "hopper" and tw.devices()[0].target != "sm_90a":
        pytest.skip("needs Hopper")
    part, other = integers(PERIOD, depth, dtype=dtype), integers(16, depth, dtype=dtype)
    large = repeated(part, copies_for(part))
    a, b = (other, large.T) if transposed else (large, other.T)
    result = tw.gemm(a, b, out_dtype="f32", kernel=kernel)
    assert_repeats(result.T if transposed else result, part.double() @ other.double().T)


@pytest.mark.parametrize("columns", [4096, 4099])
@pytest.mark.parametrize("kernel", [None, "fragment"])
def test_a_large_result_with_an_operand_and_further_outputs(columns, kernel):
    a, b, c = integers(PERIOD, 16), integers(16, columns), integers(PERIOD, columns)
    copies = copies_for(c)
    out, before = poisoned(2, copies * PERIOD, columns)
    sums, amax = poisoned(len(out), dtype=torch.float32), poisoned(dtype=torch.float32)
    outputs = {"out": out, "preactivation": before, "row_sums": sums, "amax": amax}
    large_c = repeated(c, copies)
    tw.gemm(repeated(a, copies), b, beta=1, c=large_c, activation="relu", kernel=kernel, **outputs)
    expected = a.double() @ b.double() + c
    assert_repeats(before, expected)
    assert_repeats(out, expected.relu())
    assert_repeats(sums, expected.relu().sum(1))
    assert amax == expected.max()


def test_a_large_batch():
    a, b = integers(PERIOD, 72, 24), integers(PERIOD, 24, 40)
    copies = copies_for(b)
    assert_repeats(tw.gemm(repeated(a, copies), repeated(b, copies)), a.double() @ b.double())


def test_large_weights_in_groups():
    tokens, experts = integers(PERIOD, 3, 1024), integers(PERIOD, 1024, 1024)
    copies = copies_for(experts)
    offsets = torch.arange(1, copies * PERIOD + 1, dtype=torch.int32) * 3
    result = tw.grouped_gemm(
        repeated(tokens, copies).flatten(0, 1), repeated(experts, copies), offsets, out_dtype="f32"
    )
    assert_repeats(result, (tokens.double() @ experts.double()).flatten(0, 1))


def test_large_weights_of_four_bits():
    x, weights, scales = integers(5, 512), integers(PERIOD, 512), integers(PERIOD, 4)
    halves = weights.to(torch.int8).view(torch.uint8) & 15
    pairs = halves[:, ::2] | halves[:, 1::2] << 4
    copies = copies_for(pairs)
    packed = tw.Packed(repeated(pairs, copies), "i4")
    result = tw.gemm(x, packed.T, scale_b=repeated(scales, copies).T, out_dtype="f32")
    assert_repeats(result.T, (weights.double() * scales.repeat_interleave(128, 1)) @ x.double().T)


METRICS = {"sqeuclidean": lambda x: x.square().sum(-1), "cityblock": lambda x: x.abs().sum(-1)}


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("others", "depth"), [(4099, 16), (9, 256)], ids=["result", "rows"])
def test_large_distances(metric, others, depth):
    x, y = integers(PERIOD, depth), integers(others, depth)
    copies = ELEMENTS // (PERIOD * max(others, depth)) + 2
    result = tw.pairwise_distance(repeated(x, copies), y, metric)
    assert_repeats(result, METRICS[metric](x.double()[:, None] - y))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("count", [1, 200])
def test_neighbours_at_the_end_of_large_data(metric, count):
    part = integers(PERIOD, 128)
    data = repeated(part, copies_for(part))
    queries = integers(count, 128) + 4
    data = torch.cat([data, queries])
    distances, indices = tw.knn(queries, data, 1, metric)
    assert torch.equal(indices[:, 0], len(data) - count + torch.arange(count))
    assert not distances.any()


def attend(q, k, v, **options):
    return functional.scaled_dot_product_attention(q, k, v, **options)


@pytest.mark.parametrize("kernel", [None, "mma"])
def test_attention_and_its_gradients_over_a_large_batch(kernel):
    parts = torch.randn(4, PERIOD, 2, 200, 64).half()
    wide = [part.double().requires_grad_() for part in parts[:3]]
    expected = attend(*wide, is_causal=True)
    q, k, v, d_out = (repeated(part, copies_for(part)) for part in parts)
    out, lse = tw.attention(q, k, v, causal=True, return_lse=True, kernel=kernel)
    # A few roundings to f16, of values up to about 4.
    tolerance = 2**-7
    assert_repeats(out, expected.detach(), tolerance)
    gradients = tw.attention_backward(d_out, q, k, v, out, lse, causal=True, kernel=kernel)
    for found, wanted in zip(gradients, torch.autograd.grad(expected, wide, parts[3].double()), strict=True):
        assert_repeats(found, wanted, tolerance)


def test_decoding_from_the_last_pages_of_a_large_cache():
    q, k, v = torch.randn(1, 2, 1, 128).half(), *torch.randn(2, PERIOD, 2, 16, 128).half()
    pages = copies_for(k) * PERIOD
    caches = poisoned(2, pages, *k.shape[1:], dtype=torch.float16)
    caches[0, -PERIOD:], caches[1, -PERIOD:] = k, v
    table = torch.arange(pages - PERIOD, pages, dtype=torch.int32)[None]
    expected = attend(q.double(), *(x.transpose(0, 1).flatten(1, 2)[None].double() for x in (k, v)))
    assert_repeats(tw.attention(q, *caches, page_table=table), expected, 2**-9)


@pytest.mark.parametrize("columns", [1024, 1021, 40_000])
@pytest.mark.parametrize("name", ["softmax", "layer_norm", "rms_norm"])
def test_large_rows(name, columns):
    part = torch.randn(PERIOD, columns).half()
    x = part.double()
    expected = x.softmax(1) if name == "softmax" else getattr(functional, name)(x, [columns], eps=1e-5)
    result = getattr(tw, name)(repeated(part, copies_for(part)))
    assert_repeats(result, expected, expected.abs() * 2**-10 + 2**-20)
