"""The pages of the site that are not in docs/. MkDocs calls `on_files`."""

import io
import os
from contextlib import redirect_stdout, suppress
from unittest.mock import patch

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

from api_reference import LINE_WIDTH, Reference
from manual import ROOT
from pqdcore import cli


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = {
        "index.md": _from_root("README.md"),
        "changelog.md": _from_root("CHANGELOG.md"),
        "command-line.md": _command_page(),
        **Reference().pages(),
    }
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


def _from_root(name: str) -> str:
    """A page of the repository's top folder, with its links as they are from docs/."""
    text = (ROOT / name).read_text(encoding="utf-8")
    return text.replace("](docs/", "](").replace("](CHANGELOG.md", "](changelog.md")


def _command_page() -> str:
    sections = (f"## pqdcore {command}\n\n```text\n{_help_of(command)}```" for command in cli.COMMANDS)
    return "\n\n".join(["# The command line", "This is what each command prints with `--help`.", *sections])


def _help_of(command: str) -> str:
    printed = io.StringIO()
    terminal = patch.dict(os.environ, COLUMNS=str(LINE_WIDTH), NO_COLOR="1")
    with terminal, redirect_stdout(printed), suppress(SystemExit):
        cli.main([command, "--help"])
    return printed.getvalue()
