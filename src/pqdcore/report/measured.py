"""Measured circuits against their limits, ready to draw: their trends and their harmonic spectra."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import compress

import numpy as np

from pqdcore.errors import Refusal
from pqdcore.measure.meter import Floats
from pqdcore.measure.summary import shows_level
from pqdcore.measure.values import ORDERS, THD_ORDERS, Mask, Measurements, aggregated, columns
from pqdcore.report import drawing
from pqdcore.report.drawing import MIN_GAP_SECONDS, Polyline, Steps, merged
from pqdcore.report.result import ReportData
from pqdcore.standards import ieee519
from pqdcore.standards.assessment import Assessment, assess
from pqdcore.standards.judging import Check, within
from pqdcore.standards.sites import CircuitTimeline

OneOrMoreReports = ReportData | Measurements | Iterable[ReportData | Measurements | Refusal]


@dataclass(frozen=True, eq=False)
class JudgedCircuit:
    """One circuit's values with their checks."""

    timeline: CircuitTimeline
    checks: list[Check]
    standard: str
    for_reference: bool
    """No verdict was asked for, so the limits are only a guide."""

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the voltages, and then of the currents."""
        return self.timeline.ten_minutes.channels

    @property
    def recorded(self) -> tuple[str, ...]:
        """The channels as the files name them. They differ where the voltages are computed between lines."""
        return tuple(signal.name for signal in self.timeline.recorded.signals)

    @property
    def basis(self) -> str:
        """Whose limits are drawn, in words."""
        if self.for_reference:
            return f"Limits of {self.standard}, for reference only"
        return f"Limits of {self.standard}"

    @property
    def is_ieee(self) -> bool:
        """Whether the limits are those of IEEE 519."""
        return self.standard == ieee519.EDITION

    def check(self, name: str) -> Check | None:
        """The first check of that name. Of IEEE 519's several, it is the one for 95 % of a week."""
        return next((check for check in self.checks if check.name == name), None)

    @cached_property
    def parts(self) -> list[tuple[float, ReportData]]:
        """Its reports, each with its start on the timeline. Several without a clock have no such place."""
        if self.timeline.is_unjoined:
            return []
        return [
            (one.shift, one.report) for one in self.timeline.stretches if isinstance(one.report, ReportData)
        ]


def circuits(results: OneOrMoreReports, assessment: Assessment | None) -> list[JudgedCircuit]:
    """The circuits of reports and trend files. Without an assessment, the limits are those of EN 50160."""
    given = [results] if isinstance(results, ReportData | Measurements) else results
    reports = [
        one
        for one in given
        if isinstance(one, Measurements) or (isinstance(one, ReportData) and one.summaries)
    ]
    if not (assessment or reports):
        return []
    judged = assessment or assess(reports, as_recorded=True)
    return [
        JudgedCircuit(site.timelines[0], site.checks, site.standard, assessment is None)
        for site in judged.sites
    ]


def least_margin(found: list[JudgedCircuit], most: int) -> list[JudgedCircuit]:
    """The circuits with the least margin, in their own order."""

    def margin(circuit: JudgedCircuit) -> float:
        return min((check.margin for check in circuit.checks if check.passed is not None), default=1)

    return sorted(sorted(found, key=margin)[:most], key=found.index)


# Trends

TREND_COLUMNS = 450  # That is a column for every two pixels of a chart.
BLOCK_ROWS = 4096  # Values are thinned so many at a time, which bounds the memory.
PADDING = 0.1  # This share of a scale is added at each end.
MIN_SCALE = 0.01  # A scale spans this share of its highest value, so that a steady value is drawn flat.
DETAIL_NAMES = {"base": "10/12-cycle values", "3s": "3-second values"}
# These factors turn the product of a voltage's and a current's unit into kilowatts.
TO_KILOWATTS = {("V", "A"): 1e-3, ("kV", "A"): 1.0, ("V", "kA"): 1.0, ("kV", "kA"): 1e3}

LimitLines = dict[float, str]
"""The label of each limit, by its level."""
_Shifted = list[tuple[float, Measurements]]
"""Values, each with the seconds to add to their times."""


