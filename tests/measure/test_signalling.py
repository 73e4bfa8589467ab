"""Mains signalling, at a carrier that the user names."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pqdcore
from joined_files import cut
from pqdcore.measure.values import Ranges
from waves import FS, levels, mains, time

pytestmark = pytest.mark.filterwarnings("error")


def signalled(t, carrier, *sizes, frequency=50):
    return mains(t, *[1] * len(sizes), frequency=frequency) + mains(t, *sizes, frequency=carrier, phase=1)


def measured(x, carrier, interval="base", fs=FS, **options):
    return pqdcore.analyze(
        x, fs=fs, nominal=1, interval=interval, signalling=carrier, **options
    ).measurements[0]


@pytest.mark.parametrize(
    ("system", "hertz"), [(50, 50), (50, 50.05), (50, 43), (60, 60), (60, 59.95), (60, 69)]
)
@pytest.mark.parametrize("carrier", [316.67, 1060, 2975])
def test_the_class_a_points(system, hertz, carrier):
    sizes = [0.01, 0.09, 0.15]
    values = measured(signalled(time(2), carrier, *sizes, frequency=hertz), carrier, frequency=system)[4:]
    # Off the nominal frequency, a carrier may lie midway between two bins. The method then reads 5.1 % low.
    assert_allclose(values.signalling / sizes, 1, atol=0.05 if hertz == system else 0.052)
    assert values.carrier == carrier


@pytest.mark.parametrize("off", [0.1, 1 / 3, 0.5, 0.8])
def test_off_a_bin_it_is_the_four_nearest(off):
    carrier = 5 * (63 + off)
    share = np.linalg.norm(np.sinc(np.arange(-1, 3) - off))
    assert_allclose(
        measured(signalled(time(3), carrier, 0.05), carrier, "3s").signalling, 0.05 * share, rtol=3e-3
    )


@pytest.mark.parametrize(("carrier", "wanted"), [(1059.8, 0), (1059.7, 0.03)])
def test_on_a_bin_it_is_that_bin_alone(carrier, wanted):
    assert_allclose(measured(signalled(time(1), 1050, 0.03), carrier).signalling, wanted, atol=1e-4)


@pytest.mark.parametrize("interval", ["10min", "2h"])
def test_the_highest_value_shows_a_short_telegram(interval):
    t = time(50, 1600)
    values = measured(signalled(t, 190, 0.04 * (1 - levels(t, (20.1, 22.1, 0)))), 190, interval, 1600)
    assert_allclose(values.signalling_max, 0.04, rtol=0.01)
    assert_allclose(values.signalling, 0.04 * np.sqrt(2 / 50), rtol=0.05)


def test_only_a_named_carrier_has_columns_and_only_on_voltages():
    x = np.vstack([signalled(time(1), 190, 0.04), mains(time(1), 5)])
    for carrier, names in ((190, {"signalling", "signalling_max"}), (None, set())):
        values = measured(x, carrier, "3s", channels=["Va", "Ia"])
        assert_allclose(values.signalling, [[0.04 if carrier else np.nan, np.nan]], rtol=1e-3)
        assert {name for name in values.to_columns() if "signalling" in name} == {
            f"Va {one}" for one in names
        }
        ranges = Ranges(values.circuit)
        ranges.add(values)
        assert {row.quantity.name for row in ranges.rows() if row.quantity.needs_carrier} == names


def test_files_and_streams_give_the_same(tmp_path):
    x = signalled(time(4), 283.33, 0.02, 0.03, 0.04)
    options = {"nominal": 1, "frequency": 50, "interval": "3s", "signalling": 283.33}
    whole = replace(pqdcore.Recording.from_array(x, FS, ["Va", "Vb", "Vc"]), start_time=datetime(2030, 1, 1))
    wanted = pqdcore.analyze(whole, **options).measurements[0].signalling
    files = [cut(whole, tmp_path / "a.cfg", 0, 2), cut(whole, tmp_path / "b.cfg", 2, 4)]
    assert_allclose(pqdcore.analyze_joined(files, **options)[0].measurements[0].signalling, wanted, rtol=1e-3)
    stream = pqdcore.Stream(FS, **options)
    for chunk in np.array_split(x, 37, axis=1):
        stream.push(chunk)
    stream.flush()
    assert_array_equal(stream.take_measurements().signalling, wanted)


@pytest.mark.parametrize("carrier", [100, 789.9])
def test_the_lowest_carrier_and_the_highest_that_a_rate_shows(carrier):
    assert_allclose(
        measured(signalled(time(1, 1600), carrier, 0.05), carrier, fs=1600).signalling, 0.05, rtol=0.02
    )


def test_the_highest_carrier_on_the_slowest_supply():
    assert_allclose(
        measured(signalled(time(2), 3000, 0.05, frequency=42.5), 3000)[4:].signalling, 0.05, rtol=0.02
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signalling": 790}, "over 1600 Hz, but it is 1600 Hz"),
        ({"signalling": 99}, "from 100 to 3000"),
        ({"signalling": 3001}, "from 100 to 3000"),
        ({"signalling": "190"}, "finite number"),
        ({"signalling": np.nan}, "finite number"),
        ({"signalling": 190, "interval": None}, "give an interval"),
    ],
)
def test_a_carrier_that_cannot_be_measured_is_refused(options, message):
    options = {"fs": 1600, "interval": "3s"} | options
    with pytest.raises(pqdcore.PQDError, match=message):
        pqdcore.analyze(mains(time(1, 1600), 1), **options)
    with pytest.raises(pqdcore.PQDError, match=message):
        pqdcore.Stream(**options)
