"""`conv` and its gradients: results, layouts, epilogues, plans and refusals."""

import itertools

import jax
import numpy as np
import pytest
import torch
from conv_formulas import GEOMETRIES, channels_last, convolution, gradients
from exact import assert_f32_close, assert_rounded_once, integers, numpy_integers, poisoned

import tilework as tw

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same' with even kernel")


def images_and_filters(device="cpu", dtype=torch.float32):
    return integers(2, 3, 5, 4, device=device, dtype=dtype), integers(6, 3, 3, 2, device=device, dtype=dtype)


def check_all_directions(x, w, options, **settings):
    expected = convolution(x, w, **options)
    bias = integers(expected.shape[1 - w.ndim], device=x.device, dtype=x.dtype)
    assert_rounded_once(tw.conv(x, w, bias, **options, **settings), convolution(x, w, bias, **options))
    dy = integers(*expected.shape, device=x.device, dtype=x.dtype)
    dx, dw = gradients(dy, x, w, **options)
    assert_rounded_once(tw.conv_backward_data(dy, w, x.shape, **options, **settings), dx)
    assert_rounded_once(tw.conv_backward_weight(dy, x, w.shape, **options, **settings), dw)


@pytest.mark.parametrize("name", GEOMETRIES)
def test_every_direction_is_exact(device, name):
    *shapes, options = GEOMETRIES[name]
    x, w = (integers(*shape, device=device) for shape in shapes)
    check_all_directions(x, w, options)
    check_all_directions(channels_last(x, w.ndim - 2), channels_last(w), options)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_every_type_is_exact(device, dtype):
    check_all_directions(*images_and_filters(device, dtype), {"padding": 1})


def test_an_emulated_gpu_takes_host_arrays():
    x, w = map(channels_last, images_and_filters(dtype=torch.float16))
    assert "wmma" in tw.explain(tw.conv, x, w, device="emu:gfx1150").instruction
    assert_rounded_once(tw.conv(x, w, device="emu:gfx1150"), convolution(x, w))


def test_integers_give_i32():
    x, w = images_and_filters(dtype=torch.int8)
    result = tw.conv(x, w, None, 2, 1, 1, 1)
    assert result.dtype == torch.int32
    assert_rounded_once(result, convolution(x, w, stride=2, padding=1))


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_the_result_has_pytorchs_layout(axes):
    layouts = (torch.clone, channels_last)
    for channels, side, taps, of_x, of_w in itertools.product((1, 3), (1, 3), (1, 3), layouts, layouts):
        x = of_x(torch.ones(2, channels, *[side] * axes))
        w = of_w(torch.ones(4, channels, *[taps] * axes))
        suggested = {torch._prims_common.suggest_memory_format(tensor) for tensor in (x, w)}
        layout = next(iter(suggested - {torch.contiguous_format}), torch.contiguous_format)
        result = tw.conv(x, w, padding=1)
        assert result.is_contiguous(memory_format=layout)
        assert result._base is None
        assert tw.conv(x.to("meta"), w.to("meta"), padding=1).stride() == result.stride()
        if axes == 2:
            assert torch.conv2d(x, w, padding=1).is_contiguous(memory_format=layout)


def test_gradients_have_their_channels_last_if_an_input_has():
    x, w = images_and_filters()
    dy = tw.conv(x, w)
    for layout in (torch.contiguous_format, torch.channels_last):
        dy = dy.contiguous(memory_format=layout)
        assert tw.conv_backward_data(dy, w, x.shape).is_contiguous(memory_format=layout)
        assert tw.conv_backward_weight(dy, x, w.shape).is_contiguous(memory_format=layout)


