"""`gemm` inside PyTorch's graphs: compiled, exported and traced."""

import itertools

import numpy as np
import pytest
import torch
from exact import integers, run_in_fresh_process
from torch._dynamo.testing import CompileCounterWithBackend
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional

import tilework as tw
from tilework import torch_ops  # noqa: F401
from tilework.torch_ops._gemm.product import Product


def reals(*shape, device="cpu"):
    return torch.randn(shape, device=device, requires_grad=True)


class Block(torch.nn.Module):
    """A gated layer, a text epilogue and a function."""

    def __init__(self):
        super().__init__()
        self.up, self.down, self.last, self.bias = (
            torch.nn.Parameter(torch.randn(shape) / 4) for shape in ((32, 8), (8, 16), (8, 8), (8,))
        )
        self.gain = 0.5

    def forward(self, x):
        h = tw.gemm(x, self.up.T, activation="silu", gated=True, out_dtype="f32")
        y = tw.gemm(h, self.down.T, epilogue="gelu(acc + bias) + r", operands={"bias": self.bias, "r": x})
        return tw.gemm(y, self.last, epilogue=lambda acc, r: tw.erf(acc * self.gain) * r, operands={"r": x})

    def reference(self, x):
        gate, value = (x @ self.up.T).chunk(2, -1)
        y = functional.gelu((functional.silu(gate) * value) @ self.down.T + self.bias) + x
        return torch.erf(y @ self.last * self.gain) * x


def assert_follows(function, block, x):
    inputs = [x, *block.parameters()]
    ours, theirs = function(x), block.reference(x)
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-4)
    gradients = [torch.autograd.grad(result.square().sum(), inputs) for result in (ours, theirs)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-3)


@pytest.fixture(autouse=True)
def _uncached():
    """PyTorch's caches on disk do not notice a change in an operator's gradient."""
    torch.compiler.reset()
    with torch.compiler.config.patch(force_disable_caches=True):
        yield


def test_one_graph_serves_every_batch_size(device):
    block, counter = Block().to(device), CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(block, fullgraph=True, dynamic=True, backend=counter)
    assert_follows(compiled, block, reals(3, 5, 8, device=device))
    frames = counter.frame_count
    assert_follows(compiled, block, reals(4, 7, 8, device=device))
    assert counter.frame_count == frames
    block.gain = 2.0
    assert_follows(compiled, block, reals(4, 7, 8, device=device))


def test_inductor_runs_a_layer_forward_and_backward():
    x, w = (
        integers(6, 8, dtype=torch.float32).requires_grad_(),
        integers(4, 8, dtype=torch.float32).requires_grad_(),
    )
    result = torch.compile(lambda x, w: tw.gemm(x, w.T, alpha=2), fullgraph=True, dynamic=True)(x, w)
    reference = 2 * x @ w.T
    assert result.equal(reference)
    torch.testing.assert_close(*(torch.autograd.grad(y, [x, w], reference) for y in (result, reference)))


@pytest.mark.full
def test_compiling_may_be_the_first_use():
    run_in_fresh_process("""
        import tilework as tw, torch
        function = torch.compile(lambda x: tw.gemm(x, x, activation="relu"), fullgraph=True, backend="eager")
        assert function(torch.ones(2, 2)).tolist() == [[2, 2], [2, 2]]
    """)


def test_outputs_in_place_are_compiled():
    def function(a, c, amax):
        tw.gemm(a, a, beta=1, c=c, out=c)
        return tw.gemm(a, a, amax=amax)

    a, c, amax = integers(8, 8, dtype=torch.float32), torch.ones(8, 8), torch.zeros(())
    result = torch.compile(function, fullgraph=True, backend="aot_eager")(a, c, amax)
    assert result.equal(a @ a)
    assert c.equal(a @ a + 1)
    assert amax == result.abs().max()


def test_groups_packed_weights_and_autocast_are_compiled():
    def function(x, experts, offsets, weights):
        with torch.autocast("cpu", torch.bfloat16):
            return tw.gemm(tw.grouped_gemm(x, experts, offsets, activation="relu"), weights)

    x, offsets = reals(6, 4), torch.tensor([2, 6], dtype=torch.int32)
    arguments = (x, reals(2, 4, 5), offsets, tw.pack(integers(3, 5), "i4").T)
    results = [
        f(*arguments) for f in (function, torch.compile(function, fullgraph=True, backend="aot_eager"))
    ]
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(result.sum(), x) for result in results))


def test_numpy_arrays_in_a_compiled_function_stay_numpys():
    ones = np.ones((2, 2), np.float32)
    result = torch.compile(lambda x: tw.gemm(x, x), backend="eager")(ones)
    assert type(result) is np.ndarray
    assert (result == 2).all()


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_has_our_operator_and_can_be_trained(strict):
    block = Block()
    with torch.no_grad():
        program = torch.export.export(
            block, (torch.randn(3, 8),), dynamic_shapes=({0: torch.export.Dim("rows")},), strict=strict
        )
    assert [node.target for node in program.graph.nodes].count(torch.ops.tilework.gemm.default) == 3
    assert_follows(program.module(), block, reals(5, 8))


