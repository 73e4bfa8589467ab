"""Shapes that are easily taken for others, or missed, and the smallest size of each."""

from dataclasses import replace

import numpy as np
import pytest

import pqdcore
from pqdcore import Thresholds
from pqdcore.synth.three_phase import healthy_mains
from waves import FS, all_events, events, kinds, levels, mains, noisy, oscillation, time

TAU, ROOT2 = 2 * np.pi, np.sqrt(2)
T = time(1)
ANGLE = TAU * 50 * T + 0.3


def between(start, stop, t=T):
    return (t >= start) & (t < stop)


def rectangular(t, rate, depth=0.05):
    return 1 + depth * np.sign(np.sin(TAU * rate * t + 0.7))


def scattered_notches(seed, count, ringing=0.0):
    rng, x = np.random.default_rng(seed), mains(T, 1)
    for start in (np.arange(50 * count) + rng.uniform(0, 0.7, 50 * count)) / (50 * count):
        stop = start + rng.uniform(3e-4, 7e-4)
        depth = rng.uniform(0.15, 0.35) * np.sign(np.sin(TAU * 50 * start + 0.3))
        x += oscillation(T, stop, ringing * depth, 1400, 8e-4) - ROOT2 * depth * between(start, stop)
    return noisy(x)


@pytest.mark.parametrize("rate", [0.3, 1, 2.7, 4, 6])
def test_slow_rectangular_flicker_is_one_event(rate):
    t = time(4 + 3 / rate, 3200)
    (event,) = all_events(noisy(mains(t, *[rectangular(t, rate)] * 3)), 3200)
    assert (event.kind, event.truncated, len(event.channels)) == ("flicker", True, 3)
    assert (event.magnitude, event.details["rate"]) == pytest.approx((0.05, rate), rel=0.06)
    assert event.duration > t[-1] - 0.05


@pytest.mark.parametrize("chunk", [130, 1700])
def test_slow_flicker_is_timed_and_the_same_in_any_chunks(chunk):
    t = time(9)
    gain = np.where(between(2, 7, t), rectangular(t, 3.3), 1) * levels(t, (4.4, 4.5, 0.6))
    x, stream = noisy(mains(t, gain)), pqdcore.Stream(FS, 50, 1)
    pushed = [
        event for first in range(0, len(t), chunk) for event in stream.push(x[:, first : first + chunk])
    ]
    whole = pqdcore.Stream(FS, 50, 1)
    flicker, sag = sorted(whole.push(x) + whole.flush(), key=lambda event: event.start)
    assert [sag, flicker] == pushed + stream.flush()
    assert (flicker.kind, flicker.start, flicker.end) == (
        "flicker",
        *[pytest.approx(v, abs=0.2) for v in (2, 7)],
    )


def test_a_string_of_sags_is_no_flicker():
    t = time(6)
    assert kinds(noisy(mains(t, 1 - 0.3 * (t % 1 > 0.4) * (t % 1 < 0.55)))) == ["sag"] * 6


@pytest.mark.parametrize("cycles", [1, 3, 5, 8])
def test_one_shallow_dip_is_no_flicker(cycles):
    assert not all_events(noisy(mains(T, levels(T, (0.405, 0.405 + cycles / 50, 0.92)))))


@pytest.mark.parametrize("hertz", [12, 18, 25])
def test_the_swings_that_a_switching_leaves_are_no_flicker(hertz):
    t = time(0.24)
    since = np.maximum(t - 0.06, 0)
    assert not kinds(
        noisy(mains(t, *[1 + 0.07 * np.exp(-since / 0.3) * np.sin(TAU * hertz * since)] * 3), 70)
    )


def test_a_neutral_that_swings_is_no_flicker_but_one_phase_may_flicker():
    assert not kinds(noisy(mains(T, 1, 1, 1) + mains(T, 0.08, frequency=40)))
    assert kinds(noisy(mains(T, 1 + 0.08 * np.sin(TAU * 10 * T), 1, 1))) == ["flicker"]


@pytest.mark.parametrize("lifetime", [0.02, 0.05, 0.2])
def test_inrush_is_no_oscillation(lifetime):
    fading = (T > 0.4) * np.exp(-abs(T - 0.4) / lifetime)
    x = mains(T, 1 - 0.05 * fading) + ROOT2 * fading * (0.2 * np.sin(2 * ANGLE) + 0.06 * np.sin(3 * ANGLE))
    assert "oscillatory_transient" not in kinds(noisy(x))


@pytest.mark.parametrize("ringing", [0, 0.7])
@pytest.mark.parametrize("count", [1, 2, 6])
def test_notches_may_wander_and_ring(count, ringing):
    (event,) = (
        event for event in events(scattered_notches(count, count, ringing)) if event.kind != "harmonics"
    )
    assert (event.kind, event.duration) == ("notch", pytest.approx(1, abs=0.05))


@pytest.mark.parametrize(("size", "found"), [(0.35, False), (1, True)])
def test_only_a_tall_impulse_stands_out_from_wandering_notches(size, found):
    assert ("spike" in kinds(scattered_notches(0, 2) + ROOT2 * size * between(0.5041, 0.5045))) == found


