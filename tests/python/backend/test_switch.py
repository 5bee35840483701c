"""`enable`, `disable`, the counts, the default policy and `verify`."""

import gc
import math
import operator
import sys
import weakref
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest
import torch

import tilework as tw
import tilework.torch as backend
from tilework.torch import _dispatch, _policy
from tilework.torch._job import Work
from tilework.torch._rules.table import RULES

from .against_pytorch import integers


def is_taken(dtype=torch.float32, device="cpu", size=8):
    before = backend.stats().taken["mm"]
    torch.mm(*torch.ones(2, size, size, dtype=dtype, device=device))
    return backend.stats().taken["mm"] == before + 1


@pytest.mark.filterwarnings("error")
def test_one_disable_undoes_any_number_of_enables():
    kernels = torch._C._dispatch_dump("aten::mm")
    assert not is_taken()
    backend.enable()
    backend.enable()
    assert is_taken()
    backend.disable()
    backend.disable()
    assert not is_taken()
    assert torch._C._dispatch_dump("aten::mm") == kernels


def test_misaligned_tensors_share_one_reason():
    memory = bytearray(1024)
    with backend.enable(always=True):
        for offset in (1, 2, 7):
            a = torch.frombuffer(memory, dtype=torch.float32, count=4, offset=offset).view(2, 2)
            assert torch.mm(a, torch.ones(2, 2)).tolist() == [[0, 0], [0, 0]]
    assert list(backend.stats().reasons.values()) == [3]


def test_blocks_nest_and_restore_after_an_error():
    with backend.enable():
        with pytest.raises(backend.Declined), backend.enable(strict=True):
            is_taken(torch.int64)
        assert not is_taken(torch.int64)
        assert is_taken()
    assert not is_taken()


def test_a_bad_device_is_refused_at_once():
    with pytest.raises((ValueError, tw.Unsupported), match="gfx9999"):
        backend.enable(device="emu:gfx9999")
    assert not is_taken()


def test_a_named_device_is_the_one_that_runs():
    # gfx90a's matrix unit flushes 16-bit subnormals, and the CPU keeps them.
    a, identity = torch.full((16, 16), 2**-20, dtype=torch.float16), torch.eye(16, dtype=torch.float16)
    with backend.enable(strict=True):
        assert torch.equal(a @ identity, a)
        with backend.enable(strict=True, device="emu:gfx90a"):
            assert torch.equal(a @ identity, torch.zeros_like(a))


def test_a_route_chosen_while_the_settings_change_is_forgotten(monkeypatch):
    rule, devices = RULES["mm"], []

    def interrupted_rule(place, *args):
        devices.append(place.device)
        backend.enable()
        return rule(place, *args)

    monkeypatch.setitem(RULES, "mm", interrupted_rule)
    backend.enable(device="cpu")
    assert all(is_taken() for _ in range(3))
    assert devices == ["cpu", None]


def test_counts_are_copies_and_can_be_reset():
    with backend.enable():
        is_taken()
        earlier = backend.stats()
        is_taken()
        is_taken(torch.int64)
    assert (earlier.taken, earlier.declined) == ({"mm": 1}, {})
    assert backend.stats() == backend.Stats({"mm": 2}, {"mm": 1}, {"mm: the type is torch.int64": 1})
    assert str(backend.stats()) == "       2 taken     mm\n       1 declined  mm: the type is torch.int64"
    backend.reset_stats()
    assert str(backend.stats()) == "no calls"


def test_a_repeated_call_runs_no_python_and_is_counted(device):
    a, out = (integers(8, 8, device=device, dtype=torch.bfloat16) for _ in range(2))
    calls = [
        partial(torch.mm, a, a),
        partial(torch.addmm, a[0], a, a, out=out),
        partial(torch.mm, *[a.cfloat()] * 2),
    ]
    frames = []
    with backend.enable(always=True):
        expected = [call().clone() for call in calls]
        backend.reset_stats()
        sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame.f_code.co_name))
        try:
            results = list(map(operator.methodcaller("__call__"), calls))
        finally:
            sys.setprofile(None)
    # With several GPUs, the allocator first asks which is current.
    assert not frames or (a.is_cuda and torch.cuda.device_count() > 1)
    assert all(map(torch.equal, results, expected))
    assert (backend.stats().taken, backend.stats().declined) == ({"mm": 1, "addmm": 1}, {"mm": 1})


