"""One row of `QUANTITIES` takes a quantity to the stored table, the columns and the summary."""

import numpy as np
import pytest

import pqdcore
from metering import circuit
from pqdcore.measure import base, values
from pqdcore.measure.values import MeasuredQuantity, Measurements
from waves import FS, levels, mains, time


@pytest.fixture
def with_highest_rms(monkeypatch):
    """Adds the highest RMS of any base interval, as a developer would."""
    row = MeasuredQuantity("highest_rms", "voltage", "Highest RMS", highest_of="highest_rms")
    quantities = (*values.QUANTITIES, row)
    fill = base.Gauge.fill

    def fill_more(gauge, found):
        fill(gauge, found)
        measured = Measurements(circuit(1), "base", None, 230, found.rows)
        measured.column("highest_rms")[:] = measured.rms

    monkeypatch.setattr(values, "QUANTITIES", quantities)
    monkeypatch.setattr(Measurements, "highest_rms", property(lambda own: own.column("highest_rms")), False)
    monkeypatch.setattr(base.Gauge, "fill", fill_more)
    values._columns.cache_clear()
    yield
    values._columns.cache_clear()


def measured(interval):
    t = time(4)
    volts = mains(t, 230 * levels(t, (1, 2, 1.05)))
    return pqdcore.analyze(volts, fs=FS, channels=["Va"], nominal=230, interval=interval).measurements[0]


def ranges_of(found):
    ranges = values.Ranges(found.circuit)
    ranges.add(found)
    return {row["name"]: row for row in ranges.to_dict()["ranges"]}


def test_a_new_row_reaches_every_form(with_highest_rms):
    found = measured("3s")
    assert found.to_columns()["Va highest_rms"] == pytest.approx([241.5, 230], abs=0.1)
    assert found.rms[:, 0] == pytest.approx([233.9, 230], abs=0.1)
    assert ranges_of(found)["highest_rms"]["highest"] == pytest.approx(241.5, abs=0.1)


@pytest.mark.parametrize(("interval", "names"), [("3s", set()), ("10min", {"pst"}), ("2h", {"plt"})])
def test_flicker_severity_belongs_to_its_own_interval(interval, names):
    found = measured(interval)
    assert {name for name in ("pst", "plt") if f"Va {name}" in found.to_columns()} == names
    assert {"pst", "plt"} & set(ranges_of(found)) == names
    assert np.isfinite(ranges_of(found)["rms"]["mean"])


@pytest.mark.parametrize(("method", "lowest"), [("harmonic", 0), ("distortion", 2)])
def test_an_order_that_is_not_measured_is_refused(method, lowest):
    report = pqdcore.analyze(mains(time(1), 1), fs=FS, nominal=1, interval="base")
    read = getattr(report.measurements[0], method)
    assert np.isfinite([read(lowest), read(np.int64(50))]).all()
    for order in (lowest - 1, 51, 2.5):
        with pytest.raises(pqdcore.PQDError, match=f"from {lowest} to 50"):
            read(order)


def test_every_property_has_a_docstring():
    properties = {name: own for name, own in vars(Measurements).items() if isinstance(own, property)}
    assert [name for name, own in properties.items() if not own.__doc__] == []


def test_the_printed_mean_is_that_of_the_command():
    t = time(7)
    volts = mains(t, 230 * levels(t, (6, 8, 1.08)))
    amps = mains(t, levels(t, (3, 8, 0)), phase=0.3) + mains(t, 10 - 10 * levels(t, (3, 8, 0)), phase=-1)
    options = {"fs": FS, "channels": ["Va", "Ia"], "nominal": 230, "interval": "3s"}
    (found,) = pqdcore.analyze(np.vstack([volts, amps]), **options).measurements
    assert found.partial.tolist() == [False, False, True]
    ranges = values.Ranges(found.circuit)
    ranges.add(found)
    printed = [line.split() for line in str(found).splitlines()]
    assert ["Quantity", "Of", "Lowest", "Mean", "Highest"] in printed
    for quantity, channel, *figures in ranges.rows():
        texts = [f"{quantity.factor * figure:{quantity.form}}" for figure in figures]
        assert [*quantity.title.split(), *channel.split(), *texts] in printed


def test_some_quantities_can_be_chosen_for_json():
    found = measured("3s")
    chosen = found.to_dict(["rms", "h5", "frequency"])
    assert set(chosen) == {
        "interval",
        "start",
        "duration",
        "flagged",
        "partial",
        "frequency",
        "Va rms",
        "Va h5",
    }
    assert chosen.items() <= found.to_dict().items()
    assert found.to_dict("h50") == found.to_dict(["h50"])
    with pytest.raises(pqdcore.PQDError, match=r"no quantity 'h51'.*rms"):
        found.to_dict(["h51"])
