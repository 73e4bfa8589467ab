"""EN 50160: the voltage of public networks that are connected to a synchronous system."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pqdcore.circuit import Circuit, Connection
from pqdcore.measure.meter import Floats
from pqdcore.measure.summary import FREQUENCY_SECONDS
from pqdcore.measure.values import SECONDS, THD_ORDERS, ratio, slots_of
from pqdcore.recording import Channel
from pqdcore.standards.judging import WEEK_SECONDS, Check, Statistic, Weeks, allowed_above, check_of
from pqdcore.standards.level import SECONDARY_VOLTS, line_volts
from pqdcore.standards.sites import CircuitTimeline
from pqdcore.survey.names import phase_of


class Magnitude(NamedTuple):
    """How far the voltage may be from the nominal."""

    share: float
    band: float
    """That share of a week's values must lie within this ratio of the nominal."""
    above: float
    below: float
    """No value may be further above, or below, than these ratios."""
    each_side: bool
    """Whether the share holds for the values above the band, and again for those below it."""


class Level(NamedTuple):
    """A voltage level and its own limits. They are None where it has none."""

    name: str
    highest_volts: float
    """The highest nominal between lines."""
    between_lines: bool
    """Whether the level is judged between lines, and not from phase to neutral."""
    magnitude: Magnitude | None
    thd: float | None
    percent_by_order: dict[int, float]
    note: str = ""


EDITION = "EN 50160:2010"
BAND = 0.10  # The voltage should stay within this ratio of the nominal.
PERCENT_BY_ORDER = dict.fromkeys(range(6, 25, 2), 0.5) | {
    2: 2, 3: 5, 4: 1, 5: 6, 7: 5, 9: 1.5, 11: 3.5, 13: 3, 15: 0.5, 17: 2, 19: 1.5, 21: 0.5, 23: 1.5, 25: 1.5,
}  # fmt: skip
HV_PERCENT_BY_ORDER = dict.fromkeys((6, 8, 10, 12, 15, 21), 0.5) | {
    2: 1.9, 3: 3, 4: 1, 5: 5, 7: 4, 9: 1.3, 11: 3, 13: 2.5,
}  # fmt: skip
HV_NOTE = (
    "at high voltage, over 36 kV between lines, the magnitude is set by contract and the THD has no limit, "
    "so neither is judged; the limits of unbalance and harmonics are only indicative"
)
LEVELS = {
    "lv": Level("LV", 1e3, False, Magnitude(0.95, BAND, 0.10, 0.15, False), 0.08, PERCENT_BY_ORDER),
    "mv": Level("MV", 36e3, True, Magnitude(0.99, BAND, 0.15, 0.15, True), 0.08, PERCENT_BY_ORDER),
    "hv": Level("HV", 150e3, True, None, None, HV_PERCENT_BY_ORDER, HV_NOTE),
}
NOMINAL_HERTZ = 50
# The frequency must stay within its band for this share of the time, and always within the other two limits.
FREQUENCY_SHARE = 0.995
FREQUENCY_BAND = 0.01
FREQUENCY_ABOVE = 0.04
FREQUENCY_BELOW = 0.06
SHARE = 0.95  # The other limits hold for this share of each week.
PLT = 1.0
UNBALANCE = 0.02
MIN_FLICKER_SECONDS = 60  # Less shows little but the start of the flickermeter.
MIN_PLT_SHARE = 0.5  # A Plt is taken from the Pst that count, if they fill this share of its two hours.
# A whole 10-second value holds this share of its time, as a base interval at each end is left out.
MIN_TEN_SECOND_SHARE = 0.9


