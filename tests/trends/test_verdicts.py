"""What a verdict on an analyser's values must not get wrong."""

import numpy as np
import pandas as pd
import pytest

import pqdcore
from pqdcore.standards.en50160 import PERCENT_BY_ORDER


def read(source, **options):
    (values,) = pqdcore.read_trends(source, **options)
    return values


def phases(name, *values):
    return {
        name.format(phase): value for phase, value in zip("123", values * (3 // len(values)), strict=True)
    }


def week_of(columns, rows=1008):
    times = pd.date_range("2030-01-07 00:10", periods=rows, freq="10min")
    return pd.DataFrame({"Time": times} | columns)


def passed(frame, nominal):
    return {check.name: check.passed for check in pqdcore.assess(read(frame, nominal=nominal)).checks}


@pytest.mark.parametrize("kind", [np.float64, np.float32])
@pytest.mark.parametrize("excess", [0, 0.01])
def test_a_value_at_its_limit_passes(kind, excess):
    def judged(limits):
        return passed(
            week_of({name: np.full(1008, limit + excess, kind) for name, limit in limits.items()}), 230
        )

    found = judged({"U L1 [V]": 253, "THD U L1 [%]": 8, "Pst L1": 1})
    assert {found[name] for name in ("magnitude above", "THD", "flicker Plt")} == {not excess}
    found = judged({"U L1 [V]": 233} | {f"U L1 H{order} [%]": own for order, own in PERCENT_BY_ORDER.items()})
    assert {found[f"harmonic {order}"] for order in PERCENT_BY_ORDER} == {not excess}


@pytest.mark.parametrize(("code", "is_value"), [(9999.9e6, False), (1.2e6, True)])
def test_an_overflow_is_no_value(code, is_value):
    volts = np.where(np.arange(1008) == 5, code, 230)
    assert passed(week_of({"U L1 [V]": volts}), 230)["magnitude above"] is not is_value


@pytest.mark.parametrize(("idle", "channels"), [(0.4, ("UL2",)), (40, ("UL1", "UL2", "UL3"))])
def test_two_phases_that_never_have_a_voltage_were_not_connected(idle, channels):
    frame = week_of({"U L1 [V]": idle, "U L2 [V]": 230, "U L3 [V]": 0, "U12 [V]": 230})
    assert read(frame, nominal=230).channels == channels


@pytest.mark.parametrize(
    ("names", "volts", "nominal", "is_within"),
    [
        ("U12 U23 U31", 402, 230, True),
        ("U12 U23 U31", 402, 400, True),
        ("U12 U23 U31", 300, 230, False),
        ("UL1 UL2 UL3", 232, 400, True),
        ("UL1 UL2 UL3", 204, 400, False),
        ("UL1 UL2 UL3", 11_600, 20_000, True),
        ("UL1 UL2 UL3", 133, 230, False),
    ],
)
def test_the_nominal_may_be_that_of_voltages_which_the_file_lacks(names, volts, nominal, is_within):
    frame = week_of({f"{name} [V]": volts for name in names.split()})
    assert passed(frame, nominal)["magnitude"] is is_within


HEALTHY = phases("U L{} [V]", 230)


def test_a_phase_that_lacks_only_its_rms_is_judged():
    found = passed(week_of(phases("U L{} [V]", 230, np.nan, np.nan) | phases("THD U L{} [%]", 2, 15, 2)), 230)
    assert (found["THD"], found["magnitude"]) == (False, None)


def test_the_phases_must_have_values_in_the_same_week():
    weeks = np.arange(3 * 1008) // 1008
    columns = phases("U L{} [V]", *(np.where(weeks == week, 230, np.nan) for week in range(3)))
    assert passed(week_of(columns, len(weeks)), 230)["magnitude"] is None


def test_a_pass_says_how_much_of_the_record_it_is_not_for():
    thd = np.where(np.arange(2016) < 1008, 2, np.nan)
    assessment = pqdcore.assess(read(week_of(HEALTHY | phases("THD U L{} [%]", thd), 2016), nominal=230))
    hours = {check.name: check.unjudged / 3600 for check in assessment.checks}
    assert (hours["magnitude"], hours["THD"]) == (0, pytest.approx(168 - 50 / 6))
    assert any(note.startswith("passed, but 159.7 h") and note.endswith(": THD") for note in assessment.notes)


@pytest.mark.parametrize(
    ("volts", "fails"), [((276, 276, 276), True), ((190, 230, 230), True), ((190, 190, 190), False)]
)
def test_a_flagged_mean_counts_unless_an_interruption_may_explain_it(volts, fails):
    flags = np.arange(1008) == 100
    found = passed(
        week_of(phases("U L{} [V]", *(np.where(flags, own, 230) for own in volts)) | {"Flag": flags}), 230
    )
    assert (False in found.values()) == fails


def test_the_thd_is_at_least_that_of_the_orders():
    orders = {"U L1 H2 [%]": 0.1, "U L1 H3 [%]": 4.9, "U L1 H5 [%]": 5.9, "U L1 H7 [%]": 4.9}
    assert passed(week_of({"U L1 [V]": 230, "THD U L1 [%]": 2} | orders), 230)["THD"] is False


@pytest.mark.parametrize(("lowest", "is_within"), [(47, True), (46.9, False)])
def test_the_lowest_frequency_can_fail(lowest, is_within):
    hertz = {"f avg [Hz]": 50, "f max [Hz]": 50.1, "f min [Hz]": np.where(np.arange(1008) == 9, lowest, 49.9)}
    assert passed(week_of(HEALTHY | hertz), 230)["frequency below"] is is_within


def test_a_week_in_which_the_clocks_go_back_is_a_week():
    times = pd.date_range("2030-10-24 00:10", periods=1008, freq="10min", tz="Europe/Berlin").tz_localize(
        None
    )
    frame = pd.DataFrame({"Time": times, "U L1 [V]": 230 + np.arange(1008) / 1000})
    assert not pqdcore.assess(read(frame, nominal=230)).indicative


def daily(folder, name, frame):
    for day, rows in frame.groupby(frame["Time"].dt.day):
        rows.to_csv(folder / f"{name}_{day}.csv", index=False)


def test_a_meter_does_not_fill_the_hole_of_another(tmp_path):
    good = week_of({"U L1 [V]": 230})
    daily(tmp_path, "bakery", good[good["Time"].dt.day != 8])
    daily(tmp_path, "sawmill", week_of({"U L1 [V]": 260}, 1150)[143:])
    found = pqdcore.read_trends(tmp_path, nominal=230)
    assert [set(values.rms.ravel()) for values in found] == [{230}, {260}]


def test_every_daily_file_is_read_or_named(tmp_path):
    frame = week_of({"U L1 [V]": np.where(np.arange(1009) == 1008, 300, 230)}, 1009)
    daily(tmp_path, "meter", frame[:-2])
    frame[-1:].to_csv(tmp_path / "meter_14.csv", index=False)
    frame[frame["Time"].dt.day == 9].assign(**{"I L1 [A]": 5}).to_csv(tmp_path / "meter_9.csv", index=False)
    np.savetxt(tmp_path / "wave.csv", np.sin(np.arange(900) / 9), header="Va", comments="")
    values = read(tmp_path, nominal=230)
    assert (len(values), values.rms[-1, 0]) == (1008, 300)
    assert any(note.startswith("not read") and note.endswith("wave.csv") for note in values.notes)


def test_assess_takes_lists_in_lists_and_names_the_remedy_for_a_file():
    frame = week_of(HEALTHY)
    assert len(pqdcore.assess([pqdcore.read_trends(frame), [None]]).sites) == 1
    for wrong in ("week.csv", frame):
        with pytest.raises(pqdcore.PQDError, match="read_trends"):
            pqdcore.assess(wrong)
