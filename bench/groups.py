"""The groups of cases, and their bars."""

from dataclasses import replace
from typing import Any

import torch

from bench.cases import Case, Group
from bench.memory import MemoryGroup
from bench.operators.attention import Attention, AttentionGradients, Decoding
from bench.operators.conv import Conv
from bench.operators.distance import Distance
from bench.operators.gemm import Gated, Gemm
from bench.operators.grouped import Batch, Grouped
from bench.operators.neighbours import FashionSearch, Search
from bench.operators.quantised import Fp8, Int4, Int8
from bench.operators.rows import Rows
from bench.results import Bar


def _cube(size: int, **options: Any) -> Gemm:
    return Gemm(size, size, size, **options)


_LARGE = [
    *(_cube(size) for size in (2048, 4096, 8192)),
    Gemm(4096, 6144, 4096),
    Gemm(4096, 14336, 4096),
    Gemm(4096, 4096, 14336),
    Gemm(8192, 768, 3072),
    *(_cube(4096, layout=layout) for layout in (("mk", "kn"), ("km", "nk"), ("km", "kn"))),
    _cube(4096, dtype=torch.float16),
]
_SMALL = [_cube(size) for size in (128, 512, 1024)]
_SKINNY = [
    Gemm(1, 4096, 4096),
    Gemm(16, 14336, 4096),
    Gemm(64, 4096, 14336),
    Gemm(256, 6144, 4096),
    Gemm(256, 256, 65536),
    Gemm(8192, 8192, 128),
]
_RAGGED = [Gemm(4095, 4097, 4093), Gemm(2048, 50257, 768, show_compiled=True)]
_CPU = [
    case
    for dtype in (torch.float32, torch.float64)
    for case in (
        *(_cube(size, dtype=dtype) for size in (256, 1024, 2048)),
        Gemm(512, 3072, 768, dtype),
        Gemm(16, 4096, 4096, dtype),
        Gemm(1, 4096, 4096, dtype),
    )
]
_WIDE = [
    _cube(4096, dtype=torch.float32, tf32=True),
    _cube(4096, dtype=torch.float32),
    _cube(4096, dtype=torch.float64),
]
_GROUPED = [Grouped(512, 2048, 4096, groups=32, uneven=uneven) for uneven in (False, True)]
_CPU_NARROW: list[Case] = [_cube(2048), _cube(2048, dtype=torch.float16), Int8(2048, 2048, 2048)]

_MILLION = 1_000_000
_DISTANCE = [
    Distance(2048, 2048, 512, "sqeuclidean", torch.float16),
    Distance(4096, 4096, 512, "sqeuclidean", torch.float16, show_compiled=True),
    *(Distance(size, size, 512, "cosine", torch.float16) for size in (2048, 4096)),
]
_DISTANCE32 = [Distance(4096, 4096, 512), Distance(16384, 16384, 128)]
_CITYBLOCK = [Distance(2048, 2048, 512, "cityblock", show_compiled=True)]
_DISTANCE_HARD: list[Case] = [
    *(
        Distance(4096, 4096, 512, dtype=dtype, spread=spread)
        for dtype in (torch.float16, torch.float32)
        for spread in ("x = y", "tight clusters", "far from the origin")
    ),
    Search(4096, _MILLION, 128, spread="far from the origin"),
]
_KNN_SHAPES = [
    *(Search(queries, _MILLION, 128) for queries in (1, 8, 64)),
    *(Search(4096, _MILLION, 128, neighbours) for neighbours in (64, 256)),
    Search(4096, _MILLION, 128, dtype=torch.float32),
]
_KNN_MEMORY = [
    Search(4096, rows, 128, neighbours) for neighbours in (10, 256) for rows in (_MILLION, 10 * _MILLION)
]
_CPU_DISTANCE: list[Case] = [Distance(2048, 2048, 512), Search(1000, 100_000, 128, dtype=torch.float32)]
_CPU_KNN_MEMORY = [Search(1000, rows, 128, dtype=torch.float32) for rows in (_MILLION, 10 * _MILLION)]
_FASHION = [FashionSearch(10_000, 60_000, 784, dtype=dtype) for dtype in (torch.uint8, torch.float32)]

