"""Reads the manual's pages: their headings, links and blocks of code."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]

PARTS = re.compile(
    r"^(?P<margin> *)```(?P<language>[^\n]*)\n(?P<fenced>.*?)^(?P=margin)```$"
    r"|(?<=\n\n)(?P<indented>(?:    [^\n]*\n)+)"
    r"|^#+ (?P<heading>[^\n]*)",
    re.MULTILINE | re.DOTALL,
)
#: An indented block is a formula or some output, unless it calls the command.
CALLS_THE_COMMAND = re.compile(r"(^|[|/]) *tilework [a-z-]", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    page: Path
    anchor: str
    line: int
    language: str
    code: str

    @property
    def section(self):
        return f"{self.page.name}#{self.anchor}"

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    def shown_output(self):
        """The comment at the end of each line that prints, and the lines of comment right under it."""
        mark = "# " if self.language == "python" else "// "
        shown, follows_print = [], False
        for line in self.code.splitlines():
            code, _, comment = line.partition(mark)
            if code.strip() or not comment:
                follows_print = bool(re.search(r"\b(print\(|printf\(|std::cout )", code))
            if follows_print and comment:
                shown.append(comment)
        return shown

    def check_output(self, output):
        printed = iter(line.split() for line in output.splitlines())
        for line in self.shown_output():
            assert line.split() in printed, f"{self} shows {line!r}, but prints:\n{output}"


def text_of(page):
    return page.read_text(encoding="utf-8")


def anchor_of(heading):
    """As GitHub makes it."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def anchors(page):
    return {anchor_of(part["heading"]) for part in PARTS.finditer(text_of(page)) if part["heading"]}


def links(text):
    """The relative ones, outside code."""
    prose = re.sub(r"`[^`\n]*`", "", PARTS.sub("", text))
    return [link for link in re.findall(r"\]\(([^)]*)\)", prose) if "://" not in link]


def blocks_of(page):
    text, anchor = text_of(page), ""
    for part in PARTS.finditer(text):
        if part["heading"]:
            anchor = anchor_of(part["heading"])
        elif part["fenced"] or CALLS_THE_COMMAND.search(part["indented"] or ""):
            kind, language = ("fenced", part["language"]) if part["fenced"] else ("indented", "sh")
            line = text.count("\n", 0, part.start(kind)) + 1
            yield Block(page, anchor, line, language, textwrap.dedent(part[kind]))


BLOCKS = [block for page in PAGES for block in blocks_of(page)]
