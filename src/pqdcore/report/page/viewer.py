"""The viewer of one incident: its frame, and the data and samples that its scripts draw."""

import base64
import cmath
import math
import zlib
from collections import defaultdict
from itertools import accumulate, pairwise
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from pqdcore.circuit import Circuit, Connection
from pqdcore.errors import PQDError
from pqdcore.incident import Incident
from pqdcore.measure.meter import Floats
from pqdcore.recording import Recording
from pqdcore.report import drawing, wording
from pqdcore.report.drawing import CHANNEL_COLOURS
from pqdcore.report.page.cases import Case, Sighting, gravest_first, grounds
from pqdcore.report.page.markup import data, note, tag
from pqdcore.report.wording import printable

# The viewer's frame, and the data from which viewer.js draws one incident

MOST_STATUS_CHANGES = 50_000  # They take about 1 MB of a page. The gravest incidents get them first.
HELP = "Turn the wheel to zoom, drag to move, or hold Shift and drag to choose a stretch. Keys: + - ← → 0."


def viewer_parts(cases: list[Case]) -> list[Element]:
    """The dialog and its data, after a note of what did not fit in the page."""
    ranked = [one for case in gravest_first(cases) for one in case.sightings]
    waveforms = _waveforms(ranked)
    totals = accumulate(len(one.incident.status) for one in ranked)
    fits = {one: total <= MOST_STATUS_CHANGES for one, total in zip(ranked, totals, strict=True)}
    views = [[_viewer_data(one, waveforms.get(one), fits[one]) for one in case.sightings] for case in cases]
    parts = [_viewer_frame(), data({"colours": CHANNEL_COLOURS, "cases": views})]
    if len(waveforms) < len(ranked):
        text = (
            f"To keep the page light, it holds the waveforms of the {len(waveforms):,} most severe of "
            f"{len(ranked):,} incident records. The others have their phasors."
        )
        parts.insert(0, note(text))
    return parts


def _viewer_frame() -> Element:
    buttons = {"all": "", "reset": "Reset zoom", "earlier": "Previous", "later": "Next", "close": "Close"}
    controls = tag(
        "div",
        tag("select", name="recorder", aria_label="Recorder"),
        tag("span", class_="status"),
        *(tag("button", text, type="button", name=name) for name, text in buttons.items()),
        class_="controls",
    )
    canvas = tag("canvas", tabindex="0", autofocus="", role="img", aria_label=f"Waveforms. {HELP}")
    traces = tag("div", canvas, tag("p", class_="note remark"), tag("p", HELP, class_="note help"))
    return tag(
        "dialog",
        tag("h3", id="viewer-title"),
        tag("p", class_="note evidence"),
        controls,
        tag("div", traces, tag("div", class_="phasors"), class_="drawings"),
        id="viewer",
        aria_labelledby="viewer-title",
    )


def _viewer_data(sighting: Sighting, waveform: dict[str, Any] | None, with_status: bool) -> dict[str, Any]:
    incident = sighting.incident
    report = sighting.report
    circuit = next(one for one in report.circuits if one.voltages[0].name == incident.channels[0])
    if waveform:
        units = [printable(unit) for unit in waveform.get("units", [])]
        waveform = waveform | {"error": printable(waveform.get("error", "")), "units": units}
    return {
        "name": printable(wording.joined(" · ", report.station, sighting.name)),
        "headline": wording.headline(incident),
        "evidence": printable(grounds(incident)),
        "time": wording.clock_time(incident.time),
        "incident": [round(incident.start, 6), round(incident.end, 6)],
        "frequency": report.frequency,
        "span": [round(time, 6) for time in _span(sighting)],
        "channels": [printable(name) for name in incident.channels],
        "voltages": len(circuit.voltages),
        "star": _shown_as_star(circuit),
        "phasors": _phasors(incident),
        "status": _status(incident) if with_status or not incident.status else None,
        "trigger": incident.trigger,
        "waveform": waveform,
    }


def _status(incident: Incident) -> list[tuple[str, bool, list[float]]]:
    """Each channel's name, the state that it first changed to, and the times of its changes."""
    lanes: dict[str, tuple[str, bool, list[float]]] = {}
    for change in incident.status:
        if change.name not in lanes:
            lanes[change.name] = printable(change.name), bool(change.state), []
        lanes[change.name][2].append(round(change.start, 5))
    return list(lanes.values())


def _shown_as_star(circuit: Circuit) -> bool:
    """The phasors of three voltages between lines are those of the equivalent star."""
    return circuit.connection == Connection.DELTA and len(circuit.voltages) == len("ABC")


def _phasors(incident: Incident) -> dict[str, list[tuple[float, int]]]:
    """Sizes, and degrees from the first voltage at the earliest moment that is known."""
    known = {when: incident.phasors[when] for when in ("before", "during") if when in incident.phasors}
    reference = next(iter(known.values()), [1])[0]
    turn = cmath.rect(1, -cmath.phase(reference))
    return {
        when: [(float(f"{abs(one):.4g}"), round(math.degrees(cmath.phase(one * turn)))) for one in phasors]
        for when, phasors in known.items()
    }


