from dataclasses import replace

import pytest

from incident_samples import incident
from pqdcore.diagnose.status import MAX_CHANGES, with_status
from pqdcore.recording import Recording, StatusChange


def noted(starts, times=(), trigger=None):
    status = [StatusChange("52A", time, True) for time in times]
    recording = replace(Recording.from_array([0.0, 1.0], 1), status=status, trigger=trigger)
    return with_status([incident(start) for start in starts], recording)


def times_of(incidents):
    return [[change.start for change in one.status] for one in incidents]


def test_changes_count_from_just_before_to_a_few_seconds_after():
    assert times_of(noted([1], [0.79, 0.81, 6.09, 6.11])) == [[0.81, 6.09]]


def test_a_change_goes_to_one_incident_and_never_past_the_next():
    assert times_of(noted([1, 2], [1.79, 1.81, 2.5])) == [[1.79], [1.81, 2.5]]
    assert times_of(noted([1, 1.15], [1.09, 1.11])) == [[1.09], [1.11]]


@pytest.mark.parametrize("count", [MAX_CHANGES, MAX_CHANGES + 1])
def test_chatter_is_cut_off(count):
    assert len(noted([1], [1.0] * count)[0].status) == MAX_CHANGES


def test_the_trigger_goes_to_its_incident_unless_it_is_the_first_sample():
    assert [one.trigger for one in noted([1, 2], trigger=2.01)] == [None, 2.01]
    assert noted([0.1], trigger=0.0)[0].trigger is None
