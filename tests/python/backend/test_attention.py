"""`scaled_dot_product_attention` and the fused operators behind it, with the back end on."""

import math
from dataclasses import replace

import pytest
import torch
from attention_formulas import formula, inputs
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

import tilework.torch as backend
from tilework._core import Router
from tilework.torch._dispatch import Kernel, Settings
from tilework.torch._job import Place, Refusal
from tilework.torch._rules.table import RULES

aten = torch.ops.aten
ON_THE_CPU = "_scaled_dot_product_flash_attention_for_cpu"


def with_gradients(function, tensors, **options):
    leaves = [x.detach().requires_grad_() for x in tensors]
    out = function(*leaves, **options)
    return out, *torch.autograd.grad(out, leaves, torch.arange(out.numel()).view(out.shape).cos().to(out))


def assert_same_and_laid_out_alike(ours, theirs, tolerance):
    for our, their in zip(ours, theirs, strict=True):
        torch.testing.assert_close(our, their, rtol=tolerance, atol=tolerance, check_stride=True)


MASK = torch.arange(33 * 40).view(33, 40) % 7 * torch.arange(33)[:, None] > 0
OPTIONS = [{}, {"is_causal": True, "scale": 0.2}, {"attn_mask": MASK}]


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize(("dtype", "device"), [(torch.float32, None), (torch.float16, "emu:gfx942")])
def test_the_cpu_operator_is_taken_in_both_directions(dtype, device, options):
    tensors = [x.transpose(1, 2).contiguous().transpose(1, 2) for x in inputs(2, 4, 2, 33, 40, 64, dtype)]
    expected = with_gradients(scaled_dot_product_attention, tensors, enable_gqa=True, **options)
    with backend.enable(strict=True, verify=True, device=device):
        results = with_gradients(scaled_dot_product_attention, tensors, enable_gqa=True, **options)
    assert_same_and_laid_out_alike(results, expected, 32 * torch.finfo(dtype).eps)
    assert backend.stats().taken == {ON_THE_CPU: 1, f"{ON_THE_CPU}_backward": 1}


@pytest.mark.parametrize("ours_comes_first", [True, False])
def test_either_library_can_make_the_gradients_of_the_others_result(ours_comes_first):
    tensors = [x.requires_grad_() for x in inputs(1, 2, 2, 33, 40, 16, torch.float32)]
    expected = torch.autograd.grad(scaled_dot_product_attention(*tensors, MASK).square().sum(), tensors)
    (backend.enable if ours_comes_first else backend.disable)()
    loss = scaled_dot_product_attention(*tensors, MASK).square().sum()
    (backend.disable if ours_comes_first else backend.enable)()
    torch.testing.assert_close(torch.autograd.grad(loss, tensors), expected)
    assert sum(backend.stats().taken.values()) == 1


def test_an_output_without_a_gradient_is_left_to_pytorch():
    leaves = [x.requires_grad_() for x in inputs(1, 1, 1, 3, 4, 4, torch.float64)]
    with backend.enable():
        assert torch.autograd.gradcheck(scaled_dot_product_attention, leaves)
    assert set(backend.stats().reasons) == {f"{ON_THE_CPU}_backward: the output has no gradient"}


def test_rows_under_the_lowest_number_get_the_gradient_of_their_result():
    tensors = inputs(1, 2, 2, 33, 40, 16, torch.float32)
    mask = torch.zeros(33, 40).masked_fill(~MASK, torch.finfo(torch.float32).min)
    expected = with_gradients(lambda *x: formula(*x, mask=mask)[0], tensors)
    with backend.enable(strict=True, verify=True):
        torch.testing.assert_close(
            with_gradients(scaled_dot_product_attention, tensors, attn_mask=mask), expected
        )


