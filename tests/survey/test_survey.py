import numpy as np
import pytest

import pqdcore
from pqdcore import PQDError, Recording
from pqdcore.recording import ArraySource, Channel
from pqdcore.survey import survey
from waves import FS, levels, mains, noisy, time

T = time(1)
HEALTHY = mains(T, 1, 1, 1)


def recording(samples, *channels, frequency=None):
    details = tuple(Channel(*[c] if isinstance(c, str) else c) for c in channels)
    return Recording(ArraySource(np.asarray(samples)), FS, details, frequency=frequency)


def sets(made, **options):
    return [phases.channels for phases in survey(made, **options).circuits]


def nominal(x, fs=FS):
    (phases,) = survey(Recording.from_array(noisy(x, 60) * 317, fs)).circuits
    return np.array(phases.nominal) / 317


def test_only_phase_voltages_are_picked():
    residual = levels(T, (0.3, 0.6, 2)) - 1
    samples = [
        *HEALTHY * 50,
        *HEALTHY * 60,
        HEALTHY[0] * residual * 90,
        110 + 0.2 * HEALTHY[0],
        T * 0 + 60,
        noisy(T * 0),
        HEALTHY[0] * 60,
    ]
    names = [
        ("Ia", "A"),
        ("Ib", "A"),
        ("Ic", "A"),
        *[(name, "V") for name in ("Va", "Vb", "Vc", "3U0", "VDC", "Va Mag", "Vspare", "Vsync")],
    ]
    plan = survey(recording(samples, *names))
    assert [phases.channels for phases in plan.circuits] == [("Va", "Vb", "Vc")]
    assert plan.left_out == {
        **dict.fromkeys(("VDC", "Va Mag", "Vspare"), "no mains voltage"),
        "3U0": "neutral",
        "Vsync": "not a phase of any circuit",
    }


@pytest.mark.parametrize(
    "names",
    [
        "Va Vb Vc",
        "UL1 UL2 UL3",
        "U1 U2 U3",
        "Vab Vbc Vca",
        "U12 U23 U31",
        "VR VS VT",
        "v_r v_y v_b",
        "x y z",
        "ch1 ch2 ch3",
    ],
)
def test_two_sets_stay_apart(names):
    first, second = ([f"{bus} {name}" for name in names.split()] for bus in ("west", "east"))
    assert sets(recording([*HEALTHY, *HEALTHY], *first, *second)) == [tuple(first), tuple(second)]


def test_interleaved_sets_are_sorted_out():
    made = recording(np.repeat(HEALTHY, 2, axis=0), "Va1", "Va2", "Vb1", "Vb2", "Vc1", "Vc2")
    assert sets(made) == [("Va1", "Vb1", "Vc1"), ("Va2", "Vb2", "Vc2")]


def test_currents_are_told_by_name_without_units():
    assert sets(recording([*HEALTHY, *HEALTHY], "IL1", "IL2", "IL3", "L1", "L2", "L3")) == [
        ("L1", "L2", "L3")
    ]


def test_an_unnamed_neutral_and_unwired_inputs_are_left_out():
    assert sets(Recording.from_array([*HEALTHY, 0.04 * HEALTHY[0]], FS)) == [("ch1", "ch2", "ch3")]
    assert sets(recording(noisy(mains(T, 1, 0, 0)), "Va", "Vb", "Vc")) == [("Va",)]
    assert sets(recording(noisy(HEALTHY[0] * [[1], [-1], [0]]), "Va", "Vb", "Vc")) == [("Va", "Vb")]


@pytest.mark.parametrize("names", [("Va", "Vb", "Vc"), ("ch1", "ch2", "ch3")])
def test_a_phase_that_is_dead_beside_two_sound_ones_is_lost(names):
    plan = survey(recording(noisy(mains(T, 1, 0, 1)), *names))
    assert plan.circuits[0].nominal == pytest.approx([1, 1, 1], abs=0.01)
    assert f"{names[1]} never shows a voltage, which counts as a lost or faulted phase" in plan.notes[0]


