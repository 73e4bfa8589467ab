"""Which currents make a bay, what it is called, and which voltages it goes with."""

import numpy as np
import pytest

import pqdcore
from pqdcore import Recording, synth
from pqdcore.recording import ArraySource, Channel
from pqdcore.survey import bays, survey, survey_labels
from waves import levels, mains, time

pytestmark = pytest.mark.filterwarnings("error")

FS = 1600
T = time(1, FS)
VOLTS = mains(T, 230, 230, 230)
LOAD = mains(T, 10, 10, 10, phase=0)
NOISE = np.random.default_rng(0).normal(0, 0.02, LOAD.shape)
PHASES = ["Va", "Vb", "Vc"]


def recording(rows, channels):
    details = tuple(Channel(one) if isinstance(one, str) else one for one in channels)
    return Recording(ArraySource(np.vstack(rows)), FS, details)


def wiring(circuit):
    return [(bay.name, bay.phases) for bay in circuit.bays]


def bays_by_circuit(rows, channels):
    return [[bay.name for bay in circuit.bays] for circuit in survey(recording(rows, channels)).circuits]


def three(form):
    return [form.format(p=letter.lower(), P=letter, n=number) for number, letter in enumerate("ABC", 1)]


@pytest.mark.parametrize(
    ("form", "name"),
    [
        ("I{p}", None), ("I{P}W", None), ("IL{n}", None), ("I{n}", None), ("I_{P}", None), ("010BI{P}", None),
        ("I{p}2", None), ("A{n}: I{P}", None), ("F{n}-I{P}", None), ("Phase {P} Current", None),
        ("{P}相电流", None),
        ("Ig_{P}", None), ("I{n}_TC_LT", "TC_LT"), ("I{p} \u04121", "\u04121"), ("Feeder3 I{p}", "Feeder3"),
        ("I | Bus-1 | phase: {P}", "Bus-1"), ("I{P} I_APA_230kV", "I_APA_230kV"), ("Line A I{p}", "Line A"),
        ("1号主变高压侧_I{p}", "1号主变高压侧"), ("Strom L{n} Trafo", "Trafo"), ("LINE1_IL{n}", "LINE1"),
    ],
)  # fmt: skip
def test_names_give_the_phases_and_a_short_name(form, name):
    names = three(form)
    channels = [*PHASES, names[2], names[0], names[1]]
    (circuit,) = survey(recording([VOLTS, LOAD[[2, 0, 1]]], channels)).circuits
    assert wiring(circuit) == [(name or ", ".join(names), "ABC")]
    assert [current.name for current in circuit.currents] == names
    assert survey_labels(channels, FS, 230)[0].bays == circuit.bays


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("Ia Ic", ["Ia Ic:AC"]),
        ("I1 I3", ["I1 I3:AC"]),
        ("Ib", ["Ib:B"]),
        ("Ia Ib Ic In", ["Ia Ib Ic:ABC", "In:N"]),
        ("3I0 Ia Ic", ["Ia Ic:AC", "3I0:N"]),
        ("I1 I2 I3 I4", ["I1 I2 I3:ABC", "I4:N"]),
        ("IL1 IL2 IL3 IE IEE", ["IL1 IL2 IL3:ABC", "IE:N", "IEE:N"]),
        ("IAW IAX IBW IBX ICW ICX", ["IAW IBW ICW:ABC", "IAX IBX ICX:ABC"]),
        ("F1_Ia F1_Ic F2_Ia F2_Ib F2_Ic F3_Ib", ["F1_Ia F1_Ic:AC", "F2_Ia F2_Ib F2_Ic:ABC", "F3_Ib:B"]),
        ("A_Ia A_Ic B_Ia B_Ic C_Ia C_Ic", ["A_Ia A_Ic:AC", "B_Ia B_Ic:AC", "C_Ia C_Ic:AC"]),
        ("red-amps yellow-amps blue-amps", ["red-amps yellow-amps blue-amps:ABC"]),
        ("Ia Ib Ic I1 I2", ["Ia Ib Ic:ABC"]),
    ],
)
def test_a_file_and_a_stream_find_the_same_bays(names, expected):
    channels = PHASES + names.split()
    made = recording([VOLTS, np.tile(LOAD, (2, 1))[: len(channels) - 3]], channels)
    plan = survey(made)
    streamed, left_out = survey_labels(channels, FS, 230)
    assert [f"{' '.join(bay.channels)}:{bay.phases}" for bay in plan.circuits[0].bays] == expected
    assert (streamed.bays, left_out) == (plan.circuits[0].bays, plan.left_out)


