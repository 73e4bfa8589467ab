"""The viewer of one incident: its frame, its time axis, and the channels and samples that it draws."""

import base64
import cmath
import math
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, islice, pairwise
from typing import Any, Literal, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from pqdcore._utils.display import printable
from pqdcore.circuit import PHASES, Bay, Circuit, Connection, PhaseOrder, Signal, is_open_delta, sides_of
from pqdcore.diagnose.status import TRIP_NAME
from pqdcore.errors import PQDError
from pqdcore.event import RMS_KINDS
from pqdcore.incident import Incident
from pqdcore.measure.lines import closing_signs, common_gains
from pqdcore.measure.meter import Floats
from pqdcore.measure.sequence import Phasors
from pqdcore.recording import Recording, StatusChange
from pqdcore.report import drawing, wording
from pqdcore.report.groups import SYNCHRONISED_SECONDS, TOLERANCE_SECONDS
from pqdcore.report.page.cases import Case, Sighting, gravest_first
from pqdcore.report.page.markup import data, note, tag
from pqdcore.survey.names import stated_volts

Json = dict[str, Any]


def viewer_parts(cases: list[Case]) -> list[Element]:
    """The dialog and its data, after a note of what did not fit in the page."""
    ranked = [one for case in gravest_first(cases) for one in case.sightings]
    contents = _contents(ranked)
    stored = {"colours": drawing.CHANNEL_COLOURS, "cases": [_case_data(case, contents) for case in cases]}
    parts = [_frame(), data(stored)]
    held = sum(content.has_room for content in contents.values())
    if held < len(ranked):
        text = (
            f"To keep the page light, it holds the waveforms of the {held:,} most severe of "
            f"{len(ranked):,} views of incidents. The others have their phasors."
        )
        parts.insert(0, note(text))
    return parts


# The frame

HELP = (
    "Click to place cursor 1, Shift-click to place cursor 2, or drag either. Turn the wheel to zoom, drag to "
    "move, or Shift-drag to choose a stretch. Keys: 1 and 2 choose a cursor, ← and → move it (with Shift, by "
    "a cycle), + and - zoom, Page Up and Page Down move the view, Home shows the disturbance, and 0 the "
    "whole span."
)


def _frame() -> Element:
    def buttons(**texts: str) -> list[Element]:
        return [tag("button", text, type="button", name=name) for name, text in texts.items()]

    def cursor(number: int) -> Element:
        box = tag("input", type="number", step="any", name=f"cursor{number}")
        return tag("label", f"Cursor {number} ", box, " ms", class_=f"cursor{number}")

    tools = tag(
        "span",
        *buttons(disturbance="Disturbance", whole="Whole span"),
        tag("label", tag("input", type="checkbox", name="waves"), "Waves"),
        tag("label", tag("input", type="checkbox", name="rms"), "RMS"),
        tag("button", "Channels", type="button", name="channels", aria_expanded="false"),
        class_="tools",
    )
    moves = tag("span", *buttons(print="Print", earlier="Previous", later="Next", close="Close"))
    traces = tag(
        "div",
        tag("p", cursor(1), cursor(2), tag("output", name="between"), class_="cursors"),
        tag("canvas", tabindex="0", autofocus="", role="img", aria_label=f"Waveforms. {HELP}"),
        class_="traces",
    )
    return tag(
        "dialog",
        tag("h3", id="viewer-title"),
        tag("div", class_="remarks"),
        tag("div", tools, moves, class_="controls"),
        tag("div", class_="chooser", hidden=""),
        tag("div", traces, tag("div", class_="phasors"), class_="drawings"),
        tag("div", class_="caveats"),
        tag("p", HELP, class_="note help"),
        id="viewer",
        aria_labelledby="viewer-title",
    )


# What the scripts know of each incident


@dataclass
class _Content:
    """What the page has room for, of one recorder's view."""

    status: Sequence[StatusChange] = ()
    has_room: bool = False
    waveform: Json | None = None
    omissions: list[str] = field(default_factory=list)
    """Sentences on what is left out."""


