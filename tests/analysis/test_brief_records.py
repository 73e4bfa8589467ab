"""One or two cycles, as an oscilloscope saves them."""

import json

import jsonschema
import numpy as np
import pytest

import pqdcore
from pqdcore import PQDError, Recording, Report
from pqdcore.cli import main

PEAK = 230 * np.sqrt(2)
HEALTHY, DISTORTED = {2: 0.005, 3: 0.02, 5: 0.03, 7: 0.015}, {3: 0.08, 5: 0.12, 7: 0.05}


class Capture:
    """Per unit of the peak, at a drawn rate, frequency, angle, offset and noise."""

    def __init__(self, seed, harmonics=HEALTHY, cycles=None):
        self.rng = rng = np.random.default_rng(seed)
        self.system, phases = rng.choice([50, 60]), rng.choice([1, 3])
        self.fs = rng.choice([5e3, 6400, 1e4, 25e3, 1e5, 1e6])
        cycles = cycles or rng.choice([1, 1, 1.2, 1.5, 2, 2.4, 2.8])
        self.t = np.arange(round(cycles * self.fs / self.system)) / self.fs
        turns = self.system * rng.uniform(0.995, 1.005) * self.t + rng.random() - np.c_[:phases] / 3
        self.angle = 2 * np.pi * turns
        self.wave = np.sin(self.angle) + rng.uniform(-0.2, 0.2, (phases, 1))
        for order, size in harmonics.items():
            self.wave += size * np.sin(order * self.angle + rng.uniform(0, 7))
        self.wave += rng.normal(0, rng.choice([0, 0.002, 0.01]), self.wave.shape)
        self.thd = np.linalg.norm(list(harmonics.values()))
        self.moment = self.t[int(rng.uniform(0.05, 0.75) * len(self.t))]

    def report(self, **options):
        names = ["Va", "Vb", "Vc"][: len(self.wave)]
        return pqdcore.analyze(Recording.from_array(PEAK * self.wave, self.fs, names), **options)


def kinds(report):
    return [event.kind for event in report.events]


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize(("harmonics", "events"), [({}, []), (HEALTHY, []), (DISTORTED, ["harmonics"])])
def test_a_steady_wave_gives_its_rms_and_thd(seed, harmonics, events):
    capture = Capture(seed, harmonics)
    report = capture.report(nominal=230 if seed % 2 else None)
    assert (report.frequency, kinds(report), report.incidents) == (capture.system, events, [])
    assert (report.not_assessed, len(report.readings)) == (["flicker", "notch"], len(capture.wave))
    for reading in report.readings:
        assert reading.rms == pytest.approx(230 * np.hypot(1, capture.thd), rel=0.01)
        assert reading.thd == pytest.approx(capture.thd, abs=0.008 if harmonics else 0.02)


