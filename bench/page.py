"""The published tables. A page is their only store, so they are read back when some are measured again."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench.results import GroupResult, Run
from bench.tables import (
    FOOTPRINT_COLUMNS,
    ROW_COLUMNS,
    SUMMARY_COLUMNS,
    footprint_cells,
    markdown_table,
    row_cells,
    summary_cells,
    table_rows,
)

BEGIN = "<!-- bench.report begin -->"
END = "<!-- bench.report end -->"
MOVED = " (moved)"
_BETWEEN = re.compile(f"{re.escape(BEGIN)}(.*?){re.escape(END)}", re.DOTALL)
_SECTION = re.compile(r"^### (\S+): (.+)\n\n((?:\|.*\n)+)\n(.+)$", re.MULTILINE)


@dataclass(frozen=True)
class Section:
    """What a page says of one group on one device."""

    name: str
    device: str
    summary: list[list[str]]
    table: str
    origin: str


def _group_table(group: GroupResult) -> str:
    if group.footprints:
        return markdown_table(FOOTPRINT_COLUMNS, [footprint_cells(each) for each in group.footprints])
    rows = sorted(group.rows, key=lambda row: row.moved)
    cells = [row_cells(replace(row, case=row.case + MOVED) if row.moved else row) for row in rows]
    return markdown_table(ROW_COLUMNS, cells)


def sections_of(run: Run) -> list[Section]:
    versions = ", ".join(f"{name} {version}" for name, version in run.versions.items())
    origin = f"Measured on {run.date} at commit `{run.commit}`, with {versions}."
    return [
        Section(group.name, group.device, summary_cells([group]), _group_table(group), origin)
        for group in run.groups
    ]


def latest(sections: Iterable[Section]) -> list[Section]:
    """A group that was measured again on the same device keeps its place, and other devices' follow it."""
    kept = {(section.name, section.device): section for section in sections}
    names = [name for name, _ in kept]
    return sorted(kept.values(), key=lambda section: names.index(section.name))


def markdown(sections: Sequence[Section]) -> str:
    summary = [cells for section in sections for cells in section.summary]
    parts = [markdown_table(SUMMARY_COLUMNS, summary)] if summary else []
    for section in sections:
        parts += [f"### {section.name}: {section.device}", section.table, section.origin]
    return "\n\n".join(parts) + "\n"


def _parse(tables: str) -> list[Section]:
    summary = table_rows(tables.partition("### ")[0])
    return [
        Section(
            name,
            device,
            [
                [row.get(column, "") for column in SUMMARY_COLUMNS]
                for row in summary
                if (row["Group"], row["Device"]) == (name, device)
            ],
            table.rstrip(),
            origin,
        )
        for name, device, table, origin in _SECTION.findall(tables)
    ]


def update_page(page: Path, measured: Sequence[Section]) -> list[Section]:
    """Adds these to what stands between the two markers, and returns all that then does."""
    text = page.read_text(encoding="utf-8")
    found = _BETWEEN.findall(text)
    if len(found) != 1:
        raise ValueError(f"{page} must hold the lines {BEGIN} and {END} once")
    sections = latest([*_parse(found[0]), *measured])
    page.write_text(_BETWEEN.sub(lambda _: f"{BEGIN}\n{markdown(sections)}{END}", text), encoding="utf-8")
    return sections
