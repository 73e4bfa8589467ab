from collections import defaultdict

import numpy as np
import pytest

import pqdcore
from pqdcore import PQDError, Stream

FS = 6400
T = np.arange(2 * FS) / FS
MAINS = 325 * np.sin(100 * np.pi * T)


def followed(stream, samples, chunks):
    """Each notice with the seconds pushed by then, and the events that were delivered."""
    notices, events, pushed = [], [], 0
    for chunk in np.array_split(samples, chunks, axis=-1):
        events += stream.push(chunk)
        pushed += chunk.shape[-1]
        notices += [(pushed / stream.fs, notice) for notice in stream.take_notices()]
    events += stream.flush()
    return notices + [(np.inf, notice) for notice in stream.take_notices()], events


def test_a_sag_is_told_soon_after_it_starts():
    stream = Stream(FS, 50, 230, notices=True)
    notices, (sag,) = followed(stream, MAINS * np.where((T > 0.5) & (T < 1.2), 0.5, 1), 200)
    (when, started), (_, delivered) = [pair for pair in notices if pair[1].event.kind == "sag"]
    assert (started.state, delivered.state, delivered.id, delivered.event) == (
        "started",
        "delivered",
        started.id,
        sag,
    )
    assert when < 0.6


def test_a_swell_is_withdrawn_when_the_nominal_is_corrected():
    samples = np.tile(MAINS, 2)
    samples[:FS] *= 0.6
    notices, _ = followed(Stream(FS, 50, notices=True), samples, 40)
    assert [one.state for _, one in notices if one.event.kind == "swell"] == ["started", "withdrawn"]


@pytest.mark.parametrize("chunks", [1, 150])
def test_each_id_starts_once_and_ends_once(chunks):
    made = pqdcore.synth.recording()
    notices, events = followed(Stream(made.fs, 50, 230, notices=True), made.samples, chunks)
    states = defaultdict(list)
    for _, notice in notices:
        states[notice.id].append(notice.state)
    assert set(map(tuple, states.values())) <= {("started", "delivered"), ("started", "withdrawn")}
    assert [notice.event for _, notice in notices if notice.state == "delivered"] == events
    plain = Stream(made.fs, 50, 230)
    assert set(events) == {*plain.push(made.samples), *plain.flush()} != set()


def test_notices_must_be_asked_for():
    with pytest.raises(PQDError, match="notices=True"):
        Stream(FS).take_notices()


def test_a_stream_says_what_it_cannot_assess():
    stream = Stream(FS / 4, channels=["Va", "Ia"])
    assert stream.not_assessed is None
    stream.push([MAINS[::4], MAINS[::4]])
    assert stream.not_assessed == pqdcore.analyze(MAINS[::4], fs=FS / 4).not_assessed == ["spike", "notch"]
    assert list(stream.left_out) == ["Ia"]
