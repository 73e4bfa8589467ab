"""Measured circuits against their limits, ready to draw: their trends and their harmonic spectra."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pqdcore.errors import PQDError, Refusal
from pqdcore.event import clock_kind, clock_seconds
from pqdcore.measure.meter import Floats
from pqdcore.measure.summary import distortion_levels
from pqdcore.measure.values import ORDERS, THD_ORDERS, Mask, Measurements
from pqdcore.report import drawing
from pqdcore.report.drawing import MIN_GAP_SECONDS, Steps, Trace, merged
from pqdcore.report.result import ReportData
from pqdcore.standards import Assessment, Check, assess, ieee519
from pqdcore.standards.judging import CircuitTimeline, aggregated, in_worst_week

Results = ReportData | Iterable[ReportData | Refusal]


@dataclass(frozen=True, eq=False)
class JudgedCircuit:
    timeline: CircuitTimeline
    checks: list[Check]
    standard: str
    for_reference: bool
    """No verdict was asked for, so the limits are only a guide."""
    reports: list[ReportData]
    """Those that the timeline may have been made from."""

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the voltages, and then of the currents."""
        return self.timeline.ten_minutes.channels

    @property
    def recorded(self) -> tuple[str, ...]:
        """The same as the files name them. They differ where the voltages are computed between lines."""
        return tuple(signal.name for signal in self.timeline.recorded.signals)

    @property
    def basis(self) -> str:
        """Whose limits are drawn, in words."""
        return f"Limits of {self.standard}" + ", for reference only" * self.for_reference

    @property
    def is_ieee(self) -> bool:
        """Whether the limits are those of IEEE 519."""
        return self.standard == ieee519.EDITION

    def check(self, name: str) -> Check | None:
        """The first of that name. Of IEEE 519's several, it is the one for 95 % of a week."""
        return next((check for check in self.checks if check.name == name), None)

    @cached_property
    def parts(self) -> list[tuple[float, ReportData]]:
        """Its reports, each with its start on the timeline. Several without a clock have no such place."""
        values = self.timeline.ten_minutes
        own = [
            report
            for report in self.reports
            if report.frequency == self.timeline.nominal_frequency
            and clock_kind(report.start_time) == clock_kind(values.start_time)
            and any(summary.ten_minutes.channels == self.recorded for summary in report.summaries)
        ]
        stations = {one.station for one in own if self.timeline.source in (one.station, one.source)}
        own = [report for report in own if report.station in stations]
        if len(stations) > 1 or (len(own) > 1 and not values.start_time):
            return []
        starts = [clock_seconds(report.start_time) - clock_seconds(values.start_time) for report in own]
        return sorted(zip(starts, own, strict=True), key=lambda part: part[0])

    @cached_property
    def current_unit(self) -> str:
        """Empty unless the recording can still say it."""
        currents = self.timeline.ten_minutes.circuit.currents
        if not (currents and self.parts):
            return ""
        try:
            details = drawing.reopened(self.parts[0][1]).details
        except (PQDError, OSError):
            return ""
        units = {details[current.row].unit for current in currents}
        return units.pop() if len(units) == 1 else ""


def circuits(results: Results, assessment: Assessment | None) -> list[JudgedCircuit]:
    """Without an assessment, the limits are those of EN 50160."""
    given = [results] if isinstance(results, ReportData) else results
    reports = [one for one in given if isinstance(one, ReportData) and one.summaries]
    if not (assessment or reports):
        return []
    judged = assessment or assess(reports, as_recorded=True)
    return [
        JudgedCircuit(timeline, checks, judged.standard, assessment is None, reports)
        for timeline, checks in zip(judged.timelines, _by_circuit(judged.checks), strict=True)
    ]


def least_margin(found: list[JudgedCircuit], most: int) -> list[JudgedCircuit]:
    """Those with the least margin, in their own order."""

    def margin(circuit: JudgedCircuit) -> float:
        return min((check.margin for check in circuit.checks if check.passed is not None), default=1)

    return sorted(sorted(found, key=margin)[:most], key=found.index)


def _by_circuit(checks: list[Check]) -> Iterator[list[Check]]:
    """A standard begins each circuit with the same check."""
    first = checks[0].name, checks[0].statistic
    starts = [index for index, check in enumerate(checks) if (check.name, check.statistic) == first]
    return (checks[start:stop] for start, stop in zip(starts, [*starts[1:], len(checks)], strict=True))


