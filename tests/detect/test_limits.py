"""Both sides of each limit by which shapes are found, and told from side effects."""

from types import SimpleNamespace

import numpy as np
import pytest

from metering import PERIOD, circuit, closed_meter, written
from pqdcore import Thresholds, _kernels
from pqdcore.detect import side_effects
from pqdcore.detect.criteria import SHAPES, Settings, rms_category, visible_kinds
from pqdcore.detect.detector import NO_FINDINGS, OPENED, Evidence
from pqdcore.detect.merge import Merge
from pqdcore.detect.waveform import WaveformDetector
from pqdcore.event import Event
from pqdcore.measure.meter import CHANGE, Cycles
from waves import FS, mains, noisy, time

LIMITS = Thresholds()


def finding(start, end, size=0.3, rate=np.nan, excess=0.1, kind="spike"):
    """Times are in cycles, and the rate is in a cycle."""
    start, end = start * PERIOD, end * PERIOD
    return np.array([[list(SHAPES).index(kind), 0, start, end, start, 0, size, size, rate / PERIOD, excess]])


@pytest.mark.parametrize(
    ("before", "after", "excess", "edge"),
    [
        pytest.param(0.92, 0.865, 0.01, True, id="above MIN_STEP_PU"),
        pytest.param(0.92, 0.875, 0.01, False, id="below MIN_STEP_PU"),
        pytest.param(1, 0.5, 0.54, True, id="within MAX_EDGE_OSCILLATION"),
        pytest.param(1, 0.5, 0.56, False, id="beyond MAX_EDGE_OSCILLATION"),
        pytest.param(1.08, 0.92, 0.045, True, id="within MAX_PLAIN_OSCILLATION"),
        pytest.param(1.08, 0.92, 0.051, False, id="beyond MAX_PLAIN_OSCILLATION"),
    ],
)
def test_a_transient_belongs_to_a_step_that_can_account_for_it(before, after, excess, edge):
    assert side_effects.is_edge(written([before] * 3 + [after] * 3), 1.75 * PERIOD, excess, 0, LIMITS) == edge


SWINGS = 1 + 0.1 * np.sin(0.9 * np.arange(24))


@pytest.mark.parametrize(
    ("begins", "other"),
    [
        pytest.param((SWINGS, 2.6), (SWINGS, 2.4), id="BEFORE_FLICKER_CYCLES"),
        pytest.param(*((np.r_[[1] * rows, SWINGS], 0) for rows in (2, 1)), id="STILL_CYCLES"),
        pytest.param(*((np.r_[1, 1 + move, SWINGS], 0) for move in (0.0035, 0.0045)), id="STILL_SHARE"),
        pytest.param(*((np.r_[1, 1, SWINGS, [1] * rows], 0) for rows in (8, 10)), id="MIN_PLATEAU_SHARE"),
        pytest.param(
            *((np.r_[SWINGS, np.exp(1j * turn)], 0) for turn in (0.32, 0.28)), id="MAX_JUMP_RADIANS"
        ),
        pytest.param(*((np.r_[SWINGS, 1j * level], 0) for level in (0.62, 0.58)), id="MIN_JUMP_PU"),
    ],
)
def test_whether_flicker_is_seen_to_begin(begins, other):
    assert [side_effects.shows_onset(written(x), 0, lead, 3, 0.1) for x, lead in (begins, other)] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("cycles", "swings", "level", "fault"),
    [(13.1, 2.6, 0.73, False), (12.9, 2.6, 0.73, True), (13.1, 2.4, 0.73, True), (13.1, 2.6, 0.71, True)],
)
def test_a_burst_that_is_brief_or_to_one_side_is_no_flicker(cycles, swings, level, fault):
    assert side_effects.is_aftermath(written([1, level, 1]), 0, cycles, swings, 0.2, LIMITS) == fault


@pytest.mark.parametrize(
    ("level", "cycles", "fault"), [(0.79, 149, True), (0.81, 149, False), (0.79, 151, False)]
)
def test_swings_wholly_inside_a_brief_sag_are_no_flicker(level, cycles, fault):
    assert side_effects.is_inside_fault(written(SWINGS - 1 + level), cycles, LIMITS) == fault


