"""EN 50160: the voltage of public networks that are connected to a synchronous system."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pqdcore.circuit import Circuit, Connection
from pqdcore.measure.meter import Floats
from pqdcore.measure.values import THD_ORDERS, ratio
from pqdcore.recording import Channel
from pqdcore.standards.judging import SECONDARY_VOLTS, Check, CircuitTimeline, in_worst_week, within, worst
from pqdcore.survey.names import phase_of


class Magnitude(NamedTuple):
    """How far the voltage may be from the nominal."""

    share: float
    band: float
    above: float
    below: float
    each_side: bool
    """Whether the share holds for the values above the band, and again for those below it."""


class Level(NamedTuple):
    """A voltage level and its own limits. They are None where it has none."""

    name: str
    highest_volts: float
    """Between lines."""
    between_lines: bool
    """Whether it is judged so, and not from phase to neutral."""
    magnitude: Magnitude | None
    thd: float | None
    percent_by_order: dict[int, float]
    note: str = ""


EDITION = "EN 50160:2010"
BAND = 0.10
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
FREQUENCY_SHARE = 0.995
FREQUENCY_BAND = 0.01
FREQUENCY_ABOVE = 0.04
FREQUENCY_BELOW = 0.06
SHARE = 0.95  # The other limits hold for this share of each week.
PLT = 1.0
UNBALANCE = 0.02
MIN_FLICKER_SECONDS = 60  # Less shows little but the start of the flickermeter.


def level_of(timeline: CircuitTimeline, notes: list[str]) -> Level:
    """The level for a `timeline`'s nominal voltage. What is assumed is added to `notes`."""
    volts = timeline.line_volts
    if SECONDARY_VOLTS[0] <= volts <= SECONDARY_VOLTS[1]:
        notes.append(
            f"{volts:g} V between lines is taken for a voltage transformer's secondary, so the limits are "
            "those of MV; for LV or HV, give --standard en50160-lv or en50160-hv"
        )
        return LEVELS["mv"]
    circuit = timeline.recorded
    named = any(phase_of(Channel(name)) for name in circuit.channels)
    if (
        not named
        and circuit.connection == Connection.STAR
        and volts / 3**0.5 <= LEVELS["mv"].highest_volts < volts
    ):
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
    values = timeline.judged
    hours = timeline.two_hours
    circuit = timeline.ten_minutes.circuit
    names = circuit.channels
    phases = len(circuit.voltages)

    def weekly(
        name: str, found: Floats, limit: float, share: float = SHARE, order: int | None = None
    ) -> Check:
        statistic = f"{100 * share:g} % of 10-minute values in a week"
        return worst(name, in_worst_week(values.start, found, share), names, limit, statistic, order)

    off = timeline.judged_frequencies[:, 1:] / timeline.nominal_frequency - 1
    statistic = f"{100 * FREQUENCY_SHARE:g} % of 10-second values"
    yield worst("frequency", within(abs(off), FREQUENCY_SHARE), names, FREQUENCY_BAND, statistic)
    yield from _extremes("frequency", off, names, FREQUENCY_ABOVE, FREQUENCY_BELOW, "10-second")

    off = values.rms[:, :phases] / circuit.nominal - 1
    if circuit.is_declared and len(values):
        _doubt_nominal(float(np.median(np.nan_to_num(off))) + 1, timeline.recorded, notes)
    if limits := level.magnitude:
        if not circuit.is_declared:
            off = off * np.nan
            notes.append(
                f"the magnitude of {', '.join(names)} is not judged without a declared nominal; "
                "give --nominal"
            )
        sides = (off.clip(min=0), (-off).clip(min=0)) if limits.each_side else (abs(off),)
        yield max(
            (weekly("magnitude", side, limits.band, limits.share) for side in sides),
            key=lambda one: one.value,
        )
        yield from _extremes("magnitude", off, names, limits.above, limits.below, "10-minute")

    hours = hours[hours.duration >= MIN_FLICKER_SECONDS]
    severity = in_worst_week(hours.start, hours.plt[:, :phases], SHARE)
    yield worst("flicker Plt", severity, names, PLT, f"{100 * SHARE:g} % of 2-hour values in a week")
    if not len(hours):
        notes.append(
            "Plt is not judged: it needs a 2-hour interval with a minute of data and no flagged value"
        )
    if timeline.lamp_source.startswith("assumed"):
        notes.append(f"flicker is weighted for the {values.lamp} V lamp, {timeline.lamp_source}; give --lamp")
    if phases == 3:
        yield weekly("unbalance", values.unbalance[:, None], UNBALANCE)
    if level.thd:
        yield weekly("THD", values.thd[:, :phases], level.thd)
    harmonics = values.harmonics[:, :phases]
    for order, percent in sorted(level.percent_by_order.items()):
        yield weekly(
            f"harmonic {order}", ratio(harmonics[..., order], harmonics[..., 1]), percent / 100, order=order
        )
    if level.thd and len(values) and np.isnan(harmonics[..., THD_ORDERS]).all():
        notes.append(
            f"the sample rate does not show every order up to {THD_ORDERS}, so the THD may be higher"
        )
    if level.note:
        notes.append(level.note)
    if level.between_lines and timeline.recorded.connection == Connection.STAR:
        recorded = ", ".join(timeline.recorded.channels)
        notes.append(
            f"{level.name} is judged between lines, but the values of {recorded} are to earth"
            if circuit.connection == Connection.STAR
            else f"{level.name} is judged between lines, on voltages that are computed from {recorded}"
        )


def _doubt_nominal(level: float, circuit: Circuit, notes: list[str]) -> None:
    """A network is named by its voltage between lines, and users give that for channels to neutral."""
    for factor, meant in ((1 / np.sqrt(3), "from phase to neutral"), (np.sqrt(3), "between lines")):
        if abs(level / factor - 1) <= BAND:
            nominal = factor * circuit.nominal[0]
            notes.append(
                f"the voltage stays near {100 * level:.0f} % of the nominal; if the channels are {meant}, "
                f"this verdict is wrong: give --nominal {nominal:.5g}"
            )


def _extremes(
    name: str, off: Floats, channels: tuple[str, ...], above: float, below: float, kind: str
) -> Iterator[Check]:
    yield worst(f"{name} above", within(off.clip(min=0), 1), channels, above, f"every {kind} value")
    yield worst(f"{name} below", within((-off).clip(min=0), 1), channels, below, f"every {kind} value")
