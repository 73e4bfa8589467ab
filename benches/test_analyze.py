"""`analyze` beside pqopen-lib's RMS pipeline, and the whole command beside importing NumPy."""

import json
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import pqdcore
from pqdcore import synth
from pqdcore.analysis import engine
from pqdcore.io.comtrade import write

FS = 6400


def pqopen(volts):
    """Urms(1/2) of each phase, from blocks of one second. It neither finds events nor classifies."""
    from daqopen.channelbuffer import AcqBuffer
    from pqopen.powersystem import PowerSystem

    buffers = [AcqBuffer(size=10 * FS) for _ in volts]
    system = PowerSystem(zcd_channel=buffers[0], input_samplerate=FS)
    for buffer in buffers:
        system.add_phase(u_channel=buffer)
    traces = []
    for start in range(0, volts.shape[1], FS):
        for buffer, phase in zip(buffers, volts, strict=True):
            buffer.put_data(phase[start : start + FS])
        system.process()
        outputs = (system.output_channels[f"U{phase}_1p_hp_rms"] for phase in (1, 2, 3))
        traces += [output.read_data_by_acq_sidx(start, start + FS)[0] for output in outputs]
    return np.concatenate(traces)


def streamed(volts, pushes):
    stream = pqdcore.Stream(FS, 50, 230)
    return [
        event for block in volts.reshape(3, pushes, -1).swapaxes(0, 1) for event in stream.push(block)
    ] + stream.flush()


def whole(volts):
    return pqdcore.analyze(volts, fs=FS).events


WORK = {
    "quiet": (None, whole),
    "one sag": (synth.Disturbance("sag", 30, 0.2, 0.6), whole),
    "harmonics throughout": (synth.Disturbance("harmonics", 0, 60, 0.12), whole),
    "notches throughout": (synth.Disturbance("notch", 0, 60, 0.3), whole),
    "flicker throughout": (synth.Disturbance("flicker", 0, 60, 0.06), whole),
    "stream, a second a push": (synth.Disturbance("sag", 30, 0.2, 0.6), partial(streamed, pushes=60)),
    "stream, a cycle a push": (synth.Disturbance("sag", 30, 0.2, 0.6), partial(streamed, pushes=3000)),
}


@pytest.mark.parametrize("work", WORK)
def test_three_phase_minute(versus, work):
    pytest.importorskip("pqopen")
    made, ours = WORK[work]
    volts = synth.recording([made] if made else [], duration=60).samples

    def check(events, trace):
        if not made:
            assert (events, trace.mean()) == ([], pytest.approx(230, rel=0.05))
            return
        (event,) = (event for event in events if not event.explained_by)
        assert (event.kind, event.duration) == (made.kind, pytest.approx(made.duration, abs=0.1))
        assert event.magnitude == pytest.approx(made.magnitude, rel=0.1)
        if made.kind == "sag":
            assert event.magnitude == pytest.approx(trace.min() / 230, abs=0.003)

    versus(lambda: ours(volts), lambda: pqopen(volts), check=check, rounds=10)


def test_a_minute_as_120_fault_records(versus):
    """The peer takes the same samples as one unbroken minute."""
    pytest.importorskip("pqopen")
    sags = [synth.Disturbance("sag", 0.2 + number / 2, 0.1, 0.6) for number in range(120)]
    volts = synth.recording(sags, duration=60).samples
    records = [record.copy() for record in np.split(volts, 120, axis=1)]

    def check(found, trace):
        assert [[event.kind for event in events] for events in found] == [["sag"]] * 120
        assert min(events[0].magnitude for events in found) == pytest.approx(trace.min() / 230, abs=0.01)

    versus(lambda: list(map(whole, records)), lambda: pqopen(volts), check=check, rounds=10)


def test_command_on_a_small_file(versus, tmp_path):
    write(synth.recording(), path := tmp_path / "small.cfg")

    def python(*arguments):
        return subprocess.check_output([sys.executable, *arguments])

    def check(line, _):
        assert len(json.loads(line)["events"]) == 5

    versus(
        lambda: python("-m", "pqdcore", "analyze", "--json", path),
        lambda: python("-c", "import numpy"),
        check=check,
    )


@pytest.mark.parametrize("record", ["fault", "quiet"])
def test_diagnosis_beside_none(versus, tmp_path, record):
    """The peer is the same analysis without incidents, so a ratio of 0.83 is a fifth more time."""
    made = synth.incident("fault", seed=9).recording() if record == "fault" else quiet_feeder()
    write(made, path := tmp_path / "small.cfg")

    def without():
        finder, engine.IncidentFinder = engine.IncidentFinder, lambda *_: None
        try:
            return pqdcore.analyze(path)
        finally:
            engine.IncidentFinder = finder

    def check(ours, plain):
        assert (ours.events, len(ours.incidents), plain.incidents) == (plain.events, record == "fault", [])

    versus(lambda: pqdcore.analyze(path), without, check=check, rounds=100)


def quiet_feeder():
    volts = synth.recording([], duration=2).samples
    return pqdcore.Recording.from_array(
        np.vstack([volts, volts / 20]), FS, ["Va", "Vb", "Vc", "Ia", "Ib", "Ic"]
    )
