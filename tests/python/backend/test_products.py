"""The floating-point products give what PyTorch gives, or are left to it."""

import math
from functools import partial

import pytest
import torch

import tilework.torch as backend

from .against_pytorch import assert_declined, assert_pytorch_raises, assert_same, assert_taken, integers

M, N, K = 24, 40, 16
#: The shapes of each operator's arguments. The first of three has the result's.
SHAPES = {
    "mm": [(M, K), (K, N)],
    "addmm": [(M, N), (M, K), (K, N)],
    "_addmm_activation": [(M, N), (M, K), (K, N)],
    "bmm": [(3, M, K), (3, K, N)],
    "baddbmm": [(3, M, N), (3, M, K), (3, K, N)],
    "mv": [(M, K), (K,)],
    "addmv": [(M,), (M, K), (K,)],
}
ADDING = ["addmm", "baddbmm", "addmv"]


def arguments(name, device, dtype=torch.bfloat16):
    return [integers(*shape, device=device, dtype=dtype) for shape in SHAPES[name]]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("name", SHAPES)
def test_each_operator_and_its_out_form(device, name, dtype):
    call = partial(getattr(torch, name), *arguments(name, device, dtype))
    assert_taken(name, call)
    like = call()
    assert_taken(name, lambda: call(out=torch.full_like(like, math.nan)))
    assert_taken(name, lambda: call(out=like.new_empty(0)))


@pytest.mark.parametrize("name", ADDING)
def test_in_place_forms_return_their_tensor_and_raise_its_version_once(device, name):
    c, a, b = arguments(name, device)
    assert_taken(f"{name}_", lambda: getattr(c.clone(), f"{name}_")(a, b, alpha=2, beta=-1))
    with backend.enable(always=True, strict=True):
        version = c._version
        assert getattr(c, f"{name}_")(a, b) is c
    assert c._version == version + 1


@pytest.mark.parametrize("name", ADDING)
def test_numbers_are_not_remembered_from_an_earlier_call(device, name):
    call = partial(getattr(torch, name), *arguments(name, device))
    numbers = [{"alpha": 2}, {"beta": 2}, {"alpha": 0.5}, {"alpha": -1, "beta": 0.5}, {}]
    expected = [call(**given) for given in numbers]
    with backend.enable(always=True, strict=True):
        for given, result in zip(numbers, expected, strict=True):
            assert_same(call(**given), result)


@pytest.mark.parametrize("name", ADDING)
def test_beta_of_zero_ignores_nan_and_alpha_of_zero_is_left_to_pytorch(device, name):
    c, a, b = arguments(name, device)
    assert_taken(name, lambda: getattr(torch, name)(c * math.nan, a, b, beta=0))
    assert_declined(name, "alpha is 0", lambda: getattr(torch, name)(c, a * math.nan, b, alpha=0))


@pytest.mark.parametrize("shape", [(), (1,), (N,), (1, N), (M, 1)])
def test_the_added_tensor_broadcasts(device, shape):
    _, a, b = arguments("addmm", device)
    assert_taken("addmm", partial(torch.addmm, integers(*shape, device=device, dtype=a.dtype), a, b))


def test_strided_factors_and_outputs(device):
    a, b = arguments("mm", device)
    wide = integers(2 * M, 3 * K + 1, device=device, dtype=a.dtype)
    for left in (a.T.contiguous().T, wide[::2, 1::3], a[:1].expand(M, K)):
        assert_taken("mm", partial(torch.mm, left, b))
    assert_taken("mm", lambda: torch.mm(a, b, out=a.new_zeros(N, M).T))


@pytest.mark.parametrize(("m", "n", "k"), [(0, 4, 4), (4, 0, 4), (4, 4, 0), (0, 0, 0), (1, 1, 1)])
def test_empty_and_single_extents(device, m, n, k):
    c, a, b = (integers(2, *shape, device=device) for shape in ((m, n), (m, k), (k, n)))
    assert_taken("mm", partial(torch.mm, a[0], b[0]))
    assert_taken("addmm", partial(torch.addmm, c[0], a[0], b[0], beta=2))
    assert_taken("baddbmm", partial(torch.baddbmm, c, a, b, beta=2))
    assert_taken("bmm", partial(torch.bmm, a[:0], b[:0]))
    assert_taken("mv", partial(torch.mv, a[0], integers(k, device=device)))


