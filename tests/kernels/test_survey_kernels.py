import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pqdcore._kernels import angles, frames, mains, plateaus
from pqdcore.survey.excerpts import Excerpts
from pqdcore.survey.profile import Profile
from reference import angles as angles_twin
from reference import frames as frames_twin
from reference import mains as mains_twin
from reference import plateaus as plateaus_twin

FS = 850  # An odd cycle leaves a sample outside the whole registers.


def waves(seed, channels):
    """Mains that may be turned, swing, step, drown in noise, stand on DC or go missing."""
    rng = np.random.default_rng(seed)
    t = np.arange(rng.choice([20, 60, 400, 700])) / FS
    turns = np.arange(channels)[:, None] / 3 + rng.normal(0, rng.choice([0, 0.1, 0.3]), (channels, 1))
    swing = rng.choice([0, 0.1]) * np.sin(2 * np.pi * rng.uniform(3, 9) * t) * (t > rng.choice([0, 0.15]))
    x = (1 + swing) * np.sin(2 * np.pi * (50 * t - turns))
    for start, stop in np.sort(rng.integers(-len(t) // 3, 2 * len(t), (2, 2))).clip(0):
        x[rng.random(channels) < 0.8, start:stop] *= rng.choice([0, 0.3, 0.85, 1.2, 3])
    x += rng.normal(rng.choice([0, 0, 0.3, 6]), rng.choice([1e-3, 1e-3, 0.2, 0.5]), x.shape)
    x[-1, rng.integers(len(t))] *= rng.choice([1, 1, 1, np.nan, np.inf])
    return x


def profiles(channels):
    return [Profile.of(Excerpts([waves(seed, channels)], FS, True), 50).frames for seed in range(100)]


@pytest.mark.parametrize("cycle", [3, 8, 17])
def test_the_frames_match_their_twin(cycle):
    angle = 2 * np.pi * np.arange(cycle) / cycle
    early = np.random.default_rng(0).uniform(0.2, 0.8, cycle)
    taps = np.stack([early / cycle, (1 - early) / cycle, 1.4 * np.cos(angle), -1.4 * np.sin(angle)])
    for seed in range(20):
        x = waves(seed, 3)
        stops = np.arange(2 * cycle, x.shape[1] + 1, 7, dtype=np.intp)
        assert_allclose(frames.measure(x, taps, stops), frames_twin.measure(x, taps, stops), atol=1e-6)


def test_the_levels_match_their_twin():
    for one in profiles(3):
        assert frames.levels(one) == frames_twin.levels(one)
        assert frames.holds(one, 0.7, 0.1) == frames_twin.holds(one, 0.7, 0.1)


@pytest.mark.parametrize("stride", [1, 3])
def test_the_frequency_search_matches_its_twin(stride):
    for seed in range(20):
        rng, x = np.random.default_rng(seed), waves(seed, 3)
        x[0] *= seed % 2
        starts = rng.integers(0, x.shape[1] - 19, 5).tolist()
        spans, energy = mains.spans(x, starts, 20, stride)
        expected = mains_twin.spans(x, starts, 20, stride)
        assert_allclose(spans, expected[0], atol=1e-12)
        assert_allclose(energy, expected[1])
        arguments = spans @ rng.normal(0, 0.2, (spans.shape[1], 22)), energy, rng.choice([1.0, 2.0], 11)
        assert mains.clearest(*arguments) == pytest.approx(mains_twin.clearest(*arguments))


@pytest.mark.parametrize(
    ("sign", "channels"),
    [
        ("opens_balanced", 3),
        ("three_phase", 3),
        ("spread_evenly", 3),
        ("sum_to_zero", 3),
        ("lag", 3),
        ("two_phases", 2),
        ("two_of_three", 2),
    ],
)
def test_the_signs_match_their_twin(sign, channels):
    cases = profiles(channels)
    found, expected = (
        [float(getattr(module, sign)(one)) for one in cases] for module in (angles, angles_twin)
    )
    assert_allclose(found, expected, atol=1e-12)
    assert len(set(found)) > 1


@pytest.mark.parametrize("channels", [1, 2, 3])
def test_the_plateaus_match_their_twin(channels):
    cases = [one for one in profiles(channels) if any(frames.levels(one))]
    for number, one in enumerate(cases):
        level, opens_standard = plateaus.circuit_level(one), bool(number % 3)
        assert_array_equal(level, plateaus_twin.circuit_level(one))
        plausible = plateaus.plausible_frames(one, 2.5, opens_standard)
        assert_array_equal(plausible, plateaus_twin.plausible_frames(one, 2.5, opens_standard))
        usable, _ = plateaus.usable_frames(one, plausible, 0.09)
        for name, arguments in [
            ("usable_frames", (one, plausible, 0.09)),
            ("plateau", (level, usable, level[usable][-1])),
            ("medians", (one, usable)),
        ]:
            found, expected = (getattr(module, name)(*arguments) for module in (plateaus, plateaus_twin))
            for part, wanted in zip(found, expected, strict=True):
                assert_allclose(part, wanted, atol=1e-15)
    swinging = [plateaus.fluctuates(one) for one in cases]
    assert swinging == [plateaus_twin.fluctuates(one) for one in cases]
    assert any(swinging)


X, TAPS, THREE = np.ones((3, 40)), np.ones((4, 10)), np.ones((3, 5, 6))


@pytest.mark.parametrize(
    ("kernel", "arguments"),
    [
        (frames.measure, (X, TAPS, np.array([19], np.intp))),
        (frames.measure, (X, TAPS, np.array([41], np.intp))),
        (frames.measure, (X, np.ones((4, 41)), np.array([], np.intp))),
        (frames.levels, (np.ones((3, 1, 6)),)),
        (frames.levels, (np.ones((3, 5, 5)),)),
        (mains.spans, (X, [31], 10, 1)),
        (mains.spans, (X, [-1], 10, 1)),
        (mains.clearest, (X, np.ones((3, 2)), np.ones(20))),
        (angles.lag, (THREE[:2],)),
        (plateaus.medians, (THREE, np.ones(4, bool))),
    ],
)
def test_what_does_not_fit_is_refused(kernel, arguments):
    with pytest.raises(ValueError, match=r"outside|fit|takes|profile"):
        kernel(*arguments)