def test_a_repeated_call_may_have_other_addresses_and_alignments(device):
    memory = integers(256, device=device, dtype=torch.float16)
    matrices = [memory[start : start + 64].view(8, 8) for start in (0, 8, 1, 2, 4, 9, 16)]
    expected = [a @ a for a in matrices]
    with backend.enable(always=True, strict=True):
        assert all(torch.equal(a @ a, wanted) for a, wanted in zip(matrices, expected, strict=True))


def test_overlap_is_noticed_in_a_repeated_call_and_not_remembered(device):
    a, b, out = (integers(8, 8, device=device) for _ in range(3))
    with backend.enable(always=True, strict=True):
        torch.mm(a, b, out=out)
        with pytest.raises(backend.Declined, match="overlaps"):
            torch.mm(a, b, out=a)
        torch.mm(a, b, out=out)
    assert (backend.stats().taken, backend.stats().declined) == ({"mm": 2}, {"mm": 1})


@pytest.mark.filterwarnings("ignore:(?s).*Overriding a previously registered kernel")
def test_a_declined_call_reaches_another_librarys_kernel():
    own, seen = torch.library.get_kernel("aten::mm", "CPU"), []
    with torch.library._scoped_library("aten", "IMPL") as other:
        other.impl(
            "mm",
            lambda keys, a, b: seen.append(a.dtype) or own.call_boxed(keys, a, b),
            "CPU",
            with_keyset=True,
        )
        with backend.enable():
            assert [is_taken(dtype) for dtype in (torch.int64, torch.float32) * 2] == [False, True] * 2
    assert seen == [torch.int64] * 2


def test_by_default_large_f32_is_left_to_mkl_with_avx512(monkeypatch):
    monkeypatch.setattr(_policy, "_target_and_family", lambda memory: ("avx512", ""))
    monkeypatch.setattr(_policy, "_LARGE_ON_A_CPU", 16)
    with backend.enable():
        assert is_taken(size=15)
        assert is_taken(torch.bfloat16, size=16)
        assert not is_taken(size=16)
        with backend.enable(always=True):
            assert is_taken(size=16)
    assert backend.stats().reasons == {"mm: PyTorch is faster for large f32 and f64 with AVX-512": 1}


def test_by_default_wide_types_are_left_to_cublas(cuda):
    with backend.enable():
        assert not is_taken(torch.float32, cuda, size=1280)
        assert not is_taken(torch.float64, cuda)
        assert is_taken(torch.bfloat16, cuda) == (torch.cuda.get_device_capability() == (9, 0))


@pytest.mark.parametrize(
    ("matrices", "m", "n", "k", "taken"),
    [
        (1, 128, 3072, 768, True),
        (1, 1024, 3072, 768, False),
        (64, 128, 3072, 768, False),
        (1, 32, 2304, 768, True),
        (1, 32, 4096, 4096, False),
        (1, 1, 768, 768, True),
        (1, 3072, 1, 768, False),
    ],
)
def test_by_default_hopper_takes_f32_that_is_too_brief_to_decline(monkeypatch, matrices, m, n, k, taken):
    monkeypatch.setattr(_policy, "_target_and_family", lambda memory: ("sm_90a", "hopper"))
    place = SimpleNamespace(device=None, on_gpu=True, memory=None)
    work = Work(torch.float32, m, n, k, matrices=matrices)
    assert (_policy.why_pytorch_is_faster(place, work) is None) == taken


@pytest.mark.parametrize(
    ("family", "options", "taken"),
    [
        ("hopper", {}, True),
        ("hopper", {"by_cudnn": True}, False),
        ("hopper", {"has_mask": True}, False),
        ("ampere", {}, False),
    ],
)
def test_by_default_hopper_takes_the_attention_that_it_is_faster_for(monkeypatch, family, options, taken):
    monkeypatch.setattr(_policy, "_target_and_family", lambda memory: ("", family))
    place = SimpleNamespace(device=None, on_gpu=True, memory=None)
    work = _policy.AttentionWork(torch.bfloat16, 1024, 1024, 64, **options)
    assert (_policy.why_pytorch_is_faster(place, work) is None) == taken


