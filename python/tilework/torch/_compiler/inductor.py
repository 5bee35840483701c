"""`torch.compile`'s back end: Inductor, with the rewriter as a pass over each forward and backward graph."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import torch
from torch._inductor import config, list_mode_options
from torch._inductor.compile_fx import compile_fx
from torch._inductor.custom_graph_pass import CustomGraphPass

from tilework._graph import rewrite
from tilework.torch._compiler.decompositions import decompose
from tilework.torch._compiler.reader import Reader
from tilework.torch._compiler.writer import apply_rewrite
from tilework.torch._reports import record
from tilework.torch._switch import check_device


def fuse_graph(graph: torch.fx.Graph, device: str | None) -> None:
    """Takes a functional graph of ATen's operators, with fake tensors in its nodes."""
    decompose(graph)
    reader = Reader(graph, device)
    result = rewrite(reader.nodes)
    apply_rewrite(graph, reader, result, device)
    if result.report.products:
        record(result.report)


class _Pass(CustomGraphPass):
    def __init__(self, device: str | None, earlier: Any) -> None:
        self._device, self._earlier = device, earlier

    def __call__(self, graph: torch.fx.Graph) -> None:
        if self._earlier is not None:
            self._earlier(graph)
        fuse_graph(graph, self._device)

    def uuid(self) -> None:
        """Keeps whole graphs out of Inductor's cache, since one found there would have no report."""


def compile_graph(
    module: torch.fx.GraphModule,
    inputs: Sequence[Any],
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    # Padding would only put copies between the products and their epilogues.
    settings = {"shape_padding": False, **list_mode_options(mode or "default")}
    settings |= {name.replace("-", "_"): value for name, value in (options or {}).items()}
    device = settings.pop("device", None)
    check_device(device)
    earlier = settings.get("post_grad_custom_pre_pass", config.post_grad_custom_pre_pass)
    settings["post_grad_custom_pre_pass"] = _Pass(device, earlier)
    return cast("Callable[..., Any]", compile_fx(module, inputs, config_patches=settings))