TREND_COLUMNS = 450
BLOCK_ROWS = 4096
PADDING = 0.1  # of a scale, at each end
MIN_SCALE = 0.01  # of the highest value, so that a steady value is drawn flat
PERIODS = {"base": "10/12-cycle", "3s": "3-second", "10min": "10-minute", "2h": "2-hour"}
KILO = {("V", "A"): 1e-3, ("kV", "A"): 1.0, ("V", "kA"): 1.0, ("kV", "kA"): 1e3}  # from their product

Limits = dict[float, str]
_Read = Callable[[Measurements], Floats]
_Placed = list[tuple[float, Measurements]]
"""Values, each with the seconds to add to their times."""


@dataclass(frozen=True, eq=False)
class _Thinned:
    """One quantity at one interval."""

    steps: Steps
    unflagged: Floats
    """The extremes of the values that are not flagged."""
    flagged: Floats
    """(n, 2): starts and stops."""


@dataclass(frozen=True, eq=False)
class Trend:
    title: str
    colours: dict[str, str]
    """By the name of each line."""
    values: Trace
    """At the interval that the limits are for."""
    detail: Trace | None
    """At the shorter interval that was measured, if any."""
    limits: Limits
    flagged: Floats
    scale: tuple[float, float]
    """It holds the limits and the unflagged values. A dip would flatten them."""
    beyond: str
    """How far flagged values go beyond the scale, in words."""


@dataclass(frozen=True, eq=False)
class Trends:
    panels: list[Trend]
    span: tuple[float, float]
    gaps: Floats
    axis: str
    ticks: dict[float, str]
    detail: str
    """What the faint lines are, if there are any."""


@dataclass(frozen=True)
class _Plotted:
    title: str
    names: tuple[str, ...]
    read: _Read
    limits: Limits = field(default_factory=dict)
    from_zero: bool = True
    colours: tuple[str, ...] = drawing.CHANNEL_COLOURS


def trends_of(circuit: JudgedCircuit) -> Trends:
    """No panels, if the record is shorter than one base interval."""
    line, values = circuit.timeline, circuit.timeline.ten_minutes
    if not len(values):
        return Trends([], (0, 1), np.empty((0, 2)), "", {}, "")
    span = float(values.start[0]), float(values.column("stop").max())
    column, fine = (span[1] - span[0]) / TREND_COLUMNS, _fine(circuit)

    def panel(quantity: _Plotted, main: Measurements = values, detail: _Placed = fine) -> Trend | None:
        layers = [_layer(own, quantity.read, column) for own in ([(0.0, main)], detail) if own]
        return _trend(quantity, layers)

    voltage, *distortions = _of_voltages(circuit)
    start, seconds, hertz, flagged = line.frequencies.T
    frequency = _Plotted(
        "Frequency (Hz), 10-second values",
        ("Frequency",),
        lambda own: own.frequency,
        _band(circuit, "frequency", line.nominal_frequency, hertz[flagged == 0]),
        False,
        (drawing.INK_COLOUR,),
    )
    names, phases = voltage.names, len(voltage.names)
    pst = _Plotted("Short-term flicker Pst, 10-minute values", names, lambda own: own.pst[:, :phases])
    plt = _Plotted(
        "Long-term flicker Plt, 2-hour values", names, pst.read, _ceiling(circuit, "flicker Plt", 1, "")
    )
    panels = [
        panel(voltage),
        _trend(frequency, [_thinned(start, start + seconds, hertz[:, None], flagged > 0, column)]),
        *map(panel, distortions),
        panel(pst, detail=[]),
        panel(plt, aggregated(values, "2h"), []),
        *map(panel, _of_currents(circuit)),
    ]
    detail = f"{PERIODS[fine[0][1].interval]} values" if fine else ""
    axis, ticks = drawing.time_ticks(values.start_time, *span)
    return Trends([one for one in panels if one], span, _gaps(circuit, column), axis, ticks, detail)


