import csv
import io
import json
import math
from types import SimpleNamespace

import pytest
from rich.console import Console

from incident_samples import incident
from incident_samples import report as made_up
from pqdcore.report import tables
from pqdcore.report.page.markup import to_html
from pqdcore.report.tables import CHECK_COLUMNS, Column, ReportTable, text_rows
from pqdcore.report.terminal import to_terminal
from pqdcore.standards.judging import Check


def test_a_value_that_fails_does_not_read_as_its_limit():
    checks = [Check("THD", 0.080003, 0.08, "", "Va"), Check("flicker Plt", 0.5, 1, "", "Va")]
    failing, passing = text_rows(checks, CHECK_COLUMNS)
    assert failing[3:5] == ("8.0003 %", "8 %")
    assert passing[3:] == ("0.50", "1", "+50 %", "0 %", "Pass")


ROWS = [SimpleNamespace(name="=bay 10\x1b", size=0.9), SimpleNamespace(name="=bay 9", size=math.nan)]
COLUMNS = (
    Column("name", "name"),
    Column("size", "size", lambda row: f"{100 * row.size:.0f} %", "Size", "number", dtype="float64"),
)


def test_one_list_of_columns_serves_every_form():
    table = ReportTable(lambda _: ROWS, COLUMNS)
    assert (
        table.csv_heading() + table.csv_rows(table.rows(None))
        == "name,size\r\n'=bay 10\\x1b,0.9\r\n'=bay 9,nan\r\n"
    )
    frame = table.to_dataframe([None])
    assert (frame["name"][0], frame["size"][0], frame["size"].dtype) == ("=bay 10\x1b", 0.9, "float64")

    Console(file=(out := io.StringIO()), width=80).print(to_terminal(ROWS, COLUMNS, show_edge=False))
    heading, _, first, _ = map(str.split, out.getvalue().splitlines())
    assert (heading, first) == (["name", "Size"], ["=bay", "10\\x1b", "90", "%"])

    page = to_html("table", ROWS, COLUMNS)
    assert [cell.text for cell in page.find(".//tbody/tr")] == ["=bay 10\\x1b", "90 %"]
    assert [column["ranks"] for column in json.loads(page.findtext("script"))] == [[1, 0], [1, 0]]


@pytest.mark.parametrize("table", [tables.EVENT_TABLE, tables.INCIDENT_TABLE])
def test_a_dataframe_has_the_cells_of_the_csv_and_keeps_its_types_when_empty(report, table):
    frame = table.to_dataframe([report])
    rows = list(csv.DictReader(io.StringIO(table.csv_heading() + table.csv_rows(table.rows(report)))))
    assert len(rows) == len(frame) > 1
    for name in frame:
        cells = [str(cell) for cell in frame[name].astype(object).where(frame[name].notna(), "")]
        assert cells == [row[name] for row in rows], name
    assert table.to_dataframe([]).dtypes.drop("time").equals(frame.dtypes.drop("time"))


def test_another_cause_has_no_cells_of_a_fault():
    frame = (
        made_up("a", 1, incident(2, cause="switching", fault=None))
        .incidents_dataframe()
        .filter(like="fault_")
    )
    assert frame.iloc[0].tolist()[:5] == [0.55, 0.058, 900, True, "tripped"]
    assert frame.iloc[1].isna().all()
