"""The nominal by ordered evidence."""

import numpy as np
import pytest

import pqdcore
from pqdcore import Recording
from pqdcore.recording import ArraySource, Channel
from pqdcore.survey.standard import is_standard
from waves import levels, mains, noisy, time

FS = 1600


def report(volts, *spans, gains=(1, 1, 1), duration=3, trigger=None, unit="V", rating=None, **options):
    t = time(duration, FS)
    x = volts * noisy(mains(t, *(gain * levels(t, *spans) for gain in gains)), 70)
    details = tuple(Channel(name, unit, rating=rating) for name in ("Va", "Vb", "Vc"))
    return pqdcore.analyze(Recording(ArraySource(x), FS, details, trigger=trigger), **options)


@pytest.mark.parametrize(
    ("volts", "spans", "facts", "nominal", "source", "other"),
    [
        (230, [], {"nominal": 240}, 240, "given", None),
        (65.7, [], {"rating": 110}, 63.5, "transformer ratio", None),
        (67.5, [], {"rating": 110}, 67.5, "opening", None),
        (67.5, [(1, 2, 0.94)], {"rating": 110}, 67.5, "opening", None),
        (6.35, [(0, 3, 0.75)], {"rating": 11000, "unit": "kV"}, 6.35, "transformer ratio", None),
        (63.5, [(0, 3, 0.85)], {"rating": 110}, 54, "opening", None),
        (317, [(0.2, 3, 1.2)], {"trigger": 0.21}, 317, "before the trigger", None),
        (290, [(0.2, 3, 1.2)], {"trigger": 0}, 348, "highest", 290),
        (317, [(0.2, 3, 1.35)], {}, 428, "highest", None),
        (230, [(0.2, 3, 1.2)], {}, 230, "standard voltage", None),
        (230, [(0, 0.2, 0.8)], {}, 230, "standard voltage", None),
        (210, [(0.2, 3, 1.18)], {}, 210, "opening", 247.8),
        (230, [(0.1, 3, 0.7)], {}, 230, "opening", None),
        (230, [(0, 0.3, 1.2)], {}, 230, "standard voltage", None),
        (235, [(0, 0.3, 1.2)], {}, 282, "opening", 235),
        (230, [(0, 0.3, 1.35)], {}, 310.5, "opening", None),
        (317, [(0, 1, 1.2)], {"duration": 9.9}, 380.4, "opening", None),
        (290, [(0, 1, 1.2)], {"duration": 19}, 348, "opening", None),
        (290, [(0, 1, 1.2)], {"duration": 25}, 290, "median", None),
        (230, [(0.2, 60, 0.7)], {"duration": 60}, 230, "standard voltage", None),
        (290, [(1, 58, 0.7)], {"duration": 60}, 290, "opening", None),
        (290, [(25, 60, 0.7)], {"duration": 60}, 290, "opening", None),
        (317, [(0.5, 20, 0.7)], {"duration": 20, "trigger": 0.5}, 317, "before the trigger", None),
        (317, [(0, 1, 0.42), (2, 3, 0.42)], {}, 133.1, "opening", None),
        (317, [(0, 1, 0.38), (2, 3, 0.38)], {}, 317, "opening", None),
    ],
)
def test_the_evidence_that_decides_is_named(volts, spans, facts, nominal, source, other):
    found = report(volts, *spans, **facts)
    assert list(found.nominal.values()) == pytest.approx([nominal] * 3, rel=0.003)
    assert source in found.circuits[0].nominal_source
    named = [float(note.split("be ")[1].split(";")[0]) for note in found.notes if "instead" in note]
    assert named == pytest.approx([other] if other else [], rel=0.003)