@pytest.mark.full
def test_a_saved_program_loads_once_the_operators_are_imported(tmp_path):
    block, x = Block(), torch.randn(3, 8)
    torch.export.save(torch.export.export(block, (x,)), tmp_path / "block.pt2")
    torch.save((x, block.reference(x)), tmp_path / "sample.pt")
    run_in_fresh_process(f"""
        import torch, tilework.torch_ops
        x, expected = torch.load("{tmp_path}/sample.pt")
        torch.testing.assert_close(torch.export.load("{tmp_path}/block.pt2").module()(x), expected)
    """)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit._trace.TracerWarning")
@pytest.mark.parametrize("tracer", ["make_fx", "jit"])
def test_a_trace_of_real_tensors_records_the_call(tracer):
    trace = getattr(torch.jit, "trace", None) if tracer == "jit" else lambda f, x: make_fx(f)(x)
    if trace is None:
        pytest.skip("this PyTorch no longer has torch.jit.trace")
    traced = trace(lambda x: tw.gemm(x, x), torch.ones(2, 2))
    assert traced(torch.full((2, 2), 2.0)).tolist() == [[8, 8], [8, 8]]


def test_meta_tensors_get_the_shape_and_type_of_real_ones():
    shapes = [((5,), (5,)), ((5,), (2, 5, 4)), ((2, 3, 5), (5,)), ((2, 1, 3, 5), (6, 5, 4))]
    half, fp8 = torch.float16, torch.float8_e4m3fn
    types = [(half, half), (torch.int8, half), (fp8, fp8), (torch.int8, torch.uint8)]
    for pair, dtypes, scale in itertools.product(shapes, types, (None, 1, 2)):
        real = [torch.ones(shape).to(dtype) for shape, dtype in zip(pair, dtypes, strict=True)]
        expected, result = (
            tw.gemm(*real, scale_a=scale),
            tw.gemm(*(x.to("meta") for x in real), scale_a=scale),
        )
        with torch.autocast("cpu", torch.float16):
            assert tw.gemm(*real, scale_a=scale).dtype == expected.dtype
        assert (result.shape, result.dtype, result.is_meta) == (expected.shape, expected.dtype, True)


def test_meta_tensors_of_the_wrong_shapes_are_refused():
    with pytest.raises(ValueError, match="a's columns must equal b's rows"):
        tw.gemm(torch.empty(2, 3, device="meta"), torch.empty(2, 3, device="meta"))


@pytest.mark.parametrize("keep", [False, True])
def test_opcheck_of_gemm(keep):
    product = Product(reals(2, 3, 5), reals(4, 5).detach().T.requires_grad_(), operands=[reals(4)])
    product = product._replace(epilogue="gelu(acc + x) * s", names="x s", numbers=[*product.numbers, 0.5])
    torch.library.opcheck(torch.ops.tilework.gemm.default, (*product, keep))


def test_opcheck_of_gemm_into():
    product = Product(torch.randn(3, 5), torch.randn(5, 4), operands=[], activation="relu")
    outputs = (torch.zeros(3, 4), torch.zeros(3, 4), torch.zeros(()), None, torch.zeros(4))
    torch.library.opcheck(torch.ops.tilework.gemm_into.default, (*product, *outputs))


def test_an_eager_backward_pass_inside_compiled_code_is_not_compiled():
    a, graphs = reals(8, 8), []
    loss = tw.gemm(a, a, epilogue="gelu(acc) * acc").sum()
    (expected,) = torch.autograd.grad(loss, a, retain_graph=True)
    compiled = torch.compile(lambda: loss.backward(), backend=lambda g, _: graphs.append(g) or g)  # noqa: PLW0108
    compiled()
    assert torch.equal(a.grad, expected)
    assert not graphs


def test_a_tangent_is_not_dropped_by_a_traced_graph():
    ones = torch.ones(2, 2)
    graph = make_fx(lambda a: tw.gemm(a, a))(ones)
    with pytest.raises(NotImplementedError, match="no forward-mode derivative"):
        torch.func.jvp(graph, (ones,), (ones,))


def _attend(x):
    return tw.attention(x, x, x)


@pytest.mark.parametrize("function", [tw.softmax, _attend])
def test_vmap_compiles(function):
    x = torch.randn(3, 2, 4, 8)
    compiled = torch.compile(torch.vmap(function), backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(compiled(x), function(x))


@pytest.mark.parametrize("function", [tw.softmax, _attend, tw.pairwise_distance])
def test_a_graph_drops_no_tangent(function):
    x = torch.randn(4, 8)
    # `make_fx` would want a value for each of the function's parameters.
    graph = make_fx(lambda x: function(x))(x)  # noqa: PLW0108
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="an input has a tangent"):
        graph(forward_ad.make_dual(x, x))
