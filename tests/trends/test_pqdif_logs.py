from datetime import timedelta

import numpy as np
import pytest

import pqdcore
from analysers import Supply, assert_holds
from pqdcore.io.pqdif import CHARACTERISTICS, STATISTICS, Tag
from pqdif_writer import INCREMENT, START, VALUES, build, observation, source, stamps, steps

SUPPLY = Supply(rows=288)
GUIDS = {word: guid for guid, word in (CHARACTERISTICS | STATISTICS).items()}


def logs(supply):
    """Each is its characteristic, measured quantity, phase, unit, series and further tags."""
    for at in range(3):
        levels = {"min": supply.low[:, at], "max": supply.high[:, at], "avg": supply.rms[:, at]}
        yield "THD", 2, at + 1, 19, {"avg": supply.current_thd[:, at]}, {}
        yield "RMS", 1, at + 1, 6, levels, {}
        yield "THD", 1, at + 1, 19, {"max": supply.current_thd[:, at], "avg": supply.thd[:, at]}, {}
        yield "Pst", 1, at + 1, 0, {"value": supply.pst[:, at]}, {}
        for order, shares in supply.orders.items():
            place = {Tag.CHANNEL_GROUP: order} if at else {Tag.CHANNEL_FREQUENCY: 50.0 * order}
            yield "harmonic", 1, at + 1, 19, {"avg": shares[:, at]}, place
    yield "unbalance", 2, 13, 19, {"avg": supply.current_unbalance}, {}
    yield "unbalance", 1, 13, 19, {"avg": supply.unbalance}, {}
    yield "frequency", 1, 1, 15, {"avg": supply.hertz}, {}


def pqdif(path, observed, times, method=VALUES, nominal=400.0):
    """`observed` gives the rows of each observation, and `times` its times from its start and its count."""
    definitions = []
    for characteristic, measured, phase, unit, series, _ in logs(SUPPLY):
        common = {Tag.CHARACTERISTIC: GUIDS[characteristic], Tag.UNITS: unit, Tag.NOMINAL_QUANTITY: nominal}
        described = [{Tag.VALUE_TYPE: Tag.TIME_SERIES, Tag.UNITS: 2, Tag.STORAGE_METHOD: method}]
        described += [common | {Tag.VALUE_TYPE: GUIDS[kind], Tag.STORAGE_METHOD: VALUES} for kind in series]
        kind = {Tag.QUANTITY_TYPE: Tag.VALUE_LOG, Tag.QUANTITY_MEASURED: measured, Tag.PHASE: phase}
        definitions.append(
            kind | {Tag.CHANNEL_NAME: f"Ch {len(definitions)}", Tag.SERIES_DEFINITIONS: described}
        )
    records = [source(*definitions), (Tag.SETTINGS, {Tag.NOMINAL_FREQUENCY: 50.0})]
    for rows in observed:
        channels = []
        for index, (*_, series, tags) in enumerate(logs(SUPPLY)):
            stored = [times(600 * rows.start, len(rows)), *(own[rows] for own in series.values())]
            channels.append(
                tags | {Tag.DEFINITION_INDEX: index, Tag.SERIES: [{Tag.VALUES: one} for one in stored]}
            )
        records.append(observation(*channels, start=START + timedelta(seconds=600 * rows.start)))
    path.write_bytes(build(*records, packed=True))
    return path


TIMES = {
    "starts": (lambda _, count: 600.0 * np.arange(count), VALUES),
    "ends": (lambda _, count: 600.0 * np.arange(1, count + 1), VALUES),
    "steps": (lambda _, count: steps((count, 1 / 600)), INCREMENT),
    "stamps": (lambda start, count: stamps(6 * 3600 + start + 600 * np.arange(count)), VALUES),
}


@pytest.mark.parametrize("times", TIMES)
def test_daily_files_are_one_site(tmp_path, times):
    pqdif(tmp_path / "b.pqd", [range(72), range(72, 144)], *TIMES[times])
    pqdif(tmp_path / "a.pqd", [range(144, 288)], *TIMES[times])
    (values,) = pqdcore.read_trends(tmp_path)
    assert_holds(values, SUPPLY, ["rms", "low", "high", "thd", "pst", "unbalance", "hertz", "shares"])
    assert (values.start_time, values.station, values.circuit.is_declared) == (START, "Meter", True)
    assert values.circuit.nominal[0] == pytest.approx(230.9, abs=0.1)


def test_an_observation_for_each_value(tmp_path):
    (values,) = pqdcore.read_trends(
        pqdif(tmp_path / "a.pqd", [range(at, at + 1) for at in range(5)], *TIMES["starts"])
    )
    assert values.rms == pytest.approx(SUPPLY.rms[:5])


def test_a_nominal_that_does_not_fit_is_not_declared(tmp_path):
    (values,) = pqdcore.read_trends(pqdif(tmp_path / "a.pqd", [range(9)], *TIMES["starts"], nominal=11e3))
    assert not values.circuit.is_declared
    assert any("1.1e+04 does not fit" in note for note in values.notes)


def test_the_rms_of_an_event_is_no_trend(tmp_path):
    path = pqdif(tmp_path / "a.pqd", [range(50)], lambda _, count: 0.01 * np.arange(count))
    with pytest.raises(pqdcore.PQDError, match="holds no trends"):
        pqdcore.read_trends(path)


def test_a_file_that_is_cut_short_says_so(tmp_path):
    path = pqdif(tmp_path / "a.pqd", [range(9), range(9, 18)], *TIMES["starts"])
    path.write_bytes(path.read_bytes()[:-50])
    (values,) = pqdcore.read_trends(path)
    assert (len(values), "part of the file is lost" in values.notes[0]) == (9, True)


def test_a_dead_meter_cannot_confirm_the_nominal_that_it_declares(public_data):
    dead, nominal, joined = pqdcore.assess(pqdcore.read_trends(public_data / "trends" / "*.pqd")).notes
    assert "no value of U12, U23, U31 is above 0 V, while the current reaches 6.7 A" in dead
    assert "declares a nominal of 110000 V, but has no voltage" in nominal
    assert joined.startswith("2 files are joined")
