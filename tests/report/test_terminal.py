import io
import re
from dataclasses import replace

import pytest
from rich.cells import cell_len

from incident_samples import FAULT, incident, report
from pqdcore import analyze, synth
from pqdcore.recording import StatusChange
from pqdcore.report.page import write_html
from pqdcore.report.severity import MOST_MINOR_SWITCHINGS
from pqdcore.report.terminal import show_incidents
from pqdcore.report.wording import headline, protection


def shown(*reports, **options):
    show_incidents(reports, file := io.StringIO(), **options)
    return file.getvalue().splitlines()


def test_the_terminal_has_a_line_for_each_group_under_its_date():
    lines = shown(report("a", 1, 86400), report("b", 1.01), report("c", 2, clock=None))
    assert lines[:4] == [
        "2030-01-07",
        f"12:00:01.000  {headline(incident())}; 2",
        " " * 14 + "recorders",
        " " * 14 + "a: downstream, 900 A, 0.55 pu, tripped",
    ]
    assert (lines[5], lines[8], lines[9][:19]) == ("2030-01-08", "c", "     2.000 s  fault")


def test_a_fault_has_a_line_for_the_protection_engineer():
    times = {"onset": 1, "relay_time": 0.02, "breaker_time": 0.038, "dead_time": 1.2}
    fault = replace(FAULT, current=9614, current_unit="A", poles="A", **times)
    assert protection(incident(fault=fault, bay="North", loads={"North": (1, 0), "South": (1, 1)})) == (
        "fault current 9.61 kA in North; cleared in 58 ms (relay 20 ms, breaker 38 ms); pole A opened; "
        "dead time 1.20 s"
    )
    assert protection(incident(fault=replace(FAULT, current=None, poles="ABC"))) == "all poles opened"


@pytest.mark.parametrize("count", [MOST_MINOR_SWITCHINGS, MOST_MINOR_SWITCHINGS + 1])
def test_many_minor_switchings_are_only_counted(count, tmp_path):
    switchings = [incident(start, cause="switching", fault=None, evidence="minor") for start in range(count)]
    made = report("a", *switchings, incident(9, cause="switching", fault=None, trigger=9))
    write_html([made], tmp_path / "page.html")
    for text in "".join(shown(made)), (tmp_path / "page.html").read_text(encoding="utf-8"):
        assert "because" in text
        assert (f"Minor switchings, not listed: {count}." in text) == (count > MOST_MINOR_SWITCHINGS)
        assert (": minor" in text or ">minor<" in text) == (count <= MOST_MINOR_SWITCHINGS)


def test_evidence_is_for_one_recording_or_on_request():
    one, two = report("a", 1), report("b", 9)
    cases = shown(one), shown(one, two), shown(one, two, evidence=True)
    assert ["Evidence: because" in "".join(lines) for lines in cases] == [True, False, True]


def test_long_names_stay_text_within_the_width():
    status = (StatusChange("[red]\x1b[2J" + "\u8df3" * 90, 1, True),)
    lines = shown(report("\x07" + "a" * 150, incident(status=status)), report("b", 1))
    text = "".join(lines)
    assert (max(map(cell_len, lines)), r"[red]\x1b[2J" in text, text.isprintable()) == (100, True, True)


def disturbed(*disturbance):
    return analyze(synth.recording([synth.Disturbance(*disturbance)], duration=1), nominal=230)


@pytest.mark.parametrize(
    "disturbance", [("sag", 0.5, 0.5, 0.6, "A"), ("interruption", 0.5, 0.5, 0.02, "ABC")]
)
def test_a_duration_that_the_record_cut_short_says_so(disturbance, tmp_path):
    found = disturbed(*disturbance)
    assert " pu for over " in headline(found.incidents[0])
    write_html([found], page := tmp_path / "page.html")
    table = page.read_text(encoding="utf-8").partition("<h2>Summary")[0]
    assert re.search(r'(">|&gt;|\\u003e)\d+ ms', table)


def test_an_outage_lasts_as_long_as_its_event():
    (one,) = disturbed("interruption", 0.3, 0.4, 0.02, "ABC").incidents
    assert f"pu for {1000 * one.events[0].duration:.0f} ms" in headline(one)


def test_long_times_are_in_hours_and_tables_have_no_padding():
    found = disturbed("harmonics", 0.2, 0.6, 0.1, "ABC")
    lines = shown(replace(found, duration=604_800, events=[replace(found.events[0], duration=7200)]))
    assert "168.0 h at" in "".join(lines)
    assert " 2.0 h " in lines[-1]
    assert lines == [line.rstrip() for line in lines]


def test_a_joined_entry_has_each_end_and_the_fullest_story():
    story = replace(
        FAULT, current=400.0, sequence=("tripped", "reclosed", "tripped"), poles="ABC", dead_time=1.5
    )
    lines = shown(report("a", 1), report("b", incident(1.01, fault=story)))
    text = " ".join(" ".join(lines).split())
    assert "58 ms, then tripped, reclosed, tripped; 900 A;" in text
    assert "a: downstream, 900 A, 0.55 pu, tripped b: downstream, 400 A," in text
    assert "dead time 1.50 s" in text


def test_many_stations_take_few_lines():
    lines = shown(*(report(name, 1) for name in "abcdef"))
    assert [line.split()[0] for line in lines[3:8]] == ["a:", "b:", "c:", "d:", "also"]


@pytest.mark.parametrize(("count", "evidence", "printed"), [(2, False, 2), (3, False, 1), (3, True, 3)])
def test_a_note_that_many_recordings_share_is_printed_once(count, evidence, printed):
    reports = [
        replace(report(str(n)), notes=[f"{n + 5} values are missing", "no clock"]) for n in range(count)
    ]
    text = "\n".join(shown(*reports, evidence=evidence))
    assert (text.count("values are missing"), text.count("no clock")) == (printed, 2 if count == 2 else 1)
    assert ("Note on 3 recordings, such as 0: no clock" in text) == (count == 3)
