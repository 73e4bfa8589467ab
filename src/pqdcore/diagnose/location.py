"""The distance to a fault, from one end of its line or from both. Shares are of the line's length."""

import math
from typing import NamedTuple

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.incident import Incident
from pqdcore.line import FaultCycles, Line, Location, Method
from pqdcore.measure.meter import Floats
from pqdcore.measure.sequence import TURN, Phasors, sequences
from pqdcore.standards.level import SECONDARY_VOLTS

ZERO, POSITIVE, NEGATIVE = range(3)
TO_PHASES = np.array([[1, 1, 1], [1, 1 / TURN, TURN], [1, TURN, 1 / TURN]])

# A window with less of the greatest change of current is from before the fault grew, or after a pole opened.
MIN_CURRENT_SHARE = 0.25
# Later, current transformers saturate, series capacitors swing, and one end opens before the other.
TWO_END_WINDOWS = 2
MIN_POLARISING_SHARE = 0.1  # A sequence with less of the fault current has no angle to go by.
WAVE_KM_PER_SECOND = 293_000  # This is the speed on an overhead line.
ZERO_SUSCEPTANCE_SHARE = 0.65  # An overhead line's zero sequence has about this share of the positive's.
MAX_VOLTAGE_MISMATCH = 0.1  # Two ends that differ by more on the voltage at mid-line are not of this line.
# What enters a healthy line leaves it. What enters a faulted one from both ends adds up.
MAX_THROUGH_SHARE = 0.3
MIN_INTERNAL_SHARE = 0.5
MIN_TELLING_LOAD = 0.05  # A load of under this share of the fault current does not show a polarity.
NEWTON_STEPS = 4  # The long-line equations are nearly straight, so a few steps are exact.
SLOPE_STEP = 1e-3

# The range is the root sum of squares of these errors, and of what the windows and the methods disagree by.
# Spans, sag and the transformers leave this much doubt anywhere on a line.
BASE_ERROR = 0.04
# From one end, the impedance to the fault is uncertain too, by the earth's resistance and by parallel lines.
IMPEDANCE_ERROR = 0.08
# The far end's infeed may be this far out of phase, which makes a fault's resistance look like reactance.
INFEED_RADIANS = math.radians(8)
# Capacitor voltage transformers ring after the onset. This is the error if only one cycle shows the fault.
ONE_CYCLE_ERROR = 0.05
# A change of voltage is measured to about this. It matters where a fault drops little along the line.
VOLTAGE_ERROR_PU = 0.002


class _Sequences(NamedTuple):
    """Each is (windows, 3), with the zero, the positive and the negative sequence."""

    volts: Phasors
    amps: Phasors
    slopes: Phasors

    @classmethod
    def of(cls, sets: tuple[tuple[complex, ...], ...]) -> "_Sequences":
        phases = np.array(sets, complex).reshape(-1, 3, 3)
        return cls(*np.stack(sequences(*phases.T), axis=-1))

    def less(self, other: "_Sequences") -> "_Sequences":
        return _Sequences(*(own - others for own, others in zip(self, other, strict=True)))

    def times(self, factor: complex) -> "_Sequences":
        return _Sequences(*(factor * own for own in self))

    def windows(self, chosen: slice | np.ndarray) -> "_Sequences":
        return _Sequences(*(own[chosen] for own in self))


class _End(NamedTuple):
    """What one end saw, in the windows that hold the fault's full current."""

    cycles: FaultCycles
    before: _Sequences
    """It is 0 if it is not known."""
    during: _Sequences
    phase_volts: float
    is_downstream: bool

    @classmethod
    def of(cls, incident: Incident | None) -> "_End | None":
        if incident is None:
            return None
        if not isinstance(incident, Incident):
            raise PQDError(f"locate takes one of report.incidents, not a {type(incident).__name__}")
        cycles = incident.fault and incident.fault.cycles
        if not cycles or is_secondary(incident):
            return None
        before = _Sequences.of((cycles.before or (0j,) * 9,))
        during = _Sequences.of(cycles.during)
        sizes = np.linalg.norm(during.less(before).slopes, axis=1)
        full = during.windows(sizes >= MIN_CURRENT_SHARE * sizes.max())
        return cls(cycles, before, full, incident.to_primary[0], incident.direction == "downstream")

    @property
    def changes(self) -> _Sequences:
        return self.during.less(self.before)


