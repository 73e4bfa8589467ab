"""The distance to a fault, from one end of its line or from both. Shares are of the line's length."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.incident import Direction, Incident
from pqdcore.line import FaultCycles, Line, Location, LocationMethod
from pqdcore.measure.meter import Floats
from pqdcore.measure.sequence import TURN, Phasors, sequences
from pqdcore.standards.level import SECONDARY_VOLTS

ZERO, POSITIVE, NEGATIVE = range(3)
TO_PHASES = np.array([[1, 1, 1], [1, 1 / TURN, TURN], [1, TURN, 1 / TURN]])

# A window with less of the greatest change of current is from before the fault grew, or after a pole opened.
MIN_CURRENT_SHARE = 0.25
# Two ends use the windows in which the fault has settled: so many in turn, that agree this closely.
SETTLED_WINDOWS = 3
MAX_SETTLED_CHANGE = 0.05  # This is a share of the current.
MAX_SETTLED_SPREAD = 0.01  # This is a share of the line.
FIRST_WINDOWS = 2  # If it never settles, so many are used. Series capacitors swing ever more after them.
# Beyond this, the two recordings are hardly of the same moment, and one end is better.
MAX_TWO_END_DOUBT = 0.25
MIN_CLOSED_SHARE = 0.02  # An end with less of the other's current, before and in the fault, may be open.
MIN_POLARISING_SHARE = 0.1  # A sequence with less of the fault current has no angle to go by.
WAVE_KM_PER_SECOND = 293_000  # This is the speed on an overhead line.
ZERO_SUSCEPTANCE_SHARE = 0.65  # An overhead line's zero sequence has about this share of the positive's.
MAX_VOLTAGE_MISMATCH = 0.1  # Two ends that differ by more on the voltage at mid-line are not of this line.
# The sum of the two ends' currents, over their sizes, is under the first for a healthy line.
MAX_THROUGH_SHARE = 0.3
MIN_INTERNAL_SHARE = 0.5
MIN_TELLING_LOAD = 0.05  # A load of under this share of the fault current does not show a polarity.
NEWTON_STEPS = 4  # The long-line equations are nearly straight, so a few steps are exact.
SLOPE_STEP = 1e-3  # The slope for each step is taken over this share of the line.
SEARCHED_SHARES = (-2, 3)  # A fault far off the line gets no distance, so a step need not go beyond these.

# The range is the root sum of squares of these errors, and of what the windows and the methods disagree by.
# Spans, sag and the transformers leave this much doubt anywhere on a line.
BASE_ERROR = 0.04
# From one end, the impedance to the fault is uncertain too, by the earth's resistance and by parallel lines.
IMPEDANCE_ERROR = 0.08
# The far end's infeed may be this far out of phase, which makes a fault's resistance look like reactance.
INFEED_RADIANS = math.radians(8)
# Capacitor voltage transformers ring after the onset. This is the error if only one cycle shows the fault.
ONE_CYCLE_ERROR = 0.05
# Two ends may have their windows half a cycle apart. This share of a change in that time is error.
UNSTEADY_ERROR = 0.3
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
    """What one end saw."""

    cycles: FaultCycles
    before: _Sequences
    """It is 0 if it is not known."""
    during: _Sequences
    phase_volts: float
    direction: Direction | None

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
        return cls(cycles, before, during, incident.to_primary[0], incident.direction)

    @property
    def changes(self) -> _Sequences:
        return self.during.less(self.before)

    @property
    def sizes(self) -> Floats:
        """The size of the change of current, in each window."""
        return np.linalg.norm(self.changes.slopes, axis=1)

    @property
    def is_full(self) -> np.ndarray:
        """Which windows hold the fault's full current."""
        return self.sizes >= MIN_CURRENT_SHARE * self.sizes.max()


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

    def admittance_at_middle(self, before: _Sequences) -> complex:
        return self.amps_at(0.5, before).item(POSITIVE) / self.volts_at(0.5, before).item(POSITIVE)


