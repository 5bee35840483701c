"""PyTorch's own samples for its products, distances, convolutions and attention, forward and gradient."""

import pytest
import torch

import tilework as tw
import tilework.torch as backend

pytest.importorskip("expecttest", reason="PyTorch's OpInfo needs expecttest; see scripts/requirements.txt")

#: For each OpInfo, the operators of which its samples must reach each.
REACHES = {
    "mm": {"mm"},
    "addmm": {"addmm"},
    "bmm": {"bmm"},
    "baddbmm": {"baddbmm"},
    "mv": {"mv"},
    "addmv": {"addmv"},
    "matmul": {"mm", "bmm", "mv"},
    "nn.functional.linear": {"addmm", "mm"},
}
CONVOLUTIONS = [f"nn.functional.conv{kind}{axes}d" for kind in ("", "_transpose") for axes in (1, 2, 3)]
DIRECTIONS = {"convolution", "convolution_backward"}


@pytest.fixture(scope="module")
def infos():
    # The import freezes the flags of torch.backends, which other tests set, unless this block thaws them.
    with torch.backends.__allow_nonbracketed_mutation():
        from torch.testing._internal.common_methods_invocations import op_db
    return op_db


def samples(infos, name, device, dtype):
    for info in infos:
        if info.name == name:
            for sample in info.sample_inputs(device, dtype, requires_grad=True):
                yield info, sample


def result_and_gradients(info, sample, dtype, change=torch.positive):
    arguments = (sample.input, *sample.args)
    given = [change(x.detach()).to(dtype).requires_grad_() for x in arguments if torch.is_tensor(x)]
    result = info.op(*given, *arguments[len(given) :], **sample.kwargs)
    weights = (torch.arange(result.numel()) % 5 - 2).reshape(result.shape).to(result)
    return result, *torch.autograd.grad(result, given, change(weights))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("name", REACHES)
def test_samples_agree_with_f64(infos, device, name, dtype):
    for info, sample in samples(infos, name, device, dtype):
        expected = result_and_gradients(info, sample, torch.float64)
        with backend.enable(always=True, strict=True, verify=True):
            results = result_and_gradients(info, sample, dtype)
        for result, wanted in zip(results, expected, strict=True):
            # PyTorch rounds between the operators that make up a gradient, and may sum the rounded parts.
            largest = float(wanted.detach().abs().max()) if wanted.numel() else 0
            bound = 8 * torch.finfo(dtype).eps * max(largest, 81)
            torch.testing.assert_close(result.double(), wanted, rtol=0, atol=bound)
    assert REACHES[name] <= backend.stats().taken.keys()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("name", CONVOLUTIONS)
@pytest.mark.full
def test_convolution_samples_agree_with_f64(infos, device, name, dtype):
    accumulator = torch.finfo(torch.promote_types(dtype, torch.float32))
    for info, sample in samples(infos, name, device, dtype):
        expected = result_and_gradients(info, sample, torch.float64)
        sums_of_sizes = result_and_gradients(info, sample, torch.float64, torch.abs)
        with (
            backend.enable(always=True, strict=True, verify=True),
            torch.backends.cudnn.flags(enabled=True, allow_tf32=False),
        ):
            results = result_and_gradients(info, sample, dtype)
        for result, wanted, sizes in zip(results, expected, sums_of_sizes, strict=True):
            # One rounding to the result's type, after those of the sum.
            bound = torch.finfo(dtype).eps * wanted.abs() + 8 * accumulator.eps * sizes
            assert (result.shape, result.dtype) == (wanted.shape, dtype)
            assert ((result.double() - wanted).abs() <= bound).all()
    assert backend.stats().taken.keys() >= DIRECTIONS


@pytest.mark.parametrize("name", [*REACHES, *CONVOLUTIONS])
@pytest.mark.full
def test_samples_pass_gradcheck(infos, name):
    with backend.enable(always=True, strict=True):
        for info, sample in samples(infos, name, "cpu", torch.float64):
            arguments = (sample.input, *sample.args)
            given = [x.detach().requires_grad_() for x in arguments if torch.is_tensor(x)]

            def function(*given, info=info, sample=sample, arguments=arguments):
                return info.op(*given, *arguments[len(given) :], **sample.kwargs)

            assert torch.autograd.gradcheck(function, given, check_forward_ad=True, fast_mode=True)
            assert torch.autograd.gradgradcheck(function, given, fast_mode=True)
    assert REACHES.get(name, DIRECTIONS) <= backend.stats().taken.keys()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_cdist_samples_agree_with_f64(infos, device, dtype):
    cases = list(samples(infos, "cdist", device, dtype))
    with backend.enable(always=True, strict=True, verify=True):
        found = [result_and_gradients(*case, dtype) for case in cases]
    for case, results in zip(cases, found, strict=True):
        for result, wanted in zip(results, result_and_gradients(*case, torch.float64), strict=True):
            largest = float(wanted.detach().abs().max()) if wanted.numel() else 0
            bound = 256 * torch.finfo(dtype).eps * max(largest, 1)
            torch.testing.assert_close(result.double(), wanted, rtol=0, atol=bound)
    calls = [backend.stats().taken[name] for name in ("_cdist_forward", "_euclidean_dist")]
    assert sum(calls) == len(cases)
    assert all(calls)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_attention_samples_agree_with_f64(infos, device, dtype):
    if device != "cpu" and dtype.itemsize > 2:
        pytest.skip("GPUs take only f16 and bf16")
    for info, sample in samples(infos, "nn.functional.scaled_dot_product_attention", device, dtype):
        options = sample.kwargs | {"dropout_p": 0.0}
        if (mask := options.get("attn_mask")) is not None:
            options["attn_mask"] = mask = mask.detach()
        sample.kwargs = options | (
            {"attn_mask": mask.double()} if mask is not None and mask.is_floating_point() else {}
        )
        expected = result_and_gradients(info, sample, torch.float64)
        sample.kwargs = options
        theirs = result_and_gradients(info, sample, dtype)
        with backend.enable(always=True, verify=True):
            results = result_and_gradients(info, sample, dtype)
        tensors = [x.detach() for x in (sample.input, *sample.args)]
        direct = tw.attention(*tensors, mask, causal=options.get("is_causal", False))
        for result, their, wanted in zip(
            (direct, *results), (theirs[0], *theirs), (expected[0], *expected), strict=True
        ):
            # The samples' scores reach the hundreds, and a weight's error grows with its score.
            floor = max(
                torch.finfo(dtype).eps, 256 * torch.finfo(torch.promote_types(dtype, torch.float32)).eps
            )
            bound = 2 * (their - wanted).abs().max() + floor * wanted.abs().max().clamp(min=9)
            torch.testing.assert_close(result.double(), wanted, rtol=0, atol=float(bound.detach()))
    assert len([name for name in backend.stats().taken if "attention" in name]) >= 2
    assert not [name for name in backend.stats().declined if "attention" in name]
