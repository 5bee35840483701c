"""Puts tilework's kernels into PyTorch's dispatcher, and takes them out again."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial

import torch

import tilework
from tilework._core import Router
from tilework.torch._dispatch import Kernel, Settings
from tilework.torch._rules.table import RULES, WITHOUT_OUT


def _overridable(name: str) -> Iterator[tuple[torch._ops.OpOverload, str]]:
    """The overloads and dispatch keys that this PyTorch has a kernel for. ROCm's key is "CUDA" too."""
    keys = ("CPU", "CUDA") if torch.backends.cuda.is_built() else ("CPU",)
    packet = getattr(torch.ops.aten, name, None)
    for form in ("default",) if name in WITHOUT_OUT else ("default", "out"):
        if overload := getattr(packet, form, None):
            for key in keys:
                if any(map(overload.has_kernel_for_dispatch_key, (key, "CompositeExplicitAutograd"))):
                    yield overload, key


def _present_kernel(overload: torch._ops.OpOverload, key: str) -> Callable[..., torch.Tensor]:
    # A device's kernel is the last in line, so its own key is all that is left of a call's. Asking the
    # dispatcher for them would make an object in every call.
    keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, key))
    return partial(torch.library.get_kernel(overload, key).call_boxed, keys)


class _Switch:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.settings: Settings | None = None
        self._library: torch.library.Library | None = None
        self._kernels: list[Kernel] = []

    def set(self, settings: Settings | None) -> Settings | None:
        """None is off. Returns what was set before."""
        with self._lock:
            if settings is None:
                self._remove()
            elif self._library is None:
                self._install(settings)
            elif settings != self.settings:
                for kernel in self._kernels:
                    kernel.configure(settings)
            previous, self.settings = self.settings, settings
            return previous

    def _install(self, settings: Settings) -> None:
        self._library = torch.library.Library("aten", "IMPL")
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
                for name, rule in RULES.items():
                    for overload, key in _overridable(name):
                        kernel = Kernel(name, rule, _present_kernel(overload, key), settings)
                        self._library.impl(overload, Router(kernel).run, key, allow_override=True)
                        self._kernels.append(kernel)
        except BaseException:
            self._remove()
            raise

    def _remove(self) -> None:
        if self._library is not None:
            self._library._destroy()
        self._library = None
        self._kernels = []


_switch = _Switch()


@dataclass(frozen=True)
class _Restorer(AbstractContextManager[None]):
    previous: Settings | None

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _switch.set(self.previous)


def check_device(device: str | None) -> None:
    if device is not None:
        with torch._subclasses.fake_tensor.unset_fake_temporarily():
            probe = torch.empty(1, 1, dtype=torch.float32, device="cpu")
            tilework.explain(tilework.gemm, probe, probe, device=device)


def device_for_host_tensors() -> str | None:
    """The one that `enable` has named, if any."""
    return None if (settings := _switch.settings) is None else settings.device


def enable(
    always: bool = False, *, strict: bool = False, verify: bool = False, device: str | None = None
) -> AbstractContextManager[None]:
    """Sends PyTorch's products, distances, convolutions and attention to tilework, in all threads.

    A later call replaces these settings. In a `with` statement, what held before is restored at its end.
    PyTorch's dispatcher must not change under a running operator, so no other thread may be in a product
    while the back end goes on or off.

    Args:
        always: Takes every call that tilework can do, even where PyTorch is known to be faster.
        strict: Raises `Declined` for a call that would go to PyTorch's own kernel.
        verify: Also runs PyTorch's kernel, and raises `Mismatch` at the first call whose result differs.
        device: Where products of CPU tensors run, such as "emu:gfx950". GPU tensors stay on their GPU.

    Raises:
        ValueError, Unsupported: `device` is no device's name, or that device is absent.
    """
    check_device(device)
    return _Restorer(_switch.set(Settings(always, strict, verify, device)))


def disable() -> None:
    """Gives PyTorch its own kernels back, however often `enable` was called. The counts stay."""
    _switch.set(None)
