"""The commands meet their own results among the recordings."""

from pathlib import Path

import pytest

import pqdcore

LISTS = ("events.csv", "incidents.csv", "none.csv")
VALUES = ("values.csv", "values.parquet")
PASSED_OVER = "passed over as pqdcore's own results"


@pytest.fixture
def results(run):
    run("synth", "a.cfg", "--duration", 1, "--event", "sag,0.5,0.1,0.5")
    run("analyze", "a.cfg", "-o", "events.csv", "--incidents", "incidents.csv")
    run("analyze", "a.cfg", "-o", "reports.jsonl", "--incidents", "none.csv", "--cause", "motor_start")
    for name in VALUES:
        run("measure", "a.cfg", "-o", name)


@pytest.mark.parametrize("command", ["analyze", "measure"])
def test_a_search_passes_over_them_and_says_so(run, results, command):
    status, out, err = run(command, ".", "--json", "--workers", 1)
    assert (status, len(out.splitlines())) == (0, 1)
    assert f"{PASSED_OVER}: events.csv, incidents.csv, none.csv" in err
    assert ("and 2 more" if command == "analyze" else ", ".join(VALUES)) in err


def test_in_python_too(results, caplog):
    assert [type(result) for result in pqdcore.analyze_all(".")] == [pqdcore.Report]
    assert PASSED_OVER in caplog.text
    Path("values.parquet").unlink()
    (values,) = pqdcore.read_trends(".")
    assert f"{PASSED_OVER}: {', '.join(LISTS)}" in values.notes


def test_one_that_is_named_is_refused_for_what_it_is(run, results):
    for name in LISTS:
        for command in ("analyze", "measure"):
            status, _, err = run(command, name, "a.cfg", "--workers", 1)
            assert (status, err.count("that pqdcore wrote"), "pqdcore measure" in err) == (1, 1, False)
        with pytest.raises(pqdcore.PQDError, match="that pqdcore wrote"):
            pqdcore.analyze(name)
    for name in VALUES:
        assert "give it to pqdcore measure" in run("analyze", name)[2]
        assert run("measure", name)[0] == 0


def test_a_folder_with_nothing_else_is_refused(run, results):
    for path in Path().glob("a.*"):
        path.unlink()
    status, _, err = run("analyze", ".", "--workers", 1)
    assert (status, err.count("that pqdcore wrote")) == (1, len(LISTS + VALUES))
