"""The pages of the site that are not in docs/. MkDocs calls `on_files`."""

import inspect
import io
import os
from contextlib import redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

from pqdcore import cli

ROOT = Path(__file__).parents[1]
API_PAGES = {
    "api.md": ("Python: analysis", ["pqdcore"]),
    "api-learn.md": ("Python: estimators", ["pqdcore.learn", "pqdcore.learn.evaluation"]),
    "api-synth.md": ("Python: synthetic data", ["pqdcore.synth"]),
    "api-report.md": ("Python: pages and plots", ["pqdcore.report", "pqdcore.report.plots"]),
}
# Users meet these in results, or import them from their own modules.
ALSO = {
    "api.md": [
        *(f"pqdcore.incident.{name}" for name in ("Fault", "State", "Exposure")),
        *(f"pqdcore.circuit.{name}" for name in ("Circuit", "Bay", "Signal")),
        *(f"pqdcore.recording.{name}" for name in ("Channel", "StatusChange")),
        "pqdcore.event.RapidChange",
        "pqdcore.analysis.batch.Batch",
        "pqdcore.standards.judging.Check",
        "pqdcore.trends.uses.LoggedMeasurements",
        "pqdcore.trends.uses.ColumnUse",
        "pqdcore.io.comtrade.write",
        "pqdcore.dsp.decimate.decimate",
    ],
    "api-report.md": ["pqdcore.report.page.write_html", "pqdcore.report.sarfi.sarfi"],
}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = {
        "index.md": _from_root("README.md"),
        "changelog.md": _from_root("CHANGELOG.md"),
        "command-line.md": _command_page(),
        **_api_pages(),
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
    with patch.dict(os.environ, COLUMNS="100", NO_COLOR="1"), redirect_stdout(printed), suppress(SystemExit):
        cli.main([command, "--help"])
    return printed.getvalue()


def _api_pages() -> dict[str, str]:
    """Each public name stands once, under the first package that offers it."""
    pages = {}
    shown: list[object] = []
    for page, (title, packages) in API_PAGES.items():
        paths = []
        for package in map(import_module, packages):
            for name in package.__all__:
                member = getattr(package, name)
                if not inspect.ismodule(member) and not any(member is other for other in shown):
                    shown.append(member)
                    paths.append(f"{package.__name__}.{name}")
        entries = (f"::: {path}" for path in [*paths, *ALSO.get(page, [])])
        pages[page] = "\n\n".join([f"# {title}", *entries])
    return pages
