import numpy as np
import pandas as pd
import pytest

import pqdcore
from analysers import WEEK, Supply, assert_holds, spelt, three
from pqdcore.measure.summary import shows_level

LINES = ("12", "23", "31")


def read(source, **options):
    (values,) = pqdcore.read_trends(source, **options)
    return values


def results(values):
    return {check.name: check.passed for check in pqdcore.assess(values).checks}


def test_a_whole_export_can_comply():
    supply = Supply(WEEK)
    names = {"thd": "THD U{}", "pst": "Pst{}", "unbalance": "Vunb", "hertz": "f", "shares": "U{} H{} [%]"}
    extremes = {"f min": supply.hertz - 0.1, "f max": supply.hertz + 0.1}
    frame = supply.frame(**spelt(supply, "123", LINES, names), **extremes)
    assert pqdcore.assess(read(frame, nominal=230)).verdict == "compliant"
    assert pqdcore.assess(read(frame)).verdict == "incomplete"
    frame.loc[:60, "U2 H7 [%]"] = 5.1
    assert [name for name, passed in results(read(frame, nominal=230)).items() if not passed] == [
        "harmonic 7"
    ]


# The circuit


@pytest.mark.parametrize(
    ("volts", "unit", "given", "judged", "nominal"),
    [
        (230, "V", 230, "UL1", 230),
        (230, "V", 400, "UL1", 230),
        (57.7, "V", 100, "U12", 100),
        (11_547, "V", 20_000 / 3**0.5, "U12", 20_000),
        (11.547, "kV", 20, "U12", 20),
        (11.547, "kV", 20_000, "U12", 20),
        (11.547, "", 20, "U12", 20),
    ],
)
def test_the_level_chooses_the_kind_of_voltage(volts, unit, given, judged, nominal):
    supply = Supply(volts=volts)
    columns = three(f"U L{{}} [{unit}]", supply.rms) | three(f"U{{}} [{unit}]", supply.lines, LINES)
    values = read(pd.DataFrame({"Time": supply.ends} | columns), nominal=given)
    assert (values.channels[0], values.circuit.nominal[0]) == (judged, pytest.approx(nominal))
    assert results(values)["magnitude"] is True
    assert pqdcore.assess(values).standard.endswith("LV" if volts == 230 else "MV")
    assert sum("the site is judged" in use.reason for use in values.uses) == 3


def test_the_other_kind_gives_what_only_it_has():
    supply = Supply()
    columns = three("U{}", supply.lines, LINES) | three("Pst {}", supply.pst, LINES)
    columns |= three("U{} H5 [V]", 0.04 * supply.lines, LINES) | three("U{} H3 [V]", 0 * supply.lines, LINES)
    values = read(supply.frame(**columns))
    assert values.pst == pytest.approx(supply.pst)
    assert values.harmonic(5) / values.harmonic(1) == pytest.approx(0.04, rel=0.01)
    assert np.isnan(values.harmonic(3)).all()
    assert "the file has no Pst of UL1, UL2, UL3, so the values between lines stand in" in values.notes


def test_a_column_with_no_phase():
    supply = Supply()
    values = read(supply.frame(**{"THD U": supply.thd[:, 0], "U avg": supply.hertz}))
    assert values.rms == pytest.approx(supply.rms)
    assert 100 * values.thd == pytest.approx(supply.thd[:, [0, 0, 0]])
    assert "the THD names no phase, so it stands for each of UL1, UL2, UL3" in values.notes
    single = read(pd.DataFrame({"Time": supply.ends, "Voltage": 230.0, "Current": 5.0, "Pst": 0.4}))
    assert (single.channels, single.pst[0, 0]) == (("U", "I"), pytest.approx(0.4))


def test_the_nominal_is_estimated_without_the_dead_time():
    supply = Supply(volts=120)
    supply.rms[:18] = 0.1
    values = read(supply.frame(f=supply.hertz + 10))
    assert (values.circuit.is_declared, values.nominal_frequency) == (False, 60)
    assert values.circuit.nominal[0] == pytest.approx(120.5, abs=1)


