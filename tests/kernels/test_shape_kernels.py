"""What the kernels of wave shape have in common: their twins, their batches and their arguments."""

from functools import cache

import numpy as np
import pytest

from pqdcore import _kernels
from reference import flicker, harmonics, pulses, transients
from reference.cyclewise import table
from ten_cycles import envelopes, mixtures, noise, scattered, sine

KINDS = [
    "harmonics",
    "flicker",
    "notches",
    "oscillations",
    "spikes",
    "detailed oscillations",
    "detailed spikes",
]
RATE = 5  # its column


@cache
def inputs(kind):
    windows, recorded = mixtures(80, 384) if "detailed" in kind else mixtures(160)
    if kind in ("harmonics", "notches"):
        for n in range(30):
            added = scattered(n) if kind == "notches" else 0.005 * n * sine(order=1.5 + 0.37 * n)
            windows[n] = sine() + added + noise(40, seed=n)
        return windows, recorded
    if kind == "flicker":
        return envelopes(windows), recorded
    return windows, recorded, *np.random.default_rng(0).integers(0, 2, (2, len(windows)), np.uint8)


def kernel(kind, *arguments):
    if kind == "notches":
        return _kernels.pulses.notches(*arguments)
    if kind in ("harmonics", "flicker"):
        return getattr(_kernels, kind).findings(*arguments)
    return _kernels.transients.findings(*arguments)["spikes" in kind]


@cache
def expected(kind):
    plain = {"harmonics": harmonics.findings, "flicker": flicker.findings, "notches": pulses.notches}
    twin = plain.get(kind, lambda *window: transients.findings(*window)["spikes" in kind])
    return table(twin(window.astype(float), *rest) for window, *rest in zip(*inputs(kind), strict=True))


@pytest.mark.parametrize("kind", KINDS)
def test_a_kernel_agrees_with_its_twin(kind, cpu_level):
    found, twin = kernel(kind, *inputs(kind)), expected(kind)
    assert len(twin) > 10
    np.testing.assert_allclose(np.delete(found, RATE, 1), np.delete(twin, RATE, 1), atol=2e-5)
    if "oscillations" in kind:  # A step that the model took for an oscillation has no rate to agree on.
        assert np.isclose(found[:, RATE], twin[:, RATE], rtol=0.02).mean() > 0.8
    else:
        np.testing.assert_allclose(found[:, RATE], twin[:, RATE], rtol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_window_gives_the_same_bits_in_any_batch(kind, cpu_level):
    together = kernel(kind, *inputs(kind))
    for window in range(len(inputs(kind)[0])):
        alone = kernel(kind, *(values[window : window + 1].copy() for values in inputs(kind)))
        assert alone[:, 1:].tobytes() == together[together[:, 0] == window, 1:].tobytes()


@pytest.mark.parametrize("kind", KINDS)
def test_no_windows_and_read_only_ones_are_accepted(kind, cpu_level):
    assert kernel(kind, *(values[:0] for values in inputs(kind))).shape == (0, 7)
    assert len(kernel(kind, *(np.broadcast_to(values, values.shape) for values in inputs(kind))))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("level", [0, 1])
def test_a_constant_has_no_findings(kind, level, cpu_level):
    windows, *rest = inputs(kind)
    assert not len(kernel(kind, np.full_like(windows, level), *rest))


@pytest.mark.parametrize("kind", KINDS)
def test_arguments_that_do_not_fit_are_refused(kind):
    windows, recorded, *seen = inputs(kind)
    for width in (0, windows.shape[1] - 1):
        with pytest.raises(ValueError, match="must have"):
            kernel(kind, windows[:, :width].copy(), recorded, *seen)
    for cycles in (2.4, 10.1, np.nan):
        with pytest.raises(ValueError, match="recorded must be"):
            kernel(kind, windows, np.full_like(recorded, cycles), *seen)
    for short in range(1, len(inputs(kind))):
        with pytest.raises(ValueError, match="for each window"):
            kernel(kind, *(values[i == short :] for i, values in enumerate(inputs(kind))))
