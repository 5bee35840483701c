"""The cells of the result tables, shared by the terminal and the Markdown report."""

import re
from collections.abc import Sequence

from bench.results import Footprint, GroupResult, Row

#: Each column's title and its width on a terminal; negative for text, which goes to the left.
ROW_COLUMNS = {
    "Case": -52,
    "Ours (µs)": 10,
    "TFLOP/s": 8,
    "Of peak": 7,
    "Best peer": -20,
    "Peer (µs)": 10,
    "Ratio": 5,
    "Noise": 5,
    "Kernel": -40,
    "Remarks": -1,
}
FOOTPRINT_COLUMNS = {
    "Case": -52,
    "Inputs (MiB)": 12,
    "Peak extra memory (MiB)": 23,
    "All distances would take (MiB)": 30,
    "Remarks": -1,
}
SUMMARY_COLUMNS = {
    "Group": -13,
    "Sizes": -6,
    "Mean ratio": 10,
    "Least": 5,
    "First bar": -26,
    "Final bar": -26,
    "Device": -21,
    "Remarks": -1,
}


def _figure(value: float | None, form: str) -> str:
    return "–" if value is None else format(value, form)


def _microseconds(seconds: float | None) -> str:
    return "–" if seconds is None else format(seconds * 1e6, ".2f" if seconds < 1e-4 else ".1f")


def row_cells(row: Row) -> list[str]:
    rate = row.flops / row.seconds if row.seconds else None
    remarks = [
        f"{name} takes {_microseconds(seconds)} µs"
        + (f", but {row.inaccurate[name]}" if name in row.inaccurate else "")
        for name, seconds in row.shown.items()
    ]
    remarks += [f"{name} is not installed" for name in row.absent]
    remarks += [f"{name} timed once only, at {row.peers[name]:.1f} s" for name in row.timed_once]
    remarks += [f"{name} skipped" for name in row.skipped]
    remarks += [f"FAILED: {error}" for error in row.errors]
    return [
        row.case,
        _microseconds(row.seconds),
        _figure(rate and rate / 1e12, ".3g" if not rate or rate < 1e14 else ".0f"),
        _figure(row.of_peak, ".0%"),
        row.best_peer or "–",
        _microseconds(min(row.peers.values(), default=None)),
        _figure(row.ratio, ".2f"),
        _figure(row.noise, ".1%"),
        row.kernel,
        "; ".join(remarks),
    ]


def footprint_cells(footprint: Footprint) -> list[str]:
    sizes = (footprint.input_bytes, footprint.extra_bytes, footprint.matrix_bytes)
    return [
        footprint.case,
        *(_figure(size and size / 2**20, ".1f") for size in sizes),
        "; ".join(f"FAILED: {error}" for error in footprint.errors),
    ]


def summary_cells(groups: Sequence[GroupResult]) -> list[list[str]]:
    return [
        [
            group.name,
            sizes,
            _figure(summary.mean, ".3f"),
            _figure(summary.least, ".2f"),
            *(f"{bar} {summary.verdict(bar)}" if bar else "–" for bar in (group.first, group.final)),
            group.device,
            summary.gap,
        ]
        for group in groups
        for sizes, summary in group.summaries().items()
    ]


def terminal_line(columns: dict[str, int], cells: Sequence[str]) -> str:
    padded = (
        cell.rjust(width) if width > 0 else cell.ljust(-width)
        for cell, width in zip(cells, columns.values(), strict=True)
    )
    return "  ".join(padded).rstrip()


def markdown_table(columns: dict[str, int], rows: Sequence[Sequence[str]]) -> str:
    """Leaves out the columns that are empty throughout."""
    used = [index for index in range(len(columns)) if any(row[index] for row in rows)]
    rule = ["--:" if width > 0 else "---" for width in columns.values()]
    return "\n".join(
        "| " + " | ".join(" ".join(line[index].split()).replace("|", "\\|") for index in used) + " |"
        for line in (list(columns), rule, *rows)
    )


def table_rows(markdown: str) -> list[dict[str, str]]:
    """The rows of a table from `markdown_table`, by the titles of its columns."""
    lines = [
        [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
        for line in markdown.splitlines()
        if line.startswith("|")
    ]
    return [dict(zip(lines[0], line, strict=True)) for line in lines[2:]]
