"""Makes the support matrices of docs/targets.md from the planner. Run it to rewrite the page."""

import re
from itertools import groupby
from pathlib import Path

import ml_dtypes
import numpy as np

import tilework as tw

PAGE = Path(__file__).resolve().parents[2] / "docs/targets.md"

#: The one record of which targets' kernels have run on a real GPU.
RUN_ON_HARDWARE = {"sm_90a": "H100 and H200, with wgmma, mma.sync and FMA"}

SIZE, MX_BLOCK = 1024, 32
E4M3, E2M1 = ml_dtypes.float8_e4m3fn, ml_dtypes.float4_e2m1fn
MX_SCALES = np.ones((SIZE, SIZE // MX_BLOCK), ml_dtypes.float8_e8m0fnu)
MX = {"scale_a": MX_SCALES, "scale_b": MX_SCALES.T}

#: For each column, the type of both factors and the call's options.
PRODUCTS = {
    "f16": (np.float16, {}),
    "bf16": (ml_dtypes.bfloat16, {}),
    "f32": (np.float32, {}),
    "tf32": (np.float32, {"precision": "tf32"}),
    "f64": (np.float64, {}),
    "i8": (np.int8, {}),
    "OCP FP8": (E4M3, {}),
    "FNUZ FP8": (ml_dtypes.float8_e4m3fnuz, {}),
    "MX e4m3": (E4M3, MX),
    "MX e2m1": (E2M1, MX),
}


def factor(dtype):
    if dtype is E2M1:
        return tw.Packed(np.empty((SIZE, SIZE // 2), np.uint8), dtype)
    return np.empty((SIZE, SIZE), dtype)


def instruction(target, dtype, options):
    """The kind of instruction that the planner takes, and the type that it multiplies in if that is wider."""
    a = factor(dtype)
    plan = tw.explain(tw.gemm, a, a.T, target=target.name, **options)
    kind = re.sub(r"(\.m\d|_[fi](32|64)_\d).*", "", plan.instruction)
    wider = re.search(r"(?:widened exactly to|multiplies in) (\w+)", " ".join(plan.notes))
    return f"{kind} in {wider[1]}" if wider else kind


def chip_cells(target):
    hardware = RUN_ON_HARDWARE.get(target.name)
    return [
        target.family,
        str(target.wave_size),
        f"{target.shared_memory_bytes // 1024} KiB",
        target.oldest_compiler,
        f"**run on hardware**: {hardware}" if hardware else "compiled and emulated",
    ]


def type_cells(target):
    return [instruction(target, *product) for product in PRODUCTS.values()]


def with_table(page, headings, cells):
    """Replaces the table that starts with the same heading. Neighbours with equal cells share a row."""
    rows = [["Targets", *headings], ["---"] * (1 + len(headings))]
    for shared, targets in groupby(tw.targets(), cells):
        rows.append([", ".join(target.name for target in targets), *shared])
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    page, found = re.subn(rf"^\| Targets \| {headings[0]} \|.*\n(\|.*\n)*", table, page, flags=re.MULTILINE)
    if found != 1:
        raise ValueError(f"{PAGE} must have one table whose first headings are 'Targets' and '{headings[0]}'")
    return page


def page_with_current_matrix():
    page = with_table(PAGE.read_text(encoding="utf-8"), list(PRODUCTS), type_cells)
    return with_table(page, ["Family", "Wave", "Shared memory", "Oldest compiler", "Evidence"], chip_cells)


if __name__ == "__main__":
    PAGE.write_text(page_with_current_matrix(), encoding="utf-8")
