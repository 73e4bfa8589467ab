"""The facts of reports and incidents as short phrases, which the terminal and the page share."""

import re
import unicodedata

from pqdcore.detect.criteria import TRANSIENTS
from pqdcore.event import RMS_KINDS, Event, time_after
from pqdcore.incident import Fault, Incident
from pqdcore.recording import StatusChange
from pqdcore.report import wording
from pqdcore.report.result import ReportData

MOST_LISTED = 6
LONG_SECONDS = 120  # Nobody counts more in seconds.


def printable(text: str) -> str:
    """The text with control codes and direction overrides spelt out, so that it cannot steer a display."""
    hidden = ("Cc", "Cf", "Cs", "Zl", "Zp")
    return "".join(ascii(char)[1:-1] if unicodedata.category(char) in hidden else char for char in text)


def seconds(duration: float) -> str:
    """A `duration` in seconds as text, in milliseconds if it is under one."""
    return f"{1000 * duration:.3g} ms" if duration < 0.9995 else f"{duration:.2f} s"


def size(event: Event) -> str:
    """The magnitude of an `event` as text, with its unit."""
    if event.kind in RMS_KINDS:
        return ">" * ("clipped" in event.details) + f"{event.magnitude:.3f} pu"
    if event.kind == "harmonics" and event.details:
        tone = f"{100 * event.details['interharmonic']:.1f} % at {event.details['frequency']:.0f} Hz"
        return f"THD {100 * event.magnitude:.1f} %, with {tone}"
    if event.kind == "harmonics":
        return f"THD {100 * event.magnitude:.1f} %"
    if event.kind == "flicker" and event.details:
        return f"±{100 * event.magnitude:.1f} % at {event.details['rate']:.1f} Hz"
    if event.kind == "oscillatory_transient" and event.details:
        return f"{event.magnitude:.2f} pu at {event.details['frequency']:.0f} Hz"
    return f"{event.magnitude:.2f} pu"


def kind(event: Event) -> str:
    """The kind of an `event`, with the kind whose side effect it is."""
    return f"{event.kind} (from {event.explained_by})" if event.explained_by else event.kind


def assumptions(report: ReportData) -> list[str]:
    """What was analysed, on which basis, and what was not."""
    began = f", from {report.start_time.isoformat(' ')}" if report.start_time else ""
    station = f"{report.station}: " if report.station else ""
    lines = [
        f"{station}{length(report.duration)} at {report.fs:.6g} samples/s{began}",
        f"Frequency: {report.frequency:g} Hz ({report.frequency_source})",
    ]
    for phases in report.circuits:
        levels = " / ".join(dict.fromkeys(map(_volts, phases.nominal)))
        levels = f"{levels} {phases.unit}".strip()
        lines.append(f"{', '.join(phases.channels)}: 1 pu = {levels} RMS ({phases.nominal_source})")
    for reason in dict.fromkeys(report.left_out.values()):
        names = [name for name, why in report.left_out.items() if why == reason]
        lines.append(f"Left out ({reason}): {listed(names)}")
    if report.not_assessed:
        lines.append(
            f"Not assessed (sample rate too low, or record too short): {', '.join(report.not_assessed)}"
        )
    return lines + readings(report) + warnings(report)


def _volts(rms: float) -> str:
    return f"{rms:.0f}" if rms >= 1000 else f"{rms:.4g}"


def readings(report: ReportData) -> list[str]:
    """The RMS and THD of each voltage in a record that is too short for a measuring interval."""
    units = {name: phases.unit for phases in report.circuits for name in phases.channels}
    return [
        f"{one.channel}: RMS {_volts(one.rms)} {units[one.channel]}".strip()
        + ("" if one.thd is None else f", THD {100 * one.thd:.1f} %")
        for one in report.readings
    ]


def warnings(report: ReportData) -> list[str]:
    """What is missing from the recording, and what was repaired or assumed."""
    lines = []
    if report.gaps:
        gaps = dict.fromkeys(f"{length(gap.duration)} at {moment(report, gap.start)}" for gap in report.gaps)
        lines.append(f"Missing data: {listed(list(gaps))}")
    return lines + [f"Note: {note}" for note in report.notes]


def moment(report: ReportData, start: float) -> str:
    """Seconds from the first sample; or, late in a long record, the clock time if the `report` has one."""
    if report.start_time and start >= LONG_SECONDS:
        return f"{time_after(report.start_time, start):%Y-%m-%d %H:%M:%S}"
    return f"{start:.3f} s"


def listed(names: list[str]) -> str:
    """The first `names`, and a count of the rest."""
    return ", ".join(names[:MOST_LISTED]) + (
        f" and {len(names) - MOST_LISTED} more" if len(names) > MOST_LISTED else ""
    )


