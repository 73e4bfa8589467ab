"""The reference of the Python API shows only what is true, and leaves no type unexplained."""

import inspect
import re
from numbers import Real

import pytest

import pqdcore
from api_reference import Reference
from manual import ROOT

# A default other than None must be an instance of a type that is shown by one of these words alone.
PLAIN_TYPES = {"bool": bool, "int": int, "float": Real, "str": str}


@pytest.fixture(scope="module")
def reference():
    return Reference()


@pytest.fixture(scope="module")
def texts(reference):
    """The text under each heading, by its anchor, without links and escapes."""
    whole = "\n".join(reference.pages().values())
    whole = re.sub(r"\[([`\w]+)\]\(api[^)]+\)", r"\1", whole).replace("\\", "")
    _, *parts = re.split(r"^#+ \w+ \{#(.+)\}$", whole, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def shown_parameters(text):
    """The name, the default and the type of each parameter."""
    block = text.partition("**Parameters**\n\n")[2].partition("\n\n")[0]
    for line in block.splitlines():
        type_ = "".join(re.findall(r"<em>(.*?)</em>", line))
        for name, default in re.findall(r"\*\*`\**(\w+)=?(.*?)`\*\*", line):
            yield name, default, type_


def test_each_default_and_type_is_the_true_one(reference, texts):
    objects = {entry.path: entry.value for entry in reference.entries}
    names = {"float64": pqdcore.wavelet_features.__kwdefaults__["dtype"]} | vars(pqdcore.synth)
    checked = 0
    for path, text in texts.items():
        owner, _, method = path.rpartition(".")
        for name, shown_default, shown_type in shown_parameters(text):
            function = objects[path] if path in objects else getattr(objects[owner], method)
            default = inspect.signature(function).parameters[name].default
            if default is inspect.Parameter.empty:
                assert not shown_default, (path, name)
                continue
            assert eval(shown_default, dict(names)) == default, (path, name)
            if default is not None and shown_type in PLAIN_TYPES:
                assert isinstance(default, PLAIN_TYPES[shown_type]), (path, name)
            checked += 1
    assert checked > 200


@pytest.mark.parametrize(
    ("path", "parameter"),
    [
        ("pqdcore.Thresholds", ("swell", "1.1", "float")),
        ("pqdcore.Thresholds", ("interruption", "0.1", "float")),
        ("pqdcore.Stream", ("workers", "1", "")),
        ("pqdcore.report.plots.wavelet_bands", ("levels", "8", "")),
        ("pqdcore.report.plots.spectrum", ("path", "None", "")),
        ("pqdcore.group_incidents", ("tolerance", "1.0", "float")),
    ],
)
def test_a_parameter_has_its_own_default_and_no_neighbours_type(texts, path, parameter):
    assert parameter in shown_parameters(texts[path])


def test_each_of_our_types_that_is_shown_has_an_entry(reference, texts):
    source = "\n".join(file.read_text(encoding="utf-8") for file in ROOT.glob("src/pqdcore/**/*.py"))
    ours = set(re.findall(r"^(?:class )?([A-Z]\w+)(?: =|[(:])", source, re.MULTILINE))
    ours -= {"RandomState"}  # Our alias has the name of NumPy's class, which is the one that is shown.
    types = " ".join(re.findall(r"<em>(.*?)</em>", "\n".join(texts.values())))
    shown = set(re.findall(r"(?<![\w.'])[A-Z][a-z]\w+", types)) & ours
    classes = [entry.name for entry in reference.entries if inspect.isclass(entry.value)]
    assert {"Place", "LineEnd", "LabelledSet"} <= shown <= set(classes)
    assert len(classes) == len(set(classes))


def test_each_entry_is_described(texts):
    bare = [
        path for path, text in texts.items() if not re.sub(r"```.*?```|\*\*.*", "", text, flags=re.S).strip()
    ]
    assert bare == []


def test_a_report_shows_its_inherited_fields(texts):
    assert "**`events`** <em>list[Event]</em>" in texts["pqdcore.Report"]


def test_internal_names_are_left_out(texts):
    whole = str(texts)
    assert [name for name in ("require_matplotlib", "grades_as_given", "THD_ORDERS") if name in whole] == []
