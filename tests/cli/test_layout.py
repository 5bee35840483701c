"""`tilework layout`, against formulas from the vendors' manuals."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from .command import refusal, tilework

SVG = "{http://www.w3.org/2000/svg}"


def grids(*flags):
    """The printed cells of each matrix, by its letter, row and column."""
    paragraphs = tilework("layout", *flags).output.split("\n\n")[1:-1]
    return {lines[0]: [row.split()[1:] for row in lines.splitlines()[2:]] for lines in paragraphs}


def grid(rows, columns, cell):
    return [[cell(row, column) for column in range(columns)] for row in range(rows)]


def half(lane, element):
    return f"{lane}:r{element // 2}.{'lh'[element % 2]}"


@pytest.mark.parametrize(
    ("flags", "shape", "holder"),
    [
        ("--target gfx942", (16, 16), lambda m, n: (n + 16 * (m // 4), m % 4)),
        (
            "--target gfx942 --instruction 32x32",
            (32, 32),
            lambda m, n: (n + 32 * (m // 4 % 2), m // 8 * 4 + m % 4),
        ),
        ("--target gfx90a --dtype f64", (16, 16), lambda m, n: (n + 16 * (m % 4), m // 4 * 2)),
        ("--target gfx1100", (16, 16), lambda m, n: (n + 16 * (m % 2), m // 2)),
        ("--target gfx1201", (16, 16), lambda m, n: (n + 16 * (m // 8), m % 8)),
        ("--target sm_80", (16, 16), lambda m, n: (m % 8 * 4 + n % 8 // 2, n // 8 * 4 + m // 8 * 2 + n % 2)),
        (
            "--target sm_90a",
            (64, 32),
            lambda m, n: (m // 16 * 32 + m % 8 * 4 + n % 8 // 2, n // 8 * 4 + m % 16 // 8 * 2 + n % 2),
        ),
    ],
)
def test_accumulator_is_the_vendors(flags, shape, holder):
    assert grids(*flags.split())["D"] == grid(*shape, lambda m, n: "{}:r{}".format(*holder(m, n)))


@pytest.mark.parametrize("dtype", ["i8", "e4m3"])
def test_bytes_of_mma_sync_are_nvidias(dtype):
    expected = grid(16, 32, lambda m, k: f"{m % 8 * 4 + k % 16 // 4}:r{k // 16 * 2 + m // 8}.{k % 4}")
    assert grids("--target", "sm_89", "--dtype", dtype)["A"] == expected


def test_operands_of_gfx950_are_amds():
    printed = grids("--target", "gfx950", "--dtype", "bf16")
    assert printed["A"] == grid(16, 32, lambda m, k: half(m + 16 * (k // 8), k % 8))
    assert printed["B"] == grid(32, 16, lambda k, n: half(n + 16 * (k // 8), k % 8))


@pytest.mark.parametrize(
    ("target", "permuted"), [("gfx942", True), ("gfx1201", True), ("gfx950", False), ("sm_80", False)]
)
def test_permuted_k_is_mentioned_where_it_applies(target, permuted):
    assert ("K is permuted" in tilework("layout", "--target", target).output) == permuted


def test_repeated_operands_are_mentioned():
    assert "again at +16." in tilework("layout", "--target", "gfx1100").output


@pytest.mark.parametrize(("target", "instruction"), [("gfx1030", "dot2"), ("gfx942", "fma")])
def test_whole_name_wins_over_a_part_of_another(target, instruction):
    output = tilework("layout", "--target", target, "--instruction", instruction).output
    assert output.startswith(f"{target}, f16: {instruction}\n")


@pytest.mark.parametrize("target", ["sm_90a", "gfx90a", "gfx1030"])
def test_picture_holds_what_the_text_does(target):
    tilework("layout", "--target", target, "-o", "picture.svg")
    drawn = {}
    for group in ElementTree.parse("picture.svg").iter(f"{SVG}g"):
        parts = list(group)
        starts = [index for index, part in enumerate(parts) if part.tag == f"{SVG}rect"]
        starts.sort(key=lambda index: (int(parts[index].get("y")), int(parts[index].get("x"))))
        drawn[parts[0].text[0]] = [f"{parts[index + 1].text}:{parts[index + 2].text}" for index in starts]
    printed = grids("--target", target)
    assert drawn == {matrix: [cell for row in rows for cell in row] for matrix, rows in printed.items()}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-o old.svg", "--target is required"),
        ("--target gfx9000 -o old.svg", "unknown target 'gfx9000'"),
        ("--target gfx942 --dtype e4m3 -o old.svg", "no atom of its own on gfx942"),
        ("--target gfx1100 --instruction mfma -o old.svg", "wmma_f32_16x16x16_f16, fma"),
        ("--target gfx942 -o picture.png", "must end in .svg"),
        ("--target gfx942 -o absent/picture.svg", "folder does not exist"),
    ],
)
def test_refusal_writes_nothing(flags, cause):
    Path("old.svg").write_text("an earlier picture")
    assert cause in refusal("layout", *flags.split())
