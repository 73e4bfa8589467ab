"""Events follow the measurements."""

import io
import runpy
from itertools import pairwise

import numpy as np
import pytest

import own_labels
import pqdcore
from metering import measured, troubled
from pqdcore.event import RMS_KINDS
from pqdcore.report import terminal
from pqdcore.standards.indices import sag_table
from waves import FS, all_events, kinds, levels, mains, noisy, oscillation, time

PHASES = [0.3, 1.4, 2.7]


def only(events, *wanted):
    return [event for event in events if event.kind in wanted]


def impulse(t, start, size):
    return np.sqrt(2) * size * (t >= start) * np.exp(-abs(t - start) / 3e-4)


def flickering(t):
    return noisy(mains(t, 1 + 0.2 * np.sin(2 * np.pi * 6 * t)))


def test_the_troughs_of_flicker_are_explained_sags_that_the_table_counts():
    found = all_events(flickering(time(2)))
    assert [event.kind for event in found if not event.explained_by] == ["flicker"]
    assert [event.explained_by for event in only(found, "sag")] == ["flicker"] * 12
    assert len(sag_table.dips(found)) == 12


def test_the_terminal_folds_side_effects():
    terminal.show(pqdcore.analyze(flickering(time(2)), fs=FS, nominal=1), out := io.StringIO())
    (line,) = [line.strip() for line in out.getvalue().splitlines() if "sag" in line.split()]
    assert line == "Side effects of flicker, not listed: 12 x sag"


def test_a_swell_that_is_an_oscillations_energy_is_kept_and_explained():
    t = time(1)
    (swell,) = only(all_events(noisy(mains(t, 1) + oscillation(t, 0.5, 1.8, lifetime=0.008))), "swell")
    assert swell.explained_by == "oscillatory_transient"


@pytest.mark.parametrize("phase", PHASES)
def test_wide_notches_have_their_thd_reported(phase):
    t = time(1)
    notched = np.degrees(100 * np.pi * t + phase) % 60 < 12
    (event,) = only(all_events(noisy(mains(t, 1 - 0.6 * notched, phase=phase + 0.4))), "harmonics")
    assert event.magnitude > 0.09
    assert event.duration == pytest.approx(1, abs=0.03)


def test_thd_is_measured_beside_a_trained_model():
    t = time(1, 3200)
    x = noisy(mains(t, 1) + mains(t, 0.12, frequency=250))
    (event,) = only(all_events(x, 3200, model=own_labels.model()), "harmonics")
    assert event.magnitude == pytest.approx(0.12, abs=0.003)


@pytest.mark.parametrize("lifetime", [0.02, 0.15, 0.3])
def test_a_slide_into_an_outage_is_covered_from_its_first_crossing(lifetime):
    t = time(2)
    gain = np.exp(-np.maximum(t - 0.5, 0) / lifetime)
    found = only(all_events(noisy(mains(t, gain, gain, gain), 60)), *RMS_KINDS)
    assert found[0].start == pytest.approx(0.5 - lifetime * np.log(0.9), abs=0.02)
    assert all(one.end == other.start for one, other in pairwise(found))
    assert (found[-1].kind, found[-1].end) == ("interruption", pytest.approx(2, abs=0.001))


@pytest.mark.parametrize("seed", range(20))
def test_every_cycle_beyond_a_threshold_lies_in_an_event(seed):
    x = troubled(seed, 600)
    cycles = measured(x, 600)
    recording = pqdcore.Recording.from_array(x, 600)
    found = pqdcore.analyze(recording, nominal=1, frequency=50, channels=list(range(len(x)))).events
    for beyond, wanted in (cycles.rms < 0.89, ("sag", "interruption")), (cycles.rms > 1.11, ("swell",)):
        for middle in cycles.time[beyond]:
            assert any(event.start - 0.011 < middle < event.end + 0.011 for event in only(found, *wanted))
    dips = only(found, "sag", "interruption")
    assert all(one.start < one.end <= other.start for one, other in pairwise(dips))


