"""Spellings and layouts that differ from the plainest export in one way."""

import numpy as np
import pandas as pd
import pytest

import pqdcore
from analysers import Supply, assert_holds, three
from pqdcore.trends.meanings import meanings_of

SUPPLY = Supply(200)


def read(source, **options):
    (values,) = pqdcore.read_trends(source, **options)
    return values


def saved(tmp_path, columns, supply=SUPPLY):
    frame = pd.DataFrame(columns | three("U L{} [V]", supply.rms))
    frame.to_csv(tmp_path / "a.csv", sep=";", index=False)
    return tmp_path / "a.csv"


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        *((name, "rms A") for name in ("V1 (5 min)", "U L1 avg. 1 min [V]", "U L1 2 min", "U L1 (10m)")),
        *((name, "rms_min A") for name in ("U L1 min 5 min", "Voltage 1 min", "Bus Urms1 min")),
        *((name, "rms AB") for name in ("Voltage 1-2", "V1-V2", "U L1 - L2", "U L1/L2", "Voltage R-Y")),
        *((name, "harmonics A 5") for name in ("U1 H5 %Fund", "U1 H5 [%Unom]", "U1 H5 % of H1")),
        ("V(A-C)", "rms CA"),
        ("V1 RMS½ MAX", "rms_max A"),
        ("V1 Total HD", "thd A"),
        ("THD% U1", "thd A"),
        ("IEC Negative Sequence V Avg(%)", "unbalance"),
        ("Voltage L-N Avg (V)", "rms"),
        *((name, "") for name in ("Urms All AVG", "Pst L1 avg 5 min", "U L1 H 5 min", "THD V NG", "U N")),
    ],
)
def test_a_name(name, meaning):
    found = meanings_of(((name,),), ())[1][0]
    assert " ".join(str(part) for part in (found.quantity, found.phase, found.order) if part) == meaning
    assert found.label in ((), ("bus",))


def test_with_no_phases_the_voltage_to_neutral_is_used():
    frame = pd.DataFrame({"Time": SUPPLY.ends, "Vll avg": SUPPLY.lines[:, 0], "Vln avg": SUPPLY.rms[:, 0]})
    assert read(frame).rms[:, 0] == pytest.approx(SUPPLY.rms[:, 0])


@pytest.mark.parametrize(
    "forms",
    [
        *(
            {"Time": form}
            for form in ("%y-%m-%d %H:%M", "%y/%m/%d %H:%M", "%d/%m/%y %H:%M", "%m/%d/%y %H:%M")
        ),
        *({"Time": form} for form in ("%d/%m/%Y %H.%M.%S", "%Y-%m-%d_%H-%M-%S", "%d/%m/%Y - %H:%M:%S")),
        *({"Time": form} for form in ("%a %d/%m/%Y %H:%M", "%A, %B %d, %Y %I:%M:%S %p", "%H:%M:%S %d/%m/%Y")),
        *({"Time": form} for form in ("'%d.%m.%Y %H:%M:%S'", "%Y. %m. %d. %H:%M", "%d/%m/%Y@%H:%M:%S.000")),
        {"Time": "%Y/%m/%d %H:%M:%S UTC+1"},
        {"Data": "%d.%m.%y", "Ora": "%H.%M.%S"},
        {"Year": "%Y", "Month": "%m", "Day": "%d", "Hour": "%H", "Minute": "%M"},
    ],
    ids=str,
)
def test_a_way_to_write_the_time(forms, tmp_path):
    values = read(saved(tmp_path, {name: SUPPLY.stamps(form) for name, form in forms.items()}))
    assert_holds(values, SUPPLY, ["rms"])
    assert values.start_time.replace(tzinfo=None) == SUPPLY.starts[0]
    assert np.diff(values.column("start")[:, 0]) == pytest.approx(600)


def test_a_date_holds_for_the_empty_cells_below(tmp_path):
    dates = SUPPLY.stamps("%d.%m.%Y")
    times = {"Date": dates.where(~dates.duplicated(), ""), "Time": SUPPLY.stamps("%H:%M")}
    assert_holds(read(saved(tmp_path, times)), SUPPLY, ["rms"])


