"""A site file gives a stream what it gives a recording: options, wiring, ratios and lines."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

import pqdcore
from pqdcore import PQDError, Recording, synth

MADE = synth.incident("fault", seed=9, frequency=50)
SECONDARY = MADE.samples / np.repeat([[200], [120]], 3, axis=0)
NOMINAL = MADE.nominal / 200
LINE = """
    [[line]]
    length_km = 4
    z1 = "0.41 + 1.40j"
    z0 = "1.52 + 5.18j"
    ends = [{ station = "North" }]
"""
RATIOS = "vt_ratio = 200\nct_ratio = 120\n"


@pytest.fixture
def site(tmp_path):
    def write(text):
        (tmp_path / "site.toml").write_text(text)
        return tmp_path / "site.toml"

    return write


def streamed(samples, **options):
    stream = pqdcore.Stream(MADE.fs, incidents=True, **options)
    incidents = []
    for chunk in np.array_split(samples, 7, axis=1):
        stream.push(chunk)
        incidents += stream.take_incidents()
        stream = pickle.loads(pickle.dumps(stream))
    stream.flush()
    return stream, incidents + stream.take_incidents()


@pytest.mark.parametrize("given", [{}, {"frequency": 50, "nominal": NOMINAL}])
def test_secondary_values_give_amperes_and_a_distance(site, given):
    options = {"channels": MADE.channels, "site": site(RATIOS + LINE), "station": "North"}
    stream, (incident,) = streamed(SECONDARY, **options, **given)
    assert (incident.fault.current, incident.fault.current_unit) == (pytest.approx(5610, rel=0.01), "A")
    assert incident.location.km == pytest.approx(1.2, abs=0.05)
    assert stream.notes == []


def test_stated_wiring_gives_the_incidents_of_the_recording(site):
    path = site(f"""
        frequency = 50
        [[site]]
        station = "North"
        nominal = {NOMINAL}
        reversed = [1, "ch5"]
        [[site.circuit]]
        voltages = [3, 1, 2]
        phases = "BCA"
        vt_ratio = 200
        [[site.bay]]
        name = "Feeder"
        currents = [4, 5, 6]
        ct_ratio = 120
        [[site.bay]]
        name = "Feeder"
        currents = [7, 8, 9]
        ct_ratio = 60
        {LINE}""")
    samples = np.vstack([SECONDARY[[2, 0, 1]], 0.75 * SECONDARY[3:], 0.5 * SECONDARY[3:]])
    samples[[0, 4]] *= -1
    report = pqdcore.analyze(replace(Recording.from_array(samples, MADE.fs), station="North"), site=path)
    _, incidents = streamed(samples, site=path, station="North")
    assert incidents == report.incidents
    assert (incidents[0].phases, incidents[0].bay) == ("AG", "Feeder")
    assert incidents[0].location.km == pytest.approx(1.2, abs=0.05)


def test_the_files_channels_choose_among_the_streams_and_the_caller_overrides_it(site):
    path = site('channels = ["Vb"]\nnominal = 100\nfrequency = 60')
    stream = pqdcore.Stream(6400, 50, channels=["Va", "Vb"], site=path)
    assert (stream.channels, stream.nominal, stream.frequency) == (("Va", "Vb"), {"Vb": 100}, 50)


@pytest.mark.parametrize(
    ("text", "station", "notes"),
    [
        ("", "", ["the currents have no unit"]),
        ("ct_ratio = 120\n" + LINE, "North", ["a distance needs primary values"]),
        (RATIOS + LINE, "Nord", ["no entry of the site file is for the station 'Nord'"]),
    ],
)
def test_a_note_says_why_there_is_no_distance(site, text, station, notes):
    twice = np.hstack([SECONDARY, SECONDARY])
    stream, incidents = streamed(twice, channels=MADE.channels, site=site(text), station=station)
    assert {incident.location for incident in incidents} == {None}
    for found, wanted in zip(stream.notes, notes, strict=True):
        assert found.startswith(wanted)
        assert wanted in str(stream)


def test_what_does_not_fit_is_refused_at_once(site):
    with pytest.raises(PQDError, match="wiring does not fit"):
        pqdcore.Stream(6400, channels=["Va"], site=site('reversed = ["Ia"]'))
    with pytest.raises(PQDError, match="a cycle at 4000 Hz"):
        pqdcore.Stream(6400, site=site("frequency = 4000"))
    with pytest.raises(PQDError, match="station is 7"):
        pqdcore.Stream(6400, station=7)


def test_a_group_gives_its_distance_as_json(site):
    recording = replace(MADE.recording(), station="North")
    (group,) = pqdcore.group_incidents([pqdcore.analyze(recording, site=site(LINE))])
    sent = json.loads(json.dumps(group.to_dict(), allow_nan=False))
    assert sent["place"] == sent["places"][0]
    assert sent["place"]["location"] == vars(group.place.location)
    assert sent["place"]["end"]["names"] == ["North"]
    assert sent["incidents"][sent["clearest"]] == group.clearest.to_dict()
    assert "1.2 km from North" in str(group)
