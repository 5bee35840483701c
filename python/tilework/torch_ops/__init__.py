"""Importing this registers the operators of `torch.ops.tilework`, which a saved graph may need.

`tilework.gemm` and the other functions import it when PyTorch first has to see a call. In each operator's
folder, `calls` turns the function's arguments into the operator's, and `operators` registers that.
"""

# ruff: noqa: E402
from tilework import _requirements

_requirements.require(__name__, "torch")

from tilework.torch_ops import _calls  # noqa: F401

__all__: list[str] = []