@pytest.mark.parametrize(("voltage", "current"), [
    ("U L{n}", "I L{n}"), ("Phase {p} Voltage", "Phase {p} Current"), ("L{n}-N", "L{n} Amps"),
    ("V({p})", "I({p})"), ("V(n00{n})", "I(R{n})"), ("Vabc:{n}", "Iabc:{n}"), ("Vgrid_{p}", "Igrid_{p}"),
    ("BusV{p}", "BusI{p}"), ("Voltage {p} to neutral", "Current {p}"), ("Phase-Neutral {n}", "Current {n}"),
    ("{p}相电压", "{p}相电流"), ("{p}相電圧", "{p}相電流"), ("Напряжение {p}", "Ток {p}"),
    ("Spannung L{n}", "Strom L{n}"), ("Tensão {p}", "Corrente {p}"), ("Fase {p}", "Corriente {p}"),
    ("Tension {n}", "Intensité {n}"), ("Spanning L{n}", "Stroom L{n}"),
])  # fmt: skip
def test_names_tell_voltages_from_currents(voltage, current):
    names = [form.format(n=n, p=p) for form in (current, voltage) for n, p in enumerate("ABC", 1)]
    assert sets(recording([*HEALTHY, *HEALTHY], *names)) == [tuple(names[3:])]
    assert sets(recording(HEALTHY[[0, 0]], *names[::3])) == [(names[3],)]


def test_names_that_only_look_like_something_else():
    assert sets(recording(HEALTHY, "U", "V", "W")) == [("U", "V", "W")]
    assert sets(recording(HEALTHY[:2], "Vo", "Io")) == [("Vo",)]
    with pytest.raises(PQDError, match="neutral"):
        survey(recording(HEALTHY[:2], ("Vo", "V"), ("Io", "A")))


@pytest.mark.parametrize(
    "names", ["1 2 3 4 5 6", "L1-N L2-N L3-N L1-L2 L2-L3 L3-L1", "UL1 UL2 UL3 UL1L2 UL2L3 UL3L1"]
)
def test_phase_and_line_voltages_faulted_throughout(names):
    phases = mains(T, 0.3, 1, 1)
    plan = survey(recording([*phases, *phases - np.roll(phases, -1, axis=0)], *names.split()))
    assert [found.nominal for found in plan.circuits] == [
        pytest.approx([level] * 3, rel=0.01) for level in (1, 3**0.5)
    ]


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4, 5], [3, 4, 5, 0, 1, 2], [0, 3, 1, 4, 2, 5], [3, 0]])
@pytest.mark.parametrize(
    "currents",
    [mains(T, levels(T, (0.3, 0.5, 6)), 1, 1, phase=0), HEALTHY + mains(T, 0.3, 0.3, 0.3, frequency=350)],
    ids=["surging", "distorted"],
)
def test_unnamed_currents_are_told_by_their_behaviour(order, currents):
    samples = np.vstack([230 * mains(T, levels(T, (0.3, 0.5, 0.4)), 1, 1), 900 * currents])
    (found,) = survey(Recording.from_array(samples[order], FS)).circuits
    assert all(order[row] < 3 for row in found.rows)
    assert len(found.rows) == len(order) // 2


def test_unnamed_sets_that_could_all_be_voltages_are_kept():
    plan = survey(Recording.from_array([*HEALTHY, *mains(T, *[levels(T, (0.2, 0.4, 0.3))] * 3)], FS))
    assert len(plan.circuits) == 2
    assert "--channels" in plan.notes[0]


@pytest.mark.parametrize("chosen", [["Vb", "vc"], ["2", "3"], [1, 2]])
def test_channels_can_be_chosen(chosen):
    assert sets(recording(HEALTHY, "Va", "Vb", "Vc"), channels=chosen) == [("Vb", "Vc")]


@pytest.mark.parametrize(("actual", "declared", "expected", "source"), [
    (50, None, 50, "measured"), (59.7, None, 60, "measured"), (60, 50, 60, "measured"),
    (47, 50, 50, "declared"), (50, 0, 50, "measured"), (64, 60, 60, "declared"),
])  # fmt: skip
def test_frequency(actual, declared, expected, source):
    plan = survey(recording(mains(T, 1, frequency=actual), "V", frequency=declared))
    assert (plan.frequency, plan.frequency_source) == (expected, source)


def test_a_tripped_lines_ringing_is_not_the_frequency():
    x = np.where(
        T < 0.2, mains(T, 1, 1, 1, frequency=60), mains(T, 1.1, 0.7, 0.7, frequency=46) * np.exp(-T / 2)
    )
    assert survey(Recording.from_array(x, FS)).frequency == 60


