import numpy as np
import pytest

import pqdcore
from waves import FS, all_events, events, kinds, levels, mains, noisy, oscillation, time

T = time(2)
ANGLE = 2 * np.pi * 50 * T + 0.3


def notches(angle, depth, width=0.03):
    return -np.sqrt(2) * depth * np.sign(np.sin(angle)) * ((angle / (2 * np.pi) - 0.15) % 0.5 < width)


@pytest.mark.parametrize("start", [0.031, 0.5, 0.595, 0.6, 0.603, 0.65, 0.699, 1.95])
@pytest.mark.parametrize("fs", [3200, 6400, 10000, 25600])
def test_an_oscillation_is_found_once_wherever_it_falls(start, fs):
    t = time(2, fs)
    (event,) = events(noisy(mains(t, 1) + oscillation(t, start)), fs)
    assert event.kind == "oscillatory_transient"
    assert event.start == pytest.approx(start, abs=0.005)
    assert event.magnitude == pytest.approx(0.46, abs=0.05)
    assert event.details["frequency"] == pytest.approx(700, rel=0.05)


@pytest.mark.parametrize("frequency", [4000, 7000])
def test_a_fast_recorder_shows_oscillations_above_the_models_band(frequency):
    t = time(1, 25600)
    (event,) = events(noisy(mains(t, 1) + oscillation(t, 0.413, 0.3, frequency, 0.001)), 25600)
    assert event.kind == "oscillatory_transient"
    assert event.details["frequency"] == pytest.approx(frequency, rel=0.05)


@pytest.mark.parametrize("start", [0.5, 0.5997, 0.6, 0.647, 1.005])
@pytest.mark.parametrize("size", [0.6, -0.3])
@pytest.mark.parametrize("fs", [6400, 25600])
def test_an_impulse_is_one_spike(start, size, fs):
    t = time(2, fs)
    (event,) = events(
        noisy(mains(t, 1) + np.sqrt(2) * size * (levels(t, (start, start + 0.0006, 2)) - 1)), fs
    )
    assert event.kind == "spike"
    assert event.start == pytest.approx(start, abs=0.005)
    assert event.magnitude == pytest.approx(abs(size), rel=0.25)


def test_two_oscillations_in_one_window_are_two_events():
    found = events(mains(T, 1) + oscillation(T, 0.52) + oscillation(T, 0.6, 0.3))
    assert [event.start for event in found] == pytest.approx([0.52, 0.6], abs=0.005)


def test_an_oscillation_on_all_phases_is_one_event():
    (event,) = events(mains(T, 1, 1, 1) + oscillation(T, 0.52) * np.array([[1], [-0.5], [-0.5]]))
    assert event.channels == ("ch1", "ch2", "ch3")


def test_an_oscillation_that_lifts_the_rms_is_no_swell():
    assert kinds(mains(T, 1) + oscillation(T, 0.5, 0.75, lifetime=0.035)) == ["oscillatory_transient"]


def test_a_sags_edges_are_no_events_but_an_oscillation_inside_it_is():
    x = (
        mains(T, levels(T, (0.505, 1.005, 0.5)), 1, 1)
        + oscillation(T, 0.505, 0.3)
        + oscillation(T, 1.005, 0.3)
    )
    assert kinds(noisy(x)) == ["sag"]
    assert kinds(noisy(x + oscillation(T, 0.75))) == ["sag", "oscillatory_transient"]


@pytest.mark.parametrize("frequency", [46, 49.3, 50, 60.4])
def test_harmonics_are_timed_and_measured(frequency):
    angle = 2 * np.pi * frequency * T
    added = (
        np.sqrt(2)
        * (0.08 * np.sin(5 * angle) + 0.06 * np.sin(11 * angle + 1))
        * (levels(T, (0.53, 1.37, 2)) - 1)
    )
    (event,) = events(noisy(mains(T, 1, frequency=frequency) + added))
    assert (event.kind, event.truncated) == ("harmonics", False)
    assert (event.start, event.end) == pytest.approx((0.53, 1.37), abs=0.025)
    assert event.magnitude == pytest.approx(0.1, abs=0.002)


