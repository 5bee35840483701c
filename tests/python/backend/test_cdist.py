"""`torch.cdist` through the back end."""

import math

import pytest
import torch

import tilework.torch as backend
from tilework.torch._rules import distances

from .against_pytorch import assert_pytorch_raises, assert_taken, integers

PRODUCT, NO_PRODUCT = "use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist"
USUAL = "use_mm_for_euclid_dist_if_necessary"


def exact(x, y, p=2):
    return torch.linalg.vector_norm(x.double()[..., None, :] - y.double()[..., None, :, :], p, dim=-1)


@pytest.mark.parametrize(
    ("rows", "p", "mode", "name"),
    [
        (25, 2, USUAL, "_cdist_forward"),
        (26, 2, USUAL, "_euclidean_dist"),
        (3, 2, PRODUCT, "_euclidean_dist"),
        (40, 2, NO_PRODUCT, "_cdist_forward"),
        *[(40, p, USUAL, "_cdist_forward") for p in (0, 0.5, 1, 3, 10, math.inf)],
    ],
)
def test_each_power_and_mode_is_taken_with_its_gradient(device, rows, p, mode, name):
    x, y = (torch.randn(count, 19, device=device, requires_grad=True) for count in (rows, 7))
    weights = torch.randn(rows, 7, device=device)
    with backend.enable(always=True, strict=True, verify=True):
        result = torch.cdist(x, y, p, mode)
        assert backend.stats().taken == {name: 1}
        gradients = torch.autograd.grad(result, (x, y), weights)
    torch.testing.assert_close(result, exact(x, y, p).float(), rtol=1e-5, atol=0)
    expected = torch.autograd.grad(torch.cdist(x.double(), y.double(), p), (x, y), weights.double())
    for gradient, wanted in zip(gradients, expected, strict=True):
        torch.testing.assert_close(gradient, wanted, rtol=0, atol=1e-4 * wanted.abs().max().item())


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((2, 3, 5, 4), (6, 4)),
        ((5, 4), (3, 6, 4)),
        ((2, 1, 5, 4), (3, 6, 4)),
        ((5, 4), (1, 1, 6, 4)),
        ((0, 4), (6, 4)),
        ((5, 4), (2, 0, 4)),
        ((0, 5, 4), (1, 6, 4)),
        ((5, 0), (6, 0)),
    ],
)
@pytest.mark.parametrize("p", [0, 1])
def test_batches_broadcast_and_may_be_empty(device, left, right, p):
    x, y = integers(*left, device=device), integers(*right, device=device).mT.contiguous().mT
    assert_taken("_cdist_forward", lambda: torch.cdist(x, y, p))


@pytest.mark.parametrize("mode", [PRODUCT, NO_PRODUCT])
def test_close_points_do_not_cancel_and_verification_knows_that_pytorchs_do(device, mode):
    x, y = torch.tensor([[512695.0]], device=device), torch.tensor([[512804.0]], device=device)
    assert torch.cdist(x, y, compute_mode=PRODUCT).item() != 109
    with backend.enable(always=True, strict=True, verify=True):
        assert torch.cdist(x, y, compute_mode=mode).item() == 109


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 30), (1, 1000), (1e-3, 0)])
def test_verification_passes_wherever_the_points_are(device, dtype, scale, offset):
    x = (torch.randn(2, 40, 70) * scale + offset).to(device, dtype)
    with backend.enable(always=True, strict=True, verify=True):
        result = torch.cdist(x, x)
    assert result.dtype == dtype
    rtol = 1e-9 if dtype == torch.float64 else 1e-3 + torch.finfo(dtype).eps
    torch.testing.assert_close(result.double(), exact(x, x), rtol=rtol, atol=0)


def test_without_a_product_all_digits_are_right(device):
    x = torch.randn(40, 8, device=device) + 10
    with backend.enable(always=True, strict=True):
        result = torch.cdist(x, x, compute_mode=NO_PRODUCT)
    torch.testing.assert_close(result.double(), exact(x, x), rtol=8 * 2**-24, atol=0)


@pytest.mark.parametrize(("p", "mode"), [(2, PRODUCT), (2, NO_PRODUCT), (0, USUAL), (3, USUAL)])
def test_verification_finds_a_small_error(monkeypatch, p, mode):
    fill = distances._fill

    def spoilt_fill(*arguments):
        fill(*arguments)
        arguments[-1][1, 2] *= 1.0001

    monkeypatch.setattr(distances, "_fill", spoilt_fill)
    with (
        backend.enable(always=True, verify=True),
        pytest.raises(backend.Mismatch, match=r"1 of 20 .*\(1, 2\)"),
    ):
        torch.cdist(torch.randn(4, 16), torch.randn(5, 16), p, mode)


@pytest.mark.parametrize("p", [0, 1, 2, 3, math.inf])
def test_nan_and_infinity_are_passed_on(device, p):
    x = torch.tensor([[0, 1], [math.nan, 1], [math.inf, 1]], device=device)
    far = 1 if p == 0 else math.inf
    expected = torch.tensor([[0, math.nan, far], [math.nan] * 3, [far, math.nan, math.nan]], device=device)
    with backend.enable(always=True, strict=True, verify=True):
        torch.testing.assert_close(torch.cdist(x, x, p), expected, equal_nan=True)


def test_the_out_form_is_taken():
    x = integers(5, 4)
    assert_taken(
        "_cdist_forward", lambda: torch.ops.aten._cdist_forward.out(x, x, 1, None, out=torch.empty(0))
    )


@pytest.mark.parametrize(
    ("x", "y", "p"),
    [
        (torch.ones(2, 3), torch.ones(2, 3), -1),
        (torch.ones(2, 3), torch.ones(2, 3).double(), 1),
        (torch.ones(2, 3).long(), torch.ones(2, 3).long(), 1),
        (torch.ones(2, 3).half(), torch.ones(2, 3).half(), 1),
        (torch.ones(2, 2, 3), torch.ones(3, 2, 3), 1),
    ],
)
def test_wrong_arguments_raise_pytorchs_error(x, y, p):
    assert_pytorch_raises("_cdist_forward", lambda: torch.cdist(x, y, p))


def test_by_default_a_batch_of_small_matrices_stays_with_pytorch():
    small, large = torch.randn(50, 4, 8), torch.randn(2, 300, 64)
    with backend.enable():
        torch.cdist(small, small, 1)
        torch.cdist(large, large, 1)
    assert backend.stats().taken == backend.stats().declined == {"_cdist_forward": 1}