def _case_data(case: Case, contents: dict[Sighting, _Content]) -> Json:
    """The times of the case are on the shared axis. Those of each view count from its first sample."""
    reference = next(filter(_sees_beginning, case.sightings), case.sightings[0])
    alignments = {one: _alignment(one, reference) for one in case.sightings}
    cycle = 1 / reference.report.frequency
    lasted = max(_ended(one.incident) - alignments[one].zero for one in case.sightings)
    own = _ended(reference.incident) - _began(reference.incident)
    shown = min(max(lasted, LEAST_OPENING_CYCLES * cycle), MOST_OPENING_CYCLES * cycle)
    # The cycle that ends at the cursor lies in the middle of the disturbance, or where samples are whole.
    cursor = min(max((own + cycle) / 2, cycle), (EDGE_CYCLES - 1) * cycle)
    return {
        "title": printable(f"No. {case.number}: {wording.headline(case.as_one)}"),
        "remarks": [printable(line) for line in case.remarks if line],
        "origin": _origin(reference),
        "alignment": printable(_alignment_text(alignments, reference)),
        "opening": _rounded([-OPENING_MARGIN_CYCLES * cycle, shown + OPENING_MARGIN_CYCLES * cycle]),
        "cursor": round(cursor, 4),
        "views": [_view_data(one, alignments[one].zero, contents[one]) for one in case.sightings],
    }


def _view_data(sighting: Sighting, zero: float, content: _Content) -> Json:
    incident = sighting.incident
    report = sighting.report
    return {
        "name": printable(_name(sighting)),
        "headline": printable(wording.headline(incident)),
        "time": wording.clock_time(incident.time),
        "frequency": report.frequency,
        "zero": round(zero, 7),
        "disturbance": _rounded([_began(incident), _ended(incident)]),
        "span": _rounded(_span(sighting)),
        "trigger": incident.trigger,
        "status": _status_data(content.status, incident),
        "waveform": content.waveform,
        "diagnosed": None if content.waveform else _diagnosed_phasors(sighting),
        "omissions": content.omissions,
    }


def _name(sighting: Sighting) -> str:
    return wording.joined(" · ", sighting.report.station, sighting.name)


def _rounded(times: Iterable[float]) -> list[float]:
    return [round(time, 6) for time in times]


SHOWN_STATUS = 8  # So many status channels fit on a screen with the waveforms. A relay may change a hundred.


def _status_data(
    changes: Sequence[StatusChange], incident: Incident
) -> list[tuple[str, bool, list[float], bool]]:
    """Each channel's name, its first state, the times of its changes, and whether it is shown at first.

    Those shown are the trips, and then the channels that changed first.
    """
    by_name = defaultdict(list)
    for change in changes:
        by_name[change.name].append(change)
    own = dict.fromkeys(change.name for change in incident.status)
    # A relay has many bits that change together, and one of them tells as much as all.
    distinct: dict[tuple[tuple[float, bool], ...], str] = {}
    for name in sorted(filter(by_name.get, own), key=lambda name: not TRIP_NAME.search(name.lower())):
        distinct.setdefault(tuple((change.start, change.state) for change in by_name[name]), name)
    shown = list(distinct.values())[:SHOWN_STATUS]
    return [
        (printable(name), not series[0].state, [round(change.start, 5) for change in series], name in shown)
        for name, series in by_name.items()
    ]


