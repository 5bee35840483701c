"""Checks of the arguments of a call that PyTorch has to see. `torch.compile` traces this code."""

from typing import Any, NoReturn

import torch

from tilework import _terms


def tensor(operation: str, name: str, value: object) -> torch.Tensor:
    if not isinstance(value, torch.Tensor):
        raise TypeError(
            f"{operation}: {name} has type {type(value).__name__}; it must be a PyTorch tensor, since "
            "PyTorch differentiates, casts or traces this call"
        )
    return value


def optional(operation: str, name: str, value: object) -> torch.Tensor | None:
    return None if value is None else tensor(operation, name, value)


def number(operation: str, name: str, value: Any) -> float:
    if not _terms.is_number(value):
        raise TypeError(f"{operation}: {name} has type {type(value).__name__}; it must be a real number")
    return float(value)


def device_name(device: object) -> str | None:
    return None if device is None else str(getattr(device, "name", device))


def refuse_in_place(operation: str, culprit: str, output: str) -> NoReturn:
    raise ValueError(
        f"{operation}: {culprit} requires grad, and {output} is filled in place, which records no gradient; "
        f"leave {output} out, call it under torch.no_grad() or pass .detach()"
    )
