"""Runs the Python examples of the README and the manual.

The blocks of a page share a namespace and a working directory. `<!-- needs: cuda torch -->` on the line
before a block names the fixtures that it needs; it then runs in a test of its own, after the page's
unmarked blocks above it.
"""

import pathlib
import re
from typing import NamedTuple

import pytest

ROOT = pathlib.Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^(?:<!-- needs: ([\w ]+) -->\n+)?```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    line: int
    needs: list[str]
    code: str


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    blocks = [
        Block(text.count("\n", 0, found.start(2)), (found[1] or "").split(), found[2])
        for found in BLOCK.finditer(text)
    ]
    assert len(blocks) == text.count("```python"), f"{page} has a block that is indented or not closed"
    return blocks


def runs():
    for page in PAGES:
        blocks = blocks_of(page)
        if plain := [block for block in blocks if not block.needs]:
            yield pytest.param(page, plain, id=page.name)
        for marked in (block for block in blocks if block.needs):
            above = [block for block in plain if block.line < marked.line]
            yield pytest.param(page, [*above, marked], id=f"{page.name}:{marked.line}")


@pytest.mark.parametrize(("page", "blocks"), list(runs()))
def test_the_examples_run(page, blocks, request, tmp_path, monkeypatch):
    for fixture in blocks[-1].needs:
        request.getfixturevalue(fixture)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks:
        # The padding makes a traceback give the page's own line numbers.
        exec(compile("\n" * block.line + block.code, str(page), "exec"), namespace)  # noqa: S102


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
