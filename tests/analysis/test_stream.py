import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import numpy as np
import pytest

import pqdcore
from pqdcore import PQDError, Stream, synth
from pqdcore.detect.merge import VIEW_CYCLES
from waves import FS, levels, mains, noisy, oscillation, time

SIZES = {
    "sag": (0.2, 0.88),
    "swell": (1.12, 1.6),
    "interruption": (0, 0.05),
    "harmonics": (0.08, 0.2),
    "oscillatory_transient": (0.2, 0.8),
    "spike": (0.2, 0.6),
    "flicker": (0.04, 0.15),
    "notch": (0.1, 0.4),
}


def scene(seed):
    """Random events, which may overlap or touch an end, at a random rate."""
    rng = np.random.default_rng(seed)
    frequency = rng.choice([50.0, 60.0])
    fs = rng.choice([400, 1000, 1920, 3200, 4096, 6400, 10_000, 15_360, 25_600])
    duration = rng.uniform(0.1, 2.5)
    disturbances = [
        synth.Disturbance(
            kind,
            rng.uniform(0, duration),
            rng.uniform(0.003, 0.02)
            if kind in ("spike", "oscillatory_transient")
            else rng.uniform(0.01, 0.9),
            rng.uniform(*SIZES[kind]),
            rng.choice(["A", "BC", "ABC"]),
        )
        for kind in rng.choice(list(SIZES), rng.integers(1, 6))
    ]
    actual = frequency * rng.uniform(0.98, 1.02)
    samples = synth.recording(disturbances, duration=duration, fs=fs, frequency=actual, seed=seed).samples
    return samples[: rng.choice([1, 3, 3])], float(fs), frequency