def test_the_result_is_of_the_first_inputs_kind():
    x, w = numpy_integers(2, 5, 4, 3).transpose(0, 3, 1, 2), numpy_integers(6, 3, 2, 3).transpose(0, 3, 1, 2)
    expected = convolution(torch.from_numpy(x), torch.from_numpy(w)).numpy()
    result = tw.conv(x, w)
    assert type(result) is np.ndarray
    assert result.transpose(0, 2, 3, 1).flags.c_contiguous
    np.testing.assert_array_equal(result, expected)
    result = tw.conv(jax.device_put(x, jax.devices("cpu")[0]), w)
    assert isinstance(result, jax.Array)
    np.testing.assert_array_equal(result, expected)


def test_acc_includes_the_bias(device):
    x, w = images_and_filters(device)
    bias, scale, residual = (torch.randn(shape, device=device) for shape in (6, (6, 1, 1), (2, 6, 3, 3)))
    total = convolution(x, w, bias)
    assert_f32_close(tw.conv(x, w, bias, activation="silu"), torch.nn.functional.silu(total))
    operands = {"s": scale, "r": residual, "half": 0.5}
    for epilogue in ("relu(acc * s + r) * half", lambda acc, s, r, half: tw.relu(acc * s + r) * half):
        result = tw.conv(x, w, bias, epilogue=epilogue, operands=operands)
        assert_f32_close(result, (total * scale + residual).relu() / 2)


def test_out_is_filled_and_may_be_an_operand(device):
    x, w = images_and_filters(device, torch.float16)
    whole = poisoned(2, 6, 3, 5, device=device, dtype=torch.float32)
    out = whole[..., 1:4]
    assert tw.conv(x, w, out=out) is out
    assert_rounded_once(out, convolution(x, w))
    assert whole[..., ::4].isnan().all()
    assert_rounded_once(tw.conv(x, w, out_dtype="f32"), convolution(x, w))
    dy, total = integers(*out.shape, device=device, dtype=x.dtype), torch.ones_like(w, dtype=torch.float32)
    tw.conv_backward_weight(dy, x, w.shape, epilogue="acc + g", operands={"g": total}, out=total)
    assert_rounded_once(total, gradients(dy, x, w)[1] + 1)


def test_an_empty_batch_gives_a_weight_gradient_of_zero():
    x, w = images_and_filters()
    y = tw.conv(x[:0], w)
    assert y.shape == (0, 6, 3, 3)
    assert_rounded_once(tw.conv_backward_weight(y, x[:0], w.shape), torch.zeros_like(w))


def test_a_plan_names_kernels_that_can_be_asked_for():
    x, w = images_and_filters()
    y = tw.conv(x, w)
    calls = [
        (tw.conv, x, w),
        (tw.conv_backward_data, y, w, x.shape),
        (tw.conv_backward_weight, y, x, w.shape),
    ]
    for operator, *arguments in calls:
        plan = tw.explain(operator, *arguments)
        for kernel in (plan.kernel, *(other.kernel for other in plan.rejected if other.applicable)):
            assert tw.explain(operator, *arguments, kernel=kernel).kernel == kernel
            assert_rounded_once(operator(*arguments, kernel=kernel), operator(*arguments))


def test_a_plan_is_for_the_layout_that_the_result_would_have():
    x, w = channels_last(torch.ones(4, 64, 8, 8)), torch.ones(32, 64, 1, 1)
    assert str(tw.explain(tw.conv, x, w)) == str(tw.explain(tw.conv, x, w, out=tw.conv(x, w)))


