from functools import cache

import numpy as np
import pytest

import own_labels
import pqdcore
from pqdcore import PQDError, Recording
from pqdcore.analysis.stream import Stream
from waves import levels, mains, noisy, oscillation, time


def two_events(fs=3200, frequency=50):
    """An oscillation on the second phase at cycle 25, and a dip on the first from cycle 60 to 63."""
    t = time(2, fs * 50 / frequency)
    x = mains(t, levels(t, (1.2, 1.26, 0.5)), 1, 1)
    x[1] += oscillation(t, 0.5, 0.6, 500)
    return noisy(x, 45)


@pytest.mark.parametrize(
    ("trained", "volts", "fs", "frequency"), [(1, 1, 3200, 50), (230, 11e3, 10000, 50), (230, 1, 2400, 60)]
)
def test_events_take_the_users_names_at_any_scale_and_rate(trained, volts, fs, frequency):
    report = pqdcore.analyze(volts * two_events(fs, frequency), fs=fs, model=own_labels.model(trained))
    events = {event.kind: event for event in report.events}
    assert (len(report.events), set(events)) == (3, {"bank switching", "dip", "sag"})
    for kind, cycle, channel in (("bank switching", 25, "ch2"), ("dip", 60, "ch1")):
        assert events[kind].start * frequency == pytest.approx(cycle, abs=1)
        assert (events[kind].channels, events[kind].truncated) == ((channel,), False)
        assert events[kind].grades[kind] > 0.5
    assert events["dip"].duration * frequency == pytest.approx(3, abs=1.1)
    assert events["sag"].magnitude == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("chunk", [7, 333, 10**6])
def test_a_stream_gives_the_same_events_however_it_is_chunked(chunk):
    x, model = two_events(), own_labels.model()
    stream = Stream(3200, 50, 1, channels=["ch1", "ch2", "ch3"], model=model)
    events = [event for at in range(0, x.shape[1], chunk) for event in stream.push(x[:, at : at + chunk])]
    assert stream.flush() == []
    assert set(events) == set(whole := pqdcore.analyze(x, fs=3200, nominal=1, model=model).events)
    assert sorted(str(event.grades) for event in events) == sorted(str(event.grades) for event in whole)


def test_missing_data_is_one_gap_and_no_event():
    x = two_events()
    x[:, 2500:2700] = np.nan
    report = pqdcore.analyze(Recording.from_array(x, 3200), model=own_labels.model())
    assert (len(report.gaps), len(report.events)) == (1, 3)


def test_standard_names_give_no_second_sag():
    x, labels = own_labels.windows()
    names = {"normal": "Healthy", "dip": "Sag", "bank switching": "oscillatory_transient"}
    model = pqdcore.train(x, [names[label] for label in labels], fs=3200)
    events = pqdcore.analyze(two_events(), fs=3200, model=model).events
    assert [(event.kind, event.category) for event in events] == [
        ("oscillatory_transient", "oscillatory transient"),
        ("sag", "instantaneous"),
    ]


def test_a_short_recording_is_prolonged_or_refused():
    x = two_events()[1, 1450:]
    report = pqdcore.analyze(x[:450], fs=3200, model=own_labels.model())
    assert [event.kind for event in report.events] == ["bank switching"]
    assert any("last cycle was repeated" in note for note in report.notes)
    with pytest.raises(PQDError, match="give at least 5"):
        pqdcore.analyze(x[:250], fs=3200, model=own_labels.model())
    with pytest.raises(PQDError, match="16 samples a cycle"):
        pqdcore.analyze(x[::4], fs=800, model=own_labels.model())


def feeder(rng, duration, start, size):
    t = time(duration, 3200)
    current = mains(t, rng.uniform(20, 80) * levels(t, (start, start + 0.06, size)))
    return noisy(np.vstack([current, mains(t, 230, 230, 230)]), 20, rng.integers(999))


@cache
def feeder_model():
    rng = np.random.default_rng(0)
    x = [feeder(rng, 0.2, rng.uniform(0.04, 0.1), size) for size in (1, 4) * 8]
    return pqdcore.train(x, [0, 1] * 8, fs=3200, channels=["Ia", "Va", "Vb", "Vc"], normal=0)


def test_currents_are_found_by_name_by_order_or_by_choice():
    x = feeder(np.random.default_rng(1), 2, 1, 4) * [[1], [50], [50], [50]]
    for source, channels in (
        (Recording.from_array(x[::-1], 3200, ["VC", "VB", "VA", "IA"]), None),
        (Recording.from_array(x, 3200), None),
        (Recording.from_array(x[[1, 2, 3, 0]], 3200, ["U1", "U2", "U3", "I1"]), ["I1", "U1", "U2", "U3"]),
    ):
        (event,) = pqdcore.analyze(source, channels=channels, model=feeder_model()).events
        assert (event.kind, event.channels[0][0]) == ("1", "I")
        assert (event.start, event.duration) == pytest.approx((1, 0.06), abs=0.025)


def test_a_recording_that_cannot_feed_the_model_is_refused():
    x = feeder(np.random.default_rng(1), 1, 0.5, 4)
    with pytest.raises(PQDError, match=r"takes 4 channels \(Ia, Va, Vb, Vc\)"):
        pqdcore.analyze(x[1:], fs=3200, model=feeder_model())
    with pytest.raises(PQDError, match=r"Ia peaks at .* check its unit"):
        pqdcore.analyze(x / 1000, fs=3200, model=feeder_model())
    with pytest.raises(PQDError, match="use analyze"):
        Stream(3200, 50, 230, channels=["Va", "Vb", "Vc"], model=feeder_model())