def test_the_moment_of_a_maximum_is_not_the_clock(tmp_path):
    times = {"Time": SUPPLY.ends, "U L1 max time": SUPPLY.starts + pd.Timedelta(seconds=17.25)}
    assert read(saved(tmp_path, times)).start_time == SUPPLY.starts[0]


def test_units_in_the_cells(tmp_path):
    cells = three("U{}", np.char.mod("%.4f V", SUPPLY.rms)) | three(
        "THD U{}", np.char.mod("%.4f %%", SUPPLY.thd)
    )
    cells["F"] = np.char.mod("%.4f Hz", SUPPLY.hertz)
    pd.DataFrame({"Time": SUPPLY.ends} | cells).to_csv(tmp_path / "a.csv", sep=";", index=False)
    assert_holds(read(tmp_path / "a.csv"), SUPPLY, ["rms", "thd", "hertz"])


@pytest.mark.parametrize(
    ("name", "mark", "other"), [("'E / Ef'", "'E '", ""), ("Flag", "F", ""), ("Flag", "T", "F")]
)
def test_a_flag(name, mark, other, tmp_path):
    flagged = np.arange(200) % 50 == 7
    path = saved(tmp_path, {name: np.where(flagged, mark, other), "Time": SUPPLY.ends})
    assert read(path).flagged.tolist() == flagged.tolist()


@pytest.mark.parametrize(("sheet", "column"), [("Events", "Number"), ("Sheet 2", "Duration [s]")])
def test_a_list_of_events_is_no_site_but_a_trend_named_so_is(sheet, column, tmp_path):
    moments = SUPPLY.starts[0] + pd.to_timedelta([131, 2040, 2900, 9003], "s")
    dips = pd.DataFrame({"Time": moments, column: 0.1} | three("U L{} [V]", np.full((4, 3), 180)))
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        SUPPLY.frame(Duration=600).to_excel(book, sheet_name="Trends and events", index=False)
        dips.to_excel(book, sheet_name=sheet, index=False)
    values = read(tmp_path / "a.xlsx", nominal=230)
    assert_holds(values, SUPPLY, ["rms"])
    assert any(sheet in note and "lists events" in note for note in values.notes)


@pytest.mark.parametrize(
    ("given", "taken"), [(20_000, 20 / 3**0.5), (25_000, 25), (26_000, 26_000), (5300, 5.3)]
)
def test_a_nominal_in_volts_for_values_in_kilovolts(given, taken):
    frame = pd.DataFrame({"Time": SUPPLY.ends} | three("U L{} [kV]", SUPPLY.rms / 20))
    values = read(frame, nominal=given)
    assert values.circuit.nominal[0] == pytest.approx(taken)
    assert any("check --nominal" in note for note in values.notes) == (given == taken)


def test_a_phase_that_never_has_a_voltage_is_named():
    frame = pd.DataFrame({"Time": SUPPLY.ends} | three("U L{} [V]", SUPPLY.rms * [1, 0, 1]))
    notes = [note for note in read(frame, nominal=230).notes if "never has a voltage" in note]
    assert [note.split()[0] for note in notes] == ["UL2"]


def test_minutes_in_the_name_of_the_clock(tmp_path):
    times = {"Date": SUPPLY.stamps("%Y-%m-%d"), "Time h:min:s": SUPPLY.stamps("%H:%M:%S")}
    assert read(saved(tmp_path, times)).start_time == SUPPLY.starts[0]


def test_tables_below_each_other(tmp_path):
    moments = SUPPLY.starts[0] + pd.to_timedelta([131, 2040, 2900, 9003], "s")
    tables = [
        SUPPLY.frame()[:90],
        SUPPLY.frame()[90:],
        pd.DataFrame({"Time": SUPPLY.ends} | three("THD U L{} [%]", SUPPLY.thd)),
        pd.DataFrame({"Start time": moments, "Duration": 0.1, "U L1 [V]": 180.5, "Phase": 1}),
    ]
    (tmp_path / "a.csv").write_text("\n".join(table.to_csv(index=False) for table in tables))
    values = read(tmp_path / "a.csv")
    assert_holds(values, SUPPLY, ["rms", "thd"])
    assert any("from line 407" in note and "lists events" in note for note in values.notes)


