"""Decides what becomes of a call: it runs as a job, or goes to PyTorch's own kernel."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tilework._core import Error, Multiplier, Shortcut, Unsupported, set_in_reference
from tilework.torch._job import Job, Jobs, Place, Refusal, require
from tilework.torch._policy import why_pytorch_is_faster
from tilework.torch._rules.table import Rule
from tilework.torch._statistics import declined, taken
from tilework.torch._verification import compare
from tilework.torch_ops._frames import never_compiled

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]

#: For each overload and kind of device. A program whose shapes or numbers never repeat would have no end.
MOST_ROUTES = 4096


class Declined(Unsupported):
    """With `strict=True`, a call would have gone to PyTorch's own kernel."""


@dataclass(frozen=True)
class Settings:
    always: bool
    strict: bool
    verify: bool
    device: str | None


@dataclass(frozen=True, slots=True)
class _Route:
    """What becomes of calls with one signature: they have a job, or else a reason."""

    job: Job | Jobs | None = None
    reason: str = ""
    #: Tells whether a setting of PyTorch that the route depends on has changed.
    is_stale: Callable[[], bool] | None = None
    #: With one, the `Router` serves the later calls by itself.
    shortcut: Shortcut | None = None


_UNREADABLE = _Route(reason="an argument has an unusual type")


@contextmanager
def _as_reference() -> Iterator[None]:
    set_in_reference(True)
    try:
        # Autocast has had its say. It would go on to widen the sums within PyTorch's kernel.
        with torch._C.DisableTorchFunction(), torch.no_grad(), torch._C._DisableAutocast():
            yield
    finally:
        set_in_reference(False)


def _tensors(args: Arguments, kwargs: Keywords) -> list[Tensor]:
    groups = (value if isinstance(value, list) else (value,) for value in (*args, *kwargs.values()))
    return [value for group in groups for value in group if isinstance(value, Tensor)]


def _common_memory(tensors: list[Tensor]) -> torch.device:
    require(not any(tensor.is_neg() for tensor in tensors), "a tensor is a negated view")
    memory = tensors[0].device
    # Attention keeps its random generator's state in host scalars.
    placed = [tensor for tensor in tensors if tensor.dim() > 0 or tensor.dtype != torch.int64]
    require(all(tensor.device == memory for tensor in placed), "the tensors are on different devices")
    require(all(tensor.data_ptr() or not tensor.numel() for tensor in tensors), "a tensor has no memory")
    return memory


def _as_reason(refusal: Exception) -> str:
    """Without the name of tilework's operator, and without addresses, which would give each call a count."""
    return re.sub(r"0x[0-9a-f]+", "an address", re.sub(r"^\w+: ", "", str(refusal)))


def _parts(job: Job | Jobs) -> tuple[Job | None, ...]:
    return job.parts if isinstance(job, Jobs) else (job,)


def _staleness(place: Place, job: Job | Jobs) -> Callable[[], bool] | None:
    if read := job.settings:
        settings = read()
        return never_compiled(lambda: read() != settings)
    precision = job.work.f32_precision if isinstance(job, Job) else None
    return None if precision is None else never_compiled(lambda: place.f32_precision() != precision)


