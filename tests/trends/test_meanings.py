import numpy as np
import openpyxl
import pandas as pd
import pytest

import pqdcore
from analysers import STYLES, Supply, assert_holds, spelt, three
from pqdcore.trends.meanings import meanings_of

SUPPLY = Supply()


def read(source, **options):
    (values,) = pqdcore.read_trends(source, **options)
    return values


def taken(*names, titles=()):
    """What the first of the columns is taken for."""
    meaning = meanings_of(tuple((name,) for name in names), titles)[1][0]
    return " ".join(str(part) for part in meaning[:4] if part)


def save(path, rows, separator=";"):
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    return path


def body(*arrays):
    return [
        [stamp, *row] for stamp, row in zip(SUPPLY.stamps(), np.column_stack(arrays).tolist(), strict=True)
    ]


@pytest.mark.parametrize("style", STYLES)
def test_each_makers_names(style, tmp_path):
    phases, lines, names = STYLES[style]
    times = {"Date": SUPPLY.stamps("%d.%m.%Y"), "Time": SUPPLY.stamps("%H:%M:%S")}
    frame = pd.DataFrame(times | spelt(SUPPLY, phases, lines, names))
    frame.to_csv(tmp_path / "a.csv", sep=";", decimal=",", index=False)
    assert_holds(read(tmp_path / "a.csv"), SUPPLY, names)
    assert_holds(read(frame), SUPPLY, names)


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        ("V1 rms", "rms voltage A"),
        ("Urms L1-N avg", "rms voltage A"),
        ("U1 min", "rms_min voltage A"),
        ("U12 min", "rms_min voltage AB"),
        ("U L2 10 min avg", "rms voltage B"),
        ("Voltage phase 3 / kV", "rms voltage C"),
        ("U L1 in V", "rms voltage A"),
        ("L1-E [kV]", "rms voltage A"),
        ("U_L3L1", "rms voltage CA"),
        ("Va", "rms voltage A"),
        ("THD U", "thd voltage"),
        ("THDu L1", "thd voltage A"),
        ("Total harmonic distortion voltage L1", "thd voltage A"),
        ("THD 40 U L1", "thd voltage A"),
        ("Pst", "pst voltage"),
        ("Flicker long term L2", "plt voltage B"),
        ("5th harmonic voltage L2 (%)", "harmonics voltage B 5"),
        ("H3_U2", "harmonics voltage B 3"),
        ("U12 H23", "harmonics voltage AB 23"),
        ("Ih5 L1", "harmonics current A 5"),
        ("u2 [%]", "unbalance voltage"),
        ("U0/U1", "zero_unbalance voltage"),
        ("Negative sequence voltage (%)", "unbalance voltage"),
        ("f min [Hz]", "frequency_min voltage"),
        ("Frequency 10s", "frequency voltage"),
        ("P total [kW]", "total_active_power current"),
        ("Q L2 [kvar]", "reactive_power current B"),
    ],
)
def test_a_name(name, meaning):
    assert taken(name) == meaning


@pytest.mark.parametrize(
    "name",
    [
        *("U L1 peak", "V1 CF", "V1 PK+", "Udeg1", "U L1 DC", "Volts Phi AN Avg", "U L1 95%", "U L1 CP95"),
        *("THD U L1 max", "U1 h5 min", "Pst L1 max", "Pst(1min) L1", "V1 THDr", "THD U1 [V]", "U L1 [%]"),
        *(
            "U IH5 L1",
            "Voltage interharmonic 5 L1",
            "U1 H51",
            "U L1 underdeviation",
            "Ua偏差(V)",
            "U nominal",
        ),
        *("U N-PE avg [V]", "VN RMS", "AN RMS", "U1 Σ avg [V]", "Negative sequence voltage [V]", "I L1 [V]"),
        *("THD L1", "H5", "Unbalance", "Flicker L1", "Ep1 (Wh)", "Voltage unbalance A-N L1", "RMS L1"),
    ],
)
def test_what_is_no_mean_of_a_voltage_is_left_out(name):
    assert taken(name) == ""