@pytest.mark.parametrize("phases", [1, 3])
@pytest.mark.parametrize(
    "spans",
    [
        [(0, 0.2, 0.6)],
        [(0, 0.7, 0.8)],
        [(0, 0.85, 0.5)],
        [(0.1, 1, 0.7)],
        [(0.1, 0.9, 1.3)],
        [(0.05, 1, 0.03)],
        [(0.035, 1, 0.05)],
        [(0, 0.8, 0)],
        [(0, 0.94, 0)],
        [(0, 0.5, 0.04)],
        [(0.1, 0.2, 0.5), (0.2, 1, 0)],
        [(0.3, 1, 1.04)],
    ],
    ids=str,
)
def test_nominal_despite_events(spans, phases):
    assert nominal(mains(T, *[levels(T, *spans)] * phases)) == pytest.approx(1, abs=0.015)


def test_nominal_when_one_phase_swells_to_the_end():
    assert nominal(mains(T, levels(T, (0.1, 1, 1.4)), 1, 1)) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("share", [1, 0.6])
def test_nominal_with_an_earth_fault_from_the_first_sample(share):
    assert nominal(HEALTHY - share * HEALTHY[0]) == pytest.approx([1, 1, 1], abs=0.01)
    assert nominal(mains(T, 0.3, 1, 1)) == pytest.approx([1, 1, 1], abs=0.01)


def test_nominal_with_two_phases_earthed_from_the_first_sample():
    assert nominal(mains(T, 0.1, 0.1, 1)) == pytest.approx([1, 1, 1], abs=0.01)


@pytest.mark.parametrize("level", [1, 0.5**0.5])
@pytest.mark.parametrize("span", [(0, 0.3, 1.2), (0.3, 1, 1.2), (0, 0.8, 0.85)])
def test_a_per_unit_level_settles_which_part_is_the_event(level, span):
    (phases,) = survey(Recording.from_array(level * mains(T, levels(T, span)), FS)).circuits
    assert phases.nominal == pytest.approx([level], rel=0.01)


@pytest.mark.parametrize("nominal", [1, 0.5**0.5])
def test_per_unit_data_declares_its_nominal(nominal):
    assert survey(recording(1.04 * nominal * HEALTHY[:1], ("Va", "p.u."))).circuits[0].nominal == (nominal,)


def test_each_phase_keeps_its_own_gain():
    assert nominal(mains(T, 1, 1.06, 0.97)) == pytest.approx([1, 1.06, 0.97], abs=0.002)


def test_a_brief_energisation_in_a_long_record_is_found():
    t = time(120, 800)
    assert nominal(mains(t, 1 - levels(t, (61.3, 61.9, 0))), 800) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("declared", "expected"), [(240, 240), (240 * 3**0.5, 240), (11000, 230)])
def test_a_declared_nominal_is_used_where_the_signal_agrees(declared, expected):
    (phases,) = survey(recording(230 * HEALTHY[:1], ("V", "V", "", "", declared))).circuits
    assert phases.nominal == pytest.approx([expected], rel=1e-3)


@pytest.mark.parametrize("declared", [317, 317 * 3**0.5])
@pytest.mark.parametrize("span", [(0, 1, 0.87), (0, 1, 0.3), (0, 1, 1.15), (0.04, 1, 0.87), (0.04, 1, 0.2)])
def test_a_declared_nominal_holds_inside_an_event(declared, span):
    made = recording(317 * mains(T, levels(T, span)), ("V", "V", "", "", declared))
    (phases,) = survey(made).circuits
    # A deep sag throughout cannot show whether a phase or a line voltage was declared.
    assert phases.nominal[0] == pytest.approx(317) or (span[2], declared) == (0.3, 317)
    assert phases.nominal_source == "declared"


def test_a_sag_to_a_phase_voltages_share_is_told_from_a_declared_line_voltage():
    names = [(name, "V", "", "", 317) for name in ("Va", "Vb", "Vc")]
    sagging = mains(T, *[levels(T, (0.04, 1, 0.58))] * 3)
    assert survey(recording(317 * sagging, *names)).circuits[0].nominal == (317, 317, 317)
    earthed = HEALTHY - HEALTHY[0] * (T > 0.2)
    assert survey(recording(183 * earthed, *names)).circuits[0].nominal == pytest.approx([183] * 3, abs=0.1)


def test_a_declared_nominal_far_from_a_long_record_is_not_used():
    plan = survey(recording(80 * mains(time(5), 1), ("V", "V", "", "", 230)))
    assert plan.circuits[0].nominal == pytest.approx([80], rel=1e-3)
    assert "does not fit" in plan.notes[0]


