"""Both ends of a line, from their files to the list, the table and the page."""

import csv
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import pqdcore
from pqdcore.io.comtrade import write
from pqdcore.recording import Channel
from two_sources import NAMES, Network

START = datetime(2030, 1, 7, 8)
LINE = """
[[line]]
length_km = 100
z1 = "9.5 + j29.1"
z0 = "97.31 @ 75.235"
ends = [{ station = "North" }, { station = "South" }]
"""


def save(name, station, samples, late=0.0, names=NAMES):
    details = tuple(Channel(own, "A" if "I" in own else "V") for own in names)
    recording = pqdcore.Recording.from_array(samples, 3200, names)
    write(
        replace(recording, details=details, station=station, start_time=START + timedelta(seconds=late)), name
    )


def both_ends(network, late=3 * 3600 + 0.004, site=LINE):
    save("north.cfg", "North", network.recorded())
    save("south.cfg", "South", network.recorded(1), late)
    Path("site.toml").write_text(site)


def listed(run, *options):
    status, out, err = run("analyze", ".", "--site", "site.toml", *options)
    assert status == 0, err
    return " ".join(out.split())


def test_the_list_the_table_and_the_page_give_the_distance(run):
    both_ends(Network(0.3, resistance=10))
    out = listed(run, "--incidents", "incidents.csv", "--html", "page.html")
    for text in out, Path("page.html").read_text(encoding="utf-8"):
        assert "30.0 km from North" in text
        assert "on line North-South, 25." in text
        assert "south.cfg: downstream, 1." in text
        assert "its clock is taken to be 3 h ahead" in text
    assert "08:00:00.199 fault AG, downstream;" in out
    assert "kA; 30.0 km from North; 2 recorders" in out
    assert "Incidents: 1;" in out
    with open("incidents.csv") as file:
        rows = [
            (row["line_end"], round(float(row["distance_km"])), row["distance_method"])
            for row in csv.DictReader(file)
        ]
    assert rows == [("North", 30, "two ends"), ("South", 70, "two ends")]


def test_one_end_is_enough_and_is_stored(run):
    both_ends(Network(0.3))
    report = pqdcore.analyze("south.cfg", site="site.toml")
    (incident,) = pqdcore.Report.from_json(report.to_json()).incidents
    assert (incident.line_end.name, round(incident.location.km), incident.location.method) == (
        "South",
        70,
        "one end",
    )
    assert "if on line North-South: 6" in run("analyze", "south.cfg", "--site", "site.toml")[1]


def test_a_fault_beyond_the_line_is_said_to_be_so(run):
    both_ends(Network(1.05))
    out = listed(run)
    assert ("not on line North-South" in out, "km" in out) == (True, False)


@pytest.mark.parametrize(
    ("offset", "late", "words"), [("+00:20", 1200, "20 min ahead"), ("-0:00:07.5", -7.5, "7.5 s behind")]
)
def test_the_site_file_can_give_a_clocks_offset(run, offset, late, words):
    both_ends(Network(), late)
    assert "Incidents: 2;" in listed(run)
    Path("site.toml").write_text(f'{LINE}[[site]]\nstation = "South"\nclock_offset = "{offset}"')
    out = listed(run)
    assert ("Incidents: 1;" in out, f"its clock is {words}, so its times are corrected" in out) == (
        True,
        True,
    )
    assert pqdcore.analyze("south.cfg", site="site.toml").start_time == START


@pytest.mark.parametrize(
    ("bay", "expected"),
    [
        ("", "its bay is not clear; name it in the site file, from: L1; L2"),
        ("l2", "30.0 km from North"),
        ("L1", None),
    ],
)
def test_a_station_with_two_bays(run, bay, expected):
    samples = Network().recorded()
    names = [*NAMES[:3], *(f"{line} {name}" for line in ("L1", "L2") for name in NAMES[3:])]
    save("north.cfg", "North", np.vstack([samples[:3], -0.3 * samples[3:], samples[3:]]), names=names)
    Path("site.toml").write_text(LINE.replace('"North" }', f'"North", bay = "{bay}" }}'))
    out = listed(run)
    assert expected in out if expected else " km" not in out


