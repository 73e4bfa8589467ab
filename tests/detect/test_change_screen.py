"""A window is graded only if its wave differs from the last that was."""

from dataclasses import replace

import numpy as np
import pytest

from pqdcore.measure import meter
from pqdcore.model import Model
from waves import all_events, kinds, levels, mains, noisy, ring, time

T = time(4)
RAMP = np.interp(T, (0.5, 3.5), (0, 1))
NOTCHES = np.degrees(100 * np.pi * T) % 60 < 5
WAVES = {
    "harmonics": mains(T, 1) + mains(T, 0.12 * RAMP, frequency=250),
    "notch": mains(T, 1 - 0.35 * RAMP * NOTCHES),
    "flicker": mains(T, 1 + 0.08 * RAMP * np.sin(2 * np.pi * 9 * T)),
    "oscillatory_transient": mains(T, 1) + ring(T, 2.013, 0.2),
    "spike": mains(T, 1) + 0.6 * (np.arange(len(T)) == 9000),
    "sag": mains(T, levels(T, (1, 1.5, 0.6))),
}


@pytest.mark.parametrize("kind", ["harmonics", "notch", "flicker"])
def test_a_slow_onset_adds_up(kind):
    assert kind in kinds(noisy(WAVES[kind], 60))


@pytest.mark.parametrize(("change", "fewest", "most"), [(meter.CHANGE_PU, 3, 12), (-1, 3 * 39, 3 * 40)])
@pytest.mark.parametrize("frequency", [50, 49.93])
def test_a_steady_record_has_few_windows_graded(monkeypatch, frequency, change, fewest, most):
    counts, grades = [], Model.grades_as_given
    monkeypatch.setattr(
        Model, "grades_as_given", lambda model, x, *rest: counts.append(len(x)) or grades(model, x, *rest)
    )
    monkeypatch.setattr(meter, "CHANGE_PU", change)
    x = mains(T, 1, 1, 1, frequency=frequency) + mains(T, 0.03, 0.03, 0.03, frequency=5 * frequency)
    assert kinds(noisy(x, 60)) == []
    assert fewest <= sum(counts) <= most


@pytest.mark.parametrize("kind", WAVES)
def test_the_screen_changes_no_event(monkeypatch, kind):
    x = noisy(WAVES[kind], 60)
    screened = [replace(event, grades={}) for event in all_events(x)]
    monkeypatch.setattr(meter, "CHANGE_PU", -1)
    assert screened == [replace(event, grades={}) for event in all_events(x)]
    assert kind in [event.kind for event in screened]
