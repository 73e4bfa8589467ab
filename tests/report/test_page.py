import base64
import hashlib
import json
import re
import sys
import zlib
from dataclasses import replace
from datetime import datetime, timedelta
from html.parser import HTMLParser
from pathlib import Path
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import pytest

import pqdcore
from pqdcore import synth
from pqdcore.cli import main
from pqdcore.event import RapidChange
from pqdcore.recording import StatusChange
from pqdcore.report import Refusal
from pqdcore.report.page import viewer, write_html


class Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()
        self.handle_endtag, self.handle_data = self.tree.end, self.tree.data

    def handle_starttag(self, tag, attrs):
        self.tree.start(tag, dict(attrs))
        if tag in ("meta", "input"):
            self.tree.end(tag)


def parse(path):
    parser = Parser()
    parser.feed(Path(path).read_text(encoding="utf-8"))
    return parser.tree.close()


@pytest.fixture
def page(tmp_path):
    def make(reports, refused=(), assessment=None):
        write_html(reports, tmp_path / "page.html", refused, assessment)
        return parse(tmp_path / "page.html")

    return make


def part(root, name):
    return root.find(f".//*[@id='{name}']")


def text(element):
    return "".join(element.itertext())


def rows(root, name):
    return [[text(cell) for cell in row] for row in part(root, name).iter("tr")]


def points(path):
    return np.array(re.findall(r"([\d.]+),([\d.]+)", path.get("d")), float)


def views(root):
    cases = json.loads(part(root, "incidents").findtext("script"))["cases"]
    return [view for case in cases for view in case["views"]]


def unpacked(waveform):
    planes = np.frombuffer(zlib.decompress(base64.b64decode(waveform["packed"])), np.uint8).reshape(2, -1)
    levels = planes.T.copy().view("<i2").cumsum().reshape(len(waveform["steps"]), -1)
    times = np.concatenate(
        [one["start"] + one["step"] * np.arange(one["count"]) for one in waveform["pieces"]]
    )
    return times, np.where(levels == waveform["missing"], np.nan, levels) * np.c_[waveform["steps"]]


