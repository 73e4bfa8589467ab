"""Distances on a line whose currents have their decaying offsets."""

from dataclasses import replace

import numpy as np
import pytest

import location as bench
import pqdcore
from feeder import ABC, FS
from two_sources import NAMES, Network

pytestmark = pytest.mark.filterwarnings("error")

LINE = pqdcore.Line(100, Network.z1, Network.z0)


def seen(network, end=0, fs=3200, change=lambda samples: samples, **options):
    return bench.fault_in(change(network.recorded(end, fs, **options)), fs)


def width(found):
    return found.high_km - found.low_km


@pytest.mark.parametrize("phases", ["AG", "BG", "CG", "AB", "BC", "CA", "ABG", "BCG", "CAG", "ABC"])
@pytest.mark.parametrize("share", [0.03, 0.6, 0.97])
def test_a_bolted_fault_is_found_from_either_end_and_from_both(phases, share):
    network = Network(share, phases, frequency=49.9, onset=0.207)
    near, far = seen(network), seen(network, 1, 1000, start=0.0137)
    found = [pqdcore.locate(LINE, *ends) for ends in ([near], [near, far], [far, near])]
    assert [one.km for one in found] == pytest.approx([100 * share, 100 * share, 100 - 100 * share], abs=0.3)
    assert [one.method for one in found] == ["one end", "two ends", "two ends"]
    assert all(0 <= one.low_km < one.km < one.high_km <= 100 and width(one) < 20 for one in found)
    assert (pqdcore.is_on_line(LINE, near), pqdcore.is_on_line(LINE, near, far)) == (None, True)


@pytest.mark.parametrize("load_degrees", [-15, 15])
def test_resistance_widens_the_range_of_one_end_and_leaves_two_ends_alone(load_degrees):
    widths = []
    for resistance in (0.1, 15, 40):
        network = Network(0.5, resistance=resistance, load_degrees=load_degrees)
        near, far = seen(network), seen(network, 1)
        one, two = pqdcore.locate(LINE, near), pqdcore.locate(LINE, near, far)
        assert one.low_km < 50 < one.high_km
        assert (two.km, width(two) < 10) == (pytest.approx(50, abs=0.3), True)
        widths.append(width(one))
    assert widths[0] < 0.9 * widths[1] < 0.6 * widths[2]


def test_a_short_fault_is_found_in_a_wider_range():
    found = [pqdcore.locate(LINE, seen(Network(0.4, onset=0.205, cycles=cycles))) for cycles in (5, 1.5, 0.7)]
    assert [one.km for one in found] == pytest.approx([40] * 3, abs=1)
    assert width(found[0]) < 0.95 * width(found[1]) < 0.8 * width(found[2])


@pytest.mark.parametrize("phases", ["AG", "BC", "ABC"])
@pytest.mark.parametrize("share", [-0.3, 1.3])
def test_a_fault_behind_either_end_gets_no_distance(phases, share):
    network = Network(share, phases)
    near, far = seen(network), seen(network, 1)
    assert (pqdcore.locate(LINE, near, far), pqdcore.is_on_line(LINE, near, far)) == (None, False)
    assert pqdcore.locate(LINE, near if share < 0 else far) is None
    # The currents alone tell it too.
    assert pqdcore.is_on_line(LINE, *(replace(one, direction=None) for one in (near, far))) is False


@pytest.mark.parametrize(("share", "km"), [(1.05, 100), (1.9, None)])
def test_one_end_gives_no_distance_to_a_fault_far_beyond_the_line(share, km):
    found = pqdcore.locate(LINE, seen(Network(share, "BC")))
    assert (found and found.km) == km


@pytest.mark.parametrize(("share", "is_found"), [(0.3, True), (0.02, False), (-0.3, False)])
def test_with_no_direction_the_impedance_must_show_one(share, is_found):
    assert bool(pqdcore.locate(LINE, replace(seen(Network(share)), direction=None))) == is_found


def test_the_letters_and_the_units_change_nothing():
    network = Network(0.7, "BG", resistance=5)
    expected = pqdcore.locate(LINE, seen(network), seen(network, 1)).km
    for rows in ([1, 2, 0, 4, 5, 3], [0, 2, 1, 3, 5, 4]):
        ends = [seen(network, end, change=lambda samples, rows=rows: samples[rows]) for end in (0, 1)]
        assert pqdcore.locate(LINE, *ends).km == pytest.approx(expected, abs=0.05)
    table = {
        f"{name} [k{'VA'[name[0] == 'I']}]": row / 1e3
        for name, row in zip(NAMES, network.recorded(), strict=True)
    }
    (in_kilo,) = pqdcore.analyze(table, fs=3200).incidents
    assert pqdcore.locate(LINE, in_kilo, seen(network, 1)).km == pytest.approx(expected, abs=0.05)


