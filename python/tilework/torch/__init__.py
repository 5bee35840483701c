"""Back ends for PyTorch.

`enable()` sends an unchanged model's products and convolutions to tilework, one by one.
`torch.compile(model, backend="tilework")` also fuses the work around them.
"""

# ruff: noqa: E402
from tilework import _requirements

_requirements.require(__name__, "torch")

from tilework.torch import _backend
from tilework.torch._dispatch import Declined
from tilework.torch._reports import reports
from tilework.torch._statistics import Stats, reset_stats, stats
from tilework.torch._switch import disable, enable
from tilework.torch._verification import Mismatch

__all__ = ["Declined", "Mismatch", "Stats", "disable", "enable", "reports", "reset_stats", "stats"]

_backend.register()
