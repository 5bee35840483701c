"""What the adapters need of PyTorch and JAX. A name that is missing fails at import, and says what to do."""

import importlib
import pkgutil
import sys

_OLDEST = {"torch": "2.10", "jax": "0.10"}

#: For each part of the package, the names that it uses and that a framework may drop without notice.
UNSTABLE_NAMES = {
    "tilework.torch_ops": """
        torch.Tensor.__dlpack_c_exchange_api__ torch._C._are_functorch_transforms_active torch._C._is_tracing
        torch._C._len_torch_dispatch_stack torch._C._dynamo.eval_frame._FrameAction
        torch._C._dynamo.eval_frame._FrameExecStrategy torch._C._dynamo.eval_frame.set_code_exec_strategy
        torch._check_value torch._library.autograd.Info torch._library.autograd.make_autograd_impl
        torch._prims_common.suggest_memory_format torch.autograd.forward_ad._current_level
    """,
    "tilework.torch": """
        torch._C.DisableTorchFunction torch._C.DispatchKey torch._C.DispatchKeySet torch._C._DisableAutocast
        torch._C._conv_determine_backend_memory_format torch._C._dynamo.guards
        torch._C._get_cudnn_deterministic torch._C._get_cudnn_enabled torch._C._get_fp32_precision_getter
        torch._C._get_mkldnn_enabled torch._C._select_conv_backend torch._ops.OpOverload
        torch._subclasses.fake_tensor.unset_fake_temporarily torch.library.Library._destroy
    """,
    "tilework.torch._compiler": """
        torch._dispatch.python.enable_python_dispatcher torch._guards.detect_fake_mode
        torch._higher_order_ops.auto_functionalize.auto_functionalized torch._inductor.compile_fx.compile_fx
        torch._inductor.config torch._inductor.custom_graph_pass.CustomGraphPass
        torch._inductor.list_mode_options
        torch._prims_common.compute_elementwise_output_logical_to_physical_perm
        torch.utils._sympy.functions.FloorDiv
    """,
    "tilework.jax": """
        jax.core.ShapedArray jax.extend.core.Literal jax.extend.core.Primitive jax.extend.core.jaxpr_as_fun
        jax.ffi.ffi_call jax.interpreters.ad.primitive_jvps jax.interpreters.ad.primitive_transposes
        jax.interpreters.batching.primitive_batchers jax.interpreters.mlir.lower_fun
    """,
}


def complaint(framework: str, missing: str) -> str:
    """The extension words its refusals with this too."""
    version, oldest = sys.modules[framework].__version__, _OLDEST[framework]
    return (
        f"tilework needs {missing}, which {framework} {version} lacks; "
        f"upgrade {framework} if it is older than {oldest}, or else tilework"
    )


def require(part: str, framework: str) -> None:
    """Imports the framework. Raises ImportError unless it has all that this part of the package uses."""
    try:
        importlib.import_module(framework)
    except ModuleNotFoundError as error:
        if error.name != framework:
            raise
        message = f"{part} needs {framework}; install it with: pip install 'tilework[{framework}]'"
        raise ModuleNotFoundError(message, name=framework) from None
    for name in UNSTABLE_NAMES[part].split():
        if not _exists(name):
            raise ImportError(complaint(framework, name))


def _exists(name: str) -> bool:
    try:
        pkgutil.resolve_name(name)
    except AttributeError:
        return False
    return True