REFUSALS = [
    (TypeError, "conv: stride has type float; it must be an integer", {"stride": 1.5}),
    (TypeError, "conv: dilation has type str", {"dilation": (1, "2")}),
    (TypeError, "conv: padding has type NoneType", {"padding": None}),
    (TypeError, "conv: groups has type bool", {"groups": True}),
    (TypeError, "conv: bias has type list", {"bias": [1.0] * 6}),
    (TypeError, "conv: transposed has type str", {"transposed": "no"}),
    (TypeError, "conv: activation has type int", {"activation": 1}),
    (TypeError, "conv: epilogue has type int", {"epilogue": 1}),
    (ValueError, "conv: stride is 0", {"stride": 0}),
    (ValueError, "conv: dilation is 0", {"dilation": 0, "padding": "same"}),
    (ValueError, "conv: stride has 3 values", {"stride": (1, 1, 1)}),
    (ValueError, "conv: stride has 0 values", {"stride": ()}),
    (ValueError, "conv: padding is -1", {"padding": [(0, -1)]}),
    (ValueError, "conv: padding has 3 values for one axis", {"padding": [(1, 1, 1), 0]}),
    (ValueError, "conv: padding is 'full'; its names", {"padding": "full"}),
    (ValueError, "conv: padding is 'same', which needs a stride of 1", {"padding": "same", "stride": (1, 2)}),
    (ValueError, "conv: padding is 'same', which needs", {"padding": "same", "transposed": True}),
    (ValueError, "output_padding is only for a transposed", {"output_padding": 1}),
    (ValueError, "x has 3 channels, but w with 2 groups needs 6", {"groups": 2}),
    (ValueError, "a window spans 7 pixels", {"dilation": 3}),
    (ValueError, "bias is a vector of 5; it must be a vector of 6", {"bias": torch.ones(5)}),
    (ValueError, "together with an activation", {"activation": "relu", "epilogue": "acc * 2"}),
    (ValueError, "Is it for channels", {"epilogue": "acc * s", "operands": {"s": torch.ones(6)}}),
]


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize(("error", "text", "options"), REFUSALS, ids=[text for _, text, _ in REFUSALS])
def test_wrong_options_are_refused_alike_with_and_without_autograd(error, text, options, requires_grad):
    x, w = images_and_filters()
    with pytest.raises(error, match=text):
        tw.conv(x, w.requires_grad_(requires_grad), **options)


@pytest.mark.parametrize("requires_grad", [False, True])
def test_wrong_shapes_and_types_are_refused(requires_grad):
    x, w = images_and_filters()
    dy = tw.conv(x, w).requires_grad_(requires_grad)
    with pytest.raises(TypeError, match=r"conv_backward_data: x_shape has type .*Tensor; it must be a tuple"):
        tw.conv_backward_data(dy, w, x)
    with pytest.raises(ValueError, match="dy is 2×6×3×3, but the convolution of 2×3×6×4 with"):
        tw.conv_backward_data(dy, w, (2, 3, 6, 4))
    with pytest.raises(ValueError, match="dw needs two axes of channels"):
        tw.conv_backward_weight(dy, x, (6,), padding="same")
    with pytest.raises(ValueError, match="conv_backward_weight: dy is f32 and x is f16"):
        tw.conv_backward_weight(dy, x.half(), w.shape)


def test_a_gradients_shape_is_checked_before_its_memory_is_asked_for():
    x, w = images_and_filters()
    dy, huge = tw.conv(x, w), 2**24
    with pytest.raises(ValueError, match="conv_backward_data: dy is 2×6×3×3, but"):
        tw.conv_backward_data(dy, w, (2, 3, huge, huge))
    with pytest.raises(ValueError, match="conv_backward_weight: "):
        tw.conv_backward_weight(dy, x, (6, 3, huge, huge))


def test_a_refused_call_leaves_out_untouched():
    x, w = images_and_filters()
    dy, out = tw.conv(x, w), poisoned(*x.shape, dtype=torch.float32)
    with pytest.raises(ValueError, match="x_shape is 2×3×6×4 and out is 2×3×5×4"):
        tw.conv_backward_data(dy, w, (2, 3, 6, 4), out=out)
    with pytest.raises(ValueError, match="out_dtype is f16 and out is f32"):
        tw.conv_backward_data(dy, w, x.shape, out=out, out_dtype="f16")
    with pytest.raises(ValueError, match="the output is 2×3×5×4, but"):
        tw.conv(x, w, out=out)
    assert out.isnan().all()
