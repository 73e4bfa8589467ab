import numpy as np
import pytest

import pqdcore
from pqdcore._utils.checks import BLOCK
from waves import FS, levels, mains, noisy, time


def analyze(samples, fs=FS):
    return pqdcore.analyze(pqdcore.Recording.from_array(samples, fs))


@pytest.mark.parametrize(("fs", "lost"), [(400, 1), (1600, 1), (6400, 1), (6400, 4), (25_600, 16)])
def test_scattered_missing_samples_are_reported_and_change_no_event(fs, lost):
    t = time(1, fs)
    gains = levels(t, (0.3, 0.6, 0.5)), 1, 1
    samples = mains(t, *gains) + 0.04 * (fs > 400) * mains(t, *gains, frequency=250)
    (clean,) = analyze(samples, fs).events
    starts = np.arange(11, len(t) - 20, len(t) // 47)
    samples[0, starts[:, None] + np.arange(lost)] = np.nan
    report = pqdcore.analyze(pqdcore.Recording.from_array(samples, fs), nominal=1)
    (sag,) = report.events
    assert (sag.start, sag.end, sag.magnitude) == pytest.approx(
        (clean.start, clean.end, clean.magnitude), abs=0.003
    )
    assert [(round(gap.start * fs), round(gap.duration * fs), gap.channels) for gap in report.gaps] == [
        (start, lost, ("ch1",)) for start in starts
    ]


def test_the_other_phases_are_analysed_while_one_is_missing():
    t = time(2)
    samples = noisy(mains(t, levels(t, (0.9, 1.1, 0.5)), 1, 1))
    samples[2, FS // 2 : 3 * FS // 2] = np.nan
    report = analyze(samples)
    (sag,), (gap,) = report.events, report.gaps
    assert (sag.kind, sag.channels, sag.truncated) == ("sag", ("ch1",), False)
    assert sag.start == pytest.approx(0.9, abs=0.011)
    assert (gap.start, gap.duration, gap.channels) == (0.5, 1, ("ch3",))


@pytest.mark.parametrize("reach", [1, 2, 5000])
def test_a_gap_across_two_blocks_is_one(reach):
    t = time(BLOCK / FS + 2)
    samples = mains(t, levels(t, (BLOCK / FS - 1, BLOCK / FS + 1, 0.5)))
    samples[:, BLOCK - reach : BLOCK + reach] = np.nan
    report = analyze(samples)
    assert [(round(gap.start * FS), round(gap.duration * FS)) for gap in report.gaps] == [
        (BLOCK - reach, 2 * reach)
    ]
    assert [event.kind for event in report.events] == ["sag"] * (1 if reach < 3 else 2)
