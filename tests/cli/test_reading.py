"""Reading .npy and safetensors as other programs write them, and refusing everything else."""

import gzip
import json
import pickle
import struct
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

from .arrays import TYPES, assert_saved
from .command import refusal, tilework

MATRIX = np.arange(6.0).reshape(2, 3) - 2.5
ENTRY = {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}


def assert_reads(argument, expected=MATRIX):
    np.save("identity.npy", np.eye(expected.shape[-1]))
    tilework("gemm", argument, "identity.npy", "-o", "d.npy", "--dtype", "f64", "--device", "cpu")
    assert_saved("d.npy", expected)


def unreadable(argument):
    return refusal("gemm", argument, argument, "-o", "d.npy")


def write_npy(header, data=b""):
    Path("x.npy").write_bytes(b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header.encode() + data)


def write_safetensors(header, data):
    Path("x.safetensors").write_bytes(struct.pack("<Q", len(header)) + header.encode() + data)


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f2", ">f2", "<f4", ">f4", "<f8", ">f8"])
def test_npy_of_each_kind(dtype, order, version):
    with Path("x.npy").open("wb") as file:
        np.lib.format.write_array(file, MATRIX.astype(dtype, order), (version, 0))
    assert_reads("x.npy")


def test_npy_with_three_axes_in_fortran_order():
    cube = np.arange(24.0).reshape(2, 3, 4)
    np.save("x.npy", np.asfortranarray(cube))
    assert_reads("x.npy", cube)


def test_npy_header_from_another_writer():
    write_npy('{"shape":( 2L,3L ) , "descr":"<f8","fortran_order":False}\n', MATRIX.tobytes())
    assert_reads("x.npy")


@pytest.mark.parametrize("dtype", TYPES)
def test_safetensors_by_name(dtype):
    tensors = {"steps": np.arange(3), "layer:0.weight": MATRIX.astype(TYPES[dtype]), "z": np.ones(4, bool)}
    save_file(tensors, "x.safetensors", metadata={"format": "pt"})
    assert_reads("x.safetensors:layer:0.weight")


def test_lone_tensor_needs_no_name():
    save_file({"weight": MATRIX}, "x.safetensors", metadata={"format": "pt"})
    assert_reads("x.safetensors")


def test_unaligned_tensor_is_read_without_the_rest():
    """The other tensor is a terabyte that the file does not hold."""
    absent = {"dtype": "U8", "shape": [2**40], "data_offsets": [25, 25 + 2**40]}
    header = json.dumps({"x": ENTRY | {"data_offsets": [1, 25]}, "absent": absent})
    write_safetensors(header.ljust(256), b"\0" + MATRIX.astype(np.float32).tobytes())
    assert_reads("x.safetensors:x")
    assert "truncated" in unreadable("x.safetensors:absent")


@pytest.mark.parametrize("folder", ["my data", "run 12:30:05", "old.safetensors:1", "größe"])
def test_paths_as_people_name_them(folder):
    Path(folder).mkdir()
    np.save("x.npy", MATRIX)
    assert_reads(Path("x.npy").rename(f"{folder}/A:B.NPY"))
    save_file({"w": MATRIX, "v": -MATRIX}, f"{folder}/MODEL.SafeTensors")
    assert_reads(f"{folder}/MODEL.SafeTensors:w")


def test_wrong_name_lists_near_ones():
    names = [f"h.{layer}.{part}.weight" for layer in range(12) for part in ("mlp.c_fc", "attn.c_proj")]
    save_file(dict.fromkeys(names, MATRIX), "x.safetensors")
    assert "nearest names are 'h.7.mlp.c_fc.weight'" in unreadable("x.safetensors:h.7.mlp.fc.wieght")
    assert "nearest names are 'h.9.attn.c_proj.weight'" in unreadable("x.safetensors:9.attn")
    assert "24 tensors" in unreadable("x.safetensors")


@pytest.mark.parametrize("name", ["x.npy", "x.safetensors"])
def test_file_cut_anywhere_is_refused(name):
    np.save("x.npy", MATRIX)
    save_file({"x": MATRIX}, "x.safetensors")
    whole = Path(name).read_bytes()
    for length in [*range(1, len(whole), 7), len(whole) - 1]:
        Path(name).write_bytes(whole[:length])
        assert f"{name}: the file is truncated" in unreadable(name)


