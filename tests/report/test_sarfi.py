from datetime import datetime, timedelta

import pytest

from pqdcore import PQDError
from pqdcore.report import Refusal, severity
from pqdcore.report.sarfi import sarfi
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


def test_refusals_are_passed_over(sagged):
    assert sarfi([Refusal("a.cfg", "damaged"), sagged(0.8)])["SARFI-90"] == 1
