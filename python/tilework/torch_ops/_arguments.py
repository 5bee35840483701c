"""Checks of the arguments of a call that PyTorch has to see. `torch.compile` traces this code."""

import operator
from collections.abc import Sequence
from typing import Any, NoReturn

import torch
from torch.autograd import forward_ad

from tilework import _terms

_SHORT_NAMES = {
    "f64": "float64",
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "e4m3fnuz": "float8_e4m3fnuz",
    "e5m2fnuz": "float8_e5m2fnuz",
    "i8": "int8",
    "u8": "uint8",
    "i32": "int32",
}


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


def count(operation: str, name: str, value: Any) -> Any:
    if isinstance(value, (bool, torch.Tensor)) or not (isinstance(value, int) or hasattr(value, "__index__")):
        raise TypeError(f"{operation}: {name} has type {type(value).__name__}; it must be an integer")
    if value < 0:
        raise ValueError(f"{operation}: {name} is {value}; it must not be negative")
    return value if isinstance(value, (int, torch.SymInt)) else operator.index(value)


def flag(operation: str, name: str, value: object) -> bool:
    if type(value).__name__ not in ("bool", "bool_"):
        raise TypeError(f"{operation}: {name} has type {type(value).__name__}; it must be True or False")
    return bool(value)


def check_texts(operation: str, **texts: object) -> None:
    for name, text in texts.items():
        if text is not None and not isinstance(text, str):
            raise TypeError(f"{operation}: {name} has type {type(text).__name__}; it must be a string")


def autocast(factor: torch.Tensor) -> torch.Tensor:
    device = factor.device.type
    if factor.dtype in (torch.float32, torch.float16, torch.bfloat16) and device in ("cpu", "cuda"):
        return factor.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else factor
    return factor


def epilogue(
    operation: str, formula: Any, operands: Any
) -> tuple[str | None, dict[str, torch.Tensor], dict[str, float]]:
    """The epilogue as text, and its tensors and numbers by name."""
    operands = {} if operands is None else operands
    if callable(formula):
        formula, operands = _terms.as_text(operation, formula, operands)
    elif formula is not None and not isinstance(formula, str):
        raise TypeError(
            f"{operation}: epilogue has type {type(formula).__name__}; it must be text or a function"
        )
    for name in operands:
        if not name.isidentifier():
            raise ValueError(f"epilogue: the operand '{name}' is given, but no text can name it")
    tensors = {
        name: tensor(operation, name, value)
        for name, value in operands.items()
        if not _terms.is_number(value)
    }
    return formula, tensors, {name: float(value) for name, value in operands.items() if name not in tensors}


def dtype(operation: str, spelling: object) -> torch.dtype | None:
    if spelling is None or isinstance(spelling, torch.dtype):
        return spelling
    if spelling is float:
        return torch.float64
    name = (spelling.__name__ if isinstance(spelling, type) else str(spelling)).removeprefix("torch.")
    found = getattr(torch, _SHORT_NAMES.get(name, name), None)
    if not isinstance(found, torch.dtype):
        raise ValueError(f"{operation}: out_dtype is {name!r}; it must be an element type, such as 'f32'")
    return found


def device_name(device: object) -> str | None:
    return None if device is None else str(getattr(device, "name", device))


def refuse_tangents(tensors: Sequence[torch.Tensor | None], operation: str = "gemm") -> None:
    """PyTorch would take the result's missing tangent for 0."""
    if forward_ad._current_level >= 0:
        for tensor in tensors:
            if tensor is not None and forward_ad.unpack_dual(tensor).tangent is not None:
                raise NotImplementedError(
                    f"{operation}: an input has a tangent, and there is no forward-mode derivative"
                )


def refuse_in_place(operation: str, culprit: str, output: str) -> NoReturn:
    raise ValueError(
        f"{operation}: {culprit} requires grad, and {output} is filled in place, which records no gradient; "
        f"leave {output} out, call it under torch.no_grad() or pass .detach()"
    )