@pytest.mark.parametrize("count", [200, 201])
def test_the_most_tables_in_a_file(count, tmp_path):
    rows = [f"{end},230.5,1\n" for end in Supply(3 * count).ends]
    tables = [f"Time,U L1,Note {at}\n" + "".join(rows[at : at + 3]) for at in range(0, len(rows), 3)]
    (tmp_path / "a.csv").write_text("".join(tables))
    if count > 200:
        with pytest.raises(pqdcore.PQDError, match="over 200 tables"):
            read(tmp_path / "a.csv")
    else:
        assert len(read(tmp_path / "a.csv")) == 3 * count


def test_a_voltage_that_is_named_twice_gets_a_note(tmp_path):
    frame = pd.concat([SUPPLY.frame(), SUPPLY.frame()[["U L2 [V]"]] * 1.01], axis=1)
    frame.to_csv(tmp_path / "a.csv", index=False)
    assert any("several columns are named U L2 [V], and" in note for note in read(tmp_path / "a.csv").notes)


def row_for_each_quantity():
    wide = pd.DataFrame({"Time": SUPPLY.ends} | three("U L{} [V]", SUPPLY.rms))
    rows = wide.melt("Time", var_name="Parameter", value_name="Value")
    return rows.sort_values("Time", kind="stable", ignore_index=True)


EXTRA_COLUMNS = {
    "": lambda rows: rows.index,
    "#": lambda rows: rows.index[::-1],
    "id": lambda rows: rows.index,
    "Record": lambda rows: [f"r{row:04}x" for row in rows.index],
    "reading_id": lambda rows: rows.index // 3,
    "tag_id": lambda rows: 101 + rows.index % 3,
    "Day": lambda rows: rows["Time"].dt.day_name(),
    "Comment": lambda rows: np.where(rows.index == 40, "voltage clamp checked", ""),
}


@pytest.mark.parametrize("heading", EXTRA_COLUMNS)
def test_row_numbers_and_remarks_change_no_quantity(heading, tmp_path):
    rows = row_for_each_quantity()
    rows.insert(0, heading, EXTRA_COLUMNS[heading](rows))
    rows.to_csv(tmp_path / "a.csv", index=False)
    values = read(tmp_path / "a.csv")
    np.testing.assert_allclose(values.rms, SUPPLY.rms)
    if heading.strip("#"):
        assert any(note.endswith(f"left out: {heading}") for note in values.notes)


def test_the_column_of_values_needs_a_heading_only_beside_another(tmp_path):
    rows = row_for_each_quantity().rename(columns={"Value": ""})
    rows.to_csv(tmp_path / "a.csv", index=False)
    np.testing.assert_allclose(read(tmp_path / "a.csv").rms, SUPPLY.rms)
    rows.to_csv(tmp_path / "a.csv")
    with pytest.raises(pqdcore.PQDError, match="no heading"):
        read(tmp_path / "a.csv")


def test_one_quantity_may_come_far_more_often_than_the_others():
    times = pd.date_range(end=SUPPLY.ends[-1], periods=60 * len(SUPPLY.ends), freq="10s")
    frequency = pd.DataFrame({"Time": times, "Parameter": "f [Hz]", "Value": 50.01})
    values = read(pd.concat([row_for_each_quantity(), frequency]))
    np.testing.assert_allclose(values.rms, SUPPLY.rms)
    np.testing.assert_allclose(values.frequency, 50.01)


def test_a_quantity_that_follows_another_is_no_remark():
    rows = row_for_each_quantity()
    is_later = rows.index >= len(rows) / 2
    phases = rows["Parameter"].str[2:4]
    values = read(rows.assign(Parameter=np.where(is_later, "Current [A]", "Voltage [V]"), Phase=phases))
    np.testing.assert_allclose(values.rms[:100, :3], SUPPLY.rms[:100])
    assert np.isnan(values.rms[100:, :3]).all()


def test_exports_that_overlap_and_rows_with_only_a_remark_are_one_series():
    wide = pd.DataFrame({"Time": SUPPLY.ends} | three("U L{} [V]", SUPPLY.rms))
    remarks = pd.DataFrame({"Time": SUPPLY.ends[::20], "Text": "door open"})
    frame = pd.concat([wide[:120].assign(Text="first"), wide[90:].assign(Text="second"), remarks])
    np.testing.assert_allclose(read(frame).rms, SUPPLY.rms)