def chunked(samples, rng, largest):
    edges = np.cumsum(rng.integers(0, largest + 1, 4 * samples.shape[1] // largest + 1))
    return np.hsplit(samples, edges[edges < samples.shape[1]])


def streamed(stream, chunks):
    events = [event for chunk in chunks for event in stream.push(chunk)] + stream.flush()
    return sorted(events, key=lambda event: (event.start, event.kind))


def summary(events):
    return [
        (event.kind, round(event.start, 1), round(event.end, 1), round(event.magnitude, 1))
        for event in events
    ]


@pytest.mark.parametrize("seed", range(40))
def test_any_chunking_gives_the_events_of_the_whole_record(seed):
    samples, fs, frequency = scene(seed)
    options = {"fs": fs, "frequency": frequency, "nominal": 230}
    whole = pqdcore.analyze(samples, channels=range(len(samples)), **options).events
    rng = np.random.default_rng(seed)
    for largest in (rng.integers(30, 300), rng.integers(300, 20_000)):
        assert streamed(Stream(**options), chunked(samples, rng, largest)) == whole


def test_one_sample_at_a_time_from_a_buffer_that_is_reused():
    t = time(0.8)
    samples = noisy(mains(t, levels(t, (0.2, 0.3, 0.5)), 1, 1) + oscillation(t, 0.6))
    buffer = np.empty((3, 1))
    chunks = (np.copyto(buffer, column) or buffer for column in np.hsplit(samples, len(t)))
    whole = pqdcore.analyze(samples, fs=FS, nominal=1).events
    assert len(whole) == 2
    assert streamed(Stream(FS, 50, 1), chunks) == whole


@pytest.mark.parametrize("nominal", [230, None])
@pytest.mark.parametrize("seed", range(40, 55))
def test_an_event_is_delivered_within_twenty_cycles_of_its_end(seed, nominal):
    samples, fs, frequency = scene(seed)
    stream, step = Stream(fs, frequency, nominal), round(fs / frequency / 2)
    for stop in range(step, samples.shape[1], step):
        for event in stream.push(samples[:, stop - step : stop]):
            wait = VIEW_CYCLES if event.explained_by == "flicker" else 0  # until that flicker is certain
            assert stop / fs - event.end < (20 + wait) / frequency
    if nominal:
        late = [event for event in stream.flush() if samples.shape[1] / fs - event.end >= 20 / frequency]
        # A crest or a trough waits for the verdict on its flicker.
        assert all(event.kind in ("sag", "swell") and event.grades["flicker"] > 0.7 for event in late)


def test_an_open_event_can_be_read_without_changing_the_result():
    t = time(2)
    samples, stream = mains(t, levels(t, (0.5, 1.5, 0.6))), Stream(FS, 50, 1)
    assert stream.open_events == []
    assert stream.push(samples[:, :FS]) == []
    (sag,) = stream.open_events
    assert (sag.kind, sag.truncated) == ("sag", True)
    assert (sag.start, sag.end, sag.magnitude) == pytest.approx((0.5, 1, 0.6), abs=0.011)
    assert stream.push(samples[:, FS:]) == pqdcore.analyze(samples, fs=FS, nominal=1).events
    assert stream.open_events == stream.flush() == []


def test_flush_loses_nothing_at_the_tail():
    t = time(1.013)
    samples = mains(t, levels(t, (0.98, 2, 0.3)))
    (sag,) = streamed(Stream(FS, 50, 1), np.hsplit(samples, range(7, len(t), 7)))
    assert (sag.kind, sag.truncated, sag.end) == ("sag", True, pytest.approx(len(t) / FS))


@pytest.mark.parametrize("nominal", [1, None])
def test_a_gap_is_no_outage_and_later_events_keep_their_time(nominal):
    t, began = time(3), datetime(2030, 1, 2)
    samples = mains(t, levels(t, (0.9, 1.1, 0.5), (2.4, 2.5, 1.3)))
    stream = Stream(FS, 50, nominal, channels=["L1"], start_time=began)
    events = stream.gap(10) + stream.push(samples[:, :FS]) + stream.gap(1)
    sag, swell = events + stream.push(samples[:, 2 * FS :]) + stream.flush()
    assert summary([sag, swell]) == [("sag", 10.9, 11, 0.5), ("swell", 12.4, 12.5, 1.3)]
    assert (sag.truncated, swell.truncated, swell.channels) == (True, False, ("L1",))
    assert swell.time == began + timedelta(seconds=swell.start)


OPENINGS = {
    "healthy": ([(1, 1.2, 0.5)], [("sag", 1, 1.2, 0.5)]),
    "an early sag": ([(0.1, 0.2, 0.5)], [("sag", 0.1, 0.2, 0.5)]),
    "an early swell": ([(0.5, 1.5, 1.3)], [("swell", 0.5, 1.5, 1.3)]),
    "in a short sag": ([(0, 0.1, 0.6)], [("sag", 0, 0.1, 0.6)]),
    "in a long sag": ([(0, 1, 0.7)], [("sag", 0, 1, 0.7)]),
    "an early outage": ([(0.1, 6, 0)], [("interruption", 0.1, 6, 0)]),
    "dead": ([(0, 4.3, 0), (6, 6.2, 0.5)], [("interruption", 0, 4.3, 0), ("sag", 6, 6.2, 0.5)]),
    "dead, with pick-up": ([(0, 4.3, 0.02)], [("interruption", 0, 4.3, 0)]),
}


@pytest.mark.parametrize("opening", OPENINGS)
@pytest.mark.parametrize("frequency", [50, 60])
def test_the_nominal_and_the_frequency_are_learnt(opening, frequency):
    spans, expected = OPENINGS[opening]
    t = time(8)
    samples = 231 * noisy(mains(t, *[levels(t, *spans)] * 3, frequency=frequency), snr=70)
    stream = Stream(FS)
    assert (stream.nominal, stream.frequency) == (None, None)
    events = streamed(stream, [samples])
    assert summary(events) == expected
    assert stream.frequency == frequency
    assert stream.nominal == pytest.approx(dict.fromkeys(stream.channels, 231), rel=0.002)
    assert streamed(Stream(FS), chunked(samples, np.random.default_rng(0), 5000)) == events


def test_an_event_is_not_delivered_twice_when_the_nominal_is_corrected():
    t = time(4)
    samples = noisy(mains(t, levels(t, (0, 1.5, 0.85))) + oscillation(t, 0.7))
    assert [event.kind for event in streamed(Stream(FS, 50), [samples])] == ["sag", "oscillatory_transient"]


def test_a_record_shorter_than_the_learning_time_is_analysed_at_flush():
    t = time(0.2)
    assert summary(streamed(Stream(FS, 50), [mains(t, levels(t, (0.1, 1, 0.5)))])) == [("sag", 0.1, 0.2, 0.5)]


@pytest.mark.parametrize("nominal", [1, None])
@pytest.mark.parametrize("signal", ["events", "endless distortion", "dead"])
def test_memory_does_not_grow(signal, nominal):
    t = time(3)
    chunk = {
        "events": mains(t, levels(t, (1, 1.2, 0.5))) + oscillation(t, 2),
        "endless distortion": mains(t, 0.5) + mains(t, 0.1, frequency=250),
        "dead": noisy(mains(t, 0)),
    }[signal]
    stream, sizes = Stream(FS, 50, nominal), []
    for _ in range(2):
        for _ in range(6):
            stream.push(chunk)
        sizes.append(len(pickle.dumps(stream)))
    assert sizes[1] < sizes[0] + 20_000


def test_one_huge_chunk_is_worked_in_blocks():
    samples = np.tile(mains(time(1), 1).astype(np.float32), 600)
    tracemalloc.start()
    assert Stream(FS, 50, 1).push(samples) == []
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < samples.nbytes / 2


def finish(stream, samples):
    return streamed(stream, np.hsplit(samples, range(999, samples.shape[1], 999)))


def test_streams_on_threads_are_independent():
    scenes = [scene(seed) for seed in range(6)]

    def run(one):
        return finish(Stream(one[1], one[2], 230), one[0])

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, scenes)) == list(map(run, scenes))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_stream_goes_on_in_a_forked_child():
    samples, context = synth.recording().samples, multiprocessing.get_context("fork")
    stream, (ours, theirs) = Stream(FS, 50, 230, workers=2), context.Pipe()
    stream.push(samples[:, :FS])
    child = context.Process(target=lambda: theirs.send(streamed(stream, [samples[:, FS:]])), daemon=True)
    child.start()
    assert ours.poll(30)
    assert ours.recv() == finish(stream, samples[:, FS:]) != []
    child.join()


