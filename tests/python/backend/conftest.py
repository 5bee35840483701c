"""Every test starts with the back end off and its counts at 0."""

import pytest
import torch

import tilework.torch as backend


@pytest.fixture(autouse=True)
def _fresh_backend():
    backend.reset_stats()
    yield
    backend.disable()
    torch.backends.cuda.matmul.allow_tf32 = False
