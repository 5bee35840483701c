"""What a run was made with: the commit and the libraries' versions."""

import platform
import re
import subprocess
from contextlib import suppress
from datetime import date
from importlib import metadata
from pathlib import Path

import numpy as np
import threadpoolctl
import torch

import tilework as tw


def commit() -> str:
    """The checkout's commit, marked if files have changed since."""
    command = ["git", "describe", "--always", "--dirty", "--exclude=*"]
    try:
        described = subprocess.run(
            command, cwd=Path(__file__).parent, capture_output=True, check=True, text=True
        )
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
    return described.stdout.strip()


def heading(given_commit: str | None, device: str, device_type: str) -> dict[str, object]:
    """What a saved run starts with."""
    return {
        "commit": given_commit or commit(),
        "date": str(date.today()),
        "device": device,
        "versions": versions({device_type}),
    }


def versions(device_types: set[str]) -> dict[str, str]:
    found = {
        "tilework": tw.__version__,
        "Python": platform.python_version(),
        "PyTorch": str(torch.__version__),
    }
    if "cuda" in device_types:
        found["CUDA"] = str(torch.version.cuda)
        found["cuDNN"] = str(torch.backends.cudnn.version())
    if "cpu" in device_types:
        found["NumPy"] = np.__version__
        for name, pattern in (("MKL", r"Math Kernel Library Version ([\d.]+)"), ("oneDNN", r"DNN v([\d.]+)")):
            if match := re.search(pattern, torch.__config__.show()):
                found[name] = match[1]
        for pool in threadpoolctl.threadpool_info():
            if pool["internal_api"] == "openblas":
                found["OpenBLAS"] = f"{pool['version']} ({pool['architecture']} kernels)"
        with suppress(metadata.PackageNotFoundError):
            found["faiss"] = metadata.version("faiss-cpu")
    return found
