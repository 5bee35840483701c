"""`tilework bench --replay`: the forms that lines come in, the report, and lines that cannot run."""

from pathlib import Path

import pytest

from .command import refusal, tilework
from .replays import TINY_MIOPEN, reason_for, replay

GEMM = "hipblaslt-bench -m 24 -n 16 -k 8 --beta 2"

SPELLINGS = [
    "/opt/rocm/bin/hipblaslt-bench --sizem=24 -n=16 --sizek 8 --beta=2.000000",
    "[rank #3] it's 12:00:01.5 [warn]: ./hipblaslt-bench -m 24 -n 16 -k 8 --beta 2",
    "[me@node3 ~]# HIP_VISIBLE_DEVICES=0 NOTE='a b' timeout 60 hipblaslt-bench -m 24 -n 16 -k 8 --beta 2",
    '& "C:\\Program Files\\ROCm\\hipblaslt-bench.exe" -m "24" -n \'16\' -k 8 --beta 2 *> out.txt',
    "hipblaslt-bench -m 24 > out.log -n 16 2>&1 -k 8 2>/dev/null --beta 2 | tee -a all.log",
    "cd /src/hipblaslt-bench && ./hipblaslt-bench -m 24 -n 16 -k 8 --beta 2 &> log; echo -m 3",
    "hipblaslt-bench -m 24 -n 16 -k 8 --beta 2  # it's not --beta 3",
    "hipblaslt-bench\t-m 24 \\\n    -n 16 -k \\  \n    8 \\\n    # --alpha 3 \\\n    --beta 2",
    "LEVEL=3 \\\n  hipblaslt-bench -m 24 -n 16 \\\n> -k 8 \\\n> --beta 2",
    "hipblaslt-bench.exe -m 24 `\n  -n 16 ^\n  -k 8 --beta 2",
    "hipblaslt-bench -m 24 -n 16 -k 8\n--beta 2",
    "hipblaslt-bench -m 24 -n 16 -k 8 --initialization\ntrig_float --beta 2",
    "hipblaslt-bench -m 24 -n 16 -k 8 --beta\n2",
    "hipblaslt-bench -m 24 -n 16 -k 8 --beta 2\nrm -f log",
    "node3:~ # hipblaslt-bench -m 24 -n 16 -k 8 --beta 2 # --alpha 3",
    'docker run image sh -c "hipblaslt-bench -m 24 -n 16 -k 8 --beta 2"',
    '{"command": "hipblaslt-bench -m 24 -n 16 -k 8 --beta 2", "calls": 7}',
    "- run `hipblaslt-bench -m 24 -n 16 -k 8 --beta 2` twice",
    "\x1b[1;32mhipblaslt-bench\x1b[0m\u00a0-m 24 -n \u201c16\u201d -k 8 --beta 2",
    " 40%|####  | 4/10\rhipblaslt-bench -m 24 -n 16 -k 8 --beta 2",
]


def test_every_spelling_of_a_line_is_the_same_call():
    calls = replay(GEMM, *SPELLINGS)
    starts = [2 + sum(text.count("\n") + 1 for text in SPELLINGS[:index]) for index in range(len(SPELLINGS))]
    assert [(call["line"], call["repeats_line"]) for call in calls] == [(1, None)] + [
        (at, 1) for at in starts
    ]


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8", "\r"), ("utf-8", "\r\n"), ("utf-16-le", "\r\n"), ("utf-16-be", "\n")]
)
def test_line_ends_and_byte_order_marks(encoding: str, line_end: str):
    lines = ["\ufeffhipblaslt-bench -m 24 -n 16 \\", "-k 8 --beta 2", "", "# größer", GEMM]
    Path("lines.txt").write_bytes(line_end.join(lines).encode(encoding))
    report = tilework("bench", "--replay", "lines.txt", "--json").json()
    assert [(call["line"], call["repeats_line"]) for call in report["calls"]] == [(1, None), (5, 1)]
    assert report["skipped_lines"] == []


@pytest.mark.parametrize("rest", ["2", "2 --beta 2"])
def test_a_line_that_was_wrapped_within_a_value_is_refused(rest: str):
    (call,) = replay("hipblaslt-bench -m 24 -n 16 -k 11", rest, status=2)
    assert call["reason"] == "'2' is neither a flag nor a flag's value"


def test_table_reports_each_line_and_goes_on(device: str):
    lines = [
        "MIOpen(HIP): Info2 [FindSolution] ConvDirectNaiveConvFwd",
        f"MIOpen(HIP): Command [LogCmdConvolution] ./bin/{TINY_MIOPEN} -t 1",
        "MIOpen(HIP): Command [LogCmdBNorm] ./bin/MIOpenDriver bnorm -n 8 -c 4",
        "hipblaslt-bench INFO: Using f8_fnuz_r instead of f8_r",
        "ckProfiler gemm 1 1 1 1 0 1 24 16 8 -1 -1 -1",
        TINY_MIOPEN.removeprefix("MIOpenDriver "),
    ]
    outcome = tilework("bench", "--replay", "-", "--device", device, input="\n".join(lines), status=2)
    title, _, *rows, total, skipped = outcome.output.splitlines()
    assert title.startswith(f"replaying on {device} (")
    assert [row.split()[:2] for row in rows] == [
        ["2", "verified"],
        ["3", "refused"],
        ["5", "verified"],
        ["6", "verified"],
    ]
    assert "conv forward 1×2×6×5 to 1×4×4×3 in f32" in rows[0]
    assert "'bnorm'" in rows[1]
    assert "FLOP/s" in rows[2]
    assert rows[3].endswith("(as line 2)")
    assert total.startswith("verified 3 of 4")
    assert skipped == "found no command in lines 1, 4"
    assert outcome.errors == "tilework: could not run line 3\n"


