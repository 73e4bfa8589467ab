from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

import pqdcore
from pqdcore import synth
from pqdcore.cli import main
from pqdcore.event import RMS_KINDS, Event
from pqdcore.standards import itic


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


@pytest.fixture(scope="session")
def logged():
    """Makes the report of a long, steady record by repeating one measured row. Its 11th harmonic is 4 %."""
    angles = 2 * np.pi * (50 * np.arange(6400) / 6400 - np.arange(3)[:, None] / 3)
    volts = 230 * (np.sin(angles) + 0.04 * np.sin(11 * angles))
    amperes = 100 * np.sin(angles - np.pi / 3) + 12 * np.sin(5 * angles)
    names = ["Va", "Vb", "Vc", "Ia", "Ib", "Ic"]
    seed = pqdcore.analyze(
        2**0.5 * np.vstack([volts, amperes]), fs=6400, channels=names, nominal=230, interval="base"
    )

    def repeated(interval, seconds, duration, began):
        values = replace(
            seed.measurements[0][[2] * round(duration / seconds)], interval=interval, start_time=began
        )
        values.column("start")[:, 0] = seconds * np.arange(len(values))
        values.column("stop")[:, 0] = values.start + seconds
        values.column("count")[:], values.column("pst")[:] = seconds / 0.2, 0.5**3
        return values

    def make(hours=4, began=datetime(2026, 3, 2, 22), fine=False, **fields):
        duration = 3600 * hours
        values, starts = repeated("10min", 600, duration, began), np.arange(0.0, duration, 10)
        frequencies = np.column_stack([starts, np.tile([10, 50, 0], (len(starts), 1))])
        summary = replace(seed.summaries[0], ten_minutes=replace(values, ten_seconds=frequencies), days={})
        measurements = [repeated("3s", 3, duration, began) if fine else values]
        return replace(
            seed,
            duration=duration,
            start_time=began,
            measurements=measurements,
            summaries=[summary],
            events=[],
            **fields,
        )

    return make


@pytest.fixture(scope="session")
def sagged():
    """Makes the report of one sag or swell on all phases. The `fields` are the recording's."""

    def make(level, seconds=0.3, source="sag", **fields):
        disturbance = synth.Disturbance("sag" if level < 1 else "swell", 0.3, seconds, level, "ABC")
        made = synth.recording([disturbance], duration=seconds + 1)
        return pqdcore.analyze(replace(made, name=source, **fields), nominal=230)

    return make
