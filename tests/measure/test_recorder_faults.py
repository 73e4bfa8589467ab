"""The recorder is not the grid."""

import numpy as np
import pytest

import pqdcore
from metering import measured
from waves import FS, levels, mains, noisy, time

T = time(1)


def frozen(x, rows, first, count):
    x = x.copy()
    x[rows, first : first + count] = x[rows, first - 1 : first]
    return x


def report(x):
    return pqdcore.analyze(x, fs=FS, nominal=1)


@pytest.mark.parametrize("first", range(3217, 3241, 5))
@pytest.mark.parametrize(
    ("rows", "count", "gap"),
    [
        ([0, 1, 2], 15, False),
        ([0, 1, 2], 24, True),
        ([0, 1, 2], 2000, True),
        ([0], 75, False),
        ([0], 84, True),
    ],
)
def test_samples_that_hold_for_long_are_a_gap(first, rows, count, gap):
    found = report(frozen(noisy(mains(T, 1, 1, 1)), rows, first, count))
    gaps = [(round(one.start * FS), round(one.duration * FS), len(one.channels)) for one in found.gaps]
    assert gaps == [(first, count, len(rows))] * gap
    assert not (gap and found.events)


@pytest.mark.parametrize("size", [1, 7, 100, 1000])
def test_a_stream_finds_frozen_samples_in_any_chunks(size):
    x = frozen(noisy(mains(T, levels(T, (0.3, 0.7, 0.5)), 1, 1)), [0, 1, 2], 3200, 300)
    stream = pqdcore.Stream(FS, 50, 1)
    events = [event for at in range(0, FS, size) for event in stream.push(x[:, at : at + size])]
    assert events + stream.flush() == report(x).events
    assert [event.truncated for event in report(x).events] == [True, True]


@pytest.mark.parametrize("offset", [0, 0.15, 3])
@pytest.mark.parametrize("stagger", [0, 0.004])
def test_a_noise_free_outage_is_no_gap(offset, stagger):
    found = report(offset + mains(T, *(levels(T, (0.403 + k * stagger, 0.7, 0)) for k in range(3))))
    assert (found.gaps, [event.kind for event in found.events]) == ([], ["interruption"])


def test_a_file_that_repeats_each_sample_has_no_gaps():
    assert report(np.repeat(mains(T[::8], 1, 1, 1), 8, axis=1)).gaps == []


@pytest.mark.parametrize(
    ("level", "share", "clipped"), [(1, 0.96, False), (1, 0.93, True), (0.6, 0.8, False), (0.7, 0.8, True)]
)
def test_a_flat_crest_is_clipped(level, share, clipped):
    limit = np.sqrt(2) * level * share
    assert measured(mains(T, level).clip(-limit, limit)).clipped.any() == clipped


def test_eight_bits_clip_nothing():
    assert not measured(np.rint(80 * mains(T, 1)) / 80).clipped.any()


@pytest.mark.parametrize("low", [-1.55, -9])
def test_a_clipped_swell_is_a_lower_bound_and_no_distortion(low):
    found = report(noisy(mains(T, *[levels(T, (0.3, 0.7, 1.5))] * 3)).clip(low, 1.55))
    (swell,) = found.events
    assert (swell.kind, swell.details["clipped"]) == ("swell", 1)
    assert "clipped ch1, ch2, ch3" in found.notes[0]
