"""`convolution` and `convolution_backward`: results, strides, settings, and what is left to PyTorch."""

import gc
import itertools
import weakref
from dataclasses import replace

import pytest
import torch
from conv_formulas import channels_last
from torch._subclasses import FakeTensorMode
from torch.nn import functional

import tilework.torch as backend
from tilework.torch._rules.convolutions import convolution_backward
from tilework.torch._rules.table import RULES

from .against_pytorch import assert_declined, assert_pytorch_raises, assert_taken, integers

aten = torch.ops.aten
#: The shapes of x and w; then the stride, padding, dilation, transposed, output_padding and groups.
CALLS = {
    "1-D": ((2, 4, 9), (6, 4, 3), [2], [1], [1], False, [0], 1),
    "2-D": ((2, 4, 7, 6), (6, 4, 3, 2), [2, 1], [1, 0], [1, 2], False, [0, 0], 1),
    "3-D": ((2, 2, 4, 5, 3), (3, 2, 2, 3, 2), [1] * 3, [1] * 3, [1] * 3, False, [0] * 3, 1),
    "one tap": ((2, 8, 3, 5), (4, 8, 1, 1), [1, 1], [0, 0], [1, 1], False, [0, 0], 1),
    "one channel": ((1, 1, 4, 4), (2, 1, 3, 3), [1, 1], [1, 1], [1, 1], False, [0, 0], 1),
    "depthwise": ((2, 4, 5, 4), (4, 1, 3, 3), [1, 1], [1, 1], [1, 1], False, [0, 0], 4),
    "transposed": ((2, 4, 3, 4), (4, 3, 3, 2), [2, 2], [1, 0], [1, 1], True, [1, 0], 2),
    "empty batch": ((0, 4, 5, 4), (6, 4, 3, 3), [1, 1], [0, 0], [1, 1], False, [0, 0], 1),
}


def forward_and_backward(x, w, geometry, mask=(True, True, True)):
    channels = w.shape[1] * geometry[-1] if geometry[3] else w.shape[0]
    y = aten.convolution(x, w, torch.arange(channels, device=x.device).to(x.dtype), *geometry)
    dy = (torch.arange(y.numel(), device=x.device) % 3 - 1).reshape(y.shape).to(y.dtype)
    return y, *aten.convolution_backward(dy, x, w, [channels], *geometry, mask)


def telling_strides(tensor):
    return [stride for stride, extent in zip(tensor.stride(), tensor.shape, strict=True) if extent > 1]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("name", CALLS)
def test_results_are_exact_and_have_the_strides_of_fake_tensors(device, name, dtype):
    x_shape, w_shape, *geometry = CALLS[name]
    for of_x, of_w in itertools.product((torch.clone, channels_last), repeat=2):
        x, w = (
            of_x(integers(*x_shape, device=device, dtype=dtype)),
            of_w(integers(*w_shape, device=device, dtype=dtype)),
        )
        expected = forward_and_backward(x.cpu().double(), w.cpu().double(), geometry)
        with FakeTensorMode() as mode:
            promised = forward_and_backward(mode.from_tensor(x), mode.from_tensor(w), geometry)
        with backend.enable(always=True, strict=True):
            results = forward_and_backward(x, w, geometry)
        for result, wanted, promise in zip(results, expected, promised, strict=True):
            torch.testing.assert_close(result, wanted.to(device, dtype), rtol=0, atol=0)
            assert result.numel() == 0 or telling_strides(result) == telling_strides(promise)
    assert backend.stats().taken == {"convolution": 4, "convolution_backward": 4}


@pytest.mark.parametrize("mask", list(itertools.product((False, True), repeat=3)))
def test_only_the_wanted_gradients_are_computed(mask):
    x_shape, w_shape, *geometry = CALLS["2-D"]
    x, w = integers(*x_shape), integers(*w_shape)
    expected = forward_and_backward(x, w, geometry)[1:]
    with backend.enable(always=True, strict=True, verify=True):
        results = forward_and_backward(x, w, geometry, mask)[1:]
    for result, wanted, is_wanted in zip(results, expected, mask, strict=True):
        assert torch.equal(result, wanted) if is_wanted else result is None


def test_layers_and_the_out_form_arrive():
    x, w = integers(2, 4, 7, 6), integers(6, 4, 3, 3)
    assert_taken("convolution", lambda: functional.conv2d(x[0], w, padding="same"))
    assert_taken(
        "convolution", lambda: functional.conv_transpose2d(x, w.transpose(0, 1).contiguous(), stride=2)
    )
    geometry = ([1], [0], [1], False, [0], 1)
    assert_taken("convolution", lambda: aten.convolution.out(x, w, None, *geometry, out=torch.empty(0)))


def test_autocast_chooses_the_type(device):
    layer, x = torch.nn.Conv2d(8, 8, 3, device=device), torch.randn(2, 8, 6, 6, device=device)
    with backend.enable(always=True, strict=True, verify=True), torch.autocast(x.device.type, torch.bfloat16):
        y = layer(x)
        y.sum().backward()
    assert (y.dtype, layer.weight.grad.dtype) == (torch.bfloat16, torch.float32)
    assert layer.bias.grad.tolist() == [2 * 4 * 4] * 8
    assert backend.stats().taken == {"convolution": 1, "convolution_backward": 1}


