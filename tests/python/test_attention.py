"""Attention and its gradients against f64, on the CPU, on emulated GPUs and on a real one."""

import math
import random
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from attention_formulas import check, formula, guarded, inputs
from torch.nn.functional import scaled_dot_product_attention

import tilework as tw

bf16, f16, f32, f64 = torch.bfloat16, torch.float16, torch.float32, torch.float64


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


def running_sum(lengths, memory="cpu", dtype=torch.int32):
    return torch.tensor([0, *lengths], device=memory).cumsum(0).to(dtype)


def random_case(draw, dtype, sizes, mask_type, memory="cpu", longest=160):
    """Everything but the kernel's types is drawn."""
    key_heads, group = draw.choice([(1, 1), (2, 1), (1, 3), (2, 2)])

    def length():
        return draw.choice([0, 1, draw.randint(2, 20), *(draw.randint(2, longest) for _ in range(4))])

    options = {
        "causal": draw.choice([False, True, "bottom_right"]),
        "window": draw.choice([None, None, draw.randint(0, 70), (draw.randint(0, 70), None), (None, 3)]),
        "scale": draw.choice([None, None, 0.5 / math.sqrt(sizes[0])]),
    }
    options["corner"] = None if options["causal"] else draw.choice([None, "bottom_right"])
    batch, queries, keys = draw.randint(1, 2), length(), length()
    if mask_type is None and draw.random() < 0.4:
        of_queries, of_keys = ([length() // 2 for _ in range(4)] for _ in range(2))
        options["cu_seqlens_q"] = running_sum(of_queries, memory)
        options["cu_seqlens_k"] = running_sum(of_keys, memory, torch.int64)
        batch, queries, keys = None, sum(of_queries) + draw.randint(0, 2), sum(of_keys) + draw.randint(0, 2)
    if mask_type is not None:
        shape = [draw.choice([1, extent]) for extent in (batch, key_heads * group, queries)]
        hidden = torch.rand(*shape, keys) < 0.3
        mask = (
            ~hidden if mask_type == torch.bool else torch.randn(hidden.shape).masked_fill(hidden, -math.inf)
        )
        options["mask"] = mask.to(memory, mask_type)
    tensors = inputs(batch, key_heads * group, key_heads, queries, keys, sizes[0], dtype, memory, sizes[1])
    if batch is not None and draw.random() < 0.5:
        tensors = [x.transpose(1, 2).contiguous().transpose(1, 2) for x in tensors]
    return tensors, options


@pytest.mark.parametrize("dtype", [f16, bf16, f32, f64])
@pytest.mark.parametrize("scheme", ["one_pass", "two_passes"])
def test_random_cases_on_the_cpu(dtype, scheme):
    draw = random.Random(f"{dtype} {scheme}")
    for _ in range(40):
        sizes = [draw.choice([1, 7, 16, 64, 80, 300]) for _ in range(2)]
        tensors, options = random_case(
            draw, dtype, sizes, draw.choice([None, None, torch.bool, dtype]), longest=600
        )
        plan = check(*tensors, backward_kernel=scheme, **options)[1]
        assert scheme in plan.kernel or not any(x.numel() for x in tensors)


#: The type, the head sizes of q and v, and the mask's type.
KINDS = [
    (f16, (64, 64), None),
    (bf16, (128, 128), None),
    (bf16, (256, 256), torch.bool),
    (f16, (72, 40), f32),
    (bf16, (19, 150), None),
    (f16, (192, 128), f16),
]
EMULATED = [
    ("sm_90a:4", "wgmma", 0, "wgmma.m64"),
    *(full("sm_90a:4", "wgmma", kind, "wgmma.m64") for kind in (1, 2, 3, 5)),
    ("sm_89:4", None, 1, "mma.sync.m16n8k16"),
    *(full("sm_89:4", None, kind, "mma.sync.m16n8k16") for kind in (2, 3, 4)),
    full("gfx908:4", None, 1, "mfma_f32_16x16x8_bf16"),
    full("gfx90a:4", None, 3, "mfma_f32_16x16x16_f16"),
    ("gfx942:4", None, 0, "mfma_f32_16x16x16_f16"),
    full("gfx942:4", None, 2, "mfma_f32_16x16x16_bf16"),
    full("gfx950:4", None, 4, "mfma_f32_16x16x32_bf16"),
    full("gfx950:4", None, 5, "mfma_f32_16x16x32_f16"),
    full("gfx1030:4", None, 3, "dot2_dpp8"),
    full("gfx1030:4", None, 4, "fma"),
    ("gfx1100:4", None, 0, "wmma_f32_16x16x16_f16"),
    full("gfx1100:4", None, 2, "wmma_f32_16x16x16_bf16"),
    full("gfx1201:4", None, 1, "wmma_f32_16x16x16_bf16"),
    full("gfx1201:4", None, 5, "wmma_f32_16x16x16_f16"),
]


def cheapest_names(dtype, sizes, mask_type, device, kernel):
    """The kernels for long sequences, so that short ones need no others compiled."""
    q, k, v = (x.expand(1, 64, -1, -1) for x in inputs(1, 1, 1, 2048, 2048, sizes[0], dtype, "cpu", sizes[1]))
    o, lse = q.new_empty(1, 1, 2048, sizes[1]).expand(1, 64, -1, -1), torch.empty(1, 64, 2048)
    options = {"mask": None if mask_type is None else torch.empty(2048, dtype=mask_type), "device": device}
    forward = tw.explain(tw.attention, q, k, v, **options, kernel=kernel)
    return forward.kernel, tw.explain(
        tw.attention_backward, o, q, k, v, o, lse, **options, kernel=kernel
    ).kernel


@pytest.mark.parametrize(("target", "loop", "kind", "instruction"), EMULATED)
@pytest.mark.full
def test_random_cases_on_emulated_gpus(target, loop, kind, instruction):
    device, draw = f"emu:{target}", random.Random(f"{target} {kind}")
    forward, backward = cheapest_names(*KINDS[kind], device, loop)
    done = 0
    while done < 4:
        tensors, options = random_case(draw, *KINDS[kind], longest=40 if "gfx1030" in target else 150)
        if all(x.numel() for x in tensors):
            plans = check(*tensors, device, forward, backward_kernel=backward, **options)
            assert all(plan.instruction.startswith(instruction) for plan in plans)
            done += 1


@pytest.mark.parametrize("kind", KINDS)
def test_random_cases_on_a_gpu(cuda, kind):
    draw = random.Random(str(kind))
    for _ in range(40):
        tensors, options = random_case(draw, *kind, cuda, longest=draw.choice([160, 1500]))
        check(*tensors, **options)


@pytest.fixture(params=["cpu", "emu:sm_90a:4 wgmma", "emu:gfx942:4", "cuda wgmma", "cuda mma_sync"])
def place(request):
    """Where the tensors are, and the options that name the device and its loop."""
    device, _, kernel = request.param.partition(" ")
    if device == "cuda":
        return request.getfixturevalue("cuda"), {"kernel": kernel}
    return "cpu", {"device": device, "kernel": kernel or None}


def check_in(place, *tensors, **options):
    return check(*tensors, **place[1], backward_kernel=place[1]["kernel"], **options)


def compile_side_by_side(tensors, forward, backward):
    q, k, v = tensors
    explain = partial(tw.explain, causal="bottom_right")
    plans = [explain(tw.attention, q, k, v, kernel=name) for name in forward]
    plans += [
        explain(tw.attention_backward, q, q, k, v, q, q[..., 0].float(), kernel=name) for name in backward
    ]
    with ThreadPoolExecutor() as pool:
        list(pool.map(tw.Plan.prepare, plans))


@pytest.mark.parametrize("device", ["cpu", full("emu:sm_90a:4"), "cuda"])
def test_every_kernel_is_right_by_name(request, device):
    memory, device = (request.getfixturevalue("cuda"), None) if device == "cuda" else ("cpu", device)
    for size in (64, 128, 256) if memory != "cpu" else (64,):
        tensors = inputs(1, 2, 1, 200 if memory == "cpu" else 3000, 270, size, f16, memory)
        forward, backward = (
            [other.kernel for other in plan.rejected if other.applicable]
            for plan in check(*tensors, device, causal="bottom_right")
        )
        assert forward
        assert backward
        if memory != "cpu":
            compile_side_by_side(tensors, forward, backward)
        for name in forward:
            if "split" not in name or name == forward[-1] or memory != "cpu":
                assert check(*tensors, device, name, False, causal="bottom_right")[0].kernel == name
        # The gradients' passes are independent, so each shape of each is tried once.
        tried = set()
        for name in backward:
            loop, *passes = re.split("_(?=queries|keys)", name)
            if {(loop, each) for each in passes} & tried and (
                memory == "cpu" or {(loop, each) for each in passes} <= tried
            ):
                continue
            tried |= {(loop, each) for each in passes}
            assert check(*tensors, device, backward_kernel=name, causal="bottom_right")[1].kernel == name


def rows_of(values, memory, size=64):
    return torch.tensor(values, dtype=f16, device=memory)[:, None].repeat(1, size)


def test_a_fully_masked_row_gives_zeros_and_no_nan(place):
    memory, options = place
    q, k, v = rows_of([0, 0], memory), rows_of([0, 0], memory), rows_of([1, 3], memory)
    seen = torch.tensor([[True, True], [False, False]], device=memory)
    for mask in (seen, torch.zeros(2, 2, device=memory).masked_fill(~seen, -math.inf)):
        out, lse = tw.attention(q, k, v, mask, return_lse=True, **options)
        assert torch.equal(out, rows_of([2, 0], memory))
        assert lse.tolist() == pytest.approx([math.log(2), -math.inf])
        of_q, of_k, of_v = tw.attention_backward(torch.ones_like(out), q, k, v, out, lse, mask, **options)
        assert torch.equal(of_q, q)
        assert torch.equal(of_k, k)
        assert torch.equal(of_v, rows_of([0.5, 0.5], memory))


def test_the_causal_diagonal_starts_in_either_corner(place):
    memory, options = place
    q, k, v = rows_of([0] * 2, memory), rows_of([0] * 5, memory), rows_of(range(5), memory)
    for causal, means in ((True, [0, 0.5]), ("top_left", [0, 0.5]), ("bottom_right", [1.5, 2])):
        assert torch.equal(tw.attention(q, k, v, causal=causal, **options), rows_of(means, memory))


def test_empty_sequences_lie_between_others(place):
    memory, options = place
    q, k, v = inputs(None, 9, 3, 2, 8, 64, f16, memory)
    lengths = {
        "cu_seqlens_q": running_sum([0, 1, 0, 1], memory),
        "cu_seqlens_k": running_sum([0, 3, 0, 5], memory),
    }
    means = torch.stack([v[:3].double().mean(0), v[3:].double().mean(0)]).repeat_interleave(3, 1)
    torch.testing.assert_close(tw.attention(q.zero_(), k, v, **lengths, **options), means.half())
    check_in(place, q, k, v, **lengths)


def test_no_sequence_sees_its_neighbours_nan(place):
    memory, options = place
    q, k, v = inputs(None, 2, 1, 40, 40, 64, f16, memory)
    bounds = running_sum([13, 14, 13], memory)
    options = options | {"cu_seqlens_q": bounds, "cu_seqlens_k": bounds}

    def results():
        out, lse = tw.attention(q, k, v, return_lse=True, **options)
        return [x[13:27] for x in (out, lse, *tw.attention_backward(q, q, k, v, out, lse, **options))]

    expected = results()
    for x in (q, k, v):
        x[:13] = x[27:] = math.nan
    assert all(map(torch.equal, results(), expected))


def test_blocks_that_stay_take_pairs_of_causal_tiles(place):
    tiles = 3 if place[0] == "cpu" else 51
    check_in(place, *inputs(1, 3, 3, 128 * tiles - 5, 128 * tiles - 5, 64, f16, place[0]), causal=True)


def test_huge_scores_pick_the_best_key(place):
    memory, options = place
    q, k, v = inputs(1, 1, 1, 70, 300, 64, f16, memory)
    q, k = q * 10_000, k * 10_000
    best = (q.double() @ k.double().mT).argmax(-1)[0, 0]
    assert torch.equal(tw.attention(q, k, v, scale=100.1, **options), v[:, :, best])


@pytest.mark.parametrize("slope", [-0.03, -0.008, 0.008])
def test_scores_that_climb_along_the_keys(place, slope):
    """A peak may lag behind them for a few blocks, or never have to rise."""
    memory, options = place
    q, k, v = inputs(1, 1, 1, 20, 700, 64, f16, memory)
    q, k = q / 4, k / 4
    q[..., 0], k[..., 0] = 8, slope * torch.arange(700, device=memory)
    check(q, k, v, **options)


def test_a_row_under_the_lowest_number_is_uniform_and_so_is_its_gradient(place):
    memory, options = place
    q, k, v = inputs(1, 1, 1, 3, 8, 64, f16, memory)
    mask = torch.full((3, 8), torch.finfo(f32).min, device=memory)
    out, lse = tw.attention(q, k, v, mask, return_lse=True, **options)
    torch.testing.assert_close(out, v.double().mean(2, keepdim=True).expand_as(q).half())
    of_v = tw.attention_backward(torch.ones_like(out), q, k, v, out, lse, mask, **options)[2]
    assert torch.equal(of_v, torch.full_like(v, 3 / 8))


@pytest.mark.parametrize("scale", [0.0, -0.1])
def test_a_scale_need_not_be_positive(place, scale):
    check_in(place, *inputs(1, 1, 1, 30, 50, 64, f16, place[0]), causal=True, scale=scale)


def test_nan_reaches_the_rows_that_see_it(place):
    memory, options = place
    q, k, v = inputs(1, 1, 1, 9, 9, 64, f16, memory)
    k[..., 5, 0] = math.nan
    assert (
        tw.attention(q, k, v, causal=True, **options).isnan().all(-1).flatten().tolist()
        == [False] * 5 + [True] * 4
    )


@pytest.mark.parametrize("offset", [0, 5000])
def test_the_gradients_of_a_part_of_the_keys_follow_the_whole_log_sum(place, offset):
    """As in ring attention."""
    memory, options = place
    q, k, v = inputs(1, 1, 1, 20, 40, 64, f16, memory)
    mask = torch.randn(20, 40, device=memory) + offset
    out, lse = tw.attention(q, k, v, mask, return_lse=True, **options)
    whole = tw.attention_backward(q, q, k, v, out, lse, mask, **options)
    part = tw.attention_backward(q, q, k[:, :, :16], v[:, :, :16], out, lse, mask[:, :16], **options)
    torch.testing.assert_close(part[1:], tuple(x[:, :, :16] for x in whole[1:]), rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize("dtype", [f16, full(bf16)])
def test_errors_are_within_twice_pytorchs(place, dtype):
    memory, options = place
    tensors = inputs(1, 2, 2, 200, 200, 64, dtype, memory)
    d_out = torch.randn_like(tensors[0])

    def with_gradients(function, dtype):
        leaves = [x.to(dtype, copy=True).requires_grad_() for x in tensors]
        out = function(*leaves)
        return [x.detach().double() for x in (out, *torch.autograd.grad(out, leaves, d_out.to(dtype)))]

    exact = with_gradients(lambda *x: formula(*x, causal=True)[0], f64)
    theirs = with_gradients(lambda *x: scaled_dot_product_attention(*x, is_causal=True), dtype)
    out, lse = tw.attention(*tensors, causal=True, return_lse=True, **options)
    ours = (out, *tw.attention_backward(d_out, *tensors, out, lse, causal=True, **options))
    for right, their, our in zip(exact, theirs, ours, strict=True):
        assert (our - right).abs().max() <= 2 * (their - right).abs().max()
        assert (our - right).norm() <= 2 * (their - right).norm()


def test_small_weights_count_where_the_instruction_flushes_subnormals():
    """One key has 90% of the weight, and each of the others less than f16's least normal number."""
    q, k, v = inputs(1, 1, 1, 2, 2048, 72, f16, value_size=40)
    mask = torch.full((2, 2048), -10.0).index_fill(1, torch.tensor(2047), 0)
    q, v = q / 8, v.abs()
    options = {"mask": mask, "device": "emu:gfx90a"}
    check(q, k, v, **options, kernel="attention_mfma_16x32", gradients=False)
    out, lse = tw.attention(q, k, v, **options, return_lse=True)
    wide = [x.double().requires_grad_() for x in (q, k, v)]
    wanted = torch.autograd.grad(formula(*wide, mask=mask)[0], wide[1:], out.double())
    for ours, right in zip(tw.attention_backward(out, q, k, v, out, lse, **options)[1:], wanted, strict=True):
        assert (ours - right)[:, :, :-1].norm() < 0.05 * right[:, :, :-1].norm()


def test_keys_that_no_query_sees_are_not_read(place):
    memory, options = place
    q, k, v = inputs(1, 1, 1, 3, 256, 64, f16, memory)
    options = options | {"causal": "bottom_right", "window": 15}
    expected = tw.attention(q, k, v, **options)
    k[:, :, :238] = v[:, :, :238] = math.nan
    assert torch.equal(tw.attention(q, k, v, **options), expected)


@pytest.mark.parametrize("options", [{}, {"causal": True}, {"window": 100}])
def test_the_cpu_gives_the_same_bits_by_any_scheme_and_threads(options):
    q, k, v = inputs(1, 2, 1, 700, 700, 32, f32)
    threads, results = torch.get_num_threads(), []
    try:
        for count, scheme in ((1, "one_pass"), (3, "two_passes")):
            # Both libraries ask one OpenMP runtime.
            torch.set_num_threads(count)
            assert tw.devices()[-1].processors == count
            out, lse = tw.attention(q, k, v, return_lse=True, **options)
            results.append((out, lse, *tw.attention_backward(q, q, k, v, out, lse, kernel=scheme, **options)))
    finally:
        torch.set_num_threads(threads)
    assert all(map(torch.equal, *results))


def test_the_gradients_are_the_same_each_time(place):
    memory, options = place
    q, k, v = inputs(1, 4, 1, 70 if memory == "cpu" else 2000, 300, 64, f16, memory)
    out, lse = tw.attention(q, k, v, return_lse=True, **options)
    first, second = (tw.attention_backward(q, q, k, v, out, lse, **options) for _ in range(2))
    assert all(map(torch.equal, first, second))


@pytest.fixture(params=["cpu", "emu:sm_90a", "emu:gfx942", "cuda"])
def anywhere(request):
    """Where the tensors are, and the device, which chooses its own loop."""
    return (request.getfixturevalue("cuda"), None) if request.param == "cuda" else ("cpu", request.param)


@pytest.mark.parametrize("page_size", [None, 1, 16, 100])
@pytest.mark.parametrize("queries", [1, 3, (2, 0, 1)])
def test_decoding_reads_only_what_is_filled_of_a_cache(anywhere, page_size, queries):
    memory, device = anywhere
    lengths, is_packed = [700, 0, 333], isinstance(queries, tuple)
    q = inputs(None if is_packed else 3, 8, 2, 3 if is_packed else queries, 0, 64, f16, memory)[0]
    each = -(-800 // (page_size or 800))
    k, v = inputs(3 * each, 1, 2, 0, page_size or 800, 64, f16, memory)[1:]
    table = (torch.randperm(3 * each) if page_size else torch.arange(3)).view(3, each)
    for pages, length in zip(table, lengths, strict=True):
        unfilled = torch.arange(length, each * k.shape[2])
        for cache in (k, v):
            cache[pages[unfilled // k.shape[2]], :, unfilled % k.shape[2]] = math.nan
        pages[-(-length // k.shape[2]) :] = -1
    options = {
        "cu_seqlens_q": running_sum(queries, memory) if is_packed else None,
        "cu_seqlens_k": running_sum(lengths, memory),
        "page_table": table.to(memory, torch.int32 if queries == 1 else torch.int64) if page_size else None,
    }
    (plan,) = check(q, k, v, device, gradients=False, causal="bottom_right", **options)
    assert device == "cpu" or "split" in plan.kernel


def test_pages_that_have_left_the_window_may_be_gone(anywhere):
    memory, device = anywhere
    q, (_, k, v) = inputs(1, 2, 1, 1, 0, 64, f16, memory)[0], inputs(3, 1, 1, 0, 16, 64, f16, memory)
    options = {"causal": "bottom_right", "window": 20}
    table = torch.tensor([[-1, -1, 2, 1]], device=memory)
    wanted = formula(q.double(), k.double(), v.double(), page_table=table, **options)[0]
    k[0] = v[0] = math.nan
    out = tw.attention(q, k, v, page_table=table, device=device, **options)
    torch.testing.assert_close(out.double(), wanted, rtol=0, atol=2e-3)


def test_splits_count_by_their_keys_under_the_lowest_number(anywhere):
    memory, device = anywhere
    q, k, v = (x.zero_() for x in inputs(1, 1, 1, 1, 1025, 64, f16, memory))
    v[:, :, 0] = 1025
    options = {"mask": torch.full((1025,), torch.finfo(f32).min, device=memory), "device": device}
    assert device == "cpu" or "split" in tw.explain(tw.attention, q, k, v, **options).kernel
    assert torch.equal(tw.attention(q, k, v, **options), torch.ones_like(q))


def test_bounds_may_pass_31_bits(anywhere):
    memory, device = anywhere
    q = torch.zeros(9, 1, 1, 8, dtype=f16, device=memory)
    cache = torch.ones(8, dtype=f16, device=memory).expand(9, 1, 2**28, 8)
    options = {"cu_seqlens_k": torch.arange(10, device=memory) * 2**28, "window": 3, "device": device}
    assert tw.attention(q, cache, cache, **options).eq(1).all()


def test_any_strides_and_batches(anywhere):
    memory, device = anywhere
    q = torch.randn(2, 3, 2, 21, 5, 2, device=memory, dtype=f16)[..., 0].transpose(-1, -2)
    k, v = torch.randn(2, 2, 3, 1, 9, 21, device=memory, dtype=f16)
    mask = torch.rand(2, 1, 1, 9, 5, device=memory).transpose(-1, -2) > 0.3
    notes = "".join(check(q, k, v, device, mask=mask)[0].notes)
    assert "runs 2 times" in notes
    assert device == "cpu" or "one by one" in notes
    check(q[:, :1], k[0], v[0, 0], device, gradients=False, mask=mask)
    check(q[0, 0, 0], k[0, 0, 0], v[0, 0, 0], device, mask=mask[0, 0, 0])


@pytest.mark.parametrize("sizes", [(0, 2, 2, 3, 3), (1, 0, 2, 3, 3), (1, 2, 2, 0, 3), (1, 2, 2, 3, 0)])
def test_any_extent_may_be_zero(anywhere, sizes):
    memory, device = anywhere
    q, k, v = inputs(*sizes, 64, f16, memory)
    out, lse = tw.attention(q, k, v, return_lse=True, device=device)
    assert torch.equal(out, torch.zeros_like(q))
    assert lse.isneginf().all()
    outs = [torch.full_like(x, math.nan) for x in (q, k, v)]
    assert not any(x.any() for x in tw.attention_backward(out, q, k, v, out, lse, device=device, out=outs))


def test_a_head_size_may_be_zero():
    check(*inputs(1, 2, 1, 5, 7, 0, f32, value_size=3))
    q, k, v = inputs(1, 2, 1, 5, 7, 3, f32)
    check(q, k, v[..., :0])


@pytest.mark.parametrize("target", [full(target.name) for target in tw.targets()])
def test_every_target_multiplies_with_its_best_instruction(target):
    instruction = next(row.instruction for row in tw.targets() if row.name == target)
    kernel = "wgmma" if instruction == "wgmma" else None
    (plan,) = check(*inputs(1, 1, 1, 9, 20, 32, f16), f"emu:{target}", kernel, gradients=False, causal=True)
    assert plan.instruction.startswith(instruction)


def test_lengths_on_a_gpu_cannot_lead_outside_the_tensors(cuda):
    q, k, v = (guarded((100, 2, 64), f16, cuda)[0].fill_(1) for _ in range(3))
    wild = torch.tensor([-5, 2**30, 3, 50], device=cuda)
    packed = [((k, v), {"cu_seqlens_k": wild, "kernel": kernel}) for kernel in ("wgmma", "mma_sync")]
    for cache, options in [*packed, ((k[:, :, None], v[:, :, None]), {"page_table": wild.expand(3, 4)})]:
        out, is_whole = guarded(q.shape, f16, cuda)
        tw.attention(q, *cache, cu_seqlens_q=wild, out=out, **options)
        assert is_whole()
        # A value from a guard would raise a mean above 1.
        assert ((out == 0) | ((out - 1).abs() < 0.01)).all()