def test_a_converters_offset_is_taken_off():
    (phases,) = survey(Recording.from_array((2048 + 1000 * HEALTHY[0]).astype(np.int16), FS)).circuits
    assert (*phases.nominal, *phases.offsets) == pytest.approx((1000, 2048), abs=1)


@pytest.mark.parametrize("fs", [400, FS])
@pytest.mark.parametrize(
    "make",
    [lambda t: noisy(0 * t, 0), lambda t: 0 * t, lambda t: 0 * t + 5, lambda t: np.sin(2 * np.pi * 150 * t)],
)
def test_what_is_not_mains_is_refused(make, fs):
    with pytest.raises(PQDError, match="no voltage channel"):
        survey(Recording.from_array(make(time(30, fs)), fs))


def test_a_recording_of_currents_is_refused_as_such():
    with pytest.raises(PQDError, match=r"only currents \(IA, IB, IC\)") as caught:
        survey(recording(HEALTHY, *((name, "A") for name in ("IA", "IB", "IC"))))
    assert "rate" not in str(caught.value)


@pytest.mark.parametrize("unit", ["V sec", "kV RMS", "[V]", "V~", "Vpri", "千伏"])
def test_volts_as_recorders_spell_them(unit):
    assert sets(recording(HEALTHY, *((name, unit) for name in "ABC"))) == [("A", "B", "C")]


@pytest.mark.parametrize("names", ["UX UY UZ", "Neutral-L1 Neutral-L2 Neutral-L3"])
def test_no_phase_of_a_named_set_is_left_out(names):
    made = recording([*HEALTHY, HEALTHY[0] / 9], *names.split(), "Earth")
    assert sets(made) == [tuple(names.split())]


@pytest.mark.parametrize("names", [("CH1", "CH2"), ("Channel A", "Channel B")])
@pytest.mark.parametrize("size", [0.01, 0.15])
def test_a_current_probe_on_an_oscilloscope_is_no_voltage(names, size):
    voltage = mains(T, levels(T, (0.4, 0.5, 0.5)))[0]
    current = mains(T, size * levels(T, (0.4, 0.5, 6)), phase=0)[0]
    assert sets(recording([voltage, current], *((name, "V") for name in names))) == [names[:1]]


@pytest.mark.parametrize("count", [1, 3])
def test_three_live_cycles_may_end_a_long_record(count):
    t = time(20)
    np.testing.assert_allclose(nominal(mains(t, *[levels(t, (0, 19.94, 0))] * count)), 1, atol=0.02)


def test_a_set_in_several_units_claims_none_of_them():
    plan = survey(recording(HEALTHY * [[6350], [6.35], [6350]], ("Va", "V"), ("Vb", "kV"), ("Vc", "V")))
    assert (plan.circuits[0].unit, plan.notes) == ("", ("Va, Vb, Vc and their nominals are in V, kV, V",))


def test_a_trend_is_refused_as_one():
    with pytest.raises(PQDError, match="every 600 s is a trend"):
        survey(Recording.from_array(np.full(144, 230.0), 1 / 600))


def test_currents_named_after_a_bay_code():
    names = ["020AUA", "020AUB", "020AUC", "020BIA", "020BIB", "020BIC"]
    assert sets(recording([*HEALTHY, *HEALTHY], *names)) == [tuple(names[:3])]


@pytest.mark.parametrize("level", [0.3, 0.5, 0.85, 1.4])
@pytest.mark.parametrize(("duration", "start", "stop"), [(0.078, 0.02, 0.05), (0.2, 0.021, 0.178)])
def test_one_healthy_cycle_at_each_end_gives_the_nominal(level, duration, start, stop):
    t = time(duration)
    report = pqdcore.analyze(225 * mains(t, *[levels(t, (start, stop, level))] * 3), fs=6400)
    assert list(report.nominal.values()) == pytest.approx([225] * 3, rel=0.03)
    assert len(report.events) == 1


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("nominal", [None, 1])
def test_a_short_noisy_outage_is_not_refused(seed, nominal):
    t = time(0.2)
    samples = noisy(mains(t, levels(t, (0.04, 0.165, 0.05)), phase=seed), 24, seed)
    (event,) = pqdcore.analyze(samples, fs=6400, nominal=nominal).events
    assert event.kind == "interruption"
