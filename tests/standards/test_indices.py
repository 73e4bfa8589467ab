from dataclasses import replace

import pytest

from incident_samples import exposure
from pqdcore import Event
from pqdcore.report import swell_table
from pqdcore.standards.indices import sag_table, sarfi_indices


def event(kind, magnitude=0.5, duration=0.1):
    return Event(kind, 0.5, duration, ("Va",), magnitude, False, "", {"Va": magnitude}, inside_itic=False)


@pytest.mark.parametrize(
    ("kind", "magnitude", "duration", "place"),
    [
        ("sag", 0.8, 0.20004, ("90 > u ≥ 80", "10 to 200 ms")),
        ("sag", 0.8999, 0.00998, ("90 > u ≥ 80", "10 to 200 ms")),
        ("sag", 0.799, 0.21, ("80 > u ≥ 70", "to 500 ms")),
        ("sag", 0.4, 1.0, ("70 > u ≥ 40", "to 1 s")),
        ("sag", 0.0, 60, ("5 > u", "to 60 s")),
        ("interruption", 0.07, 2, ("40 > u ≥ 5", "to 5 s")),
        ("interruption", 0.01, 2, "Interruptions, every phase below 5 %"),
        ("sag", 0.5, 0.0083, "Sags shorter than 10 ms"),
        ("sag", 0.5, 61, "Sags longer than 60 s"),
        ("sag", 0.93, 1, "Sags with a residual above 90 %"),
    ],
)
def test_each_sag_has_one_place(kind, magnitude, duration, place):
    dips = sag_table.dips([event(kind, magnitude, duration), event("swell", 1.2)])
    assert [sag_table.place(dip) for dip in dips] == [place]


@pytest.mark.parametrize(("seconds", "count"), [(60, 6), (60.1, 0)])
def test_an_outage_is_no_sag(seconds, count):
    assert len(sarfi_indices(replace(exposure(0.05), seconds_below=(seconds,) * 100))) == count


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
def test_each_swell_has_one_place(magnitude, duration, place):
    swells = swell_table.swells([event("swell", magnitude, duration), event("sag")])
    assert [swell_table.place(swell) for swell in swells] == [place]