def _diagnosed_phasors(sighting: Sighting) -> Json:
    """The phasors that stand in for the samples. Angles count from the first voltage's first one."""
    incident = sighting.incident
    circuit = _circuit_of(sighting)
    voltages = len(circuit.voltages)
    labels = [f"V{letter}" for letter in circuit.phases]
    if circuit.connection == Connection.DELTA:
        is_as_star = voltages == len(PHASES)
        labels = [f"{label}, as star" for label in labels] if is_as_star else list(circuit.channels)
    scales = [1.0] * voltages
    unit = ""
    for name in incident.channels[voltages:]:
        bay = next((one for one in circuit.bays if name in one.channels), None)
        labels.append(f"I{bay.phases[bay.channels.index(name)]}" if bay else name)
        scales.append(bay.scale if bay else 1.0)
        unit = bay.scaled_unit if bay else circuit.current_unit
    known = {when: incident.phasors[when] for when in ("before", "during") if when in incident.phasors}
    reference = next(iter(known.values()), [1])[0]
    turn = cmath.rect(1, -cmath.phase(reference))
    moments = {
        when: [_polar(one * scale * turn) for one, scale in zip(phasors, scales, strict=True)]
        for when, phasors in known.items()
    }
    return {
        "labels": [printable(label) for label in labels],
        "voltages": voltages,
        "unit": printable(unit),
        "moments": moments,
    }


def _polar(phasor: complex) -> tuple[float, int]:
    return float(f"{abs(phasor):.4g}"), round(math.degrees(cmath.phase(phasor)))


def _circuit_of(sighting: Sighting) -> Circuit:
    first = sighting.incident.channels[0]
    return next(one for one in sighting.report.circuits if one.voltages[0].name == first)


# The time axis, which all the recorders of an incident share

MARGIN_CYCLES = 5  # The span has so many cycles before and after, which show the undisturbed wave.
OPENING_MARGIN_CYCLES = 3  # The viewer opens with so many cycles on each side of the disturbance.
LEAST_OPENING_CYCLES = 2  # The phasors at the cursor need a whole cycle after even the briefest change.
MOST_OPENING_CYCLES = 60  # With more cycles on the screen, the eye cannot follow one.
SAME_CHANGE_CYCLES = 2  # The breakers at two ends of a line open within about so many cycles.
ZONE_SECONDS = 900  # Time zones differ by multiples of a quarter of an hour.
FAULTED = ("fault", "neutral_shifted")


class _Alignment(NamedTuple):
    zero: float
    """The seconds from a recorder's first sample to the zero of the axis."""
    basis: Literal["beginning", "clock", "end", "nothing"]


ALIGNMENT_TEXTS = {
    "clock": "{} does not show the same beginning, so it is placed by its clock, less any time zone.",
    "end": "{} opens too late to show the beginning, so it is aligned on the end of the fault.",
    "nothing": "{} opens too late to show the beginning, so its place on the axis is unknown.",
}


def _began(incident: Incident) -> float:
    if incident.fault and incident.fault.onset is not None:
        return incident.fault.onset
    return incident.start


def _ended(incident: Incident) -> float:
    """The end of the disturbance itself, without an outage or a steady distortion that followed."""
    if incident.fault:
        return _began(incident) + incident.fault.duration
    if len(incident.states) < 2 or incident.states[-1].condition != "load":
        return incident.end
    own = [event for event in incident.events if set(event.channels) & set(incident.channels)]
    ends = [event.end for event in own if event.kind in RMS_KINDS]
    return min(max(incident.states[-1].start, incident.start, *ends), incident.end)


def _sees_beginning(sighting: Sighting) -> bool:
    incident = sighting.incident
    if incident.fault and incident.fault.onset is not None:
        return True
    return incident.start * sighting.report.frequency >= 1


def _origin(reference: Sighting) -> str:
    """What the zero of the axis is, in words."""
    fault = reference.incident.fault
    if fault and fault.onset is not None:
        return "the fault's onset"
    return "the incident's start" if _sees_beginning(reference) else "the recording's start"


def _span(sighting: Sighting) -> tuple[float, float]:
    """The seconds that the page holds: the incident, its status changes and the trigger."""
    incident = sighting.incident
    times = [incident.start, incident.end, *(change.start for change in incident.status)]
    if incident.trigger is not None:
        times.append(incident.trigger)
    margin = MARGIN_CYCLES / sighting.report.frequency
    return max(min(times) - margin, 0), min(max(times) + margin, sighting.report.duration)