def test_gelu_is_the_kind_that_pytorch_has_on_the_device(device):
    c, a, b = arguments("addmm", device, torch.float32)
    for added in (c, c[0]):
        call = partial(torch._addmm_activation, added, a / 8, b, use_gelu=True)
        expected = call()
        with backend.enable(always=True, strict=True):
            # The two kinds differ by up to 5e-4.
            torch.testing.assert_close(call(), expected, rtol=2e-5, atol=2e-5)


def test_nan_passes_through_relu(device):
    c, a, b = arguments("addmm", device, torch.float32)
    a[3, 3] = math.nan
    assert_taken("_addmm_activation", partial(torch._addmm_activation, c, a, b))


def test_negated_views_and_zero_tensors(device):
    a, b = arguments("mm", device, torch.float32)
    zeros = torch._efficientzerotensor(a.shape, device=device)
    with backend.enable(always=True):
        results = [torch.mm(a, b), torch.mm(torch._neg_view(a), b), torch.mm(zeros, b)]
        torch.mm(a, b, out=torch._neg_view(negated := torch.empty_like(results[0])))
    for result, expected in zip([*results, negated], [a @ b, -a @ b, 0 * a @ b, -a @ b], strict=True):
        assert torch.equal(result, expected)


def test_complex_and_integer_types_go_to_pytorch():
    a, b = arguments("mm", "cpu", torch.float32)
    z, w = torch.complex(a, a.flip(0)), torch.complex(b, b.flip(0))
    assert_declined("mm", "the type is torch.complex64", lambda: z.conj() @ w)
    assert_declined("mm", "the type is torch.int8", lambda: (9 * a).char() @ (9 * b).char())


@pytest.mark.skipif(not hasattr(torch.Tensor, "has_names"), reason="this PyTorch has no named tensors")
@pytest.mark.filterwarnings("ignore:Named tensors")
def test_names_are_kept_or_refused_but_never_dropped(device):
    a, b = arguments("mm", device)
    named = a.refine_names("m", "k"), b.refine_names("k", "n")
    with backend.enable(always=True):
        assert torch.mm(a, b).names == (None, None)
        assert torch.matmul(*named).names == ("m", "n")
        # PyTorch lets no named tensor into a kernel that is registered from Python.
        with pytest.raises(RuntimeError, match="drop names"):
            torch.mm(*named)
    assert backend.stats().taken == {"mm": 2}


def test_out_may_be_the_added_tensor_but_not_a_factor(device):
    c, a, b = (integers(8, 8, device=device) for _ in range(3))
    assert_taken("addmm", lambda: torch.addmm(copy := c.clone(), a, b, out=copy))
    with backend.enable(always=True, strict=True):
        torch.mm(a, b, out=c)
        before = a.clone()
        with pytest.raises(backend.Declined, match="overlaps"):
            torch.mm(a, b, out=a)
    assert torch.equal(a, before)


def test_pytorch_warns_when_it_resizes_an_out_with_elements(device):
    a, b = arguments("mm", device)
    with backend.enable(always=True), pytest.warns(UserWarning, match="was resized"):
        result = torch.mm(a, b, out=a.new_empty(3))
    assert_same(result, a @ b)


