"""A circuit's measurements over time, with their limits, thinned for drawing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from pqdcore.measure.meter import Floats
from pqdcore.measure.summary import distortion_levels
from pqdcore.measure.values import ORDERS, THD_ORDERS, Mask, Measurements
from pqdcore.report import palette, time_axis
from pqdcore.report.measured import Measured
from pqdcore.report.traces import MIN_GAP_SECONDS, Steps, Trace, merged
from pqdcore.standards.timeline import aggregated

COLUMNS = 450
BLOCK_ROWS = 4096
PADDING = 0.1  # of a scale, at each end
MIN_SCALE = 0.01  # of the highest value, so that a steady value is drawn flat
PERIODS = {"base": "10/12-cycle", "3s": "3-second", "10min": "10-minute", "2h": "2-hour"}
KILO = {("V", "A"): 1e-3, ("kV", "A"): 1.0, ("V", "kA"): 1.0, ("kV", "kA"): 1e3}  # from their product

Limits = dict[float, str]
Reading = Callable[[Measurements], Floats]
Placed = list[tuple[float, Measurements]]
"""Values, each with the seconds to add to their times."""


@dataclass(frozen=True, eq=False)
class Layer:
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
class Quantity:
    title: str
    names: tuple[str, ...]
    read: Reading
    limits: Limits = field(default_factory=dict)
    from_zero: bool = True
    colours: tuple[str, ...] = palette.CHANNELS


def trends(circuit: Measured) -> Trends:
    """No panels, if the record is shorter than one base interval."""
    line, values = circuit.timeline, circuit.timeline.ten_minutes
    if not len(values):
        return Trends([], (0, 1), np.empty((0, 2)), "", {}, "")
    span = float(values.start[0]), float(values.column("stop").max())
    column, fine = (span[1] - span[0]) / COLUMNS, _fine(circuit)

    def panel(quantity: Quantity, main: Measurements = values, detail: Placed = fine) -> Trend | None:
        layers = [_layer(own, quantity.read, column) for own in ([(0.0, main)], detail) if own]
        return _trend(quantity, layers)

    voltage, *distortions = _of_voltages(circuit)
    start, seconds, hertz, flagged = line.frequencies.T
    frequency = Quantity(
        "Frequency (Hz), 10-second values", ("Frequency",), lambda own: own.frequency,
        _band(circuit, "frequency", line.nominal_frequency, hertz[flagged == 0]), False, (palette.INK,),
    )  # fmt: skip
    names, phases = voltage.names, len(voltage.names)
    pst = Quantity("Short-term flicker Pst, 10-minute values", names, lambda own: own.pst[:, :phases])
    plt = Quantity(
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
    axis, ticks = time_axis.ticks(values.start_time, *span)
    return Trends([one for one in panels if one], span, _gaps(circuit, column), axis, ticks, detail)


def _of_voltages(circuit: Measured) -> Iterator[Quantity]:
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
    yield Quantity(f"RMS voltage ({unit}), 10-minute values", names, rms, limits, False)
    yield Quantity(
        "Voltage unbalance (%), 10-minute values", ("Negative sequence",),
        lambda own: 100 * own.unbalance[:, None], _ceiling(circuit, "unbalance"), colours=(palette.INK,),
    )  # fmt: skip
    title = f"Voltage THD to order {ORDERS if circuit.is_ieee else THD_ORDERS} (%), 10-minute values"
    yield Quantity(title, names, thd, _ceiling(circuit, "THD"))


def _of_currents(circuit: Measured) -> Iterator[Quantity]:
    own = circuit.timeline.ten_minutes.circuit
    if not own.currents:
        return
    count, unit = len(own.voltages), circuit.current_unit
    title = f"RMS current ({unit or 'as recorded'}), 10-minute values"
    yield Quantity(title, circuit.channels[count:], lambda values: values.rms[:, count:])
    kilo = KILO.get((own.unit, unit))

    def totals(values: Measurements) -> Floats:
        powers = (values.active_power, values.reactive_power, values.apparent_power)
        return (kilo or 1) * np.column_stack([power[:, :count].sum(axis=1) for power in powers])

    title = (
        f"Total power ({'kW, kvar, kVA' if kilo else 'voltage times current, as recorded'}), 10-minute values"
    )
    yield Quantity(title, ("Active", "Reactive", "Apparent"), totals, colours=palette.POWERS)


def _ceiling(circuit: Measured, name: str, scale: float = 100, unit: str = " %") -> Limits:
    check = circuit.check(name)
    return {scale * check.limit: f"{scale * check.limit:g}{unit}"} if check else {}


def _band(circuit: Measured, name: str, nominal: float, values: Floats) -> Limits:
    """The limits for most of the time, and on a side where values pass them, the limit for all of it."""
    limits: Limits = {}
    for sign, mark, side in ((1, "+", "above"), (-1, "\N{MINUS SIGN}", "below")):
        if (usual := circuit.check(name)) and (always := circuit.check(f"{name} {side}")):
            passed = (sign * (values / nominal - 1) > usual.limit).any()
            for check in (usual, always) if passed else (usual,):
                limits[nominal * (1 + sign * check.limit)] = f"{mark}{100 * check.limit:g} %"
    return limits


def _fine(circuit: Measured) -> Placed:
    """The values of less than 10 minutes that its reports hold, if all are of one interval."""
    found = [
        (shift, values)
        for shift, report in circuit.parts
        for values in report.measurements
        if values.channels == circuit.channels and values.interval in ("base", "3s") and len(values)
    ]
    return found if len({values.interval for _, values in found}) == 1 else []


def _gaps(circuit: Measured, column: float) -> Floats:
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


def _layer(placed: Placed, read: Reading, column: float) -> Layer:
    """It reads in blocks, as a week has three million base values."""
    parts = []
    for shift, values in placed:
        for first in range(0, len(values), BLOCK_ROWS):
            block = values[first : first + BLOCK_ROWS]
            start, stop = block.start + shift, block.column("stop")[:, 0] + shift
            parts.append(_thinned(start, stop, read(block), block.flagged, column))
    return Layer(
        Steps.joined([part.steps for part in parts]).thinned(column),
        np.concatenate([part.unflagged for part in parts]),
        merged(np.concatenate([part.flagged for part in parts]), column),
    )


def _thinned(start: Floats, stop: Floats, values: Floats, flagged: Mask, column: float) -> Layer:
    spans = merged(np.column_stack([start[flagged], stop[flagged]]), column)
    return Layer(Steps(start, stop, values, values).thinned(column), _extremes(values[~flagged]), spans)


def _extremes(*arrays: Floats) -> Floats:
    """The lowest and the highest, or nothing."""
    values = np.concatenate([array.ravel() for array in arrays])
    values = values[np.isfinite(values)]
    return np.array([values.min(), values.max()]) if len(values) else values


def _trend(quantity: Quantity, layers: list[Layer]) -> Trend | None:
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
        quantity.title, dict(zip(quantity.names, quantity.colours, strict=False)), lines[0],
        lines[1] if len(lines) > 1 else None, quantity.limits, layers[0].flagged, (low, high),
        f"off the scale, flagged values reach {' and '.join(far)}" if far else "",
    )  # fmt: skip