@pytest.mark.parametrize(("share", "neutral"), [(0.19, True), (0.16, False)])
def test_phases_that_swing_against_each_other_are_no_flicker(share, neutral):
    tables = [written(1 + gain * (SWINGS - 1)).table for gain in (1, -share, -share)]
    assert side_effects.is_neutral_swing(Cycles(np.hstack(tables), FS)) == neutral


@pytest.mark.parametrize(
    ("level", "lead", "arcing"), [(0.79, 1.3, True), (0.81, 1.3, False), (0.79, 1.2, False)]
)
def test_notches_that_come_with_a_fault_are_its_arcing(level, lead, arcing):
    assert side_effects.is_arcing(written([1, level]), lead, wander=True) == arcing
    assert side_effects.is_arcing(written([1, 1j * level]), lead, wander=False) == arcing
    assert not side_effects.is_arcing(written([1, level]), lead, wander=False)


@pytest.mark.parametrize(
    ("end", "tone", "size", "part"),
    [
        (4.2, 0, 0.39, True),
        (4.2, 0, 0.41, False),
        (4.3, 0, 0.39, False),
        (9, 0.1, 0.14, True),
        (9, 0.1, 0.16, False),
    ],
)
def test_an_oscillation_may_be_part_of_measured_distortion(end, tone, size, part):
    assert side_effects.is_distortion(finding(0, end, 0.1, excess=tone), 0, 3 * PERIOD, size, PERIOD) == part


@pytest.mark.parametrize("nearby", [[], [0.3] * 10, [1.6] * 10], ids=["alone", "sag", "swell"])
@pytest.mark.parametrize(("level", "swing"), [(0.75, True), (0.73, False)])
def test_a_trough_goes_no_further_than_its_flicker(level, swing, nearby):
    around = written([1] * 20 + nearby)
    assert side_effects.is_swing_of(finding(0, 10, 0.2, 0.15), {0: level}, around, LIMITS) == swing


@pytest.mark.parametrize(
    ("start", "end", "part"),
    [
        pytest.param(0.18, 0.3, True, id="within ONSET_CYCLES"),
        pytest.param(0.22, 0.3, False, id="beyond ONSET_CYCLES"),
        pytest.param(1, 1.55, False, id="within LONE_CYCLES"),
        pytest.param(1, 1.65, True, id="beyond LONE_CYCLES"),
    ],
)
def test_a_lone_impulse_may_strike_amid_an_oscillation(start, end, part):
    assert side_effects.is_part_of_oscillation(finding(0, 2), start * PERIOD, end * PERIOD, PERIOD) == part


@pytest.mark.parametrize(
    ("size", "end", "energy"), [(0.62, 1.8, True), (0.58, 1.8, False), (0.62, 1.7, False)]
)
def test_a_tall_transient_that_lasts_as_long_explains_a_swell(size, end, energy):
    assert side_effects.is_energy_of(finding(0, end, size), {0: 1.2}, 0, 3 * PERIOD, PERIOD) == energy


def merged(rms, findings, events=()):
    pauses = {kind: shape.pause_cycles * PERIOD for kind, shape in SHAPES.items()}
    detector = SimpleNamespace(kinds=pauses, components=(), grade_threshold=0.5)
    merge = Merge(circuit(1), Settings(FS, 50, LIMITS, 1), [detector])
    merge.add_cycles(written(rms))
    merge.add(detector, Evidence(list(events), findings))
    return merge.release(np.inf, [])


def stepping(after):
    """The RMS and the phasor of a voltage that steps at 20 cycles."""
    return [1] * 39 + [(1 + after) / 2] + [after] * 40


@pytest.mark.parametrize(
    ("start", "end", "after", "cause"),
    [
        pytest.param(20.25, 20.5, 0.5, "sag", id="within MIN_ONSET_SHARE"),
        pytest.param(20.35, 20.5, 0.5, None, id="beyond MIN_ONSET_SHARE"),
        pytest.param(19.4, 20.5, 0.5, None, id="begun before the step"),
        pytest.param(20, 27.9, 0.5, "sag", id="within TRAIN_CYCLES"),
        pytest.param(20, 28.1, 0.5, None, id="beyond TRAIN_CYCLES"),
        pytest.param(20, 20.5, 1.5, "swell", id="swell"),
        pytest.param(20, 20.5, 0.02, "interruption", id="interruption"),
    ],
)
def test_a_transient_that_a_step_strikes_is_listed_as_its_side_effect(start, end, after, cause):
    (event,) = merged(stepping(after), [finding(start, end)])
    assert event.explained_by == cause


