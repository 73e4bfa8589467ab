"""Three voltages and three currents with everything on, beside pqopen-lib's harmonics, flicker and power."""

import numpy as np
from numpy.testing import assert_allclose

import pqdcore
from peers import PQOpen

FS, SECONDS = 6400, 120
CHANNELS = ["Va", "Vb", "Vc", "Ia", "Ib", "Ic"]


def loaded_supply():
    t = np.arange(SECONDS * FS) / FS
    angle = 2 * np.pi * (50.02 * t - np.arange(3)[:, None] / 3)
    volts = (np.sin(angle) + 0.03 * np.sin(5 * angle)) * (1 + 0.001 * np.sin(2 * np.pi * 8.8 * t))
    amperes = np.sin(angle - 0.5) + 0.2 * np.sin(7 * angle)
    noise = np.random.default_rng(0).normal(0, 1e-3, (6, len(t)))
    return np.sqrt(2) * np.repeat([230, 10], 3)[:, None] * (np.vstack([volts, amperes]) + noise)


def agree(report, peer):
    values = report.measurements[0]
    for ours, theirs in (
        (values.frequency, peer.read("Freq", SECONDS - 10, SECONDS - 1)),
        (values.rms[:, :3], peer.phases("U{}_rms")),
        (values.rms[:, 3:], peer.phases("I{}_rms")),
        (values.harmonics[:, :3, 5], peer.phases("U{}_H_rms")[..., 5]),
        (values.harmonics[:, 3:, 7], peer.phases("I{}_H_rms")[..., 7]),
        (values.active_power, peer.phases("P{}")),
    ):
        assert_allclose(np.median(ours, axis=0), np.median(theirs, axis=0), rtol=0.02)


def test_measure_two_minutes_of_six_channels(versus):
    samples = loaded_supply()
    blocks = list(PQOpen.blocks(samples, FS))
    versus(
        lambda: pqdcore.analyze(
            samples, fs=FS, frequency=50, nominal=230, channels=CHANNELS, interval="base"
        ),
        lambda: PQOpen(FS, 50, 230, currents=True).feed(blocks),
        check=agree,
        rounds=3,
    )