@pytest.mark.parametrize(
    ("chunk", "message"),
    [
        (np.full((3, 5), np.nan), "sample 3200 of row 0 is NaN"),
        (np.full((3, 500), -np.inf), "infinite"),
        (np.full((3, 5), 1e9), "million times"),
        (np.ones((500, 3)), "time on the last axis"),
        (np.ones(3), "3 channels"),
        (["a"], "real numbers"),
    ],
)
def test_a_refused_chunk_leaves_the_stream_as_it_was(chunk, message):
    t = time(1)
    samples, stream = mains(t, levels(t, (0.4, 0.6, 0.5)), 1, 1), Stream(FS, 50, 1)
    stream.push(samples[:, :3200])
    with pytest.raises(PQDError, match=message):
        stream.push(chunk)
    assert streamed(stream, [samples[:, 3200:]]) == pqdcore.analyze(samples, fs=FS, nominal=1).events


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Stream(0), "sample rate"),
        (lambda: Stream(FS, 0), "frequency"),
        (lambda: Stream(FS, 50, -230), "nominal"),
        (lambda: Stream(FS, 50, [1, 2], channels=["a", "b", "c"]), "2 nominal voltages"),
        (lambda: Stream(FS, channels=["a", "a"]), "name of its own"),
        (lambda: Stream(FS, workers=0), "workers"),
        (lambda: Stream(FS).push(np.ones((6, 100))), "a stream for each circuit"),
        (lambda: Stream(FS).gap(-1), "0 or more"),
    ],
)
def test_a_wrong_call_names_its_cause(call, message):
    with pytest.raises(PQDError, match=message):
        call()


@pytest.mark.parametrize("size", [100, 1024, 20_000])
def test_a_converters_offset_is_taken_off_when_the_nominal_is_given(size):
    t = time(1)
    counts = np.rint(32768 + 10_000 * mains(t, levels(t, (0.06, 0.5, 0.5)))).astype(np.uint16)
    (event,) = streamed(Stream(FS, 50, 10_000), np.hsplit(counts, range(size, len(t), size)))
    assert (event.kind, event.magnitude) == ("sag", pytest.approx(0.5, abs=0.002))


@pytest.mark.parametrize("option", [{"channels": 3}, {"thresholds": 0.9}, {"start_time": "2020-01-01"}])
def test_an_option_of_the_wrong_type_is_refused_at_once(option):
    with pytest.raises(PQDError, match=next(iter(option))):
        Stream(FS, **option)


def test_frequent_dips_leave_nothing_behind():
    t = np.arange(1600) / 1600
    second = np.sqrt(2) * np.where((t > 0.4) & (t < 0.5), 0.5, 1) * np.sin(2 * np.pi * 50 * t)
    stream, sizes = pqdcore.Stream(1600, 50, 1.0), []
    for _ in range(2):
        assert sum(len(stream.push(second)) for _ in range(100)) >= 99
        sizes.append(len(pickle.dumps(stream)))
    assert sizes[1] < sizes[0] + 10_000
