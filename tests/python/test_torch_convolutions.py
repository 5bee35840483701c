"""Convolutions under autograd, autocast, `torch.compile`, tracing and `torch.func`, and in CUDA graphs."""

import pytest
import torch
from conv_formulas import GEOMETRIES, channels_last, convolution, gradients
from exact import assert_rounded_once, integers
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import tilework as tw

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same' with even kernel")


def leaves(*shapes, device="cpu", dtype=torch.float64):
    return [torch.randn(shape, dtype=dtype, device=device, requires_grad=True) for shape in shapes]


def check_two_derivatives(function, inputs):
    assert torch.autograd.gradcheck(function, inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, inputs, fast_mode=True)


@pytest.mark.parametrize("name", GEOMETRIES)
def test_gradients_of_every_direction_agree_with_differences(name):
    *shapes, options = GEOMETRIES[name]
    x, w = leaves(*shapes)
    y = convolution(x, w, **options)
    dy, bias = leaves(y.shape, y.shape[1 - w.ndim])
    torch.testing.assert_close(tw.conv(x, w, **options), y)
    assert tw.conv(x.to("meta"), w.to("meta"), **options).shape == y.shape
    check_two_derivatives(lambda *given: tw.conv(*given, **options), (x, w, bias))
    check_two_derivatives(lambda *given: tw.conv_backward_data(*given, x.shape, **options), (dy, w))
    check_two_derivatives(lambda *given: tw.conv_backward_weight(*given, w.shape, **options), (dy, x))


def test_an_operand_may_have_more_axes_than_the_result():
    def scaled(x, w, s):
        return tw.conv(x, w, epilogue="acc * s", operands={"s": s})

    check_two_derivatives(scaled, leaves((4, 6, 6), (6, 4, 3, 3), (1, 6, 1, 1)))


def test_a_wider_bias_gets_a_wider_sum():
    x, w = torch.ones(1, 1, 300, 300, dtype=torch.float16), torch.ones(1, 1, 1, 1, dtype=torch.float16)
    bias = torch.zeros(1, requires_grad=True)
    for y in (tw.conv(x, w, bias), tw.gemm(x.view(-1, 1), w.view(1, 1), bias=bias)):
        assert torch.autograd.grad(y, bias, torch.ones_like(y))[0].tolist() == [90000]


def test_vmap_takes_an_empty_batch():
    w = torch.ones(6, 4, 3)
    assert torch.vmap(lambda x: tw.conv(x, w))(torch.ones(0, 2, 4, 5)).shape == (0, 2, 6, 3)
    assert torch.vmap(lambda a: tw.gemm(a, w[0, 0]))(torch.ones(0, 2, 3)).shape == (0, 2)


@pytest.mark.parametrize("activation", ["relu", "gelu", "tanh"])
def test_gradients_pass_through_an_activation(device, activation):
    inputs = leaves((2, 3, 5, 4), (4, 3, 3, 2), 4, device=device)
    check_two_derivatives(lambda *given: tw.conv(*given, activation=activation), inputs)


@pytest.mark.parametrize(
    "epilogue", ["silu(acc * s) * 2 + r", lambda acc, s, r: tw.tanh(acc + r) / (s * s + 1)]
)
def test_an_epilogues_operands_get_gradients(epilogue):
    def layer(x, w, bias, s, r):
        return tw.conv(x, w, bias, epilogue=epilogue, operands={"s": s, "r": r})

    inputs = leaves((2, 3, 5, 4), (4, 3, 3, 2), 4, (4, 1, 1), (2, 4, 3, 3))
    check_two_derivatives(layer, inputs)
    for alone in range(len(inputs)):
        given = [tensor.detach().requires_grad_(index == alone) for index, tensor in enumerate(inputs)]
        assert torch.autograd.gradcheck(layer, given, fast_mode=True)


def test_a_channels_last_result_may_be_changed_in_place(device):
    x, w = (
        channels_last(integers(*shape, device=device)).requires_grad_()
        for shape in ((2, 8, 5, 4), (8, 8, 3, 3))
    )
    result = tw.conv(x, w, padding=1).relu_()
    found = torch.autograd.grad(result.sum(), (x, w))
    for gradient, expected in zip(found, gradients(result.detach() > 0, x, w, padding=1), strict=True):
        assert gradient.is_contiguous(memory_format=torch.channels_last)
        assert_rounded_once(gradient, expected)


