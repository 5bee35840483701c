"""Every public name is permanent, so none may come or go by accident."""

import ast
import importlib
import inspect
import re
from pathlib import Path

import pytest
from exact import run_in_fresh_process

import tilework as tw
from tilework import _core

NAMES = {
    "tilework": """
        Device Error Expression KernelTrial PackSummary Packed Plan ProductReport RejectedKernel Report Target
        TuningResult Unsupported
        gemm grouped_gemm pairwise_distance knn conv conv_backward_data conv_backward_weight
        attention attention_backward softmax layer_norm rms_norm
        abs clamp erf exp log max min rsqrt sqrt gelu gelu_tanh relu sigmoid silu tanh
        gelu_grad gelu_tanh_grad relu_grad sigmoid_grad silu_grad tanh_grad
        cmake_prefix_path compile_pack devices explain load_pack pack targets tune tuning_file use_tuning_file
    """,
    "tilework.torch": "Declined Mismatch Stats disable enable reports reset_stats stats",
    "tilework.torch_ops": "",
    "tilework.jax": "fuse report",
}
SUBPACKAGES = {"jax", "torch", "torch_ops"}

_GEMM = """
    * alpha beta c bias activation epilogue operands scale_a scale_b scale_d gated out out_dtype preactivation
    amax row_sums column_sums precision fast_accumulation device kernel
"""
_CONV = """
    stride padding dilation groups * transposed output_padding activation epilogue operands out out_dtype
    precision device kernel
"""
_MASKS = "mask * causal scale device window corner"
_ROWS = "scale_d out out_dtype device kernel"
#: Those after the star go by keyword only.
PARAMETERS = {
    "gemm": f"a b {_GEMM}",
    "grouped_gemm": f"a b offsets {_GEMM}",
    "pairwise_distance": "x y metric p * out precision device kernel device_memory",
    "knn": "queries data k metric * p filter precision device kernel device_memory",
    "conv": f"x w bias {_CONV}",
    "conv_backward_data": f"dy w x_shape {_CONV}",
    "conv_backward_weight": f"dy x w_shape {_CONV}",
    "attention": f"q k v {_MASKS} return_lse cu_seqlens_q cu_seqlens_k page_table out lse kernel",
    "attention_backward": f"d_out q k v o lse {_MASKS} cu_seqlens_q cu_seqlens_k d_lse out kernel",
    "softmax": f"x * {_ROWS}",
    "layer_norm": f"x weight bias eps * residual sum {_ROWS}",
    "rms_norm": f"x weight eps * residual sum {_ROWS}",
}
#: A saved graph holds these.
OPERATORS = """
    attention attention_backward conv conv_into gemm gemm_into knn pairwise_distance pairwise_distance_into
    rows rows_into
"""


def public(names):
    return {name for name in names if not name.startswith("_")}


@pytest.mark.parametrize("name", NAMES)
def test_a_module_shows_only_its_public_names(name):
    if name == "tilework.jax":
        pytest.importorskip("jax")
    module = importlib.import_module(name)
    assert public(dir(module)) - SUBPACKAGES == public(module.__all__) == set(NAMES[name].split())


def test_the_manual_has_every_public_name():
    pages = (Path(__file__).resolve().parents[2] / "docs").glob("*.md")
    words = {word for page in pages for word in re.findall(r"\w+", page.read_text(encoding="utf-8"))}
    names = re.findall(r"\w+", " ".join([*NAMES.values(), *PARAMETERS.values(), OPERATORS]))
    assert set(names) - words == set()


def test_no_other_module_looks_public():
    package = Path(tw.__file__).parent
    files = [path.relative_to(package).parts for path in package.rglob("*.py")]
    assert {parts for parts in files if len(public(parts)) == len(parts)} == set()
    assert public(parts[0] for parts in files) == SUBPACKAGES


@pytest.mark.parametrize("name", PARAMETERS)
def test_an_operator_keeps_its_parameters(name):
    parameters = inspect.signature(getattr(tw, name)).parameters.values()
    by_position = [each.name for each in parameters if each.kind != each.KEYWORD_ONLY]
    by_keyword = [each.name for each in parameters if each.kind == each.KEYWORD_ONLY]
    assert [*by_position, "*", *by_keyword] == PARAMETERS[name].split()


def _declared(scope):
    """The public names of a module or a class in a stub, each with its node."""
    nodes = {}
    for node in scope.body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            nodes[node.name] = node
        elif isinstance(node, ast.AnnAssign | ast.Assign):
            nodes[(node.target if isinstance(node, ast.AnnAssign) else node.targets[0]).id] = node
    return {name: nodes[name] for name in public(nodes)}


def test_the_stub_declares_what_the_extension_has():
    declared = _declared(ast.parse(Path(tw.__file__).with_name("_core.pyi").read_text(encoding="utf-8")))
    assert set(declared) == public(dir(_core))
    for name, node in declared.items():
        if isinstance(node, ast.ClassDef):
            assert set(_declared(node)) == public(vars(getattr(_core, name))), name


def test_an_installed_package_registers_every_operator_without_importing_dynamo(tmp_path):
    project = (Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8")
    (entry_point,) = re.findall(r'torch_dynamo_backends\]\ntilework = "(.+)"', project)
    metadata = tmp_path / "tilework-0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: tilework\nVersion: 0\n")
    (metadata / "entry_points.txt").write_text(f"[torch_dynamo_backends]\ntilework = {entry_point}\n")
    run_in_fresh_process(f"""
        import pkgutil, sys, torch, tilework.torch_ops
        sys.path.append("{tmp_path}")
        names = [name for name in torch._C._dispatch_get_all_op_names() if name.startswith("tilework::")]
        assert sorted(name.removeprefix("tilework::") for name in names) == {OPERATORS.split()}
        import tilework.torch
        with tilework.torch.enable(always=True, strict=True):
            torch.ones(2, 2) @ torch.ones(2, 2)
        assert callable(pkgutil.resolve_name("{entry_point}"))
        assert "torch._dynamo" not in sys.modules
    """)
