from datetime import datetime

import numpy as np
import pytest

import pqdcore
from pqdcore.report import Gap, drawing, measured
from pqdcore.report.measured import TREND_COLUMNS, spectra_of, trends_of


def drawn(reports, assessment=None):
    return trends_of(*measured.circuits(reports, assessment))


def test_trends_have_their_values_and_limits(logged):
    panels = drawn(logged()).panels
    levels = [230.18, 50, 0, 4, 0.5, 0.5, 100.72, 34_500]
    assert [np.nanmax(one.values.values[0]) for one in panels] == pytest.approx(levels, rel=1e-3, abs=1e-3)
    limits = [[253, 207], [50.5, 49.5], [2], [8], [], [1], [], []]
    assert [list(one.limits) for one in panels] == [pytest.approx(own) for own in limits]


def test_the_wider_limit_appears_on_the_side_where_values_pass_the_usual_one(logged):
    report = logged()
    report.summaries[0].ten_minutes.column("rms")[3, 0] = 200**2
    assert list(drawn(report).panels[0].limits) == pytest.approx([253, 207, 195.5])


def test_thinning_loses_no_extreme_and_a_dip_does_not_flatten_the_scale(logged):
    report = logged(fine=True)
    fine = report.measurements[0]
    fine.column("rms")[[1234, 4567], 1] = 100**2, 270**2
    fine.column("flagged")[1234] = 1
    rms = drawn(report).panels[0]
    assert len(rms.detail.times) <= 2 * (TREND_COLUMNS + 1)
    assert (rms.detail.values[1].min(), rms.detail.values[1].max()) == (100, 270)
    assert rms.detail.times[rms.detail.values[1].argmax()] == pytest.approx(3 * 4567, abs=32)
    assert 200 < rms.scale[0] < 207 < 270 < rms.scale[1]
    assert rms.title.endswith("reach 100")


def test_files_join_with_their_gaps_and_flags(logged):
    first = logged(1, fine=True)
    second = logged(1, datetime(2026, 3, 3), fine=True, gaps=[Gap(700, 30, ("Va",))])
    second.summaries[0].ten_minutes.column("flagged")[1] = 1
    found = drawn([second, first])
    assert found.gaps.tolist() == [[3600, 7200], [7900, 7930]]
    assert found.panels[0].flagged.tolist() == [[7800, 8400]]
    for trace in (found.panels[0].values, found.panels[0].detail):
        assert trace.times[np.isnan(trace.values[0])].tolist() == [3600]
        assert trace.times[-1] == 10_800


def test_the_spectrum_agrees_with_the_checks(logged):
    report = logged()
    values = report.summaries[0].ten_minutes
    values.column("harmonics")[[5, 6], 7] = (0.06 * 230) ** 2, (0.2 * 230) ** 2
    values.column("flagged")[6] = values.column("disturbed")[6] = 1
    voltage, _ = spectra_of(*measured.circuits(report, None))
    assert (voltage.usual[7 - 2], voltage.highest[7 - 2]) == pytest.approx((0, 6), abs=0.01)
    assert (voltage.usual[11 - 2], voltage.limits[11 - 2]) == pytest.approx((4, 3.5), abs=0.01)
    assert [
        n for n, own in zip(voltage.orders, voltage.colours, strict=True) if own == drawing.OVER_COLOUR
    ] == [11]
    _, current = spectra_of(*measured.circuits(report, pqdcore.assess(report, "ieee519", isc=6000, il=200)))
    assert (current.usual[5 - 2], current.limits[5 - 2]) == pytest.approx((6, 7), abs=0.01)