class _Model(NamedTuple):
    """The line's series impedance and its susceptance, for each sequence."""

    ohms: Phasors
    siemens: Floats
    reactor: float = 0.0
    """The susceptance of a shunt reactor at each end, whose current is measured with the line's."""

    @classmethod
    def of(cls, line: Line, b1: float) -> "_Model":
        return cls(np.array([line.z0, line.z1, line.z1]), b1 * np.array([ZERO_SUSCEPTANCE_SHARE, 1, 1]))

    def volts_at(self, share: float | Floats, seen: _Sequences) -> Phasors:
        """By the long-line equations. `share` is one for all the windows, or one for each."""
        share = np.reshape(share, (-1, 1))
        angle = np.sqrt(-1j * self.siemens * self.ohms) * share
        # The resistance takes the current and the inductance its slope, so a decaying offset does no harm.
        drop = self.ohms.real * seen.amps + 1j * self.ohms.imag * seen.slopes
        drop += 1j * self.reactor * self.ohms * seen.volts
        return seen.volts * np.cos(angle) - share * drop * np.sinc(angle / np.pi)

    def amps_at(self, share: float | Floats, seen: _Sequences) -> Phasors:
        share = np.reshape(share, (-1, 1))
        angle = np.sqrt(-1j * self.siemens * self.ohms) * share
        entering = seen.slopes + 1j * self.reactor * seen.volts
        return entering * np.cos(angle) - 1j * self.siemens * share * seen.volts * np.sinc(angle / np.pi)


def locate(line: Line, incident: Incident, remote_incident: Incident | None = None) -> Location | None:
    """Find the distance to a fault.

    Parameters
    ----------
    line : Line
    incident : Incident
        The fault as the near end recorded it. Its currents must be positive into the line.
    remote_incident : Incident, optional
        The same fault from the far end. The two need no common clock.

    Returns
    -------
    Location or None
        Its distances are from the near end. It is None if the fault is not on the line, or if the records
        cannot tell where it is. `is_on_line` tells those apart.

    Examples
    --------
    >>> line = pqdcore.Line(length_km=71.8, z1=9.5 + 29.1j, z0=24.8 + 94.1j)
    >>> found = pqdcore.locate(line, report.incidents[0])  # doctest: +SKIP
    >>> print(found.km, found.low_km, found.high_km)  # doctest: +SKIP
    """
    if is_on_line(line, incident, remote_incident) is False:
        return None
    near = _End.of(incident)
    far = _End.of(remote_incident)
    if near and far and (aligned := _aligned(line, near, far)):
        return _from_two_ends(line, near, *aligned)
    if near and (found := _from_one_end(line, near)):
        return found
    found = far and _from_one_end(line, far)
    return from_other_end(line, found) if found else None


def is_on_line(line: Line, incident: Incident, remote_incident: Incident | None = None) -> bool | None:
    """Tell whether a fault is on a line.

    Parameters
    ----------
    line : Line
    incident, remote_incident : Incident
        As for `locate`.

    Returns
    -------
    bool or None
        With both ends, it compares their currents, as a differential relay does. With one, it is False for a
        fault behind the recorder, and else None.
    """
    if not isinstance(line, Line):
        raise PQDError(f"the first argument must be a pqdcore.Line, not a {type(line).__name__}")
    near = _End.of(incident)
    far = _End.of(remote_incident)
    if near and far and (aligned := _aligned(line, near, far)):
        model, remote = aligned
        own, other = (model.amps_at(0.5, one)[:, POSITIVE:] for one in _paired(near.changes, remote))
        share = np.linalg.norm(own + other) / (np.linalg.norm(own) + np.linalg.norm(other))
        if not MAX_THROUGH_SHARE <= share <= MIN_INTERNAL_SHARE:
            return bool(share > MIN_INTERNAL_SHARE)
    directions = {one.direction for one in (incident, remote_incident) if one and one.fault}
    if "upstream" in directions:
        return False
    return (
        True
        if remote_incident and remote_incident.fault and incident.fault and directions == {"downstream"}
        else None
    )


