"""Keeps `torch.compile` out of the Python functions that PyTorch's dispatcher and autograd call."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

Function = TypeVar("Function", bound=Callable[..., Any])


def never_compiled(function: Function) -> Function:
    """Where compiled code falls back to eager, Dynamo would compile this function and all that it calls.

    The mark is on the function's code. Unlike `torch.compiler.disable`, it adds nothing to a call's time.
    """
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    return function
