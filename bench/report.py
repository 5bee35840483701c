"""Turns the harness's JSON files into Markdown tables and an SVG chart: `python -m bench.report FILE...`."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bench.results import GroupResult, Run
from bench.tables import (
    FOOTPRINT_COLUMNS,
    ROW_COLUMNS,
    SUMMARY_COLUMNS,
    footprint_cells,
    markdown_table,
    row_cells,
    summary_cells,
)

BEGIN = "<!-- bench.report begin -->"
END = "<!-- bench.report end -->"
STATED_COLOUR = "#1f5fa8"
MOVED_COLOUR = "#9dbfe3"


def latest(runs: Sequence[Run]) -> list[Run]:
    """The runs without the groups that a later run measured again on the same device."""
    newest = {(group.name, group.device): group for run in runs for group in run.groups}
    kept = [
        replace(run, groups=[group for group in run.groups if newest[group.name, group.device] is group])
        for run in runs
    ]
    return [run for run in kept if run.groups]


def _group_table(group: GroupResult) -> str:
    if group.footprints:
        return markdown_table(FOOTPRINT_COLUMNS, [footprint_cells(each) for each in group.footprints])
    rows = sorted(group.rows, key=lambda row: row.moved)
    cells = [row_cells(replace(row, case=f"{row.case} (moved)") if row.moved else row) for row in rows]
    return markdown_table(ROW_COLUMNS, cells)


def markdown(runs: Sequence[Run]) -> str:
    groups = [group for run in runs for group in run.groups]
    summary = summary_cells(groups)
    parts = [markdown_table(SUMMARY_COLUMNS, summary)] if summary else []
    for run in runs:
        versions = ", ".join(f"{name} {version}" for name, version in run.versions.items())
        origin = f"Measured on {run.date} at commit `{run.commit}`, with {versions}."
        for group in run.groups:
            parts += [f"### {group.name}: {group.device}", _group_table(group), origin]
    return "\n\n".join(parts) + "\n"


def update_page(page: Path, tables: str) -> None:
    """Replaces what stands between the two markers."""
    between = re.compile(f"{re.escape(BEGIN)}.*?{re.escape(END)}", re.DOTALL)
    text, count = between.subn(lambda _: f"{BEGIN}\n{tables}{END}", page.read_text(encoding="utf-8"))
    if count != 1:
        raise ValueError(f"{page} must hold the lines {BEGIN} and {END} once")
    page.write_text(text, encoding="utf-8")


def _draw_group(axes: Axes, group: GroupResult) -> None:
    stated = [row for row in group.rows if not row.moved]
    moved = [row for row in group.rows if row.moved]
    for rows, offset, colour in ((stated, -0.2, STATED_COLOUR), (moved, 0.2, MOVED_COLOUR)):
        positions = [index + offset for index in range(len(rows))]
        bars = axes.barh(positions, [row.ratio or 0 for row in rows], height=0.4, color=colour)
        labels = ["failed" if row.errors else f"{row.ratio:.2f}" + "*" * bool(row.skipped) for row in rows]
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.3}
        axes.bar_label(bars, labels, padding=3, fontsize=7, bbox=backing)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(stated)), [row.case for row in stated])
    axes.set_ylim(len(stated) - 0.4, -0.6)
    axes.set_xlim(0, 1.1 * max(1.3, *(row.ratio or 0 for row in group.rows)))
    remark = " (* compiled peers skipped)" if any(row.skipped for row in group.rows) else ""
    axes.set_title(f"{group.name}: {group.device}{remark}", loc="left", fontsize=9, fontweight="bold")
    axes.spines[["top", "right"]].set_visible(False)


def draw_chart(runs: Sequence[Run], path: Path) -> None:
    groups = [group for run in runs for group in run.groups if group.rows]
    heights = [sum(not row.moved for row in group.rows) + 0.2 for group in groups]
    # A fixed salt and no date make the same figures give the same file.
    with rc_context({"font.size": 8, "svg.fonttype": "none", "svg.hashsalt": "tilework"}):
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
    parser.add_argument("--page", type=Path, help=f"put the tables between {BEGIN} and {END} in this file")
    parser.add_argument("--chart", type=Path, help="write the chart to this .svg file")
    arguments = parser.parse_args(argv)
    try:
        runs = latest([Run.load(path) for path in arguments.files])
        if arguments.page:
            update_page(arguments.page, markdown(runs))
        else:
            print(markdown(runs), end="")
        if arguments.chart:
            draw_chart(runs, arguments.chart)
    except (OSError, ValueError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