def test_integer_inputs_leave_a_gradient_to_their_scale():
    x, w = integers(2, 3, 5, dtype=torch.int8), integers(4, 3, 2, dtype=torch.int8)
    (scale,) = leaves((4, 1), dtype=torch.float32)
    tw.conv(x, w, epilogue="acc * s", operands={"s": scale}, out_dtype="f32").sum().backward()
    assert_rounded_once(scale.grad, convolution(x, w).sum((0, 2))[:, None])


def test_autocast_narrows_the_inputs():
    x, w = (integers(*shape, dtype=torch.float32).requires_grad_() for shape in ((2, 3, 5), (4, 3, 2)))
    with torch.autocast("cpu", torch.bfloat16):
        result = tw.conv(x, w, torch.ones(4))
    assert result.dtype == torch.bfloat16
    result.sum().backward()
    assert_rounded_once(w.grad, gradients(torch.ones_like(result), x, w)[1])


def test_no_gradient_is_lost_in_silence():
    x, w = leaves((2, 3, 5), (4, 3, 2))
    out = torch.empty(2, 4, 4, dtype=torch.float64)
    with pytest.raises(ValueError, match="conv: an input requires grad, and out is filled in place"):
        tw.conv(x, w, out=out)
    with pytest.raises(ValueError, match="conv: out requires grad"):
        tw.conv(x.detach(), w.detach(), out=out.clone().requires_grad_())
    with pytest.raises(
        TypeError, match="conv_backward_data: dy has type ndarray; it must be a PyTorch tensor"
    ):
        tw.conv_backward_data(out.numpy(), w, x.shape)
    with torch.no_grad():
        assert tw.conv(x, w, out=out) is out
        traced = make_fx(lambda x, w: tw.conv(x, w, stride=1))(x, w)
    for function in (tw.conv, traced):
        with (
            forward_ad.dual_level(),
            pytest.raises(NotImplementedError, match="conv: an input has a tangent"),
        ):
            function(forward_ad.make_dual(x.detach(), torch.ones_like(x)), w.detach())


def block(x, w, bias):
    y = tw.conv(x, w, bias, padding="same", epilogue=lambda acc, x: tw.relu(acc * 0.5 + x), operands={"x": x})
    y = tw.conv(y, w, bias, 2, [(1, 0), 1], activation="gelu")
    out = torch.empty_like(w)
    tw.conv_backward_weight(x.detach(), x.detach(), w.shape, padding=1, out=out)
    return tw.conv(y, w + out / 64, stride=2, transposed=True)


def block_inputs(batch, side, device="cpu"):
    x, w, bias = leaves((batch, 4, side, side + 1), (4, 4, 3, 3), 4, device=device)
    return channels_last(x.detach()).requires_grad_(), w, bias


def test_compiled_calls_and_their_gradients_equal_eager_ones(device):
    compiled = torch.compile(block, backend="aot_eager", fullgraph=True, dynamic=True)
    for given in (block_inputs(2, 6, device), block_inputs(5, 9, device)):
        results = [function(*given) for function in (compiled, block)]
        torch.testing.assert_close(*results, rtol=0, atol=0, check_stride=True)
        torch.testing.assert_close(*(torch.autograd.grad(result.sum(), given) for result in results))


def test_an_exported_graph_holds_the_calls():
    class Block(torch.nn.Module):
        def forward(self, x, w, bias):
            return block(x, w, bias)

    exported, others = torch.export.export(Block(), block_inputs(2, 6)).module(), block_inputs(2, 6)
    torch.testing.assert_close(exported(*others), block(*others), rtol=0, atol=0)


def test_torch_func_gives_a_gradient_for_each_sample():
    x, w = (tensor.detach() for tensor in leaves((3, 2, 5, 4), (4, 2, 3, 2)))

    def of_each_sample(layer):
        return torch.vmap(torch.func.grad(lambda w, x: layer(x, w).square().sum()), (None, 0))(w, x)

    ours = of_each_sample(lambda x, w: tw.conv(x, w, activation="tanh"))
    torch.testing.assert_close(ours, of_each_sample(lambda x, w: convolution(x, w).tanh()))


def test_a_captured_graph_follows_its_inputs(cuda):
    x, w = (channels_last(integers(*shape, device=cuda)) for shape in ((4, 16, 9, 9), (16, 16, 3, 3)))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y, dw = tw.conv(x, w, padding=1), tw.conv_backward_weight(x, x, w.shape, padding=1)
    x.copy_(integers(*x.shape))
    graph.replay()
    assert_rounded_once(y, convolution(x, w, padding=1))
    assert_rounded_once(dw, gradients(x, x, w, padding=1)[1])
