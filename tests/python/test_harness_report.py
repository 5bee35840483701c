"""Summaries against the bars, and the tables and chart made from saved runs."""

from xml.etree import ElementTree

import pytest

from bench import report
from bench.page import markdown, sections_of, update_page
from bench.results import Bar, GroupResult, Row, Run, summarise


def row(ratio, name="8×8×8 bf16", moved=False, **fields):
    return Row(name, moved, 1024, "kernel", seconds=1e-6, peers={"cuBLAS": ratio * 1e-6}, **fields)


def group(name, *rows, finished=True):
    return GroupResult(name, "H100", Bar(0.9), Bar(1, 0.95), list(rows), finished)


def test_a_bar_needs_both_the_geometric_mean_and_the_least_case():
    summary = summarise([row(0.5), row(8)])
    assert (summary.mean, summary.least) == pytest.approx((2, 0.5))
    assert [summary.verdict(bar) for bar in (Bar(1.9), Bar(2.1), Bar(1.9, 0.6))] == [
        "met",
        "missed",
        "missed",
    ]


@pytest.mark.parametrize(
    "incomplete",
    [
        group("large", row(2, errors=["cuBLASLt: failed"])),
        group("large", row(2, skipped=["torch.compile"])),
        group("large", row(2), finished=False),
    ],
)
def test_incomplete_figures_meet_no_bar(incomplete):
    assert incomplete.summaries()["stated"].verdict(Bar(1)) == "unjudged"


def test_moved_sizes_are_summarised_apart():
    summaries = group("large", row(2), row(0.5, moved=True)).summaries()
    assert (summaries["stated"].mean, summaries["moved"].mean) == pytest.approx((2, 0.5))


def test_the_report_shows_each_groups_latest_run(tmp_path):
    old = Run(
        "old1234", "2026-01-01", {}, [group("large", row(0.11)), group("small", row(0.92, "small case"))]
    )
    new = Run("new5678", "2026-01-02", {"CUDA": "13.0"}, [group("large", row(1.23), row(0.77, moved=True))])
    files = [tmp_path / "old.json", tmp_path / "new.json"]
    for run, path in zip((old, new), files, strict=True):
        run.save(path)
    page, chart = tmp_path / "speed.md", tmp_path / "speed.svg"
    page.write_text(f"before\n{report.BEGIN}\nstale\n{report.END}\nafter\n")

    report.main([*map(str, files), "--page", str(page), "--chart", str(chart)])

    text = page.read_text(encoding="utf-8")
    assert text.startswith("before\n")
    assert text.endswith("after\n")
    assert "| small | stated | 0.920 | 0.92 | 0.90 met | 1.00 (0.95) missed |" in text
    large, small = text.split("### ")[1:]
    assert "Measured on 2026-01-01 at commit `old1234`" in small
    assert "Measured on 2026-01-02 at commit `new5678`, with CUDA 13.0." in large
    assert "stale" not in text
    assert "0.11" not in text
    assert {"small case", "0.92", "1.23", "0.77"} <= set(ElementTree.parse(chart).getroot().itertext())


def test_a_page_keeps_the_groups_that_were_not_measured_again(tmp_path):
    kept = group("small", row(0.92, "a | b", skipped=["torch.compile"]), row(0.5, errors=["wrong"]))
    old = Run("old1234", "2026-01-01", {}, [group("large", row(0.11)), kept])
    new = Run("new5678", "2026-01-02", {}, [group("large", row(1.23)), group("conv", row(1.1))])
    files = [str(tmp_path / "old.json"), str(tmp_path / "new.json")]
    old.save(tmp_path / "old.json")
    new.save(tmp_path / "new.json")

    def published(name, *steps):
        page, chart = tmp_path / f"{name}.md", tmp_path / f"{name}.svg"
        page.write_text(f"{report.BEGIN}\n{report.END}\n")
        for step in steps:
            report.main([*step, "--page", str(page), "--chart", str(chart)])
        return page.read_text(encoding="utf-8"), chart.read_bytes()

    assert published("in_turn", files[:1], files[1:]) == published("together", files)
    labels = set(ElementTree.parse(tmp_path / "in_turn.svg").getroot().itertext())
    assert {"a | b", "0.92*", "failed", "1.23", "1.10"} <= labels


def test_a_group_without_bars_gets_no_verdict(tmp_path):
    Run("abc1234", "2026-01-01", {}, [GroupResult("batch", "H100", None, None, [row(2)], True)]).save(
        tmp_path / "run.json"
    )
    assert "| batch | stated | 2.000 | 2.00 | – | – | H100 |" in markdown(
        sections_of(Run.load(tmp_path / "run.json"))
    )


def test_a_page_without_markers_is_left_alone(tmp_path):
    page = tmp_path / "speed.md"
    page.write_text("prose")
    with pytest.raises(ValueError, match="must hold the lines"):
        update_page(page, [])
    assert page.read_text() == "prose"
