"""A window is graded only if its wave, and then its outline, differs from the last that was."""

from dataclasses import replace

import numpy as np
import pytest

from pqdcore.detect import waveform
from pqdcore.measure import meter
from pqdcore.model import Model
from waves import all_events, kinds, levels, mains, noisy, oscillation, time

T = time(4)
RAMP = np.interp(T, (0.5, 3.5), (0, 1))
NOTCHES = np.degrees(100 * np.pi * T) % 60 < 5
WAVES = {
    "harmonics": mains(T, 1) + mains(T, 0.12 * RAMP, frequency=250),
    "notch": mains(T, 1 - 0.35 * RAMP * NOTCHES),
    "flicker": mains(T, 1 + 0.08 * RAMP * np.sin(2 * np.pi * 9 * T)),
    "oscillatory_transient": mains(T, 1) + oscillation(T, 2.013, 0.2),
    "spike": mains(T, 1) + 0.6 * (np.arange(len(T)) == 9000),
    "sag": mains(T, levels(T, (1, 1.5, 0.6))),
}


def set_screen(monkeypatch, tolerance):
    """With a tolerance below zero, every window is graded."""
    monkeypatch.setattr(meter, "CHANGE_PU", tolerance)
    monkeypatch.setattr(waveform, "CHANGE_PU", tolerance)


@pytest.fixture
def counts(monkeypatch):
    """How many windows the model is given, call by call."""
    found = []
    grades = Model.grades_as_given
    monkeypatch.setattr(
        Model, "grades_as_given", lambda model, x, *rest: found.append(len(x)) or grades(model, x, *rest)
    )
    return found


@pytest.mark.parametrize("kind", ["harmonics", "notch", "flicker"])
def test_a_slow_onset_adds_up(kind):
    assert kind in kinds(noisy(WAVES[kind], 60))


@pytest.mark.parametrize(("change", "fewest", "most"), [(meter.CHANGE_PU, 3, 12), (-1, 3 * 39, 3 * 40)])
@pytest.mark.parametrize("frequency", [50, 49.93])
def test_a_steady_record_has_few_windows_graded(monkeypatch, counts, frequency, change, fewest, most):
    set_screen(monkeypatch, change)
    x = mains(T, 1, 1, 1, frequency=frequency) + mains(T, 0.03, 0.03, 0.03, frequency=5 * frequency)
    assert kinds(noisy(x, 60)) == []
    assert fewest <= sum(counts) <= most


@pytest.mark.parametrize("kind", WAVES)
def test_the_screen_changes_no_event(monkeypatch, kind):
    x = noisy(WAVES[kind], 60)
    screened = [replace(event, grades={}) for event in all_events(x)]
    set_screen(monkeypatch, -1)
    assert screened == [replace(event, grades={}) for event in all_events(x)]
    assert kind in [event.kind for event in screened]


SLOW = 49.93
LASTING = {
    "notch": mains(T, 1 - 0.35 * ((360 * SLOW * T + 20) % 60 < 9), frequency=SLOW),
    "flicker": mains(T, 1 + 0.06 * np.sin(2 * np.pi * 9 * T), frequency=SLOW),
}


@pytest.mark.parametrize("kind", LASTING)
def test_a_lasting_disturbance_off_the_nominal_frequency_is_graded_seldom(counts, kind):
    assert kind in kinds(noisy(LASTING[kind], 60))
    assert sum(counts) <= 39 / 3


@pytest.mark.parametrize(("doubtful", "are_all_graded"), [((0.35, 0.95), False), ((0.35, 1.01), True)])
def test_a_window_that_is_alike_is_graded_if_a_grade_was_in_doubt(
    monkeypatch, counts, doubtful, are_all_graded
):
    monkeypatch.setattr(waveform, "DOUBTFUL_GRADES", doubtful)
    assert kinds(noisy(LASTING["flicker"], 60)) == ["flicker"]
    assert (sum(counts) >= 39) == are_all_graded


@pytest.mark.parametrize("start", [2.013, 2.1971])
@pytest.mark.parametrize(("kind", "size"), [("notch", 0.3), ("flicker", 0.07)])
def test_a_transient_amid_a_lasting_disturbance_is_still_found(monkeypatch, kind, size, start):
    x = noisy(LASTING[kind] + oscillation(T, start, size) + oscillation(T, start + 50 / SLOW, size), 60)
    screened = kinds(x)
    set_screen(monkeypatch, -1)
    assert screened == kinds(x)
    assert screened.count("oscillatory_transient") == 2


@pytest.mark.parametrize("step", np.arange(1, 1.2, 0.02).round(2))
def test_steady_distortion_that_grows_suddenly_is_one_event(step):
    x = mains(T, 1) + mains(T, np.where(step > T, 0.08, 0.25), frequency=250)
    assert [(event.kind, round(event.duration)) for event in all_events(x)] == [("harmonics", 4)]