def test_by_default_rocm_keeps_attention_and_gives_up_products(monkeypatch):
    monkeypatch.setattr(torch.version, "hip", "6.3")
    place = SimpleNamespace(device=None, on_gpu=True, memory=None)
    assert "AMD" in _policy.why_pytorch_is_faster(place, _policy.AttentionWork(torch.bfloat16, 64, 64, 64))
    assert _policy.why_pytorch_is_faster(place, Work(torch.bfloat16, 64, 64, 64)) is None


def test_by_default_hopper_takes_tf32_that_needs_no_repacking(cuda):
    if torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("needs a Hopper GPU")
    a = torch.ones(1280, 1280, device=cuda)
    with backend.enable():
        for allowed in (False, True, False):
            torch.backends.cuda.matmul.allow_tf32 = allowed
            backend.reset_stats()
            for left, right in [(a, a.T), (a, a), (a.T, a.T)] * 2:
                torch.mm(left, right)
            assert backend.stats().taken["mm"] == (2 if allowed else 0)


def test_remembered_routes_are_bounded_and_hold_no_tensor(monkeypatch):
    def jobs():
        gc.collect()
        return sum(type(thing) is _dispatch.Job for thing in gc.get_objects())

    # The tracebacks of earlier tests may hold some.
    before = jobs()
    monkeypatch.setattr(_dispatch, "MOST_ROUTES", 4)
    with backend.enable(strict=True):
        tensors = [torch.ones(4, 4) for _ in range(3)]
        references = [weakref.ref(tensor) for tensor in tensors]
        for alpha in range(1, 20):
            torch.addmm(*tensors, alpha=alpha, out=tensors[0])
            tensors[0].addmm_(*tensors[1:])
        del tensors
        gc.collect()
        assert not any(reference() is not None for reference in references)
        assert jobs() - before <= 6


def spoil_mm(monkeypatch, spoil):
    """From its second call on, our mm changes its result in place."""
    rule = RULES["mm"]

    def spoilt_rule(*args):
        job = rule(*args)

        def run(*args):
            result = job.run(*args)
            if backend.stats().taken["mm"] > 0:
                spoil(result)
            return result

        return replace(job, run=run)

    monkeypatch.setitem(RULES, "mm", spoilt_rule)


@pytest.mark.parametrize(
    ("dtype", "error"),
    [
        (torch.float64, 1e-9),
        (torch.float32, 0.02),
        (torch.float16, 0.5),
        (torch.bfloat16, 3),
        (torch.float32, math.nan),
        (torch.float32, math.inf),
    ],
)
def test_verify_names_the_first_call_and_element_that_differ(monkeypatch, dtype, error):
    spoil_mm(monkeypatch, lambda result: result[3, 5].add_(error))
    a, b = torch.randn(8, 256, dtype=dtype), torch.randn(256, 16, dtype=dtype)
    with backend.enable(verify=True):
        torch.mm(a, b)
        with pytest.raises(backend.Mismatch, match=r"\[256, 16\].*call 2 of mm: 1 of 128 .* at \(3, 5\)"):
            torch.mm(a, b)


def test_verify_notices_a_lost_nan(monkeypatch):
    spoil_mm(monkeypatch, torch.nan_to_num_)
    a = integers(8, 8)
    a[0, 0], a[1, 1] = math.nan, math.inf
    with backend.enable(verify=True):
        torch.mm(a, a)
        with pytest.raises(backend.Mismatch):
            torch.mm(a, a)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_verify_accepts_long_sums_of_any_sign(device, dtype):
    shape = (16, 20000)
    sparse = torch.randn(shape) * (torch.rand(shape) < 1e-3)
    with backend.enable(always=True, strict=True, verify=True):
        for values in (torch.randn(shape), torch.rand(shape), torch.full(shape, 0.1), sparse):
            a = values.to(device, dtype)
            torch.mm(a, a.flip(0).T)
            torch.mv(a, a[0])
    # PyTorch's mv calls addmv_, which must not be ours in a reference.
    assert backend.stats().taken == {"mm": 4, "mv": 4}


@pytest.mark.parametrize("operator", ["gemm", "grouped_gemm", "conv_backward_data", "pairwise_distance"])
def test_a_reason_names_neither_tileworks_operator_nor_an_address(operator):
    refusal = ValueError(f"{operator}: out at 0x7f3a10 overlaps a: copy it")
    assert _dispatch._as_reason(refusal) == "out at an address overlaps a: copy it"
