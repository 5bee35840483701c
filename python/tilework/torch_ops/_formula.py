"""Reads an epilogue that the library has accepted into steps, and differentiates them in reverse."""

import functools
import re
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from tilework.torch_ops._derivatives import ACTIVATIONS, OPERATIONS, through_activation

_TOKEN = re.compile(r"[A-Za-z_]\w*|[0-9.]+(?:[eE][-+]?[0-9]+)?|\S")
_LEVELS = (("+", "-"), ("*", "/"))


class Step(NamedTuple):
    #: A key of OPERATIONS. Without arguments, it is a name or a number.
    text: str
    #: Earlier steps.
    arguments: tuple[int, ...] = ()


@functools.lru_cache(maxsize=256)
def parse(text: str) -> tuple[Step, ...]:
    """The last step is the result."""
    tokens = ["", *reversed(_TOKEN.findall(text))]
    steps: list[Step] = []

    def add(step: str, *arguments: int) -> int:
        steps.append(Step(step, arguments))
        return len(steps) - 1

    def chain(level: int = 0) -> int:
        if level == len(_LEVELS):
            return factor()
        result = chain(level + 1)
        while tokens[-1] in _LEVELS[level]:
            result = add(tokens.pop(), result, chain(level + 1))
        return result

    def up_to_parenthesis() -> list[int]:
        arguments = [chain()]
        while tokens.pop() == ",":
            arguments.append(chain())
        return arguments

    def factor() -> int:
        token = tokens.pop()
        if token in ("+", "-"):
            return factor() if token == "+" else add("negate", factor())
        if token == "(":
            return up_to_parenthesis()[0]
        if tokens[-1] == "(":
            tokens.pop()
            return add(token, *up_to_parenthesis())
        return add(token)

    chain()
    return tuple(steps)


class Formula:
    """An epilogue with its operands. It computes only the values that the wanted gradients depend on."""

    def __init__(
        self, text: str, leaf: Callable[[str], Tensor], preactivation: Tensor | None, dtype: torch.dtype
    ) -> None:
        self._steps = parse(text)
        self._leaf = leaf
        self._dtype = dtype
        self._preactivation = preactivation
        self._values: dict[int, Tensor] = {}
        arguments = [step.arguments[0] for step in self._steps if step.arguments and step.text in ACTIVATIONS]
        self._kept_step = None if preactivation is None else arguments[0]

    def gradients(
        self, of_result: Tensor, of_preactivation: Tensor | None, wanted: Collection[str]
    ) -> Mapping[str, Tensor]:
        """For each wanted name that the text has, a gradient of the result's shape."""
        leads_to_wanted: list[bool] = []
        for step in self._steps:
            depends = any(leads_to_wanted[argument] for argument in step.arguments)
            leads_to_wanted.append(depends if step.arguments else step.text in wanted)
        # The steps form a tree, so each has one user.
        pending = {len(self._steps) - 1: of_result} if leads_to_wanted[-1] else {}
        totals: dict[str, Tensor] = {}
        while pending:
            index, gradient = pending.popitem()
            if index == self._kept_step and of_preactivation is not None:
                gradient = gradient + of_preactivation
            step = self._steps[index]
            if not step.arguments:
                totals[step.text] = totals[step.text] + gradient if step.text in totals else gradient
            for position, argument in enumerate(step.arguments):
                if leads_to_wanted[argument]:
                    pending[argument] = self._backward(step, position, gradient)
        return totals

    def _backward(self, step: Step, position: int, gradient: Tensor) -> Tensor:
        if self._preactivation is not None and step.text in ACTIVATIONS:
            # In its stored type, which spares a pass.
            return through_activation(step.text, gradient, self._preactivation)
        return OPERATIONS[step.text].backward[position](gradient, lambda at: self._value(step.arguments[at]))

    def _value(self, index: int) -> Tensor:
        if index not in self._values:
            step = self._steps[index]
            if index == self._kept_step and self._preactivation is not None:
                value = self._preactivation
            elif step.arguments:
                value = OPERATIONS[step.text].value(*map(self._value, step.arguments))
            else:
                value = self._leaf(step.text)
            self._values[index] = value.to(self._dtype)
        return self._values[index]