def is_secondary(incident: Incident) -> bool:
    """Secondary values with no ratio cannot be set against primary ohms."""
    return math.sqrt(3) * incident.to_primary[0] <= SECONDARY_VOLTS[1]


def from_other_end(line: Line, found: Location) -> Location:
    """The same place, counted from the far end."""
    length = line.length_km
    return Location(length - found.km, length - found.high_km, length - found.low_km, found.method)


def _placed(line: Line, share: float, doubt: float, method: Method) -> Location | None:
    """None if the whole range lies off the line, or if the fault could be anywhere."""
    if not (-doubt < share < 1 + doubt and doubt < 1):
        return None
    # A result beyond an end shows an error at least that large, so the range keeps its width.
    share = min(max(share, 0), 1)
    low = max(share - doubt, 0)
    high = min(share + doubt, 1)
    return Location(share * line.length_km, low * line.length_km, high * line.length_km, method)


# From one end


def _from_one_end(line: Line, end: _End) -> Location | None:
    """A fault is a resistance, so its voltage is in phase with its current.

    That current is not measured. Each method takes another current of this end for its angle.
    """
    cycles = end.cycles
    columns = [cycles.phases.index(letter) for letter in cycles.faulted.rstrip("G")]
    if not columns or (len(columns) == 1 and not cycles.shows_earth):
        return None
    loop = np.eye(3)[POSITIVE] if len(columns) == 3 else TO_PHASES[columns[0]] - TO_PHASES[columns[1:]].sum(0)
    model = _Model.of(line, line.b1 or 0)
    # The first window has the most of the onset's ringing.
    chosen = slice(int(len(end.during.volts) > 2), None)
    during = end.during.windows(chosen)
    changes = end.changes.windows(chosen)

    def solved(weights: Phasors, seen: _Sequences) -> Floats:
        def misfit(share: Floats) -> Floats:
            return (model.volts_at(share, during) @ loop * (model.amps_at(share, seen) @ weights).conj()).imag

        shares = np.full(len(during.volts), 0.5)
        for _ in range(NEWTON_STEPS):
            here = misfit(shares)
            shares = (shares - SLOPE_STEP * here / (misfit(shares + SLOPE_STEP) - here)).clip(-2, 3)
        return shares

    with np.errstate(all="ignore"):
        by_reactance = solved(loop * model.ohms / line.z1, during)
        by_takagi = [solved(weights, changes) for weights in _polarisers(loop, len(columns), end)]
        # Takagi's method allows for the load. The reactance method picks between two answers of it.
        answers = np.median([*by_takagi, by_reactance] if len(by_takagi) != 1 else by_takagi, axis=0)
        share = float(np.median(answers))
        resistance = (model.volts_at(share, during) @ loop) / (during.slopes * model.ohms @ loop)
    if not np.isfinite(answers).all():
        return None
    doubt = math.hypot(
        BASE_ERROR + IMPEDANCE_ERROR * min(max(share, 0), 1),
        INFEED_RADIANS * float(np.median(abs(resistance))),
        float(np.ptp(np.median([*by_takagi, by_reactance], axis=1))) / 2,
        float(np.median(abs(answers - share))),
        ONE_CYCLE_ERROR / cycles.cycles,
        VOLTAGE_ERROR_PU * end.phase_volts / float(abs(changes.slopes * model.ohms @ loop).mean()),
    )
    # Where the diagnosis found no direction, the impedance must show one clearly.
    return _placed(line, share, doubt, "one end") if end.is_downstream or share > doubt else None