def test_pulses_that_wander_outwards_are_no_notches():
    found = kinds(2 * mains(T, 1) - scattered_notches(0, 1))
    assert "spike" in found
    assert "notch" not in found


@pytest.mark.parametrize("fs", [25_600, 100_000, 1_000_000])
@pytest.mark.parametrize("frequency", [49.4, 50.02])
def test_a_sharp_front_is_measured_as_it_was_recorded(fs, frequency):
    t = time(0.2, fs)
    for first, tail in enumerate([0.2, 3, 8], round(0.0913 * fs)):
        since = np.arange(len(t)) - first
        (event,) = events(
            mains(t, 1, frequency=frequency) + 3 * ROOT2 * (since >= 0) * np.exp(-abs(since) / tail), fs
        )
        assert (event.kind, event.magnitude) == ("spike", pytest.approx(3, rel=0.04))


@pytest.mark.parametrize("start", 0.4 + 0.0043 * np.arange(5))
@pytest.mark.parametrize("level", [1, 0.6])
@pytest.mark.parametrize("cycles", [3, 4])
def test_brief_distortion_is_found(cycles, level, start):
    added = 0.12 * ROOT2 * (np.sin(3 * ANGLE + 1) + np.sin(5 * ANGLE))
    x = np.where(between(start, start + cycles / 50), level * (mains(T, 1) + added), mains(T, 1))
    found = {event.kind: event.magnitude for event in events(noisy(x))}
    assert found == pytest.approx({"harmonics": 0.17} | ({"sag": level} if level < 1 else {}), abs=0.015)


@pytest.mark.parametrize("hertz", [87, 183, 216.7, 1075])
def test_an_interharmonic_is_one_event_with_its_frequency_and_size(hertz):
    (event,) = events(noisy(mains(T, 1) + mains(T, 0.08 * between(0.23, 0.81), frequency=hertz)))
    assert event.kind == "harmonics"
    assert event.details["frequency"] == pytest.approx(hertz, abs=1)
    assert event.details["interharmonic"] == pytest.approx(0.08, rel=0.07)


@pytest.mark.parametrize(("size", "found"), [(0.047, ["harmonics"]), (0.043, [])])
def test_a_weak_interharmonic_opens_no_event(size, found):
    assert kinds(mains(T, 1) + mains(T, size, frequency=375) + mains(T, 0.03, frequency=250)) == found


SHAPES = {
    "harmonics": mains(T, 1) + mains(T, 0.1, frequency=250),
    "flicker": mains(T, 1 + 0.05 * np.sin(TAU * 9 * T)),
    "notch": mains(T, 1 - 0.2 * ((50 * T - 0.19) % 1 < 0.03)),
    "spike": mains(T, 1) + 0.5 * between(0.504, 0.5046),
    "oscillatory_transient": mains(T, 1) + oscillation(T, 0.5, 0.3),
}


@pytest.mark.parametrize("kind", SHAPES)
def test_a_threshold_is_the_smallest_size_reported(kind):
    (event,) = events(SHAPES[kind])
    for share, found in ((0.95, [kind]), (1.05, [])):
        assert kinds(SHAPES[kind], thresholds=Thresholds(**{kind: share * event.magnitude})) == found


@pytest.mark.parametrize(
    ("kind", "x"),
    [
        ("harmonics", mains(T, 1) + mains(T, 0.03, frequency=250)),
        ("flicker", mains(T, 1 + 0.005 * np.sin(TAU * 8.8 * T))),
    ],
)
def test_a_lower_threshold_finds_more(kind, x):
    lower = Thresholds(**{kind: 0.3 * getattr(Thresholds(), kind)})
    assert (kinds(x), kinds(x, thresholds=lower)) == ([], [kind])


@pytest.mark.parametrize("kind", SHAPES)
@pytest.mark.parametrize("size", [0.001, -1, np.nan, "0.1", None])
def test_a_size_that_cannot_be_told_from_healthy_mains_is_refused(kind, size):
    with pytest.raises(pqdcore.PQDError, match=f"threshold for {kind}"):
        replace(Thresholds(), **{kind: size})


@pytest.mark.parametrize("seed", range(3))
def test_healthy_mains_with_load_steps_and_wander_has_no_events(seed):
    assert not all_events(healthy_mains(60, FS, seed=seed), nominal=1)


@pytest.mark.parametrize("chunk", [130, 1700, 64000])
@pytest.mark.parametrize(("cycles", "cause"), [(11, None), (22, "flicker"), (60, "flicker")])
def test_only_flicker_that_is_reported_explains_a_swing(cycles, cause, chunk):
    t = time(3)
    gain = 1 + 0.16 * np.sin(TAU * 9 * (t - 0.5)) * between(0.5, 0.5 + cycles / 50, t)
    x, stream = noisy(mains(t, gain)), pqdcore.Stream(FS, 50, 1)
    found = [event for first in range(0, len(t), chunk) for event in stream.push(x[:, first : first + chunk])]
    found += stream.flush()
    assert any(event.kind == "flicker" for event in found) == bool(cause)
    assert {event.explained_by for event in found if event.kind != "flicker"} == {cause}
