import inspect
import re

import pytest

import pqdcore
from pqdcore import report
from pqdcore.dsp.decimate import decimate
from pqdcore.learn.evaluation import Evaluation
from pqdcore.learn.training import Trainer
from pqdcore.recording import StatusChange
from pqdcore.report import plots
from pqdcore.report.page import write_html
from pqdcore.report.sarfi import sarfi

PACKAGES = pqdcore, pqdcore.learn, pqdcore.synth, report, plots
EXPORTED = [getattr(package, name) for package in PACKAGES for name in package.__all__]
IN_THE_MANUAL = [Evaluation, StatusChange, Trainer, decimate, sarfi, write_html]


def is_ours(thing):
    is_code = inspect.isclass(thing) or inspect.isroutine(thing)
    return is_code and (getattr(thing, "__module__", None) or "").startswith("pqdcore")


def public():
    for thing in filter(is_ours, EXPORTED + IN_THE_MANUAL):
        if thing is not pqdcore.PQDError:  # An exception has no signature.
            yield thing.__name__, thing
        if inspect.isclass(thing):
            for name, method in inspect.getmembers(thing, is_ours):
                if not name.startswith("_"):
                    yield f"{thing.__name__}.{name}", method


PUBLIC = dict(public())


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_lists_every_parameter(name):
    text = inspect.getdoc(PUBLIC[name])
    assert text
    sections = "".join(re.split(r"^(?:Parameters|Attributes)\n-+$", text, flags=re.MULTILINE)[1:])
    parameters = set(inspect.signature(PUBLIC[name]).parameters) - {"self"}
    assert not parameters - set(re.findall(r"\w+", sections))