@pytest.mark.parametrize(
    ("array", "cure"),
    [
        (MATRIX.astype(np.int16), "'<i2' is not one of"),
        (MATRIX.astype(np.complex64), "astype(numpy.float32)"),
        (MATRIX.astype(object), "pickled objects"),
        (MATRIX.astype(TYPES["bf16"]), "--dtype bf16"),
        (MATRIX.astype(ml_dtypes.float8_e4m3fn), "how NumPy saves FP8"),
        (MATRIX.astype(ml_dtypes.float8_e5m2), "how NumPy saves FP8"),
        (np.zeros(2, [("x", "f4")]), "structured"),
        (np.zeros([1] * 9), "more than 8 axes"),
    ],
)
def test_npy_that_holds_something_else(array, cure):
    np.save("x.npy", array)
    assert cure in unreadable("x.npy")


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ("(-2, 3)", "expected an extent"),
        ("(2 3)", "expected )"),
        (f"({2**64},)", "expected an extent"),
        (f"({2**32}, {2**32})", "too large"),
        (f"(0, {2**62}, {2**62})", "too large"),
        (f"({2**40},)", "truncated"),
        ("(2, 2)", "16 bytes follow"),
        ("(2, 3), 'colour': 1", "'colour'"),
        pytest.param("(2, 3)" + " " * 2**16, "the limit is 65535", id="long"),
    ],
)
def test_damaged_npy_header(shape, cause):
    write_npy(f"{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}}}", MATRIX.tobytes())
    assert cause in unreadable("x.npy")


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (ENTRY | {"dtype": "F6_E2M3"}, "x.float()"),
        (ENTRY | {"dtype": 4}, "no dtype"),
        (ENTRY | {"shape": "2x3"}, "no list called shape"),
        (ENTRY | {"shape": [-2, -3]}, "whole numbers"),
        (ENTRY | {"shape": [2.5, 3]}, "whole numbers"),
        (ENTRY | {"shape": [2**63, 1]}, "whole numbers"),
        (ENTRY | {"shape": [2**31, 2**31, 4]}, "too large"),
        (ENTRY | {"shape": [1] * 9}, "more than 8 axes"),
        (ENTRY | {"data_offsets": [24, 0]}, "span the 24 bytes"),
        (ENTRY | {"data_offsets": [0]}, "span the 24 bytes"),
        (ENTRY | {"data_offsets": [2**63 - 25, 2**63 - 1]}, "truncated"),
        ([1, 2], "no dtype"),
    ],
)
def test_damaged_safetensors_entry(entry, cause):
    write_safetensors(json.dumps({"x": entry}), bytes(24))
    assert cause in unreadable("x.safetensors")


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("{}", "no tensors"),
        ('{"x": ', "not a JSON object"),
        pytest.param('{"x":' + "[" * 200_000 + "]" * 200_000 + "}", "16 levels", id="deep"),
        pytest.param("{}" + " " * 2**24, "the limit is 16 MiB", id="long"),
    ],
)
def test_damaged_safetensors_header(header, cause):
    write_safetensors(header, b"")
    assert cause in unreadable("x.safetensors")


@pytest.mark.parametrize(
    ("contents", "cure"),
    [
        (b"", "empty"),
        (b"1.5,2\r\n3,4\r\n", "numpy.loadtxt"),
        ("1,5;2\n".encode("utf-8-sig"), "numpy.loadtxt"),
        ("1.5\t2\n".encode("utf-16"), "numpy.loadtxt"),
        (pickle.dumps(MATRIX), "pickle"),
        (gzip.compress(b"\x93NUMPY", mtime=0), "gunzip"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (MATRIX.tobytes(), "neither .npy nor safetensors"),
        (b"\x93NUMPY\4\0\0\0\0\0", "versions 1 to 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_get_a_cure(contents, cure):
    Path("x.npy").write_bytes(contents)
    assert cure in unreadable("x.npy")


def test_archives_are_told_apart():
    np.savez("x.npz", weight=MATRIX)
    assert "Unzip it" in unreadable("x.npz:weight")
    with zipfile.ZipFile("x.pt", "w") as archive:
        archive.writestr("x/data.pkl", pickle.dumps(MATRIX))
    assert "safetensors.torch.save_file" in unreadable("x.pt")


def test_what_is_not_a_tensor_file():
    np.save("x.npy", MATRIX)
    assert "absent.npy: No such file" in unreadable("absent.npy")
    assert "folder" in unreadable(".")
    assert "leave out :weight" in unreadable("x.npy:weight")