def _alignment(sighting: Sighting, reference: Sighting) -> _Alignment:
    """Place a view by its beginning, its clock or its end: the first way in which most changes coincide."""
    incident = sighting.incident
    began = _began(incident)
    if sighting is reference:
        return _Alignment(began, "beginning")
    ways = []
    by_clock = _zero_by_clock(incident, reference.incident)
    if _sees_beginning(sighting):
        ways.append(_Alignment(began, "beginning"))
        # It may have begun with a later change, such as a reclose onto the fault.
        if by_clock is not None and abs(by_clock - began) > SYNCHRONISED_SECONDS:
            ways.append(_Alignment(by_clock, "clock"))
    else:
        if by_clock is not None:
            ways.append(_Alignment(by_clock, "clock"))
        first = reference.incident.fault
        if incident.fault and incident.fault.sequence and first and first.sequence:
            ways.append(_Alignment(_ended(incident) - first.duration, "end"))
    expected = [(time - _began(reference.incident), into) for time, into in _changes(reference)]
    tolerance = SAME_CHANGE_CYCLES / reference.report.frequency

    def coincidences(way: _Alignment) -> int:
        return sum(
            any(into == own and abs(time - way.zero - at) <= tolerance for at, own in expected)
            for time, into in _changes(sighting)
        )

    return max(ways, key=coincidences, default=_Alignment(began, "nothing"))


def _zero_by_clock(incident: Incident, reference: Incident) -> float | None:
    """None without clocks, or if they put the two views too far apart to be one incident."""
    if incident.time is None or reference.time is None:
        return None
    apart = incident.time.replace(tzinfo=None) - reference.time.replace(tzinfo=None)
    later = math.remainder(apart.total_seconds(), ZONE_SECONDS)
    if not -incident.duration - TOLERANCE_SECONDS <= later <= reference.duration + TOLERANCE_SECONDS:
        return None
    return incident.start - later + _began(reference) - reference.start


def _changes(sighting: Sighting) -> list[tuple[float, bool]]:
    """When the condition changed, and whether it changed into a fault."""
    incident = sighting.incident
    changes = [(_began(incident), bool(incident.fault))] if _sees_beginning(sighting) else []
    settled = _began(incident) + 1 / sighting.report.frequency
    for before, state in pairwise(incident.states):
        if state.condition != before.condition and state.start > settled:
            changes.append((state.start, state.condition in FAULTED))
    return changes


def _alignment_text(alignments: dict[Sighting, _Alignment], reference: Sighting) -> str:
    if len(alignments) == 1:
        return ""
    sentences = [
        ALIGNMENT_TEXTS[way.basis].format(_name(one))
        for one, way in alignments.items()
        if way.basis != "beginning"
    ]
    if len(sentences) < len(alignments) - 1:
        sentences.insert(0, f"The recorders are aligned on {_origin(reference)}, and not by their clocks.")
    return " ".join(sentences)


# The channels, in the sets that share a lane

STAR_FROM_LINES = (np.eye(3) - np.roll(np.eye(3), -1, axis=1)) / 3  # Va is (Vab - Vca) / 3, and so on.
THIRD_TURNS = np.exp(2j * np.pi * np.arange(3) / 3)


@dataclass(frozen=True, eq=False)
class _ChannelSet:
    """A circuit's voltages, a bay's currents, or one channel that was not analysed."""

    kind: Literal["voltage", "current", "other"]
    signals: Sequence[Signal]
    phases: str
    scales: Sequence[float]
    """For each signal, the factor from its samples to `unit`."""
    unit: str
    shown: bool = False
    nominal: float | None = None
    to_phases: Floats | None = None
    """(3, signals): the weights that give the phases A, B and C. None if the signals cannot."""
    backwards: bool = False
    lacks: Literal["", "earth", "phase"] = ""
    """What hides the zero sequence: the voltages are between lines, or one phase has no current."""

    def to_json(self) -> Json:
        return {
            "kind": self.kind,
            "names": [printable(signal.name) for signal in self.signals],
            "skews": [signal.skew for signal in self.signals],
            "phases": self.phases,
            "unit": printable(self.unit),
            "shown": self.shown,
            "nominal": self.nominal,
            "toPhases": None if self.to_phases is None else self.to_phases.round(6).tolist(),
            "backwards": self.backwards,
            "lacks": self.lacks,
        }