@dataclass(frozen=True, eq=False)
class Trend:
    """One panel: a quantity over time."""

    title: str
    """It also says how far flagged values go beyond the scale."""
    colours: dict[str, str]
    """By the name of each line."""
    values: Polyline
    """At the interval that the limits are for."""
    detail: Polyline | None
    """At the shorter interval that was measured, if any."""
    limits: LimitLines
    flagged: Floats
    """(n, 2): starts and stops."""
    scale: tuple[float, float]
    """It holds the limits and the values that are judged. A sag would flatten them."""


@dataclass(frozen=True, eq=False)
class Trends:
    """A circuit's panels, and the time axis that they share."""

    panels: list[Trend]
    span: tuple[float, float]
    gaps: Floats
    axis: str
    ticks: dict[float, str]
    detail: str
    """What the faint lines are, if there are any."""


@dataclass(frozen=True)
class _Plotted:
    """What a panel is to show."""

    title: str
    names: tuple[str, ...]
    read: Callable[[Measurements], Floats]
    limits: LimitLines = field(default_factory=dict)
    from_zero: bool = True
    colours: tuple[str, ...] = drawing.CHANNEL_COLOURS


@dataclass(frozen=True, eq=False)
class _Thinned:
    """One quantity at one interval, with a value or two for each column of the picture."""

    steps: Steps
    unflagged: Floats
    """The extremes of the values that are not flagged."""
    flagged: Floats
    """(n, 2): starts and stops."""


def trends_of(circuit: JudgedCircuit) -> Trends:
    """There are no panels if the recording is shorter than one base interval."""
    values = circuit.timeline.ten_minutes
    if not len(values):
        return Trends([], (0, 1), np.empty((0, 2)), "", {}, "")
    span = float(values.start[0]), float(values.column("stop").max())
    column_seconds = (span[1] - span[0]) / TREND_COLUMNS
    fine = _fine_values(circuit)

    def panel(plotted: _Plotted, main: Measurements = values, detail: _Shifted = fine) -> Trend | None:
        layers = [_thinned_in_blocks(own, plotted, column_seconds) for own in ([(0.0, main)], detail) if own]
        return _trend(plotted, layers)

    def short_term(own: Measurements) -> Floats:
        return own.pst[:, : len(phases)]

    def long_term(own: Measurements) -> Floats:
        return own.plt[:, : len(phases)]

    phases = values.circuit.channels
    pst = _Plotted("Short-term flicker Pst, 10-minute values", phases, short_term)
    plt_limit = _ceiling(circuit, "flicker Plt", scale=1, unit="")
    plt = _Plotted("Long-term flicker Plt, 2-hour values", phases, long_term, plt_limit)
    without_spectra = replace(values, table=values.table[:, : columns(values.circuit)["harmonics"].start])
    panels = [
        panel(_voltage(circuit)),
        _frequency_trend(circuit, column_seconds),
        panel(_unbalance(circuit)),
        panel(_thd(circuit)),
        panel(pst, detail=[]),
        panel(plt, aggregated(without_spectra, "2h"), detail=[]),
        *map(panel, _currents_and_power(circuit)),
    ]
    detail = DETAIL_NAMES[fine[0][1].interval] if fine else ""
    axis, ticks = drawing.time_ticks(values.start_time, *span)
    return Trends([one for one in panels if one], span, _gaps(circuit, column_seconds), axis, ticks, detail)


def _voltage(circuit: JudgedCircuit) -> _Plotted:
    wired = circuit.timeline.ten_minutes.circuit
    if len(set(wired.nominal)) == 1:
        scale = np.ones(len(wired.nominal))
        nominal = wired.nominal[0]
        unit = wired.unit or "as recorded"
    else:  # Channels of different nominals can share their limits only in percent.
        scale = 100 / np.array(wired.nominal)
        nominal = 100
        unit = "% of nominal"

    def rms(values: Measurements) -> Floats:
        return values.rms[:, : len(wired.voltages)] * scale

    judged = rms(circuit.timeline.ten_minutes)[circuit.timeline.shows_level]
    limits = _band(circuit, "magnitude", nominal, judged) if wired.is_declared else {}
    return _Plotted(f"RMS voltage ({unit}), 10-minute values", wired.channels, rms, limits, from_zero=False)