def test_dropout_declines_with_its_reason(device):
    tensors = inputs(1, 2, 2, 8, 8, 16, torch.float16, device)
    with backend.enable(always=True):
        if device == "cpu":
            # There, PyTorch makes dropout of plain products, and its fused operator refuses it.
            with pytest.raises(RuntimeError, match="dropout"):
                aten._scaled_dot_product_flash_attention_for_cpu(*tensors, 0.5)
        else:
            scaled_dot_product_attention(*tensors, dropout_p=0.5)
    assert {reason.partition(": ")[2] for reason in backend.stats().reasons} == {"tilework has no dropout"}


@pytest.mark.parametrize("direction", ["", "_backward"])
def test_verify_finds_a_wrong_result(monkeypatch, direction):
    rule = RULES[ON_THE_CPU + direction]

    def spoilt_rule(*args, **kwargs):
        job = rule(*args, **kwargs)

        def run(*args, **kwargs):
            first, *others = job.run(*args, **kwargs)
            return first * 1.001, *others

        return replace(job, run=run)

    monkeypatch.setitem(RULES, ON_THE_CPU + direction, spoilt_rule)
    with backend.enable(verify=True), pytest.raises(backend.Mismatch, match=ON_THE_CPU + direction):
        with_gradients(scaled_dot_product_attention, inputs(1, 2, 2, 33, 40, 16, torch.float32))


@pytest.fixture
def _gpu_operators_on_the_cpu():
    """PyTorch has no kernel for them there, so a call that is declined fails."""
    library = torch.library.Library("aten", "IMPL")
    for name, rule in RULES.items():
        if "attention" in name and "cpu" not in name:
            kernel = Kernel(name, rule, None, Settings(always=True, strict=False, verify=False, device=None))
            library.impl(name, Router(kernel).run, "CPU")
    yield
    library._destroy()


def run_rule(name, *args, **kwargs):
    """Runs a GPU's operator on CPU tensors, and checks its results' layouts against the meta kernel's."""
    results = getattr(aten, name)(*args, **kwargs)
    metas = [
        torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta") if torch.is_tensor(x) else x
        for x in args
    ]

    def layout(x):
        return (x.shape, x.dtype, x.stride() if x.numel() else None) if torch.is_tensor(x) else x

    assert list(map(layout, results)) == list(map(layout, getattr(aten, name)(*metas, **kwargs)))
    return results


def flash(d_out, q, k, v):
    out, lse, _, _, *lengths, seed, offset, _ = run_rule(
        "_scaled_dot_product_flash_attention", q, k, v, 0.0, True
    )
    others = (None, None, *lengths, 0.0, True, seed, offset)
    return out, *run_rule("_scaled_dot_product_flash_attention_backward", d_out, q, k, v, out, lse, *others)


def flash_by_positions(*tensors, bounds=(None, None), causal=False, **window):
    d_out, q, k, v = (x.transpose(1, 2) if x.ndim == 4 else x for x in tensors)
    others = (*bounds, 33, 40, 0.0, causal)
    out, lse, seed, offset, _ = run_rule("_flash_attention_forward", q, k, v, *others, False, **window)
    gradients = run_rule(
        "_flash_attention_backward", d_out, q, k, v, out, lse, *others, seed, offset, **window
    )
    return [x.transpose(1, 2) if x.ndim == 4 else x for x in (out, *gradients)]


BIAS = torch.zeros(2, 2, 33, 40).masked_fill(~MASK, -math.inf)
BOUNDS = {"cu_seqlens_q": torch.tensor([0, 10, 33]).int(), "cu_seqlens_k": torch.tensor([0, 25, 40]).int()}


def cudnn(d_out, q, k, v):
    name = "_scaled_dot_product_cudnn_attention"
    out, lse, _, _, *lengths, seed, offset, _ = run_rule(name, q, k, v, BIAS, True, 0.0, True, scale=0.3)
    others = (seed, offset, BIAS, None, None, *lengths, 0.0, True)
    return out, *run_rule(f"{name}_backward", d_out, q, k, v, out, lse, *others, scale=0.3)