_CONV = [
    Conv(3, 64, 224, 7, stride=2),
    Conv(64, 64, 56, 3),
    Conv(64, 256, 56, 1),
    Conv(128, 128, 28, 3),
    Conv(256, 256, 14, 3),
    Conv(512, 512, 7, 3),
    Conv(256, 256, 28, 3, stride=2),
]
_CONV_GRAD = [replace(case, computes=gradient) for gradient in ("dx", "dw") for case in _CONV]
_DEPTHWISE = Conv(128, 128, 56, 3, groups=128)
_CONV_OTHER = [
    Conv(128, 128, 28, 3, channels_last=False),
    Conv(64, 256, 56, 1, channels_last=False),
    *(replace(_DEPTHWISE, computes=result) for result in ("y", "dx", "dw")),
    replace(_DEPTHWISE, channels_last=False),
    Conv(384, 384, 14, 7, groups=384),
    Conv(256, 256, 28, 3, groups=32),
    Conv(128, 128, 28, 3, dtype=torch.float32, tf32=True),
    Conv(3, 768, 224, 16, stride=16, padding=0),
    Conv(256, 128, 16, 4, stride=2, padding=1, transposed=True),
    Conv(64, 64, 32, 3, batch=8, axes=3),
]
_ROWS = [Rows(function, 16384, 4096) for function in ("softmax", "layer_norm", "rms_norm")]
_HEADS = ((64, False), (128, False), (128, True))
_ATTENTION = [Attention(4, 16, 4096, size, causal) for size, causal in _HEADS]
_ATTENTION_GRAD = [
    AttentionGradients(4, 16, 4096, size, causal, deterministic=deterministic)
    for deterministic in (False, True)
    for size, causal in _HEADS
]
_ATTENTION_OTHER = [
    kind(*sizes)
    for kind in (Attention, AttentionGradients)
    for sizes in (
        (32, 12, 128, 64, False),
        (16, 16, 1024, 64, True),
        (16, 16, 1024, 128, False),
        (2, 8, 4096, 256, True),
    )
]
_DECODING = [Decoding(8, 32, 8192, 128, page_size=page_size) for page_size in (None, 16)]
_CPU_NN: list[Case] = [
    *(replace(case, batch=8, dtype=torch.float32) for case in _CONV),
    Attention(1, 12, 1024, 64, dtype=torch.float32),
]
_CPU_ATTENTION: list[Case] = [
    Attention(1, 12, 1024, 64, causal=True, dtype=torch.float32),
    Attention(32, 12, 64, 64, dtype=torch.float32),
    Attention(1, 12, 1024, 64),
    *(AttentionGradients(1, 12, 1024, 64, causal, torch.float32) for causal in (False, True)),
    Decoding(1, 32, 4096, 128, dtype=torch.float32),
]


def _fp8(*, fast: bool) -> list[Fp8]:
    return [
        Fp8(*sizes, scales, fast_accumulation=fast)
        for scales in ("tensor", "row")
        for sizes in ((4096, 4096, 4096), (8192, 8192, 8192), (16, 14336, 4096))
    ]