def test_the_command_line_writes_a_page_without_matplotlib(example, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    Path("empty.cfg").touch()
    assert main(["analyze", "example.cfg", "empty.cfg", "--html", "a.html", "--workers", "1"]) == 1
    root = parse("a.html")
    figures = {tile[0].text: tile[1].text for tile in root.find(".//dl")}
    assert [figures[name] for name in ("Recordings", "Events", "Outside ITIC", "Refused")] == [
        "1",
        "5",
        "2",
        "1",
    ]
    head, sag, oscillation, *_ = rows(root, "event-table")
    assert {"Kind": "sag", "Magnitude": "0.550 pu", "ITIC": "inside at a load"}.items() <= set(
        zip(head, sag, strict=True)
    )
    assert oscillation[-1] == ""
    assert rows(root, "refusal-table")[1][0] == "empty.cfg"
    assert "1 pu = 230 V RMS" in text(part(root, "summary"))
    assert rows(root, "sag-table")[3] == ["70 > u ≥ 40", "1", "0", "0", "0", "0"]
    assert rows(root, "swell-table")[1] == ["u ≥ 120", "1", "0", "0"]
    assert "Interruptions, every phase below 5 %: 1" in text(part(root, "sags"))
    assert len(part(root, "worst").findall("figure")) == 5


def test_names_stay_text_and_nothing_is_fetched(page, named, event):
    name = "</script><!--<img src=x onerror=\"f('&lt;')\">"
    report = named([name, "\x1b[2J\u202e\udc80", "母线"], name)
    report = replace(report, events=[*report.events, event(name, channels=(name,))], notes=[name])
    root = page([report], [Refusal("b" + name, name)])
    assert not [
        e for e in root.iter() if e.tag in ("img", "link") or {"src", "onerror", "style"} & set(e.attrib)
    ]
    assert all(link.get("href").startswith("#") for link in root.iter("a"))
    assert rows(root, "refusal-table")[1] == ["b" + name, name]
    assert f"{name}, \\x1b[2J\\u202e\\udc80, 母线" in rows(root, "event-table")[1]
    assert json.loads(part(root, "events").findtext(".//script"))[0]["texts"] == [name]
    assert views(root)[0]["waveform"]["sets"][0]["names"] == [name, "\\x1b[2J\\u202e\\udc80", "母线"]
    assert rows(root, "sarfi-table")[1][0] == rows(root, "month-table")[1][0] == name
    policy = root.find(".//meta[@http-equiv='Content-Security-Policy']").get("content")
    assert policy.startswith("default-src 'none'")
    for code in root.findtext("head/style"), root.findtext("body/script"):
        assert base64.b64encode(hashlib.sha256(code.encode()).digest()).decode() in policy


def test_numbers_sort_as_numbers_and_within_names(page, report, event):
    durations = {"bay 10": 0.9, "bay 9": 10.0, "Bay 100": 2.0}
    root = page([replace(report, source=name, events=[event(duration=d)]) for name, d in durations.items()])
    names, _, lasted, *_ = json.loads(part(root, "events").findtext(".//script"))
    assert names["texts"] == ["bay 9", "bay 10", "Bay 100"]
    assert lasted == {"texts": ["900 ms", "2.00 s", "10.00 s"], "ranks": [0, 2, 1]}


def test_dots_lie_on_their_side_of_the_curve(page, report, event):
    events = [event(magnitude=0.7, duration=0.5), event("swell", 1.3, truncated=True), event("spike")]
    chart = part(page([replace(report, events=events, incidents=[])]), "itic")
    upper, lower = (points(path) for path in chart.findall(".//path[@class='limit']"))
    corner, swell = chart.iter("circle")
    assert [float(corner.get("cx")), float(corner.get("cy"))] == lower[3].tolist()
    assert float(swell.get("cy")) < np.interp(float(swell.get("cx")), *upper.T)
    assert corner.get("stroke") != swell.get("stroke")
    assert (swell.get("fill"), text(chart.find("p"))) == ("#fff", "1 inside the curve1 outside")


def test_a_brief_event_is_seen_close_and_a_long_one_at_its_edges(page):
    made = [synth.Disturbance("spike", 1.0, 0.0005, 0.9, "A"), synth.Disturbance("sag", 2, 8, 0.5, "A")]
    recording = synth.recording(made, duration=11)
    sag, spike = part(page([pqdcore.analyze(recording)]), "worst").iter("figure")
    start, end, _ = (points(chart.findall("path")[-1])[:, 1] for chart in sag.find("div"))
    for edge, ratio in (start, 0.5), (end, 2):
        assert np.ptp(edge[-200:]) / np.ptp(edge[:200]) == pytest.approx(ratio, rel=0.05)
    line, span = points(spike.findall(".//path")[-1]), spike.find(".//rect[@class='span']")
    assert line[abs(np.diff(line[:, 1])).argmax(), 0] == pytest.approx(float(span.get("x")), abs=20)
    assert len(line) < 300


def test_a_trained_models_own_kinds_are_listed_and_drawn(page):
    data = synth.labelled_windows(per_class=30, labels=["normal", "sag"], seed=0)
    labels = np.where(data.labels == "sag", "_<dip>$", "normal")
    model = pqdcore.train(data.windows, labels, fs=6400, frequency=50, method="ambiguity-mlp")
    made = synth.recording([synth.Disturbance("sag", 0.5, 0.1, 0.4)], duration=1)
    root = page([pqdcore.analyze(made, model=model)])
    assert [row[0] for row in rows(root, "kinds")] == ["sag", "_<dip>$"]
    assert len(list(part(root, "itic").iter("circle"))) == 1
    own = part(root, "worst").findall("figure")[1]
    assert text(own).startswith("_<dip>$")
    assert own.find(".//path") is not None


def test_a_vanished_file_costs_only_its_waveforms(page, example):
    report = pqdcore.analyze(example)
    example.with_suffix(".dat").unlink()
    root = page([report])
    assert text(part(root, "worst")).count("could not be read again") == 5
    assert len(rows(root, "event-table")) == 6
    assert all(
        "not be read again" in view["omissions"][0] and view["diagnosed"]["moments"] for view in views(root)
    )


def test_nothing_found_and_nothing_given(page, report):
    assert "No events were found." in text(page([replace(report, events=[])]))
    assert "No recording was analysed." in text(page([]))
    assert rows(page([Refusal("a.cfg", "too short")]), "refusal-table")[1] == ["a.cfg", "too short"]


def test_a_large_archive_keeps_every_event_in_a_light_page(page, report, event, tmp_path):
    sizes = np.random.default_rng(0).uniform(0.1, 0.9, (2000, 5, 2)).tolist()
    root = page(
        replace(report, source=f"site/{n}.cfg", events=[event("sag", *pair) for pair in pairs], incidents=[])
        for n, pairs in enumerate(sizes)
    )
    assert len(rows(root, "event-table")) == 201
    assert len(json.loads(part(root, "events").findtext(".//script"))[0]["ranks"]) == 10_000
    titles = [title.text for title in part(root, "itic").iter("title")]
    assert sum(int(title.split()[0]) if title.endswith("events") else 1 for title in titles) == 10_000
    assert len(part(root, "worst").findall("figure")) == 12
    assert (tmp_path / "page.html").stat().st_size < 2e6


def test_the_verdict_puts_failures_first_and_folds_what_passes(page, logged):
    report = logged(source="<b>", rapid_changes=[RapidChange(12, 0.04, ("Va",), 0.071, 0.065, False)])
    root = page([report], assessment=pqdcore.assess(report))
    _, first, *rest = rows(root, "verdict-table")
    assert [first[0], *first[3:]] == ["Harmonic 11", "4.00 %", "3.5 %", "\N{MINUS SIGN}14 %", "2 %", "Fail"]
    assert [row[-1] for row in rest] == ["Pass"] * 12
    assert len(rows(root, "check-table")) == 1 + 33
    assert "EN 50160:2010, LV \N{EM DASH} indicative: outside the limits" in text(part(root, "verdict"))
    assert rows(root, "change-table")[1] == ["<b>", "12.000", "40 ms", "down", "7.1 %", "6.5 %", "Va"]
    assert "for reference" not in text(part(root, "trends"))
    assert root.find(".//b") is None


def test_without_an_assessment_the_limits_are_for_reference(page, logged, report):
    root = page([report, logged()])
    assert part(root, "verdict") is None
    for name, figures in (("trends", 8), ("harmonics", 2)):
        assert "EN 50160:2010, LV, for reference only" in text(part(root, name))
        assert len(part(root, name).findall("figure")) == figures
    assert part(page([report]), "trends") is None


def test_of_many_circuits_the_worst_are_drawn(page, logged):
    reports = [logged(1, source=name, station=name) for name in "abcdefgh"]
    reports[-1].summaries[0].ten_minutes.column("unbalance")[:] = 0.05**2
    root = page(reports, assessment=pqdcore.assess(reports))
    assert [heading.text[0] for heading in part(root, "trends").iter("h3")] == list("abcdeh")
    assert rows(root, "verdict-table")[1][:2] == ["h", "Unbalance"]


@pytest.mark.parametrize("standard", ["en50160", "ieee519"])
@pytest.mark.parametrize("duration", [0.15, 0.5, 5])
def test_a_short_or_flagged_record_has_a_page(page, standard, duration):
    made = synth.recording([synth.Disturbance("interruption", 0.05, 0.08, 0)], duration=duration)
    report = pqdcore.analyze(made, nominal=230, interval="base")
    root = page([report], assessment=pqdcore.assess(report, standard))
    assert "indicative" in text(part(root, "verdict"))
    assert (part(root, "trends") is None) == (duration < 0.2)


def test_the_page_opens_with_one_row_for_an_incident_on_two_recorders(page, sagged):
    began = datetime(2026, 1, 31, 23, 59)
    later = sagged(0.3, source="c", station="North", start_time=began + timedelta(days=200))
    near, far = (
        sagged(depth, source=name, station=name, start_time=began)
        for depth, name in ((0.4, "North"), (0.8, "b"))
    )
    root = page([later, far, near])
    assert root.find(".//main")[0].get("id") == "incidents"
    first, second = (
        dict(zip(rows(root, "incident-table")[0], row, strict=True))
        for row in rows(root, "incident-table")[1:]
    )
    assert (first["Recorders"], first["At a load"], first["ITIC"]) == (
        "North: 0.40 pu \N{MIDDLE DOT} b: 0.80 pu",
        "0.40 pu",
        "outside at 1 of 2",
    )
    assert (second["Time"][:10], second["SEMI F47"]) == ("2026-08-19", "outside")
    assert {link.get("href") for link in part(root, "timeline").iter("a")} == {"#incident-1", "#incident-2"}
    assert "Apr 2026" in text(part(root, "timeline"))
    assert rows(root, "sarfi-table")[1] == ["North", "2", "2", "2", "2", "0", "2", "2"]
    months = [row[:3] for row in rows(root, "month-table")[1:]]
    assert months == [["North", "2026-01", "1"], ["North", "2026-08", "1"], ["b", "2026-01", "1"]]


def test_an_earth_fault_on_an_isolated_neutral_is_no_threat(page):
    times = np.arange(12_800) / 6400
    volts = 8165 * np.sin(2 * np.pi * (50 * times - np.arange(3)[:, None] / 3))
    volts -= 0.9 * volts[0] * (abs(times - 1) < 0.4)
    report = pqdcore.analyze(volts, fs=6400, channels=["Va", "Vb", "Vc"], nominal=8165 / 2**0.5)
    assert {event.kind for event in report.events if event.inside_itic is False} == {"sag", "swell"}
    root = page([report])
    assert "Outside ITIC0" in text(part(root, "summary"))
    assert part(root, "itic").find(".//circle") is None
    assert {row[-1] for row in rows(root, "event-table")[1:] if row[-1]} == {"inside at a load"}
    assert "outside" not in text(part(root, "worst").find("figure"))
    assert set(rows(root, "sarfi-table")[1][2:]) == {"0"}


def test_the_viewer_has_the_samples_the_status_and_the_trigger(page):
    made = synth.recording([synth.Disturbance("sag", 0.3, 0.1, 0.5)], duration=1)
    status = StatusChange("52A", 0.35, False), StatusChange("52A", 0.6, True)
    report = pqdcore.analyze(replace(made, trigger=0.31, status=status))
    holed = made.samples.copy()
    holed[1, round(0.5 * made.fs)] = np.nan
    (view,) = views(page([replace(report, reopen=lambda: replace(made, source=type(made.source)(holed)))]))
    times, values = unpacked(view["waveform"])
    expected = holed[:, np.rint(times * made.fs).astype(int)]
    np.testing.assert_allclose(values, expected, atol=np.nanmax(holed) / viewer.LEVELS)
    assert np.isnan(values).sum() == 1
    assert view["span"] == pytest.approx([0.2, 0.7], abs=0.01)
    assert view["trigger"] == 0.31
    assert view["status"] == [["52A", True, [0.35, 0.6], True]]


@pytest.mark.parametrize(("seconds", "thinned"), [(1.6, [False]), (20, [False, True, False])])
def test_a_long_incident_is_thinned_only_in_the_middle(page, sagged, seconds, thinned):
    (view,) = views(page([sagged(0.5, seconds)]))
    assert [piece["thinned"] for piece in view["waveform"]["pieces"]] == thinned
    times, _ = unpacked(view["waveform"])
    assert len(times) < 1.01 * viewer.MOST_POINTS
    assert times[[0, -1]] == pytest.approx(view["span"], abs=0.001)


@pytest.mark.parametrize(("limit", "size"), [("MOST_WAVEFORMS", 2), ("MOST_VALUES", 2.5 * 3 * 0.5 * 6400)])
def test_the_gravest_incidents_get_the_samples(page, sagged, monkeypatch, limit, size):
    monkeypatch.setattr(viewer, limit, size)
    root = page([sagged(depth) for depth in (0.8, 0.2, 0.6, 0.4)])
    assert [bool(view["waveform"]) for view in views(root)] == [False, True, False, True]
    assert "the 2 most severe of 4" in text(part(root, "incidents"))


def test_the_viewer_opens_on_a_disturbance_and_not_on_the_distortion_after_it(page, sagged):
    report = sagged(0.5, 0.2)
    (incident,) = report.incidents
    harmonics = replace(incident.events[0], kind="harmonics", duration=0.8)
    elsewhere = replace(incident.events[0], channels=("Other bus",), duration=0.8)
    longer = replace(
        incident, cause="unknown", fault=None, duration=0.8, events=(*incident.events, harmonics, elsewhere)
    )
    (case,) = json.loads(part(page([replace(report, incidents=[longer])]), "incidents").findtext("script"))[
        "cases"
    ]
    assert case["opening"] == pytest.approx([-0.06, 0.26], abs=0.025)


def test_the_gravest_incidents_get_the_status_changes(page, sagged, monkeypatch):
    monkeypatch.setattr(viewer, "MOST_STATUS_CHANGES", 1)
    reports = [sagged(depth, status=(StatusChange("Trip", 0.4, True),)) for depth in (0.8, 0.2)]
    mild, grave = views(page(reports))
    assert (mild["status"], mild["omissions"]) == ([], ["Its status changes did not fit in the page."])
    assert (grave["status"], grave["omissions"]) == ([["Trip", False, [0.4], True]], [])


@pytest.mark.parametrize(("channels", "held"), [(7.5, [3, 3, 1]), (6.5, [3, 3]), (4.5, [3, 1])])
def test_other_channels_get_what_the_diagnoses_leave(page, monkeypatch, channels, held):
    made = synth.recording([synth.Disturbance("sag", 0.3, 0.3, 0.5, "ABC")], duration=1)
    samples = np.vstack([made.samples, np.ones((1, 6400)), 0.1 * made.samples])
    names = ["Va", "Vb", "Vc", "Battery", "Va2", "Vb2", "Vc2"]
    report = pqdcore.analyze(samples, fs=6400, channels=names)
    monkeypatch.setattr(viewer, "MOST_VALUES", channels * 0.5 * 6400)
    (view,) = views(page([report]))
    assert [len(one["names"]) for one in view["waveform"]["sets"]] == held
    omitted = len(names) - sum(held)
    said = [f"Of its other analog channels, {omitted} did not fit in the page."]
    assert view["omissions"] == (said if omitted else [])


@pytest.mark.parametrize(("most", "names"), [(3, ["Early", "Start", "Trip"]), (2, ["Start", "Trip"])])
def test_status_channels_from_outside_the_incident_get_what_is_left(page, sagged, monkeypatch, most, names):
    monkeypatch.setattr(viewer, "MOST_STATUS_CHANGES", most)
    status = tuple(
        StatusChange(name, at, True) for name, at in (("Early", 0.01), ("Start", 0.4), ("Trip", 0.4))
    )
    (view,) = views(page([sagged(0.5, status=status)]))
    assert [name for name, *_ in view["status"]] == names
    assert [name for name, *_, shown in view["status"] if shown] == ["Trip"]
    assert len(view["omissions"]) == 3 - most
