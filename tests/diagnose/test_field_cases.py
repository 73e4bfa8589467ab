"""What measured records hold and textbook ones do not: swinging neutrals, first strikes, spreading faults."""

from dataclasses import replace

import numpy as np
import pytest

import pqdcore
from feeder import ABC, FS, NAMES, UNITS, earth_fault, incidents, only, record
from pqdcore.recording import Channel

PEAK = UNITS[0, 0]


def seconds(x):
    return np.arange(x.shape[1]) / FS


def swinging(size, hertz=40, start=0.1, stop=1.0, standing=0.0):
    """Voltages whose neutral rings off the supply's frequency, around a standing shift."""
    x = record(0.4)[:3]
    t = seconds(x)
    swing = size * np.sin(2 * np.pi * hertz * (t - start)) + standing * np.sin(100 * np.pi * t)
    return x + PEAK * swing * ((start <= t) & (t < stop))


def ringing(x, start, size=0.4, decay=0.004):
    since = (seconds(x) - start).clip(0)
    x[0] += size * PEAK * np.sin(2 * np.pi * 600 * since) * np.exp(-since / decay)
    return x


def labelled(x, details, **fields):
    return replace(pqdcore.Recording.from_array(x, FS), details=tuple(details), **fields)


@pytest.mark.parametrize(("start", "source"), [(0.06, "opening"), (0.02, "line voltages")])
def test_gains_are_read_only_before_the_neutral_swings(start, source):
    gains = np.array([1.2, 1.3, 1.4])
    (found,) = pqdcore.analyze(gains[:, None] * swinging(0.25, start=start, standing=0.12), fs=FS).circuits
    assert source in found.nominal_source
    assert found.nominal == pytest.approx(230 * (gains if source == "opening" else np.full(3, 1.3)), rel=0.02)


@pytest.mark.parametrize(("size", "swung"), [(0.06, True), (0.04, False)])
def test_a_slight_swing_leaves_the_median_as_nominal(size, swung):
    x = swinging(size, hertz=44, start=0)
    x *= 1 + 0.06 * np.sin(2 * np.pi * 9 * seconds(x))
    assert ("line voltages" if swung else "median") in pqdcore.analyze(x, fs=FS).circuits[0].nominal_source


@pytest.mark.parametrize("lasts", [0.04, 0.06, 0.065, 0.123])
@pytest.mark.parametrize("start", [0.2, 0.2035, 0.207])
@pytest.mark.parametrize("levels", [(0.5, 0.5, 0.5), (1, 0.2, 1), (1, 1, 0.8)])
def test_a_faults_duration_from_the_voltages_alone(levels, start, lasts):
    found = only(record(0.7, (start, start + lasts, ABC * levels))[:3])
    assert found.fault.duration == pytest.approx(lasts, abs=0.0035)


@pytest.mark.parametrize(("lead", "count"), [(0.05, 1), (0.18, 1), (0.23, 2)])
def test_a_transient_just_before_a_fault_is_its_first_strike(lead, count):
    found = incidents(ringing(record(1.2, (0.5, 0.6, earth_fault()))[:3], 0.5 - lead, decay=0.002))
    assert len(found) == count
    assert found[0].start == pytest.approx(0.5 - lead, abs=0.005)
    assert found[-1].fault.duration == pytest.approx(0.1, abs=0.004)


@pytest.mark.parametrize("lead", [0.05, 0.18, 0.23])
def test_a_stream_joins_the_same_first_strikes(lead):
    x = ringing(record(2, (0.5, 1.2, earth_fault()))[:3], 0.5 - lead, decay=0.002)
    stream = pqdcore.Stream(FS, 50, 230, channels=NAMES[:3], incidents=True)
    for first in range(0, x.shape[1], 61):
        stream.push(x[:, first : first + 61])
    stream.flush()
    assert [one.evidence for one in stream.take_incidents()] == [one.evidence for one in incidents(x)]


def test_the_work_on_events_grows_in_step_with_the_incidents(monkeypatch):
    reads, work = [], {}

    def counted(event, name):
        reads.append(name)
        return object.__getattribute__(event, name)

    monkeypatch.setattr(pqdcore.Event, "__getattribute__", counted)
    for count in (20, 80):
        x = np.tile(record(0.4, (0.2, 0.26, 0.5 * ABC))[:3], count)
        reads.clear()
        assert len(incidents(x)) == count
        work[count] = reads.count("start")
    assert work[80] < 5 * work[20]


def test_a_swell_just_before_a_fault_stays_in_its_incident():
    found = only(record(1.2, (0.3, 0.36, 1.2 * ABC), (0.5, 0.6, earth_fault()))[:3])
    assert (found.phases, [one.kind for one in found.events]) == ("AG", ["swell", "sag"])


@pytest.mark.parametrize(("second", "phases"), [(0.6, "BCG"), (0.8, "CG")])
def test_a_fault_is_named_for_the_phase_whose_depth_it_quotes(second, phases):
    found = only(record(0.8, (0.2, 0.3, ABC * (1, 1, 0.7)), (0.3, 0.4, ABC * (1, second, 0.7)))[:3])
    assert (found.phases, "it began as CG" in found.evidence) == (phases, phases != "CG")


@pytest.mark.parametrize(("oscillation", "nominal"), [(0.12, 300), (0.04, 360)])
def test_a_rise_that_rings_is_a_switching_and_not_the_end_of_a_sag(oscillation, nominal):
    x = record(0.4, (0.1, 0.4, 1.2 * ABC))[:3]
    since = seconds(x) - 0.1
    x += 1.2 * oscillation * PEAK * np.sin(2 * np.pi * 600 * since) * np.exp(-abs(since) / 0.1) * (since > 0)
    assert pqdcore.analyze(x * 300 / 230, fs=FS).circuits[0].nominal[0] == pytest.approx(nominal, rel=0.01)


@pytest.mark.parametrize(("highest", "source"), [(1.11, "trigger"), (1.09, "transformer ratio")])
def test_a_rating_makes_no_swell_of_the_time_before_the_trigger(highest, source):
    levels = ABC * (1.03, 1.03, highest)
    x = record(0.5, (0, 0.1, levels), (0.1, 0.5, 0.85 * levels))[:3]
    details = [Channel(name, unit="V", rating=400) for name in NAMES[:3]]
    report = pqdcore.analyze(labelled(x, details, trigger=0.1))
    assert source in report.circuits[0].nominal_source
    assert report.incidents[0].start == pytest.approx(0.1, abs=0.01)