@pytest.mark.parametrize(("excess", "count"), [(0.04, 0), (0.05, 1)])
def test_what_hardly_overshoots_an_edge_is_no_transient(excess, count):
    assert len(merged(stepping(0.5), [finding(20, 20.5, excess=excess)])) == count


@pytest.mark.parametrize(("swing", "edge"), [(0.14, True), (0.16, False)])
def test_the_movement_of_flicker_is_no_step(swing, edge):
    assert side_effects.is_edge(written(stepping(0.5)), 20 * PERIOD, 0.1, swing, LIMITS) == edge


@pytest.mark.parametrize(("after", "cycles", "own"), [(0.7j, 29, False), (0.7j, 31, True), (0.7, 29, True)])
def test_a_train_of_spikes_that_comes_with_a_jump_of_phase_is_arcing(after, cycles, own):
    assert len(merged([1] * 40 + [after] * 80, [finding(20, 20 + cycles)])) == own


@pytest.mark.parametrize(("size", "count"), [(0.95, 0), (1.05, 1)])
def test_a_tall_spike_amid_arcing_is_kept(size, count):
    assert len(merged([1] * 40 + [0.7j] * 80, [finding(20, 35, size)])) == count


@pytest.mark.parametrize(("level", "cause"), [(0.09, "interruption"), (0.11, None)])
def test_an_oscillation_on_a_dead_line_is_a_side_effect_of_its_outage(level, cause):
    (event,) = merged([level] * 80, [finding(20, 21, kind="oscillatory_transient")])
    assert event.explained_by == cause


@pytest.mark.parametrize(("cycles", "cause"), [(4, "flicker"), (4.2, None)])
def test_only_a_brief_sag_is_a_trough(cycles, cause):
    sag = Event("sag", 0.4, cycles / 50, ("ch1",), 0.85, False, "", {"ch1": 0.85})
    found = merged([1] * 80, [finding(5, 35, 0.15, 0.12, kind="flicker")], [sag])
    assert [event.explained_by for event in found if event.kind == "sag"] == [cause]


@pytest.mark.parametrize(("share", "count"), [(0.95, 1), (1.05, 2)])
@pytest.mark.parametrize(
    ("kind", "pause"),
    [("harmonics", 3), ("oscillatory_transient", 0.5), ("spike", 1.25), ("flicker", 4), ("notch", 3)],
)
def test_findings_within_a_pause_are_one_event(kind, pause, share, count):
    assert (
        len(merged([1] * 160, [finding(0, 35, kind=kind), finding(35 + share * pause, 75, kind=kind)]))
        == count
    )


def findings(x, fs=FS, **grades):
    """With a model that gives every window the same grades."""
    row = [grades.get(kind, 0) for kind in SHAPES]
    model = SimpleNamespace(
        components=tuple(SHAPES),
        grade_threshold=0.6,
        grades_as_given=lambda x, workers: np.tile(row, (len(x), 1)),
    )
    meter = closed_meter(x, fs)
    cycles = meter.measure()
    # The cycles that an end of the data has moved are unlike their neighbours, and would prompt a search.
    cycles.table[(cycles.time < 0.05) | (cycles.time > x.shape[1] / fs - 0.05), CHANGE] = np.inf
    evidence = WaveformDetector(circuit(1), Settings(fs, 50, LIMITS, 1), model).push(meter, cycles)
    return np.concatenate([NO_FINDINGS, *evidence.findings])


def verdict(found):
    return "opens" if np.isfinite(found[:, OPENED]).any() else "holds" if len(found) else "nothing"


@pytest.mark.parametrize(
    ("grade", "wanted"), [(0.04, "nothing"), (0.06, "holds"), (0.58, "holds"), (0.62, "opens")]
)
@pytest.mark.parametrize("kind", ["flicker", "notch"])
def test_a_grade_opens_an_event_or_holds_one(kind, grade, wanted):
    t = time(0.5)
    dent = 0.05 * np.sin(2 * np.pi * 9 * t) if kind == "flicker" else 0.3 * (np.arange(len(t)) % 128 == 25)
    assert verdict(findings(mains(t, 1 - dent), **{kind: grade})) == wanted