def locate(line: Line, incident: Incident, remote_incident: Incident | None = None) -> Location | None:
    """Find the distance to a fault.

    Parameters
    ----------
    line : Line
        The length and the impedances of the line.
    incident : Incident
        The fault as the near end recorded it. It needs three voltages and three currents, in primary values
        or with their ratios. The currents must be positive into the line.
    remote_incident : Incident, optional
        The same fault from the far end, which gives a closer result. The two ends need no common clock.

    Returns
    -------
    Location or None
        The distance from the near end, and the range to search. It is None if the fault is not on the line,
        or if the recordings cannot tell where it is. `is_on_line` tells these two cases apart.

    Examples
    --------
    >>> line = pqdcore.Line(length_km=71.8, z1=9.5 + 29.1j, z0=24.8 + 94.1j)
    >>> found = pqdcore.locate(line, report.incidents[0])  # doctest: +SKIP
    >>> print(found.km, found.low_km, found.high_km)  # doctest: +SKIP
    """
    return examine(line, incident, remote_incident).location


def is_on_line(line: Line, incident: Incident, remote_incident: Incident | None = None) -> bool | None:
    """Tell whether a fault is on a line.

    Parameters
    ----------
    line : Line
        The length and the impedances of the line.
    incident, remote_incident : Incident
        As for `locate`.

    Returns
    -------
    bool or None
        None means that the recordings cannot tell. With both ends, their currents are compared, as by a
        differential relay. With one end, the answer is False for a fault behind the recorder, and else None.
    """
    return examine(line, incident, remote_incident).is_on_line


class Examination(NamedTuple):
    """All that the recordings of a fault tell about one line."""

    location: Location | None
    is_on_line: bool | None
    remark: str = ""
    """Why two ends could not be used together, if the user can mend that."""


def examine(line: Line, incident: Incident, remote_incident: Incident | None = None) -> Examination:
    if not isinstance(line, Line):
        raise PQDError(f"the first argument must be a pqdcore.Line, not a {type(line).__name__}")
    near = _End.of(incident)
    far = _End.of(remote_incident)
    directions = [one.direction for one in (incident, remote_incident) if one and one.fault]
    is_on = None
    if "upstream" in directions:
        is_on = False
    elif directions == ["downstream", "downstream"]:
        is_on = True
    location = None
    remark = ""
    if near and far and _are_of_one_fault(near, far):
        pair = _Pair.in_step(line, near, far)
        if pair and pair.has_load_from_both_ends:
            is_on = None
            remark = "the load enters the line at both ends; name one end's currents as reversed"
        elif pair:
            is_on = is_on if pair.is_internal is None else pair.is_internal
        elif is_on and len(near.cycles.faulted.rstrip("G")) < 3:
            pair = _Pair.by_sizes(line, near, far)
        location = pair.location(line) if pair and is_on is not False and not remark else None
    if is_on is False:
        return Examination(None, False)
    if not location and near:
        location = _from_one_end(line, near)
    if not location and far:
        found = _from_one_end(line, far)
        location = from_other_end(line, found) if found else None
    return Examination(location, is_on, remark)


def is_secondary(incident: Incident) -> bool:
    """Secondary values with no ratio cannot be set against primary ohms."""
    return math.sqrt(3) * incident.to_primary[0] <= SECONDARY_VOLTS[1]


def from_other_end(line: Line, found: Location) -> Location:
    """The same place, counted from the far end."""
    length = line.length_km
    return Location(length - found.km, length - found.high_km, length - found.low_km, found.method)


