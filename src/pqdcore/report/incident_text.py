"""An incident in a few words, shared by the terminal and the page."""

import re

from pqdcore.detect.criteria import TRANSIENTS
from pqdcore.event import RMS_KINDS
from pqdcore.incident import Fault, Incident
from pqdcore.recording import StatusChange
from pqdcore.report import wording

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


def duration(incident: Incident) -> float:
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
    seconds = duration(incident)
    lasted = f"{1000 * seconds:.0f} ms" if seconds < 0.9995 else wording.length(seconds)
    return f"{per_unit:.2f} pu for {'over ' * cut_short(incident)}{lasted}"