def test_borderline_distortion_for_minutes_is_one_event():
    t = time(180, 3200)
    thd = 0.068 + 0.008 * np.sin(t)
    (event,) = events(noisy(mains(t, 1) + np.sqrt(2) * thd * np.sin(500 * np.pi * t), 40), 3200)
    assert event.kind == "harmonics"
    assert event.duration > 179


@pytest.mark.parametrize(("depth", "rate"), [(0.04, 8.8), (0.08, 20), (0.15, 6), (0.2, 12)])
def test_flicker_is_one_event_and_not_a_string_of_sags(depth, rate):
    gain = 1 + depth * np.sin(2 * np.pi * rate * T)
    (event,) = events(noisy(mains(T, gain, gain, gain)), nominal=None)
    assert event.kind == "flicker"
    assert (event.magnitude, event.details["rate"]) == pytest.approx((depth, rate), rel=0.1)
    assert event.duration > 1.9


def test_the_beating_of_a_tripped_phase_is_no_flicker():
    x = mains(T, 1, 1, levels(T, (0.5, 2, 0.4)))
    x[2] += 0.08 * np.sin(2 * np.pi * 42 * T) * (T > 0.5)
    assert kinds(noisy(x)) == ["sag"]


def test_a_sag_amid_flicker_is_still_reported():
    gain = (1 + 0.06 * np.sin(2 * np.pi * 10 * T)) * levels(T, (0.9, 0.97, 0.6))
    flicker, sag = events(mains(T, gain))
    assert (flicker.kind, sag.kind) == ("flicker", "sag")
    assert flicker.magnitude == pytest.approx(0.06, abs=0.01)


@pytest.mark.parametrize(("sign", "kind"), [(1, "notch"), (-1, "spike")])
def test_a_pulse_train_is_one_event_with_its_depth(sign, kind):
    added = sign * notches(ANGLE, 0.25) * (levels(T, (0.45, 1.53, 2)) - 1)
    (event,) = events(noisy(mains(T, 1) + added))
    assert event.kind == kind
    assert (event.start, event.end) == pytest.approx((0.45, 1.53), abs=0.03)
    assert event.magnitude == pytest.approx(0.25, abs=0.04)


@pytest.mark.parametrize("cycles", [3, 3.6, 5, 7.8, 10, 10.4])
def test_short_records_are_classified(cycles):
    t = time(cycles / 50)
    assert kinds(noisy(mains(t, 1))) == []
    assert kinds(noisy(mains(t, 1) + oscillation(t, 0.025))) == ["oscillatory_transient"]
    assert kinds(noisy(mains(t, 1) + 0.2 * np.sin(500 * np.pi * t))) == ["harmonics"]


@pytest.mark.parametrize(
    ("fs", "hidden"),
    [
        (400, ["harmonics", "oscillatory_transient", "spike", "flicker", "notch"]),
        (800, ["oscillatory_transient", "spike", "notch"]),
        (1600, ["spike", "notch"]),
        (FS, []),
    ],
)
def test_what_the_rate_cannot_show_is_not_assessed(fs, hidden):
    t = time(2, fs)
    report = pqdcore.analyze(mains(t, levels(t, (1, 1.2, 0.6))), fs=fs)
    assert (report.not_assessed, [event.kind for event in report.events]) == (hidden, ["sag"])


@pytest.mark.parametrize("snr", [25, 40, 70])
@pytest.mark.parametrize("fs", [1000, 6400, 12800])
def test_healthy_distorted_mains_has_no_events(snr, fs):
    t = time(20, fs)
    angle = 2 * np.pi * (50 * t + 0.05 * np.sin(t)) - np.arange(3)[:, None] * 2 * np.pi / 3
    x = np.sqrt(2) * (
        np.sin(angle) + 0.015 * np.sin(3 * angle) + 0.035 * np.sin(5 * angle + 2) + 0.02 * np.sin(7 * angle)
    )
    assert kinds(noisy(x, snr), fs) == []


