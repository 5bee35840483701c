"""Distances and neighbours under autograd, `torch.compile` and tracing, on streams and in graphs."""

import math

import pytest
import torch
from distance_formulas import assert_same_search, exact_search
from exact import integers
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import tilework as tw

DIFFERENTIABLE = [
    ("euclidean", 2),
    ("L2Expanded", 2),
    ("cityblock", 2),
    ("chebyshev", 2),
    ("minkowski", 0.5),
    ("minkowski", 3),
    ("minkowski", math.inf),
]


def leaves(*rows, device="cpu", dtype=torch.float64):
    return [torch.randn(count, 3, dtype=dtype, device=device, requires_grad=True) for count in rows]


@pytest.mark.parametrize(("metric", "p"), DIFFERENTIABLE)
def test_gradients_agree_with_differences(device, metric, p):
    x, y = leaves(4, 5, device=device)
    assert torch.autograd.gradcheck(lambda x, y: tw.pairwise_distance(x, y, metric, p), (x, y))
    assert torch.autograd.gradcheck(lambda x: tw.pairwise_distance(x, None, metric, p), (x,))
    # Two neighbours are missing. A GPU adds the queries' shares of a row in any order.
    assert torch.autograd.gradcheck(
        lambda x, y: tw.knn(x, y, 7, metric, p=p)[0][:, :5], (x, y), nondet_tol=1e-12
    )


def test_a_narrow_input_gets_a_gradient_of_its_type():
    x, y = leaves(4, 5, dtype=torch.bfloat16)
    expected = torch.autograd.grad(torch.cdist(x.double(), y.double()).sum(), (x, y))
    for distances in (tw.pairwise_distance(x, y), tw.knn(x, y, 5)[0]):
        torch.testing.assert_close(torch.autograd.grad(distances.sum(), (x, y)), expected)


@pytest.mark.parametrize(("m", "n", "k"), [(0, 5, 2), (4, 0, 2), (4, 5, 0)])
def test_nothing_found_gives_gradients_of_zero(m, n, k):
    x, y = leaves(m, n)
    assert not any(map(torch.any, torch.autograd.grad(tw.knn(x, y, k)[0].sum(), (x, y))))


def test_no_gradient_is_lost_in_silence():
    x, y = leaves(4, 5)
    out = torch.empty(4, 5, dtype=torch.float64)
    with pytest.raises(ValueError, match=r"pairwise_distance: an input requires grad.*not cosine.*detach"):
        tw.pairwise_distance(x, y, "cosine")
    with pytest.raises(ValueError, match=r"knn: an input requires grad.*not inner_product"):
        tw.knn(x.detach(), y, 2, "InnerProduct")
    with pytest.raises(ValueError, match="y requires grad, and out is filled in place"):
        tw.pairwise_distance(x.detach(), y, out=out)
    with pytest.raises(TypeError, match="x has type ndarray; it must be a PyTorch tensor"):
        tw.pairwise_distance(x.detach().numpy(), y)
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="knn: an input has a tangent"):
        tw.knn(forward_ad.make_dual(x.detach(), torch.ones_like(x)), y.detach(), 2)
    with torch.no_grad():
        assert tw.pairwise_distance(x, y, "cosine", out=out) is out


def program(x, y, keep):
    out = x.new_empty(len(x), len(y))
    tw.pairwise_distance(x.detach(), y.detach(), "cosine", out=out)
    distances, indices = tw.knn(x * 2, y, 3, "minkowski", p=3, filter=keep)
    return out + tw.pairwise_distance(x, y), distances + 1, indices + 1


def inputs(m, n, device="cpu"):
    return *leaves(m, n, device=device, dtype=torch.float32), torch.arange(n, device=device) % 3 > 0


def test_compiled_calls_and_their_gradients_equal_eager_ones(device):
    compiled = torch.compile(program, backend="aot_eager", fullgraph=True, dynamic=True)
    for given in (inputs(4, 8, device), inputs(9, 20, device)):
        results = [function(*given) for function in (compiled, program)]
        torch.testing.assert_close(*results, rtol=0, atol=0)
        torch.testing.assert_close(
            *(torch.autograd.grad(a.sum() + b.sum(), given[:2]) for a, b, _ in results)
        )


def test_numpy_arrays_in_a_compiled_function_stay_numpys():
    x = torch.randn(6, 3).numpy()
    found = torch.compile(lambda x: tw.knn(x, x, 2), backend="eager")(x)
    assert all(type(array) is type(x) for array in found)
    assert_same_search(found, exact_search(x, x, 2))


def test_a_trace_holds_the_calls_and_not_their_results():
    with torch.no_grad():
        traced, others = make_fx(program)(*inputs(4, 8)), inputs(4, 8)
        torch.testing.assert_close(traced(*others), program(*others), rtol=0, atol=0)


def test_meta_tensors_give_shapes():
    x = torch.empty(4, 3, dtype=torch.uint8, device="meta")
    results = (tw.pairwise_distance(x), *tw.knn(x, x, 7))
    expected = [((4, 4), torch.float32), ((4, 7), torch.float32), ((4, 7), torch.int64)]
    assert [(result.shape, result.dtype) for result in results] == expected


def test_a_search_follows_the_current_stream(cuda):
    queries, data = integers(70, 16, dtype=torch.float32), integers(3000, 16, dtype=torch.float32)
    on_gpu, rows = queries.to(cuda), data.to(cuda)
    late = torch.zeros_like(on_gpu)
    tw.knn(late, rows, 5)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(20_000_000)
        late.copy_(on_gpu)
        assert_same_search(tw.knn(late, rows, 5), exact_search(queries, data, 5))


def test_a_captured_graph_follows_its_inputs(cuda):
    x, y = torch.zeros(70, 16, device=cuda), torch.randn(3000, 16, device=cuda)

    def both():
        return tw.pairwise_distance(x, y), *tw.knn(x, y, 5)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = both()
    for _ in range(3):
        x.normal_()
        graph.replay()
        torch.testing.assert_close(captured, both(), rtol=0, atol=0)


def test_a_searchs_workspace_comes_from_pytorch_and_goes_back(cuda):
    x, y = torch.randn(300, 16, device=cuda), torch.randn(100_000, 16, device=cuda)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    tw.knn(x, y, 5)
    assert torch.cuda.max_memory_allocated() - before >= tw.explain(tw.knn, x, y, 5).workspace > 0
    assert torch.cuda.memory_allocated() == before
