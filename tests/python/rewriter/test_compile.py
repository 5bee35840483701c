"""`torch.compile(backend="tilework")`, with Inductor compiling the rest."""

import pytest
import torch
from torch import nn
from torch.nn import functional

import tilework.torch as backend

pytestmark = pytest.mark.filterwarnings("ignore:TensorFloat32")


class LlamaBlock(nn.Module):
    def __init__(self, width=64, heads=4):
        super().__init__()
        self.heads, self.norm1, self.norm2 = heads, nn.RMSNorm(width), nn.RMSNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width, bias=False), nn.Linear(width, width, bias=False)
        self.gate, self.up = (nn.Linear(width, 3 * width, bias=False) for _ in range(2))
        self.down = nn.Linear(3 * width, width, bias=False)

    def forward(self, x):
        q, k, v = self.qkv(self.norm1(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        x = x + self.out(
            functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)
        )
        y = self.norm2(x)
        return x + self.down(functional.silu(self.gate(y)) * self.up(y))


def calls(report):
    """The steps of each product's epilogue."""
    assert all(product.call for product in report.products), report
    return [
        [words.split()[1] for words in product.call.split("; ") if words.startswith("v")]
        for product in report.products
    ]


def result_and_gradients(function, model, x):
    y = function(x)
    weights = torch.linspace(-1, 1, y.numel(), device=y.device).view_as(y).to(y.dtype)
    return y, *torch.autograd.grad(y, [*([x] if x.requires_grad else []), *model.parameters()], weights)


def assert_near(found, wanted, tolerance):
    for ours, theirs in zip(found, wanted, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert (ours - theirs).abs().max() <= tolerance * theirs.abs().max().clamp(min=1e-2)


def test_a_llama_block_trains_at_any_size_with_nothing_outside_its_products(device):
    model = LlamaBlock().to(device)
    compiled = torch.compile(model, backend="tilework", dynamic=True, fullgraph=True)
    for shape in ((3, 7, 64), (5, 12, 64)):
        x = torch.randn(shape, device=device, requires_grad=True)
        assert_near(result_and_gradients(compiled, model, x), result_and_gradients(model, model, x), 1e-4)
    forward, backward = backend.reports()
    assert calls(forward) == [[], ["add"], ["silu", "multiply"], [], ["add"]]
    assert not [name for name in (*forward.left, *backward.left) if name.startswith(("sigmoid", "exp", "mm"))]
    assert len(calls(backward)) == 10


@pytest.mark.full
def test_distilgpt2_has_no_bias_activation_or_residual_outside_a_product():
    transformers = pytest.importorskip("transformers")
    try:
        model = transformers.AutoModel.from_pretrained("distilbert/distilgpt2").eval()
    except OSError:
        pytest.skip("distilgpt2 cannot be downloaded")
    for parameter in model.parameters():
        parameter.data = parameter.data.clone()
    tokens = torch.randint(5000, (2, 16))

    def function(tokens):
        return model(tokens, use_cache=False).last_hidden_state

    compiled = torch.compile(function, backend="tilework", fullgraph=True)
    assert_near(
        result_and_gradients(compiled, model, tokens), result_and_gradients(function, model, tokens), 1e-3
    )
    forward, backward = backend.reports()
    assert calls(forward) == [["add"], ["add", "add"], ["add", "gelu_tanh"], ["add", "add"]] * len(model.h)
    assert not [name for name in (*forward.left, *backward.left) if name.startswith(("tanh", "mm", "addmm"))]


def test_a_dead_residual_is_overwritten_and_an_input_is_not(device):
    def function(x, w):
        return (x @ w + x).relu() @ w + (x @ w).relu()

    x, w = (torch.randint(-2, 3, (16, 16), device=device).float() for _ in range(2))
    before = x.clone()
    result, (code,) = torch._inductor.utils.run_and_get_code(
        torch.compile(function, backend="tilework"), x, w
    )
    assert torch.equal(result, function(x, w))
    assert torch.equal(x, before)
    assert code.count("fused_into.default(") == 1
    assert "async_compile.cpp" not in code
    assert "triton.jit" not in code


def test_a_convolutional_block_under_autocast_matches_eager(device):
    model = nn.Sequential(nn.Conv2d(8, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 8, 1), nn.SiLU())
    model = model.to(device, memory_format=torch.channels_last).eval()
    x = torch.randn(2, 8, 9, 9, device=device).contiguous(memory_format=torch.channels_last)
    with torch.no_grad(), torch.autocast(x.device.type, torch.bfloat16):
        y, wanted = torch.compile(model, backend="tilework")(x), model(x)
    assert_near([y], [wanted], 2**-6)
    assert y.stride() == wanted.stride()
    first, second = calls(*backend.reports())
    assert (first[-1], second[-1]) == ("relu", "silu")


def test_a_named_device_runs_the_calls(monkeypatch):
    def function(a, b):
        return (a @ b).relu()

    a, b = torch.ones(16, 16).half(), torch.ones(16, 16).half()
    monkeypatch.setenv("TILEWORK_CXX", "/nonexistent/c++")
    with pytest.raises(RuntimeError, match="nonexistent"):
        torch.compile(function, backend="tilework", options={"device": "emu:gfx1036"})(a, b)
    with pytest.raises(Exception, match="unknown target 'gfx1'"):
        torch.compile(lambda a: a @ a, backend="tilework", options={"device": "emu:gfx1"})(a)