@pytest.mark.parametrize(
    ("others", "titles", "meaning"),
    [
        (["U L1"], (), "thd voltage A"),
        (["U L1", "I L1"], (), ""),
        (["I L1"], (), ""),
        (["U L1", "I L1", "THD I L1"], (), "thd voltage A"),
        (["U L1", "THD U L1"], (), ""),
        (["U L1", "I L1", "THD12"], (), "thd voltage A"),
        (["U L1", "I L1", "THDNE"], (), "thd voltage A"),
        ([], ("Voltage",), "thd voltage A"),
        (["U L1"], ("Current harmonics",), "thd current A"),
        ([], ("Nominal voltage: 230",), ""),
    ],
)
def test_a_bare_thd_goes_by_its_neighbours(others, titles, meaning):
    assert taken("THD L1", *others, titles=titles) == meaning


@pytest.mark.parametrize(
    "title",
    ["Power Quality Trend", "Low voltage panel", "Voltage THD", "Harmonics", "Max", "Line 2", "Events"],
)
def test_a_title_does_not_change_what_headings_say(title):
    headings = (("U1 avg",), ("THD U1",), ("Vunb",), ("U2",))
    assert meanings_of(headings, (title,)) == meanings_of(headings, ())


def test_a_doubtful_column_is_named_in_the_verdict():
    frame = SUPPLY.frame(**three("I L{}", SUPPLY.amps), **three("THD L{}", SUPPLY.current_thd))
    assessment = pqdcore.assess(read(frame, nominal=230))
    assert next(check.passed for check in assessment.checks if check.name == "THD") is None
    assert any("voltage or of a current: THD L1, THD L2, THD L3" in note for note in assessment.notes)


def test_a_heading_that_stands_twice_follows_its_own_signal(tmp_path):
    names = [f"{name}{phase}" for name in ("I", "THD L", "U", "THD L") for phase in "123"]
    rows = [["Time", *names], *body(SUPPLY.amps, SUPPLY.current_thd, SUPPLY.rms, SUPPLY.thd)]
    assert_holds(read(save(tmp_path / "a.csv", rows)), SUPPLY, ["rms", "thd", "amps"])


def test_headings_over_several_rows(tmp_path):
    rows = [
        ["Instrument", "PQ 7"],
        ["Start", "2030-01-14 08:20:00", "Current range", "100 A"],
        [],
        ["Time", "Current THD", "", "", "Voltage", *[""] * 5, "Voltage THD", "", "", "Frequency"],
        ["", "L1", "L2", "L3", "L1", "", "L2", "", "L3", "", "L1", "L2", "L3", ""],
        ["", "avg", "avg", "avg", *["min", "avg"] * 3, "avg", "avg", "avg", "avg"],
        ["", *"%%%VVVVVV%%%", "Hz"],
        *body(
            SUPPLY.current_thd, np.dstack([SUPPLY.low, SUPPLY.rms]).reshape(-1, 6), SUPPLY.thd, SUPPLY.hertz
        ),
    ]
    assert_holds(read(save(tmp_path / "a.csv", rows)), SUPPLY, ["rms", "low", "thd", "hertz"])


def test_statistics_around_the_rows_are_no_values(tmp_path):
    rows = [["Time", "V1", "V2", "V3"], ["Min", 1, 1, 1], ["Max", 300, 300, 300], *body(SUPPLY.rms)]
    values = read(save(tmp_path / "a.csv", [*rows, ["Mean", 9, 9, 9]]))
    assert_holds(values, SUPPLY, ["rms"])
    assert values.describe_columns() == [("RMS of U1, U2, U3", "V1, V2, V3")]


def test_two_circuits_in_one_table_are_two_sites(tmp_path):
    rows = [["", "Bus 1", "", "", "Bus 2", "", ""], ["Time", *["U L1", "U L2", "U L3"] * 2]]
    path = save(tmp_path / "a.csv", [*rows, *body(SUPPLY.rms, 0.8 * SUPPLY.rms)])
    sites = pqdcore.assess(pqdcore.read_trends(path, nominal=230)).sites
    assert [site.passed for site in sites] == [None, False]


