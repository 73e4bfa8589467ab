"""The summary, and the lists of events, recordings and refusals."""

from collections import Counter
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from pqdcore.errors import Refusal
from pqdcore.event import Event
from pqdcore.report import loads, wording
from pqdcore.report.page.markup import note, swatch, tag
from pqdcore.report.page.table import Cell, number, sortable
from pqdcore.report.result import ReportData

ITIC = {True: "inside", False: "outside", None: ""}


def summary(
    reports: list[ReportData],
    refused: Sequence[Refusal],
    colours: dict[str, str],
    incidents: int,
    outside: int,
) -> Element:
    """`outside` is how often a load saw a voltage outside the ITIC curve."""
    events = [event for report in reports for event in report.events]
    figures = {
        "Recordings": f"{len(reports):,}",
        "Time recorded": wording.length(sum(report.duration for report in reports)),
        "Incidents": f"{incidents:,}",
        "Events": f"{len(events):,}",
        "Outside ITIC": f"{outside:,}",
        "Gaps in the data": f"{sum(len(report.gaps) for report in reports):,}",
        "Refused": f"{len(refused):,}",
    }
    tiles = tag("dl", *(tag("div", tag("dt", name), tag("dd", text)) for name, text in figures.items()))
    counts, kinds = Counter(event.kind for event in events), tag("table", id="kinds")
    for kind, colour in colours.items():
        bar = tag("rect", width=max(500 * counts[kind] / max(counts.values()), 1), height=1, fill=colour)
        drawn = tag("svg", bar, viewBox="0 0 500 1", preserveAspectRatio="none", class_="bar")
        name = tag("th", swatch(colour), kind, scope="row")
        kinds.append(tag("tr", name, tag("td", f"{counts[kind]:,}", class_="number"), tag("td", drawn)))
    found = (
        kinds if events else tag("p", "No events were found." if reports else "No recording was analysed.")
    )
    return tag("section", tag("h2", "Summary"), tiles, found, *_limits(reports), id="summary")


def _limits(reports: list[ReportData]) -> list[Element]:
    """What a reader must know before taking the counts at face value."""
    if len(reports) == 1:
        return [note(line) for line in wording.assumptions(reports[0])]
    bases = {
        "Frequency": [f"{report.frequency:g} Hz ({report.frequency_source})" for report in reports],
        "Nominal voltage": [
            source
            for report in reports
            for source in {phases.nominal_source: 0 for phases in report.circuits}
        ],
        "Not assessed (sample rate too low, or record too short)": [
            kind for report in reports for kind in report.not_assessed
        ],
    }
    tallies = {
        title: "; ".join(f"{text} in {n:,} of {len(reports):,}" for text, n in Counter(found).most_common())
        for title, found in bases.items()
    }
    return [note(f"{title}: {tally}.") for title, tally in tallies.items() if tally]


def events(reports: list[ReportData], folder: str) -> Element | None:
    """The table of the `reports`' events, if there are any. Names omit `folder`."""
    found = [
        (report.source.removeprefix(folder), event, _itic(event, judged))
        for report in reports
        for event, judged in zip(report.events, loads.judged_at_load(report).events, strict=True)
    ]
    if not found:
        return None
    columns = {
        "Recording": "name", "Time": "time", "Start (s)": "number", "Duration": "number", "Kind": "",
        "Size": "number wraps", "Channels": "name", "Category": "", "ITIC": "",
    }  # fmt: skip
    rows: list[list[Cell]] = [
        [
            name,
            event.time.isoformat(" ", "milliseconds") if event.time else "",
            (round(event.start, 4), f"{event.start:.4f}"),
            (round(event.duration, 6), ">" * event.truncated + wording.seconds(event.duration)),
            wording.kind(event),
            (round(event.magnitude, 3), wording.size(event)),
            ", ".join(event.channels),
            event.category,
            verdict,
        ]
        for name, event, verdict in found
    ]
    if not any(event.time for _, event, _ in found):
        del columns["Time"]
        rows = [[row[0], *row[2:]] for row in rows]
    text = (
        "The size of a sag, swell or interruption is its worst one-cycle RMS. Categories follow IEEE 1159. "
        'A duration marked > was cut short by the record. "Inside at a load" is outside the ITIC curve '
        "on a phase, but not between lines."
    )
    return tag(
        "section", tag("h2", "Events"), note(text), sortable("event-table", columns, rows), id="events"
    )


def _itic(recorded: Event, judged: Event) -> str:
    verdict = ITIC[judged.inside_itic] + " at a load" * (judged.inside_itic != recorded.inside_itic)
    return verdict + " so far" * bool(judged.inside_itic and judged.truncated)


def rapid_changes(reports: list[ReportData], folder: str) -> Element | None:
    """The table of the `reports`' rapid voltage changes, if they were measured. Names omit `folder`."""
    found = [(report.source.removeprefix(folder), one) for report in reports for one in report.rapid_changes]
    if not any(report.summaries for report in reports) and not found:
        return None
    columns = {
        "Recording": "name", "Time": "time", "Start (s)": "number", "Duration": "number", "Direction": "",
        "ΔUmax": "number", "ΔUss": "number", "Channels": "name",
    }  # fmt: skip
    rows: list[list[Cell]] = [
        [
            name,
            change.time.isoformat(" ", "milliseconds") if change.time else "",
            (change.start, f"{change.start:.3f}"),
            (change.duration, wording.seconds(change.duration)),
            "up" if change.rising else "down",
            *((size, f"{100 * size:.1f} %") for size in (change.magnitude, change.steady_change)),
            ", ".join(change.channels),
        ]
        for name, change in found
    ]
    if not any(change.time for _, change in found):
        del columns["Time"]
        rows = [[row[0], *row[2:]] for row in rows]
    text = (
        "Quick changes between two steady voltages that are no sag or swell. ΔUmax is the furthest that a "
        "phase moved, and ΔUss is the step that remained. Both are in percent of the nominal."
    )
    table = sortable("change-table", columns, rows) if rows else tag("p", "None were found.")
    return tag("section", tag("h2", "Rapid voltage changes"), note(text), table, id="changes")


def recordings(reports: list[ReportData], folder: str) -> Element | None:
    """A row for each of the `reports`, with what was assumed. Names omit `folder`."""
    if not reports:
        return None
    columns = {
        "Recording": "name", "Station": "name", "From": "time", "Length": "number", "Samples/s": "number",
        "Events": "number", "Gaps": "number", "What was assumed": "prose",
    }  # fmt: skip
    rows: list[list[Cell]] = [
        [
            report.source.removeprefix(folder),
            report.station,
            report.start_time.isoformat(" ", "seconds") if report.start_time else "",
            (report.duration, wording.length(report.duration)),
            (report.fs, f"{report.fs:,.6g}"),
            number(len(report.events)),
            number(len(report.gaps)),
            " · ".join(wording.assumptions(report)[1:]),
        ]
        for report in reports
    ]
    return tag(
        "section", tag("h2", "Recordings"), sortable("recording-table", columns, rows), id="recordings"
    )


def refusals(refused: Sequence[Refusal], folder: str) -> Element | None:
    """The table of the files `refused`, if there are any. Names omit `folder`."""
    if not refused:
        return None
    rows = [[refusal.source.removeprefix(folder), refusal.reason] for refusal in refused]
    table = sortable("refusal-table", {"File": "name", "Reason": "prose"}, rows)
    text = "These could not be analysed, and count nowhere else on this page."
    return tag("section", tag("h2", "Refused"), note(text), table, id="refused")
