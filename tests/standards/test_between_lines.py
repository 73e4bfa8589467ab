"""EN 50160 judges MV and HV between lines, whichever way they were recorded."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import pqdcore
from joined_files import cut
from pqdcore.recording import ArraySource, Channel, Recording
from pqdcore.report import measured
from pqdcore.report.measured import trends_of
from waves import FS, mains, time

MV, HV = 11_500, 63_500
T = time(11)
HEALTHY = mains(T, 1, 1, 1)
SHIFTED = HEALTHY + 0.3 * mains(T, 1, phase=1) + 0.08 * mains(T, 1, frequency=150)
LINES = ("Va-Vb", "Vb-Vc", "Vc-Va")


def recording(samples, units="VVV", skews=(0, 0, 0)):
    details = zip(("Va", "Vb", "Vc"), units, skews, strict=True)
    return Recording(ArraySource(samples), FS, tuple(Channel(n, unit, skew=s) for n, unit, s in details))


def analysed(source, nominal=MV):
    return pqdcore.analyze(source, nominal=nominal, interval="10min")


def values(assessment):
    return {check.name: check.value for check in assessment.checks}


def failed(assessment):
    return {check.name for check in assessment.checks if check.passed is False}


@pytest.mark.parametrize(("volts", "wrong"), [(MV, {"harmonic 3", "THD", "magnitude"}), (HV, {"harmonic 3"})])
def test_the_zero_sequence_does_not_fail_the_supply(volts, wrong):
    report = pickle.loads(pickle.dumps(analysed(recording(volts * SHIFTED), volts)))
    assessment = pqdcore.assess(report)
    assert not failed(assessment)
    (line,) = assessment.timelines
    assert line.ten_minutes.channels == LINES
    np.testing.assert_allclose(line.ten_minutes.rms[line.is_steady], np.sqrt(3) * volts, rtol=1e-4)
    assert values(assessment)["harmonic 3"] < 1e-4
    assert wrong <= failed(pqdcore.assess(report, as_recorded=True))


def test_lv_and_ieee_519_stay_from_phase_to_neutral():
    assert "harmonic 3" in failed(pqdcore.assess(analysed(recording(230 * SHIFTED), 230)))
    assert "harmonic 3" in failed(pqdcore.assess(analysed(recording(MV * SHIFTED)), "ieee519"))


def test_the_values_are_those_of_a_recording_between_lines():
    phases = MV * (SHIFTED + mains(T, 0, 0, -0.08) + 0.07 * mains(T, 1, 1, 1, frequency=250))
    lines = Recording.from_array(phases - np.roll(phases, -1, axis=0), FS, ["Vab", "Vbc", "Vca"])
    found, wanted = (
        pqdcore.assess(analysed(recording(phases))),
        pqdcore.assess(analysed(lines, np.sqrt(3) * MV)),
    )
    assert failed(found) == {"unbalance", "harmonic 5"}
    assert values(found) == pytest.approx(values(wanted), abs=1e-6, nan_ok=True)


def test_units_offsets_and_skew_are_no_unbalance():
    skews = (20e-6, 220e-6, -90e-6)
    samples = MV * np.array([mains(T + skew, 1, 1, 1)[row] for row, skew in enumerate(skews)])
    samples = (samples + np.array([[0], [0], [MV / 2]])) * [[1], [1e-3], [1]]
    found = values(pqdcore.assess(analysed(recording(samples, ["V", "kV", "V"], skews))))
    assert max(found["unbalance"], found["magnitude"]) < 1e-3


def test_a_frozen_phase_is_a_gap_between_lines_too():
    samples = MV * HEALTHY
    samples[1, 2 * FS : 4 * FS] = samples[1, 2 * FS]
    (line,) = pqdcore.assess(analysed(recording(samples))).timelines
    assert line.ten_minutes.missing.all()


def test_an_array_that_was_filled_again_is_refused():
    samples = MV * SHIFTED
    report = analysed(recording(samples))
    samples *= 0.5
    with pytest.raises(pqdcore.PQDError, match="has changed"):
        pqdcore.assess(report)


def test_a_nominal_between_lines_is_corrected_to_that_of_the_channels():
    assessment = pqdcore.assess(analysed(recording(MV * HEALTHY), np.sqrt(3) * MV))
    assert any(note.endswith("give --nominal 11500") for note in assessment.notes)


def test_the_trends_show_what_was_judged_and_the_gaps_of_the_files(tmp_path):
    whole = replace(recording(MV * SHIFTED), station="North")
    files = [cut(whole, tmp_path / "a.cfg", 0, 4), cut(whole, tmp_path / "b.cfg", 7, 11)]
    reports = pqdcore.analyze_joined(files, nominal=MV, interval="3s")
    (judged,), (plain,) = (
        measured.circuits(reports, pqdcore.assess(reports)),
        measured.circuits(reports, None),
    )
    assert (judged.channels, plain.channels) == (LINES, ("Va", "Vb", "Vc"))
    np.testing.assert_allclose(trends_of(judged).gaps, [[4, 7]], atol=0.01)
