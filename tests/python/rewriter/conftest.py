"""Every buffer that a fused call gets starts poisoned."""

import pytest
import torch

from tilework.torch import reports
from tilework.torch._compiler import fused_calls

STALE = -2.4e38


@pytest.fixture(autouse=True)
def _poisoned_buffers(monkeypatch):
    allocate = fused_calls.allocate

    def poisoned(*arguments):
        outputs = allocate(*arguments)
        for x in outputs:
            if x.dtype in (torch.float64, torch.float32, torch.bfloat16):
                x.fill_(STALE)
            else:
                x.as_strided((x.numel(),), (1,)).view(torch.uint8).fill_(0x7B)
        return outputs

    monkeypatch.setattr(fused_calls, "allocate", poisoned)
    reports(clear=True)
    torch._dynamo.reset()