@pytest.mark.parametrize("phase", PHASES)
@pytest.mark.parametrize(
    ("hertz", "size", "lifetime"), [(3, 0.45, 0.6), (7, 0.3, 0.6), (40, 0.6, 0.3), (400, 0.8, 0.03)]
)
def test_an_outage_is_one_interruption_however_the_line_rings(hertz, size, lifetime, phase):
    t = time(2)
    since = np.maximum(t - 0.5, 0)
    swing = (
        size * np.exp(-since / lifetime) * np.sin(2 * np.pi * hertz * since + phase + np.c_[[0, 0.3, 0.6]])
    )
    x = np.where(t < 0.5, mains(t, 1, 1, 1, phase=phase), np.sqrt(2) * swing)
    (outage,) = only(all_events(noisy(x, 60)), *RMS_KINDS)
    assert (outage.kind, outage.start, outage.end) == (
        "interruption",
        pytest.approx(0.5, abs=0.02),
        pytest.approx(2, abs=0.001),
    )


@pytest.mark.parametrize("phase", PHASES)
def test_reclosing_onto_a_fault_is_a_sag_between_two_interruptions(phase):
    t = time(1.5)
    closed = levels(t, (0.4, 0.8, 0), (0.88, 2, 0))
    x = mains(t, closed * levels(t, (0.8, 0.88, 0.3)), closed, closed, phase=phase)
    first, sag, last = only(all_events(noisy(x)), *RMS_KINDS)
    assert [first.kind, sag.kind, last.kind] == ["interruption", "sag", "interruption"]
    assert (sag.start, sag.end) == (first.end, last.start) == pytest.approx((0.8, 0.88), abs=0.02)
    assert sag.magnitude == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize(("pause", "count"), [(0, 1), (0.1, 2)])
def test_the_table_counts_one_dip_from_crossing_to_recovery(pause, count):
    t = time(1.5)
    gain = levels(t, (0.3, 1.1, 0.5), (0.5, 0.7, 0.07), (0.9, 0.9 + pause, 1))
    found = all_events(noisy(mains(t, gain, gain, gain), 60))
    assert [event.kind for event in found][:3] == ["sag", "interruption", "sag"]
    dips = sag_table.dips(found)
    assert len(dips) == count
    assert sag_table.place(dips[0]) == ("40 > u ≥ 5", "to 1 s")


@pytest.mark.parametrize("level", [0, 0.5, 1.4])
@pytest.mark.parametrize("start", [0.295, 0.405, 0.505])
def test_an_rms_event_keeps_the_peak_in_or_beside_it(level, start):
    t = time(1)
    x = mains(t, levels(t, (0.3, 0.5, level)), phase=0)
    x[0, round(start * FS)] = -2.5 * np.sqrt(2)
    found = only(all_events(x), *RMS_KINDS)
    assert [event.details["peak"] for event in found] == [pytest.approx(2.5, abs=0.001)]


@pytest.mark.parametrize(("record", "peak"), [(2, 2.66), (3, 2.38)])
def test_the_peaks_of_measured_faults_are_reported(public_data, record, peak):
    volts = np.load(public_data / "transmission_faults.npz")["volts"][record]
    found = only(pqdcore.analyze(volts, fs=6400).events, *RMS_KINDS)
    assert max(event.details["peak"] for event in found) == pytest.approx(peak, abs=0.02)


@pytest.mark.parametrize("start", [0.5, 0.505, 0.5125])
def test_a_transient_that_its_edge_cannot_account_for_is_an_event(start):
    t = time(1)
    struck = all_events(noisy(mains(t, levels(t, (start, 0.62, 0.6))) + impulse(t, start, 3)))
    assert only(struck, "sag")
    assert max(event.magnitude for event in only(struck, "spike")) > 2.2
    reclosed = mains(t, levels(t, (0.2, start, 0))) + oscillation(t, start, 1.7, 600)
    assert {"interruption", "oscillatory_transient"} <= set(kinds(noisy(reclosed)))