def choose_level(timeline: CircuitTimeline, notes: list[str]) -> Level:
    """The level for a `timeline`'s nominal voltage. What is assumed is added to `notes`."""
    volts = line_volts(timeline.recorded, timeline.ten_minutes.nominal_frequency, notes)
    if SECONDARY_VOLTS[0] <= volts <= SECONDARY_VOLTS[1]:
        notes.append(
            f"{volts:g} V between lines is taken for a voltage transformer's secondary, so the limits are "
            "those of MV; for LV or HV, give --standard en50160-lv or en50160-hv"
        )
        return LEVELS["mv"]
    circuit = timeline.recorded
    names_phases = any(phase_of(Channel(name)) for name in circuit.channels)
    may_be_lines = circuit.connection == Connection.STAR and not names_phases
    if may_be_lines and volts / 3**0.5 <= LEVELS["mv"].highest_volts < volts:
        notes.append(
            f"no name says that {volts / 3**0.5 / 1e3:.3g} kV is to earth, and between lines it is MV; "
            "for HV, give --standard en50160-hv"
        )
        return LEVELS["mv"]
    if volts < SECONDARY_VOLTS[0]:
        notes.append(
            f"no public supply has {volts:g} V between lines; if the samples are in kV or per unit of an MV "
            "network, give --standard en50160-mv"
        )
    level = next((level for level in LEVELS.values() if volts <= level.highest_volts), None)
    if not level:
        notes.append(
            f"{volts / 1e3:.4g} kV is beyond the standard's scope, and is judged by the limits of HV"
        )
    return level or LEVELS["hv"]


def checks(timeline: CircuitTimeline, level: Level, notes: list[str]) -> Iterator[Check]:
    """Judge a `timeline` by the limits of a `level`. What is assumed is added to `notes`."""
    values = timeline.ten_minutes
    circuit = values.circuit
    names = circuit.channels
    phases = len(circuit.voltages)

    def weekly(name: str, found: Floats, limit: float, order: int | None = None) -> Check:
        return check_of(name, timeline.weekly(found, SHARE), names, limit, _of_a_week(SHARE), order)

    yield from _frequency_checks(timeline, notes)
    off = values.rms[:, :phases] / circuit.nominal - 1
    shown = off[timeline.shows_level]
    if circuit.is_declared and not np.isnan(shown).all():
        _doubt_nominal(float(np.nanmedian(shown)) + 1, timeline.recorded, notes)
    if level.magnitude:
        if not circuit.is_declared:
            off = off * np.nan
            notes.append(
                f"the magnitude of {', '.join(names)} is not judged without a declared nominal; "
                "give --nominal"
            )
        yield from _magnitude_checks(timeline, off, level.magnitude)

    statistic = f"{100 * SHARE:g} % of 2-hour values in a week"
    yield check_of("flicker Plt", _plt_statistics(timeline), names, PLT, statistic)
    if phases == 3 or circuit.connection == Connection.DELTA or not np.isnan(values.unbalance).all():
        yield weekly("unbalance", values.unbalance[:, None], UNBALANCE)
    else:
        notes.append(f"unbalance is not judged, as there are only the voltages {', '.join(names)}")
    fundamental = values.fundamental[:, :phases]
    if level.thd:
        # An analyser's THD may leave out orders that it stores.
        summed = ratio(values.distortion()[:, :phases], fundamental)
        yield weekly("THD", np.fmax(values.thd[:, :phases], summed), level.thd)
    for order, percent in sorted(level.percent_by_order.items()):
        found = ratio(values.harmonic(order)[:, :phases], fundamental)
        yield weekly(f"harmonic {order}", found, percent / 100, order)
    is_summed = np.isnan(values.column("stated_thd")).all() and not np.isnan(values.harmonic(2)).all()
    if level.thd and is_summed and np.isnan(values.harmonic(THD_ORDERS)).all():
        notes.append(f"the values do not show every order up to {THD_ORDERS}, so the THD may be higher")
    notes += _level_notes(timeline, level)


def _of_a_week(share: float) -> str:
    return f"{100 * share:g} % of 10-minute values in a week"


