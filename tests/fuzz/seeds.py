"""Writes the fuzzer's first inputs into the given folder, with a folder in it for each target."""

import json
import struct
import sys
from collections.abc import Iterator
from pathlib import Path


def lines_of(name: str) -> list[str]:
    return (Path(__file__).parent / "seeds" / name).read_text(encoding="utf-8").splitlines()


def fnv1a(data: bytes) -> int:
    value = 0xCBF29CE484222325
    for byte in data:
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


def npy() -> Iterator[bytes]:
    for version, code, shape, size in [
        (1, "<f4", (2, 3), 24),
        (2, ">f8", (1, 2, 1), 16),
        (3, "|b1", (), 1),
        (1, ">f2", (0, 1000000000, 1000), 0),
        (1, "<i8", (1,) * 8, 8),
    ]:
        header = repr({"descr": code, "fortran_order": code[0] == ">", "shape": shape}).encode()
        length = struct.pack("<H" if version == 1 else "<I", len(header))
        yield b"\x93NUMPY" + bytes([version, 0]) + length + header + bytes(range(size))
        yield header + bytes(range(size))


def safetensors() -> Iterator[bytes]:
    """The first byte is 1 to ask for `weight`. The harness puts the length before a bare header."""
    for code, shape, size in [("F32", [2, 3], 24), ("F4", [3, 2], 3), ("BF16", [], 2), ("I64", [0, 9], 0)]:
        entry = {"dtype": code, "shape": shape, "data_offsets": [0, size]}
        one = json.dumps({"x": entry}).encode()
        several = json.dumps({"__metadata__": {"note": '["é\\'}, "weight": entry, "bias": entry}).encode()
        yield b"\0" + one + bytes(size)
        yield b"\1" + several + bytes(size)
        yield b"\0" + struct.pack("<Q", len(one)) + one + bytes(size)


def vectors() -> Iterator[bytes]:
    """The first byte selects the extension."""
    for choice, width in enumerate([4, 1, 4]):
        yield bytes([choice]) + (struct.pack("<i", 3) + bytes(3 * width)) * 2
    for choice, width in enumerate([4, 2, 1, 1, 4], start=3):
        yield bytes([choice]) + struct.pack("<II", 2, 3) + bytes(6 * width)


def replay() -> Iterator[bytes]:
    lines = lines_of("commands.txt")
    yield from map(str.encode, lines)
    yield f"\x1b[32m{lines[0]}\x1b[0m\r\n".encode("utf-16")
    yield b"# a note\nhipblaslt-bench -m 8 \\\n  -n 4 ^\n-k\n2 --alpha 3\n\n--beta 1\nother output\n"


def epilogue() -> Iterator[bytes]:
    yield b"gelu(acc * zq_number + zq_bias) + zq0"
    yield b"clamp(-acc / 1e-3, min(.5, +zq0), max(2, zq0))\n- silu_grad(exp(acc))"
    yield b"(" * 62 + b"-acc" + b")" * 62
    yield b"acc" + b"+1" * 127


def problem() -> Iterator[bytes]:
    yield from map(str.encode, lines_of("problems.txt"))


def recording() -> Iterator[bytes]:
    for line in lines_of("problems.txt")[:3]:
        yield f"\ufefftilework-recording 1\r\n{line} | kernel # a note\n\n{line}".encode()


def tuning() -> Iterator[bytes]:
    first, second, *_ = lines_of("problems.txt")
    yield f"tilework-tuning 1\navx2 A chip | {first} | older  # 1 us\nsm_80:108 B | {second} | k\n".encode()
    yield f"\ufeff# mine\rtilework-tuning 1\r\nhalf |\r\ntilework-tuning 1\ravx2  A chip|{first}|k".encode()


def pack() -> Iterator[bytes]:
    """The first byte is 1 before a whole file, and 0 before what follows the checksum."""
    body = b"a build\nsm_80\n9\nrecordingsm_80 6 4\nsourcecodegfx942 2 3\ns\nc\nc"
    yield b"\0" + body
    yield b"\1tilework-pack 1\nchecksum %d\n" % fnv1a(body) + body


def cache() -> Iterator[bytes]:
    for log, code in [(b"a log\n", b"\x7fELF\0"), (b"", b"")]:
        body = b"key" + log + code
        yield b"tilework-kernel 1 3 %d %d %d\n" % (len(log), len(code), fnv1a(body)) + body


if __name__ == "__main__":
    for target in (npy, safetensors, vectors, replay, epilogue, problem, recording, tuning, pack, cache):
        folder = Path(sys.argv[1], target.__name__)
        folder.mkdir(parents=True)
        for index, seed in enumerate(target()):
            (folder / str(index)).write_bytes(seed)
