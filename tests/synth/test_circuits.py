import numpy as np
import pytest

from pqdcore import PQDError
from pqdcore.synth import CAUSES, incident
from pqdcore.synth.circuits import _Branch, _coupled, _draw_supply, _switch

SEEDS = range(30)


def records(cause, direction=None):
    made = (incident(cause, seed, frequency=50) for seed in SEEDS)
    return [one for one in made if direction in (None, one.direction)]


def cycle(made, cycles):
    """One cycle of samples, that many cycles after the onset. None: the last one."""
    first = made.samples.shape[1] - 128 if cycles is None else round(made.onset * made.fs + 128 * cycles)
    return made.samples[:, first : first + 128]


def rms(made, cycles):
    return np.sqrt(np.mean(cycle(made, cycles) ** 2, axis=1))


@pytest.mark.parametrize("cause", CAUSES)
def test_records_are_seeded_and_start_clean(cause):
    np.testing.assert_array_equal(incident(cause, 3).samples, incident(cause, 3).samples)
    for made in records(cause):
        assert np.isfinite(made.samples).all()
        assert made.onset * made.frequency >= 8
        np.testing.assert_allclose(rms(made, -9), rms(made, -1.1), rtol=0.01)
        np.testing.assert_allclose(rms(made, -9)[:3], made.nominal, rtol=0.12)
        assert np.mean(cycle(made, -2)[:3] * cycle(made, -2)[3:]) > 0


@pytest.mark.parametrize("seed", range(8))
def test_an_earth_fault_draws_the_current_of_the_sequence_networks(seed):
    supply = _draw_supply(np.random.default_rng(seed), samples_per_cycle=8)  # These hold no harmonics.
    line = 1 + 1j
    angle = np.linspace(0, 200 * np.pi, 12801)
    current = _switch(supply, _Branch(_coupled(line, 3 * line), (0,), earthed=True), angle, 0.0, None).current
    expected = 3 * supply.emf[0, 0] / (2 * supply.positive + supply.zero + 5 * line + 3 / supply.neutral)
    np.testing.assert_allclose(current[:, 0], 0, atol=1e-9)
    np.testing.assert_allclose(current[0, -128:], (expected * np.exp(1j * angle[-128:])).real, atol=1e-6)


def test_a_fault_lowers_its_phases_and_ends_as_stated():
    for made in records("fault"):
        faulted = ["ABC".index(letter) for letter in made.phases.removesuffix("G")]
        assert (rms(made, 1) / rms(made, -2))[faulted].min() < 0.9
        last = rms(made, None)[:3] / made.nominal
        np.testing.assert_allclose(last, made.sequence != ("tripped",), atol=0.1)


def test_only_a_downstream_motor_raises_the_current():
    for made in records("motor_start"):
        change = rms(made, 2) / rms(made, -2)
        assert (change[:3] < 0.93).all()
        assert ((change[3:] > 2) if made.direction == "downstream" else (change[3:] < 1)).all()
        assert (rms(made, None)[:3] > rms(made, 2)[:3]).all()


def test_inrush_has_a_second_harmonic_and_decays():
    for made in records("transformer_energizing", "downstream"):
        row = 3 + rms(made, 0)[3:].argmax()
        lines = np.abs(np.fft.rfft(cycle(made, 1)[row]))
        assert lines[2] > 0.1 * lines[1]
        assert rms(made, None)[row] < rms(made, 0)[row]


def test_a_capacitor_rings_and_raises_the_voltage():
    for made in records("capacitor_switching"):
        oscillation = np.abs(np.fft.rfft(cycle(made, 0)[:3] - cycle(made, -1)[:3])).sum(axis=0)
        assert 250 <= 50 * oscillation.argmax() <= 1250
        assert rms(made, None)[:3].mean() > rms(made, -2)[:3].mean()


def test_switching_steps_the_voltage_either_way():
    steps = np.array(
        [rms(made, None)[:3].mean() / rms(made, -2)[:3].mean() - 1 for made in records("switching")]
    )
    assert steps.min() < 0 < steps.max()
    assert ((abs(steps) > 0.025) & (abs(steps) < 0.09)).all()


@pytest.mark.parametrize("bad", [{"cause": "storm"}, {"seed": -1}, {"fs": 0}, {"frequency": float("nan")}])
def test_bad_arguments_are_refused(bad):
    with pytest.raises(PQDError):
        incident(**{"cause": "fault", "seed": 0} | bad)