class Kernel:
    """Stands in for one overload's kernel on one kind of device. PyTorch calls it through a `Router`."""

    def __init__(self, name: str, rule: Rule, original: Callable[..., Tensor], settings: Settings) -> None:
        self._name = name
        self._rule = rule
        self.original = original
        self.configure(settings)

    def configure(self, settings: Settings) -> None:
        self._settings = settings
        self.routes: dict[bytes | None, _Route] = {}

    @never_compiled
    def call(self, signature: bytes | None, args: Arguments, kwargs: Keywords) -> Any:
        """The signature is all of the arguments but the tensors' addresses and contents."""
        # If another thread changes the settings meanwhile, a route for the old ones stays in the old table.
        routes = self.routes
        route = routes.get(signature)
        if route is None or (route.is_stale and route.is_stale()):
            if len(routes) > MOST_ROUTES:
                routes.clear()
            route = routes[signature] = _UNREADABLE if signature is None else self._choose(args, kwargs)

        job, reason = route.job, route.reason
        if job is not None:
            try:
                if self._settings.verify:
                    result = self._run_verified(job, args, kwargs)
                else:
                    result = job.run(*args, **kwargs)
            except (ValueError, Unsupported) as refusal:
                # The library refuses before it writes. Overlap is among its reasons, so none is remembered.
                reason = _as_reason(refusal)
            else:
                taken[self._name] += 1
                return result

        declined[self._name, reason] += 1
        if self._settings.strict:
            # If the arguments are wrong, PyTorch's error says more.
            self._reference(args, kwargs)
            raise Declined(f"{self._describe(args, kwargs)} is declined: {reason}")
        return self.original(*args, **kwargs)

    def _choose(self, args: Arguments, kwargs: Keywords) -> _Route:
        try:
            with torch._C.DisableTorchFunction():
                memory = _common_memory(_tensors(args, kwargs))
                place = Place(memory, self._settings.device if memory.type == "cpu" else None)
                job = self._rule(place, *args, **kwargs)
        except Refusal as refusal:
            return self._declining(str(refusal))
        is_stale = _staleness(place, job)
        for part in () if self._settings.always else _parts(job):
            if reason := part and why_pytorch_is_faster(place, part.work):
                return self._declining(reason, is_stale)
        is_direct = isinstance(job.run, Multiplier) and not self._settings.verify
        return _Route(
            job, "", is_stale, Shortcut(job.run, taken, self._name, is_stale) if is_direct else None
        )

    def _declining(self, reason: str, is_stale: Callable[[], bool] | None = None) -> _Route:
        shortcut = Shortcut(self.original, declined, (self._name, reason), is_stale)
        return _Route(None, reason, is_stale, None if self._settings.strict else shortcut)

    def _reference(self, args: Arguments, kwargs: Keywords) -> Any:
        """PyTorch's result, with the call's own outputs left as they are."""
        with _as_reference():
            if self._name.endswith("_"):
                args = (args[0].clone(), *args[1:])
            if "out" in kwargs:
                kwargs = kwargs | {"out": kwargs["out"].clone()}
            return self.original(*args, **kwargs)

    def _run_verified(self, job: Job | Jobs, args: Arguments, kwargs: Keywords) -> Any:
        if args[0].is_cuda and torch.cuda.is_current_stream_capturing():
            raise Error("verify=True reads each result, which cannot be done while a CUDA graph is captured")
        expected = self._reference(args, kwargs)
        with _as_reference():
            # These come first because the job may overwrite the added tensor.
            magnitudes: list[Any] = [
                part and part.magnitudes and part.magnitudes(*args, **kwargs) for part in _parts(job)
            ]
            result: Any = job.run(*args, **kwargs)
            call = f"{self._describe(args, kwargs)}, call {taken.get(self._name, 0) + 1} of {self._name}"
            if isinstance(job, Job) and job.verify:
                job.verify(call, result, expected, *args, **kwargs)
            elif isinstance(job, Job):
                compare(call, result, expected, job.work, *magnitudes[0])
            else:
                for index, part in enumerate(job.parts):
                    if part is not None:
                        compare(
                            f"{call}, result {index}",
                            result[index],
                            expected[index],
                            part.work,
                            *magnitudes[index],
                        )
        return result

    def _describe(self, args: Arguments, kwargs: Keywords) -> str:
        def show(value: object) -> str:
            if not isinstance(value, Tensor):
                return f"[{', '.join(map(show, value))}]" if isinstance(value, list) else str(value)
            layout = "" if value.is_contiguous() else f" with strides {value.stride()}"
            return f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}{layout}"

        shown = [*map(show, args), *(f"{name}={show(value)}" for name, value in kwargs.items())]
        return f"{self._name}({', '.join(shown)}) on {args[0].device}"