def _channel_sets(sighting: Sighting, recording: Recording) -> list[_ChannelSet]:
    """Every analog channel of the file. Those of the diagnosis are first, and shown."""
    used = sighting.incident.channels
    sets = []
    for circuit in sighting.report.circuits:
        voltages = _voltage_set(circuit, sighting, recording)
        sets.append(voltages)
        sets += [replace(_bay_set(bay, circuit, used), backwards=voltages.backwards) for bay in circuit.bays]
    taken = {signal.row for one in sets for signal in one.signals}
    for row, (name, channel) in enumerate(zip(recording.channels, recording.details, strict=True)):
        if row not in taken:
            signal = Signal(name, row, skew=channel.skew)
            sets.append(_ChannelSet("other", [signal], "N", [channel.to_primary], channel.unit))
    sets = [replace(one, shown=any(signal.name in used for signal in one.signals)) for one in sets]
    return sorted(sets, key=lambda one: not one.shown)


def _voltage_set(circuit: Circuit, sighting: Sighting, recording: Recording) -> _ChannelSet:
    gains = common_gains(circuit)
    scales = circuit.to_volts * gains / gains[0]
    first = recording.details[circuit.rows[0]]
    is_in_volts = stated_volts(first) if first.unit else circuit.to_volts != 1
    unit = "V" if is_in_volts else first.unit
    nominal = circuit.nominal[0] * circuit.to_volts
    found = _ChannelSet("voltage", circuit.voltages, circuit.phases, scales.tolist(), unit, nominal=nominal)
    if len(circuit.voltages) < len(PHASES) and not is_open_delta(circuit):
        return found
    is_star = circuit.connection == Connection.STAR
    if is_star and circuit.order != PhaseOrder.UNKNOWN:
        return replace(found, to_phases=np.eye(3), backwards=circuit.order == PhaseOrder.ACB)
    phasors = _healthiest_phasors(circuit, sighting, recording)
    to_phases = np.eye(3) if is_star else STAR_FROM_LINES @ _to_lines(circuit, phasors)
    phases = to_phases @ (scales * phasors)
    backwards = bool(abs(phases @ THIRD_TURNS.conj()) > abs(phases @ THIRD_TURNS))
    return replace(found, to_phases=to_phases, backwards=backwards, lacks="" if is_star else "earth")


def _healthiest_phasors(circuit: Circuit, sighting: Sighting, recording: Recording) -> Phasors:
    """The voltages' RMS phasors in the first or the last cycle of the span, whichever are the higher."""
    period = recording.fs / sighting.report.frequency
    count = min(round(period), recording.source.length)
    turns = np.exp(-2j * np.pi * np.arange(count) / period) * math.sqrt(2) / count
    start, stop = (int(time * recording.fs) for time in _span(sighting))
    firsts = np.clip([start, stop - count], 0, recording.source.length - count).tolist()
    blocks = [recording.source.block(circuit.rows, first, first + count) for first in firsts]
    cycles = [np.where(np.isfinite(block), block, 0).astype(complex) @ turns for block in blocks]
    return max(cycles, key=lambda phasors: abs(phasors).min())


def _to_lines(delta: Circuit, phasors: Phasors) -> Floats:
    """(3, voltages): the weights that give AB, BC and CA."""
    signs = closing_signs(delta, phasors[None])[0]
    if not is_open_delta(delta):
        return np.diag(signs)
    weights = np.tile(-signs, (3, 1))
    weights[[side.number for side in sides_of(delta)]] = np.diag(signs)
    return weights