def test_a_channels_skew_is_taken_off():
    network = Network(0.7, "BG", resistance=5)
    samples = np.vstack([network.recorded()[:3], network.recorded(start=2e-4)[3:]])
    recording = pqdcore.Recording.from_array(samples, 3200, NAMES)
    details = tuple(replace(one, skew=2e-4 * (one.name[0] == "I")) for one in recording.details)
    (incident,) = pqdcore.analyze(replace(recording, details=details)).incidents
    assert pqdcore.locate(LINE, incident).km == pytest.approx(pqdcore.locate(LINE, seen(network)).km, abs=0.1)


@pytest.mark.parametrize(("phases", "one_end"), [("BG", None), ("BC", 70)])
def test_voltages_between_lines_show_an_earth_fault_only_from_both_ends(phases, one_end):
    network = Network(0.7, phases)
    ends = []
    for end in (0, 1):
        samples = network.recorded(end)
        samples[:3] -= np.roll(samples[:3], -1, axis=0)
        ends += pqdcore.analyze(samples, fs=3200, channels=["Vab", "Vbc", "Vca", *NAMES[3:]]).incidents
    found = pqdcore.locate(LINE, ends[0])
    assert (found and round(found.km), round(pqdcore.locate(LINE, *ends).km)) == (one_end, 70)


def test_a_far_end_that_does_not_fit_is_not_used():
    network = Network(0.3)
    near = seen(network)
    for factors in ([0.85] * 3 + [1] * 3, [1] * 3 + [-1] * 3, [1] * 3 + [0.005] * 3):
        far = seen(network, 1, change=lambda samples, factors=factors: samples * np.c_[factors])
        found = pqdcore.locate(LINE, near, replace(far, direction=None))
        assert (found.method, round(found.km)) == ("one end", 30)
    assert (
        pqdcore.locate(LINE, near, seen(network, 1, change=lambda samples: 0.95 * samples)).method
        == "two ends"
    )


@pytest.mark.parametrize(("start", "rows"), [(0.22, [0, 1, 2]), (0, [1, 2, 0]), (0, [0, 2, 1])])
def test_a_far_end_with_no_cycle_before_or_other_letters_is_compared_by_size(start, rows):
    network = Network(0.3, "BG", resistance=10, cycles=10)
    far = seen(network, 1, change=lambda samples: samples[[*rows, *np.add(rows, 3)]], start=start)
    found = pqdcore.locate(LINE, seen(network), far)
    assert (found.method, found.km) == ("two ends", pytest.approx(30, abs=0.5))


def test_two_faults_are_not_taken_for_one():
    assert pqdcore.is_on_line(LINE, seen(Network(0.3)), seen(Network(1.3, "BC"), 1)) is False


@pytest.mark.parametrize("share", [0.15, 0.7])
def test_two_ends_wait_for_a_falling_resistance_to_settle(share):
    ends = []
    for end in (0, 1):
        samples = Network(share, resistance=90, cycles=7).recorded(end)
        for step, resistance in enumerate((50, 25, 10, 4), 1):
            samples[:, 640 + 32 * step :] = Network(share, resistance=resistance, cycles=7).recorded(end)[
                :, 640 + 32 * step :
            ]
        ends.append(bench.fault_in(samples, 3200))
    assert pqdcore.locate(LINE, *ends).km == pytest.approx(100 * share, abs=1)


def test_the_far_end_serves_alone_if_the_near_one_has_no_currents():
    network = Network(0.3)
    (near,) = pqdcore.analyze(network.recorded()[:3], fs=3200).incidents
    assert pqdcore.locate(LINE, near) is None
    assert pqdcore.locate(LINE, near, seen(network, 1)).km == pytest.approx(30, abs=0.3)


@pytest.mark.parametrize(("volts", "is_found"), [(66, False), (230, True)])
def test_secondary_values_are_not_set_against_primary_ohms(volts, is_found):
    assert bool(pqdcore.locate(LINE, seen(Network(volts=volts)))) == is_found


def test_a_record_that_opens_in_the_fault_or_on_a_dead_line():
    network = Network(0.3, "BC", cycles=10)
    assert pqdcore.locate(LINE, seen(network, start=0.22)).km == pytest.approx(30, abs=0.5)
    samples = network.recorded(seconds=0.38)
    samples[:, :640] *= 1e-4
    (closing,) = pqdcore.analyze(samples, fs=3200, channels=NAMES, nominal=network.volts).incidents
    assert pqdcore.locate(LINE, closing).km == pytest.approx(30, abs=0.5)