@pytest.mark.parametrize(("thd", "wanted"), [(0.04, "nothing"), (0.063, "holds"), (0.067, "opens")])
def test_measured_thd_opens_an_event_or_holds_one(thd, wanted):
    t = time(0.5)
    assert verdict(findings(mains(t, 1) + mains(t, thd, frequency=250))) == wanted


@pytest.mark.parametrize(("cycles", "wanted"), [(2.85, "nothing"), (2.95, "opens")])
def test_a_shape_needs_three_cycles(cycles, wanted):
    t = time(cycles / 50)
    assert verdict(findings(mains(t, 1) + mains(t, 0.2, frequency=250))) == wanted


def spy_on(monkeypatch, kernel):
    """Fills with the length of the windows of each call."""
    lengths, measure = [], kernel.findings
    monkeypatch.setattr(kernel, "findings", lambda x, *rest: lengths.append(x.shape[1]) or measure(x, *rest))
    return lengths


@pytest.mark.parametrize(("thd", "calls"), [(0.043, 0), (0.047, 1)])
def test_low_distortion_needs_no_spectrum(monkeypatch, thd, calls):
    lengths, t = spy_on(monkeypatch, _kernels.harmonics), time(0.5)
    findings(mains(t, 1) + mains(t, thd, frequency=250))
    assert len(lengths) == calls


@pytest.mark.parametrize(
    ("fs", "size", "usual", "lengths"),
    [
        pytest.param(FS, 0.42, 0, [1280], id="above SUDDEN_PU"),
        pytest.param(FS, 0.38, 0, [], id="below SUDDEN_PU"),
        pytest.param(4 * FS, 0.027, 0, [5120], id="above MIN_BEND_PU"),
        pytest.param(4 * FS, 0.023, 0, [], id="below MIN_BEND_PU"),
        pytest.param(4 * FS, 0.13, 0.05, [5120], id="above MIN_BEND_RATIO"),
        pytest.param(4 * FS, 0.12, 0.05, [], id="below MIN_BEND_RATIO"),
        pytest.param(1.2 * FS, 1, 0, [1280], id="within SPARE_STEPS"),
        pytest.param(1.3 * FS, 1, 0, [2560], id="beyond SPARE_STEPS"),
    ],
)
def test_which_windows_are_searched_for_transients_unprompted(monkeypatch, fs, size, usual, lengths):
    searched, x = spy_on(monkeypatch, _kernels.transients), mains(time(0.5, fs), 1)
    x[0, 40 :: round(fs / 50)] += np.sqrt(2) * usual
    x[0, round(0.25 * fs)] += np.sqrt(2) * size
    findings(x, fs)
    assert searched == lengths


@pytest.mark.parametrize(("hertz", "searched"), [(1000, False), (3000, True)])
def test_a_tone_well_within_the_models_band_hardly_bends(monkeypatch, hertz, searched):
    lengths, t = spy_on(monkeypatch, _kernels.transients), time(0.5, 12 * FS)
    burst = 0.1 * np.exp(-(((t - 0.25) / 0.002) ** 2))
    findings(noisy(mains(t, 1) + mains(t, burst, frequency=hertz), 90), 12 * FS)
    assert bool(lengths) == searched


@pytest.mark.parametrize(
    ("kind", "samples"),
    [("harmonics", 16), ("flicker", 16), ("oscillatory_transient", 32), ("spike", 64), ("notch", 64)],
)
def test_a_rate_may_fall_a_little_short_of_what_a_kind_needs(kind, samples):
    assert kind in visible_kinds(0.975 * samples)
    assert kind not in visible_kinds(0.965 * samples)


@pytest.mark.parametrize(
    ("limit", "below", "above"),
    [(0.6, "instantaneous", "momentary"), (3, "momentary", "temporary"), (60, "temporary", "undervoltage")],
)
def test_a_category_includes_its_longest_duration(limit, below, above):
    assert [rms_category("sag", duration, 50) for duration in (limit, limit + 0.002)] == [below, above]
