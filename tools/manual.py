"""Run the examples of the manual. As a script, it draws the pictures of some pages again:

    python tools/manual.py docs/guides/faults.md

A block of `python` is run, and so are the `pqdcore` commands in a block of `sh`. A block of `output` shows
what the block before it prints, with "..." for any text that is left out.
"""

import glob
import io
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, redirect_stdout
from pathlib import Path

from pqdcore.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def commands(block: str) -> Iterator[list[str]]:
    for line in re.split(r"\n|&&", block):
        words = shlex.split(line, comments=True)
        if words[:1] == ["pqdcore"]:
            yield [path for word in words[1:] for path in sorted(glob.glob(word)) or [word]]


def run_examples(page: Path) -> list[tuple[str, str]]:
    """Run them in the current folder. Returns each output that the page shows, with what was printed.

    A block that opens with a comment such as "# site.toml" is saved as that file.
    """
    names = {"__name__": "example"}
    outputs = []
    printed = io.StringIO()
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
        if language == "output":
            outputs.append((block, printed.getvalue()))
        printed = io.StringIO()
        with redirect_stdout(printed):
            if file := re.match(r"# (\w+\.toml)\n", block):
                Path(file[1]).write_text(block, encoding="utf-8")
            elif language == "python":
                exec(compile(block, page.name, "exec"), names)
            elif language == "sh":
                for arguments in commands(block):
                    if main(arguments):
                        raise RuntimeError(f"pqdcore {shlex.join(arguments)} failed")
    return outputs


def draw_pictures(page: Path) -> None:
    """Copy each picture that the page's examples save, and that the page shows, to its place."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        run_examples(page)
        for shown in re.findall(r"!\[.*?\]\((.+?)\)", page.read_text(encoding="utf-8")):
            if Path(Path(shown).name).exists():
                shutil.copy(Path(shown).name, page.parent / shown)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        draw_pictures(Path(name).resolve())
