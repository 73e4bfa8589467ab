import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pqdcore import PQDError
from pqdcore.synth import Disturbance, recording


def per_unit(*events, thd=0, snr=None):
    return recording(events, duration=1, thd=thd, snr=snr).samples / (230 * 2**0.5)


def lines(samples):
    """(channels, 50 cycles, orders) of phasors."""
    return np.fft.rfft(samples.reshape(3, 50, 128)) / 64


def test_a_seed_decides_the_recording():
    first, again, other = (recording(duration=0.1, seed=seed).samples for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_a_healthy_supply_is_balanced_and_as_stated():
    made = recording((), duration=0.5, fs=7680, frequency=60, nominal=120, thd=0.03, snr=None)
    assert (made.samples.shape, made.fs, list(made.channels)) == ((3, 3840), 7680, ["Va", "Vb", "Vc"])
    assert_allclose(np.sqrt(np.mean(made.samples**2, axis=1)), 120)
    orders = np.fft.rfft(made.samples)[:, 30::30]
    assert_allclose(np.angle(orders[:, 0] / orders[0, 0], deg=True), [0, -120, 120], atol=1e-6)
    assert_allclose(np.linalg.norm(orders[:, 1:], axis=1) / abs(orders[:, 0]), 0.03)


def test_noise_is_at_the_stated_level():
    assert 10 * np.log10(0.5 / np.var(per_unit(snr=30) - per_unit())) == pytest.approx(30, abs=0.2)


@pytest.mark.parametrize(("kind", "level"), [("sag", 0.4), ("swell", 1.3), ("interruption", 0.02)])
def test_an_rms_event_has_its_level_jump_time_and_phases(kind, level):
    event = Disturbance(kind, 0.25, 0.125, level, "AC", phase_jump=-20)
    ratio = lines(np.roll(per_unit(event), -64, axis=1))[..., 1] / lines(-per_unit())[..., 1]
    assert_allclose(ratio[[0, 2], 12:18], level * np.exp(-1j * np.radians(20)))
    assert_allclose(ratio[1], 1)
    assert_allclose(ratio[:, np.r_[:12, 19:50]], 1)


def test_harmonics_have_their_thd():
    orders = abs(lines(per_unit(Disturbance("harmonics", 0.19, 0.42, 0.12), thd=0.02)))
    thd = np.linalg.norm(orders[..., 2:], axis=-1) / orders[..., 1]
    assert_allclose(thd[:, 10:30], 0.12)
    assert_allclose(thd[:, 31:], 0.02)


@pytest.mark.parametrize("kind", ["oscillatory_transient", "spike", "flicker", "notch"])
def test_other_kinds_add_their_magnitude_at_their_time(kind):
    added = per_unit(Disturbance(kind, 0.25, 0.5, 0.2, "B")) - per_unit()
    assert not added[[0, 2]].any()
    assert_allclose(np.flatnonzero(added[1])[[0, -1]] / 6400, [0.25, 0.75], atol=0.01)
    assert abs(added).max() == pytest.approx(0.2, rel=0.03)


@pytest.mark.parametrize(
    ("kind", "rate", "hertz"), [("oscillatory_transient", 900, {900}), ("flicker", 12, {38, 62})]
)
def test_rates_are_in_hertz(kind, rate, hertz):
    added = per_unit(Disturbance(kind, 0, 1, 0.1, rate=rate)) - per_unit()
    assert set(abs(np.fft.rfft(added[0])).argsort()[-len(hertz) :]) == hertz


@pytest.mark.parametrize(
    "change",
    [
        {"kind": "dip"},
        {"phases": "D"},
        {"phases": ""},
        {"duration": 0},
        {"start": np.nan},
        {"magnitude": np.inf},
        {"magnitude": "1"},
        {"phase_jump": np.nan},
        {"rate": -1},
    ],
)
def test_a_bad_disturbance_is_refused(change):
    with pytest.raises(PQDError, match=next(iter(change))):
        Disturbance(**{"kind": "sag", "start": 0, "duration": 1, "magnitude": 0.5} | change)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"duration": -1}, "duration"),
        ({"duration": 1e300, "fs": 1e300}, "ask for less"),
        ({"fs": 0}, "sample rate"),
        ({"frequency": np.nan}, "frequency"),
        ({"nominal": 0}, "nominal"),
        ({"thd": np.nan}, "thd"),
        ({"snr": np.nan}, "snr"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(PQDError, match=message):
        recording(**arguments)
