import numpy as np
import pytest

from pqdcore import _kernels
from ten_cycles import T, arguments, during, impulse, noise, oscillation, pulses, sine, times

pytestmark = pytest.mark.usefixtures("cpu_level")

SIZE, RATE, EXCESS = 3, 5, 6  # columns
FINE = times(1024)
STARTS = np.linspace(3, 4, 12, endpoint=False)


def findings(x, seen=""):
    windows, recorded = arguments(x + noise(70, np.shape(x)))
    flags = (np.full(len(windows), kind in seen, np.uint8) for kind in ("oscillation", "spike"))
    return _kernels.transients.findings(windows, recorded, *flags)


def kinds(added, seen=""):
    oscillations, spikes = findings(sine(times(len(added) // 10)) + added, seen)
    return " ".join(["oscillation"] * len(oscillations) + ["spike"] * len(spikes))


@pytest.mark.parametrize("rate", [5, 8.3, 14, 31, 50])
@pytest.mark.parametrize("t", [T, FINE], ids=["plain", "fine"])
def test_an_oscillation_is_timed_and_measured(rate, t):
    (found,), _ = findings(sine(t) + 0.3 * oscillation(4.3, rate, 0.4, t), "oscillation")
    assert found[[1, SIZE, RATE, EXCESS]] == pytest.approx([4.25, 0.3, rate, 0.3], rel=0.07)
    assert found[RATE] == pytest.approx(rate, rel=0.025)


@pytest.mark.parametrize("seen", ["", "oscillation", "spike", "oscillation spike"])
def test_a_large_transient_at_a_step_keeps_its_own_kind(seen):
    oscillations, spikes = findings(
        [sine() * (1 - 0.4 * during(s, s + 5)) + 3 * impulse(s) for s in STARTS], seen
    )
    assert not (oscillations[:, EXCESS] > 0.01).any()
    assert spikes[:, SIZE] == pytest.approx([3] * len(STARTS), abs=0.4)
    oscillations, spikes = findings([sine() * during(s) + 1.5 * oscillation(s) for s in STARTS], seen)
    # Where the model saw a spike, an oscillation's first swing may be offered as one.
    # The merge knows it by its time.
    assert spikes[:, 1] == pytest.approx(STARTS[spikes[:, 0].astype(int)], abs=0.13)
    assert "spike" in seen or not len(spikes)
    assert oscillations[:, EXCESS] == pytest.approx([1.4] * len(STARTS), abs=0.2)
    assert oscillations[:, RATE] == pytest.approx([14] * len(STARTS), rel=0.02)


@pytest.mark.parametrize("after", [0 * T, 0.4 * sine(), 1.6 * sine(), sine(phase=1.3)])
def test_a_plain_step_has_no_excess(after):
    x = [np.where(during(start), after, sine()) for start in np.linspace(0.3, 9.7, 40)]
    assert not len(np.vstack(findings(x)))
    assert np.vstack(findings(x, "oscillation spike"))[:, EXCESS].max(initial=0) < 0.01


@pytest.mark.parametrize(("start", "has_excess"), [(4.1, True), (4.7, False)])
def test_the_filling_of_a_short_window_is_not_the_wave_after_a_transient(start, has_excess):
    windows, _ = arguments(sine() + 0.3 * oscillation(start, 14, 0.1) + noise(70, T.shape))
    seen = np.ones(1, np.uint8)
    (found,), _ = _kernels.transients.findings(windows, np.array([5.5]), seen, 0 * seen)
    assert (found[EXCESS] > 0.01) == has_excess


def test_a_transient_beside_a_step_begins_at_its_own_time():
    sag = sine() * (1 - 0.5 * during(3.25, 8.25))
    (found,), _ = findings(sag + 0.4 * oscillation(3.9), "oscillation")
    assert found[1] == pytest.approx(3.9, abs=0.13)
    _, (found,) = findings(sag + 0.4 * impulse(3.9), "spike")
    assert found[1] == pytest.approx(3.9, abs=0.13)


def test_a_notch_that_is_missing_is_no_spike():
    assert not kinds(-0.3 * pulses() * ~during(6, 7), "spike")


def test_oscillations_in_every_other_cycle_keep_their_size():
    oscillations, _ = findings(
        sine() + sum(0.5 * oscillation(start, 12, 0.2) for start in (0.6, 2.6, 4.6, 6.6, 8.6)), "oscillation"
    )
    assert oscillations[:, SIZE] == pytest.approx([0.5] * 5, abs=0.06)


def test_brief_dips_and_a_line_that_rings_down_are_no_transients():
    dips = [sine() * ~during(s, s + length) for s in STARTS for length in (0.3, 0.5, 1, 2, 2.6, 3.95)]
    trips = [np.where(during(s), 0.45 * sine(T - s, 0.14), sine()) for s in STARTS]
    assert not len(np.vstack(findings(dips + trips)))


def test_an_oscilloscope_shows_what_the_model_cannot():
    t = times(128 * 157)
    oscillations, spikes = findings(
        sine(t) + np.array([1.5 * oscillation(4.4, 1730, 0.003, t), 3 * impulse(5.1, 4e-4, t)])
    )
    assert oscillations[:, [0, SIZE, RATE]].tolist() == [pytest.approx([0, 1.5, 1730], rel=0.01)]
    assert spikes[:, [0, SIZE]].tolist() == [pytest.approx([1, 3], rel=0.01)]


@pytest.mark.parametrize("t", [T, FINE], ids=["plain", "fine"])
def test_a_train_is_one_finding_whose_excess_is_its_size(t):
    _, (train,) = findings(sine(t) + 0.3 * pulses(t=t) * during(2, 8, t), "spike")
    assert train[1:4] == pytest.approx([2, 8, 0.3], abs=0.02)
    assert train[EXCESS] == train[SIZE]


def test_ripple_far_above_the_models_band_does_not_alias_into_a_train():
    assert not kinds(0.2 * sine(FINE, 128, 0.01) * pulses(width=1 / 32, phase=0.25, t=FINE), "spike")


def pulse(samples=3, start=4.25, t=T):
    return during(start, start + samples / 128, t)


def rebound(share):
    return pulse() - share * pulse(start=4.25 + 3 / 128)


def swings(count, period=8):
    return np.sin(2 * np.pi * 128 * (T - 4.25) / period) * pulse(count * period / 2)


def wandering(cycles):
    return sum(0.5 * pulse(start=1.09 * c) for c in range(1, cycles + 1))


LIMITS = {
    # What is added, what the model saw, and the kinds on each side of the limit.
    "least oscillation": (
        lambda size: size * oscillation(4.3),
        "oscillation",
        {0.065: "oscillation", 0.055: ""},
    ),
    "least spike": (lambda size: size * pulse(), "spike", {0.05: "spike", 0.043: ""}),
    "least train": (lambda size: size * pulses(), "spike", {0.09: "spike", 0.075: ""}),
    "least brief impulse": (lambda size: size * pulse(1, t=FINE), "", {0.11: "spike", 0.09: ""}),
    "least fast oscillation": (
        lambda size: size * oscillation(4.3, 90, 0.05, FINE),
        "",
        {0.07: "oscillation", 0.055: ""},
    ),
    "clear oscillation": (lambda size: size * oscillation(4.3), "", {0.42: "oscillation", 0.38: ""}),
    "clear impulse": (lambda size: size * pulse(), "", {0.42: "spike", 0.38: ""}),
    "brief": (lambda samples: 0.3 * pulse(samples, t=FINE), "", {1.75: "spike", 2.25: ""}),
    "narrow": (pulse, "", {12: "spike", 14: ""}),
    "fast": (lambda rate: 0.3 * oscillation(4.3, rate, 0.1, FINE), "", {26: "oscillation", 22: ""}),
    "slow": (lambda rate: oscillation(4.3, rate, 0.6), "", {4.4: "oscillation", 3.6: ""}),
    "inrush": (lambda rate: 0.3 * oscillation(4.3, rate, 0.8), "oscillation", {3.7: "oscillation", 3.3: ""}),
    "large inrush": (lambda rate: oscillation(4.3, rate, 0.8), "oscillation", {2.7: "oscillation", 2.3: ""}),
    "oscillation beside an impulse": (
        lambda size: np.exp(-(((FINE - 4.3) / 0.035) ** 2)) + size * oscillation(4.4, 90, 0.02, FINE),
        "",
        {0.45: "oscillation", 0.25: "spike"},
    ),
    "swings": (swings, "", {6: "oscillation", 3: ""}),
    "rebound of a clear impulse": (rebound, "", {0.28: "spike", 0.36: ""}),
    "rebound of an impulse": (
        lambda share: 0.3 * rebound(share),
        "oscillation",
        {0.15: "spike", 0.24: "oscillation"},
    ),
    "noise": (
        lambda size: np.where(pulse(1), size, 0.1 * sine(order=31.5)),
        "oscillation",
        {0.52: "spike", 0.46: ""},
    ),
    "noise beside a lasting burst": (
        lambda size: np.where(pulse(1), size, 0.1 * sine(order=31.5) * (1 + pulse(128))),
        "oscillation",
        {0.35: "oscillation", 0.31: ""},
    ),
    "wide in noise": (
        lambda samples: np.where(pulse(samples), 0.38, 0.1 * sine(order=31.5)),
        "spike",
        {4: "spike", 2: ""},
    ),
    "lasting": (
        lambda more: np.where(pulse(1), 0.4, 0.1 * sine(order=31.5) * (1 + more * pulse(128))),
        "oscillation",
        {0.8: "oscillation", 0.55: ""},
    ),
    "impulse in an oscillation": (
        lambda size: 0.4 * oscillation(4.3, 14, 0.6) + size * pulse(start=5),
        "oscillation spike",
        {0.6: "oscillation spike", 0.1: "oscillation"},
    ),
    "lopsided": (
        lambda size: 0.3 * swings(32) + size * pulse(1, start=4.25 + 66 / 128),
        "oscillation spike",
        {0.34: "oscillation spike", 0.28: "oscillation"},
    ),
    "clearance": (
        lambda share: 0.3 * (rebound(share) - pulse(start=4.625)),
        "oscillation",
        {0.2: "oscillation", 0.15: ""},
    ),
    "lone": (wandering, "", {5: " ".join(5 * ["spike"]), 6: ""}),
    "gap": (lambda gap: pulse() + pulse(start=4.25 + gap / 8), "", {3: "spike", 4: "spike spike"}),
    "tail": (lambda size: 3 * pulse() + size * pulse(start=7.6), "", {0.48: "spike spike", 0.42: "spike"}),
    "repeats": (lambda cycles: pulses() * during(4, 4 + cycles), "", {2: "spike spike", 3: ""}),
    "edge of a train": (lambda first: pulses() * during(first, first + 2), "", {4: "spike spike", 1: ""}),
    "arcing": (
        lambda decay: sum(0.3 * oscillation(3.3 + c, 18, decay) for c in range(3)),
        "oscillation",
        {0.1: "oscillation oscillation oscillation", 1: ""},
    ),
    "overshoot": (lambda size: size * pulses(0.26) - 0.4 * pulses(), "spike", {0.22: "spike", 0.15: ""}),
    "crossing": (
        lambda phase: 0.3 * pulses(phase, 0.01) - 0.3 * pulses(),
        "spike",
        {0.39: "spike", 0.43: ""},
    ),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_both_sides_of_a_limit(limit):
    added, seen, expected = LIMITS[limit]
    assert {value: kinds(added(value), seen) for value in expected} == expected


@pytest.mark.parametrize(("share", "start"), [(0.26, 4.5), (0.34, 4.25)])
def test_an_oscillation_begins_where_it_has_a_share_of_its_full_size(share, start):
    (found,), _ = findings(sine() + 0.4 * (share * swings(8) + np.roll(swings(8), 32)), "oscillation")
    assert found[1] == start
