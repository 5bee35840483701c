"""A back end for JAX: `fuse(f)` runs f's products and the work around them as tilework's calls."""

from tilework.jax._interface import fuse, report

__all__ = ["fuse", "report"]
