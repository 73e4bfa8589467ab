"""Both sides of the limits by which a trend's times, rows and circuit are judged."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import pqdcore
from analysers import Supply, three
from pqdcore.errors import PQDError
from pqdcore.trends.rows import Rows, Timed
from pqdcore.trends.tables import step_of


def read(source, **options):
    (values,) = pqdcore.read_trends(source, **options)
    return values


def test_the_shortest_step_of_a_trend():
    assert len(read(Supply(100, 0.16).frame()).rms) == 1
    with pytest.raises(PQDError, match="waveform"):
        read(Supply(100, 0.14).frame())


@pytest.mark.parametrize(("longer", "usual"), [(870, 870), (930, 600)])
def test_a_step_that_is_nearer_to_two_short_ones_is_a_hole(longer, usual):
    assert step_of(np.cumsum([0.0, *[600] * 3, *[longer] * 5])) == usual


@pytest.mark.parametrize(("seconds_left", "is_last"), [(27, True), (33, False)])
def test_a_value_is_the_last_of_its_interval_if_no_other_is_lost_after_it(seconds_left, is_last):
    def one_value(start, seconds):
        return Timed(np.ones(1), np.array([start]), np.array([seconds]), np.zeros(1, int), seconds)

    rows = Rows.of([one_value(0.0, 600.0)], [])
    assert np.isfinite(rows.last(one_value(540.0 - seconds_left, 60.0))[0]) == is_last


@pytest.mark.parametrize(("hours", "offset"), [(14, timedelta(hours=14)), (15, None)])
def test_a_heading_names_a_zone_only_if_there_is_one(hours, offset):
    frame = Supply().frame().rename(columns={"Time": f"Time (UTC+{hours})"})
    assert read(frame).start_time.utcoffset() == offset


def two_series(key, names, second_rows, first_rows=20):
    """A series, and a shorter one of a lower voltage."""
    times = Supply(first_rows).ends
    first = pd.DataFrame({"Time": times, key: names[0], "Voltage [V]": 230.0})
    second = pd.DataFrame({"Time": times[:second_rows], key: names[1], "Voltage [V]": 190.0})
    return pd.concat([first, second])


@pytest.mark.parametrize(("second_rows", "voltages"), [(4, 1), (6, 2)])
def test_any_words_name_the_rows_quantities_if_the_times_repeat_often(second_rows, voltages):
    assert len(read(two_series("Remark", ["L1", "L2"], second_rows, 10)).circuit.voltages) == voltages


@pytest.mark.parametrize(("second_rows", "voltages"), [(7, 1), (8, 2)])
def test_any_words_name_the_rows_quantities_if_more_repeats_than_the_clocks_explain(second_rows, voltages):
    assert len(read(two_series("Remark", ["L1", "L2"], second_rows)).circuit.voltages) == voltages


def test_the_clocks_may_go_back_each_year():
    autumn = two_series("Season", ["summer", "winter"], 6)
    later = autumn.assign(Time=autumn["Time"] + timedelta(days=364))
    assert read(pd.concat([autumn, later])).rms.shape == (52, 1)


@pytest.mark.parametrize("phases", [["L1", "L2"], [1, 2]])
def test_a_phase_that_is_logged_only_for_a_while_keeps_its_own_values(phases):
    rms = read(two_series("Phase", phases, 3)).rms
    np.testing.assert_array_equal(rms, [[230, 190]] * 3 + [[230, np.nan]] * 17)


@pytest.mark.parametrize("names", [["North", "South"], [17, 18]])
@pytest.mark.parametrize("key", ["Meter", "Meter ID", "Site", "Station name", "Location"])
def test_a_meter_that_is_logged_only_for_a_while_is_another_site(key, names):
    sites = pqdcore.read_trends(two_series(key, names, 3))
    assert sorted(site.rms[:, 0].tolist() for site in sites) == [[190] * 3, [230] * 20]


def test_one_meter_may_repeat_a_few_times():
    frame = two_series("Meter", ["North", "North"], 3).assign(Remark=["summer"] * 20 + ["winter"] * 3)
    assert read(frame).rms.shape == (23, 1)


@pytest.mark.parametrize(("share", "sites"), [(0.9e-3, 1), (1.1e-3, 2)])
def test_two_files_are_of_one_site_if_their_voltages_differ_only_by_rounding(tmp_path, share, sites):
    supply = Supply()
    supply.frame().to_csv(tmp_path / "a.csv", index=False)
    supply.rms *= 1 + share
    supply.frame(**three("Pst{}", supply.pst)).to_csv(tmp_path / "b.csv", index=False)
    assert len(pqdcore.read_trends(tmp_path)) == sites


@pytest.mark.parametrize(("high_rows", "nominal"), [(8, 230), (12, 11_000)])
def test_a_few_wild_values_do_not_make_the_others_those_of_a_dead_line(high_rows, nominal):
    supply = Supply(1000)
    supply.rms[:] = 230
    supply.rms[:high_rows] = 11_000
    assert read(supply.frame()).circuit.voltages[0].nominal == nominal


@pytest.mark.parametrize(("hertz", "nominal"), [(54, 50), (56, 60)])
def test_the_nominal_frequency_is_the_nearer_one(hertz, nominal):
    assert read(Supply().frame(**{"f [Hz]": hertz})).nominal_frequency == nominal