@pytest.mark.full
def test_compiled_code_calls_the_back_end(device):
    def loss(x, w):
        return functional.conv2d(x, w, padding=1).relu().sum()

    x, w = (
        channels_last(integers(*shape, device=device)).requires_grad_()
        for shape in ((2, 4, 6, 6), (8, 4, 3, 3))
    )
    expected = torch.autograd.grad(loss(x.cpu().double(), w.cpu().double()), (x, w))
    with backend.enable(always=True, strict=True):
        found = torch.autograd.grad(torch.compile(loss, fullgraph=True)(x, w), (x, w))
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    assert backend.stats().taken == {"convolution": 1, "convolution_backward": 1}


def test_cudnns_setting_decides_on_tf32():
    # TF32 has no bit for the small part.
    x, w = torch.full((1, 4, 5, 5), 1 + 2**-12), torch.ones(4, 4, 3, 3)
    with backend.enable(always=True, strict=True, device="emu:sm_80"):
        for allowed in (True, False, True):
            with torch.backends.cudnn.flags(enabled=True, allow_tf32=allowed):
                assert (functional.conv2d(x, w) == 36 * (1 if allowed else 1 + 2**-12)).all()
    with backend.enable(always=True, strict=True):
        assert (functional.conv2d(x, w) == 36 * (1 + 2**-12)).all()


def test_without_tf32_a_gpu_keeps_all_of_f32(cuda):
    x, w = torch.full((2, 32, 8, 8), 1 + 2**-12, device=cuda), torch.ones(32, 32, 3, 3, device=cuda)
    with backend.enable(always=True, strict=True), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        assert (functional.conv2d(x, w) == 288 * (1 + 2**-12)).all()


def test_other_types_go_to_pytorch():
    x, w = integers(2, 4, 5, dtype=torch.int64), integers(3, 4, 2, dtype=torch.int64)
    assert_declined("convolution", "the type is torch.int64", lambda: functional.conv1d(x, w))
    assert_declined(
        "convolution", "no channels", lambda: functional.conv1d(x[:, :0].float(), w[:, :0].float())
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda x, w: functional.conv2d(x, w.double()),
        lambda x, w: functional.conv2d(x, w, groups=2),
        lambda x, w: functional.conv2d(x, w, torch.ones(5)),
        lambda x, w: functional.conv2d(x, w, stride=0),
        lambda x, w: functional.conv2d(x, w, padding=-1),
        lambda x, w: functional.conv2d(x, w, dilation=3),
        lambda x, w: functional.conv2d(x, w, stride=(1, 1, 1)),
        lambda x, w: functional.conv_transpose2d(x.double(), w.double(), output_padding=1),
        lambda x, w: functional.conv_transpose2d(x, w, padding=5),
    ],
)
def test_wrong_arguments_raise_pytorchs_error(call):
    x, w = integers(2, 4, 5, 5), integers(4, 4, 3, 3)
    assert_pytorch_raises("convolution", lambda: call(x, w))


def test_wrong_arguments_of_a_gradient_raise_pytorchs_error():
    dy, x, w = integers(2, 4, 3), integers(2, 4, 5), integers(4, 4, 3)

    def gradients(dy, output_padding):
        return aten.convolution_backward(dy, x, w, [4], [1], [0], [1], False, [output_padding], 1, [True] * 3)

    assert_pytorch_raises("convolution_backward", lambda: gradients(dy, 1))
    assert_pytorch_raises("convolution_backward", lambda: gradients(dy.double(), 0))
    assert_pytorch_raises("convolution_backward", lambda: gradients(dy[0], 0))


def test_the_default_declines_with_a_reason():
    x, w = integers(2, 4, 5, 5), integers(4, 4, 3, 3)
    with backend.enable():
        functional.conv2d(x, w)
        functional.conv2d(x.bfloat16(), w.bfloat16())
    assert backend.stats().taken == {"convolution": 1}
    (reason,) = backend.stats().reasons
    assert reason.startswith("convolution: ")


def test_verification_names_the_gradient_that_is_wrong(monkeypatch):
    def spoilt_rule(*arguments):
        jobs = convolution_backward(*arguments)
        of_x, of_w, of_bias = jobs.parts
        return replace(
            jobs, parts=(of_x, replace(of_w, run=lambda *given: of_w.run(*given) * 1.001), of_bias)
        )

    monkeypatch.setitem(RULES, "convolution_backward", spoilt_rule)
    x_shape, w_shape, *geometry = CALLS["2-D"]
    with backend.enable(always=True, verify=True), pytest.raises(backend.Mismatch, match="result 1: "):
        forward_and_backward(torch.randn(x_shape), torch.randn(w_shape), geometry)


def test_a_remembered_call_holds_no_tensor():
    x_shape, w_shape, *geometry = CALLS["2-D"]
    x, w = integers(*x_shape), integers(*w_shape)
    references = [weakref.ref(x), weakref.ref(w)]
    with backend.enable(always=True, strict=True):
        forward_and_backward(x, w, geometry)
        del x, w
        gc.collect()
        assert [reference() for reference in references] == [None, None]