def _of_voltages(circuit: JudgedCircuit) -> Iterator[_Plotted]:
    values = circuit.timeline.ten_minutes
    phases = values.circuit
    names, count = phases.channels, len(phases.channels)
    # Channels of different nominals can share their limits only in percent.
    shared = len(set(phases.nominal)) == 1
    scale, nominal = (1, phases.nominal[0]) if shared else (100 / np.array(phases.nominal), 100)
    unit = (phases.unit or "as recorded") if shared else "% of nominal"

    def rms(own: Measurements) -> Floats:
        return own.rms[:, :count] * scale

    def thd(own: Measurements) -> Floats:
        return 100 * (distortion_levels(own)[:, :count, 0] if circuit.is_ieee else own.thd[:, :count])

    declared = values.circuit.is_declared
    limits = _band(circuit, "magnitude", nominal, rms(circuit.timeline.judged)) if declared else {}
    yield _Plotted(f"RMS voltage ({unit}), 10-minute values", names, rms, limits, False)
    yield _Plotted(
        "Voltage unbalance (%), 10-minute values",
        ("Negative sequence",),
        lambda own: 100 * own.unbalance[:, None],
        _ceiling(circuit, "unbalance"),
        colours=(drawing.INK_COLOUR,),
    )
    title = f"Voltage THD to order {ORDERS if circuit.is_ieee else THD_ORDERS} (%), 10-minute values"
    yield _Plotted(title, names, thd, _ceiling(circuit, "THD"))


def _of_currents(circuit: JudgedCircuit) -> Iterator[_Plotted]:
    own = circuit.timeline.ten_minutes.circuit
    if not own.currents:
        return
    count, unit = len(own.voltages), circuit.current_unit
    title = f"RMS current ({unit or 'as recorded'}), 10-minute values"
    yield _Plotted(title, circuit.channels[count:], lambda values: values.rms[:, count:])
    kilo = KILO.get((own.unit, unit))

    def totals(values: Measurements) -> Floats:
        powers = (values.active_power, values.reactive_power, values.apparent_power)
        return (kilo or 1) * np.column_stack([power[:, :count].sum(axis=1) for power in powers])

    title = (
        f"Total power ({'kW, kvar, kVA' if kilo else 'voltage times current, as recorded'}), 10-minute values"
    )
    yield _Plotted(title, ("Active", "Reactive", "Apparent"), totals, colours=drawing.POWER_COLOURS)


def _ceiling(circuit: JudgedCircuit, name: str, scale: float = 100, unit: str = " %") -> Limits:
    check = circuit.check(name)
    return {scale * check.limit: f"{scale * check.limit:g}{unit}"} if check else {}


def _band(circuit: JudgedCircuit, name: str, nominal: float, values: Floats) -> Limits:
    """The limits for most of the time, and on a side where values pass them, the limit for all of it."""
    limits: Limits = {}
    for sign, mark, side in ((1, "+", "above"), (-1, "\N{MINUS SIGN}", "below")):
        if (usual := circuit.check(name)) and (always := circuit.check(f"{name} {side}")):
            passed = (sign * (values / nominal - 1) > usual.limit).any()
            for check in (usual, always) if passed else (usual,):
                limits[nominal * (1 + sign * check.limit)] = f"{mark}{100 * check.limit:g} %"
    return limits


def _fine(circuit: JudgedCircuit) -> _Placed:
    """The values of less than 10 minutes that its reports hold, if all are of one interval."""
    found = [
        (shift, values)
        for shift, report in circuit.parts
        for values in report.measurements
        if values.channels == circuit.channels and values.interval in ("base", "3s") and len(values)
    ]
    return found if len({values.interval for _, values in found}) == 1 else []


def _gaps(circuit: JudgedCircuit, column: float) -> Floats:
    """Between the values, between the reports, and within a report."""
    values = circuit.timeline.ten_minutes
    held = [[shift, shift + report.duration] for shift, report in circuit.parts]
    between = [
        merged(np.reshape(spans, (-1, 2)), MIN_GAP_SECONDS).ravel()[1:-1].reshape(-1, 2)
        for spans in (np.hstack([values.column("start"), values.column("stop")]), held)
    ]
    within = [
        [shift + gap.start, shift + gap.start + gap.duration]
        for shift, report in circuit.parts
        for gap in report.gaps
        if set(gap.channels) & set(circuit.recorded)
    ]
    return merged(np.concatenate([*between, np.reshape(within, (-1, 2))]), column)


def _layer(placed: _Placed, read: _Read, column: float) -> _Thinned:
    """It reads in blocks, as a week has three million base values."""
    parts = []
    for shift, values in placed:
        for first in range(0, len(values), BLOCK_ROWS):
            block = values[first : first + BLOCK_ROWS]
            start, stop = block.start + shift, block.column("stop")[:, 0] + shift
            parts.append(_thinned(start, stop, read(block), block.flagged, column))
    return _Thinned(
        Steps.joined([part.steps for part in parts]).thinned(column),
        np.concatenate([part.unflagged for part in parts]),
        merged(np.concatenate([part.flagged for part in parts]), column),
    )