def _frequency_trend(circuit: JudgedCircuit, column_seconds: float) -> Trend | None:
    """Most trend files have only 10-minute values."""
    start, seconds, hertz, flagged = circuit.timeline.frequencies.T
    interval = "10-second"
    if not len(start):
        coarse = circuit.timeline.ten_minutes
        start = coarse.start
        seconds = coarse.duration
        hertz = coarse.frequency
        flagged = coarse.flagged.astype(float)
        interval = "10-minute"
    plotted = _Plotted(
        f"Frequency (Hz), {interval} values",
        ("Frequency",),
        lambda values: values.frequency,
        _band(circuit, "frequency", circuit.timeline.ten_minutes.nominal_frequency, hertz[flagged == 0]),
        from_zero=False,
        colours=(drawing.INK_COLOUR,),
    )
    return _trend(plotted, [_thinned(start, start + seconds, hertz[:, None], flagged > 0, column_seconds)])


def _unbalance(circuit: JudgedCircuit) -> _Plotted:
    return _Plotted(
        "Voltage unbalance (%), 10-minute values",
        ("Negative sequence",),
        lambda values: 100 * values.unbalance[:, None],
        _ceiling(circuit, "unbalance"),
        colours=(drawing.INK_COLOUR,),
    )


def _thd(circuit: JudgedCircuit) -> _Plotted:
    phases = circuit.timeline.ten_minutes.circuit.channels

    def percent(values: Measurements) -> Floats:
        thd = ieee519.level_of(values, None) if circuit.is_ieee else values.thd
        return 100 * thd[:, : len(phases)]

    title = f"Voltage THD to order {ORDERS if circuit.is_ieee else THD_ORDERS} (%), 10-minute values"
    return _Plotted(title, phases, percent, _ceiling(circuit, "THD"))


def _currents_and_power(circuit: JudgedCircuit) -> Iterator[_Plotted]:
    wired = circuit.timeline.ten_minutes.circuit
    has_one_bay = sum(not bay.is_residual for bay in wired.bays) == 1
    for number, bay in enumerate(wired.bays):
        of_bay = "" if has_one_bay and not bay.is_residual else f" of {bay.name}"
        title = f"RMS current{of_bay} ({bay.unit or 'as recorded'}), 10-minute values"
        yield _Plotted(title, bay.channels, partial(_rms_of, wired.columns_of(bay)))
        to_kilowatts = TO_KILOWATTS.get((wired.unit, bay.unit))
        unit = "kW, kvar, kVA" if to_kilowatts else "voltage times current, as recorded"
        totals = partial(_total_powers, number, to_kilowatts or 1)
        known = np.any(~np.isnan(totals(circuit.timeline.ten_minutes)), axis=0)
        if known.any():
            names = tuple(compress(("Active", "Reactive", "Apparent"), known))
            colours = tuple(compress(drawing.POWER_COLOURS, known))
            title = f"Total power{of_bay} ({unit}), 10-minute values"
            yield _Plotted(title, names, partial(totals, chosen=known), colours=colours)


def _rms_of(channels: list[int], values: Measurements) -> Floats:
    return values.rms[:, channels]


def _total_powers(bay: int, scale: float, values: Measurements, chosen: Mask | slice = slice(None)) -> Floats:
    """The `chosen` columns of a bay's active, reactive and apparent power."""
    powers = (values.total_active_power, values.total_reactive_power, values.total_apparent_power)
    return scale * np.column_stack([power[:, bay] for power in powers])[:, chosen]


def _ceiling(circuit: JudgedCircuit, name: str, scale: float = 100, unit: str = " %") -> LimitLines:
    check = circuit.check(name)
    return {scale * check.limit: f"{scale * check.limit:g}{unit}"} if check else {}


def _band(circuit: JudgedCircuit, name: str, nominal: float, values: Floats) -> LimitLines:
    """The limits for most of the time, and on a side where values pass them, the limit for all of it."""
    limits: LimitLines = {}
    usual = circuit.check(name)
    for sign, mark, side in ((1, "+", "above"), (-1, "\N{MINUS SIGN}", "below")):
        always = circuit.check(f"{name} {side}")
        if usual and always:
            passed = (sign * (values / nominal - 1) > usual.limit).any()
            for check in (usual, always) if passed else (usual,):
                limits[nominal * (1 + sign * check.limit)] = f"{mark}{100 * check.limit:g} %"
    return limits