def test_the_header_comes_before_the_names():
    fields = zip(("CH7", "CH8", "CH9", "CH10"), ("L3", "L1", "L2", "N"), strict=True)
    channels = PHASES + [Channel(name, "A", phase, "Line 4") for name, phase in fields]
    (circuit,) = survey(recording([VOLTS, LOAD[[2, 0, 1, 0]]], channels)).circuits
    assert wiring(circuit) == [("Line 4", "ABC"), ("Line 4 N", "N")]
    assert circuit.bays[0].channels == ("CH8", "CH9", "CH7")


def test_currents_without_phases_are_grouped_by_their_waves():
    channels = PHASES + [Channel(f"ai{number}", "A") for number in range(6)]
    interleaved = np.stack([LOAD, 5 * LOAD], axis=1).reshape(6, -1)
    (circuit,) = survey(recording([VOLTS, interleaved], channels)).circuits
    assert [bay.channels for bay in circuit.bays] == [("ai0", "ai2", "ai4"), ("ai1", "ai3", "ai5")]


def test_equal_names_give_distinct_bays_that_keep_their_names_when_one_is_idle():
    channels = PHASES + three("Line I{p}") * 2
    both, one = (bays_by_circuit([VOLTS, first, LOAD], channels)[0] for first in (LOAD, NOISE))
    assert len(set(both)) == 2
    assert one == both[1:]


@pytest.mark.parametrize(
    ("unit", "ratio", "factor"), [("A", 1, 1), ("kA", 1, 1e3), ("mA", 200, 0.2), ("", 1, None), ("?", 80, 80)]
)
def test_the_factor_to_primary_amperes(unit, ratio, factor):
    channels = PHASES + [Channel(name, unit, to_primary=ratio) for name in three("I{p}")]
    (bay,) = survey(recording([VOLTS, LOAD], channels)).circuits[0].bays
    assert (bay.unit, bay.to_amperes) == (unit, pytest.approx(factor))


def burst(start=0.5, stop=0.54):
    return (start <= T) & (stop > T)


@pytest.mark.parametrize(
    ("wave", "reason"),
    [
        (NOISE[0], bays.NOISE),
        (0 * T, bays.NOISE),
        (np.full_like(T, np.nan), bays.NOISE),
        (0.1 + NOISE[0], bays.NOISE),
        (0.3 + NOISE[0], bays.NOT_ALTERNATING),
        (300 + mains(T, 9, frequency=300)[0], bays.NOT_ALTERNATING),
        (40 * levels(T, (0.5, 0.6, 20)), bays.NOT_ALTERNATING),
        (NOISE[0] + 0.0015 * LOAD[0], bays.NOISE),
        (NOISE[0] + 0.003 * LOAD[0], None),
        (NOISE[0] * (1 + 2 * burst()), bays.NOISE),
        (NOISE[0] * (1 + 5 * burst()), None),
        (NOISE[0] + LOAD[0] * burst(), None),
        (NOISE[0] + (LOAD[0] + 14 * np.exp(-abs(T - 0.5) / 0.1)) * burst(), None),
        (np.where(T < 0.2, np.nan, NOISE[0]), bays.NOISE),
        (mains(T, 3, frequency=150)[0], None),
        (LOAD[0] ** 31, None),
        (LOAD[0].clip(0), None),
        (2048 + LOAD[0], None),
    ],
)
def test_an_input_is_left_out_only_if_no_current_ever_flows(wave, reason):
    wave = wave / max(1, np.nan_to_num(wave).max() / 1e4)
    assert survey(recording([VOLTS, wave], [*PHASES, "In"])).left_out.get("In") == reason


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("IDC_G1", "a DC quantity"),
        ("I_1 Mag", bays.COMPUTED),
        ("IA87", bays.COMPUTED),
        ("Idiff L1", bays.COMPUTED),
        ("Ia remote", "a current at the far end of the line"),
        ("i:FAULTB", "the current in a simulated fault's own branch"),
        ("I spare", bays.NO_PHASE),
    ],
)
def test_a_current_of_no_bay_has_its_reason(name, reason):
    made = recording([VOLTS, LOAD, LOAD[0]], [*PHASES, *three("I{p}"), Channel(name, "A")])
    assert survey(made).left_out == {name: reason}