def test_powers_are_in_the_units_of_the_channels():
    supply = Supply(volts=11.5)
    columns = three("U L{} [kV]", supply.rms) | three("I L{} [kA]", supply.amps / 1e3) | {"P [MW]": -1.5}
    values = read(pd.DataFrame({"Time": supply.ends} | columns))
    assert values.rms[:, 3:] == pytest.approx(supply.amps)
    assert values.total_active_power == pytest.approx(-1500)


# Harmonics


@pytest.mark.parametrize(
    ("form", "others"),
    [
        ("shares", []),
        ("shares", ["rms"]),
        ("shares", ["rms", "thd"]),
        ("magnitudes", ["rms", "thd"]),
        ("magnitudes", ["fundamental"]),
    ],
)
def test_harmonics_with_no_unit(form, others):
    supply = Supply()
    names = {"rms": "V{} rms", "thd": "V{} THD", "fundamental": "V{} H1", form: "V{} H{}"}
    columns = spelt(supply, "123", LINES, {key: names[key] for key in (*others, form)})
    values = read(pd.DataFrame({"Time": supply.ends} | columns))
    assert_holds(values, supply, [form, *others])
    assert results(values)["harmonic 5"] is True


@pytest.mark.parametrize(("stored", "thd"), [(0.19, 0.19), (0.21, 0.0021)])
def test_a_small_thd_with_no_unit_is_a_ratio(stored, thd):
    assert read(Supply().frame(**{"THD U1": stored})).thd[:, 0] == pytest.approx(thd)


def test_codes_and_words_for_no_value(tmp_path):
    frame = Supply().frame().astype({"U L1 [V]": object})
    frame.loc[3:7, "U L1 [V]"] = ["- - -", "OVER", -9999, 9.9e37, "oops"]
    frame.to_csv(tmp_path / "a.csv", index=False)
    values = read(tmp_path / "a.csv")
    assert np.flatnonzero(np.isnan(values.rms).any(axis=1)).tolist() == [3, 4, 5, 6, 7]
    assert "'oops' on line 9" in values.notes[0]


def test_a_table_without_harmonics_ends_before_them():
    assert read(Supply().frame()).column("harmonics").size == 0


# Which values count


@pytest.mark.parametrize(
    ("name", "plain", "marked"),
    [
        ("Flagging", " ", "X"),
        ("Flag L2", 0, 1),
        ("flagged", False, True),
        ("Markierung", "", "*"),
        ("Flags", "no", "Dip, Swell"),
        ("Status", "OK", "flagged"),
        ("E", "", "E"),
    ],
)
def test_the_analysers_flags(tmp_path, name, plain, marked):
    supply = Supply(600)
    frame = supply.frame()
    frame.insert(1, name, [marked if row in (0, 301) else plain for row in range(600)])
    frame.to_csv(tmp_path / "a.csv", index=False)
    values = read(tmp_path / "a.csv")
    assert (len(values), np.flatnonzero(values.flagged).tolist()) == (600, [0, 301])


def test_what_only_looks_like_a_flag():
    others = {
        "Status": ["00100100", "0"] * 12,
        "Remark": ["new", ""] * 12,
        "Marca": "ACME",
        "Battery flag": 1,
    }
    assert not read(Supply().frame(**others)).flagged.any()


def test_zeros_are_no_flicker_and_no_thd():
    judged = results(read(Supply().frame(**three("Pst{}", np.zeros((24, 3))), **{"THD U": 0.0})))
    assert (judged["flicker Plt"], judged["THD"]) == (None, None)


@pytest.mark.parametrize(("empty", "result"), [(1, None), (2, True)])
def test_a_phase_without_values_is_not_passed(empty, result):
    supply = Supply()
    supply.rms[:, -empty:] = np.nan
    values = read(supply.frame(), nominal=230)
    assert results(values)["magnitude"] is result
    assert "no usable values" in values.notes[-1]


def fates(means, lows=None, highs=None, flags=None):
    """A letter a row: i for interrupted, l for lasting, f for only flagged, and a dot for the rest."""
    frame = pd.DataFrame({"Time": Supply(len(means)).ends})
    for name, per_unit in {"": means, "min": lows, "max": highs}.items():
        for phase in "123" if per_unit else "":
            frame[f"U L{phase} {name}"] = 200 * np.array(per_unit)
    values = read(frame.assign(Flag=flags) if flags else frame, nominal=200)
    return "".join(np.select([values.interrupted, values.lasting, values.flagged], list("ilf"), "."))


