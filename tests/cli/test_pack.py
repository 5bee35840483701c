"""`tilework pack`: from a run on the CPU to one on a GPU that has no compiler and no cache."""

from pathlib import Path

import numpy as np
import pytest

from .command import gpus, refusal, require_gpu, stand_in, tilework

GEMM = ("gemm", "a.npy", "b.npy", "-o", "d.npy")
NO_COMPILER = {
    "TILEWORK_NVRTC": "absent.so",
    "TILEWORK_HIPRTC": "absent.so",
    "TILEWORK_CLANG": "absent",
    "TILEWORK_CACHE_DIR": "empty cache",
}
DEPLOYED = NO_COMPILER | {"TILEWORK_PACK": "kernels.pack"}


def save_inputs(rows):
    generator = np.random.default_rng(0)
    np.save("a.npy", generator.integers(-2, 3, (rows, 64)).astype(np.float16))
    np.save("b.npy", generator.integers(-2, 3, (64, 256)).astype(np.float16))


def record(*call, device="cpu"):
    tilework(*call, "--device", device, environment={"TILEWORK_RECORD": "run.txt"})


def pack(target, environment=None):
    return tilework("pack", "run.txt", "--target", target, "-o", "kernels.pack", environment=environment)


def kernel_in(report):
    return report.output.splitlines()[0].split()[-1]


@pytest.fixture(autouse=True)
def _recorded(_empty_folder):
    save_inputs(64)
    record(*GEMM)


@pytest.fixture
def nvrtc(monkeypatch):
    """From here on, cuda:0 is the stand-in. The result names a stand-in for its compiler."""
    monkeypatch.setenv("LD_LIBRARY_PATH", stand_in("tests/cuda/stand_in_driver"))
    compiler = stand_in("tests/cuda/stand_in_nvrtc13/libnvrtc.so.13")
    return {"TILEWORK_NVRTC": compiler, "TILEWORK_CACHE_DIR": "cache"}


def on_cuda(*arguments, **options):
    return tilework(*GEMM, "--device", "cuda:0", "--explain", *arguments, **options)


def test_pack_serves_a_real_gpu_without_a_compiler():
    device = require_gpu()
    (card,) = (gpu for gpu in gpus() if gpu["name"] == device)
    np.save("images.npy", np.linspace(-1, 1, 4096, dtype=np.float16).reshape(2, 2, 16, 64))
    calls = [
        GEMM,
        ("knn", "a.npy", "a.npy", "-k", 3, "-o", "d.npy"),
        ("conv", "images.npy", "images.npy", "--padding", 1, "-o", "d.npy"),
        ("attention", "images.npy", "images.npy", "images.npy", "--causal", "-o", "d.npy"),
    ]
    for call in calls:
        record(*call)
    tuned = {"TILEWORK_TUNING": "winners.txt"}
    tilework(
        "tune", "gemm", "-m", 64, "-n", 256, "-k", 64, "--dtype", "f16", "--device", device, environment=tuned
    )
    pack(f"{card['target']}:{card['processors']}", tuned)

    assert "absent" in tilework(*GEMM, "--device", device, status=2, environment=NO_COMPILER).errors
    for call in calls:
        report = tilework(*call, "--device", device, "--verify", "--explain", environment=DEPLOYED | tuned)
        assert ("tuned:" in report.output) == (call is GEMM)


def test_cuda_runs_from_a_pack_and_compiles_only_what_that_lacks(nvrtc):
    assert "problems: 1" in pack("sm_80,sm_90a", nvrtc).output
    assert "NVRTC" in on_cuda(status=2, environment=NO_COMPILER).errors
    assert kernel_in(on_cuda(environment=DEPLOYED)) == kernel_in(on_cuda(environment=nvrtc))

    missing = on_cuda("--activation", "relu", status=2, environment=DEPLOYED).errors
    assert "no pack has: kernels.pack lacks it" in missing
    on_cuda("--activation", "relu", environment=DEPLOYED | nvrtc)


def test_without_a_compiler_other_sizes_take_a_packed_kernel(nvrtc):
    pack("sm_90a:16", nvrtc)
    save_inputs(16384)
    packed, compiled = on_cuda(environment=DEPLOYED), on_cuda(environment=DEPLOYED | nvrtc)
    assert "the best that a pack has" in packed.output
    assert kernel_in(packed) != kernel_in(compiled)


def test_tuned_and_named_kernels_are_packed(nvrtc):
    kernel = kernel_in(on_cuda("--kernel", "fragment_fma", environment=nvrtc))
    problem = Path("run.txt").read_text().splitlines()[1].split(" | ")[0]
    Path("winners.txt").write_text(f"tilework-tuning 1\nsm_90a:132 | {problem} | {kernel}\n")
    tuned = {"TILEWORK_TUNING": "winners.txt"}
    pack("sm_90a", nvrtc)
    assert kernel_in(on_cuda(environment=DEPLOYED | tuned)) != kernel
    pack("sm_90a", nvrtc | tuned)
    assert kernel_in(on_cuda(environment=DEPLOYED | tuned)) == kernel

    on_cuda("--kernel", "mma.sync", status=2, environment=DEPLOYED)
    on_cuda("--kernel", "mma.sync", environment=nvrtc | {"TILEWORK_RECORD": "run.txt"})
    pack("sm_90a", nvrtc)
    on_cuda("--kernel", "mma.sync", environment=DEPLOYED)