def test_unknown_words_name_the_circuit_or_else_another_quantity():
    named = pd.DataFrame({"Time": SUPPLY.ends} | three("Kiosk 7 U L{}", SUPPLY.rms) | {"f": SUPPLY.hertz})
    assert_holds(read(named), SUPPLY, ["rms", "hertz"])
    other = pd.DataFrame(
        {"Time": SUPPLY.ends} | three("U huippu L{}", SUPPLY.high) | three("U L{}", SUPPLY.rms)
    )
    assert_holds(read(other), SUPPLY, ["rms"])


def workbook(path, sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_qualistar_workbook(tmp_path):
    def sheet(columns, unit, above=()):
        times = [[f"{end.day}/{end.month}/{end.year + 543}", f"{end:%I:%M:%S %p}"] for end in SUPPLY.ends]
        cells = zip(times, zip(*columns.values(), strict=True), strict=True)
        units = ["", "", *map(unit, columns)]
        return [*above, ["Date:", "Time:", *columns], units, [], *([*time, *row] for time, row in cells)]

    phases, lines, names = STYLES["Chauvin Arnoux, older"]
    trend = spelt(SUPPLY, phases, lines, {key: name for key, name in names.items() if key != "shares"})
    above = [
        ["C.A 8335", "Serial number", "7"],
        ["Date Started", "Time Started"],
        ["14/1/2573", "08:20:00"],
        [],
    ]
    dashes = {"V1h0": ["- - -"] * 24, "V1h1": [100] * 24}
    sheets = {
        "Summary": [["Site", "North"], ["Operator", "Kim"]],
        "Trend": sheet(trend, lambda name: name[0].replace("U", "V") if "RMS" in name else "%", above),
        "Uh Harmonic %": sheet(spelt(SUPPLY, phases, lines, {"current_shares": "U{}h{}"}), lambda _: "% f"),
        "Vh Harmonic %": sheet(dashes | spelt(SUPPLY, phases, lines, {"shares": "V{}h{}"}), lambda _: "% f"),
        "Ah Harmonic %": sheet(spelt(SUPPLY, phases, lines, {"current_shares": "A{}h{}"}), lambda _: "% f"),
        "Energy": sheet({"Wh1": range(24)}, lambda _: "Wh"),
    }
    values = read(workbook(tmp_path / "a.xlsx", sheets))
    assert_holds(values, SUPPLY, names)
    assert values.start_time == SUPPLY.starts[0]
    assert 100 * values.harmonic(5)[:, 3:] / values.harmonic(1)[:, 3:] == pytest.approx(9 * SUPPLY.orders[5])
    assert len(values.describe_columns()) < 16


def test_sheets_name_what_their_columns_do_not(tmp_path):
    def sheet(names, *arrays):
        return [
            ["Time", *names],
            *([end, *row[1:]] for end, row in zip(SUPPLY.ends, body(*arrays), strict=True)),
        ]

    phases = ["L1", "L2", "L3"]
    sheets = {
        "THD I": sheet(phases, SUPPLY.current_thd),
        "Voltage max": sheet(phases, SUPPLY.high),
        "Voltage": sheet(phases, SUPPLY.rms),
        "THD U": sheet(phases, SUPPLY.thd),
        "Flicker": sheet([f"Pst {phase}" for phase in phases], SUPPLY.pst),
    }
    for at, phase in enumerate(phases):
        shares = [own[:, at] for own in SUPPLY.orders.values()]
        sheets[f"Voltage angles {phase}"] = sheet(
            [f"H{order}" for order in SUPPLY.orders], *np.add(shares, 90)
        )
        sheets[f"Voltage harmonics {phase}"] = sheet(SUPPLY.orders, *shares)
    assert_holds(read(workbook(tmp_path / "a.xlsx", sheets)), SUPPLY, ["rms", "high", "thd", "pst", "shares"])


def test_sheets_of_two_sites_stay_apart(tmp_path):
    names = ["Time", "U1", "U2", "U3"]
    sheets = {"North": [names, *body(SUPPLY.rms)], "South": [names, *body(0.8 * SUPPLY.rms)]}
    sites = pqdcore.assess(pqdcore.read_trends(workbook(tmp_path / "a.xlsx", sheets), nominal=230)).sites
    assert [(site.source[-5:], site.passed) for site in sites] == [("North", None), ("South", False)]


@pytest.mark.parametrize("by", ["Time", "Parameter"])
def test_a_row_for_each_quantity(tmp_path, by):
    parts = [
        pd.DataFrame(
            {"Time": SUPPLY.ends, "Meter": meter, "Parameter": name, "Phase": phase, "Value": scale * own}
        ).assign(Unit=unit)
        for meter, scale in (("A", 1), ("B", 0.8))
        for name, unit, values in (
            ("THD current", "%", SUPPLY.current_thd),
            ("Voltage", "V", SUPPLY.rms),
            ("THD voltage", "%", SUPPLY.thd),
            ("Pst", "", SUPPLY.pst),
        )
        for phase, own in zip("123", values.T, strict=True)
    ]
    pd.concat(parts).sort_values(by).to_csv(tmp_path / "a.csv", index=False)
    first, second = sorted(pqdcore.read_trends(tmp_path), key=lambda values: values.station)
    assert_holds(first, SUPPLY, ["rms", "thd", "pst"])
    assert second.rms == pytest.approx(0.8 * SUPPLY.rms)


def test_a_row_for_each_phase():
    parts = [
        pd.DataFrame({"Time": SUPPLY.ends, "Phase": phase, "U avg": mean, "U min": low, "Flag": ""})
        for phase, mean, low in zip("ABC", SUPPLY.rms.T, SUPPLY.low.T, strict=True)
    ]
    parts[1].loc[3, "Flag"] = "X"
    values = read(pd.concat(parts))
    assert_holds(values, SUPPLY, ["rms", "low"])
    assert np.flatnonzero(values.flagged).tolist() == [3]


def test_the_site_file_overrules_the_names(tmp_path):
    columns = three("Kanava {}", SUPPLY.rms) | three("I{}", SUPPLY.amps) | three("THD L{}", SUPPLY.thd)
    columns |= spelt(SUPPLY, "123", "", {"shares": "H{1} L{0}"}) | {"Pst": SUPPLY.unbalance}
    pd.DataFrame({"Time": SUPPLY.starts} | columns).to_csv(tmp_path / "a.csv", index=False)
    site = tmp_path / "site.toml"
    site.write_text("""
        [[site]]
        path = "a.csv"
        nominal = 230
        [site.columns]
        Time = "start"
        "Kanava 1" = "voltage L1"
        "Kanava 2" = "U L2 mean [V]"
        "kanava 3" = "voltage L3 rms"
        "THD L?" = "voltage"
        "H* L?" = "voltage [%]"
        Pst = "unused"
        [[site]]
        path = "b.csv"
    """)
    values = read(tmp_path / "a.csv", site=site)
    assert_holds(values, SUPPLY, ["rms", "amps", "thd", "shares"])
    assert (values.start_time, values.circuit.is_declared) == (SUPPLY.starts[0], True)
    assert values.notes[-1] == 'no recording matches the site file\'s entry for path "b.csv"'


@pytest.mark.parametrize("columns", ['{ U = "voltige" }', "{ U = 1 }", '"U"', '{ U = "" }'])
def test_a_site_file_that_is_not_understood_is_refused(tmp_path, columns):
    (tmp_path / "site.toml").write_text(f"columns = {columns}")
    with pytest.raises(pqdcore.PQDError, match="voltage L1 rms"):
        pqdcore.read_trends(SUPPLY.frame(), site=tmp_path / "site.toml")
