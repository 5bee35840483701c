"""For each of tilework's functions, the way to its operator in `torch.ops.tilework`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tilework.torch_ops._attention.calls import attention, attention_backward
from tilework.torch_ops._conv.calls import convolve
from tilework.torch_ops._distances.calls import knn, pairwise_distance
from tilework.torch_ops._gemm.calls import multiply
from tilework.torch_ops._rows.calls import normalise

#: Each takes a function's arguments in the order of its signature.
DISPATCHERS: dict[str, Callable[[tuple[Any, ...]], Any]] = {
    "gemm": multiply,
    "grouped_gemm": multiply,
    "pairwise_distance": pairwise_distance,
    "knn": knn,
    "conv": partial(convolve, "y"),
    "conv_backward_data": partial(convolve, "x"),
    "conv_backward_weight": partial(convolve, "w"),
    "attention": attention,
    "attention_backward": attention_backward,
    **{name: partial(normalise, name) for name in ("softmax", "layer_norm", "rms_norm")},
}
