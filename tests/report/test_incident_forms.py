import io
import re
from dataclasses import replace
from datetime import UTC, timedelta, timezone

import pytest
from rich.cells import cell_len

from incident_samples import FAULT, NOON, exposure, incident, report
from pqdcore import Event, PQDError, Refusal, analyze, group_incidents, synth
from pqdcore.recording import StatusChange
from pqdcore.report.page import write_html
from pqdcore.report.terminal import show_incidents
from pqdcore.report.wording import headline, signals


def sources(*reports, **options):
    return ["".join(group.sources) for group in group_incidents(reports, **options)]


def shown(*reports, **options):
    show_incidents(reports, file := io.StringIO(), **options)
    return file.getvalue().splitlines()


def test_clocks_may_differ_by_the_tolerance():
    assert sources(report("a", 1), report("b", 1.99), Refusal("c", "bad")) == ["ab"]
    assert sources(report("a", 1), report("b", 2.01)) == ["a", "b"]
    assert sources(report("a", 1), report("b", 1.05), tolerance=0.04) == ["a", "b"]
    assert sources(report("a", 1), report("b", 1.8), report("c", 2.6)) == ["ab", "c"]
    with pytest.raises(PQDError, match="tolerance"):
        group_incidents([], tolerance=-1)


def test_a_steady_offset_pairs_each_fault_with_its_own():
    assert sources(report("a", 1, 2.125), report("b", 1.805, 2.93)) == ["ab", "ab"]


@pytest.mark.parametrize(("early", "expected"), [(0.09, ["a", "ba"]), (0.11, ["ab", "a"])])
def test_synchronised_recorders_are_joined_first(early, expected):
    assert sources(report("a", 1, 1.5), report("b", 1.5 - early)) == expected


def test_incidents_of_one_recorder_stay_apart():
    assert sources(report("a", 1, 1.01)) == ["a", "a"]
    assert sources(report("a#1", 1), report("a#2", 1.01)) == ["a#1", "a#2"]
    assert sources(report("a", 1, station="North"), report("b", 1.3, station="North")) == ["a", "b"]
    assert sources(report("a", 1, station="North"), report("b", 1.01, station="North")) == ["ab"]


def test_zones_and_missing_clocks():
    east = NOON.replace(tzinfo=timezone(timedelta(hours=2)))
    clocks = {"n": None, "m": None, "a": NOON, "b": east, "c": east.astimezone(UTC)}
    assert sources(*(report(name, 1, clock=clock) for name, clock in clocks.items())) == ["abc", "n", "m"]


def test_a_group_has_the_earliest_time_and_the_clearest_view():
    (group,) = group_incidents([report("a", 1.02), report("b", incident(1, direction=None))])
    assert (group.time, group.clearest.start) == (NOON + timedelta(seconds=1), 1.02)


def test_headlines():
    assert headline(incident()) == "fault CAG, downstream; 0.55 pu for 58 ms, then tripped; outside SEMI F47"
    motor = incident(cause="motor_start", phases=None, fault=None, duration=2.5, exposure=exposure(0.85))
    assert headline(motor) == "motor start, downstream; 0.85 pu for 2.50 s"
    assert headline(replace(motor, exposure=exposure(1, 1.2))).endswith("; 1.20 pu for 2.50 s")
    assert headline(replace(motor, exposure=exposure(0.95))).endswith("; no sag or swell at a load")
    event = Event("spike", 1, 0.001, ("Va",), 0.6, False, "impulsive", (0.6,))
    spike = replace(motor, exposure=exposure(1), events=(event,))
    assert headline(spike).endswith("; transient of 0.60 pu")


@pytest.mark.parametrize(
    ("lowest", "highest", "earth", "said"),
    [(0.9, 1.1, True, True), (0.89, 1, True, False), (1, 1.11, True, False), (1, 1, False, False)],
)
def test_an_earth_fault_that_loads_did_not_see_says_so(lowest, highest, earth, said):
    made = incident(fault=replace(FAULT, earth=earth), exposure=exposure(lowest, highest))
    assert ("line voltages normal" in headline(made)) == said


def test_signals_prefer_trips_and_breakers():
    names = {"X": 0.99, "Y": 1.01, "TRIP": 1.02, "52A": 2.5}
    status = tuple(StatusChange(name, start, name != "52A") for name, start in names.items())
    assert signals(incident(status=status[:3])) == "X on -10 ms, Y on +10 ms, TRIP on +20 ms"
    assert signals(incident(status=status, trigger=1.004)) == (
        "X on -10 ms, trigger +4 ms, TRIP on +20 ms, 52A off +1.50 s and 1 more"
    )


def test_the_terminal_has_a_line_for_each_group_under_its_date():
    lines = shown(report("a", 1, 86400), report("b", 1.01), report("c", 2, clock=None))
    assert lines[:3] == [
        "2030-01-07",
        f"12:00:01.000  {headline(incident())}; 2 recorders",
        " " * 14 + "a, b",
    ]
    assert (lines[3], lines[6], lines[7][:19]) == ("2030-01-08", "c", "     2.000 s  fault")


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
