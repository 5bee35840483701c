"""Links resolve, the README lists every page, and no example goes unnoticed."""

import pytest

from .exemptions import PLACES, is_exempt
from .pages import BLOCKS, PAGES, README, anchors, links, text_of


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert [link for link in links(text_of(page)) if not resolves(page, link)] == []


def test_the_readme_lists_every_page():
    table = text_of(README).partition("\n## Manual\n")[2]
    assert {f"docs/{page.name}" for page in PAGES if page != README} <= set(links(table))


def test_every_block_is_run_or_exempt():
    others = [block for block in BLOCKS if block.language not in ("python", "c", "cpp", "sh")]
    assert [str(block) for block in others if not is_exempt(block)] == []


def test_exempt_places_exist():
    assert set(PLACES) - {page.name for page in PAGES} - {block.section for block in BLOCKS} == set()


@pytest.mark.parametrize("name", ["gemm", "epilogues", "conv", "distance", "attention", "rows"])
def test_an_operator_opens_with_an_example_and_its_output(name):
    first = next(block for block in BLOCKS if block.page.stem == name)
    assert first.line < 10
    assert first.shown_output()
