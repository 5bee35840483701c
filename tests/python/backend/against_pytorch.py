"""Runs a function with and without the back end, and compares all that a caller could see."""

import re

import pytest
import torch

import tilework.torch as backend


def integers(*shape, device="cpu", dtype=torch.float32):
    """Their products are exact, so every kernel must give the same bits."""
    return torch.randint(-3, 4, shape).to(device, dtype)


def assert_same(result, expected):
    assert (result.dtype, result.stride(), result.device) == (
        expected.dtype,
        expected.stride(),
        expected.device,
    )
    if result.itemsize == 1:
        result, expected = result.float(), expected.float()
    torch.testing.assert_close(result, expected, rtol=0, atol=0, equal_nan=True)


def assert_taken(name, call, **settings):
    """The result is PyTorch's, both when the route is chosen and when it is remembered."""
    expected = call()
    backend.reset_stats()
    with backend.enable(always=True, strict=True, **settings):
        assert_same(call(), expected)
        assert_same(call(), expected)
    assert backend.stats().taken == {name: 2}
    with backend.enable(always=True, strict=True, verify=True, **settings):
        assert_same(call(), expected)


def assert_declined(name, reason, call):
    expected = call()
    backend.reset_stats()
    with backend.enable(always=True):
        assert_same(call(), expected)
    assert backend.stats().declined[name] == 1
    assert any(text.startswith(name) and reason in text for text in backend.stats().reasons)
    with backend.enable(always=True, strict=True), pytest.raises(backend.Declined, match=reason):
        call()


def assert_pytorch_raises(name, call):
    with pytest.raises((RuntimeError, IndexError, ValueError)) as expected:
        call()
    first_line = re.escape(str(expected.value).partition("\n")[0])
    for strict in (False, True):
        backend.reset_stats()
        with backend.enable(always=True, strict=strict), pytest.raises(expected.type, match=first_line):
            call()
        assert backend.stats().declined[name] == 1
        assert not backend.stats().taken