def _polarisers(loop: Phasors, faulted: int, end: _End) -> list[Phasors]:
    """For each current that no load has a part in, the weight of each sequence of the change."""
    if faulted > 1:
        # With no cycle before, the positive sequence still holds the load.
        is_plain = end.cycles.before or faulted == 3 or end.cycles.faulted.endswith("G")
        return [loop if is_plain else loop * np.eye(3)[NEGATIVE]]
    sizes = abs(end.changes.slopes).mean(axis=0)
    usable = [one for one in (ZERO, NEGATIVE) if sizes[one] > MIN_POLARISING_SHARE * sizes.max()]
    return [loop * np.eye(3)[one] for one in usable]


# From both ends


def _aligned(line: Line, near: _End, far: _End) -> tuple[_Model, _Sequences] | None:
    """The line, and the far end's changes as the near end's clock and transformers would show them.

    Before the fault, both ends must agree on the voltage at mid-line. None if they cannot be made to.
    """
    if not (near.cycles.before and far.cycles.before and near.cycles.phases == far.cycles.phases):
        return None
    # An overhead line's capacitance follows from its reactance, since waves travel on it at a known speed.
    natural = (math.tau * near.cycles.frequency * line.length_km / WAVE_KM_PER_SECOND) ** 2 / line.z1.imag
    model = _Model.of(line, line.b1 or natural)
    volts, far_volts = (model.volts_at(0.5, end.before).item(POSITIVE) for end in (near, far))
    if not abs(abs(volts) - abs(far_volts)) < MAX_VOLTAGE_MISMATCH * abs(volts):
        return None
    if abs(volts) < near.phase_volts / 2:
        return None  # The line was dead, and has been closed onto the fault.
    amps = model.amps_at(0.5, near.before).item(POSITIVE) / volts
    far_amps = model.amps_at(0.5, far.before).item(POSITIVE) / far_volts
    # A load that enters at both ends shows a reversed current transformer, or the records of two lines.
    entering = abs((amps + far_amps).real)
    is_telling = entering * abs(volts) > MIN_TELLING_LOAD * abs(near.changes.slopes).max()
    if is_telling and entering > abs((amps - far_amps).real):
        return None
    reactors = float(np.clip(-(amps + far_amps).imag, 0, model.siemens[POSITIVE]))
    model = model._replace(reactor=reactors / 2)
    ratio = model.volts_at(0.5, near.before).item(POSITIVE) / model.volts_at(0.5, far.before).item(POSITIVE)
    # Two sizes that differ are as likely the fault of the line's data as of a transformer, so half is mended.
    return model, far.changes.times(ratio / math.sqrt(abs(ratio)))


def _paired(near: _Sequences, far: _Sequences) -> tuple[_Sequences, _Sequences]:
    count = min(len(near.volts), len(far.volts), TWO_END_WINDOWS)
    return near.windows(slice(count)), far.windows(slice(count))


def _from_two_ends(line: Line, near: _End, model: _Model, far: _Sequences) -> Location | None:
    """Both ends must give the same change of voltage at the fault, whatever its resistance.

    The zero sequence is left out, since its impedance is the least sure.
    """
    own, other = _paired(near.changes, far)

    def misfit(share: Floats) -> Phasors:
        return (model.volts_at(share, own) - model.volts_at(1 - share, other))[:, POSITIVE:]

    shares = np.full(len(own.volts), 0.5)
    for _ in range(NEWTON_STEPS):
        here = misfit(shares)
        slope = (misfit(shares + SLOPE_STEP) - here) / SLOPE_STEP
        steepness = (abs(slope) ** 2).sum(axis=1)
        shares = (shares - (here * slope.conj()).real.sum(axis=1) / steepness).clip(-2, 3)
    unexplained = np.sqrt((abs(misfit(shares)) ** 2).sum(axis=1) / steepness).mean()
    doubt = math.hypot(
        BASE_ERROR,
        unexplained,
        np.ptp(shares) / 2,
        ONE_CYCLE_ERROR / near.cycles.cycles,
        VOLTAGE_ERROR_PU * near.phase_volts / math.sqrt(steepness.mean()),
    )
    return _placed(line, float(shares.mean()), doubt, "two ends")