def test_a_word_in_every_name_rules_out_no_current():
    names = three("Fault 3 V{p}") + three("Fault 3 I{p}")
    assert bays_by_circuit([VOLTS, LOAD], names) == [["Fault 3"]]


def test_the_copies_of_a_line_differential_relay_are_no_bays():
    channels = PHASES + [name for form in ("I{P}", "I{P}L", "I{P}X", "I{P}T") for name in three(form)]
    assert bays_by_circuit([VOLTS, *[LOAD] * 4], channels) == [["IA, IB, IC"]]


def test_a_dead_line_that_is_closed_onto_a_fault_keeps_its_three_phases():
    amps = NOISE + 100 * LOAD * burst(0.5, 0.6) * [[1], [0], [0]]
    (circuit,) = survey(recording([VOLTS, amps], PHASES + three("I{p}"))).circuits
    assert wiring(circuit) == [("Ia, Ib, Ic", "ABC")]


@pytest.mark.parametrize(("gains", "phases"), [((1, 0, 1), "AC"), ((1, 0, 0.5), "ABC"), ((0, 1, 1), "ABC")])
def test_an_input_without_a_current_transformer(gains, phases):
    plan = survey(recording([VOLTS, NOISE + LOAD * np.c_[list(gains)]], PHASES + three("I{p}")))
    assert plan.circuits[0].bays[0].phases == phases
    assert plan.left_out == ({"Ib": bays.NOISE} if phases == "AC" else {})


def told(incidents):
    return [(one.cause, one.phases, one.direction, one.bay) for one in incidents]


@pytest.mark.parametrize("seconds", [2, 40])
def test_a_bay_that_carries_only_one_fault_is_found_wherever_that_lies(seconds):
    t = time(seconds, FS)
    fault = 1 - levels(t, (1.5, 1.6, 0))
    level = 230 * (1 - 0.4 * fault)
    noise = np.random.default_rng(0).normal(0, 0.02, (6, len(t)))
    amps = np.vstack([0 * noise[:3], mains(t, *[900 * fault] * 3, phase=-1)]) + noise
    x = np.vstack([mains(t, level, level, level), amps])
    names = PHASES + three("Spare I{p}") + three("Line I{p}")
    stream = pqdcore.Stream(FS, 50, 230, channels=names, incidents=True)
    stream.push(x)
    stream.flush()
    found = told(pqdcore.analyze(x, fs=FS, channels=names).incidents)
    assert found == told(stream.take_incidents()) == [("fault", "ABC", "downstream", "Line")]


@pytest.mark.parametrize("cause", synth.CAUSES)
def test_an_unwired_bay_and_an_offset_change_no_incident_in_a_file_or_a_stream(cause):
    made = synth.incident(cause, 1)
    peak = abs(made.samples[3:]).max()
    noise = np.random.default_rng(0).normal(0, 1e-4 * peak, made.samples[3:].shape)
    x = np.vstack([made.samples[:3], noise, made.samples[3:] + 3 * peak])
    names = PHASES + three("I{P}X") + three("I{p}")
    options = {"fs": made.fs, "frequency": made.frequency, "nominal": made.nominal}
    stream = pqdcore.Stream(channels=names, incidents=True, **options)
    stream.push(x)
    stream.flush()
    expected = told(pqdcore.analyze(made.samples, channels=made.channels, **options).incidents)
    assert told(pqdcore.analyze(x, channels=names, **options).incidents) == expected
    assert told(stream.take_incidents()) == expected