def _placed(line: Line, share: float, doubt: float, method: LocationMethod) -> Location | None:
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
    loop = _faulted_loop(columns)
    model = _Model.of(line, line.b1 or 0)
    chosen = np.flatnonzero(end.is_full)
    if len(chosen) > 2:
        chosen = chosen[1:]  # The first window has the most of the onset's ringing.
    during = end.during.windows(chosen)
    changes = end.changes.windows(chosen)

    def solved(weights: Phasors, seen: _Sequences) -> Floats:
        def misfit(share: Floats) -> Floats:
            return (model.volts_at(share, during) @ loop * (model.amps_at(share, seen) @ weights).conj()).imag

        shares = np.full(len(during.volts), 0.5)
        for _ in range(NEWTON_STEPS):
            here = misfit(shares)
            shares = (shares - SLOPE_STEP * here / (misfit(shares + SLOPE_STEP) - here)).clip(
                *SEARCHED_SHARES
            )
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
    is_ahead = end.direction == "downstream" or (end.direction is None and share > doubt)
    return _placed(line, share, doubt, "one end") if is_ahead else None


def _faulted_loop(columns: list[int]) -> Phasors:
    """The weight of each sequence in the voltage across a fault on these phases."""
    if len(columns) == 3:
        return np.eye(3, dtype=complex)[POSITIVE]
    if len(columns) == 2:
        return np.asarray(TO_PHASES[columns[0]] - TO_PHASES[columns[1]])
    return np.asarray(TO_PHASES[columns[0]])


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


def _are_of_one_fault(near: _End, far: _End) -> bool:
    """The two stations may letter their phases differently, so only their number must agree."""
    counts = {len(end.cycles.faulted.rstrip("G")) for end in (near, far)}
    shared = set(near.cycles.faulted) & set(far.cycles.faulted) - {"G"}
    return len(counts - {0}) < 2 or bool(shared)