def _fine_values(circuit: JudgedCircuit) -> _Shifted:
    """The values of less than 10 minutes that its reports hold, if all are of one interval."""
    found = [
        (shift, values)
        for shift, report in circuit.parts
        for values in report.measurements
        if values.channels == circuit.channels and values.interval in DETAIL_NAMES and len(values)
    ]
    return found if len({values.interval for _, values in found}) == 1 else []


def _gaps(circuit: JudgedCircuit, column_seconds: float) -> Floats:
    """The stretches without data: between the values, between the reports, and within a report."""
    values = circuit.timeline.ten_minutes
    held = [[shift, shift + report.duration] for shift, report in circuit.parts]
    between = [
        merged(np.reshape(spans, (-1, 2)), MIN_GAP_SECONDS).ravel()[1:-1].reshape(-1, 2)
        for spans in (np.hstack([values.column("start"), values.column("stop")]), held)
    ]
    inside = [
        [shift + gap.start, shift + gap.start + gap.duration]
        for shift, report in circuit.parts
        for gap in report.gaps
        if set(gap.channels) & set(circuit.recorded)
    ]
    return merged(np.concatenate([*between, np.reshape(inside, (-1, 2))]), column_seconds)


def _thinned_in_blocks(shifted: _Shifted, plotted: _Plotted, column_seconds: float) -> _Thinned:
    """It reads a block at a time, as a week has three million base values."""
    parts = []
    for shift, values in shifted:
        for first in range(0, len(values), BLOCK_ROWS):
            block = values[first : first + BLOCK_ROWS]
            start = block.start + shift
            stop = block.column("stop")[:, 0] + shift
            found = plotted.read(block)
            part = _thinned(start, stop, found, block.flagged, column_seconds)
            if not plotted.from_zero:
                # A flagged RMS may be a lasting undervoltage, which is judged, and so must be seen.
                lasting = found[block.lasting & shows_level(block)]
                part = replace(part, unflagged=_extremes(part.unflagged, lasting))
            parts.append(part)
    return _Thinned(
        Steps.joined([part.steps for part in parts]).thinned(column_seconds),
        np.concatenate([part.unflagged for part in parts]),
        merged(np.concatenate([part.flagged for part in parts]), column_seconds),
    )


def _thinned(start: Floats, stop: Floats, values: Floats, flagged: Mask, column_seconds: float) -> _Thinned:
    steps = Steps(start, stop, values, values).thinned(column_seconds)
    spans = merged(np.column_stack([start[flagged], stop[flagged]]), column_seconds)
    return _Thinned(steps, _extremes(values[~flagged]), spans)


def _extremes(*arrays: Floats) -> Floats:
    """The lowest and the highest, or nothing."""
    values = np.concatenate([array.ravel() for array in arrays])
    values = values[np.isfinite(values)]
    return np.array([values.min(), values.max()]) if len(values) else values


def _trend(plotted: _Plotted, layers: list[_Thinned]) -> Trend | None:
    """The first of the `layers` is judged. A second one is the detail."""
    lines = [layer.steps.trace() for layer in layers]
    reached = _extremes(*(line.values for line in lines))
    if not len(reached):
        return None
    main = layers[0].unflagged if len(layers[0].unflagged) else lines[0].values
    held = _extremes(main, *(layer.unflagged for layer in layers))
    low, high = _scale(plotted, held if len(held) else reached)
    title = plotted.title
    beyond = [value for value in dict.fromkeys(reached.tolist()) if not low <= value <= high]
    if beyond:
        figures = [f"{value:,.0f}" if abs(value) >= 100 else f"{value:,.2f}" for value in beyond]
        title += f"; off the scale, flagged values reach {' and '.join(figures)}"
    return Trend(
        title,
        colours=dict(zip(plotted.names, plotted.colours, strict=False)),
        values=lines[0],
        detail=lines[1] if len(lines) > 1 else None,
        limits=plotted.limits,
        flagged=layers[0].flagged,
        scale=(low, high),
    )


def _scale(plotted: _Plotted, values: Floats) -> tuple[float, float]:
    """A range that holds the `values` and the limits, with room at its ends."""
    levels = [*plotted.limits, 0.0] if plotted.from_zero else list(plotted.limits)
    low, high = _extremes(values, np.array(levels)).tolist()
    pad = PADDING * (max(high - low, MIN_SCALE * abs(high)) or 1)
    if plotted.from_zero and low == 0:
        return low, high + pad
    return low - pad, high + pad


