"""`tilework conv`, against a convolution written here in NumPy."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest

from .arrays import ACTIVATIONS, assert_saved, normal, saved, small_integers
from .command import refusal, tilework


@dataclass(frozen=True)
class Geometry:
    """A plain convolution from `x` to y. `flags` says the same to the command."""

    x: tuple[int, ...]
    w: tuple[int, ...]
    flags: str = ""
    stride: tuple[int, ...] = (1, 1, 1)
    padding: tuple[tuple[int, int], ...] = ((0, 0),) * 3
    dilation: tuple[int, ...] = (1, 1, 1)
    groups: int = 1

    def forward(self, x: np.ndarray, w: np.ndarray) -> np.ndarray:
        axes = range(w.ndim - 2)
        padded = np.pad(x, [(0, 0), (0, 0), *self.padding[: len(axes)]])
        y = 0
        for tap in itertools.product(*map(range, w.shape[2:])):
            ends = [padded.shape[2 + a] - (w.shape[2 + a] - 1 - tap[a]) * self.dilation[a] for a in axes]
            pixels = padded[(..., *(slice(tap[a] * self.dilation[a], ends[a], self.stride[a]) for a in axes))]
            parts = zip(np.split(pixels, self.groups, 1), np.split(w[(..., *tap)], self.groups), strict=True)
            y = y + np.concatenate([np.einsum("nc...,kc->nk...", *part) for part in parts], 1)
        return y

    def y(self) -> tuple[int, ...]:
        return self.forward(np.zeros(self.x), np.zeros(self.w)).shape

    def backward_data(self, dy: np.ndarray, w: np.ndarray) -> np.ndarray:
        """The convolution is linear, so each element of a gradient is its response to a single 1."""
        responses = self.forward(np.eye(np.prod(self.x[1:])).reshape(-1, *self.x[1:]), w)
        return (dy.reshape(len(dy), -1) @ responses.reshape(len(responses), -1).T).reshape(self.x)

    def backward_weight(self, dy: np.ndarray, x: np.ndarray) -> np.ndarray:
        units = np.eye(np.prod(self.w)).reshape(-1, *self.w)
        return np.reshape([np.vdot(dy, self.forward(x, unit)) for unit in units], self.w)


PLAIN = Geometry((2, 3, 7, 6), (4, 3, 3, 2))
UNEVEN = Geometry(
    (2, 4, 9, 8),
    (6, 2, 3, 2),
    "--stride 2,1 --padding 0:2,1 --dilation 1x3 --groups 2",
    stride=(2, 1),
    padding=((0, 2), (1, 1)),
    dilation=(1, 3),
    groups=2,
)
GEOMETRIES = {
    "plain": PLAIN,
    "uneven": UNEVEN,
    "valid": Geometry((1, 2, 9), (3, 2, 4), "--padding valid --stride 3", stride=(3,)),
    "same": Geometry(
        (1, 2, 5, 6), (2, 2, 4, 3), "--padding same --dilation 1,2", padding=((1, 2), (2, 2)), dilation=(1, 2)
    ),
    "same_strided": Geometry(
        (1, 2, 8, 7), (2, 2, 3, 3), "--padding SAME --stride 2", stride=(2, 2), padding=((0, 1), (1, 1))
    ),
    "depthwise_3d": Geometry(
        (2, 3, 4, 5, 3),
        (3, 1, 2, 3, 1),
        "--groups 3 --padding (1,0,0)",
        padding=((1, 1), (0, 0), (0, 0)),
        groups=3,
    ),
}


def conv(flags: str, status: int = 0, **options):
    return tilework("conv", *flags.split(), status=status, **options)


def listed(shape: tuple[int, ...]) -> str:
    return ",".join(map(str, shape))


def last(values: np.ndarray) -> np.ndarray:
    return np.moveaxis(values, 1, -1)


@pytest.mark.parametrize("geometry", GEOMETRIES.values(), ids=GEOMETRIES)
def test_each_direction_is_exact_and_verified(geometry: Geometry, device: str):
    x, w = small_integers("x", *geometry.x), small_integers("w", *geometry.w)
    dy = small_integers("dy", *geometry.y())
    for inputs, expected in {
        "x.npy w.npy": geometry.forward(x, w),
        f"dy.npy w.npy --direction backward_data --shape {listed(x.shape)}": geometry.backward_data(dy, w),
        f"dy.npy x.npy --direction backward-weight --shape {listed(w.shape)}": geometry.backward_weight(
            dy, x
        ),
    }.items():
        output = conv(f"{inputs} {geometry.flags} -o result.npy --verify --device {device}").output
        assert f"verified all {expected.size} elements" in output
        assert_saved("result.npy", expected)


def test_transposed_is_the_adjoint_in_each_direction():
    plain = Geometry((2, 4, 8, 7), (6, 2, 3, 3), stride=(2, 2), padding=((1, 1), (1, 1)), groups=2)
    flags = "--transposed --stride 2 --padding 1 --output-padding 1,0 --groups 2 --verify -o result.npy"
    x, w, dy = small_integers("x", *plain.y()), small_integers("w", *plain.w), small_integers("dy", *plain.x)
    bias = small_integers("bias", 4)
    conv(f"x.npy w.npy --bias bias.npy {flags}")
    assert_saved("result.npy", plain.backward_data(x, w) + bias[:, None, None])
    conv(f"dy.npy w.npy --direction backward_data --shape {listed(x.shape)} {flags}")
    assert_saved("result.npy", plain.forward(dy, w))
    conv(f"dy.npy x.npy --direction backward_weight --shape {listed(w.shape)} {flags}")
    assert_saved("result.npy", plain.backward_weight(x, dy))


@pytest.mark.parametrize(
    ("flag", "order"),
    [("", (0, 2, 3, 1)), ("--filter-layout oihw", (0, 1, 2, 3)), ("--filter-layout HWIO", (2, 3, 1, 0))],
)
def test_channels_last_files_are_read_and_written(flag: str, order: tuple[int, ...]):
    x, w, dy = (small_integers("scratch", *shape) for shape in (UNEVEN.x, UNEVEN.w, UNEVEN.y()))
    saved("x", last(x)), saved("w", w.transpose(order)), saved("dy", last(dy))
    flags = f"{UNEVEN.flags} --channels-last {flag} --verify -o result.npy"
    scales = small_integers("scales", 6)
    conv(f"x.npy w.npy {flags} --epilogue acc*s+r --with s=scales.npy --with r=dy.npy")
    assert_saved("result.npy", last(UNEVEN.forward(x, w)) * scales + last(dy))
    conv(f"dy.npy w.npy {flags} --direction backward_data --shape {listed(last(x).shape)}")
    assert_saved("result.npy", last(UNEVEN.backward_data(dy, w)))
    conv(f"dy.npy x.npy {flags} --direction backward_weight --shape {listed(w.transpose(order).shape)}")
    assert_saved("result.npy", UNEVEN.backward_weight(dy, x).transpose(order))


@pytest.mark.parametrize("channels_last", [False, True])
def test_one_image_needs_no_batch(channels_last: bool):
    x, w = small_integers("x", 1, 3, 7, 6), small_integers("w", *PLAIN.w)
    stored = last if channels_last else np.asarray
    saved("x", stored(x)[0]), saved("w", stored(w))
    conv("x.npy w.npy -o y.npy --verify" + " --channels-last" * channels_last)
    assert_saved("y.npy", stored(PLAIN.forward(x, w))[0])


def test_empty_batch_gives_no_images_and_a_gradient_of_zeros():
    small_integers("x", 0, 3, 7, 6), small_integers("w", *PLAIN.w)
    conv("x.npy w.npy -o y.npy --verify")
    assert_saved("y.npy", np.zeros((0, 4, 5, 5)))
    conv("y.npy x.npy --direction backward_weight --shape 4,3,3,2 -o dw.npy --verify")
    assert_saved("dw.npy", np.zeros(PLAIN.w))


def test_bias_comes_before_the_activation_or_the_epilogue():
    x, w, bias = normal("x", *PLAIN.x), normal("w", *PLAIN.w), normal("bias", 4)
    total = PLAIN.forward(x, w) + bias[:, None, None]
    conv("x.npy w.npy --bias bias.npy --activation gelu --dtype f64 -o y.npy --verify")
    np.testing.assert_allclose(np.load("y.npy"), ACTIVATIONS["gelu"](total), atol=1e-12, rtol=0)
    conv("x.npy w.npy --bias bias.npy --epilogue acc*s --with s=0.5 --dtype f64 -o y.npy --verify")
    np.testing.assert_allclose(np.load("y.npy"), total / 2, atol=1e-12, rtol=0)


@pytest.mark.parametrize(
    ("flags", "dtype"),
    [("--dtype f16", np.float16), ("--dtype i8", np.int32), ("--dtype bf16 --out-dtype f64", np.float64)],
)
def test_types_follow_the_options(flags: str, dtype: type):
    expected = PLAIN.forward(small_integers("x", *PLAIN.x), small_integers("w", *PLAIN.w))
    conv(f"x.npy w.npy -o y.npy --verify {flags}")
    assert np.load("y.npy").dtype == dtype
    assert_saved("y.npy", expected)


def test_emulated_gpu_runs_its_matrix_instruction():
    x, w = small_integers("x", 2, 16, 6, 6), small_integers("w", 16, 16, 3, 3)
    saved("x", last(x)), saved("w", last(w))
    flags = "--channels-last --padding 1 --dtype f16 --device emu:gfx1150 --explain --verify"
    assert "wmma" in conv(f"x.npy w.npy -o y.npy {flags}").output
    assert_saved("y.npy", last(Geometry(x.shape, w.shape, padding=((1, 1), (1, 1))).forward(x, w)))


@pytest.mark.parametrize("direction", ["forward", "backward_data", "backward_weight"])
def test_one_element_off_by_a_ten_thousandth_fails(direction: str):
    x, w, dy = normal("x", *UNEVEN.x), normal("w", *UNEVEN.w), normal("dy", *UNEVEN.y())
    inputs, right = {
        "forward": ("x.npy w.npy", UNEVEN.forward(x, w)),
        "backward_data": (f"dy.npy w.npy --shape {listed(x.shape)}", UNEVEN.backward_data(dy, w)),
        "backward_weight": (f"dy.npy x.npy --shape {listed(w.shape)}", UNEVEN.backward_weight(dy, x)),
    }[direction]
    flags = f"{inputs} {UNEVEN.flags} --direction {direction} --check result.npy"
    saved("result", right)
    conv(flags)
    right[1, 1, 2, 1] += 1e-4 * np.abs(right).max()
    saved("result", right)
    errors = conv(flags, status=1).errors
    assert "1 wrong" in errors
    assert "[1, 1, 2, 1]" in errors


def test_large_output_is_sampled_with_its_edges():
    geometry = Geometry((1, 1, 300_000), (16, 1, 2))
    y = geometry.forward(small_integers("x", *geometry.x), small_integers("w", *geometry.w))
    y[0, -1, -1] += 1
    saved("y", y)
    assert "1 wrong among a sample" in conv("x.npy w.npy --check y.npy", status=1).errors


def test_infinite_tap_over_padding_may_be_skipped_but_not_elsewhere():
    saved("x", [[[1, 2, 3]]]), saved("w", [[[np.inf, 1]]])
    for first, second, status in [(np.nan, np.inf, 0), (1, np.inf, 0), (1, 2, 1)]:
        saved("y", [[[first, second, np.inf]]])
        conv("x.npy w.npy --padding 1:0 --check y.npy", status=status)


def test_kernel_that_writes_nothing_leaves_no_file(idle_kernels: dict[str, str], tmp_path):
    small_integers("x", *PLAIN.x), small_integers("w", *PLAIN.w)
    assert "200 wrong" in conv("x.npy w.npy -o y.npy --verify", status=1, environment=idle_kernels).errors
    assert not (tmp_path / "y.npy").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--stride 0", "stride is 0"),
        ("--stride 0 --padding same", "stride is 0"),
        ("--stride 1,2,3", "stride has 3 values"),
        ("--stride 1,", "--stride is '1,'"),
        ("--dilation 9", "a window spans 19"),
        ("--padding -1", "--padding is '-1'"),
        ("--padding 1:2:3", "BEFORE:AFTER"),
        ("--padding same --transposed", "not defined"),
        ("--output-padding 1", "--transposed"),
        ("--groups 3", "3 groups"),
        ("--channels-last", "read as nhwc"),
        ("--filter-layout kcrs", "oihw, ohwi or hwio"),
        ("--direction up", "backward_data"),
        ("--direction backward_data", "needs --shape"),
        ("--direction backward_weight --shape 4,3", "w needs 3 to 5 axes"),
        ("--direction backward_data --shape 2,3,9,9", "dy is 2×3×7×6"),
        ("--shape 2,3,7,6", "--direction"),
        ("--bias x.npy", "a vector of 4"),
        ("--epilogue acc+r --with r=x.npy", "does not broadcast"),
        ("--dtype e4m3", "e4m3"),
    ],
)
def test_bad_arguments_are_refused(flags: str, cause: str):
    small_integers("x", *PLAIN.x), small_integers("w", *PLAIN.w)
    assert cause in refusal("conv", "x.npy", "w.npy", "-o", "y.npy", *flags.split())
