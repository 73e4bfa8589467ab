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
    targets = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_acquisition_example_tells_its_story(capsys):
    runpy.run_path(str(ROOT / "examples" / "acquisition.py"), run_name="__main__")
    story = r"alarm.*\n.* sag: 0\.55 pu for 6\d\d ms\nlost 1 .*\n.* oscillatory_transient.*\n"
    assert re.fullmatch(story, capsys.readouterr().out)
