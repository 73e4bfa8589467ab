from datetime import datetime, timedelta, timezone

import numpy as np
import pytest

import pqdcore
from pqdcore.errors import PQDError
from pqdcore.report import Gap, drawing, measured, plots, verdict
from pqdcore.report.measured import TREND_COLUMNS, spectra_of, trends_of
from pqdcore.standards import Check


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
    assert rms.beyond.endswith("reach 100")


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


def test_the_axis_follows_the_clock():
    began = datetime(2026, 3, 2, 22, 50, tzinfo=timezone(timedelta(hours=1)))
    title, ticks = drawing.time_ticks(began, 0, 3 * 3600)
    assert title == "Time (UTC+01:00), from 2026-03-02 22:50"
    assert list(ticks.items())[:3] == [(600, "23:00"), (2400, "23:30"), (4200, "Tue 3 Mar")]
    title, ticks = drawing.time_ticks(None, 0, 7 * 86_400)
    assert (title, ticks[2 * 86_400]) == ("Time from the first sample (days)", "2")


def test_the_spectrum_agrees_with_the_checks(logged):
    report = logged()
    values = report.summaries[0].ten_minutes
    values.column("harmonics")[[5, 6], 7] = (0.06 * 230) ** 2, (0.2 * 230) ** 2
    values.column("flagged")[6] = 1
    voltage, _ = spectra_of(*measured.circuits(report, None))
    assert (voltage.usual[7 - 2], voltage.highest[7 - 2]) == pytest.approx((0, 6), abs=0.01)
    assert (voltage.usual[11 - 2], voltage.limits[11 - 2]) == pytest.approx((4, 3.5), abs=0.01)
    assert [
        n for n, own in zip(voltage.orders, voltage.colours, strict=True) if own == drawing.OVER_COLOUR
    ] == [11]
    _, current = spectra_of(*measured.circuits(report, pqdcore.assess(report, "ieee519", isc=6000, il=200)))
    assert (current.usual[5 - 2], current.limits[5 - 2]) == pytest.approx((6, 7), abs=0.01)


def test_a_value_that_fails_does_not_read_as_its_limit():
    assert verdict.cells(Check("THD", 0.080003, 0.08, "", "Va"))[3:5] == ["8.0003 %", "8 %"]
    assert verdict.cells(Check("flicker Plt", 0.5, 1, "", "Va"))[3:] == ["0.50", "1", "+50 %", "Pass"]


def test_the_plots_draw_the_worst_circuit(logged, tmp_path):
    pytest.importorskip("matplotlib")
    reports = [logged(source=name, station=name) for name in ("good", "$bad^$")]
    reports[1].summaries[0].ten_minutes.column("unbalance")[:] = 0.05**2
    figure = plots.trends(reports)
    assert figure.get_suptitle().startswith("$bad^$")
    assert "for reference" in figure.get_suptitle()
    assert figure.axes[2].lines[0].get_ydata() == pytest.approx(5)
    assert plots.spectrum(reports).axes[0].patches[11 - 2].get_height() == pytest.approx(4, abs=0.01)
    texts = [
        one.get_text() for one in plots.verdict(pqdcore.assess(reports), tmp_path / "a.png").axes[0].texts
    ]
    assert texts[10:12] + texts[14:16] == ["$bad^$", "Unbalance", "5.00 %", "2 %"]
    with pytest.raises(PQDError, match="choose from Va"):
        plots.trends(reports, channel="U1")


def test_the_plots_ask_for_measurements(report):
    with pytest.raises(PQDError, match="interval"):
        plots.spectrum(report)
