from dataclasses import replace
from datetime import UTC, timedelta, timezone

import pytest

from incident_samples import FAULT, NOON, incident, report
from pqdcore import PQDError, Refusal, group_incidents


def sources(*reports, **options):
    return ["".join(group.sources) for group in group_incidents(reports, **options)]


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


def late(source, hours, *incidents, **options):
    return report(source, *incidents, clock=NOON + timedelta(hours=hours), **options)


@pytest.mark.parametrize(
    ("hours", "other", "is_joined"),
    [
        (3, incident(1.09), True),
        (-14, incident(1, phases="CA"), True),
        (15, incident(1), False),
        (3, incident(1.11), False),
        (2.5, incident(1), False),
        (3, incident(1, phases="AG"), False),
        (3, incident(1, phases=None), False),
        (3, incident(1, cause="switching", fault=None), False),
    ],
)
def test_clocks_may_differ_by_whole_hours_if_the_faults_agree(hours, other, is_joined):
    groups = group_incidents([report("a", 1), late("b", hours, other)])
    assert (len(groups) == 1) == is_joined
    if is_joined:
        assert sorted(groups[0].offsets) == [0, 3600 * abs(hours)]
        assert groups[0].time == NOON + timedelta(hours=min(hours, 0), seconds=1)


def test_one_recorders_faults_an_hour_apart_are_two():
    assert sources(report("a", 1, station="North"), late("b", 1, 1, station="North")) == ["a", "b"]
    assert sources(report("a", 1, 3601)) == ["a", "a"]


def test_an_offset_holds_for_all_that_a_clock_saw():
    switching = incident(5, cause="switching", phases=None, fault=None)
    reports = (
        report("a", 1, switching),
        late("b", 1, 1.01, switching),
        late("c", 1, switching),
        late("d", 3, 1.02),
    )
    groups = group_incidents(reports)
    assert [dict(zip(group.sources, group.offsets, strict=True)) for group in groups] == [
        {"a": 0, "b": 3600, "d": 10_800},
        {"a": 0, "b": 3600, "c": 3600},
    ]


def test_the_fullest_story_need_not_be_the_clearest_views():
    failed = incident(1.01, direction=None, fault=replace(FAULT, sequence=("tripped", "reclosed", "tripped")))
    (group,) = group_incidents([report("a", 1), report("b", failed)])
    assert (group.clearest.start, group.fullest.start) == (1, 1.01)
