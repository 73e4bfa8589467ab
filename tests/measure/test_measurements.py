"""The values of `analyze` with an interval, on signals whose answers are known."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx  # noqa: PT013

import pqdcore
from pqdcore.analysis.engine import Engine
from pqdcore.circuit import Bay, Circuit, Connection, Signal
from pqdcore.detect.criteria import Settings, Thresholds
from pqdcore.detect.rms import RmsDetector
from pqdcore.measure.flicker import choose_lamp, pst
from pqdcore.measure.instrument import Request
from waves import FS, levels, mains, noisy, time

pytestmark = pytest.mark.filterwarnings("error")

STAR, DELTA, CURRENTS = ["Va", "Vb", "Vc"], ["Vab", "Vbc", "Vca"], ["Ia", "Ib", "Ic"]
TICK = datetime(2030, 1, 1, tzinfo=UTC)


def analysed(x, fs=FS, interval="base", **options):
    recording = pqdcore.Recording.from_array(x, fs, options.pop("channels", (STAR + CURRENTS)[: len(x)]))
    return pqdcore.analyze(recording, interval=interval, **{"nominal": 1, "frequency": 50} | options)


def measured(*arguments, **options):
    return analysed(*arguments, **options).measurements[0]


def latest(circuit, x):
    settings = Settings(FS, 50, Thresholds(), 1)
    engine = Engine(circuit, settings, [RmsDetector(circuit, settings)], request=Request("base"))
    engine.push(x)
    return engine.instrument.latest


def tones(t, hertz, sizes, lag=0.0):
    """Three balanced phases, with an RMS for each order."""
    angle = 2 * np.pi * (hertz * t - np.arange(3)[:, None] / 3) + 0.3 - lag
    return np.sqrt(2) * sum(size * np.sin(order * angle) for order, size in sizes.items())


def between_lines(x):
    return x - np.roll(x, -1, axis=0)


@pytest.mark.parametrize(
    ("system", "hertz"), [(50, 42.5), (50, 50.05), (50, 57.5), (60, 51), (60, 59.95), (60, 69)]
)
def test_frequency_rms_and_subgroups(system, hertz):
    sizes = {1: 1, 2: 0.02, 5: 0.06, 7.5: 0.01, 39: 0.01, 49.5: 0.005, 50: 0.01}
    values = measured(230 * tones(time(1.5, 10240), hertz, sizes), 10240, frequency=system, nominal=230)
    lines = np.zeros((len(values), 3, 101))
    lines[..., [round(2 * order) for order in sizes]] = list(sizes.values())
    assert_allclose(values.frequency, hertz, atol=0.002)
    assert_allclose(values.duration, system / 5 / hertz, rtol=5e-5)
    assert_allclose(values.rms, 230 * np.linalg.norm(lines, axis=2), rtol=1e-4)
    assert_allclose(values.harmonics[..., 1:] / 230, lines[..., 2::2], atol=3e-4)
    assert_allclose(values.interharmonics / 230, lines[..., 1::2], atol=3e-4)
    assert_allclose(values.thd, np.linalg.norm([0.02, 0.06, 0.01]), rtol=0.005)


@pytest.mark.parametrize(("system", "bins"), [(50, 10), (60, 12)])
@pytest.mark.parametrize(("past", "harmonic"), [(1, True), (2, False), (-1, True), (-2, False)])
def test_a_subgroup_takes_one_bin_on_each_side(system, bins, past, harmonic):
    values = measured(tones(time(1), system, {1: 1, 5 + past / bins: 0.02}), frequency=system)
    assert_allclose(values.harmonics[..., 5], 0.02 * harmonic, atol=3e-4)
    assert_allclose(values.interharmonics[..., 5 - (past < 0)], 0.02 * (not harmonic), atol=3e-4)


def test_thd_ends_at_order_40_and_tdd_at_50():
    t = time(1)
    values = measured(np.vstack([tones(t, 50, {1: 1}), tones(t, 50, {1: 10, 40: 0.3, 41: 0.4, 50: 1.2})]))
    assert_allclose(values.thd[:, 3:], 0.03, rtol=0.002)
    assert_allclose(values.tdd(20), 1.3 / 20, rtol=0.002)


@pytest.mark.parametrize("rotation", [[0, 1, 2], [0, 2, 1]])
@pytest.mark.parametrize("delta", [False, True])
@pytest.mark.parametrize("nominal", [230, None])
@pytest.mark.parametrize(("gains", "wanted"), [((0.73, 0.8, 0.87), 0.05052), ((1, 1, 0.97), 0.0101)])
def test_unbalance(rotation, delta, nominal, gains, wanted):
    x = 230 * mains(time(1), *gains, frequency=49.6)[rotation]
    values = measured(between_lines(x) if delta else x, channels=DELTA if delta else STAR, nominal=nominal)
    assert_allclose(values.unbalance, wanted, atol=1e-4)
    assert_allclose(values.zero_unbalance, np.nan if delta else wanted, atol=1e-4)


@pytest.mark.parametrize(
    ("scale", "declared", "wanted"), [(2, True, 0), (90, False, 89 / 92), (110, False, 0)]
)
def test_a_phase_in_another_unit_is_no_unbalance(scale, declared, wanted):
    signals = tuple(
        Signal(name, row, size) for row, (name, size) in enumerate(zip(STAR, (1, 1, scale), strict=True))
    )
    values = latest(Circuit(signals, is_declared=declared), mains(time(1), 1, 1, scale))
    assert_allclose(values.unbalance, wanted, atol=1e-4)


def test_deviation_keeps_each_side_apart():
    t = time(3)
    values = measured(mains(t, levels(t, (0, 1, 0.95), (1, 2, 1.08))), interval="3s")
    assert values.underdeviation[0] == approx(1 - np.sqrt((0.95**2 + 2) / 3), abs=1e-4)
    assert values.overdeviation[0] == approx(np.sqrt((1.08**2 + 2) / 3) - 1, abs=1e-4)


def assert_powers(values, lag):
    assert_allclose(values.active_power, 10 * np.cos(lag) + 0.1 * np.cos(5 * lag), rtol=1e-3)
    assert_allclose(values.reactive_power, 10 * np.sin(lag), rtol=1e-3)
    assert_allclose(values.apparent_power, np.hypot(1, 0.05) * np.hypot(10, 2), rtol=1e-3)


@pytest.mark.parametrize("delta", [False, True])
@pytest.mark.parametrize("lag", [0.5, -0.3, 2.8])
def test_power(delta, lag):
    volts, amperes = tones(time(1), 49.7, {1: 1, 5: 0.05}), tones(time(1), 49.7, {1: 10, 5: 2}, lag)
    x = np.vstack([between_lines(volts) if delta else volts, amperes])
    assert_powers(measured(x, channels=(DELTA if delta else STAR) + CURRENTS, nominal=3 ** (delta / 2)), lag)


def test_a_line_voltage_may_be_recorded_the_other_way_round():
    volts, amperes = tones(time(1), 50, {1: 1, 5: 0.05}), tones(time(1), 50, {1: 10, 5: 2}, 0.5)
    x = np.vstack([between_lines(volts) * [[1], [1], [-1]], amperes])
    assert_powers(measured(x, channels=["Vab", "Vbc", "Vac", *CURRENTS], nominal=3**0.5), 0.5)


def test_skew_is_taken_out_of_power_and_unbalance():
    skews = 1e-4 * np.arange(6)
    x = np.array(
        [tones(time(1) + skew, 50, {1: 1}, 0.5 * (row > 2))[row % 3] for row, skew in enumerate(skews)]
    )
    signals = [Signal(f"ch{row}", row, 1.0 if row < 3 else None, skew=skew) for row, skew in enumerate(skews)]
    bay = Bay("feeder", ("ch3", "ch4", "ch5"), "ABC")
    values = latest(Circuit(tuple(signals[:3]), tuple(signals[3:]), bays=(bay,)), x)
    assert_allclose(values.active_power + 1j * values.reactive_power, np.exp(0.5j), atol=1e-4)
    assert values.unbalance < 1e-4


@pytest.mark.parametrize("system", [50, 60])
@pytest.mark.parametrize(("volts", "depth"), [(230, 0.0025), (120, 0.00321)])
def test_the_unit_depth_of_each_lamp_gives_a_pinst_of_one(system, volts, depth):
    t = time(8, 1600)
    x = volts * mains(t, 1 + depth / 2 * np.sin(2 * np.pi * 8.8 * t), frequency=system)
    values = measured(x, 1600, frequency=system, nominal=volts)
    assert values.lamp == volts
    assert_allclose(values.pinst[values.start > 5], 1, atol=0.02)
    assert values.pinst.max() < 1.05


@pytest.mark.parametrize(("volts", "system", "depth"), [(230, 50, 0.00894), (120, 60, 0.0104)])
def test_39_changes_a_minute_give_a_pst_of_one(volts, system, depth):
    t = time(600, 800)
    x = volts * mains(t, 1 + depth / 2 * np.sign(np.sin(2 * np.pi * 39 / 120 * t)), frequency=system)
    values = measured(x, 800, "10min", frequency=system, nominal=volts)
    assert values.pst.tolist() == [[approx(1, abs=0.03)]]
    assert not values.partial.any()
    assert np.isnan(values.plt).all()


def test_plt_is_the_cubic_mean_of_pst():
    t = time(1200, 400)
    x = mains(t, 1 + levels(t, (600, 1200, 3)) * 0.002 * np.sin(2 * np.pi * 8.8 * t))
    report = analysed(x, 400, "2h")
    first, second = report.summaries[0].ten_minutes.pst[:, 0]
    assert second / first == approx(3, rel=0.01)
    assert report.measurements[0].plt.tolist() == [[approx(np.cbrt((first**3 + second**3) / 2))]]
    assert report.measurements[0].partial.all()


def test_pst_weighs_the_levels_and_passes_over_missing_values():
    pinst = np.column_stack([np.linspace(0, 1, 10001), np.r_[np.full(5001, 4), np.full(5000, np.nan)]])
    ramp = 0.0314 * 0.999 + 0.0525 * 0.98933 + 0.0657 * 0.96933 + 0.28 * 0.892 + 0.08 * 0.46667
    assert_allclose(pst(pinst) ** 2, [ramp, 4 * 0.5096], rtol=1e-5)


@pytest.mark.parametrize(
    ("volts", "lamp"), [(89, None), (90, 120), (159, 120), (160, 230), (299, 230), (300, None)]
)
def test_the_lamp_goes_by_the_voltage_to_neutral(volts, lamp):
    star = Circuit((Signal("Va", 0, volts),))
    delta = Circuit((Signal("Vab", 0, 1.7321 * volts),), connection=Connection.DELTA)
    for circuit in (star, delta):
        choice = choose_lamp(circuit, 50, None)
        assert (None if choice.is_assumed else choice.volts) == lamp


@pytest.mark.parametrize(("options", "lamp", "noted"), [({}, 120, True), ({"lamp": 230}, 230, False)])
def test_a_guessed_lamp_is_noted(options, lamp, noted):
    report = analysed(7200 * mains(time(1), 1, frequency=60), nominal=7200, frequency=60, **options)
    assert report.measurements[0].lamp == lamp
    assert any("lamp" in note for note in report.notes) == noted


@pytest.mark.parametrize("options", [{"interval": "1h"}, {"lamp": 110}])
def test_an_unknown_interval_or_lamp_is_refused(options):
    with pytest.raises(pqdcore.PQDError, match=next(iter(options))):
        analysed(mains(time(1), 1), **options)


@pytest.mark.parametrize(
    ("spans", "wanted"),
    [
        ([(2, 9, 0.935)], [(0.065, 0.065, False)]),
        ([(2, 9, 1.065)], [(0.065, 0.065, True)]),
        ([(2, 2.3, 0.925), (2.3, 9, 0.98)], [(0.075, 0.02, False)]),
        ([(2, 9, 0.945)], []),
        ([(2, 2.5, 0.93), (2.5, 3, 0.85)], []),
        ([(2, 2.5, 1.07), (2.5, 3, 1.15)], []),
    ],
)
def test_rapid_changes(spans, wanted):
    t = time(5, 1600)
    changes = analysed(mains(t, 1, levels(t, *spans), 1), 1600, start_time=TICK).rapid_changes
    assert_allclose([(one.magnitude, one.steady_change, one.rising) for one in changes], wanted, atol=0.002)
    for one in changes:
        assert (one.start, one.channels) == (approx(2, abs=0.02), ("Vb",))
        assert one.time == TICK + timedelta(seconds=one.start)


NEPAL = timezone(timedelta(hours=5, minutes=45))


@pytest.mark.parametrize("hertz", [49.3, 50, 50.125])
@pytest.mark.parametrize("tick", [TICK, TICK.replace(tzinfo=None), TICK.astimezone(NEPAL)])
def test_intervals_restart_at_the_tick(hertz, tick):
    x, began = mains(time(25, 800), 1, frequency=hertz), tick - timedelta(seconds=4.33)
    reports = {name: analysed(x, 800, name, start_time=began) for name in ("base", "3s", "10min", "2h")}
    base, three, *longer = (report.measurements[0] for report in reports.values())
    step = 10 / hertz
    assert_allclose(base.start, np.r_[np.arange(0, 4.33, step), np.arange(4.33, 25 - step, step)], atol=2e-4)
    assert_allclose(three.start, np.r_[0, 15 * step, np.arange(4.33, 25 - step, 15 * step)], atol=2e-4)
    assert three.partial.tolist() == [*[False] * 8, True]
    assert_allclose(three.duration[:-1], 15 * step, atol=2e-4)
    for values in longer:
        assert_allclose(values.start, [0, 4.33], atol=1e-6)
        assert values.partial.all()
    start, _, frequencies, _ = reports["base"].summaries[0].ten_minutes.ten_seconds.T
    assert_allclose(start, [0, 4.33, 14.33, 24.33], atol=step + 1e-3)
    assert_allclose(frequencies, hertz, atol=1e-3)


@pytest.mark.parametrize("early", [1e-4, 5e-4, 9e-4, 11e-4])
def test_an_interval_that_starts_just_before_a_tick_makes_no_value_of_its_own(early):
    began = TICK - timedelta(seconds=1 + early)
    values = measured(mains(time(2.1, 1600), 1), 1600, "10min", start_time=began)
    assert_allclose(values.duration, [1.2 if early > 1e-3 else 1, 1], atol=1e-4)


def test_two_hours_close_only_on_even_hours():
    values = measured(mains(time(4, 400), 1), 400, "2h", start_time=TICK + timedelta(hours=1, seconds=-2))
    assert values.duration.tolist() == [approx(4)]


@pytest.mark.parametrize(("seconds", "partial"), [(599.3, True), (599.5, False)])
def test_ten_minutes_may_lack_a_thousandth(seconds, partial):
    values = measured(mains(time(1), 1), interval="10min")
    values.column("length")[:] *= seconds
    assert values.partial.tolist() == [partial]


@pytest.mark.parametrize("trouble", ["sag", "swell", "interruption", "gap", "frozen"])
def test_trouble_flags_the_values_that_it_touches(trouble):
    t = time(9, 1600)
    x, during = noisy(mains(t, 1, 1, 1), 70), (t > 4.05) & (t < 4.33)
    if trouble == "frozen":
        x[:, during] = x[:, during][:, :1]
    else:
        factors = {"sag": (1, 0.8, 1), "swell": (1, 1, 1.2), "interruption": (0, 0, 0), "gap": (1, np.nan, 1)}
        x[:, during] *= np.array(factors[trouble])[:, None]
    base = measured(x, 1600)
    assert np.flatnonzero(base.flagged).tolist() == [20, 21]
    assert_allclose(base[~base.flagged].rms, 1, atol=1e-3)
    assert measured(x, 1600, "3s").flagged.tolist() == [False, True, False]
    assert measured(x, 1600, "2h").flagged.tolist() == [True]
    if trouble == "gap":
        assert_allclose(base.rms[20], [1, np.nan, 1], atol=1e-3)
        assert_allclose(measured(x, 1600, "3s").rms, 1, atol=1e-3)


@pytest.mark.parametrize(("per_cycle", "highest"), [(4, 1), (7.9, 3), (8, 3), (32, 15), (100, 49), (101, 50)])
def test_what_the_rate_cannot_show_is_nan(per_cycle, highest):
    fs = 50 * per_cycle
    values = measured(mains(time(3.1, fs), 1, 1, 1), fs, "3s")
    assert_allclose(values.rms, 1, atol=1e-3)
    assert_allclose(values.frequency, 50, atol=0.01)
    assert (np.isnan(values.harmonics) == (np.arange(51) > highest)).all()
    assert np.isnan(values.interharmonics[..., highest + 1 :]).all()
    assert (np.isnan(values.thd) == (highest < 2)).all()
    assert (np.isnan(values.pinst) == (per_cycle < 8)).all()


@pytest.mark.parametrize("phases", [1, 2, 3])
@pytest.mark.parametrize(("seconds", "count"), [(0.05, 0), (0.19, 0), (0.2, 1), (0.39, 1), (0.4, 2)])
def test_short_records_of_any_number_of_phases(phases, seconds, count):
    x = mains(time(seconds), *[1] * phases)
    report = analysed(x)
    values = report.measurements[0]
    assert values.harmonics.shape == (count, phases, 51)
    assert_allclose(values.rms, 1, atol=1e-3)
    assert_allclose(values.unbalance, 0 if phases == 3 else np.nan, atol=1e-3)
    assert len(measured(x, interval="2h").to_dataframe()) == min(count, 1)
    for standard in ("en50160", "ieee519"):
        assert pqdcore.assess(report, standard).verdict.startswith("indicative")


@pytest.mark.parametrize(("level", "hertz"), [(0, np.nan), (0.045, np.nan), (0.055, 50)])
def test_a_dead_line_has_no_frequency(level, hertz):
    t = time(4, 1600)
    report = analysed(mains(t, *[levels(t, (1, 9, level))] * 3), 1600)
    dead = report.measurements[0][6:]
    assert_allclose(dead.frequency, hertz, atol=0.01)
    assert_allclose(dead.rms, level, atol=1e-4)
    assert dead.to_dataframe()["flagged"].all()
    assert pqdcore.assess(report).passed is not True


@pytest.mark.parametrize(("hertz", "level"), [(49, 0.1), (51, 0.1), (42.5, 0.3), (57.5, 0.3), (42.5, 1.5)])
def test_frequency_and_rms_hold_far_from_the_nominal_voltage(hertz, level):
    values = measured(mains(time(3), *[level] * 3, frequency=hertz))[5:]
    assert_allclose(values.frequency, hertz, atol=0.01)
    assert_allclose(values.rms, level, atol=1e-3)


def test_the_dataframe_has_a_row_for_each_interval():
    x = np.vstack([tones(time(6), 50, {1: 1, 5: 0.04}), mains(time(6), 3, 4, 5)])
    values = measured(x, interval="3s", start_time=TICK)
    frame = values.to_dataframe()
    assert [(one - TICK).total_seconds() for one in frame["time"]] == approx([0, 3], abs=1e-5)
    assert_allclose(
        frame[["Vb h5", "Ib rms", "Ic active_power", "Va thd"]], [[0.04, 4, 5, 0.04]] * 2, rtol=1e-3
    )
    assert_array_equal(frame["Vc ih3"], values.interharmonics[:, 2, 3])
    assert "time" not in replace(values, start_time=None).to_dataframe()


def test_times_run_on_through_the_end_of_summer_time():
    t, change = time(6, 800), datetime(2030, 10, 27, 1, tzinfo=UTC)
    began = (change - timedelta(seconds=3)).astimezone(ZoneInfo("Europe/Berlin"))
    report = analysed(mains(t, levels(t, (4, 9, 0.93))), 800, "3s", start_time=began)
    assert report.measurements[0].to_columns()["time"][1].timestamp() == approx(change.timestamp(), abs=1e-3)
    assert report.rapid_changes[0].time.timestamp() == approx(change.timestamp() + 1, abs=0.03)