@pytest.mark.parametrize("seed", range(20))
def test_a_spike_is_found_and_is_no_distortion(seed):
    capture = Capture(seed)
    capture.wave[0] += capture.rng.choice([-0.5, 0.5]) * np.exp(-(((capture.t - capture.moment) / 1e-4) ** 2))
    report = capture.report()
    (spike,) = report.events
    assert (spike.kind, spike.channels) == ("spike", ("Va",))
    assert spike.start == pytest.approx(capture.moment, abs=3e-4)
    assert spike.magnitude == pytest.approx(0.5, abs=0.05)
    assert report.readings[0].thd == pytest.approx(capture.thd, abs=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_an_oscillation_is_found_with_its_frequency(seed):
    capture = Capture(seed)
    since, rate = (capture.t - capture.moment).clip(0), capture.rng.uniform(500, 1200)
    oscillation = 0.5 * np.exp(-since / capture.rng.uniform(1e-3, 3e-3)) * np.sin(2 * np.pi * rate * since)
    capture.wave += oscillation
    (event,) = capture.report().events
    assert (event.kind, len(event.channels)) == ("oscillatory_transient", len(capture.wave))
    assert event.start == pytest.approx(capture.moment, abs=5e-4)
    assert event.magnitude == pytest.approx(oscillation.max(), abs=0.08)
    assert event.details["frequency"] == pytest.approx(rate, rel=0.15)


@pytest.mark.parametrize("seed", range(10))
def test_a_converters_notches_are_no_spikes(seed):
    capture = Capture(seed)
    capture.wave -= 0.2 * np.sign(np.sin(capture.angle)) * (abs(capture.angle % np.pi - 1) < 0.06)
    assert set(kinds(capture.report())) <= {"harmonics"}


@pytest.mark.parametrize("cycles", [1, 2, 2.7])
@pytest.mark.parametrize(("level", "events"), [(0.6, ["sag"]), (0.92, []), (1.08, []), (1.3, ["swell"])])
def test_the_level_is_judged_against_the_nominal(cycles, level, events):
    report = Capture(1, {}, cycles).report(nominal=230 / level)
    assert kinds(report) == events
    assert [event.magnitude for event in report.events] == pytest.approx([level] * len(events), abs=0.02)


@pytest.mark.parametrize("fs", [200, 400, 800])
def test_a_few_samples_give_the_rms(fs):
    report = pqdcore.analyze(
        PEAK * np.sin(2 * np.pi * (np.arange(fs // 50) * 50 / fs - np.c_[:3] / 3) + 1), fs=fs
    )
    assert (kinds(report), [one.rms for one in report.readings]) == ([], pytest.approx([230] * 3, abs=0.5))


@pytest.mark.parametrize(("after", "events", "has_thd"), [(0.5, ["sag"], False), (0.97, [], True)])
def test_a_step_is_no_distortion(after, events, has_thd):
    places = np.arange(256)
    volts = PEAK * np.sin(places * np.pi / 64 + 1) * np.where(places < 100, 1, after)
    report = pqdcore.analyze(volts, fs=6400, nominal=230)
    assert (kinds(report), report.readings[0].thd is not None) == (events, has_thd)


@pytest.mark.parametrize("seed", range(10))
def test_under_a_cycle_is_refused(seed):
    assert Capture(seed, cycles=0.98).report().readings
    for cycles in (0.5, 0.8, 0.9):
        with pytest.raises(PQDError, match=r"too short.*at least one cycle"):
            Capture(seed, cycles=cycles).report()


@pytest.mark.parametrize(("cycles", "brief"), [(2.85, True), (3, True), (15.9, True), (16.1, False)])
def test_only_a_brief_record_has_readings(cycles, brief):
    assert bool(Capture(0, cycles=cycles).report().readings) == brief


@pytest.mark.parametrize(("samples", "enough"), [(200, False), (320, True)])
def test_a_stream_still_waits_for_what_its_meter_needs(samples, enough):
    stream = pqdcore.Stream(6400)
    stream.push(np.sin(np.arange(samples) * np.pi / 64))
    stream.flush()
    assert bool(stream.nominal) == enough


@pytest.mark.parametrize("copies", [1, 2])
def test_every_output_has_the_readings(tmp_path, capsys, copies):
    t = np.arange(500) / 25e3
    volts = PEAK * (np.sin(100 * np.pi * t + 1) + 0.1 * np.sin(500 * np.pi * t))
    for number in range(copies):
        np.savetxt(tmp_path / f"{number}.csv", np.c_[t, volts], "%.6f", ",", header="t,Va (V)", comments="")
    call, line = ["analyze", str(tmp_path), "--workers", "1"], "Va: RMS 231.1 V, THD 10.0 %"
    assert main([*call, "--html", str(tmp_path / "page.html"), "--plot", str(tmp_path / "plots")]) == 0
    assert line in capsys.readouterr().out
    assert line in (tmp_path / "page.html").read_text("utf-8")
    assert main([*call, "--json"]) == 0
    data = json.loads(capsys.readouterr().out.splitlines()[0])
    jsonschema.validate(data, pqdcore.report.json_schema())
    assert data["readings"][0]["thd"] == pytest.approx(0.1, abs=0.001)
    assert Report.from_dict(data) == pqdcore.analyze(tmp_path / "0.csv")


@pytest.mark.parametrize(("fs", "found"), [(3072, "24"), (1228.8, "9.6"), (51200, "400")])
def test_a_wrong_rate_is_refused_with_the_frequency_found(fs, found):
    with pytest.raises(PQDError, match=rf"about {found} Hz.*--fs \(about 6400 for 50 Hz or 7680 for 60 Hz"):
        pqdcore.analyze(np.sin(np.arange(6400) * np.pi / 64), fs=fs)


def test_noise_is_refused_without_a_frequency():
    with pytest.raises(PQDError, match="no voltage channel carries"):
        pqdcore.analyze(np.random.default_rng(0).normal(size=6400), fs=6400)