def test_wrong_result_fails_its_line_and_the_run(idle_kernels: dict[str, str]):
    in_place = GEMM + " --c_equal_d"
    calls = replay(GEMM, "ckProfiler softmax", TINY_MIOPEN, in_place, status=1, environment=idle_kernels)
    assert [call["status"] for call in calls] == ["failed", "refused", "failed", "failed"]
    assert "384 wrong" in calls[0]["reason"]
    assert "48 wrong" in calls[2]["reason"]


def test_emulator_verifies_without_timing_and_refuses_hours_of_work():
    layer = "MIOpenDriver convfp16 -c 16 -k 16 -p 1 -q 1 -F 1 -I NHWC -f NHWC -O NHWC"
    large, small = replay(
        f"{layer} -n 256 -c 512 -k 512 -H 28 -W 28",
        f"{layer} -n 2 -H 6 -W 6",
        status=2,
        flags="--device emu:gfx1150",
    )
    assert "--max-seconds is 300" in large["reason"]
    assert small["result"]["plan"]["instruction"].startswith("wmma")
    assert (small["result"]["verified_elements"], small["result"]["seconds"]) == (2 * 16 * 6 * 6, None)


@pytest.mark.parametrize(("device", "dtype"), [("emu:gfx942", "e4m3fnuz"), ("emu:gfx950", "e4m3")])
def test_f8_is_the_chips_own_flavour(device: str, dtype: str):
    lines = [
        "hipblaslt-bench -m 4096 -n 4096 -k 4096 -r f8_r",
        "ckProfiler gemm 4 1 0 0 0 0 4096 4096 4096 -1 -1 -1",
    ]
    calls = replay(*lines, status=2, flags=f"--device {device} --max-seconds 1")
    assert [call["problem"]["dtype"] for call in calls] == [dtype, dtype]
    assert all("--max-seconds is 1" in call["reason"] for call in calls)


def test_lines_too_large_for_memory_do_not_end_the_run():
    *large, small = replay(
        "hipblaslt-bench -m 3000000 -n 3000000 -k 1",
        f"hipblaslt-bench -m 8 -n 8 -k 8 --lda {2**48}",
        f"hipblaslt-bench -m {2**40} -n {2**40} -k {2**40} --batch_count {2**62}",
        f"MIOpenDriver conv -n {2**62} -c {2**62}",
        "ckProfiler grouped_conv_fwd 1 1 0 0 0 0 0 1" + f" {2**31}" * 4 + " 1 1 1 1 0 0",
        GEMM,
        status=2,
    )
    for call, cause in zip(large, ["host's memory", "too large", "too large", "2^56", "2^30"], strict=True):
        assert cause in call["reason"]
    assert small["status"] == "verified"


def test_nothing_reaches_a_shell():
    calls = replay(f"{GEMM} > made; touch made", "hipblaslt-bench -m $(touch made)", status=2)
    assert [call["status"] for call in calls] == ["verified", "refused"]
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("rocblas-bench -f gemm -m 8", "rocblas-bench"),
        ("--beta 2 -m 8", "no program"),
        ("hipblaslt-bench -m '8 -n 8", "not closed"),
        ("hipblaslt-bench -m $M", "-m (--sizem) is '$M'"),
        ("hipblaslt-bench -m 8 16", "'16' is neither"),
        ("hipblaslt-bench -n 8 -m", "needs a value"),
        ("hipblaslt-bench -v \u2013bias_vector", "not ASCII"),
        ("sh -c 'hipblaslt-bench -m 8' --beta 2", "flags follow"),
    ],
)
def test_line_that_cannot_be_read_is_refused(line: str, cause: str):
    assert cause in reason_for(line)


def test_rest_of_a_command_that_is_commented_out_joins_no_other():
    first, rest = replay(GEMM, "# hipblaslt-bench -m 8 \\", "  --alpha 3", status=2)
    assert first["problem"]["epilogue"] == "acc + 2 * c"
    assert (rest["line"], rest["status"]) == (3, "refused")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--replay absent.txt", "cannot read absent.txt"),
        ("--replay .", "cannot read ."),
        ("--replay notes.txt", "has no MIOpenDriver"),
        ("--replay lines.txt --device hip:99", "hip:99"),
        ("--replay lines.txt gemm -m 1 -n 1 -k 1", "excludes"),
        ("--device cpu gemm -m 1 -n 1 -k 1", "--replay"),
    ],
)
def test_bad_arguments_are_refused(arguments: str, cause: str):
    Path("notes.txt").write_text(f"# {GEMM}\nsee above\n")
    Path("lines.txt").write_text(GEMM)
    assert cause in refusal("bench", *arguments.split())
