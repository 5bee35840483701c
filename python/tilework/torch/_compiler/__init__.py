"""The back end of `torch.compile`, which translates FX graphs to and from the rewriter's."""

from tilework import _requirements

_requirements.require(__name__, "torch")