def test_the_kernel_that_ran_is_packed_though_the_target_would_plan_another(nvrtc):
    save_inputs(16384)
    Path("run.txt").unlink()
    ran = kernel_in(on_cuda(environment=nvrtc | {"TILEWORK_RECORD": "run.txt"}))
    assert Path("run.txt").read_text().endswith(f" | {ran}\n")
    pack("sm_90a:1024", nvrtc)
    assert kernel_in(on_cuda(environment=DEPLOYED)) == ran

    Path("run.txt").write_text(Path("run.txt").read_text().replace(f" | {ran}\n", "\n"))
    pack("sm_90a:1024", nvrtc)
    assert kernel_in(on_cuda(environment=DEPLOYED)) != ran


def test_a_damaged_pack_is_not_used(nvrtc):
    pack("sm_90a", nvrtc)
    Path("kernels.pack").write_bytes(Path("kernels.pack").read_bytes()[:-1])
    assert "checksum is wrong" in on_cuda(status=2, environment=DEPLOYED).errors.splitlines()[-1]
    assert "a pack is not used" in on_cuda(environment=DEPLOYED | nvrtc).errors


def pretend_that_the_pack_is_from(build):
    header, _, own, rest = Path("kernels.pack").read_bytes().split(b"\n", 3)
    body = build(own) + b"\n" + rest
    checksum = 0xCBF29CE484222325
    for byte in body:
        checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
    Path("kernels.pack").write_bytes(b"%s\nchecksum %d\n%s" % (header, checksum, body))


def test_a_release_with_the_same_kernels_uses_a_pack_as_it_is(nvrtc):
    pack("sm_90a", nvrtc)
    pretend_that_the_pack_is_from(lambda own: b"tilework 0.0.1 headers " + own.split()[-1])
    assert on_cuda(environment=DEPLOYED).errors == ""


def test_a_release_with_other_kernels_updates_a_pack_from_the_pack_alone(nvrtc):
    problem = Path("run.txt").read_text().splitlines()[1].split(" | ")[0]
    winner = kernel_in(on_cuda("--kernel", "fragment_fma", environment=nvrtc))
    Path("winners.txt").write_text(f"tilework-tuning 1\nsm_90a:114 | {problem} | {winner}\n")
    on_cuda("--activation", "relu", environment=nvrtc | {"TILEWORK_RECORD": "run.txt"})
    pack("sm_80,sm_90a", nvrtc | {"TILEWORK_TUNING": "winners.txt"})
    Path("run.txt").unlink()
    pretend_that_the_pack_is_from(lambda own: b"tilework 0.0.1 headers 00ff")

    assert "compiled at their first use" in on_cuda(environment=DEPLOYED | nvrtc).errors
    assert "`tilework pack OLD -o NEW`" in on_cuda(status=2, environment=DEPLOYED).errors.splitlines()[-1]
    assert "problems: 2" in tilework("pack", "kernels.pack", "-o", "NEW", environment=nvrtc).output
    assert Path("NEW").read_bytes().split(b"\n")[3] == b"sm_80,sm_90a,sm_90a:114"
    for options in ([], ["--activation", "relu"], ["--kernel", winner]):
        on_cuda(*options, environment=NO_COMPILER | {"TILEWORK_PACK": "NEW"})


def test_a_pack_that_is_too_new_for_the_driver_says_so(nvrtc):
    pack("sm_90a")
    assert "is the driver older" in on_cuda(status=1, environment=DEPLOYED).errors


def test_hip_launches_real_code_objects_from_a_pack():
    # Planning for RDNA2 asks the compiler about an instruction, if there is one to ask.
    pack("gfx1030:80")
    runtime = {"TILEWORK_HIP_RUNTIME": stand_in("lib/libstand_in_hip.so")}
    call = (*GEMM, "--device", "hip:2", "--explain")
    assert "needs hipRTC or clang" in tilework(*call, status=2, environment=NO_COMPILER | runtime).errors
    assert "gfx1030" in tilework(*call, environment=DEPLOYED | runtime).output


def test_what_a_target_cannot_run_is_left_out_and_named(nvrtc):
    record("bench", "attention", "-m", 4, "-d", 8, "--dtype", "f64")
    report = pack("sm_90a", nvrtc)
    assert "left out: attention: sm_90a cannot run" in report.errors
    on_cuda(environment=DEPLOYED)


def test_bad_arguments_are_refused():
    assert "unknown target 'sm_9'" in refusal("pack", "run.txt", "--target", "sm_9", "-o", "p")
    assert "multiprocessors of sm_80" in refusal("pack", "run.txt", "--target", "sm_80:x", "-o", "p")
    assert "must start with 'tilework-recording 1'" in refusal(
        "pack", "a.npy", "--target", "sm_80", "-o", "p"
    )
    assert "at least one target" in refusal("pack", "run.txt", "-o", "p")
    assert "one of the recordings" in refusal("pack", "run.txt", "--target", "sm_80", "-o", "run.txt")
    assert "cannot write" in refusal("pack", "run.txt", "--target", "sm_80", "-o", "nowhere/p")
