from dataclasses import replace

import pytest

import pqdcore
from pqdcore import synth
from pqdcore.cli import main
from pqdcore.detect import itic
from pqdcore.event import Event
from pqdcore.labels import RMS_KINDS


@pytest.fixture(scope="session")
def report():
    """Of the five example events."""
    return pqdcore.analyze(synth.recording())


@pytest.fixture
def event():
    def make(kind="sag", magnitude=0.5, duration=0.1, start=0.5, **fields):
        inside = itic.inside(magnitude, duration) if kind in RMS_KINDS else None
        made = Event(
            kind, start, duration, ("Va",), magnitude, False, "", {"Va": magnitude}, inside_itic=inside
        )
        return replace(made, **fields)

    return make


@pytest.fixture
def named():
    """The report of a sag on channels with these names."""

    def make(names, text):
        made = synth.recording([synth.Disturbance("sag", 0.2, 0.1, 0.5)], duration=0.6)
        details = tuple(replace(old, name=new) for old, new in zip(made.details, names, strict=True))
        return pqdcore.analyze(replace(made, details=details, name=text, station=text), channels=[0, 1, 2])

    return make


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["synth", "example.cfg"]) == 0
    return tmp_path / "example.cfg"