@pytest.mark.parametrize("level", [0.2, 0.75])
@pytest.mark.parametrize("phase", PHASES)
def test_plain_edges_and_their_small_oscillations_are_no_transients(level, phase):
    t = time(0.8)
    gain = levels(t, (0.3, 0.437, level))
    x = mains(t, gain, gain, gain, phase=phase)
    assert kinds(noisy(x)) == kinds(noisy(x + oscillation(t, 0.3, 0.6 * (1 - level)))) == ["sag"]


@pytest.mark.parametrize("level", [0.3, 0.87])
def test_the_result_is_the_same_wherever_in_the_cycle_the_file_starts(level):
    t = time(1)
    x = noisy(mains(t, levels(t, (25 / 50.03, 26 / 50.03, level)), 1, 1, frequency=50.03, phase=0), 70)
    found = []
    for skipped in range(0, 128, 11):
        (sag,) = all_events(x[:, skipped:])
        found.append((sag.start + skipped / FS, sag.duration, sag.magnitude))
    assert np.ptp(found, axis=0) == pytest.approx(0, abs=2e-4)
    assert sag.magnitude == pytest.approx(level, abs=0.002)


def with_gaps(x):
    return pqdcore.analyze(pqdcore.Recording.from_array(noisy(x), FS), nominal=1).events


@pytest.mark.parametrize("every", [211, 640, 877])
def test_dropouts_on_another_phase_split_nothing(every):
    t = time(1.5)
    x = mains(t, levels(t, (0.5, 1, 0.5)), 1, 1)
    x[2, np.arange(len(t)) % every < 8] = np.nan
    (sag,) = with_gaps(x)
    assert (sag.kind, sag.channels, sag.truncated) == ("sag", ("ch1",), False)
    assert (sag.start, sag.end) == pytest.approx((0.5, 1), abs=0.005)


@pytest.mark.parametrize(("others", "kind"), [(1, "sag"), (0, "interruption")])
def test_missing_phases_neither_begin_nor_end_an_outage(others, kind):
    t = time(1.5)
    x = mains(t, levels(t, (0.5, 1, 0.02)), *[levels(t, (0.5, 1, others))] * 2)
    x[1:, (t > 0.6) & (t < 0.9)] = np.nan
    assert [event.kind for event in with_gaps(x)] == [kind]


@pytest.mark.parametrize("fs", [300, 400, 430])
@pytest.mark.parametrize("level", [0.93, 1.07])
def test_the_end_cycles_at_a_low_rate_make_no_event(fs, level):
    x = mains(time(1.1, fs), level, level, level, frequency=50.02)
    assert [kinds(x[:, cut : fs + 2 * cut], fs) for cut in range(8)] == [[]] * 8


def test_the_class_a_dips_swells_and_interruptions_are_within_tolerance(public_data):
    if not (path := public_data.parent / "test_points/points.py").exists():
        pytest.skip("there are no test points beside the public data")
    cases = [one for one in runpy.run_path(str(path))["cases"](fs=3200.0) if "dips" in one.truth]
    assert cases
    for name, make, fs, frequency, nominal, truth in cases:
        found = pqdcore.analyze(make(), fs=fs, frequency=frequency, nominal=nominal).events
        dips, swells = sag_table.dips(found), only(found, "swell")
        values = {"dips": len(dips), "swells": len(swells), "interruptions": len(only(found, "interruption"))}
        for event in dips + swells:
            values |= {"start": event.start, "duration": event.duration, "extreme": event.magnitude * nominal}
        for quantity in truth.keys() & {"dips", "swells", "interruptions", "start", "duration", "extreme"}:
            wanted, tolerance = truth[quantity]
            assert values.get(quantity) == pytest.approx(wanted, abs=tolerance), (name, quantity)