# The samples that the page carries for its viewer, within one budget

MOST_VALUES = 4_000_000  # At up to 1.5 bytes each, a page of so many can still be sent by mail.
MOST_WAVEFORMS = 400  # Each may mean that a file is read again.
MOST_POINTS = 12_000  # A channel has so many in one incident, which is nearly 2 s at 128 samples a cycle.
MARGIN_CYCLES = 5  # So many cycles before and after show the undisturbed wave.
EDGE_CYCLES = 15  # So many cycles at each end of a long incident keep their detail. A breaker takes fewer.
LEVELS = 8000  # With so many steps on each side of zero, a load of 1 % of the fault current is still smooth.
MISSING_LEVEL = -LEVELS - 1


def _waveforms(ranked: list[Sighting]) -> dict[Sighting, dict[str, Any]]:
    """For the first that fit in the page: the samples, or else the `error` that kept them out."""
    sizes = np.cumsum([_count_values(one) for one in ranked[:MOST_WAVEFORMS]])
    by_report = defaultdict(list)
    for sighting in ranked[: int(sizes.searchsorted(MOST_VALUES, "right"))]:
        by_report[id(sighting.report)].append(sighting)
    packed: dict[Sighting, dict[str, Any]] = {}
    for sightings in by_report.values():
        try:
            recording = drawing.reopened(sightings[0].report)
            packed |= {one: _waveform(one, recording) for one in sightings}
        except (PQDError, OSError) as error:
            packed |= {one: {"error": str(error)} for one in sightings}
    return packed


def _count_values(sighting: Sighting) -> float:
    start, stop = _span(sighting)
    return min((stop - start) * sighting.report.fs, MOST_POINTS) * len(sighting.incident.channels)


def _span(sighting: Sighting) -> tuple[float, float]:
    """The seconds that the viewer shows: the incident, its status changes and the trigger."""
    incident = sighting.incident
    times = [incident.start, incident.end, *(change.start for change in incident.status)]
    if incident.trigger is not None:
        times.append(incident.trigger)
    margin = MARGIN_CYCLES / sighting.report.frequency
    return max(min(times) - margin, 0), min(max(times) + margin, sighting.report.duration)


def _waveform(sighting: Sighting, recording: Recording) -> dict[str, Any]:
    row_of = {signal.name: signal.row for circuit in sighting.report.circuits for signal in circuit.signals}
    rows = [row_of[name] for name in sighting.incident.channels]
    cuts = _cuts(sighting)
    columns = MOST_POINTS // (2 * (len(cuts) - 1))
    pieces = [drawing.waveform(recording, rows, start, stop, columns) for start, stop in pairwise(cuts)]
    values = np.hstack([piece.values for piece in pieces])
    peaks = np.fmax.reduce(abs(values), axis=1, initial=0)
    steps = np.where(peaks > 0, peaks, 1) / LEVELS
    return {
        "units": [recording.details[row].unit for row in rows],
        "pieces": [_axis(piece.times, recording.fs) for piece in pieces],
        "steps": steps.tolist(),
        "missing": MISSING_LEVEL,
        "packed": _packed(np.nan_to_num(np.rint(values / steps[:, None]), nan=MISSING_LEVEL)),
    }


def _cuts(sighting: Sighting) -> list[float]:
    """A long incident is cut in pieces with equal numbers of points, so that its ends keep their detail."""
    start, stop = _span(sighting)
    cuts = [start]
    if (stop - start) * sighting.report.fs > MOST_POINTS:
        incident = sighting.incident
        cycle = 1 / sighting.report.frequency
        edge = EDGE_CYCLES * cycle
        margin = MARGIN_CYCLES * cycle
        for cut in incident.start - margin, incident.start + edge, incident.end - edge, incident.end + margin:
            if cuts[-1] + margin < cut < stop - margin:
                cuts.append(cut)
    return [*cuts, stop]


def _axis(times: Floats, fs: float) -> dict[str, float | bool]:
    """Evenly spaced points. A thinned piece has a lowest and a highest value at each of its times."""
    thinned = len(times) > 2 and math.isclose(times[0], times[1], rel_tol=0, abs_tol=0.5 / fs)
    step = float(times[2] - times[0]) / 2 if thinned else 1 / fs
    return {"start": float(times[0]), "step": step, "count": len(times), "thinned": thinned}


def _packed(levels: Floats) -> str:
    """The differences as 16-bit integers, low bytes first and then high bytes, which deflates best."""
    differences = np.diff(levels.ravel(), prepend=0).astype("<i2")
    planes = differences.view(np.uint8).reshape(-1, 2).T.tobytes()
    return base64.b64encode(zlib.compress(planes, 3)).decode()
