"""What the flags of MIOpenDriver, hipblaslt-bench and ckProfiler come to. Every accepted line is verified."""

import pytest

from .replays import TINY_MIOPEN, assert_verified_as, reason_for, replay

HIPBLASLT = "hipblaslt-bench -m 24 -n 10 -k 64"


def test_miopen_defaults_run_all_three_directions():
    calls = replay("MIOpenDriver conv -n 1")
    assert [call["problem"]["direction"] for call in calls] == ["forward", "backward_data", "backward_weight"]
    for call in calls:
        assert [call["problem"][tensor] for tensor in "xwy"] == [
            [1, 3, 32, 32],
            [32, 3, 3, 3],
            [1, 32, 30, 30],
        ]


def test_miopen_mask_and_bias_choose_the_calls():
    calls = replay(f"{TINY_MIOPEN} -F 6", f"{TINY_MIOPEN} --forw 5 -b 1")
    assert [(call["line"], call["problem"]["direction"], call["problem"]["epilogue"]) for call in calls] == [
        (1, "backward_data", "acc"),
        (1, "backward_weight", "acc"),
        (2, "forward", "acc + bias"),
        (2, "backward_weight", "acc"),
        (2, "backward_bias", "acc"),
    ]
    assert calls[-1]["result"]["verified_elements"] == 4