def test_a_fault_that_flashes_over_late_is_found_by_its_full_current():
    slight = Network(0.3, resistance=400, load_degrees=1, onset=0.2, cycles=100).recorded(seconds=1.2)
    full = Network(0.3, load_degrees=1, onset=0.2, cycles=40).recorded(seconds=1.2)
    slight[:, 2560:] = full[:, 2560:]
    assert pqdcore.locate(LINE, bench.fault_in(slight, 3200)).km == pytest.approx(30, abs=0.5)


def long_line(share, reactor):
    """Each end's phasors per unit, before and in a three-phase fault, on 400 km with its capacitance."""
    z1, b1 = 8 + 120j, (100 * np.pi * 400 / 293_000) ** 2 / 120

    def section(part):
        angle = np.sqrt(1j * b1 * z1) * part
        surge = np.sqrt(z1 / (1j * b1))
        chain = [[np.cosh(angle), surge * np.sinh(angle)], [np.sinh(angle) / surge, np.cosh(angle)]]
        return np.array([[1, 0], [-1j * reactor * b1, 1]]) @ chain

    sides = [section(share), section(1 - share)]
    found = []
    for shunt in (0, 1 / 3):
        # The unknowns are the fault's voltage, and the current into it from each side.
        rows = [np.array([1, 30j]) @ side for side in sides]
        system = [[rows[0][0], rows[0][1], 0], [rows[1][0], 0, rows[1][1]], [-shunt, 1, 1]]
        volts, *amps = np.linalg.solve(system, [1, np.exp(-0.2j), 0])
        found.append([side @ [volts, own] for side, own in zip(sides, amps, strict=True)])
    return pqdcore.Line(400, z1, 3 * z1, b1), np.swapaxes(found, 0, 1)


@pytest.mark.parametrize("reactor", [0, 0.3])
def test_a_long_line(reactor):
    line, ends = long_line(0.9, reactor)
    incidents = []
    for before, during in ends:
        before, during = (np.outer(state, ABC).ravel() for state in (before, during))
        t = np.arange(1920) / FS
        phasors = np.where(t < 0.3, before[:, None], during[:, None])
        incidents.append(bench.fault_in(4e5 * (phasors * np.exp(100j * np.pi * t)).imag, FS))
    for own in (line, replace(line, b1=None)):
        assert pqdcore.locate(own, *incidents).km == pytest.approx(360, abs=0.5)
    if not reactor:
        errors = [abs(pqdcore.locate(own, incidents[0]).km - 360) for own in (line, replace(line, b1=None))]
        assert errors[0] < 4 < 12 < errors[1]


def test_a_stored_report_and_a_stream_give_the_same_distance():
    samples = Network(resistance=5).recorded(seconds=1.5)
    report = pqdcore.analyze(samples, fs=3200, channels=NAMES)
    stream = pqdcore.Stream(3200, 50, Network.volts, channels=NAMES, incidents=True)
    for chunk in np.array_split(samples, 40, axis=1):
        stream.push(chunk)
    stream.flush()
    views = report.incidents + pqdcore.Report.from_json(report.to_json()).incidents + stream.take_incidents()
    assert [pqdcore.locate(LINE, one).km for one in views[1:]] == pytest.approx(
        [pqdcore.locate(LINE, views[0]).km] * 2
    )


@pytest.mark.parametrize(
    "wrong",
    [{"length_km": 0}, {"z1": 5}, {"z0": "3+4j"}, {"z1": -1 + 5j}, {"z0": complex("nan")}, {"b1": -1e-4}],
)
def test_a_line_is_checked(wrong):
    with pytest.raises(pqdcore.PQDError, match=next(iter(wrong))):
        replace(LINE, **wrong)


def test_wrong_arguments_are_named():
    incident = seen(Network())
    for arguments in ((incident, LINE), (LINE, [incident])):
        with pytest.raises(pqdcore.PQDError, match="not a"):
            pqdcore.locate(*arguments)


def test_the_ranges_hold_generated_faults():
    faults = list(bench.generated(40))
    for ends, most in ((1, 3), (2, 0.6)):
        errors, held, widths = bench.scores(faults, ends).T
        assert (np.median(abs(errors)) < most, held.mean() > 0.9, np.median(widths) < 22) == (True,) * 3


@pytest.mark.parametrize(
    ("name", "ends", "most"), [("plain_line", 1, 0.2), ("series_capacitors", 2, 4), ("measured", 2, 7)]
)
def test_public_faults(public_data, name, ends, most):
    assert abs(bench.scores(bench.public(name), ends)[:, 0]).max() < most
