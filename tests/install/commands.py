"""Runs commands as a user would, who knows nothing of this checkout's build."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
#: How the output of examples/fused_gemm.cpp ends.
EXAMPLES_RESULT = "y = [[10, 21], [30, 50]]\n"


def run(*command, cwd, **variables):
    environment = {name: os.environ[name] for name in os.environ.keys() - {"PYTHONPATH", "TILEWORK_NVRTC"}}
    environment |= {name: str(value) for name, value in variables.items()}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
