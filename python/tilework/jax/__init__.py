"""A back end for JAX: `fuse(f)` runs f's products and the work around them as tilework's calls."""

# ruff: noqa: E402
from tilework import _requirements

_requirements.require(__name__, "jax")

from tilework.jax._interface import fuse, report

__all__ = ["fuse", "report"]
