"""A back end for PyTorch: `enable()` sends an unchanged model's products and convolutions to tilework."""

from tilework.torch._dispatch import Declined
from tilework.torch._statistics import Stats, reset_stats, stats
from tilework.torch._switch import disable, enable
from tilework.torch._verification import Mismatch

__all__ = ["Declined", "Mismatch", "Stats", "disable", "enable", "reset_stats", "stats"]
