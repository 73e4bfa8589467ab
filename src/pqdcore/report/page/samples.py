"""The samples that the page carries for its viewer, within one budget."""

import base64
import math
import zlib
from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.recording import Recording
from pqdcore.report import traces
from pqdcore.report.page.cases import Case, Sighting, gravest_first

MOST_VALUES = 4_000_000  # in a page. At up to 1.5 bytes each, it can still be sent by mail.
MOST_WAVEFORMS = 400  # Each may mean that a file is read again.
MOST_POINTS = 12_000  # of a channel in one incident: nearly 2 s at 128 samples a cycle
MARGIN_CYCLES = 5  # before and after, to show the undisturbed wave
EDGE_CYCLES = 15  # at each end of a long incident keep their detail; a breaker takes fewer
LEVELS = 8000  # on each side of zero. A load of a hundredth of the fault current is still smooth.
MISSING = -LEVELS - 1


def waveforms(found: list[Case]) -> dict[Sighting, dict[str, Any]]:
    """For those that fit, the gravest first: the samples, or else the `error` that kept them out."""
    by_report = defaultdict(list)
    for sighting in _chosen(found):
        by_report[id(sighting.report)].append(sighting)
    packed: dict[Sighting, dict[str, Any]] = {}
    for sightings in by_report.values():
        try:
            recording = traces.reopened(sightings[0].report)
            packed |= {one: _waveform(one, recording) for one in sightings}
        except (PQDError, OSError) as error:
            packed |= {one: {"error": str(error)} for one in sightings}
    return packed


def _chosen(found: list[Case]) -> list[Sighting]:
    ranked = [one for case in gravest_first(found) for one in case.sightings][:MOST_WAVEFORMS]
    sizes = np.cumsum([_values(one) for one in ranked])
    return ranked[: int(sizes.searchsorted(MOST_VALUES, "right"))]


def _values(sighting: Sighting) -> float:
    start, stop = span(sighting)
    return min((stop - start) * sighting.report.fs, MOST_POINTS) * len(sighting.incident.channels)


def span(sighting: Sighting) -> tuple[float, float]:
    """The seconds that the viewer shows: the incident, its status changes and the trigger."""
    incident, report = sighting.incident, sighting.report
    times = [incident.start, incident.end, *(change.start for change in incident.status)]
    times += [] if incident.trigger is None else [incident.trigger]
    margin = MARGIN_CYCLES / report.frequency
    return max(min(times) - margin, 0), min(max(times) + margin, report.duration)


def _waveform(sighting: Sighting, recording: Recording) -> dict[str, Any]:
    if not set(sighting.incident.channels) <= set(recording.channels):
        raise PQDError(f"{sighting.report.source} has changed; analyse it again")
    rows = [recording.channels.index(name) for name in sighting.incident.channels]
    cuts = _cuts(sighting)
    columns = MOST_POINTS // (2 * (len(cuts) - 1))
    pieces = [traces.waveform(recording, rows, start, stop, columns) for start, stop in pairwise(cuts)]
    values = np.hstack([piece.values for piece in pieces])
    peaks = np.fmax.reduce(abs(values), axis=1, initial=0)
    steps = np.where(peaks > 0, peaks, 1) / LEVELS
    return {
        "units": [recording.details[row].unit for row in rows],
        "pieces": [_axis(piece.times, recording.fs) for piece in pieces],
        "steps": steps.tolist(),
        "missing": MISSING,
        "packed": _packed(np.nan_to_num(np.rint(values / steps[:, None]), nan=MISSING)),
    }


def _cuts(sighting: Sighting) -> list[float]:
    """A long incident is cut in pieces with equal numbers of points, so that its ends keep their detail."""
    (start, stop), incident, cycle = span(sighting), sighting.incident, 1 / sighting.report.frequency
    cuts = [start]
    if (stop - start) * sighting.report.fs > MOST_POINTS:
        edge, margin = EDGE_CYCLES * cycle, MARGIN_CYCLES * cycle
        for cut in incident.start - margin, incident.start + edge, incident.end - edge, incident.end + margin:
            if cuts[-1] + margin < cut < stop - margin:
                cuts.append(cut)
    return [*cuts, stop]


def _axis(times: traces.Floats, fs: float) -> dict[str, float | bool]:
    """Evenly spaced points. A thinned piece has a lowest and a highest value at each of its times."""
    thinned = len(times) > 2 and math.isclose(times[0], times[1], rel_tol=0, abs_tol=0.5 / fs)
    step = float(times[2] - times[0]) / 2 if thinned else 1 / fs
    return {"start": float(times[0]), "step": step, "count": len(times), "thinned": thinned}


def _packed(levels: traces.Floats) -> str:
    """The differences as 16-bit integers, low bytes first and then high bytes, which deflates best."""
    differences = np.diff(levels.ravel(), prepend=0).astype("<i2")
    planes = differences.view(np.uint8).reshape(-1, 2).T.tobytes()
    return base64.b64encode(zlib.compress(planes, 3)).decode()
