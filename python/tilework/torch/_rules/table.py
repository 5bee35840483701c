"""The table of PyTorch's operators that tilework takes over.

A rule has a `Place` and then the operator's own parameters. It returns a `Job`, or `Jobs` for several
results, or raises `Refusal`, and must refuse whatever PyTorch would. Its answer is remembered, so it may look
at numbers and at the tensors' types, shapes, strides and alignment to 16 bytes, but not at their contents.
"""

from collections.abc import Callable
from functools import partial

from tilework.torch._job import Job, Jobs
from tilework.torch._rules import attention
from tilework.torch._rules.convolutions import convolution, convolution_backward
from tilework.torch._rules.distances import distances, distances_by_product
from tilework.torch._rules.grouped import grouped_product
from tilework.torch._rules.products import (
    BATCHES,
    MATRICES,
    MATRIX_AND_VECTOR,
    activated_product,
    added_in_place,
    added_product,
    product,
)
from tilework.torch._rules.quantised import integer_product, scaled_product, scaled_product_by_recipe

Rule = Callable[..., Job | Jobs]

#: By name in `torch.ops.aten`. A rule serves the `out=` form too, which is the one that Inductor calls.
RULES: dict[str, Rule] = {
    "mm": partial(product, MATRICES),
    "addmm": partial(added_product, MATRICES),
    "addmm_": partial(added_in_place, MATRICES),
    "_addmm_activation": activated_product,
    "bmm": partial(product, BATCHES),
    "baddbmm": partial(added_product, BATCHES),
    "baddbmm_": partial(added_in_place, BATCHES),
    "mv": partial(product, MATRIX_AND_VECTOR),
    "addmv": partial(added_product, MATRIX_AND_VECTOR),
    "addmv_": partial(added_in_place, MATRIX_AND_VECTOR),
    "_int_mm": integer_product,
    "_scaled_mm": scaled_product,
    "_scaled_mm_v2": scaled_product_by_recipe,
    "_grouped_mm": grouped_product,
    "_cdist_forward": distances,
    "_euclidean_dist": distances_by_product,
    "convolution": convolution,
    "convolution_backward": convolution_backward,
    **attention.RULES,
}
#: PyTorch's `out=` forms of these call the plain ones and copy, so they need no rule.
WITHOUT_OUT = ("convolution", "convolution_backward")