@pytest.mark.parametrize("opening", np.arange(6) / 6)
def test_a_day_of_tap_changes_keeps_its_dips(opening):
    t = time(100, 800)
    gain = 1 + 0.01 * np.round(5 * np.sin(2 * np.pi * (t / 100 + opening)))
    gain[t % 20 // 0.2 == 50] = 0.87
    events = pqdcore.analyze(236 * mains(t, gain, gain, gain), fs=800).events
    assert [event.kind for event in events] == ["sag"] * 5


@pytest.mark.parametrize(
    ("volts", "gains", "low"),
    [
        (230, (1, 0.81, 1), True),
        (230, (1.04, 0.86, 1), True),
        (317, (1.015, 0.85, 1), True),
        (317, (1.03, 0.85, 1), False),
    ],
)
def test_phases_share_a_nominal_unless_their_gains_are_unknown(volts, gains, low):
    found = report(volts, gains=gains)
    assert [(event.kind, event.channels) for event in found.events] == [("sag", ("Vb",))] * low
    assert any("its own nominal" in note for note in found.notes) != low


@pytest.mark.parametrize("pick_up", [1e-4, 0.03])
@pytest.mark.parametrize("duration", [3, 90])
def test_pick_up_is_never_the_nominal(pick_up, duration):
    found = report(6350, (0, 2.2, pick_up), (2.5, duration, pick_up), duration=duration, trigger=2.2)
    assert [event.kind for event in found.events] == ["interruption"] * 2
    assert found.nominal["Va"] == pytest.approx(6350, rel=0.003)


def test_a_dead_line_switched_onto_a_fault():
    found = report(230, (0, 1, 1e-3), (1.06, 3, 0), gains=(np.where(time(3, FS) > 1, 0.5, 1), 1, 1))
    assert [event.kind for event in found.events] == ["interruption", "sag", "interruption"]
    assert found.events[1].magnitude == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    ("level", "channel", "frequency", "standard"),
    [
        (251, Channel("Va", "V"), 50, True), (253, Channel("Va", "V"), 50, False),
        (277, Channel("Va", "V"), 60, True), (277, Channel("Va", "V"), 50, False),
        (11, Channel("Vab", "kV"), 50, True), (11, Channel("Vab", "V"), 50, False),
        (1, Channel("Va"), 50, True), (1, Channel("Va", "V"), 50, False),
        (3.175, Channel("Va", "V", to_primary=2000), 50, True),
    ],
)  # fmt: skip
def test_standard_voltages(level, channel, frequency, standard):
    assert is_standard(level, channel=channel, frequency=frequency) == standard


def test_measured_and_simulated_records(public_data):
    def kinds(name):
        data = np.load(public_data / "incidents" / name)
        reports = [pqdcore.analyze(volts, fs=float(data["fs"])) for volts in data["volts"]]
        assert {len(report.channels) for report in reports} == {3}
        return [{event.kind for event in report.events} for report in reports]

    assert all("sag" in found for found in kinds("simulink_faults.npz"))
    assert kinds("motor_start_8MW.npz") == [{"sag"}]


@pytest.mark.parametrize(
    ("volts", "gains", "own"),
    [(170, (1, 0.35, 0.8), True), (170, (1, 0.3, 0.8), False), (230, (1, 0.55, 0.8), False)],
)
def test_evenly_spaced_phases_at_no_known_voltage_have_their_own_gains(volts, gains, own):
    assert bool(report(volts, gains=gains).events) != own


@pytest.mark.parametrize(("height", "nominal"), [(3.5, 230), (4.5, 1035)])
def test_a_standard_opening_stands_against_a_resonance(height, nominal):
    assert report(230, (0.1, 3, height)).circuits[0].nominal[0] == pytest.approx(nominal, rel=0.01)


def test_a_fault_that_sets_the_voltage_swinging_leaves_the_opening_as_nominal():
    t = time(0.3, FS)
    level = np.where(t < 0.07, 1, 1.2 + 0.08 * np.sin(2 * np.pi * 14 * t))
    found = pqdcore.analyze(200 * noisy(mains(t, level, level, level), 70), fs=FS)
    assert found.circuits[0].nominal[0] == pytest.approx(200, rel=0.01)


