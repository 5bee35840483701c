"""For each of PyTorch's operators that `enable` takes over, the rule that makes a job of a call."""
