"""The public API documents every parameter.

It is what a package exports for users, and what the manual imports. A method of such a class is public only
if the manual names it, or scikit-learn calls it.
"""

import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
CODE_IN_THE_MANUAL = "\n".join(re.findall(r"```.*?```|`[^`\n]+`", MANUAL, re.DOTALL))

PACKAGES = [
    "pqdcore",
    "pqdcore.learn",
    "pqdcore.learn.evaluation",
    "pqdcore.report",
    "pqdcore.report.plots",
    "pqdcore.synth",
]
SCIKIT_LEARN_METHODS = {"decision_function", "fit", "get_feature_names_out", "predict", "transform"}
PUBLIC_METHODS = SCIKIT_LEARN_METHODS | set(re.findall(r"\b[a-z]\w*", CODE_IN_THE_MANUAL))


def is_ours(thing):
    is_code = inspect.isclass(thing) or inspect.isroutine(thing)
    return is_code and (getattr(thing, "__module__", None) or "").startswith("pqdcore")


def offered():
    for package in map(import_module, PACKAGES):
        for name in package.__all__:
            yield getattr(package, name)
    imported = {}
    for statement in re.findall(r"^from pqdcore\S* import .+", CODE_IN_THE_MANUAL, re.MULTILINE):
        exec(statement, imported)
    yield from imported.values()


def public():
    for thing in filter(is_ours, offered()):
        if not inspect.isclass(thing):
            yield thing.__name__, thing
        elif not issubclass(thing, Exception):  # An exception has no signature.
            yield thing.__name__, thing
            for name, method in inspect.getmembers(thing, is_ours):
                if name in PUBLIC_METHODS:
                    yield f"{thing.__name__}.{name}", method


PUBLIC = dict(public())


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_lists_every_parameter(name):
    text = inspect.getdoc(PUBLIC[name])
    assert text
    sections = "".join(re.split(r"^(?:Parameters|Attributes)\n-+$", text, flags=re.MULTILINE)[1:])
    parameters = set(inspect.signature(PUBLIC[name]).parameters) - {"self"}
    assert not parameters - set(re.findall(r"\w+", sections))
