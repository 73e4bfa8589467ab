import pickle
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

import pqdcore
from joined_files import BEGAN, FS, cut, supply
from pqdcore.recording import ArraySource
from pqdcore.report.drawing import reopened

WHOLE = supply(("sag", 3.9, 0.3, 0.6))


def joined(folder, spans, whole=WHOLE, **options):
    paths = [cut(whole, folder / f"{number}.cfg", *span) for number, span in enumerate(spans)]
    (report,) = pqdcore.analyze_joined(paths, **{"interval": "base"} | options)
    return report


@pytest.mark.parametrize(
    "spans",
    [
        [(8.03, 12), (0, 4.01), (4.01, 8.03)],
        [(0, 4.01), (4.01, 8, 0.019), (8, 12, -0.019)],
        [(0, 5), (4, 12), (6, 7), (0, 5)],
    ],
    ids=["out of order", "jitter", "overlaps"],
)
def test_files_give_the_values_and_events_of_the_whole(tmp_path, spans):
    report, expected = (
        joined(tmp_path, spans, nominal=230),
        pqdcore.analyze(WHOLE, nominal=230, interval="base"),
    )
    assert (report.start_time, report.duration, report.gaps) == (BEGAN, 12, [])
    (sag,) = report.events
    assert (sag.start, sag.duration, sag.truncated) == pytest.approx((3.9, 0.3, False), abs=0.02)
    (values,), (wanted,) = report.measurements, expected.measurements
    assert values.flagged.tolist() == wanted.flagged.tolist()
    np.testing.assert_allclose(values.rms, wanted.rms, atol=0.02)
    np.testing.assert_allclose(values.pinst, wanted.pinst, rtol=0.01, atol=0.01)


def test_a_clock_that_drifts_makes_no_gap(tmp_path):
    report = joined(tmp_path, [(3 * n, 3 * n + 3, 0.015 * n) for n in range(4)])
    assert (report.duration, report.gaps) == (12, [])
    assert any("clock by up to 0.045 s" in note for note in report.notes)


@pytest.mark.parametrize("hole", [0.021, 30 * 86_400])
def test_a_hole_is_a_flagged_gap(tmp_path, hole):
    report = joined(tmp_path, [(0, 6), (6, 12, hole)])
    (gap,), (values,) = report.gaps, report.measurements
    assert (gap.start, gap.duration) == pytest.approx((6, hole), abs=1 / FS)
    assert [event.kind for event in report.events] == ["sag"]
    assert values[values.start > 6].flagged[:2].tolist() == [True, False]
    assert report.nominal["Va"] == pytest.approx(230, rel=0.01)


@pytest.mark.parametrize("level", [0, 0.003, 0.7])
@pytest.mark.parametrize("length", [6, 12])
def test_the_nominal_is_not_that_of_a_disturbed_first_file(tmp_path, level, length):
    healthy = supply()
    samples = healthy.samples * np.where(np.arange(12 * FS) < 2 * FS, level, 1)
    report = joined(tmp_path, [(0, 2), (2, length)], replace(healthy, source=ArraySource(samples)))
    assert report.nominal["Va"] == pytest.approx(230, rel=0.01)
    assert report.events[0].kind == ("sag" if level > 0.1 else "interruption")


def test_the_report_reopens_its_timeline(tmp_path):
    report = pickle.loads(pickle.dumps(joined(tmp_path, [(0, 5), (6, 12)])))
    expected = WHOLE.samples.copy()
    expected[:, 5 * FS : 6 * FS] = np.nan
    np.testing.assert_allclose(reopened(report).samples, expected, atol=0.01)
    report.plot(tmp_path / "timeline.png")


def test_other_recorders_bad_files_and_files_without_a_clock_stay_apart(tmp_path):
    cut(WHOLE, tmp_path / "a.cfg", 0, 1)
    cut(replace(WHOLE, station="South"), tmp_path / "b.cfg", 1, 2)
    cut(WHOLE, tmp_path / "c.cfg", 1, 2)
    (tmp_path / "d.cfg").write_text("nonsense")
    for name in "ef":
        np.save(tmp_path / name, WHOLE.samples[:, :FS])
    bad, *reports = pqdcore.analyze_joined(tmp_path, fs=FS)
    assert isinstance(bad, pqdcore.Refusal)
    assert [(one.station, one.duration) for one in reports] == [("North", 2), ("South", 1), ("", 1), ("", 1)]
    assert any("not joined" in note for note in reports[-1].notes)
    with pytest.raises(pqdcore.PQDError, match="3 timelines"):
        pqdcore.analyze_joined(tmp_path, fs=FS, start_time=BEGAN)


def test_a_start_time_moves_the_whole_timeline(tmp_path):
    report = joined(tmp_path, [(0, 6), (6, 12)], start_time=BEGAN - timedelta(seconds=4), interval="10min")
    assert report.measurements[0].start == pytest.approx([0, 4], abs=0.01)


def test_a_start_time_joins_files_without_a_clock_in_natural_order(tmp_path):
    for number, part in enumerate(np.array_split(WHOLE.samples, 11, axis=1), 1):
        np.save(tmp_path / f"rec{number}", part)
    (report,) = pqdcore.analyze_joined(tmp_path, fs=FS, start_time=BEGAN, interval="10min")
    assert (report.start_time, report.duration, report.gaps) == (BEGAN, 12, [])
    np.testing.assert_array_equal(reopened(report).samples, WHOLE.samples)
    assert [event.kind for event in report.events] == ["sag"]
    apart = pqdcore.analyze_joined(tmp_path, fs=FS, interval="10min")
    assert any("--start-time" in note for note in apart[0].notes)
    assert not pqdcore.assess(apart).timelines[0].is_steady.any()
    (tmp_path / "rec5.npy").write_text("nonsense")
    _, report = pqdcore.analyze_joined(tmp_path, fs=FS, start_time=BEGAN)
    assert any("too early" in note for note in report.notes)