def length(duration: float) -> str:
    """A `duration` that may be long, in the unit that suits it."""
    if duration < LONG_SECONDS:
        return seconds(duration)
    return f"{duration / 60:.1f} min" if duration < 7200 else f"{duration / 3600:,.1f} h"


# The normal band of IEEE 1159. A load whose voltage stays in it has seen no sag and no swell.
LOWEST_NORMAL_PU = 0.9
HIGHEST_NORMAL_PU = 1.1
MOST_SIGNALS = 3  # With the trigger, they fill about one line.
# How relays name trips and breakers: 52 is the breaker's ANSI number, and the last two are Chinese.
SWITCHING = re.compile(r"trip|trp|(?<!\d)52|breaker|bkr|(?<![a-z])cb|clos|open|\u8df3|\u5408", re.IGNORECASE)


def headline(incident: Incident) -> str:
    """Such as "fault CAG, downstream; 0.55 pu for 58 ms, then tripped; outside SEMI F47".

    A fault has its own depth and duration. Any other cause has what a load saw.
    """
    name = " ".join(filter(None, [cause(incident), incident.phases]))
    parts = [", ".join(filter(None, [name, incident.direction]))]
    if incident.fault:
        parts.append(_level(incident.fault.depth, incident) + _sequel(incident.fault))
        if incident.fault.earth and _stayed_normal(incident):
            parts.append("line voltages normal")
    else:
        parts.append(_seen_by_load(incident))
    if not incident.exposure.inside_semi_f47:
        parts.append("outside SEMI F47")
    return "; ".join(parts)


def cause(incident: Incident) -> str:
    """The cause of an `incident`, in words."""
    return "unknown cause" if incident.cause == "unknown" else incident.cause.replace("_", " ")


def incident_duration(incident: Incident) -> float:
    """Of the fault, or else of the sags, swells and interruptions. The `incident` also spans their edges."""
    if incident.fault:
        return incident.fault.duration
    events = [event for event in incident.events if event.kind in RMS_KINDS]
    return max(one.end for one in events) - min(one.start for one in events) if events else incident.duration


def cut_short(incident: Incident) -> bool:
    """Whether the samples end, or begin, within the fault, or within an `incident` of another cause."""
    if incident.fault and incident.fault.sequence:
        return False
    return any(event.truncated for event in incident.events if event.kind in RMS_KINDS)


def signals(incident: Incident) -> str:
    """Such as "trigger +4 ms, TRIP on +21 ms, 52A off +67 ms". Trips and breakers are preferred."""
    chosen = sorted(incident.status, key=lambda change: not SWITCHING.search(change.name))[:MOST_SIGNALS]
    steps = [(change.start, status_change(change, incident)) for change in chosen]
    if incident.trigger is not None:
        steps.append((incident.trigger, f"trigger {_offset(incident.trigger - incident.start)}"))
    more = len(incident.status) - len(chosen)
    return ", ".join(text for _, text in sorted(steps)) + f" and {more} more" * bool(more)


def status_change(change: StatusChange, incident: Incident) -> str:
    """With its time from the start of the incident."""
    return f"{change.name} {'on' if change.state else 'off'} {_offset(change.start - incident.start)}"


def _offset(seconds: float) -> str:
    return f"{round(1000 * seconds):+} ms" if abs(seconds) < 0.9995 else f"{seconds:+.2f} s"


def _sequel(fault: Fault) -> str:
    followed = ", ".join(step for step in fault.sequence if step != "cleared")
    return f", then {followed}" if followed else ""


def _stayed_normal(incident: Incident) -> bool:
    return incident.exposure.residual >= LOWEST_NORMAL_PU and incident.exposure.highest <= HIGHEST_NORMAL_PU


def _seen_by_load(incident: Incident) -> str:
    if incident.exposure.residual < LOWEST_NORMAL_PU:
        return _level(incident.exposure.residual, incident)
    if incident.exposure.highest > HIGHEST_NORMAL_PU:
        return _level(incident.exposure.highest, incident)
    if transients := [event for event in incident.events if event.kind in TRANSIENTS]:
        return f"transient of {wording.size(max(transients, key=lambda event: event.magnitude))}"
    return "no sag or swell at a load"


def _level(per_unit: float, incident: Incident) -> str:
    seconds = incident_duration(incident)
    lasted = f"{1000 * seconds:.0f} ms" if seconds < 0.9995 else wording.length(seconds)
    return f"{per_unit:.2f} pu for {'over ' * cut_short(incident)}{lasted}"