@pytest.mark.parametrize("start", [0.5035, 0.594, 0.7046])
def test_a_spike_that_lifts_the_rms_is_no_swell(start):
    x = mains(T, 1)
    pulse = 1.1 * np.sqrt(2) * np.sign(x) * (levels(T, (start, start + 0.0009, 2)) - 1)
    assert kinds(noisy(x + pulse)) == ["spike"]


@pytest.mark.parametrize("level", [0.25, 0.5])
@pytest.mark.parametrize("start", [0.7, 0.753])
def test_a_strong_oscillation_inside_a_sag_is_not_taken_for_a_step(level, start):
    x = mains(T, levels(T, (0.5, 1, level))) + oscillation(T, start, 0.45, lifetime=0.015)
    assert kinds(noisy(x)) == ["sag", "oscillatory_transient"]


def test_an_oscillation_at_a_step_inside_a_sag_is_part_of_the_step():
    x = mains(T, levels(T, (0.5, 1, 0.7), (0.753, 1, 0.4))) + oscillation(T, 0.753, 0.3)
    assert kinds(noisy(x)) == ["sag"]


@pytest.mark.parametrize("level", [0.5, 0.7, 1.3, 1.45, 1.65])
@pytest.mark.parametrize("start", [0.5, 0.53, 0.56])
def test_slow_edges_are_no_flicker(level, start):
    gain = np.interp(T, start + np.array([0, 0.07, 0.12, 0.19]), [1, level, level, 1])
    assert kinds(noisy(mains(T, gain))) == ["sag" if level < 1 else "swell"]


@pytest.mark.parametrize("rate", [7, 9, 12, 17])
@pytest.mark.parametrize("start", [0.5, 0.54, 0.57])
def test_deep_flicker_begins_and_ends_without_sags(rate, start):
    gain = 1 + 0.17 * np.sin(2 * np.pi * rate * T) * (levels(T, (start, start + 0.63, 2)) - 1)
    assert kinds(noisy(mains(T, gain, gain, gain))) == ["flicker"]


@pytest.mark.parametrize("start", np.arange(0.54, 0.565, 0.004))
@pytest.mark.parametrize("order", [3, 5])
def test_harmonics_begin_without_an_oscillation(start, order):
    added = 0.3 * np.sin(order * ANGLE) * (levels(T, (start, start + 0.49, 2)) - 1)
    assert kinds(noisy(mains(T, 1) + added)) == ["harmonics"]


@pytest.mark.parametrize("fs", [4000, 5000, 10_000])
@pytest.mark.parametrize("frequency", [49.8, 50.3, 57.5])
def test_notches_that_slip_between_samples_are_no_transients(fs, frequency):
    t = time(1, fs)
    added = notches(2 * np.pi * frequency * t + 0.3, 0.3, 0.022) * (levels(t, (0.256, 0.73, 2)) - 1)
    assert kinds(noisy(mains(t, 1, frequency=frequency) + added), fs) == ["notch"]


@pytest.mark.parametrize("first", [0.985, 0.99, 0.995])
def test_a_notch_across_a_zero_crossing_is_no_spike(first):
    cut = (ANGLE / (2 * np.pi) - first) % 0.25 < 0.035
    assert kinds(noisy(mains(T, 1) - 0.5 * np.sign(np.sin(ANGLE)) * cut)) == ["notch"]


@pytest.mark.parametrize("start", 0.5 + np.arange(6) * 0.0171)
def test_an_impulse_amid_harmonics_is_a_spike(start):
    distortion = 0.12 * np.sin(3 * ANGLE) + 0.1 * np.sin(5 * ANGLE + 1) + 0.08 * np.sin(7 * ANGLE)
    pulse = 0.6 * np.exp(-(((T - start) / 0.0002) ** 2))
    assert kinds(noisy(mains(T, 1) + distortion + pulse)) == ["harmonics", "spike"]


def test_an_oscillation_that_comes_again_each_cycle_is_found():
    x = mains(T, 1) + sum(oscillation(T, 0.525 + k / 50, 0.5, 900, 0.002) for k in range(3))
    assert "oscillatory_transient" in kinds(noisy(x))


