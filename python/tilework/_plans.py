"""Plans an operator's call without running it."""

import inspect
from collections.abc import Callable, Mapping, Sequence

from tilework import _core
from tilework._attention import attention, attention_backward
from tilework._convolutions import conv, conv_backward_data, conv_backward_weight
from tilework._distances import knn, pairwise_distance
from tilework._products import gemm, grouped_gemm
from tilework._rows import in_order, layer_norm, rms_norm, softmax

_PLANNERS: dict[Callable[..., object], Callable[..., _core.Plan]] = {
    gemm: _core.plan_gemm,
    grouped_gemm: _core.plan_grouped_gemm,
    pairwise_distance: _core.plan_pairwise_distance,
    knn: _core.plan_knn,
    conv: _core.plan_conv,
    conv_backward_data: _core.plan_conv_backward_data,
    conv_backward_weight: _core.plan_conv_backward_weight,
    attention: _core.plan_attention,
    attention_backward: _core.plan_attention_backward,
    softmax: _core.plan_softmax,
    layer_norm: _core.plan_layer_norm,
    rms_norm: _core.plan_rms_norm,
}


def explain(
    operator: Callable[..., object], /, *args: object, target: str | None = None, **kwargs: object
) -> _core.Plan:
    """Returns the plan of `operator(*args, **kwargs)` without running it or allocating its result.

    With a `target` such as "sm_90a" it plans for that GPU, present or not, from arrays on any device.
    """
    return plan_call("explain", operator, args, kwargs, target)


def plan_call(
    caller: str,
    operator: Callable[..., object],
    args: Sequence[object],
    kwargs: Mapping[str, object],
    target: str | None = None,
) -> _core.Plan:
    if not callable(operator) or operator not in _PLANNERS:
        raise TypeError(f"{caller}: the first argument is {operator!r}; it must be an operator, such as gemm")
    bound = inspect.signature(operator).bind(*args, **kwargs)
    bound.apply_defaults()
    is_by_rows = operator in (softmax, layer_norm, rms_norm)
    values = in_order(bound.arguments) if is_by_rows else bound.arguments.values()
    return _PLANNERS[operator](target, *values)
