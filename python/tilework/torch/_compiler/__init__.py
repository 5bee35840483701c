"""The back end of `torch.compile`, which translates FX graphs to and from the rewriter's."""
