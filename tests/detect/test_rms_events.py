import numpy as np
import pytest

from pqdcore import PQDError, Thresholds
from pqdcore.detect.criteria import rms_category
from waves import FS, events, kinds, levels, mains, noisy, time

T = time(2)


@pytest.mark.parametrize("seed", range(120))
def test_size_and_timing_at_any_rate_and_frequency(seed):
    rng = np.random.default_rng(seed)
    frequency = rng.uniform(45, 65)
    fs = frequency * rng.choice([32, 512, rng.uniform(32, 64), rng.uniform(32, 512)])
    kind, low, high = [("sag", 0.12, 0.89), ("swell", 1.11, 1.8), ("interruption", 0, 0.09)][seed % 3]
    level, start, duration = rng.uniform(low, high), rng.uniform(0.1, 0.4), rng.uniform(3, 12) / frequency
    t = time(1, fs)
    hit = [kind == "interruption" or k <= seed % 4 for k in range(3)]
    gains = [levels(t, (start, start + duration, level)) if on else 1 for on in hit]
    (event,) = events(mains(t, *gains, frequency=frequency, phase=rng.uniform(0, 7)), fs)
    assert (event.kind, len(event.channels), event.truncated) == (kind, sum(hit), False)
    assert event.magnitude == pytest.approx(level, abs=0.002)
    assert event.start == pytest.approx(start, abs=1 / frequency)
    assert event.duration == pytest.approx(duration, abs=1 / frequency)


def test_a_sag_lasts_from_the_first_phase_down_to_the_last_one_back():
    (event,) = events(mains(T, levels(T, (0.5, 0.8, 0.7)), levels(T, (0.7, 1.2, 0.4)), 1))
    assert (event.start, event.end) == pytest.approx((0.5, 1.2), abs=0.011)
    assert event.channels == ("ch1", "ch2")
    assert event.magnitudes == pytest.approx({"ch1": 0.7, "ch2": 0.4, "ch3": 1}, abs=0.002)
    assert event.grades["sag"] > 0.9


def test_one_lost_phase_is_a_sag():
    assert kinds(mains(T, levels(T, (0.5, 1, 0)), 1, 1)) == ["sag"]


def test_an_earth_fault_is_a_sag_and_a_swell():
    up = levels(T, (0.5, 1, 1.7))
    assert kinds(mains(T, levels(T, (0.5, 1, 0.2)), up, up)) in (["sag", "swell"], ["swell", "sag"])


@pytest.mark.parametrize("start", 0.5 + np.arange(7) * 0.0029)
@pytest.mark.parametrize("scatter", [0, 0.004])
def test_an_outage_is_one_interruption(start, scatter):
    gains = [levels(T, (start + k * scatter, start + 0.503 + k * scatter, 0)) for k in range(3)]
    assert kinds(noisy(mains(T, *gains))) == ["interruption"]


@pytest.mark.parametrize(("lifetime", "slides"), [(0.01, False), (0.02, False), (0.05, True), (0.3, True)])
def test_a_run_down_leaves_no_hole_before_its_outage(lifetime, slides):
    gain = np.where((T > 0.5) & (T < 1.5), np.exp(-(T - 0.5) / lifetime), 1)
    *sags, outage = found = events(mains(T, gain, gain, gain))
    assert [event.kind for event in found] == ["sag"] * slides + ["interruption"]
    assert (found[0].start, outage.end) == pytest.approx((0.5 - lifetime * np.log(0.9), 1.5), abs=0.011)
    for sag in sags:
        assert sag.end == outage.start == pytest.approx(0.5 - lifetime * np.log(0.1), abs=0.021)


@pytest.mark.parametrize("cycles", [2, 3, 5, 40])
def test_a_fault_before_the_trip_is_a_sag_of_its_own(cycles):
    trip = 0.303 + cycles / 50
    outage = (trip, 1.6, 0)
    fault, lost = events(mains(T, levels(T, (0.303, trip, 0.45), outage), *[levels(T, outage)] * 2))
    assert (fault.kind, fault.channels, lost.kind) == ("sag", ("ch1",), "interruption")
    assert fault.magnitude == pytest.approx(0.45, abs=0.005)
    assert fault.end == lost.start == pytest.approx(trip, abs=0.02)


def test_reclosing_onto_the_fault_is_another_sag():
    gain = levels(T, (0.3, 0.4, 0.5), (0.4, 0.9, 0), (0.9, 1, 0.6), (1, 2, 0))
    found = events(mains(T, gain, gain, gain))
    assert [event.kind for event in found] == ["sag", "interruption", "sag", "interruption"]
    assert [event.magnitude for event in found] == pytest.approx([0.5, 0, 0.6, 0], abs=0.005)
    assert [event.truncated for event in found] == [False, False, False, True]


@pytest.mark.parametrize(("limit", "kind"), [(0.9, "sag"), (1.1, "swell"), (0.1, "interruption")])
def test_a_level_that_hovers_at_a_threshold_is_one_event(limit, kind):
    gain = np.where((T > 0.4) & (T < 1.6), limit - 0.008 * np.cos(2 * np.pi * 5 * (T - 0.4)), 1)
    assert kinds(mains(T, gain, gain, gain)).count(kind) == 1


def test_the_worst_value_of_a_long_event_survives():
    t = time(30)
    (event,) = events(mains(t, levels(t, (1, 29, 0.8), (14, 14.1, 0.3))))
    assert (round(event.magnitude, 3), event.category) == (0.3, "temporary")


def test_an_event_at_the_start_is_truncated():
    (event,) = events(mains(T, levels(T, (0, 0.3, 0.5))))
    assert (event.start, event.truncated) == (0, True)


def test_thresholds_can_be_set():
    x = mains(T, levels(T, (0.5, 1, 0.94)))
    assert (kinds(x), kinds(x, thresholds=Thresholds(sag=0.95, hysteresis=0.01))) == ([], ["sag"])
    with pytest.raises(PQDError, match="out of order"):
        Thresholds(sag=90)


@pytest.mark.parametrize(
    ("kind", "duration", "category"),
    [
        ("sag", 0.6, "instantaneous"), ("sag", 0.62, "momentary"), ("interruption", 0.1, "momentary"),
        ("swell", 3.1, "temporary"), ("sag", 61, "undervoltage"), ("swell", 61, "overvoltage"),
        ("interruption", 61, "sustained"),
    ],
)  # fmt: skip
def test_categories(kind, duration, category):
    assert rms_category(kind, duration, 50) == category


def test_the_last_half_cycle_of_a_record_counts():
    t = time(0.2)
    (event,) = events(mains(t, levels(t, (0.19, 1, 0.3))))
    assert (event.kind, event.truncated) == ("sag", True)
    assert event.magnitude == pytest.approx(np.sqrt((1 + 0.3**2) / 2), abs=0.002)


def test_an_event_in_the_last_samples_ends_with_the_record():
    t = time(0.504)
    (swell,) = [e for e in events(mains(t, levels(t, (0.497, 1, 3)), phase=0)) if e.kind == "swell"]
    assert swell.truncated
    assert swell.end == pytest.approx(len(t) / FS, abs=1e-6)
