import numpy as np
import pytest

from pqdcore import PQDError, ambiguity_plane, ambiguity_points
from pqdcore.dsp.decimate import decimate
from pqdcore.features.ambiguity import ambiguity_features, instantaneous_autocorrelation, time_frequency
from reference import ambiguity as reference

POINTS = np.array([[0, 0], [3, 10], [20, 20], [3, 10]])
CALLS = {
    "autocorrelation": instantaneous_autocorrelation,
    "plane": ambiguity_plane,
    "points": lambda x, **options: ambiguity_points(x, POINTS, **options),
    "picture": lambda x, **options: time_frequency(x, POINTS, **options),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def every_point(n):
    return np.argwhere(np.ones((n // 2 + 1,) * 2))


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-10, strict=True)


def test_kernels_match_their_twins_at_any_length(cpu_level):
    for n in (*range(1, 72), 122, 134, 157, 160, 243, 256, 343, 385):
        x = noise(3, n)
        expected = reference.plane(x)
        assert_close(instantaneous_autocorrelation(x), reference.autocorrelation(x))
        assert_close(ambiguity_plane(x), expected)
        assert_close(ambiguity_points(x, every_point(n)), expected.reshape(3, -1))


@pytest.mark.parametrize("shape", [(40,), (37, 40), (2, 9, 41), (0, 40), (3, 0, 67)])
def test_leading_axes_are_kept(cpu_level, shape):
    x = noise(*shape)
    assert_close(ambiguity_plane(x), reference.plane(x))
    assert_close(ambiguity_points(x, POINTS), reference.points(x, POINTS))
    assert ambiguity_points(x, []).shape == (*shape[:-1], 0)


def test_a_cosine_gives_the_known_plane():
    plane = ambiguity_plane(np.cos(2 * np.pi * np.arange(160) / 32))
    angle = 2 * np.pi * np.arange(81) / 32
    expected = np.zeros((81, 81), complex)
    expected[:, 0] = 80 * np.cos(angle)
    expected[:, 10] = 40 * np.exp(1j * angle)
    assert_close(plane, expected)


@pytest.mark.parametrize("n", [160, 67])
def test_fewer_lags_are_the_first_ones(cpu_level, n):
    x = noise(2, n)
    assert_close(ambiguity_plane(x, lags=19), reference.plane(x)[:, :19])
    assert_close(instantaneous_autocorrelation(x, lags=1), x[:, None] ** 2)


@each_call
def test_any_form_of_array_will_do(call, awkward):
    x = awkward(100 * noise(5, 40))
    np.testing.assert_array_equal(call(x), call(np.array(x, float, order="C")))


@each_call
def test_neither_workers_nor_neighbours_change_a_bit(cpu_level, call):
    x = noise(37, 40)
    np.testing.assert_array_equal(call(x, workers=3), call(x))
    np.testing.assert_array_equal([call(row) for row in x], call(x))


@each_call
@pytest.mark.parametrize("n", [41, 67])
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e60, "too large")])
def test_a_bad_window_is_named(cpu_level, call, n, value, cause):
    for column in (0, -1):
        x = noise(40, n)
        x[[35, 37], column] = value
        with pytest.raises(PQDError, match=f"Window 35 .*{cause}"):
            call(x, workers=2)


@each_call
@pytest.mark.parametrize("x", [1.0, [], [["a"] * 40], np.ones(40, complex), [[1, 2], [3]]])
def test_what_is_not_windows_is_refused(call, x):
    with pytest.raises(PQDError, match="windows"):
        call(x)


@pytest.mark.parametrize(
    "points",
    [[[21, 0]], [[0, 21]], [[-1, 0]], [[0.5, 1]], [[np.nan, 1]], [1, 2], [[1, 2, 3]], [[True, False]], None],
)
def test_bad_points_are_refused(points):
    with pytest.raises(PQDError, match="point"):
        ambiguity_points(noise(41), points)


@pytest.mark.parametrize("lags", [0, 22, 1.5])
def test_bad_lags_are_refused(lags):
    with pytest.raises(PQDError, match="from 1 to 21"):
        ambiguity_plane(noise(41), lags=lags)


def test_a_long_window_gets_points_but_no_plane():
    x = noise(100_000)
    with pytest.raises(PQDError, match="ambiguity_points"):
        ambiguity_plane(x)
    assert_close(ambiguity_points(x, [[777, 49_999]])[0], np.fft.rfft(x * np.roll(x, -777))[49_999])


@pytest.mark.parametrize("n", [32, 33])
def test_the_picture_of_every_point_is_the_rihaczek_distribution(n):
    x = noise(n)
    waves = np.exp(-2j * np.pi / n * np.outer(np.arange(n // 2 + 1), np.arange(n)))
    assert_close(time_frequency(x, every_point(n)), (x * np.fft.rfft(x).conj()[:, None] * waves).real)


def test_the_picture_of_lag_zero_is_the_power_at_each_time():
    x = noise(32)
    assert_close(time_frequency(x, [(0, doppler) for doppler in range(17)]), np.tile(x**2, (17, 1)))


def test_features_take_each_point_from_its_channel():
    x = noise(4, 3, 200)
    points = np.array([[2, 5, 1], [0, 0, 7], [2, 25, 25]])
    expected = abs(reference.plane(decimate(x, 4)))[:, *points.T] / 50
    assert_close(ambiguity_features(x, 4, points), expected)
    with pytest.raises(PQDError, match=r"\[3, 0, 0\]"):
        ambiguity_features(x, 4, [[3, 0, 0]])