@pytest.mark.parametrize("cycles", [7.4, 8.1, 8.8])
def test_flicker_in_a_short_record_has_its_full_depth(cycles):
    t = time(cycles / 50)
    (event,) = events(mains(t, 1 + 0.08 * np.sin(2 * np.pi * 15 * t)))
    assert event.magnitude == pytest.approx(0.08, rel=0.05)


@pytest.mark.parametrize(("size", "own"), [(0.15, []), (0.4, ["oscillatory_transient"])])
def test_an_oscillation_at_the_start_of_a_swell_amid_a_sag_is_judged_by_that_step(size, own):
    x = mains(T, levels(T, (0.3, 1.5, 0.7)), levels(T, (0.753, 1, 1.2)), 1) + oscillation(T, 0.753, size)
    assert sorted(kinds(noisy(x))) == [*own, "sag", "swell"]


@pytest.mark.parametrize("shift", range(6))
def test_a_lone_spike_is_not_timed_by_the_crests_of_harmonics(shift):
    distortion = (
        0.25 * np.sin(3 * ANGLE + shift) + 0.12 * np.sin(5 * ANGLE) + 0.12 * np.sin(7 * ANGLE + shift)
    )
    pulse = 0.4 * (levels(T, (0.603, 0.6038, 2)) - 1)
    (spike,) = [event for event in events(noisy(mains(T, 1) + distortion + pulse)) if event.kind == "spike"]
    assert (spike.start, spike.end) == pytest.approx((0.603, 0.604), abs=0.01)


def ringing(t, moments, size=0.5):
    """Oscillations of 600 Hz, as RMS per unit."""
    ages = t - np.reshape(moments, (-1, 1))
    oscillations = (ages >= 0) * np.exp(-abs(ages) / 0.005) * np.cos(2 * np.pi * 600 * ages)
    return -np.sqrt(2) * size * oscillations.sum(axis=0)


@pytest.mark.parametrize("spacing", [0.04, 0.047, 0.06, 0.08])
def test_oscillations_a_few_cycles_apart_are_all_reported_and_are_no_notch(spacing):
    t = time(1.5)
    moments = 0.505 + spacing * np.arange(6)
    found = events(noisy(mains(t, 1) + ringing(t, moments), 43))
    assert [event.kind for event in found] == ["oscillatory_transient"] * 6
    assert [event.start for event in found] == pytest.approx(moments, abs=0.003)


@pytest.mark.parametrize(("moment", "cause"), [(0.705, "sag"), (0.73, None)])
def test_an_oscillation_is_the_side_effect_of_a_sag_only_at_its_edge(moment, cause):
    t = time(1.2)
    x = mains(t, np.where((t >= 0.505) & (t < 0.705), 0.4, 1)) + ringing(t, moment, 0.4)
    found = all_events(noisy(x, 43))
    assert [(event.kind, event.explained_by) for event in found] == [
        ("sag", None),
        ("oscillatory_transient", cause),
    ]


@pytest.mark.parametrize("fs", [4000, 6400])
def test_strong_white_noise_is_no_event(fs):
    t = time(60, fs)
    assert not events(noisy(mains(t, 1), 19), fs)


@pytest.mark.parametrize("hertz", [183, 417, 733, 1266])
@pytest.mark.parametrize("start", [0.23, 0.27, 0.31])
def test_an_interharmonic_that_comes_and_goes_is_no_oscillation(hertz, start):
    t = time(1)
    tone = mains(t, 0.2 * ((t > start) & (t < start + 0.37)), frequency=hertz)
    assert [event.kind for event in events(noisy(mains(t, 1) + tone, 43))] == ["harmonics"]


@pytest.mark.parametrize("every", [2, 3, 4])
@pytest.mark.parametrize("size", [0.3, 0.8, -0.5])
def test_pulses_that_skip_cycles_are_reported(size, every):
    t = time(1)
    x = mains(t, 1) + np.sqrt(2) * size * ((50 * t - 0.25) % every < 0.03)
    found = [event for event in events(noisy(x, 43)) if event.kind in ("spike", "notch")]
    moments = (0.26 + np.arange(12, 48, every)) / 50
    assert all(any(event.start <= moment <= event.end for event in found) for moment in moments)
