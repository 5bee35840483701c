"""Compiles XLA's handler for the installed jaxlib, once, and registers it."""

import ctypes
import os
import shlex
import subprocess
import tempfile
import threading
from functools import cache
from pathlib import Path

import jax

from tilework import _core

TARGET = "tilework_fused"
_lock = threading.Lock()


def _compile(library: Path) -> None:
    compiler = shlex.split(os.environ.get("TILEWORK_CXX", "c++"))
    source = Path(__file__).with_name("handler.cpp")
    command: list[str | Path] = [
        *compiler,
        "-std=c++17",
        "-shared",
        "-fPIC",
        "-w",
        "-isystem",
        jax.ffi.include_dir(),
        source,
        "-o",
        library,
    ]
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    except OSError as error:
        raise _core.Unsupported(
            f"tilework.jax needs a C++ compiler, such as TILEWORK_CXX names. {compiler[0]}: {error}"
        ) from None
    if done.returncode != 0:
        raise _core.Error(
            f"tilework.jax: its handler does not compile for JAX {jax.__version__}:\n{done.stderr[:4000]}"
        )


@cache
def _load() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory(prefix="tilework-") as folder:
        _compile(Path(folder, "handler.so"))
        library = ctypes.CDLL(str(Path(folder, "handler.so")))
    ctypes.c_void_p.in_dll(library, "tilework_entry").value = _core.xla_entry
    jax.ffi.register_ffi_target(TARGET, jax.ffi.pycapsule(library.tilework_on_cpu), platform="cpu")
    jax.ffi.register_ffi_target(TARGET, jax.ffi.pycapsule(library.tilework_on_cuda), platform="CUDA")
    return library


def register() -> None:
    with _lock:
        _load()
