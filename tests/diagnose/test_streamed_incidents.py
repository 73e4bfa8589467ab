import contextlib
import json
import pickle
import sys
from collections import Counter

import numpy as np
import pytest

import pqdcore
from feeder import ABC, FS, HEALTHY, NAMES, UNITS, drawing, earth_fault, incidents, record, verdict
from pqdcore.event import RMS_KINDS
from waves import oscillation


@pytest.fixture(scope="module")
def day():
    """A cleared fault, a reclosing, two oscillations and a fault in the currents alone."""
    reclosing = (4, 4.1, earth_fault(1)), (4.1, 5, np.zeros(6))
    x = record(12, (2, 2.1, earth_fault()), *reclosing, (10, 10.2, earth_fault(2, size=4)))
    for row, start in enumerate([8.005, 8.15]):
        x[row] += 325 * oscillation(np.arange(x.shape[1]) / FS, start)
    return x, incidents(x)


@pytest.mark.parametrize("nominal", [230, None])
@pytest.mark.parametrize("chunk", [61, 1000, 50_000])
def test_any_chunking_gives_the_incidents_of_the_whole_record(day, chunk, nominal):
    (x, whole), found = day, []
    stream = pqdcore.Stream(FS, 50, nominal, channels=NAMES, incidents=True)
    for first in range(0, x.shape[1], chunk):
        stream.push(x[:, first : first + chunk])
        found += stream.take_incidents()
    stream.flush()
    found += stream.take_incidents()
    assert [one.phases for one in whole] == ["AG", "BG", None, "CG"]
    assert whole[1].fault.sequence == ("tripped", "reclosed")
    for one, other in zip(found, whole, strict=True):
        assert (verdict(one), len(one.events)) == (verdict(other), len(other.events))
        assert (one.start, one.end) == pytest.approx((other.start, other.end), abs=1e-3)
        assert one.exposure.residual == pytest.approx(other.exposure.residual, abs=1e-3)


def eventful(rng, seconds):
    """Faults, trips, outages, steps and oscillations, at random times, so that they run into each other."""
    kinds = [
        earth_fault(),
        earth_fault(1, size=4),
        np.zeros(6),
        HEALTHY * [1, 1, 1, 0, 0, 0],
        HEALTHY * [0.1, 1, 1, 0, 1, 1],
        drawing(HEALTHY[3:] * [1, 0, 0]),
        drawing(7 * np.exp(-1.2j) * ABC),
        0.8 * ABC,
        1.2 * ABC,
        ABC - 0.9,
    ]
    starts = np.sort(rng.uniform(0.2, seconds, 8))
    x = record(
        seconds, *((at, at + rng.choice([0.06, 0.3, 2, 12]), kinds[rng.integers(10)]) for at in starts)
    )
    for start in rng.uniform(0.2, seconds, 3):
        x[0] += 325 * oscillation(np.arange(x.shape[1]) / FS, start)
    return x


@pytest.mark.parametrize("seed", [*range(25), 72, 77, 139])
def test_a_stream_gives_exactly_the_incidents_of_an_eventful_record(seed):
    rng = np.random.default_rng(seed)
    x = eventful(rng, rng.choice([3, 16]))
    stream = pqdcore.Stream(FS, 50, 230, channels=NAMES, incidents=True)
    for chunk in np.hsplit(x, np.sort(rng.integers(x.shape[1], size=200))):
        stream.push(chunk)
    stream.flush()
    report = pqdcore.analyze(x, fs=FS, frequency=50, nominal=230, channels=NAMES)
    assert sorted(stream.take_incidents(), key=lambda one: one.start) == report.incidents
    held = Counter(event for incident in report.incidents for event in incident.events)
    assert {held[event] for event in report.events if event.kind in RMS_KINDS and not event.explained_by} <= {
        1
    }


def test_incidents_pickle(day):
    assert pickle.loads(pickle.dumps(day[1])) == day[1]


def weight(stream):
    """The bytes that the stream's incident finder holds."""
    return len(pickle.dumps(stream._engine._finder))


@pytest.mark.parametrize(
    ("spans", "oscillations"),
    [
        ([(0.1, 0.2, 0.5 * ABC), (0.6, 0.7, 0.5 * ABC)], 0),
        ([(k / 5, k / 5 + 0.08, 0.5 * ABC) for k in range(5)], 0),
        ([(0, 1, 0.5 * ABC)], 0),
        ([(0, 1, 0.5 * ABC)], 1),
        ([], 1),
    ],
    ids=["dips", "dips without a pause", "standing sag", "oscillations in a standing sag", "oscillations"],
)
def test_memory_is_bounded(spans, oscillations):
    x = np.tile(record(1, *spans) + oscillations * 325 * oscillation(np.arange(FS) / FS, 0.305), 10)
    stream, sizes = pqdcore.Stream(FS, 50, 230, channels=NAMES, incidents=True), []
    for _ in range(24):
        stream.push(x)
        stream.take_incidents()
        sizes.append(weight(stream))
    assert max(sizes[-8:]) - max(sizes[4:12]) < 2000


def test_work_is_linear_in_the_number_of_incidents():
    def calls(count):
        x, made = np.tile(record(0.5, (0.2, 0.3, 0.5 * ABC), fs=800)[:3], count), []
        sys.setprofile(lambda *_: made.append(None))
        try:
            assert len(incidents(x, fs=800)) == count
        finally:
            sys.setprofile(None)
        return len(made)

    assert calls(160) < 4.4 * calls(40)


@pytest.mark.filterwarnings("error:::pqdcore.diagnose")
@pytest.mark.parametrize("seed", range(150))
def test_odd_short_records_give_strict_json(seed):
    rng = np.random.default_rng(seed)
    fs, seconds = int(rng.choice([400, 1000, 3200])), rng.uniform(0.05, 0.6)
    spans = [
        (*np.sort(rng.uniform(0, 1.2 * seconds, 2)), rng.choice([0, 0.5, 1, 1.5, -1], rng.choice([1, 6])))
        for _ in range(rng.integers(1, 4))
    ]
    x = record(seconds, *((a, b, size * np.tile(ABC, 2)) for a, b, size in spans), fs=fs)
    for value in rng.choice([0, np.nan, 3], rng.integers(4)):
        rows = rng.random(6) < 0.4
        x[rows, slice(*np.sort(rng.integers(-20, x.shape[1] + 20, 2)).clip(0))] = value * UNITS[rows]
    rows = [[0], [0, 3], [0, 1], [0, 1, 3, 4], [0, 1, 2], [0, 1, 2, 3], range(6), range(6)][seed % 8]
    with contextlib.suppress(pqdcore.PQDError):
        for one in incidents(x[list(rows)], [NAMES[row] for row in rows], fs):
            json.dumps(one.to_dict(), allow_nan=False)
            assert one.duration > 0