def _bay_set(bay: Bay, circuit: Circuit, used: Sequence[str]) -> _ChannelSet:
    signals = [circuit.signals[column] for column in circuit.columns_of(bay)]
    found = _ChannelSet("current", signals, bay.phases, [bay.scale] * len(signals), bay.scaled_unit)
    # The diagnosis passes over a phase whose input is not wired.
    wired = [name in used for name in bay.channels]
    if not any(wired):
        wired = [True] * len(signals)
    weights = np.array([[letter == own for own in bay.phases] for letter in PHASES], float) * wired
    missing = ~weights.any(axis=1)
    if missing.sum() > 1:
        return found
    weights[missing] = -weights.sum(axis=0)
    return replace(found, to_phases=weights, lacks="phase" if missing.any() else "")


# The samples and the status changes that the page carries, within one budget

MOST_VALUES = 4_000_000  # At up to 1.5 bytes each, a page of so many can still be sent by mail.
MOST_WAVEFORMS = 400  # Each may mean that a file is read again.
MOST_STATUS_CHANGES = 50_000  # They take about 1 MB of a page.
# Status changes are sought this far around the span, as a triggered recording ends by then.
STATUS_REACH_SECONDS = 10
MOST_POINTS = 12_000  # A channel has so many in one incident, which is nearly 2 s at 128 samples a cycle.
EDGE_CYCLES = 15  # So many cycles at each end of a long incident keep their detail. A breaker takes fewer.
LEVELS = 8000  # With so many steps on each side of zero, a load of 1 % of the fault current is still smooth.
MISSING_LEVEL = -LEVELS - 1


@dataclass
class _Spare:
    """What is left of the budget for the channels that no diagnosis used."""

    values: float
    changes: int


def _contents(ranked: list[Sighting]) -> dict[Sighting, _Content]:
    """The channels of the diagnoses are served first, in the order given. The others share what is left."""
    contents = {one: _Content() for one in ranked}
    spare = _Spare(MOST_VALUES, MOST_STATUS_CHANGES)
    for sighting, content in contents.items():
        if len(sighting.incident.status) <= spare.changes:
            content.status = sighting.incident.status
            spare.changes -= len(content.status)
        else:
            content.omissions.append("Its status changes did not fit in the page.")
    sizes = [_count_points(one) * len(one.incident.channels) for one in ranked[:MOST_WAVEFORMS]]
    totals = [total for total in accumulate(sizes) if total <= MOST_VALUES]
    spare.values -= max(totals, default=0)
    by_report = defaultdict(list)
    for sighting in ranked[: len(totals)]:
        contents[sighting].has_room = True
        by_report[id(sighting.report)].append(sighting)
    for sighting in ranked[len(totals) :]:
        contents[sighting].omissions.append("To keep the page light, it holds no waveform of this incident.")
    for sightings in by_report.values():
        try:
            recording = drawing.reopened(sightings[0].report)
            for sighting in sightings:
                _add_samples(contents[sighting], sighting, recording, spare)
                _add_other_status(contents[sighting], sighting, recording, spare)
        except (PQDError, OSError) as error:
            for sighting in sightings:
                contents[sighting].omissions.append(printable(f"The file could not be read again: {error}"))
    return contents


def _count_points(sighting: Sighting) -> float:
    start, stop = _span(sighting)
    return min((stop - start) * sighting.report.fs, MOST_POINTS)


def _add_samples(content: _Content, sighting: Sighting, recording: Recording, spare: _Spare) -> None:
    kept = []
    omitted = 0
    for one in _channel_sets(sighting, recording):
        unused = sum(signal.name not in sighting.incident.channels for signal in one.signals)
        size = unused * _count_points(sighting)
        if one.shown or size <= spare.values:
            kept.append(one)
            spare.values -= size
        else:
            omitted += len(one.signals)
    content.waveform = _waveform(sighting, recording, kept)
    if omitted:
        content.omissions.append(f"Of its other analog channels, {omitted:,} did not fit in the page.")