BAD_CALLS = {
    "depths differ": ("mm", lambda c, a, b: torch.mm(a, a)),
    "types differ": ("mm", lambda c, a, b: torch.mm(a, b.half())),
    "a batch": ("mm", lambda c, a, b: torch.mm(a[None], b)),
    "a vector": ("mm", lambda c, a, b: torch.mm(a, b[:, 0])),
    "bool": ("mm", lambda c, a, b: torch.mm(a.bool(), b.bool())),
    "out's type": ("mm", lambda c, a, b: torch.mm(a, b, out=c.double())),
    "batches broadcast": ("bmm", lambda c, a, b: torch.bmm(a.expand(2, M, K), b[None])),
    "a matrix": ("mv", lambda c, a, b: torch.mv(a, b)),
    "c's type": ("addmm", lambda c, a, b: torch.addmm(c.half(), a, b)),
    "c's shape": ("addmm", lambda c, a, b: torch.addmm(c.T, a, b)),
    "c's rank": ("addmm", lambda c, a, b: torch.addmm(c[None], a, b)),
    "complex alpha": ("addmm", lambda c, a, b: torch.addmm(c, a, b, alpha=1j)),
    "huge alpha": ("addmm", lambda c, a, b: torch.addmm(c, a, b, alpha=1e300)),
    "broadcast in place": ("addmm_", lambda c, a, b: c[0].addmm_(a, b)),
}


@pytest.mark.parametrize("case", BAD_CALLS)
def test_errors_are_pytorchs_own(device, case):
    name, call = BAD_CALLS[case]
    assert_pytorch_raises(name, partial(call, *arguments("addmm", device, torch.float32)))


def test_tensors_on_two_devices_are_an_error(cuda):
    a, b = arguments("mm", cuda)
    assert_pytorch_raises("mm", lambda: torch.mm(a, b.cpu()))


@pytest.mark.parametrize("runs_on", ["emu:gfx942", "cuda"])
def test_tf32_follows_pytorchs_setting_from_call_to_call(request, runs_on):
    memory, named = (request.getfixturevalue("cuda"), None) if runs_on == "cuda" else ("cpu", runs_on)
    a, identity = torch.full((64, 64), 1 + 2**-16, device=memory), torch.eye(64, device=memory)
    with backend.enable(always=True, strict=True, verify=True, device=named):
        for allowed in (False, True, False):
            torch.backends.cuda.matmul.allow_tf32 = allowed
            assert torch.equal(a @ identity, a.round() if allowed else a)


@pytest.mark.parametrize("runs_on", ["emu:gfx942", "cuda"])
def test_tf32_stays_off_where_pytorch_turns_it_off(request, runs_on):
    memory, named = (request.getfixturevalue("cuda"), None) if runs_on == "cuda" else ("cpu", runs_on)
    a, identity = torch.randn(32, 32, device=memory) / 4, torch.eye(32, device=memory)
    exponential = torch.linalg.matrix_exp(a.double())
    torch.backends.cuda.matmul.allow_tf32 = True
    with backend.enable(always=True, strict=True, device=named):
        assert not torch.equal(a @ identity, a)
        assert torch.equal(a @ identity[0], a[:, 0])
        assert torch.equal(torch.addmv(a[0], a, identity[0], beta=0), a[:, 0])
        # With TF32 the error is about 5e-3.
        torch.testing.assert_close(torch.linalg.matrix_exp(a).double(), exponential, rtol=0, atol=5e-5)
        assert not torch.equal(a @ identity, a)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    ("runs_on", "size"),
    [(target, size) for target in ("emu:gfx950", "emu:gfx1100") for size in (128, 512)]
    + [("cuda", size) for size in (128, 512, 1024, 4096)],
)
def test_16_bit_mm_is_right_on_gpus(request, runs_on, size, dtype):
    memory, named = (request.getfixturevalue("cuda"), None) if runs_on == "cuda" else ("cpu", runs_on)
    a, b = (torch.randn(size, size, device=memory).to(dtype) for _ in range(2))
    expected = a.double() @ b.double()
    with backend.enable(always=True, strict=True, device=named):
        result = torch.mm(a, b)
    assert backend.stats().taken == {"mm": 1}
    # One rounding, of an f32 sum of `size` terms whose partial sums are about √size.
    torch.testing.assert_close(result.double(), expected, rtol=torch.finfo(dtype).eps, atol=size * 2**-20)
