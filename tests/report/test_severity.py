from dataclasses import replace

import pytest

from pqdcore.report import severity


@pytest.mark.parametrize(("highest", "inside"), [(1.104, True), (1.11, False)])
def test_a_long_swell_beside_a_deep_sag_goes_by_the_lines(sagged, event, highest, inside):
    report, swell = sagged(0.4), event("swell", 1.9, 1.0)
    (incident,) = report.incidents
    incident = replace(incident, events=(swell,), exposure=replace(incident.exposure, highest=highest))
    judged = severity.judged_at_load(replace(report, events=[swell], incidents=[incident]))
    assert judged.events[0].inside_itic == inside


def test_every_kind_has_its_turn_among_the_worst(report, event):
    mild, deep, long = (
        event(magnitude=0.85, duration=5),
        event(magnitude=0.3),
        event(magnitude=0.3, duration=1),
    )
    spike, own = event("spike"), event("arc")
    chosen = severity.worst_events([replace(report, events=[own, mild, deep, spike, long])], 4)
    assert [found for _, found in chosen] == [long, spike, own, deep]