def efficient(d_out, q, k, v):
    name = "_scaled_dot_product_efficient_attention"
    out, lse, *state = run_rule(name, q, k, v, BIAS, True)
    return out, *run_rule(
        f"{name}_backward", d_out, q, k, v, BIAS, out, lse, *state, 0.0, [True] * 3 + [False]
    )[:3]


@pytest.mark.parametrize(
    ("operators", "meaning"),
    [
        (flash, {"causal": "bottom_right"}),
        (lambda *x: flash_by_positions(*x, window_size_left=9, window_size_right=2), {"window": (2, 9)}),
        (
            lambda *x: flash_by_positions(*x, bounds=BOUNDS.values(), causal=True, window_size_left=4),
            BOUNDS | {"causal": "bottom_right", "window": (4, None)},
        ),
        (cudnn, {"mask": BIAS, "causal": True, "scale": 0.3}),
        (efficient, {"mask": BIAS}),
    ],
)
@pytest.mark.usefixtures("_gpu_operators_on_the_cpu")
def test_the_rules_for_gpus_keep_each_operators_meaning_and_layouts(operators, meaning):
    tensors = inputs(None if "cu_seqlens_q" in meaning else 2, 2, 2, 33, 40, 16, torch.float32)
    expected = with_gradients(lambda *x: formula(*x, **meaning)[0], tensors)
    d_out = torch.arange(tensors[0].numel()).view(tensors[0].shape).cos()
    torch.testing.assert_close(list(operators(d_out, *tensors)), list(expected))


def test_what_tilework_lacks_is_declined():
    q, k, v = inputs(1, 2, 2, 8, 8, 16, torch.float32)
    rule, place = RULES["_flash_attention_forward"], Place(torch.device("cpu"), None)
    with pytest.raises(Refusal, match="no alibi_slopes"):
        rule(place, q, k, v, None, None, 2, 2, 0.0, False, False, alibi_slopes=torch.ones(8))
    with pytest.raises(Refusal, match="no debug mask"):
        RULES["_scaled_dot_product_flash_attention"](place, q, k, v, 0.0, False, True)


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize(
    "library", [SDPBackend.FLASH_ATTENTION, SDPBackend.CUDNN_ATTENTION, SDPBackend.EFFICIENT_ATTENTION]
)
def test_each_fused_operator_of_a_gpu_is_taken(cuda, library, options):
    if library == SDPBackend.FLASH_ATTENTION and "attn_mask" in options:
        pytest.skip("PyTorch's flash operator takes no mask")
    tensors = inputs(2, 4, 4, 33, 33, 64, torch.bfloat16, cuda)
    options = options | ({"attn_mask": ~MASK[:, :33].to(cuda)} if "attn_mask" in options else {})
    with sdpa_kernel(library):
        expected = with_gradients(scaled_dot_product_attention, tensors, **options)
        with backend.enable(always=True, strict=True, verify=True):
            results = with_gradients(scaled_dot_product_attention, tensors, **options)
    assert_same_and_laid_out_alike(results, expected, 2**-5)
    assert sum(backend.stats().taken.values()) == 2


def test_a_model_of_distilgpt2s_size_matches_pytorch_in_bf16(cuda):
    layer = torch.nn.TransformerEncoderLayer(768, 12, 3072, 0, "gelu", batch_first=True, norm_first=True)
    model = torch.nn.TransformerEncoder(layer, 6, enable_nested_tensor=False).to(cuda)
    x = torch.randn(2, 1024, 768, device=cuda)

    def run(dtype):
        mask = torch.nn.Transformer.generate_square_subsequent_mask(1024, cuda, dtype)
        results = with_gradients(lambda x: model.to(dtype)(x, mask, is_causal=True), [x.bfloat16().to(dtype)])
        return [result.detach().float() for result in results]

    theirs, exact = run(torch.bfloat16), run(torch.float32)
    with backend.enable(always=True):
        ours = run(torch.bfloat16)
    assert sum(count for name, count in backend.stats().taken.items() if "attention" in name) == 12
    for our, their, right in zip(ours, theirs, exact, strict=True):
        assert (our - right).norm() <= 2 * (their - right).norm()