@dataclass(frozen=True)
class _Pair:
    """Both ends, in the windows in which the fault has its full current."""

    model: _Model
    near: _End
    far: _End
    turn: complex | None
    """It brings the far end to the near end's clock. Without it, only sizes can be compared."""

    @classmethod
    def by_sizes(cls, line: Line, near: _End, far: _End) -> "_Pair":
        return cls(_Model.of(line, line.b1 or 0), near, far, None)

    @classmethod
    def in_step(cls, line: Line, near: _End, far: _End) -> "_Pair | None":
        """Before the fault, both ends must agree on the voltage at mid-line. None if they cannot."""
        letters = [set(end.cycles.faulted) - {"G"} for end in (near, far)]
        is_lettered_alike = letters[0] <= letters[1] or letters[1] <= letters[0]
        is_lettered_alike &= near.cycles.phases == far.cycles.phases or len(letters[0]) == 3
        if not (near.cycles.before and far.cycles.before and is_lettered_alike):
            return None
        # An overhead line's capacitance follows from its reactance, since waves travel at a known speed.
        natural = (math.tau * near.cycles.frequency * line.length_km / WAVE_KM_PER_SECOND) ** 2 / line.z1.imag
        model = _Model.of(line, line.b1 or natural)
        volts = abs(np.array([model.volts_at(0.5, end.before).item(POSITIVE) for end in (near, far)]))
        is_live = volts[0] > near.phase_volts / 2
        if not (is_live and np.ptp(volts) < MAX_VOLTAGE_MISMATCH * volts[0]):
            return None
        charging = sum(model.admittance_at_middle(end.before) for end in (near, far)).imag
        model = model._replace(reactor=float(np.clip(-charging, 0, model.siemens[POSITIVE])) / 2)
        own, other = (model.volts_at(0.5, end.before).item(POSITIVE) for end in (near, far))
        # Sizes that differ are as likely the fault of the line's data as of a transformer, so half is mended.
        return cls(model, near, far, own / other / math.sqrt(abs(own / other)))

    @property
    def has_load_from_both_ends(self) -> bool:
        """That shows a reversed current transformer, or the recordings of two lines."""
        own, other = (self.model.admittance_at_middle(end.before).real for end in (self.near, self.far))
        load = abs(own + other) * self.near.phase_volts
        is_telling = load > MIN_TELLING_LOAD * abs(self.near.changes.slopes).max()
        return bool(is_telling and own * other > 0)

    @cached_property
    def changes(self) -> tuple[_Sequences, _Sequences]:
        """Windows are paired by their time from the onset. If none can be, they are paired in turn."""
        ends = self.near, self.far
        times = [end.cycles.skipped + np.arange(len(end.sizes)) for end in ends]
        _, own, other = np.intersect1d(times[0], times[1], return_indices=True)
        if not len(own):
            own = other = np.arange(min(map(len, times)))
        sizes = self.near.sizes[own] + self.far.sizes[other]
        is_full = sizes >= MIN_CURRENT_SHARE * sizes.max()
        near = self.near.changes.windows(own[is_full])
        far = self.far.changes.windows(other[is_full])
        return near, far.times(self.turn or 1)

    @property
    def is_internal(self) -> bool | None:
        """What enters a healthy line leaves it. What enters a faulted one from both ends adds up."""
        own, other = (self.model.amps_at(0.5, one)[:FIRST_WINDOWS, POSITIVE:] for one in self.changes)
        share = np.linalg.norm(own + other) / (np.linalg.norm(own) + np.linalg.norm(other))
        return None if MAX_THROUGH_SHARE <= share <= MIN_INTERNAL_SHARE else bool(share > MIN_INTERNAL_SHARE)

    @property
    def _may_be_open(self) -> bool:
        """The voltage at an open end may be the bus's, which tells nothing of the line."""
        own, other = (max(end.sizes.max(), abs(end.before.amps).max()) for end in (self.near, self.far))
        return bool(min(own, other) < MIN_CLOSED_SHARE * max(own, other))

    def _misfit(self, shares: Floats) -> np.ndarray:
        """The zero sequence is left out, since its impedance is the least sure."""
        own, other = map(self.model.volts_at, (shares, 1 - shares), self.changes)
        return (own - other)[:, POSITIVE:] if self.turn else (abs(own) - abs(other))[:, NEGATIVE:]

    def location(self, line: Line) -> Location | None:
        """Both ends must give the same change of voltage at the fault, whatever its resistance."""
        if self._may_be_open:
            return None
        shares = np.full(len(self.changes[0].volts), 0.5)
        for _ in range(NEWTON_STEPS):
            here = self._misfit(shares)
            slope = (self._misfit(shares + SLOPE_STEP) - here) / SLOPE_STEP
            steepness = np.linalg.norm(slope, axis=1)
            shares = (shares - (here * slope.conj()).real.sum(axis=1) / steepness**2).clip(*SEARCHED_SHARES)
        sizes = np.array([np.linalg.norm(one.slopes, axis=1) for one in self.changes])
        chosen = _settled(shares, sizes)
        growth = np.ptp(sizes[:, chosen], axis=1) / sizes[:, chosen].max(axis=1)
        doubt = math.hypot(
            BASE_ERROR,
            (np.linalg.norm(self._misfit(shares), axis=1) / steepness)[chosen].mean(),
            np.ptp(shares[chosen]) / 2,
            UNSTEADY_ERROR * growth.max(),
            ONE_CYCLE_ERROR / self.near.cycles.cycles,
            VOLTAGE_ERROR_PU * self.near.phase_volts / steepness[chosen].mean(),
        )
        share = float(shares[chosen].mean())
        return _placed(line, share, doubt, "two ends") if doubt < MAX_TWO_END_DOUBT else None


def _settled(shares: Floats, sizes: Floats) -> slice:
    """The first windows after an arc has burnt in, and current transformers have come out of saturation.

    `sizes` are (2, windows), with the current of each end.
    """
    for first in range(len(shares) - SETTLED_WINDOWS + 1):
        run = slice(first, first + SETTLED_WINDOWS)
        is_steady = (np.ptp(sizes[:, run], axis=1) < MAX_SETTLED_CHANGE * sizes[:, run].max(axis=1)).all()
        if is_steady and np.ptp(shares[run]) < MAX_SETTLED_SPREAD:
            return run
    return slice(FIRST_WINDOWS)
