"""`tilework attention`, and `bench` for attention, softmax and the norms."""

import numpy as np
import pytest

from .command import refusal, tilework


def attention(q, k, v, seen=True, added=0, scale=None):
    scores = np.where(seen, q @ k.swapaxes(-1, -2) * (scale or q.shape[-1] ** -0.5) + added, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ v


def save(**arrays):
    for name, array in arrays.items():
        np.save(f"{name}.npy", array)


def random(*shapes):
    generator = np.random.default_rng(0)
    return [generator.standard_normal(shape).astype(np.float32) for shape in shapes]


FILES = ("attention", "q.npy", "k.npy", "v.npy")
PAST = np.arange(9) - np.arange(5)[:, None]
BIAS = np.cos(PAST).astype(np.float64)


@pytest.mark.parametrize(
    ("flags", "meaning"),
    [
        ("", {}),
        ("--causal --scale 0.5", {"seen": PAST <= 0, "scale": 0.5}),
        ("--causal --bottom-right --window 2", {"seen": (PAST <= 4) & (PAST >= 2)}),
        ("--window=-1,1", {"seen": PAST <= 1}),
        ("--mask seen.npy", {"seen": PAST % 3 > 0}),
        ("--mask bias.npy", {"added": BIAS}),
    ],
)
def test_each_flag_reaches_the_result_and_its_reference(flags, meaning):
    q, k, v = random((2, 4, 5, 8), (2, 2, 9, 8), (1, 2, 9, 3))
    save(q=q, k=k, v=v, seen=PAST % 3 > 0, bias=BIAS)
    outcome = tilework(*FILES, *flags.split(), "--device", "cpu", "--verify", "-o", "o.npy")
    assert "verified all 120 elements" in outcome.output
    wanted = attention(q, k.repeat(2, 1), v.repeat(2, 1), **meaning)
    np.testing.assert_allclose(np.load("o.npy"), wanted, atol=1e-5)
    save(o=(wanted * 1.001).astype(np.float32))
    assert "wrong among" in tilework(*FILES, *flags.split(), "--check", "o.npy", status=1).errors


def test_packed_queries_read_a_paged_cache_on_an_emulated_gpu():
    q, k, v = (x.astype(np.float16) for x in random((4, 2, 64), (3, 1, 4, 64), (3, 1, 4, 64)))
    save(q=q, k=k, v=v, queries=[0, 1, 3], keys=[0, 6, 9], pages=[[2, 0], [1, -1]])
    flags = "--cu-seqlens-q queries.npy --cu-seqlens-k keys.npy --page-table pages.npy --device emu:gfx942"
    assert "attention_mfma" in tilework(*FILES, *flags.split(), "--verify", "-o", "o.npy").output
    wanted = attention(q[1:3].astype(float), k[1, 0, :3], v[1, 0, :3])
    np.testing.assert_allclose(np.load("o.npy")[1:], [*wanted, np.zeros((2, 64))], atol=4e-3)


def test_bad_input_is_refused():
    q, k, v = random((2, 5, 8), (2, 9, 8), (2, 8, 8))
    save(q=q, k=k, v=v)
    assert "a value for each key" in refusal(*FILES, "-o", "o.npy")
    save(v=k)
    assert "LEFT,RIGHT" in refusal(*FILES, "--window", "1,2,3", "-o", "o.npy")
    assert "GPUs take f16 and bf16" in refusal(*FILES, "--device", "emu:sm_89", "-o", "o.npy")
    save(bounds=[0, 3])
    assert "is 3" in refusal(
        "attention",
        *["q.npy"] * 3,
        "--cu-seqlens-q",
        "bounds.npy",
        "--cu-seqlens-k",
        "bounds.npy",
        "-o",
        "o.npy",
    )


@pytest.mark.parametrize("place", ["--device cpu", "--device emu:gfx942 --dtype f16"])
@pytest.mark.parametrize("direction", [[], ["--backward"]])
def test_bench_verifies_attention_and_its_gradients(place, direction):
    sizes = "--heads 4 --key-heads 2 -m 30 -n 50 -d 64 --causal --bottom-right --json"
    report = tilework("bench", "attention", *sizes.split(), *place.split(), *direction).json()
    assert (report["problem"]["k"], report["problem"]["causal"]) == ([1, 2, 50, 64], True)
    assert 0.001 < report["results"][0]["worst_share_of_bound"] <= 1


@pytest.mark.parametrize("function", ["softmax", "layer_norm", "rms_norm"])
def test_bench_verifies_rows(function):
    report = tilework(
        "bench", function, "-m", 7, "-n", 300, "--device", "cpu", "--out-dtype", "bf16", "--json"
    ).json()
    (result,) = report["results"]
    assert (report["problem"]["operator"], result["verified_elements"]) == (function, 2100)
    assert 0.1 < result["worst_share_of_bound"] <= 1
