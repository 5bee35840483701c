"""The back end under autograd, autocast, vmap, torch.compile, threads, streams and CUDA graphs."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.nn import functional

import tilework as tw
import tilework.torch as backend

from .against_pytorch import assert_same, assert_taken, integers


def layer_arguments(device, dtype=torch.float32):
    return [
        integers(*shape, device=device, dtype=dtype).requires_grad_() for shape in ((24, 16), (8, 16), (8,))
    ]


def result_and_gradients(function, given):
    result = function(*given)
    return result, *torch.autograd.grad(result, given, result.detach().sign())


@pytest.mark.parametrize("autocast", [False, True])
def test_forward_and_backward(device, autocast):
    given = layer_arguments(device)
    layer = torch.autocast(torch.device(device).type, torch.bfloat16, autocast)(functional.linear)
    expected = result_and_gradients(layer, given)
    with backend.enable(always=True, strict=True, verify=True):
        results = result_and_gradients(layer, given)
    assert backend.stats().taken == {"addmm": 1, "mm": 2}
    for pair in zip(results, expected, strict=True):
        assert_same(*pair)


def test_vmap_and_einsum_arrive_as_bmm(device):
    a, b = integers(3, 8, 16, device=device), integers(3, 16, 24, device=device)
    assert_taken("bmm", lambda: torch.vmap(torch.mm)(a, b))
    assert_taken("bmm", lambda: torch.einsum("bik,bkj->bij", a, b))


def test_results_are_ordinary_tensors_in_every_mode(device):
    a = integers(8, 8, device=device)
    with backend.enable(always=True, strict=True):
        assert not (a @ a).is_inference()
        with torch.inference_mode():
            assert (a @ a).is_inference()
        with torch.device("meta"):
            assert (a @ a).device == a.device
        assert (a @ a).resize_(1000).shape == (1000,)


def test_deterministic_mode_gives_the_same_bits(device):
    a, b = (torch.randn(shape, device=device).bfloat16() for shape in ((64, 32768), (32768, 64)))
    torch.use_deterministic_algorithms(True)
    try:
        with backend.enable(always=True, strict=True):
            first = a @ b
            assert all(torch.equal(a @ b, first) for _ in range(5))
    finally:
        torch.use_deterministic_algorithms(False)


def test_compiled_code_calls_the_back_end(device):
    given = layer_arguments(device)

    # Only products, so that Inductor has no kernel of its own to build.
    def two_layers(x, weight, bias):
        return functional.linear(x, weight, bias) @ weight

    with torch.no_grad():
        expected = two_layers(*given)
        with backend.enable(always=True, strict=True):
            result = torch.compile(two_layers, fullgraph=True)(*given)
    assert backend.stats().taken == {"addmm": 1, "mm": 1}
    assert_same(result, expected)


@pytest.mark.filterwarnings("error:Dynamo does not know how to trace")
def test_the_back_end_is_not_compiled_where_compiled_code_falls_back_to_eager(device):
    def powers(x):
        for _ in range(2):
            x = x @ x
            # A break inside a loop makes Dynamo run the whole function eagerly.
            torch._dynamo.graph_break()
        return x

    a, graphs = integers(8, 8, device=device), []
    expected = powers(a)
    compiled = torch.compile(powers, backend=lambda graph, _: graphs.append(graph) or graph)
    with backend.enable(always=True, strict=True, verify=True):
        assert_same(compiled(a), expected)
    assert backend.stats().taken == {"mm": 2}
    assert not graphs


def test_threads_share_the_back_end_and_lose_no_count(device):
    pairs = [
        (integers(8 + 8 * index, 16, device=device), integers(16, 8, device=device)) for index in range(4)
    ]
    expected = [a @ b for a, b in pairs]

    def repeat(pair, wanted):
        return all(torch.equal(torch.mm(*pair), wanted) for _ in range(200))

    with backend.enable(always=True, strict=True), ThreadPoolExecutor(len(pairs)) as pool:
        assert all(pool.map(repeat, pairs, expected))
    assert backend.stats().taken == {"mm": 800}


@pytest.fixture
def needing_workspace(cuda):
    a, b = (integers(*shape, device=cuda, dtype=torch.bfloat16) for shape in ((64, 1001), (1001, 64)))
    assert tw.explain(tw.gemm, a, b).workspace > 0
    return a, b


def test_workspace_comes_from_pytorchs_allocator(needing_workspace):
    with backend.enable(always=True, strict=True):
        before = torch.cuda.memory_stats()["allocation.all.allocated"]
        torch.mm(*needing_workspace)
        assert torch.cuda.memory_stats()["allocation.all.allocated"] == before + 2


def test_work_follows_the_current_stream(needing_workspace):
    a, b = needing_workspace
    expected = a.double() @ b.double()
    results = {}
    with backend.enable(always=True, strict=True):
        torch.mm(a, b)
        for factor in (1, 2, -1):
            late = torch.zeros_like(a)
            torch.cuda.synchronize()
            with torch.cuda.stream(torch.cuda.Stream()):
                torch.cuda._sleep(50_000_000)
                results[factor] = late, torch.mm(torch.mul(a, factor, out=late), b)
        torch.cuda.synchronize()
    for factor, (_, result) in results.items():
        assert torch.equal(result, (factor * expected).bfloat16())


def test_a_graph_replays_on_new_values(needing_workspace):
    a, b = needing_workspace
    graph = torch.cuda.CUDAGraph()
    with backend.enable(always=True, strict=True), torch.cuda.graph(graph):
        result = torch.mm(a, b)
    assert backend.stats().taken == {"mm": 1}
    for _ in range(2):
        a.copy_(integers(*a.shape))
        graph.replay()
        assert torch.equal(result, (a.double() @ b.double()).bfloat16())


@pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")
def test_verify_says_that_it_cannot_be_captured(needing_workspace):
    with backend.enable(always=True, verify=True), torch.cuda.graph(torch.cuda.CUDAGraph()):  # noqa: SIM117
        with pytest.raises(tw.Error, match="CUDA graph"):
            torch.mm(*needing_workspace)