def _thinned(start: Floats, stop: Floats, values: Floats, flagged: Mask, column: float) -> _Thinned:
    spans = merged(np.column_stack([start[flagged], stop[flagged]]), column)
    return _Thinned(Steps(start, stop, values, values).thinned(column), _extremes(values[~flagged]), spans)


def _extremes(*arrays: Floats) -> Floats:
    """The lowest and the highest, or nothing."""
    values = np.concatenate([array.ravel() for array in arrays])
    values = values[np.isfinite(values)]
    return np.array([values.min(), values.max()]) if len(values) else values


def _trend(quantity: _Plotted, layers: list[_Thinned]) -> Trend | None:
    lines = [layer.steps.trace() for layer in layers]
    if not len(reached := _extremes(*(line.values for line in lines))):
        return None
    # A flagged 10-minute RMS may be a lasting undervoltage, which is judged, and so must be seen.
    main = layers[0].unflagged if len(layers[0].unflagged) and quantity.from_zero else lines[0].values
    fixed = np.array([*quantity.limits, *[0.0] * quantity.from_zero])
    held = _extremes(main, *(layer.unflagged for layer in layers))
    low, high = _extremes(held if len(held) else reached, fixed).tolist()
    pad = PADDING * (max(high - low, MIN_SCALE * abs(high)) or 1)
    low, high = low - pad * (low != 0 or not quantity.from_zero), high + pad
    far = [
        f"{value:,.{0 if abs(value) >= 100 else 2}f}"
        for value in dict.fromkeys(reached.tolist())
        if not low <= value <= high
    ]
    return Trend(
        quantity.title,
        dict(zip(quantity.names, quantity.colours, strict=False)),
        lines[0],
        lines[1] if len(lines) > 1 else None,
        quantity.limits,
        layers[0].flagged,
        (low, high),
        f"off the scale, flagged values reach {' and '.join(far)}" if far else "",
    )


SHARE = 0.95  # of a week; both standards judge harmonics by it
HEADROOM = 1.12


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Of the 10-minute values that are judged, on each order's worst channel. NaN is none."""

    title: str
    orders: list[int]
    """From 2 to the last that the sample rate shows."""
    usual: Floats
    """What 95 % of the worst week's values do not exceed."""
    highest: Floats
    limits: Floats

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
        return "Harmonic order" + f" (the sample rate shows none above {self.orders[-1]})" * (
            self.orders[-1] < ORDERS
        )

    @property
    def key(self) -> dict[str, str]:
        """The colours of its bars."""
        over = (
            {"95 % value, over its limit": drawing.OVER_COLOUR} if drawing.OVER_COLOUR in self.colours else {}
        )
        return {"95 % value": drawing.WITHIN_COLOUR, **over, "Highest value": drawing.HIGHEST_COLOUR}


def spectra_of(circuit: JudgedCircuit) -> Iterator[Spectrum]:
    """Of its voltages, then of its currents."""
    values = circuit.timeline.judged
    if not len(values):
        return
    count, levels = len(values.circuit.voltages), distortion_levels(values)
    usual, highest = in_worst_week(values.start, levels, SHARE), np.fmax.reduce(levels)
    kinds = [("Voltage harmonics (% of the fundamental)", slice(count), 100.0, "harmonic")]
    if values.circuit.currents:
        unit, scale = circuit.current_unit or "as recorded", 1.0
        if (tdd := circuit.check("TDD")) and tdd.value > 0:  # The TDD is this distortion over IL.
            unit, scale = "% of IL", 100 * tdd.value / np.nanmax(usual[count:, 0])
        name = "current harmonic" if unit == "% of IL" else ""
        kinds.append((f"Current harmonics ({unit})", slice(count, None), scale, name))
    for title, rows, scale, name in kinds:
        most, peak = (scale * np.fmax.reduce(own[rows, 1:]) for own in (usual, highest))
        if orders := (np.flatnonzero(shown := ~np.isnan(most)) + 2).tolist():
            checks = [circuit.check(f"{name} {order}") for order in orders]
            limits = np.array([100 * check.limit if check else np.nan for check in checks])
            yield Spectrum(f"{title}, 10-minute values", orders, most[shown], peak[shown], limits)
