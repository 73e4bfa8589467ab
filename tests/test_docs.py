"""Every example in the manual runs, page by page, in an empty folder, and prints what the page shows."""

import doctest
import re
import runpy

import pytest

from manual import PAGES, ROOT, run_examples

LOOSE = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for shown, printed in run_examples(page):
        assert doctest.OutputChecker().check_output(shown, printed, LOOSE), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_index_lists_every_page():
    index = PAGES[0].read_text(encoding="utf-8").partition("## Manual")[2]
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in index] == []


@pytest.mark.parametrize("guide", sorted(ROOT.glob("docs/guides/*.md")), ids=lambda page: page.name)
def test_a_guide_has_real_output_and_a_picture(guide):
    text = guide.read_text(encoding="utf-8")
    assert "```output" in text
    assert "![" in text


def test_the_acquisition_example_tells_its_story(capsys):
    runpy.run_path(str(ROOT / "examples" / "acquisition.py"), run_name="__main__")
    story = r"alarm.*\n.* sag: 0\.55 pu for 6\d\d ms\nlost 1 .*\n.* oscillatory_transient.*\n"
    assert re.fullmatch(story, capsys.readouterr().out)