def test_a_reversed_end_is_named_and_the_other_one_is_used(run):
    network = Network(0.3, load_degrees=20)
    both_ends(network)
    save("south.cfg", "South", network.recorded(1) * np.c_[[1, 1, 1, -1, -1, -1]])
    out = listed(run)
    assert ("30.0 km from North" in out, "name one end's currents as reversed" in out) == (True, True)


def test_the_ends_of_a_line_join_with_loose_clocks_and_one_name(run):
    both_ends(
        Network(),
        site=LINE.replace('station = "North"', 'path = "north.cfg"').replace(
            'station = "South"', 'path = "south.cfg"'
        ),
    )
    save("south.cfg", "North", Network().recorded(1), 7200.05)
    assert "by two ends" in listed(run)
    both_ends(Network(), 7200.9)
    assert "by two ends" in listed(run)


def test_secondary_values_get_a_remedy(run):
    both_ends(Network(volts=63.5))
    assert "a distance needs primary values; give vt_ratio and ct_ratio" in listed(run)
    Path("site.toml").write_text(f"vt_ratio = 2000\nct_ratio = 2000\n{LINE}")
    assert "30.0 km from North" in listed(run)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[[line]]", "[line]", "double brackets"),
        ("length_km", "length", "'length' is unknown"),
        ("z0 = ", "# ", "lacks z0"),
        ("9.5 + j29.1", "9,5 + j29,1", "z1 is '9,5 + j29,1'"),
        ('{ station = "South" }', '{ bay = "L1" }', "one end or two"),
        ('"9.5 + j29.1"', "[30.6, 71.9]", 'or "30.6 @ 71.9"'),
        ("9.5 + j29.1", "1 + 4.9j", "0.049 ohms a km"),
        ("9.5 + j29.1", "1 + 160j", "1.6 ohms a km"),
        ("length_km", "b1 = 280\nlength_km", "give siemens"),
        ("[[line]]", "clock_offset = 3\n[[line]]", 'as "+03:00"'),
    ],
)
def test_a_wrong_site_file_is_refused(run, old, new, message):
    both_ends(Network(), site=LINE.replace(old, new))
    status, _, err = run("analyze", ".", "--site", "site.toml")
    assert (status > 0, message in err) == (True, True), err


def test_an_end_that_matches_no_recording_is_named(run):
    both_ends(Network(), site=LINE.replace("South", "Suoth"))
    assert 'entry for station "Suoth"' in run("analyze", ".", "--site", "site.toml")[2]


def test_causes_and_order(run):
    save("a.cfg", "North", Network(resistance=30).recorded())
    save("b.cfg", "North", Network(0.05, "ABC").recorded(), 100)
    run("synth", "c.cfg", "--incident", "motor_start")
    Path("site.toml").touch()
    out = listed(
        run, "--cause", "Fault", "--order", "severity", "--incidents", "i.csv", "--html", "page.html"
    )
    assert out.index("b.cfg") < out.index("a.cfg")
    for text in out, Path("page.html").read_text(encoding="utf-8"):
        assert ("motor start" in text, "Incidents of other causes, not listed: 1." in text) == (False, True)
    with open("i.csv") as file:
        assert [Path(row["source"]).name for row in csv.DictReader(file)] == ["b.cfg", "a.cfg"]
    assert "choose from fault, motor_start" in run("analyze", ".", "--cause", "faults")[2]


def test_the_two_ends_of_a_measured_reclose(run, public_data):
    Path("site.toml").write_text(
        "[[line]]\nlength_km = 40.6\nz1 = '4.13+21.05j'\nz0 = '15.13+57.24j'\n"
        'ends = [{station = "SE_APA"}, {station = "SE_SDI"}]'
    )
    out = " ".join(run("analyze", public_data / "records/reclose_end_*", "--site", "site.toml")[1].split())
    assert "then tripped, reclosed; 3.63 kA; 37." in out
    assert ("Incidents: 1;" in out, "3 h ahead" in out) == (True, True)