def _add_other_status(content: _Content, sighting: Sighting, recording: Recording, spare: _Spare) -> None:
    """Add the channels that change only before or after the incident."""
    if len(content.status) < len(sighting.incident.status):
        return
    start, stop = _span(sighting)
    room = len(content.status) + spare.changes
    nearby = recording.status_between(max(start - STATUS_REACH_SECONDS, 0), stop + STATUS_REACH_SECONDS)
    changes = list(islice(nearby, room + 1))
    if len(changes) > room:
        content.omissions.append("Its status changes before and after the incident did not fit in the page.")
    elif len(changes) > len(content.status):
        content.status = changes
        spare.changes = room - len(changes)


def _waveform(sighting: Sighting, recording: Recording, sets: list[_ChannelSet]) -> Json:
    rows = [signal.row for one in sets for signal in one.signals]
    scales = np.concatenate([one.scales for one in sets])
    pieces = []
    blocks = []
    for start, stop, points in _pieces(sighting):
        line = drawing.waveform(recording, rows, start, stop, points // 2)
        pieces.append(_axis(line.times, stop, recording))
        blocks.append(line.values)
    values = np.hstack(blocks)
    peaks = np.fmax.reduce(abs(values), axis=1, initial=0)
    steps = np.where(peaks > 0, peaks, 1) / LEVELS
    return {
        "sets": [one.to_json() for one in sets],
        "fs": recording.fs,
        "pieces": pieces,
        "steps": (steps * scales).tolist(),
        "missing": MISSING_LEVEL,
        "packed": _packed(np.nan_to_num(np.rint(values / steps[:, None]), nan=MISSING_LEVEL)),
    }


def _pieces(sighting: Sighting) -> list[tuple[float, float, int]]:
    """The start, the stop and the most points of each piece. A long incident keeps its detail at its ends."""
    start, stop = _span(sighting)
    fs = sighting.report.fs
    began = _began(sighting.incident)
    cuts = [start]
    if (stop - start) * fs > MOST_POINTS:
        end = sighting.incident.end
        edge = EDGE_CYCLES / sighting.report.frequency
        margin = MARGIN_CYCLES / sighting.report.frequency
        for cut in began - margin, began + edge, end - edge, end + margin:
            if cuts[-1] + margin < cut < stop - margin:
                cuts.append(cut)
    if len(cuts) == 1:
        return [(start, stop, MOST_POINTS)]
    spans = list(pairwise([*cuts, stop]))
    # The piece with the onset takes up to half of the points, and the others share the rest.
    first = next((span for span in spans if began < span[1]), spans[-1])
    own = min(math.ceil((first[1] - first[0]) * fs) + 4, MOST_POINTS // 2)
    shared = (MOST_POINTS - own) // (len(spans) - 1)
    return [(*span, own if span == first else shared) for span in spans]


def _axis(times: Floats, stop: float, recording: Recording) -> Json:
    """Evenly spaced points. A thinned piece has a lowest and a highest value at each of its times."""
    fs = recording.fs
    thinned = len(times) > 2 and math.isclose(times[0], times[1], rel_tol=0, abs_tol=0.5 / fs)
    step = float(times[2] - times[0]) / 2 if thinned else 1 / fs
    last = min(math.ceil(stop * fs), recording.source.length - 1) / fs
    return {"start": float(times[0]), "last": last, "step": step, "count": len(times), "thinned": thinned}


def _packed(levels: Floats) -> str:
    """The differences as 16-bit integers, low bytes first and then high bytes, which deflates best."""
    differences = np.diff(levels.ravel(), prepend=0).astype("<i2")
    planes = differences.view(np.uint8).reshape(-1, 2).T.tobytes()
    return base64.b64encode(zlib.compress(planes, 3)).decode()
