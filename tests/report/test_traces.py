import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import pqdcore
from pqdcore import synth
from pqdcore.recording import ArraySource
from pqdcore.report import traces


@pytest.mark.parametrize("seed", range(10))
def test_an_envelope_holds_each_columns_extremes_however_it_is_fed(seed):
    rng = np.random.default_rng(seed)
    values, envelope = rng.normal(size=(2, 1000)), traces.Envelope(2, 1000, 20)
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
    trace = traces.rms(made, report.sets[0], report.frequency, 0, 12, 2000)
    assert np.diff(trace.times) == pytest.approx(0.5 / frequency, rel=0.01)
    assert trace.values[0] == pytest.approx(1, abs=0.003)
    assert trace.values[1].min() == pytest.approx(report.events[0].magnitude, abs=1e-6)
    assert trace.times[trace.values[1] < 0.8][[0, -1]] == pytest.approx([10.1, 10.4], abs=0.015)


def test_missing_data_is_a_break_and_no_sag(report):
    samples = synth.recording([], duration=2).samples.copy()
    samples[1, 3200:6400] = np.nan
    made = replace(report.reopen(), source=ArraySource(samples))
    trace = traces.rms(made, report.sets[0], 50, 0, 2, 2000)
    assert np.nanmin(trace.values) > 0.99
    assert np.isnan(trace.values).any(axis=1).tolist() == [False, True, False]
    assert trace.times[np.isnan(trace.values[1])][[0, -1]] == pytest.approx([0.5, 1], abs=0.021)


class Endless:
    """Ten minutes of mains, with one wild sample."""

    length = 600 * 6400

    def block(self, rows, start, stop):
        n = np.arange(start, stop)
        return np.tile(325 * np.sin(np.pi * n / 64) + 900 * (n == 1_280_000), (len(rows), 1))


def test_a_long_recording_takes_little_memory_and_keeps_its_peak(report):
    made = replace(report.reopen(), source=Endless())
    tracemalloc.start()
    wave = traces.waveform(made, [0, 1, 2], 0, 600, 1000)
    level = traces.rms(made, report.sets[0], 50, 0, 600, 1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # The samples would take 92 MB.
    assert wave.values.shape == level.values.shape == (3, 2000)
    assert wave.values.max() == pytest.approx(900)
    assert wave.times[wave.values[0].argmax()] == pytest.approx(200, abs=0.6)
