"""The same samples give the same answer in a stream and in a file, and in a short record and a long one."""

from datetime import datetime

import numpy as np
import pytest

import pqdcore
from pqdcore import PQDError, synth
from waves import FS, levels, mains, time

ROTATIONS = {"ABC": [0, 1, 2, 3, 4, 5], "ACB": [0, 2, 1, 3, 5, 4]}


def streamed(samples, **options):
    stream = pqdcore.Stream(incidents=True, **options)
    chunks = np.hsplit(samples, range(997, samples.shape[1], 997))
    events = [event for chunk in chunks for event in stream.push(chunk)] + stream.flush()
    return stream, sorted(events, key=lambda event: (event.start, event.kind))


def told(incidents):
    return [(one.cause, one.phases, one.direction) for one in incidents]


@pytest.mark.parametrize("rotation", ROTATIONS)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("cause", synth.CAUSES)
def test_a_stream_gives_the_incidents_of_the_file(cause, seed, rotation):
    made = synth.incident(cause, seed)
    samples = made.samples[ROTATIONS[rotation]]
    options = {"fs": made.fs, "channels": made.channels}
    given = options | {"frequency": made.frequency, "nominal": made.nominal}
    report = pqdcore.analyze(samples, **given)
    assert [incident.cause for incident in report.incidents] == [cause]
    stream, events = streamed(samples, **given)
    assert events == report.events
    assert stream.take_incidents() == report.incidents
    learning, _ = streamed(samples, **options)
    assert told(learning.take_incidents()) == told(report.incidents)


def test_a_stream_that_opens_dead_finds_the_rotation_later():
    made = synth.incident("motor_start", 0)
    cycle = round(made.fs / made.frequency)
    calm = np.tile(made.samples[ROTATIONS["ACB"], :cycle], 60)
    samples = np.hstack([np.zeros((6, 30 * cycle)), calm, made.samples[ROTATIONS["ACB"]]])
    stream, _ = streamed(
        samples, fs=made.fs, channels=made.channels, frequency=made.frequency, nominal=made.nominal
    )
    assert stream.take_incidents()[-1].cause == "motor_start"


@pytest.mark.parametrize(
    "names",
    [
        "Va Vb Vc Ia Ib Ic",
        "Vb Vc Va Ic Ia Ib",
        "Vab Vbc Vca Ia Ib Ic",
        "U1 U2 U3 I1 I2 I3",
        "Va Vb Vc Vn Ia In",
        "Va Vb Vc Ia temperature Ic",
    ],
)
@pytest.mark.parametrize("nominal", [230, None])
def test_a_stream_builds_the_circuit_of_the_file(names, nominal):
    samples = np.vstack([230 * mains(time(1), 1, 1, 1), mains(time(1), 9, 9, 9)])
    options = {"fs": FS, "frequency": 50, "nominal": nominal, "channels": names.split(), "interval": "base"}
    report = pqdcore.analyze(samples, **options)
    stream, _ = streamed(samples, **options)
    (expected,) = report.measurements
    values = stream.take_measurements()
    assert stream.left_out == report.left_out
    assert values.channels == expected.channels
    assert values.circuit.connection == expected.circuit.connection
    np.testing.assert_allclose(values.rms, expected.rms)


@pytest.mark.parametrize("level", [0.03, 0.5, 1.3])
@pytest.mark.parametrize("cycles", [1, 2, 2.7, 5])
def test_an_event_has_the_same_fields_in_a_short_record(cycles, level):
    options = {"fs": FS, "nominal": 1, "start_time": datetime(2030, 1, 7)}
    (short,) = pqdcore.analyze(mains(time(cycles / 50), level), **options).events
    (long,) = pqdcore.analyze(mains(time(1), level), **options).events
    for name in ("kind", "channels", "truncated", "time"):
        assert getattr(short, name) == getattr(long, name)
    assert short.details == pytest.approx(long.details, abs=0.005)
    assert short.magnitudes == pytest.approx(long.magnitudes, abs=0.005)


@pytest.mark.parametrize(("system", "actual"), [(50, 50), (50, 49.6), (50, 47), (60, 60.2), (60, 56)])
def test_every_length_gives_an_rms_and_a_thd(system, actual):
    for cycles in np.arange(2, 18, 0.5):
        t = time(cycles / system)
        volts = mains(t, 230, frequency=actual) + mains(t, 11.5, frequency=5 * actual)
        report = pqdcore.analyze(volts, fs=FS, frequency=system, interval="base")
        (values,) = report.measurements
        found = [(one.rms, one.thd) for one in report.readings] + list(
            zip(values.rms[:, 0], values.thd[:, 0], strict=True)
        )
        assert found, cycles
        for rms, thd in found:
            assert rms == pytest.approx(230.3, abs=1), cycles
            assert thd == pytest.approx(0.05, abs=0.003), cycles


def test_a_sag_in_a_short_record_is_no_distortion():
    t = time(0.16)
    report = pqdcore.analyze(mains(t, levels(t, (0.06, 0.1, 0.5)), 1, 1), fs=FS, nominal=1)
    assert [reading.thd is None for reading in report.readings] == [True, False, False]


@pytest.mark.parametrize(
    "option",
    [
        {"lamp": 999},
        {"interval": "5min"},
        {"workers": 0},
        {"frequency": -50},
        {"nominal": "230 V"},
        {"thresholds": {"sag": 90}},
        {"start_time": "2030-01-07"},
    ],
)
def test_every_way_in_refuses_the_same_bad_option(option, tmp_path):
    ways = [
        lambda: pqdcore.analyze(mains(time(1), 1), fs=FS, **option),
        lambda: pqdcore.analyze_all(tmp_path, **option),
        lambda: pqdcore.analyze_joined(tmp_path, **option),
        lambda: pqdcore.Stream(FS, **option),
    ]
    messages = set()
    for way in ways:
        with pytest.raises(PQDError) as refusal:
            way()
        messages.add(str(refusal.value))
    assert len(messages) == 1


def test_a_stream_keeps_a_line_voltage_apart_from_two_phases():
    a, b, _ = 230 * mains(time(2), 1, 1, 1)
    stream, events = streamed(np.array([a, b, a - b]), fs=FS, channels=["Va", "Vb", "Vab"])
    assert (events, list(stream.left_out)) == ([], ["Vab"])


def test_a_gap_inside_a_sag_gives_two_events_and_two_incidents():
    samples = synth.recording([synth.Disturbance("sag", 1.05, 0.6, 0.55, "A")], duration=3).samples
    stream = pqdcore.Stream(6400, 50, 230, incidents=True)
    events = stream.push(samples[:, :8320]) + stream.gap(duration=0.1)
    events += stream.push(samples[:, 8960:]) + stream.flush()
    assert [(event.kind, event.truncated) for event in events] == [("sag", True)] * 2
    assert len(stream.take_incidents()) == 2
