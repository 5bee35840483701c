"""Runs a kernel of each family, for small ragged calls of one operator. usage: kernel_families.py OPERATOR

It is the program that test_compute_sanitizer.py watches, and checks no result.
"""

import re
import sys
from concurrent.futures import ThreadPoolExecutor

import torch

import tilework as tw

FP8 = torch.float8_e4m3fn


def call(operator, *arguments, **options):
    return operator, arguments, options


def gemm(x):
    a, w, c = x(139, 1032), x(200, 1032), x(139, 200)
    sums = {"amax": x(dtype=torch.float32), "row_sums": x(139).float(), "column_sums": x(200).float()}
    yield call(tw.gemm, a, w.T, beta=1, c=c, bias=x(200), activation="gelu")
    yield call(tw.gemm, x(523, 139).T, x(523, 205))
    yield call(tw.gemm, a, w.T, activation="relu", preactivation=c, **sums)
    yield call(tw.gemm, x(3, 70, 72), x(3, 72, 208), activation="silu", gated=True)


def gemm_types(x):
    a, w = x(139, 528), x(200, 528)
    for precision in ("f32", "tf32x3"):
        yield call(tw.gemm, a.float(), w.float().T, precision=precision)
    yield call(tw.gemm, a.double(), w.double().T)
    yield call(tw.gemm, a.char(), w.char().T)
    yield call(tw.gemm, a.to(FP8), w.to(FP8).T, scale_a=x(139, 5).float(), scale_b=x(5, 2).float())
    yield call(tw.gemm, x(5, 512), tw.Packed(x(200, 256).byte(), "i4").T, scale_b=x(200, 4).T)


def grouped_gemm(x):
    ends = x.integers([17, 17, 150])
    yield call(tw.grouped_gemm, x(160, 72), x(3, 72, 136), ends)
    yield call(tw.grouped_gemm, x(3, 70, 72), x(72, 160), ends)
    yield call(tw.grouped_gemm, x(160, 72).T, x(160, 136), ends)


def conv(x):
    def last(*shape):
        return x(*shape).contiguous(memory_format=torch.channels_last)

    layers = [
        (last(2, 72, 13, 11), last(40, 72, 3, 3), {"padding": 1}),
        (x(2, 3, 17, 15), x(24, 3, 5, 5), {"stride": 2}),
        (last(2, 40, 13, 11), last(40, 1, 3, 3), {"padding": 1, "groups": 40}),
    ]
    for images, filters, geometry in layers:
        shape = torch.conv2d(images.to("meta"), filters.to("meta"), **geometry).shape
        dy = x(*shape) if images.is_contiguous() else last(*shape)
        yield call(tw.conv, images, filters, x(len(filters)), activation="relu", **geometry)
        yield call(tw.conv_backward_data, dy, filters, images.shape, **geometry)
        yield call(tw.conv_backward_weight, dy, images, filters.shape, **geometry)


def pairwise_distance(x):
    rows = x(139, 72)
    yield call(tw.pairwise_distance, rows, rows, "euclidean")
    yield call(tw.pairwise_distance, rows.float() + 100, x(205, 72).float() + 100, "cosine")
    yield call(tw.pairwise_distance, x(70, 23), x(90, 23), "cityblock")


def knn(x):
    data = x(2100, 72)
    yield call(tw.knn, x(139, 72), data, 10)
    yield call(tw.knn, x(70, 72).float(), data.float(), 100, "cosine", filter=x(2100) > 0)
    yield call(tw.knn, x(1, 72), data, 5, "inner_product")
    yield call(tw.knn, x(9, 72), data, 1500, "cityblock")


def attention(x):
    q, k = x(1, 4, 300, 64), x(1, 2, 300, 64)
    yield call(tw.attention, q, k, k, causal=True, return_lse=True)
    yield call(tw.attention, x(1, 2, 70, 40), x(1, 2, 150, 40), x(1, 2, 150, 24), x(70, 150) > 0)
    ends = x.integers([0, 17, 17, 200])
    yield call(tw.attention, *(x(200, 2, 128) for _ in "qkv"), cu_seqlens_q=ends, cu_seqlens_k=ends)
    paging = {"page_table": x.integers([[3, 0, 1], [4, 2, 0]]), "cu_seqlens_k": x.integers([0, 700, 1000])}
    yield call(tw.attention, x(2, 8, 1, 128), x(5, 2, 256, 128), x(5, 2, 256, 128), **paging)


def attention_backward(x):
    for head, causal in ((64, True), (128, False)):
        q, k = x(1, 4, 300, head), x(1, 2, 300, head)
        yield call(tw.attention_backward, q, q, k, k, q, x(1, 4, 300).float() + 8, causal=causal)


def rows(x):
    for columns in (24, 777, 4160):
        rows, weight = x(9, columns), x(columns)
        yield call(tw.softmax, rows)
        yield call(tw.layer_norm, rows, weight, weight)
        yield call(tw.rms_norm, rows, weight, residual=rows, sum=x(9, columns), out_dtype="e4m3")


OPERATORS = {
    calls.__name__: calls
    for calls in (
        gemm,
        gemm_types,
        grouped_gemm,
        conv,
        pairwise_distance,
        knn,
        attention,
        attention_backward,
        rows,
    )
}


class Maker:
    """Makes tensors on a device."""

    def __init__(self, device):
        self.device = device

    def __call__(self, *shape, dtype=torch.bfloat16):
        return torch.randn(shape).to(self.device, dtype)

    def integers(self, values):
        return torch.tensor(values, dtype=torch.int32, device=self.device)


def family(kernel):
    """A name without its sizes, but for whether blocks work alone."""
    return re.sub(r"\d+", "", kernel.replace("cluster1x1", "alone").removesuffix("_split1"))


def jobs(name, device, **place):
    """Each of the operator's calls, once for each family of its kernels."""
    for operator, arguments, options in OPERATORS[name](Maker(device)):
        plan = tw.explain(operator, *arguments, **options, **place)
        kernels = [plan.kernel, *(other.kernel for other in plan.rejected if other.applicable)]
        for kernel in {family(kernel): kernel for kernel in reversed(kernels)}.values():
            yield operator, arguments, options | {"kernel": kernel}


def prepare(name):
    """Compiles in parallel, and gives the number of jobs."""
    plans = [
        tw.explain(operator, *arguments, **options) for operator, arguments, options in jobs(name, "cuda")
    ]
    with ThreadPoolExecutor() as pool:
        return len(list(pool.map(lambda plan: plan.prepare(), plans)))


if __name__ == "__main__":
    torch.manual_seed(0)
    results = [operator(*arguments, **options) for operator, arguments, options in jobs(sys.argv[1], "cuda")]
    torch.cuda.synchronize()
    print(f"ran {len(results)} calls")