def _level_notes(timeline: CircuitTimeline, level: Level) -> list[str]:
    """What the level has no limits for, and whether the voltages are those that it is judged on."""
    notes = [level.note] if level.note else []
    recorded = ", ".join(timeline.recorded.channels)
    is_star = timeline.ten_minutes.circuit.connection == Connection.STAR
    if level.between_lines and is_star:
        notes.append(f"{level.name} is judged between lines, but the values of {recorded} are to earth")
    elif timeline.ten_minutes.circuit.channels != timeline.recorded.channels:
        notes.append(f"{level.name} is judged between lines, on voltages that are computed from {recorded}")
    if len(timeline.ten_minutes.circuit.voltages) == 2:
        notes.append(f"only {recorded} are judged, as there are no values of a third voltage")
    if not (level.between_lines or is_star):
        notes.append(
            f"{recorded} are between lines, which is right for three wires; with a neutral, LV is judged "
            "against it, and these do not show a shifted neutral or the orders 3, 9, 15 and 21"
        )
    return notes


def _magnitude_checks(timeline: CircuitTimeline, off: Floats, limits: Magnitude) -> Iterator[Check]:
    """`off` is each voltage's deviation from the nominal."""
    names = timeline.ten_minutes.circuit.channels

    def weekly(found: Floats, share: float) -> list[Statistic]:
        return timeline.weekly(found, share, timeline.shows_level)

    above = off.clip(min=0)
    below = (-off).clip(min=0)
    found = weekly(abs(off), limits.share)
    if limits.each_side:
        sides = zip(weekly(above, limits.share), weekly(below, limits.share), strict=True)
        found = [max(pair) for pair in sides]
    yield check_of("magnitude", found, names, limits.band, _of_a_week(limits.share))
    yield check_of("magnitude above", weekly(above, 1), names, limits.above, "every 10-minute value")
    yield check_of("magnitude below", weekly(below, 1), names, limits.below, "every 10-minute value")


def _plt_statistics(timeline: CircuitTimeline) -> list[Statistic]:
    values = timeline.ten_minutes
    slots, rows = np.unique(slots_of(values, SECONDS["2h"]), return_inverse=True)
    by_phase = [_plt(timeline, phase, slots, rows) for phase in range(len(values.circuit.voltages))]
    plt, seconds = np.stack(by_phase, axis=2)
    return Weeks(slots, SECONDS["2h"], timeline.span).worst(plt, seconds, SHARE)


def _plt(timeline: CircuitTimeline, phase: int, slots: Floats, rows: np.ndarray) -> Floats:
    """(2, slots): the Plt of each two hours, and the seconds that count. `rows` gives each value's slot.

    A flagged value takes out only its own Pst. Otherwise a sag now and then would hide any flicker.
    Without Pst, the analyser's own Plt counts, but only where all of its two hours do.
    """
    values = timeline.ten_minutes

    def summed(found: Floats) -> Floats:
        return np.bincount(rows, found, len(slots)).astype(float)

    cubes = values.column("pst")[:, phase]
    weights = timeline.seconds * (timeline.is_steady & ~np.isnan(cubes))
    seconds = summed(weights)
    plt = np.cbrt(ratio(summed(weights * np.nan_to_num(cubes)), seconds))
    # Six intervals may add up to just under an hour, so a second is allowed for.
    is_enough = seconds >= MIN_PLT_SHARE * SECONDS["2h"] - 1
    if not is_enough.any():
        is_enough = seconds >= MIN_FLICKER_SECONDS
    plt[~is_enough] = np.nan

    stated = values.plt[:, phase]
    latest = np.full(len(slots), np.nan)
    latest[rows[~np.isnan(stated)]] = stated[~np.isnan(stated)]
    steady = summed(timeline.seconds * timeline.is_steady)
    is_stated = np.isnan(plt) & ~np.isnan(latest) & (steady > SECONDS["2h"] - SECONDS["10min"] / 2)
    plt[is_stated] = latest[is_stated]
    seconds[is_stated] = steady[is_stated]
    return np.array([plt, seconds])


