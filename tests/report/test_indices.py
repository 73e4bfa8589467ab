from dataclasses import replace
from datetime import datetime, timedelta

import pytest

from pqdcore import PQDError
from pqdcore.report import severity, swell_table
from pqdcore.report.sarfi import indices, sarfi
from pqdcore.standards import itic


@pytest.mark.parametrize(
    ("level", "seconds", "names"),
    [
        (0.88, 0.1, "90"),
        (0.72, 0.1, "90"),
        (0.68, 0.1, "90 70 ITIC"),
        (0.52, 0.3, "90 70 ITIC SEMI"),
        (0.48, 0.1, "90 70 50 ITIC SEMI"),
        (0.12, 0.1, "90 70 50 ITIC SEMI"),
        (0.08, 0.1, "90 70 50 10 ITIC SEMI"),
        (1.15, 0.1, ""),
        (1.15, 0.7, "ITIC"),
    ],
)
def test_each_index_and_the_dot_agree_with_the_curves(sagged, level, seconds, names):
    report = sagged(level, seconds)
    assert [name.removeprefix("SARFI-") for name, count in sarfi([report]).items() if count] == names.split()
    point = severity.itic_point(report.incidents[0])
    assert point == pytest.approx((seconds, level), abs=0.025)
    assert itic.inside(point.level, point.seconds) == ("ITIC" not in names)


@pytest.mark.parametrize(("seconds", "count"), [(60, 6), (60.1, 0)])
def test_an_outage_is_no_sag(sagged, seconds, count):
    seen = sagged(0.05).incidents[0].exposure
    assert len(indices(replace(seen, seconds_below=(seconds,) * 100))) == count


@pytest.mark.parametrize(
    ("apart", "stations", "count"), [(59.9, "aa", 1), (60.1, "aa", 2), (0, "ab", 2), (0, ["", ""], 2)]
)
def test_sags_at_one_site_within_a_minute_count_once_at_their_worst(sagged, apart, stations, count):
    began = datetime(2026, 3, 2)
    reports = [
        sagged(0.8, station=stations[0], start_time=began),
        sagged(0.4, station=stations[1], start_time=began + timedelta(seconds=apart)),
    ]
    assert [sarfi(reports)[name] for name in ("SARFI-90", "SARFI-50")] == [count, 1]
    assert sarfi(reports, within=0)["SARFI-90"] == 2


def test_a_negative_span_is_refused():
    with pytest.raises(PQDError, match="0 seconds or more"):
        sarfi([], within=-1)


@pytest.mark.parametrize(
    ("magnitude", "duration", "place"),
    [
        (1.2, 0.50004, ("u ≥ 120", "10 to 500 ms")),
        (1.199, 0.00998, ("120 > u > 110", "10 to 500 ms")),
        (1.101, 0.51, ("120 > u > 110", "to 5 s")),
        (1.7, 60, ("u ≥ 120", "to 60 s")),
        (1.3, 0.0083, "Swells shorter than 10 ms"),
        (1.3, 61, "Swells longer than 60 s"),
        (1.08, 1, "Swells below 110 %"),
    ],
)
def test_each_swell_has_one_place(event, magnitude, duration, place):
    swells = swell_table.swells([event("swell", magnitude, duration), event("sag")])
    assert [swell_table.place(swell) for swell in swells] == [place]


@pytest.mark.parametrize(("highest", "inside"), [(1.104, True), (1.11, False)])
def test_a_long_swell_beside_a_deep_sag_goes_by_the_lines(sagged, event, highest, inside):
    report, swell = sagged(0.4), event("swell", 1.9, 1.0)
    (incident,) = report.incidents
    incident = replace(incident, events=(swell,), exposure=replace(incident.exposure, highest=highest))
    judged = severity.judged_at_load(replace(report, events=[swell], incidents=[incident]))
    assert judged.events[0].inside_itic == inside