def test_which_values_count():
    assert fates([1, 0.8, 1, 0.5, 0.049, 0, 0.91, 0.051]) == "...iii.."
    assert fates([1, 1, 1, 0.8, 0.99], lows=[0.901, 0.899, 0.049, 0.7, 0.051]) == ".filf"
    assert fates([1, 1, 1.12], highs=[1.099, 1.101, 1.13]) == ".fl"
    assert fates([0.8, 1, 0.8, 0.8, 0.8, 0.8], flags=[1, 0, 1, 1, 1, 0]) == "f.flf."
    assert fates([1, 0.8, 0.8], lows=[0.5, 0.7, 0.7], flags=[0, 1, 0]) == ".l."


def test_one_dead_minute_is_an_interruption():
    supply = Supply(30, 60)
    supply.rms[14] = 0
    assert read(supply.frame()).interrupted.tolist() == [False, True, False]


@pytest.mark.parametrize("seed", range(12))
def test_a_worse_mean_still_counts(seed):
    rng = np.random.default_rng(seed)
    supply = Supply(300)
    per_unit = rng.choice([1, 0.92, 1.08, 0.8, 1.15], (300, 1)) * np.ones(3)
    flags = {"Flag": rng.random(300) < 0.6} if seed % 3 == 0 else {}

    def counted(means):
        supply.rms = 230 * means
        extremes = three("U L{} max", 1.005 * supply.rms)
        extremes |= three("U L{} min", 0.995 * supply.rms) if seed % 2 else {}
        return shows_level(read(supply.frame(**flags, **extremes), nominal=230))

    worse = np.where(rng.random((300, 1)) < 0.5, per_unit + np.where(per_unit > 1, 0.1, -0.15), per_unit)
    assert counted(worse)[counted(per_unit)].all()


def test_public_exports(public_data):
    path = public_data / "trends/transformer.csv.gz"
    values = read(path, nominal=230)
    assert (len(values), values.flagged.sum(), values.channels[0]) == (2800, 36, "UL1")
    assert results(values) == results(read(path, nominal=400))
    assert results(values)["flicker Plt"] is True
    days = read(public_data / "trends/*.pqd")
    assert (len(days), days.interrupted.all(), days.circuit.is_declared) == (288, True, True)
    assert days.rms[0, 3] == pytest.approx(5.723, abs=1e-3)


# A meter without a voltage


@pytest.mark.parametrize(("share", "is_dead"), [(0, True), (0.049, True), (0.051, False)])
def test_a_meter_without_a_voltage_is_named_first(share, is_dead):
    supply = Supply()
    supply.rms[:] = 230 * share
    values = read(supply.frame(**three("I L{} [A]", np.full((24, 3), 6.0))), nominal=230)
    notes = pqdcore.assess(values).notes
    for first in (values.notes[0], notes[0]):
        assert first.startswith("there is no voltage to judge") == is_dead
        assert ("the current reaches 6 A" in first) == is_dead
    assert any("flag" in note or "not judged" in note for note in notes) != is_dead


def test_dead_voltages_between_lines_give_way_to_live_ones_to_neutral():
    supply = Supply(volts=6350)
    frame = supply.frame(**three("U L{} [V]", 0 * supply.lines, LINES)).drop(columns="U L3 [V]")
    assert read(frame).circuit.channels == ("UL1", "UL2")


def test_the_note_on_the_frequency_says_what_to_export():
    supply = Supply()
    means = pqdcore.assess(read(supply.frame(f=supply.hertz))).notes
    assert any("export those, or the lowest and the highest frequency" in note for note in means)
    extremes = {"f min": supply.hertz - 0.1, "f max": supply.hertz + 0.1}
    bounded = pqdcore.assess(read(supply.frame(f=supply.hertz, **extremes))).notes
    assert any("is judged by its lowest and highest" in note for note in bounded)