def _frequency_checks(timeline: CircuitTimeline, notes: list[str]) -> Iterator[Check]:
    """A 10-minute value with no 10-second ones can pass only by its lowest and highest.

    The lowest and the highest can also fail a limit that always holds.
    Only the mean can fail the limit for a share of the time.
    """
    values = timeline.ten_minutes
    start, seconds, hertz, flagged = timeline.frequencies.T
    rows = (values.start.searchsorted(start + seconds / 2) - 1).clip(0)
    has_fine = np.bincount(rows, minlength=len(values))[: len(values)] > 0
    is_lasting = np.append(timeline.shows_level & values.lasting, False)[rows]
    counted = ((flagged == 0) | is_lasting) & ~np.isnan(hertz)
    whole = counted & (seconds > MIN_TEN_SECOND_SHARE * FREQUENCY_SECONDS)
    fine = whole if whole.any() else counted
    coarse = timeline.shows_level & ~has_fine & ~np.isnan(values.frequency)

    def deviations(of_ten_minutes: Floats) -> Floats:
        found = np.append(hertz[fine], of_ten_minutes[coarse]) / values.nominal_frequency - 1
        return found.round(12)  # Without this, 50.5 Hz would be over 1 %.

    mean, low, high = map(deviations, (values.frequency, values.frequency_min, values.frequency_max))
    weights = np.append(np.ones(fine.sum()), np.ceil(timeline.seconds[coarse] / FREQUENCY_SECONDS))
    filled = np.bincount(rows[fine], minlength=len(values))[: len(values)] * float(FREQUENCY_SECONDS)
    is_bounded = coarse & ~np.isnan(values.frequency_min + values.frequency_max)
    coverage, is_enough = timeline.weeks.coverage(
        np.minimum(filled, timeline.seconds) + timeline.seconds * is_bounded
    )
    expected = WEEK_SECONDS / FREQUENCY_SECONDS if timeline.weeks.is_week and not is_enough else 0

    def check(name: str, least: Floats, most: Floats, limit: float, share: float) -> Check:
        """The true deviation of each value lies between its `least` and its `most`."""
        shown = _weighted_within(least, weights, share, expected)
        bound = _weighted_within(most, weights, share, 0)
        if bound <= limit and not shown > limit:
            found = Statistic(bound, coverage, is_enough)
        else:
            found = Statistic(shown, coverage, is_enough=False)
        statistic = f"{100 * share:g} % of 10-second values" if share < 1 else "every 10-second value"
        return check_of(name, [found], values.circuit.channels, limit, statistic)

    found = [
        check("frequency", abs(mean), np.maximum(abs(low), abs(high)), FREQUENCY_BAND, FREQUENCY_SHARE),
        check("frequency above", np.fmax(mean, high).clip(min=0), high.clip(min=0), FREQUENCY_ABOVE, 1),
        check("frequency below", np.fmax(-mean, -low).clip(min=0), (-low).clip(min=0), FREQUENCY_BELOW, 1),
    ]
    if (coarse & ~is_bounded).any():
        notes.append(
            "a 10-minute mean cannot show that the frequency kept its limits, which are for 10-second "
            "values; export those, or the lowest and the highest frequency of each 10 minutes"
        )
    elif coarse.any():
        notes.append(
            "the frequency is judged by its lowest and highest in each 10 minutes, since there are no "
            "10-second values; if a check of it is undecided, export those"
        )
    if values.nominal_frequency != NOMINAL_HERTZ:
        notes.append(
            f"the standard is for 50 Hz; its limits are taken around {values.nominal_frequency:g} Hz"
        )
    yield from found


def _weighted_within(values: Floats, weights: Floats, share: float, count: float) -> float:
    """As `judging.within`, where each value stands for several."""
    known = ~np.isnan(values)
    order = values[known].argsort()[::-1]
    above = weights[known][order].cumsum()
    rank = above.searchsorted(allowed_above(share, max(weights[known].sum(), count)), "right")
    return float(values[known][order[rank]]) if rank < len(order) else np.nan


def _doubt_nominal(level: float, circuit: Circuit, notes: list[str]) -> None:
    """A network is named by its voltage between lines, and users give that for channels to neutral."""
    for factor, meant in ((1 / np.sqrt(3), "from phase to neutral"), (np.sqrt(3), "between lines")):
        if abs(level / factor - 1) <= BAND:
            nominal = factor * circuit.nominal[0]
            notes.append(
                f"the voltage stays near {100 * level:.0f} % of the nominal; if the channels are {meant}, "
                f"this verdict is wrong: give --nominal {nominal:.5g}"
            )
