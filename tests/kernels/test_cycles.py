import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pqdcore import _kernels
from pqdcore.dsp.windows import sinc_table
from reference import cycles as reference

pytestmark = pytest.mark.usefixtures("cpu_level")

X = np.random.default_rng(0).standard_normal((3, 400))
X.flags.writeable = False


def filters(count, width, dtype="d"):
    return np.random.default_rng(1).standard_normal((count, width)).astype(dtype)


@pytest.mark.parametrize("width", [1, 7, 8, 37, 128])
def test_correlate_matches_its_twin_up_to_the_last_sample(width):
    arguments = X, filters(4, width), 400 - width - 9 * 13, 13, 10
    assert_allclose(_kernels.cycles.correlate(*arguments), reference.correlate(*arguments), atol=1e-12)


def test_correlate_at_no_positions_is_empty():
    assert _kernels.cycles.correlate(X, filters(2, 500), 0, 1, 0).shape == (3, 0, 2)


def with_gaps():
    x = X.copy()
    x[1, [99, 201]] = np.nan
    return x


@pytest.mark.parametrize("factor", [1, 3])
@pytest.mark.parametrize("width", [16, 32, 48])
def test_resample_matches_its_twin_up_to_the_ends_and_gaps(width, factor):
    rows = [(2, 0, 1), (0, 30.37, 2.7183), (2, 200.999, 0.3141), (0, 300.5, 1), (1, 100.2, 1.01)]
    places = np.array([(row, 1000 + start, factor * step, 0.2, 0.7) for row, start, step in rows])
    arguments = with_gaps(), 1000, places, factor, filters(65, width, "f"), 100
    assert_allclose(_kernels.cycles.resample(*arguments), reference.resample(*arguments), atol=1e-5)


@pytest.mark.parametrize("step", [0.99, 0.998, 1, 1.0003, 1.0024])
def test_blending_filters_is_as_accurate_as_choosing_one_for_each_output(step):
    wave = np.sin(0.5 * np.arange(2000.0))[None]
    places = np.array([(0, start, step, 0, 1) for start in (20, 300.02, 500.97)])
    found = _kernels.cycles.resample(wave, 0, places, 1, sinc_table(1), 1280, True)
    assert_allclose(found, np.sin(0.5 * (places[:, 1:2] + step * np.arange(1280))), atol=1e-3)


@pytest.mark.parametrize("gap", [1, 4])
def test_sharpest_bends_match_their_twin(gap):
    places = np.array([(0, 50, 0.25, 0, 1), (1, 120.5, 4.5, 0, 0.7), (2, 400, 3, 0, 2)])
    arguments = with_gaps(), 50, places, 8, 4, gap
    assert_allclose(_kernels.cycles.sharpest_bends(*arguments), reference.sharpest_bends(*arguments))


def test_the_bits_do_not_depend_on_where_the_buffer_begins():
    def results(origin):
        x, kernel = X[:, origin:].copy(), _kernels.cycles
        places = np.array([(0, 50.25, 1.1, 0, 1), (1, 121.625, 1.1, 0, 1)])
        return (
            kernel.correlate(x, filters(2, 37), 50 - origin, 13, 5),
            kernel.resample(x, origin, places, 1, filters(65, 16, "f"), 99),
            kernel.sharpest_bends(x, origin, places, 16, 5, 2),
        )

    for whole, part in zip(results(0), results(19), strict=True):
        assert_array_equal(whole, part)


def resampling(row=0, start=10.0, step=1.0):
    return "resample", 0, np.array([[row, start, step, 0, 1]]), 1, filters(9, 16, "f"), 10


def bending(row=0, start=10.0, gap=2):
    return "sharpest_bends", 0, np.array([[row, start, 1, 0, 1]]), 8, 4, gap


@pytest.mark.parametrize(
    "call",
    [
        ("correlate", filters(1, 8), -1, 1, 1),
        ("correlate", filters(1, 8), 392, 1, 2),
        ("correlate", filters(1, 8), 0, -1, 2),
        resampling(row=3),
        resampling(start=-0.1),
        resampling(start=391.0),
        resampling(start=7.0, step=-0.5),
        resampling(step=np.nan),
        bending(row=3),
        bending(start=-1.0),
        bending(start=399.0),
        bending(gap=-1),
    ],
)
def test_positions_outside_the_samples_are_refused(call):
    with pytest.raises(IndexError, match="outside"):
        getattr(_kernels.cycles, call[0])(X, *call[1:])


@pytest.mark.parametrize("step", [0.55, 1, 1.02, 1.12])
def test_sharp_resampling_matches_its_twin_and_keeps_a_peak(step, cpu_level):
    x = np.random.default_rng(0).normal(size=(1, 900))
    x[0, 333] = 9
    out = _kernels.cycles.resample_sharp(x, 100, np.array([[0, 110.307, 2 * step, 0, 1]]), 2, 700)
    np.testing.assert_allclose(out[0], reference.resample_sharp(x[0], 10.307, step, 700), atol=1e-5)
    assert out.max() == 9
    with pytest.raises(IndexError):
        _kernels.cycles.resample_sharp(x, 100, np.array([[0, 110.307, 2 * step, 0, 1]]), 2, 2000)