# Several sets of voltages


@pytest.mark.parametrize(
    ("forms", "expected"),
    [
        (["V{p} North", "V{p} South", "I{p} South", "I{p} North"], [["North"], ["South"]]),
        (["U | BusBar-1 | phase: {P}", "U | BusBar-2 | phase: {P}", "I | Bus-2 | phase: {P}",
          "I | Bus-1 | phase: {P}"], [["Bus-1"], ["Bus-2"]]),
        (["220kV母线_U{p}", "35kV母线_U{p}", "35kV电容器_I{p}", "220kV线路_I{p}"],
         [["220kV线路"], ["35kV电容器"]]),
        (["V{p} North", "I{p} Mill", "V{p} South", "I{p} Town"], [["Mill"], ["Town"]]),
        (["I{p} Mill", "V{p} North", "I{p} Town", "V{p} South"], [["Mill"], ["Town"]]),
        (["V{P}Y", "V{P}Z", "I{p} Mill", "I{p} Town"], [["Mill", "Town"], []]),
        (["I{p} Mill", "I{p} Town", "V{P}Y", "V{P}Z"], [["Mill", "Town"], []]),
    ],
)  # fmt: skip
def test_a_bay_goes_with_the_voltages_that_its_name_or_its_place_shows(forms, expected):
    rows = [LOAD if "I" in form else VOLTS for form in forms]
    assert bays_by_circuit(rows, [name for form in forms for name in three(form)]) == expected


def test_the_circuit_field_comes_before_the_names():
    fields = (("V{p} 1", "G1"), ("V{p} 2", "G2"), ("I{p} 1", "G2"))
    channels = [Channel(name, circuit=field) for form, field in fields for name in three(form)]
    assert bays_by_circuit([VOLTS, VOLTS, LOAD], channels) == [[], ["G2"]]


def test_a_bay_goes_with_the_bus_that_changes_when_it_does():
    first, second = (levels(T, (start, start + 0.1, 0.5)) for start in (0.2, 0.7))
    names = [name for form in ("V{p} North", "V{p} South", "I{p} Mill", "I{p} Town") for name in three(form)]
    rows = [VOLTS * first, VOLTS * second, LOAD / second, LOAD / first]
    assert bays_by_circuit(rows, names) == [["Town"], ["Mill"]]


def test_a_bay_goes_with_three_phases_to_earth_rather_than_with_nearer_voltages():
    lines = VOLTS - np.roll(VOLTS, -1, axis=0)
    names = ["Line Vab", "Line Vbc", "Uab", "Ubc", "Uca", *PHASES, "Line Ia", "Line Ic", "Line In"]
    found = bays_by_circuit([lines[:2], lines, VOLTS, LOAD[[0, 2, 0]]], names)
    assert found == [[], [], ["Line", "Line N"]]


def test_a_bay_is_not_lost_with_its_dead_bus():
    names = [name for form in ("Bus1 V{p}", "Bus2 V{p}", "Bus2 I{p}") for name in three(form)]
    assert bays_by_circuit([VOLTS, NOISE, LOAD], names) == [["Bus2"]]


def test_recorders_own_files(public_data):
    def found(name):
        return [wiring(circuit) for circuit in survey(pqdcore.read(public_data / name)).circuits]

    assert found("records/relay_two_ct_sets.zip") == [[("IAW, IBW, ICW", "ABC")]]
    assert found("records/substation_4a7e9816.zip") == [[("Bus-1", "AC")], [("Bus-2", "AC")]]
    assert found("other_formats/pnnl_F1.pl4") == [[("i:SBUSA-25A, i:SBUSB-25B, i:SBUSC-25C", "ABC")]]
    names = [[name for name, _ in own] for own in found("comtrade/pycomtrade/test3.cfg")]
    assert names == [["GER 1"], ["GER 3"], ["GER 4"], ["TF7", "TF7 N"]]