# Harmonic spectra

USUAL_SHARE = 0.95  # Both standards judge harmonics by this share of a week.
HEADROOM = 1.12  # The axis reaches this many times the highest bar or limit.


@dataclass(frozen=True, eq=False)
class HarmonicBars:
    """The harmonics of the 10-minute values that are judged, on each order's worst channel."""

    title: str
    orders: list[int]
    """From 2 to the last that has values."""
    usual: Floats
    """What 95 % of the worst week's values do not exceed."""
    highest: Floats
    limits: Floats
    """NaN for an order that has none."""

    @property
    def span(self) -> tuple[float, float]:
        """The ends of the axis of orders, with room for the outer bars."""
        return self.orders[0] - 0.7, self.orders[-1] + 0.7

    @property
    def top(self) -> float:
        """The upper end of the axis, with room above the highest bar or limit."""
        return HEADROOM * float(np.nanmax([self.highest, self.limits])) or 1

    @property
    def colours(self) -> list[str]:
        """For each order, by whether its usual value is over the limit."""
        return [drawing.OVER_COLOUR if over else drawing.WITHIN_COLOUR for over in self.usual > self.limits]

    @property
    def axis(self) -> str:
        """The title of the axis of orders."""
        if self.orders[-1] < ORDERS:
            return f"Harmonic order (there are no values above {self.orders[-1]})"
        return "Harmonic order"

    @property
    def key(self) -> dict[str, str]:
        """The colours of its bars."""
        key = {"95 % value": drawing.WITHIN_COLOUR}
        if drawing.OVER_COLOUR in self.colours:
            key["95 % value, over its limit"] = drawing.OVER_COLOUR
        return key | {"Highest value": drawing.HIGHEST_COLOUR}


def spectra_of(circuit: JudgedCircuit) -> list[HarmonicBars]:
    """The spectrum of its voltages, then that of its currents."""
    timeline = circuit.timeline
    values = timeline.ten_minutes
    if not timeline.is_steady.any():
        return []
    usual = np.empty((len(values.channels), ORDERS))
    highest = np.empty_like(usual)
    for index, order in enumerate([None, *range(2, ORDERS + 1)]):
        levels = ieee519.level_of(values, order)
        counted = levels[timeline.is_steady]
        highest[:, index] = np.fmax.reduce(counted)
        weekly = zip(timeline.weekly(levels, USUAL_SHARE), counted.T, strict=True)
        usual[:, index] = [week.level if week.is_enough else within(own, USUAL_SHARE) for week, own in weekly]

    def spectrum(title: str, channels: slice | list[int], scale: float, check_name: str) -> HarmonicBars:
        most = scale * np.fmax.reduce(usual[channels, 1:])
        peak = scale * np.fmax.reduce(highest[channels, 1:])
        shown = ~np.isnan(most)
        orders = (np.flatnonzero(shown) + 2).tolist()
        checks = [circuit.check(f"{check_name} {order}") for order in orders]
        limits = np.array([100 * check.limit if check else np.nan for check in checks])
        return HarmonicBars(f"{title}, 10-minute values", orders, most[shown], peak[shown], limits)

    wired = values.circuit
    spectra = [
        spectrum("Voltage harmonics (% of the fundamental)", slice(len(wired.voltages)), 100, "harmonic")
    ]
    tdd = circuit.check("TDD")
    bays = [bay for bay in wired.bays if not bay.is_residual]
    for bay in bays:
        currents = wired.columns_of(bay)
        title = "Current harmonics" if len(bays) == 1 else f"Current harmonics of {bay.name}"
        if tdd and tdd.value > 0 and tdd.channel in bay.channels:
            # The TDD is this distortion over IL.
            distortion = timeline.weekly(ieee519.level_of(values, None)[:, currents], USUAL_SHARE)
            percent_of_il = 100 * tdd.value / np.nanmax([week.level for week in distortion])
            spectra.append(spectrum(f"{title} (% of IL)", currents, percent_of_il, "current harmonic"))
        else:
            spectra.append(spectrum(f"{title} ({bay.unit or 'as recorded'})", currents, 1, ""))
    return [one for one in spectra if one.orders]
