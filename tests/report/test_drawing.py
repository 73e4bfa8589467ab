import tracemalloc
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest

import pqdcore
from pqdcore import synth
from pqdcore.cli import main
from pqdcore.recording import ArraySource
from pqdcore.report import drawing
from waves import levels, mains, time


@pytest.mark.parametrize("seed", range(10))
def test_an_envelope_holds_each_columns_extremes_however_it_is_fed(seed):
    rng = np.random.default_rng(seed)
    values, envelope = rng.normal(size=(2, 1000)), drawing.Envelope(2, 1000, 20)
    for part in np.split(np.arange(1000), np.sort(rng.integers(0, 1000, 40))):
        envelope.add(part, values[:, part])
    trace, columns = envelope.trace(), values.reshape(2, 20, 50)
    assert np.array_equal(trace.values[:, ::2], columns.min(axis=2))
    assert np.array_equal(trace.values[:, 1::2], columns.max(axis=2))
    assert np.array_equal(trace.times[::2], np.arange(0, 1000, 50))


@pytest.mark.parametrize("frequency", [46, 50, 61.5])
def test_the_rms_follows_the_actual_frequency_across_blocks(frequency):
    made = synth.recording([synth.Disturbance("sag", 10.1, 0.3, 0.6, "B")], duration=12, frequency=frequency)
    report = pqdcore.analyze(made, nominal=230)
    healthy, trace, _ = drawing.rms(made, report.circuits[0], report.frequency, 0, 12, 2000)
    assert np.diff(trace.times[1:-1]) == pytest.approx(0.5 / frequency, rel=0.01)
    assert healthy.values == pytest.approx(1, abs=0.003)
    assert np.nanmin(trace.values) == pytest.approx(report.events[0].magnitude, abs=1e-6)
    assert trace.times[trace.values[0] < 0.8][[0, -1]] == pytest.approx([10.1, 10.4], abs=0.015)


def test_missing_data_is_a_break_and_no_sag(report):
    samples = synth.recording([], duration=2).samples.copy()
    samples[1, 3200:6400] = np.nan
    made = replace(report.reopen(), source=ArraySource(samples))
    phases = drawing.rms(made, report.circuits[0], 50, 0, 2, 2000)
    assert min(np.nanmin(trace.values) for trace in phases) > 0.99
    assert [np.isnan(trace.values).any() for trace in phases] == [False, True, False]
    assert phases[1].times[np.isnan(phases[1].values[0])][[0, -1]] == pytest.approx([0.5, 1], abs=0.021)


class Endless:
    """Ten minutes of mains, with one wild sample."""

    length = 600 * 6400

    def block(self, rows, start, stop):
        n = np.arange(start, stop)
        return np.tile(325 * np.sin(np.pi * n / 64) + 900 * (n == 1_280_000), (len(rows), 1))


def test_a_long_recording_takes_little_memory_and_keeps_its_peak(report):
    made = replace(report.reopen(), source=Endless())
    tracemalloc.start()
    wave = drawing.waveform(made, [0, 1, 2], 0, 600, 1000)
    levels = drawing.rms(made, report.circuits[0], 50, 0, 600, 1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # The samples would take 92 MB.
    assert wave.values.shape == (3, 2000)
    assert [level.values.size for level in levels] == pytest.approx([2000] * 3, abs=2)
    assert wave.values.max() == pytest.approx(900)
    assert wave.times[wave.values[0].argmax()] == pytest.approx(200, abs=0.6)


def test_the_axis_follows_the_clock():
    began = datetime(2026, 3, 2, 22, 50, tzinfo=timezone(timedelta(hours=1)))
    title, ticks = drawing.time_ticks(began, 0, 3 * 3600)
    assert title == "Time (UTC+01:00), from 2026-03-02 22:50"
    assert list(ticks.items())[:3] == [(600, "23:00"), (2400, "23:30"), (4200, "Tue 3 Mar")]
    title, ticks = drawing.time_ticks(None, 0, 7 * 86_400)
    assert (title, ticks[2 * 86_400]) == ("Time from the first sample (days)", "2")


def exact(fs, frequency):
    """Its zero crossings fall exactly on samples, and on the ends of what is drawn."""
    t = time(1, fs)
    return mains(t, *[levels(t, (0.3, 0.5, 0.5))] * 3, frequency=frequency, phase=0)


@pytest.mark.parametrize(("fs", "frequency"), [(6400, 50), (7680, 60), (1000, 50)])
def test_the_page_of_a_noise_free_wave_is_written(tmp_path, fs, frequency):
    np.save(tmp_path / "exact.npy", exact(fs, frequency))
    page = tmp_path / "page.html"
    assert main(["analyze", str(tmp_path / "exact.npy"), "--fs", str(fs), "--html", str(page)]) == 0
    text = page.read_text(encoding="utf-8")
    assert "sag" in text
    assert "could not be read again" not in text


@pytest.mark.parametrize(
    ("start", "stop", "level"), [(0, 0.1, 1), (0.34, 0.46, 0.5), (0.4, 0.402, 0.5), (0.9, 1, 1)]
)
def test_a_zoomed_plot_shows_the_rms_there(start, stop, level):
    figure = pqdcore.analyze(230 * exact(6400, 50), fs=6400, nominal=230).plot(start=start, stop=stop)
    drawn = [np.asarray(line.get_ydata(), float) for axes in figure.axes for line in axes.lines]
    assert sum(abs(y[~np.isnan(y)] - level).max() < 1e-3 for y in drawn if np.isfinite(y).any()) >= 3


@pytest.mark.parametrize("sign", [1, -1])
def test_a_thinned_slope_runs_one_way(sign):
    start = np.arange(40.0)
    values = sign * start[:, None]
    line = drawing.Steps(start, start + 1, values, values).thinned(4).trace()
    assert (sign * np.diff(line.values[0]) > 0).all()
