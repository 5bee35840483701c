"""Turns an epilogue that is a function into text, for a graph to hold. `torch.compile` traces this code."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from tilework._core import Expression

#: How tightly a term's outermost operation binds.
_SUM, _PRODUCT, _FACTOR = range(3)


def is_number(value: object) -> bool:
    return isinstance(value, (int, float)) or (
        hasattr(value, "__float__") and not hasattr(value, "__dlpack__")
    )


class Term:
    """A formula's text with `{}` for each of its numbers, and the names of the operands that it reads."""

    # Makes NumPy's scalars leave arithmetic to the reflected methods.
    __array_ufunc__ = None

    def __init__(
        self, text: str, numbers: tuple[float, ...] = (), names: tuple[str, ...] = (), binding: int = _FACTOR
    ) -> None:
        self.text = text
        self.numbers = numbers
        self.names = names
        self.binding = binding

    def __str__(self) -> str:
        return self.text.format(*map(_literal, self.numbers))

    def __add__(self, other: object) -> Any:
        return _combine(self, "+", other, _SUM)

    def __radd__(self, other: object) -> Any:
        return _combine(other, "+", self, _SUM)

    def __sub__(self, other: object) -> Any:
        return _combine(self, "-", other, _SUM)

    def __rsub__(self, other: object) -> Any:
        return _combine(other, "-", self, _SUM)

    def __mul__(self, other: object) -> Any:
        return _combine(self, "*", other, _PRODUCT)

    def __rmul__(self, other: object) -> Any:
        return _combine(other, "*", self, _PRODUCT)

    def __truediv__(self, other: object) -> Any:
        return _combine(self, "/", other, _PRODUCT)

    def __rtruediv__(self, other: object) -> Any:
        return _combine(other, "/", self, _PRODUCT)

    def __neg__(self) -> "Term":
        return Term("-" + _enclosed(self, _FACTOR), self.numbers, self.names)

    def __abs__(self) -> "Term":
        return call("abs", (self,))

    def _refuse_branch(self, *_: object) -> NoReturn:
        raise TypeError(
            "epilogue: an expression has no value to compare or branch on; use tilework.min, max or clamp"
        )

    # Python's defaults would let a branch on the data take one side in silence.
    __bool__ = __eq__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse_branch
    __hash__ = object.__hash__


def _literal(number: float) -> str:
    if math.isnan(number):
        return "(0 / 0)"
    return f"({math.copysign(1, number)} / 0)" if math.isinf(number) else repr(number)


def _term(value: Any, context: str) -> Term:
    if isinstance(value, Term):
        return value
    if not is_number(value):
        raise TypeError(
            f"{context} has type {type(value).__name__}; it must be an expression or a number "
            "(arrays come in through operands=)"
        )
    return Term("{}", (float(value),))


def _enclosed(term: Term, binding: int) -> str:
    return term.text if term.binding >= binding else "(" + term.text + ")"


def _combine(left: object, symbol: str, right: object, binding: int) -> Any:
    if type(right) is Expression:
        return NotImplemented
    x, y = _term(left, "epilogue: a term"), _term(right, "epilogue: a term")
    text = f"{_enclosed(x, binding)} {symbol} {_enclosed(y, binding + 1)}"
    return Term(text, x.numbers + y.numbers, x.names + y.names, binding)


def call(function: str, arguments: Sequence[object]) -> Term:
    terms = [_term(argument, f"{function}: an argument") for argument in arguments]
    return Term(
        function + "(" + ", ".join([term.text for term in terms]) + ")",
        tuple([number for term in terms for number in term.numbers]),
        tuple([name for term in terms for name in term.names]),
    )


def as_text(
    operation: str, function: Callable[..., object], operands: Mapping[str, Any]
) -> tuple[str, dict[str, Any]]:
    """Returns the function's formula and its operands. Numbers become operands, and all get plain names."""
    if "acc" in operands:
        raise ValueError(f"{operation}: epilogue has an operand named acc, which is the product's name")
    plain = {name: name if _is_plain(name) else f"_operand{index}" for index, name in enumerate(operands)}
    parameters = {name: Term(plain[name], names=(name,)) for name in operands}
    result = _term(function(acc=Term("acc"), **parameters), f"{operation}: the epilogue's result")
    numbers = {f"_number{index}": number for index, number in enumerate(result.numbers)}
    used = {plain[name]: value for name, value in operands.items() if name in result.names}
    return result.text.format(*numbers), {**used, **numbers}


def _is_plain(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not name.startswith("_")