def test_three_clean_cycles_give_the_frequency_of_a_line_that_then_swings():
    t = time(0.2, 3840)
    angle = 2 * np.pi * (np.where(t < 0.051, 60 * t, 52 * t + 0.1) - np.arange(3)[:, None] / 3)
    wave = np.sin(angle) + 0.3 * (t > 0.051) * np.sin(angle * 0.6)
    assert pqdcore.analyze(wave, fs=3840).frequency == 60


@pytest.mark.parametrize("volts", [230, 317])
@pytest.mark.parametrize("level", [0.45, 0.7, 0.85, 1.2])
@pytest.mark.parametrize("duration", [9, 11, 19, 21, 40])
def test_a_long_event_is_the_same_in_a_record_of_any_length(volts, level, duration):
    found = report(volts, (1, 8, level), duration=duration)
    assert [event.kind for event in found.events] == ["sag" if level < 1 else "swell"]
    assert found.nominal["Va"] == pytest.approx(volts, rel=0.003)


@pytest.mark.parametrize("duration", [9, 11])
def test_flicker_has_its_mean_as_nominal_at_any_length(duration):
    t = time(duration, FS)
    level = 317 * (1 + 0.08 * np.cos(2 * np.pi * 6 * t))
    assert pqdcore.analyze(mains(t, level), fs=FS).nominal["ch1"] == pytest.approx(317, rel=0.02)


@pytest.mark.parametrize(
    ("volts", "spans", "gains"),
    [
        (230, [(0.2, 3, 1.2)], (1, 1, 1)),
        (6350, [(0, 0.3, 1.2)], (1, 1, 1)),
        (6350, [], (1.04, 0.86, 1)),
        (292e3, [(0.1, 3, 3.3)], (1, 1, 1)),
    ],
)
def test_without_a_unit_kilovolts_give_the_nominal_of_volts(volts, spans, gains):
    for size in (volts, volts / 1e3):
        found = report(size, *spans, gains=gains, unit="")
        assert list(found.nominal.values()) == pytest.approx([size] * 3, rel=0.003)


def two_sets(first, second, ratings=(None, None)):
    t = time(1, FS)
    x = np.vstack([mains(t, level, level, level) for level in (first(t), second(t))])
    details = tuple(
        Channel(f"V{phase} {bus}", "V", rating=rating)
        for bus, rating in enumerate(ratings)
        for phase in "abc"
    )
    circuits = pqdcore.analyze(Recording(ArraySource(x), FS, details)).circuits
    return [circuit.nominal[0] for circuit in circuits]


@pytest.mark.parametrize(
    ("gain", "ratings", "nominals"),
    [
        (1.015, (None, None), [60, 60]),
        (1.025, (None, None), [60, 61.5]),
        (1, (None, 100), [57.74, 57.74]),
        (1.015, (110, 110), [60, 60]),  # Only the second comes within 5 % of its rating.
    ],
)
def test_one_voltage_measured_twice_has_one_nominal(gain, ratings, nominals):
    found = two_sets(lambda t: 60 + 0 * t, lambda t: 60 * gain + 0 * t, ratings)
    assert found == pytest.approx(nominals, rel=0.002)


def test_a_line_that_is_energised_only_during_a_sag_has_the_nominal_of_its_bus():
    found = two_sets(lambda t: 42 * (1 - levels(t, (0.4, 0.6, 0))), lambda t: 60 * levels(t, (0.4, 0.6, 0.7)))
    assert found == pytest.approx([60, 60], rel=0.002)


def test_buses_that_are_joined_later_keep_their_own_nominals():
    found = two_sets(lambda t: np.where(t < 0.2, 57, 60), lambda t: 60 + 0 * t)
    assert found == pytest.approx([57, 60], rel=0.002)
