"""The viewer's frame, and the data from which the page's script draws one incident."""

import cmath
import math
from itertools import accumulate
from typing import Any
from xml.etree.ElementTree import Element

from pqdcore.circuit import Circuit, Connection
from pqdcore.incident import Incident
from pqdcore.report import incident_text
from pqdcore.report.page import samples
from pqdcore.report.page.cases import Case, Sighting, gravest_first
from pqdcore.report.page.markup import data, note, tag
from pqdcore.report.palette import CHANNELS
from pqdcore.report.wording import printable

MOST_CHANGES = 50_000  # of status in a page, the gravest incidents first: about 1 MB
HELP = "Turn the wheel to zoom, drag to move, or hold Shift and drag to choose a stretch. Keys: + - ← → 0."


def parts(found: list[Case]) -> list[Element]:
    """The viewer of the cases `found`, and its data."""
    waveforms = samples.waveforms(found)
    ranked = [one for case in gravest_first(found) for one in case.sightings]
    totals = accumulate(len(one.incident.status) for one in ranked)
    fits = {one: total <= MOST_CHANGES for one, total in zip(ranked, totals, strict=True)}
    views = [[_view(one, waveforms.get(one), fits[one]) for one in case.sightings] for case in found]
    every = sum(map(len, views))
    text = (
        f"To keep the page light, it holds the waveforms of the {len(waveforms):,} most severe of "
        f"{every:,} incident records. The others have their phasors."
    )
    return [*[note(text)] * (len(waveforms) < every), _frame(), data({"colours": CHANNELS, "cases": views})]


def _frame() -> Element:
    def button(name: str, text: str) -> Element:
        return tag("button", text, type="button", name=name)

    controls = tag(
        "div", tag("select", name="recorder", aria_label="Recorder"), tag("span", class_="status"),
        button("all", ""), button("reset", "Reset zoom"), button("earlier", "Previous"),
        button("later", "Next"), button("close", "Close"), class_="controls",
    )  # fmt: skip
    canvas = tag("canvas", tabindex="0", autofocus="", role="img", aria_label=f"Waveforms. {HELP}")
    traces = tag("div", canvas, tag("p", class_="note remark"), tag("p", HELP, class_="note help"))
    return tag(
        "dialog", tag("h3", id="viewer-title"), tag("p", class_="note evidence"), controls,
        tag("div", traces, tag("div", class_="phasors"), class_="drawings"),
        id="viewer", aria_labelledby="viewer-title",
    )  # fmt: skip


def _view(sighting: Sighting, waveform: dict[str, Any] | None, with_status: bool) -> dict[str, Any]:
    incident, report = sighting.incident, sighting.report
    circuit = next(one for one in report.circuits if one.voltages[0].name == incident.channels[0])
    for_page = waveform and waveform | {
        "error": printable(waveform.get("error", "")),
        "units": [printable(unit) for unit in waveform.get("units", [])],
    }
    return {
        "name": printable(" · ".join(filter(None, [report.station, sighting.name]))),
        "headline": incident_text.headline(incident),
        "evidence": printable(incident.evidence),
        "time": incident.time.isoformat(" ", "milliseconds") if incident.time else "",
        "incident": [round(incident.start, 6), round(incident.end, 6)],
        "frequency": report.frequency,
        "span": [round(time, 6) for time in samples.span(sighting)],
        "channels": [printable(name) for name in incident.channels],
        "voltages": len(circuit.voltages),
        "star": _shown_as_star(circuit),
        "phasors": _phasors(incident),
        "status": _status(incident) if with_status or not incident.status else None,
        "trigger": incident.trigger,
        "waveform": for_page,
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
    turn = cmath.rect(1, -cmath.phase(next(iter(known.values()), [1])[0]))
    return {
        when: [(float(f"{abs(one):.4g}"), round(math.degrees(cmath.phase(one * turn)))) for one in phasors]
        for when, phasors in known.items()
    }
