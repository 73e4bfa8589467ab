import numpy as np
import pytest

from waves import events, levels, mains, noisy, time


@pytest.mark.parametrize("start", 0.5 + np.arange(8) / 800)
def test_an_interruption_is_not_shortened_by_its_edges(start):
    t = time(1)
    (event,) = events(mains(t, *[levels(t, (start, start + 0.2, 0.02))] * 3))
    assert (event.start, event.duration) == pytest.approx((start, 0.2), abs=0.0101)


@pytest.mark.parametrize("seed", range(150))
def test_magnitude_is_right_to_two_thousandths_and_times_to_a_cycle(seed):
    rng = np.random.default_rng(seed)
    frequency = rng.uniform(45, 65)
    fs = frequency * np.exp(rng.uniform(np.log(32), np.log(512)))
    kind, low, high = [("sag", 0.12, 0.88), ("swell", 1.12, 1.8), ("interruption", 0, 0.08)][seed % 3]
    level, start, cycles = rng.uniform(low, high), rng.uniform(0.1, 0.5), rng.choice([3, 3.3, 4.5, 10, 25])
    t = time(1.3, fs)
    hit = 3 if kind == "interruption" else rng.integers(1, 4)
    gains = [levels(t, (start, start + cycles / frequency, level))] * hit + [1] * (3 - hit)
    samples = noisy(mains(t, *gains, frequency=frequency, phase=rng.uniform(0, 7)), snr=70)
    (event,) = events(samples, fs, nominal=None if seed % 2 else 1)
    assert event.kind == kind
    assert event.magnitude == pytest.approx(level, abs=0.002)
    assert (event.start, event.duration) == pytest.approx((start, cycles / frequency), abs=1 / frequency)