GROUPS = [
    Group("large", "cuda", _LARGE, first=Bar(0.97, 0.88), final=Bar(1.01, 0.96)),
    Group("small", "cuda", _SMALL, first=Bar(0.80), final=Bar(1.00, 0.90)),
    Group("skinny", "cuda", _SKINNY, first=Bar(0.85), final=Bar(1.08, 0.97)),
    Group("ragged", "cuda", _RAGGED, first=Bar(2.5), final=Bar(4.0)),
    Group("fused", "cuda", [Gemm(8192, 3072, 768, fused=True)], first=Bar(1.15), final=Bar(1.35)),
    Group("gated", "cuda", [Gated(4096, 14336, 4096)], first=Bar(1.00), final=Bar(1.04)),
    Group("fp8", "cuda", _fp8(fast=False), first=Bar(0.92), final=Bar(1.03, 0.95)),
    Group("fp8-fast", "cuda", _fp8(fast=True), first=Bar(0.92), final=Bar(1.03, 0.95)),
    Group("fp8-block", "cuda", [Fp8(4096, 4096, 4096, "block")]),
    Group("int8", "cuda", [Int8(4096, 4096, 4096)], first=Bar(1.30), final=Bar(1.60)),
    Group("int4", "cuda", [Int4(16, 14336, 4096)], first=Bar(2.0), final=Bar(2.0)),
    Group("wide", "cuda", _WIDE, first=Bar(0.80), final=Bar(0.95)),
    Group("grouped", "cuda", _GROUPED, first=Bar(0.92), final=Bar(1.02)),
    Group("batch", "cuda", [Batch(512, 512, 512, batches=64)]),
    # What NVIDIA's other GPUs run, and the one measure of the loop that AMD's run too.
    Group("fragment", "cuda", [_cube(4096, kernel="mma.sync")], first=Bar(0.5), final=Bar(0.5)),
    Group("distance", "cuda", _DISTANCE, first=Bar(1.5), final=Bar(1.75)),
    Group("distance32", "cuda", _DISTANCE32, first=Bar(2.0), final=Bar(3.0)),
    Group("cityblock", "cuda", _CITYBLOCK, first=Bar(20), final=Bar(30)),
    Group("distance-hard", "cuda", _DISTANCE_HARD, moves=False),
    Group("knn", "cuda", [Search(4096, _MILLION, 128)], first=Bar(5), final=Bar(9)),
    Group("knn-shapes", "cuda", _KNN_SHAPES, moves=False),
    Group("fashion", "cuda", _FASHION, moves=False),
    MemoryGroup("knn-memory", "cuda", _KNN_MEMORY),
    Group("conv", "cuda", _CONV, first=Bar(0.85), final=Bar(1.00, 0.80)),
    Group("conv-grad", "cuda", _CONV_GRAD, first=Bar(0.70), final=Bar(0.90)),
    Group("conv-other", "cuda", _CONV_OTHER, moves=False),
    Group("attention", "cuda", _ATTENTION, first=Bar(0.85), final=Bar(1.00, 0.92)),
    Group("attention-grad", "cuda", _ATTENTION_GRAD[:3], first=Bar(0.65), final=Bar(0.85)),
    Group("attention-grad-deterministic", "cuda", _ATTENTION_GRAD[3:], first=Bar(0.65), final=Bar(0.85)),
    Group("attention-other", "cuda", _ATTENTION_OTHER, moves=False),
    Group("decoding", "cuda", _DECODING, first=Bar(0.75, 0.75), final=Bar(0.75, 0.75)),
    Group("rows", "cuda", _ROWS, first=Bar(0.85), final=Bar(0.93)),
    Group("cpu", "cpu", _CPU, first=Bar(0.90), final=Bar(1.02, 0.90)),
    Group("cpu-narrow", "cpu", _CPU_NARROW, first=Bar(0.80, 0.70), final=Bar(1.00, 0.85)),
    Group("cpu-distance", "cpu", _CPU_DISTANCE, first=Bar(1.10, of_peak=0.6), final=Bar(1.30, of_peak=0.6)),
    Group("cpu-nn", "cpu", _CPU_NN, first=Bar(0.75), final=Bar(1.00)),
    Group("cpu-attention", "cpu", _CPU_ATTENTION, moves=False),
    Group("cpu-fashion", "cpu", _FASHION, moves=False, timeout_seconds=900),
    MemoryGroup("cpu-knn-memory", "cpu", _CPU_KNN_MEMORY, timeout_seconds=900),
]
