"""The functions that an epilogue may call, in Python because `torch.compile` cannot enter the extension."""

from typing import Protocol, SupportsFloat, TypeAlias, cast

from tilework import _core, _terms
from tilework._core import Expression

Value: TypeAlias = Expression | SupportsFloat


class _Unary(Protocol):
    def __call__(self, x: Value) -> Expression: ...


def _apply(name: str, *arguments: Value) -> Expression:
    for argument in arguments:
        if type(argument) is Expression:
            expression: Expression = getattr(_core, name)(*arguments)
            return expression
    # A term has an expression's operators, and the extension takes one in an expression's place.
    return cast(Expression, _terms.call(name, arguments))


def _unary(name: str) -> _Unary:
    def function(x: Value) -> Expression:
        return _apply(name, x)

    function.__name__ = function.__qualname__ = name
    return function


abs = _unary("abs")
exp = _unary("exp")
log = _unary("log")
sqrt = _unary("sqrt")
rsqrt = _unary("rsqrt")
erf = _unary("erf")
relu = _unary("relu")
gelu = _unary("gelu")
gelu_tanh = _unary("gelu_tanh")
silu = _unary("silu")
sigmoid = _unary("sigmoid")
tanh = _unary("tanh")
relu_grad = _unary("relu_grad")
gelu_grad = _unary("gelu_grad")
gelu_tanh_grad = _unary("gelu_tanh_grad")
silu_grad = _unary("silu_grad")
sigmoid_grad = _unary("sigmoid_grad")
tanh_grad = _unary("tanh_grad")


def min(x: Value, y: Value) -> Expression:
    return _apply("min", x, y)


def max(x: Value, y: Value) -> Expression:
    return _apply("max", x, y)


def clamp(x: Value, low: Value, high: Value) -> Expression:
    return _apply("clamp", x, low, high)
