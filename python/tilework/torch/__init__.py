"""Back ends for PyTorch.

`enable()` sends an unchanged model's products and convolutions to tilework, one by one.
`torch.compile(model, backend="tilework")` also fuses the work around them.
"""

from torch._dynamo.backends import registry as _registry

from tilework import _torch_backend
from tilework.torch._dispatch import Declined
from tilework.torch._reports import reports
from tilework.torch._statistics import Stats, reset_stats, stats
from tilework.torch._switch import disable, enable
from tilework.torch._verification import Mismatch

__all__ = ["Declined", "Mismatch", "Stats", "disable", "enable", "reports", "reset_stats", "stats"]

# An installed package has an entry point, through which PyTorch may have found it already.
if "tilework" not in _registry._COMPILER_FNS:
    _registry.register_backend(_torch_backend.backend, name="tilework")
