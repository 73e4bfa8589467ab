"""Every Python block and every `pqdcore` command in the manual runs, page by page, in an empty folder."""

import glob
import re
import runpy
import shlex
from pathlib import Path

import pytest

from pqdcore.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def commands(block):
    for line in re.split(r"\n|&&", block):
        if (words := shlex.split(line, comments=True))[:1] == ["pqdcore"]:
            yield [path for word in words[1:] for path in sorted(glob.glob(word)) or [word]]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
        if language == "python":
            exec(compile(block, page.name, "exec"), names)
        elif language == "sh":
            for arguments in commands(block):
                assert main(arguments) == 0, arguments


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_index_lists_every_page():
    index = PAGES[0].read_text(encoding="utf-8").partition("## Manual")[2]
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in index] == []


def test_the_readme_shows_what_its_first_command_prints(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    command, printed = re.findall(r"```\w+\n(.*?)```", PAGES[0].read_text(encoding="utf-8"), re.DOTALL)[:2]
    for arguments in commands(command):
        main(arguments)
    assert capsys.readouterr().out == printed


def test_the_acquisition_example_tells_its_story(capsys):
    runpy.run_path(str(ROOT / "examples" / "acquisition.py"), run_name="__main__")
    story = r"alarm.*\n.* sag: 0\.55 pu for 6\d\d ms\nlost 1 .*\n.* oscillatory_transient.*\n"
    assert re.fullmatch(story, capsys.readouterr().out)