def test_miopen_int8_runs_the_directions_that_it_can():
    calls = replay("MIOpenDriver convint8 -n 1 -H 6 -W 6 -F 5", status=2)
    assert [(call["status"], call["problem"]["out_dtype"]) for call in calls] == [
        ("verified", "i32"),
        ("refused", "i32"),
    ]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (
            "-H 12 -y 3 -x 2 -p 2 -q 1 -u 3 -v 1 -l 2 -j 4 -g 2 -m conv -t 1 -S 85 -i 3 -V 0 -& 1",
            {"w": [4, 1, 3, 2], "y": [1, 4, 4, 3], "stride": [3, 1], "padding": [2, 1], "dilation": [2, 4]},
        ),
        (
            "--in_d 0 --fil_d 0 --conv_stride_d 0 --dilation_d 0 --spatial_dim 2 --pad_mode default -M 0",
            {"y": [1, 4, 4, 3], "precision": "tf32"},
        ),
        (
            "--spatial_dim 3 -! 7 -@ 2 -# 2 -$ 1 -^ 3 -I NDHWC --out_layout NDHWC",
            {"y": [1, 4, 3, 4, 3], "x_layout": "nhwc", "w_layout": "oihw", "y_layout": "nhwc"},
        ),
        ("-n 3 -I CHWN --fil_layout=CHWN", {"x_layout": "chwn", "w_layout": "ihwo", "y_layout": "nchw"}),
        ("-m trans -g 2 -u 2 -v 2 -Y 1 -p 1", {"transposed": True, "w": [2, 2, 3, 3], "y": [1, 4, 12, 11]}),
        ("-z same -u 2 -v 2 -p 5", {"padding": [0, 1], "padding_after": [0, 1], "y": [1, 4, 2, 3]}),
        ("-z valid -p 1 -q 1", {"padding": [0, 0]}),
    ],
)
def test_miopen_flags_are_honoured(flags: str, expected: dict):
    assert_verified_as(f"{TINY_MIOPEN} {flags}", **expected)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (
            "--api_method c --lda 24 --ldb 64 --ldc 24 --ldd 24  --stride_a 0 --stride_b 0 --alpha 1.000000 "
            "--alphai 0.000000 --beta 0.000000 --betai 0.000000 --transA N --transB N --batch_count 1 "
            "--batch_mode 0 --scaleA 0 --scaleB 0  --scale_type f32_r --bias_type f32_r --compute_type f32_r "
            "--algo_method index --solution_index -2105 --activation_type none --any_stride --rotating 0",
            {"dtype": "f16", "a_strides": [0, 1, 24], "b_strides": [0, 1, 64], "epilogue": "acc"},
        ),
        (
            "-r bf16_r --transA T --transB C --lda 70 --ldb 2 --ldd 30 --batch_count 3 --stride_a 0",
            {"a_strides": [70 * 24, 70, 1], "b_strides": [640, 10, 1], "d_strides": [300, 1, 30]},
        ),
        (
            "--batch_count 2 --any_stride --stride_b 700 --stride_d 240 --bias_vector --bias_stride 24",
            {"a_strides": [0, 1, 24], "b_strides": [700, 1, 64], "bias_strides": [24, 1, 0]},
        ),
        (
            "--alpha -0.5 --beta 1e-1 --ldc 32 --bias_vector --bias_type f32_r --activation_type gelu",
            {
                "epilogue": "gelu_tanh(-0.5 * acc + 0.1 * c + bias)",
                "c_strides": [0, 1, 32],
                "bias_dtype": "f32",
            },
        ),
        (
            "-r f8_fnuz_r --b_type bf8_fnuz_r --scaleA --scaleB v --scaleC --scaleD 1 --beta 1 "
            "--scaleAlpha_vector",
            {
                "scale_a": "tensor",
                "scale_b": "column",
                "scale_d": True,
                "epilogue": "acc * scale_alpha + c * scale_c",
            },
        ),
        (
            "--a_type f4_r --b_type f8_r --scaleA 3 --scaleB 3 --transA T --batch_count 2",
            {"dtype": "e2m1", "b_dtype": "e4m3", "scale_a": "mx", "scale_b": "mx"},
        ),
        ("--a_type f8_fnuz_r --compute_type f32_f16_r", {"dtype": "e4m3fnuz", "b_dtype": "f16"}),
        ("-r s --compute_type xf32_r --beta 1 --c_equal_d", {"precision": "tf32", "in_place": True}),
        (
            "-r i8_r --d_type i32_r --compute_type i32_r --alpha 3",
            {"out_dtype": "i32", "epilogue": "3 * acc"},
        ),
        (
            "-r f64_r --activation_type clamp --activation_arg1 -1 --activation_arg2 0.5",
            {"epilogue": "max(min(acc, 0.5), -1)"},
        ),
        (
            "--activation_type swish --bias_vector --use_e --aux_type f32_r --lde 40",
            {
                "epilogue": "silu(acc + bias)",
                "preactivation": True,
                "e_dtype": "f32",
                "e_strides": [0, 1, 40],
            },
        ),
        ("--activation_type gelu --use_e --gradient", {"epilogue": "(acc) * gelu_tanh_grad(e)"}),
    ],
)
def test_hipblaslt_flags_are_honoured(flags: str, expected: dict):
    assert_verified_as(f"{HIPBLASLT} {flags}", m=24, n=10, k=64, **expected)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "gemm 0 0 1 1 0 1 24 10 8 -1 -1 -1",
            {"dtype": "f32", "a_strides": [0, 8, 1], "b_strides": [0, 10, 1]},
        ),
        (
            "gemm 3 3 1 1 0 1 24 10 8 30 9 12 5 50",
            {"out_dtype": "i8", "a_strides": [0, 1, 30], "b_strides": [0, 1, 9], "d_strides": [0, 12, 1]},
        ),
        (
            "gemm_universal 7 2 1 2 0 1 24 10 8 -1 -1 -1 4",
            {"dtype": "e4m3", "out_dtype": "bf16", "a_strides": [0, 1, 24]},
        ),
        ("gemm_universal 8 1 1 2 0 1 24 10 8 -1 -1 -1 1 5 50 512", {"b_dtype": "i4", "b_strides": [0, 1, 8]}),
        (
            "grouped_conv_fwd 1 1 0 1 1 0 1 2  2 3 5 4  3 2  9 8  2 1  1 2  1 0  0 2",
            {
                "x": [3, 8, 9, 8],
                "w": [10, 4, 3, 2],
                "y": [3, 10, 4, 8],
                "padding_after": [0, 2],
                "x_layout": "nhwc",
            },
        ),
        ("grouped_conv_fwd 3 0 1 1 0 1 1  1 2 5 4  3 9 1 1 0 0", {"y": [2, 5, 7], "out_dtype": "i8"}),
        (
            "grouped_conv_bwd_data 2 2 1 1 0 1 1  2 3 5 4  3 9 2 1 1 1  1",
            {"direction": "backward_data", "dtype": "bf16", "x_layout": "nchw", "w_layout": "ohwi"},
        ),
        (
            "grouped_conv_bwd_weight 2 2 1 1 0 1 1  2 3 5 4  3 9 2 1 1 1  -1",
            {"direction": "backward_weight", "dtype": "bf16", "out_dtype": "f32", "x_layout": "nhwc"},
        ),
    ],
)
def test_ck_profiler_arguments_are_honoured(line: str, expected: dict):
    assert_verified_as(f"./bin/ckProfiler {line}", **expected)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("MIOpenDriver convfp8 -n 1", "'convfp8'"),
        (f"{TINY_MIOPEN} --colour 1", "unknown flag '--colour'"),
        (f"{TINY_MIOPEN} -r 1", "--pad_val"),
        (f"{TINY_MIOPEN} -Z 1 -L 4", "--tensor_vect"),
        (f"{TINY_MIOPEN} --in_layout NCHWc4", "--in_layout is 'NCHWc4'"),
        (f"{TINY_MIOPEN} --in_layout NDHWC", "--in_layout"),
        (f"{TINY_MIOPEN} --wei_cast_type fp8", "--wei_cast_type"),
        (f"{TINY_MIOPEN} --weights w.bin", "--weights"),
        (f"{TINY_MIOPEN} -z same -l 2", "--pad_mode"),
        (f"{TINY_MIOPEN} -X 1", "--trans_output_pad_w"),
        (f"{TINY_MIOPEN} -m depthwise", "--mode"),
        (f"{TINY_MIOPEN} -F 8", "--forw"),
        (f"{TINY_MIOPEN} -u 0", "--conv_stride_h"),
        (f"{TINY_MIOPEN} -g 3", "3 groups"),
        (f"{TINY_MIOPEN} -y 7", "a window spans 7"),
        (f"{HIPBLASLT} --yaml problems.yaml", "unknown flag '--yaml'"),
        (f"{HIPBLASLT} --grouped_gemm", "--grouped_gemm"),
        (f"{HIPBLASLT} -m 48", "twice"),
        (f"{HIPBLASLT} --swizzleA", "--swizzleA"),
        (f"{HIPBLASLT} --amaxD", "--amaxD"),
        (f"{HIPBLASLT} --alphai 1", "--alphai"),
        (f"{HIPBLASLT} --alpha nan", "--alpha"),
        (f"{HIPBLASLT} --batch_mode 1", "--batch_mode"),
        (f"{HIPBLASLT} --a_type f6_r", "--a_type is 'f6_r'"),
        (f"{HIPBLASLT} --a_type f8_r", "round f16 to e4m3"),
        (f"{HIPBLASLT} --compute_type f32_bf16_r", "--compute_type is 'f32_bf16_r'"),
        (f"{HIPBLASLT} --compute_type f64_r", "--compute_type"),
        (f"{HIPBLASLT} --compute_input_typeB f8_r", "--compute_input_typeB"),
        (f"{HIPBLASLT} --scale_type f16_r", "--scale_type"),
        (f"{HIPBLASLT} --scaleA 1001", "--scaleA"),
        (f"{HIPBLASLT} --scaleABlockRowSize 16", "--scaleABlockRowSize"),
        (f"{HIPBLASLT} --activation_type relu --activation_arg1 0.1", "--activation_arg1"),
        (f"{HIPBLASLT} --gradient --bias_vector --bias_source b", "--gradient"),
        (f"{HIPBLASLT} --bias_vector --bias_source a", "--bias_source"),
        (f"{HIPBLASLT} --use_e", "--use_e"),
        (f"{HIPBLASLT} -r i8_r --alpha 0.5", "--alpha"),
        (f"{HIPBLASLT} --batch_count 2 --any_stride", "overlap"),
        ("ckProfiler gemm_add_relu 1 1", "'gemm_add_relu'"),
        ("ckProfiler gemm_universal 1 1 1 1 0 1 24 10 8 -1 -1 -1", "13 or 16"),
        ("ckProfiler gemm_universal 6 1 1 1 0 1 24 10 8 -1 -1 -1 1", "data type is 6"),
        ("ckProfiler gemm 1 4 1 1 0 1 24 10 8 -1 -1 -1", "layout is 4"),
        ("ckProfiler gemm 1 0 1 1 0 1 24 10 8 -1 8 -1", "StrideB is 8"),
        ("ckProfiler gemm 1 0 1 1 0 1 24 10 8 -1 -1 -1 --instance 3", "unknown flag '--instance'"),
        ("ckProfiler grouped_conv_fwd 1 0 0 1 1 0 1 1  2 2 5 4  3 9 1 1 0 0", "G before N"),
        ("ckProfiler grouped_conv_fwd 1 1 0 1 1 0 1 2  2 2 5 4  3 9 1 1 0 0", "number of axes is 2"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(line: str, cause: str):
    assert cause in reason_for(line)
