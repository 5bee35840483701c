"""Turns the harness's JSON files into Markdown tables and an SVG chart: `python -m bench.report FILE...`."""

import argparse
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bench.page import BEGIN, END, MOVED, Section, latest, markdown, sections_of, update_page
from bench.results import Run
from bench.tables import table_rows

STATED_COLOUR = "#1f5fa8"
MOVED_COLOUR = "#9dbfe3"

Cells = dict[str, str]


def _timed_rows(section: Section, *, moved: bool) -> list[Cells]:
    rows = table_rows(section.table)
    return [row for row in rows if "Ratio" in row and row["Case"].endswith(MOVED) == moved]


def _ratio(row: Cells) -> float:
    return 0 if row["Ratio"] == "–" else float(row["Ratio"])


def _label(row: Cells) -> str:
    remarks = row.get("Remarks", "")
    return "failed" if "FAILED" in remarks else row["Ratio"] + "*" * (" skipped" in remarks)


def _draw_group(axes: Axes, section: Section) -> None:
    stated, moved = _timed_rows(section, moved=False), _timed_rows(section, moved=True)
    for rows, offset, colour in ((stated, -0.2, STATED_COLOUR), (moved, 0.2, MOVED_COLOUR)):
        positions = [index + offset for index in range(len(rows))]
        bars = axes.barh(positions, [_ratio(row) for row in rows], height=0.4, color=colour)
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.3}
        axes.bar_label(bars, [_label(row) for row in rows], padding=3, fontsize=7, bbox=backing)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(stated)), [row["Case"] for row in stated])
    axes.set_ylim(len(stated) - 0.4, -0.6)
    axes.set_xlim(0, 1.1 * max(1.3, *map(_ratio, stated + moved)))
    has_skipped = any(_label(row).endswith("*") for row in stated + moved)
    title = f"{section.name}: {section.device}" + " (* compiled peers skipped)" * has_skipped
    axes.set_title(title, loc="left", fontsize=9, fontweight="bold")
    axes.spines[["top", "right"]].set_visible(False)


def chart_style() -> AbstractContextManager[None]:
    """With a fixed salt, and no date, the same figures give the same file."""
    return rc_context({"font.size": 8, "svg.fonttype": "none", "svg.hashsalt": "tilework"})


def draw_chart(sections: Sequence[Section], path: Path) -> None:
    groups = [section for section in sections if _timed_rows(section, moved=False)]
    heights = [len(_timed_rows(group, moved=False)) + 0.2 for group in groups]
    with chart_style():
        figure = Figure(figsize=(8, 0.3 * sum(heights) + 0.55 * len(groups) + 0.6), layout="constrained")
        panels = figure.subplots(len(groups), squeeze=False, height_ratios=heights)[:, 0]
        for axes, group in zip(panels, groups, strict=True):
            _draw_group(axes, group)
        panels[-1].set_xlabel("The best peer's time over tilework's; above 1, tilework is faster")
        keys = [
            Patch(color=STATED_COLOUR, label="stated sizes"),
            Patch(color=MOVED_COLOUR, label="moved sizes"),
        ]
        figure.legend(handles=keys, loc="outside upper right", ncols=2, frameon=False)
        figure.savefig(path, metadata={"Date": None})


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.report", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="a later file's groups win")
    parser.add_argument("--page", type=Path, help=f"update the tables between {BEGIN} and {END} in this file")
    parser.add_argument("--chart", type=Path, help="write the chart to this .svg file")
    arguments = parser.parse_args(argv)
    try:
        sections = latest(section for path in arguments.files for section in sections_of(Run.load(path)))
        if arguments.page:
            sections = update_page(arguments.page, sections)
        else:
            print(markdown(sections), end="")
        if arguments.chart:
            draw_chart(sections, arguments.chart)
    except (OSError, ValueError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
