"""The formats of vector collections, and inputs that are large enough to be mapped."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from .arrays import assert_saved, saved
from .command import refusal, tilework

TYPES = {
    "fvecs": np.float32,
    "bvecs": np.uint8,
    "ivecs": np.int32,
    "fbin": np.float32,
    "f16bin": np.float16,
    "u8bin": np.uint8,
    "i8bin": np.int8,
    "ibin": np.int32,
}
ROWS = np.arange(15).reshape(3, 5)


def encoded(extension, rows):
    rows = np.asarray(rows, TYPES[extension])
    if extension.endswith("vecs"):
        return b"".join(np.int32(len(row)).tobytes() + row.tobytes() for row in rows)
    return np.uint32(rows.shape).tobytes() + rows.tobytes()


def assert_holds(name, rows, *flags):
    """The inner products with the identity's rows are the elements."""
    saved("identity", np.eye(rows.shape[1]))
    tilework(
        "distance",
        name,
        "identity.npy",
        "--metric",
        "inner_product",
        "--device",
        "cpu",
        "-o",
        "d.npy",
        *flags,
    )
    assert_saved("d.npy", rows.astype(np.float64))


@pytest.mark.parametrize("extension", TYPES)
def test_each_format_is_read(extension):
    Path(f"x.{extension.upper()}").write_bytes(encoded(extension, ROWS))
    assert_holds(f"x.{extension.upper()}", ROWS, "--dtype", "f32")


def test_bytes_that_start_like_another_format_are_vectors_all_the_same():
    # A length of 128 is a pickle's first byte, and this row looks like the start of safetensors.
    rows = np.zeros((2, 128))
    rows[0, 4] = ord("{")
    Path("x.bvecs").write_bytes(encoded("bvecs", rows))
    assert_holds("x.bvecs", rows, "--dtype", "f32")


@pytest.mark.parametrize("name", ["x.fvecs", "x.fbin", "x.npy", "big_endian.npy", "x.safetensors:x"])
def test_a_mapped_file_is_read_and_left_as_it_was(name):
    rows = np.random.default_rng(0).integers(0, 100, (9000, 31)).astype(np.float32)
    for extension in ("fvecs", "fbin"):
        Path(f"x.{extension}").write_bytes(encoded(extension, rows))
    np.save("x.npy", rows)
    np.save("big_endian.npy", rows.astype(">f4"))
    save_file({"first": np.ones(3), "x": rows}, "x.safetensors")
    file = Path(name.partition(":")[0])
    before = file.read_bytes()
    assert_holds(name, rows)
    assert file.read_bytes() == before


def unreadable(name, content):
    Path(name).write_bytes(content)
    return refusal("distance", name, "-o", "d.npy")


@pytest.mark.parametrize("extension", ["fvecs", "bvecs", "fbin"])
def test_a_truncated_file_is_refused(extension):
    whole = encoded(extension, ROWS)
    for length in (1, 3, 4, 7, 8, 11, len(whole) - 1):
        assert f"x.{extension}: the file is truncated" in unreadable(f"x.{extension}", whole[:length])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.fvecs", b"", "empty"),
        ("x.fvecs", encoded("fvecs", ROWS) + encoded("fvecs", np.ones((4, 2))), "row 3 claims 2 elements"),
        ("x.bvecs", encoded("fvecs", ROWS), "the type that the extension names"),
        ("x.fvecs", np.int32([-1, 0, 0]).tobytes(), "claims -1 elements"),
        ("x.fvecs", b"1.5,2.5,3.5\n", "this is text"),
        ("x.fbin", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("x.u8bin", encoded("fbin", ROWS), "too long: its header says 3×5, which in u8 is 15 bytes, but 60"),
        ("x.fbin", np.uint32([10**9, 96]).tobytes() + bytes(384), "its new number of rows"),
        ("x.fvecs.gz", gzip.compress(encoded("fvecs", ROWS), mtime=0), "gunzip"),
        ("x.vectors", encoded("fvecs", ROWS), "nor named like .fvecs"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_a_file_that_contradicts_its_name_or_itself_is_refused(name, content, cause):
    assert cause in unreadable(name, content)
