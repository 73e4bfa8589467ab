"""Reports, incidents and verdicts as short phrases, which the terminal, the page and the plots share."""

from __future__ import annotations

import re
from collections import Counter
from datetime import datetime
from typing import TYPE_CHECKING

from pqdcore._utils.display import ALMOST_A_SECOND, duration_in_words
from pqdcore.circuit import Bay
from pqdcore.detect.criteria import TRANSIENTS
from pqdcore.diagnose.status import TRIP_NAME
from pqdcore.event import RMS_KINDS, Event, magnitude_in_words, time_after
from pqdcore.incident import Fault, Incident
from pqdcore.line import kilometres
from pqdcore.recording import StatusChange
from pqdcore.report.result import ReportData

if TYPE_CHECKING:
    from pqdcore.standards.assessment import Assessment
    from pqdcore.standards.judging import Check

MOST_LISTED = 6  # So many names fit in about one line.
LONG_SECONDS = 120  # A longer time is easier to read in minutes.
LONG_MINUTES = 120  # A longer time is easier to read in hours.
NOT_ASSESSED = "Not assessed (sample rate too low, or recording too short)"


def joined(separator: str, *parts: str | None) -> str:
    """The parts that are not empty."""
    return separator.join(filter(None, parts))


def listed(names: list[str]) -> str:
    """The first `names`, and a count of the rest."""
    text = ", ".join(names[:MOST_LISTED])
    if len(names) > MOST_LISTED:
        text += f" and {len(names) - MOST_LISTED} more"
    return text


# Times


def length(duration: float) -> str:
    """A `duration` that may be long, in the unit that suits it."""
    if duration < LONG_SECONDS:
        return duration_in_words(duration)
    minutes = duration / 60
    return f"{minutes:.1f} min" if minutes < LONG_MINUTES else f"{duration / 3600:,.1f} h"


def clock_time(time: datetime | None, precision: str = "milliseconds") -> str:
    """The date and the time of day. It is empty where there is no clock."""
    return time.isoformat(" ", precision) if time else ""


def moment(report: ReportData, start: float) -> str:
    """Seconds from the first sample; or, late in a long recording, the clock time if the `report` has one."""
    if report.start_time and start >= LONG_SECONDS:
        return f"{time_after(report.start_time, start):%Y-%m-%d %H:%M:%S}"
    return f"{start:.3f} s"


# Reports


def assumptions(report: ReportData) -> list[str]:
    """What was analysed, on which basis, and what was not."""
    began = f", from {report.start_time.isoformat(' ')}" if report.start_time else ""
    station = f"{report.station}: " if report.station else ""
    lines = [
        f"{station}{length(report.duration)} at {report.fs:.6g} samples/s{began}",
        f"Frequency: {report.frequency:g} Hz ({report.frequency_source})",
    ]
    for circuit in report.circuits:
        levels = " / ".join(dict.fromkeys(map(_rms, circuit.nominal)))
        nominal = joined(" ", levels, circuit.unit)
        lines.append(f"{', '.join(circuit.channels)}: 1 pu = {nominal} RMS ({circuit.nominal_source})")
        if circuit.bays:
            lines.append(f"Their currents: {'; '.join(map(_bay, circuit.bays))}")
    for reason in dict.fromkeys(report.left_out.values()):
        names = [name for name, why in report.left_out.items() if why == reason]
        lines.append(f"Left out ({reason}): {listed(names)}")
    if report.not_assessed:
        lines.append(f"{NOT_ASSESSED}: {', '.join(report.not_assessed)}")
    return lines + readings(report) + warnings(report)


def _bay(bay: Bay) -> str:
    """Its name, and its channels where the name does not list them."""
    channels = ", ".join(bay.channels)
    return channels if bay.name == channels else f"{bay.name} ({channels})"


def readings(report: ReportData) -> list[str]:
    """The RMS and THD of each voltage, in a recording that is too short for a measuring interval."""
    units = {name: circuit.unit for circuit in report.circuits for name in circuit.channels}
    lines = []
    for reading in report.readings:
        line = joined(" ", f"{reading.channel}: RMS {_rms(reading.rms)}", units.get(reading.channel))
        if reading.thd is not None:
            line += f", THD {100 * reading.thd:.1f} %"
        lines.append(line)
    return lines


def warnings(report: ReportData) -> list[str]:
    """What is missing from the recording, and what was repaired or assumed."""
    lines = []
    if report.gaps:
        gaps = dict.fromkeys(f"{length(gap.duration)} at {moment(report, gap.start)}" for gap in report.gaps)
        lines.append(f"Missing data: {listed(list(gaps))}")
    return lines + [f"Note: {note}" for note in report.notes]


def _rms(rms: float) -> str:
    return f"{rms:.0f}" if rms >= 1000 else f"{rms:.4g}"


# Incidents

# This is the normal band of IEEE 1159. A load whose voltage stays in it has seen no sag and no swell.
LOWEST_NORMAL_PU = 0.9
HIGHEST_NORMAL_PU = 1.1
MOST_SIGNALS = 3  # With the trigger, they fill about one line.
# Besides `TRIP_NAME`, these words name trips and breakers. 52 is a breaker's ANSI number. Two are Chinese.
SWITCHING = re.compile(r"trip|trp|(?<!\d)52|breaker|bkr|(?<![a-z])cb|clos|open|\u8df3|\u5408", re.IGNORECASE)


def headline(incident: Incident) -> str:
    """Such as "fault CAG, downstream; 0.55 pu for 58 ms, then tripped; 9.54 kA; 65.3 km from North".

    A fault has its own residual voltage and duration. Any other cause has what a load saw.
    """
    parts = [diagnosis(incident)]
    if incident.cause == "voltage_signal_lost":
        parts.append("the load current flowed on")
    elif incident.fault:
        parts.append(_level(incident.fault.depth, incident) + _sequel(incident.fault))
        if incident.fault.earth and _stayed_normal(incident):
            parts.append("line voltages normal")
        parts += filter(None, [fault_current(incident), distance(incident)])
    else:
        parts.append(_seen_by_load(incident))
    if not incident.exposure.inside_semi_f47:
        parts.append("outside SEMI F47")
    return "; ".join(parts)


def protection(incident: Incident) -> str:
    """What a protection engineer notes of a fault.

    Such as "fault current 3.63 kA in Line 2; cleared in 80 ms (relay 25 ms, breaker 55 ms); pole A opened".
    """
    fault = incident.fault
    if not fault:
        return ""
    parts = []
    if fault.current and len(incident.loads) > 1:
        parts.append(f"fault current {fault_current(incident).removeprefix('current ')} in {incident.bay}")
    shares = {"relay": fault.relay_time, "breaker": fault.breaker_time}
    times = ", ".join(f"{name} {_span(time)}" for name, time in shares.items() if time is not None)
    if fault.poles and fault.onset is not None:
        parts.append(joined(" ", f"cleared in {_span(fault.duration)}", times and f"({times})"))
    elif times:
        parts.append(times)
    if fault.poles == "ABC":
        parts.append("all poles opened")
    elif fault.poles:
        noun = "pole" if len(fault.poles) == 1 else "poles"
        parts.append(f"{noun} {' and '.join(fault.poles)} opened")
    if fault.dead_time:
        parts.append(f"dead time {_span(fault.dead_time)}")
    return "; ".join(parts)


def fault_current(incident: Incident) -> str:
    """Such as "3.63 kA". A figure with no unit needs a word to say what it is."""
    fault = incident.fault
    if not (fault and fault.current):
        return ""
    if fault.current_unit == "A" and fault.current >= 1000:
        return f"{fault.current / 1000:.2f} kA"
    figure = f"{fault.current:.0f}" if fault.current >= 100 else f"{fault.current:.3g}"
    return f"{figure} {fault.current_unit}" if fault.current_unit else f"current {figure}"


def distance(incident: Incident) -> str:
    """Such as "65.3 km from North"."""
    if not (incident.location and incident.line_end):
        return ""
    return f"{kilometres(incident.location.km)} km from {incident.line_end.name}"


def as_seen(incident: Incident) -> str:
    """What one of several recorders saw, as in "downstream, 2.28 kA, tripped, reclosed"."""
    fault = incident.fault
    if not fault:
        return joined(", ", cause(incident), incident.direction, f"{incident.exposure.residual:.2f} pu")
    steps = (step for step in fault.sequence if step != "cleared")
    return joined(", ", incident.direction, fault_current(incident), f"{fault.depth:.2f} pu", *steps)


def minor_switchings(count: int) -> str:
    return f"Minor switchings, not listed: {count:,}. The table of incidents and the JSON hold them."


def diagnosis(incident: Incident) -> str:
    """The cause, the phases and the direction, as in "fault CAG, downstream"."""
    return joined(", ", joined(" ", cause(incident), incident.phases), incident.direction)


def cause(incident: Incident) -> str:
    """The cause of an `incident`, in words."""
    return "unknown cause" if incident.cause == "unknown" else incident.cause.replace("_", " ")


def incident_duration(incident: Incident) -> float:
    """The seconds of the fault, or else of the sags, swells and interruptions, without their edges."""
    if incident.fault:
        return incident.fault.duration
    events = _own_rms_events(incident)
    if not events:
        return incident.exposure.time_below(LOWEST_NORMAL_PU) or incident.duration
    return max(event.end for event in events) - min(event.start for event in events)


def cut_short(incident: Incident) -> bool:
    """Whether the samples end, or begin, within the fault, or within an `incident` of another cause."""
    if incident.fault and incident.fault.sequence:
        return incident.start == 0
    return any(event.truncated for event in _own_rms_events(incident))


def _own_rms_events(incident: Incident) -> list[Event]:
    """The RMS events of the circuit that was diagnosed. Another circuit may stay dead for long."""
    return [one for one in incident.events if one.kind in RMS_KINDS and one.channels[0] in incident.channels]


def signals(incident: Incident) -> str:
    """Such as "trigger +4 ms, TRIP on +21 ms, 52A off +67 ms". Trips and breakers are preferred."""
    chosen = sorted(incident.status, key=lambda change: not _is_switching(change.name))[:MOST_SIGNALS]
    steps = [(change.start, status_change(change, incident)) for change in chosen]
    if incident.trigger is not None:
        steps.append((incident.trigger, f"trigger {_offset(incident.trigger - incident.start)}"))
    text = ", ".join(step for _, step in sorted(steps))
    if len(incident.status) > MOST_SIGNALS:
        text += f" and {len(incident.status) - MOST_SIGNALS} more"
    return text


def _is_switching(name: str) -> bool:
    return bool(SWITCHING.search(name) or TRIP_NAME.search(name.lower()))


def status_change(change: StatusChange, incident: Incident) -> str:
    """A status change, with its time from the start of the incident."""
    return f"{change.name} {'on' if change.state else 'off'} {_offset(change.start - incident.start)}"


def _offset(seconds: float) -> str:
    return f"{round(1000 * seconds):+} ms" if abs(seconds) < ALMOST_A_SECOND else f"{seconds:+.2f} s"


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
    transients = [event for event in incident.events if event.kind in TRANSIENTS]
    if transients:
        return f"transient of {magnitude_in_words(max(transients, key=lambda event: event.magnitude))}"
    return "no sag or swell at a load"


def _span(duration: float) -> str:
    return f"{1000 * duration:.0f} ms" if duration < ALMOST_A_SECOND else length(duration)


def _level(per_unit: float, incident: Incident) -> str:
    lasted = _span(incident_duration(incident))
    if cut_short(incident):
        lasted = f"over {lasted}"
    return f"{per_unit:.2f} pu for {lasted}"


# Verdicts

NO_VALUE = "\N{EN DASH}"
MOST_CHECK_DIGITS = 6  # No instrument resolves more decimals of a percent.
MARGIN_NOTE = (
    "A value is that of the worst channel. The margin is the share of the limit that is left. The coverage "
    "is the share of a week that has valid values."
)
CHECK_NAMES = {
    "frequency": "Frequency deviation",
    "frequency above": "Frequency above nominal",
    "frequency below": "Frequency below nominal",
    "magnitude": "Voltage deviation",
    "magnitude above": "Voltage above nominal",
    "magnitude below": "Voltage below nominal",
}


def verdict_headline(assessment: Assessment) -> str:
    """The standard and its verdict."""
    return f"{assessment.standard} \N{EM DASH} {assessment.verdict}"


def site_verdict(site: Assessment, folder: str = "") -> str:
    """One site, with its channels and its own verdict."""
    channels = ", ".join(site.timelines[0].recorded.channels)
    return f"{site.source.removeprefix(folder)} ({channels}): {site.verdict}"


def verdict_summary(assessment: Assessment) -> str:
    """The tally of an `assessment`, and how long was measured."""
    text = f"Checks: {tally(assessment.checks)}. Measured: {length(assessment.duration)}."
    if assessment.indicative:
        text += " The standard asks for a week, so this is only indicative."
    return text


def tally(checks: list[Check]) -> str:
    """How many of the `checks` failed, were not judged and passed."""
    counts = Counter(check.passed for check in checks)
    words = {False: "failed", None: "not judged", True: "passed"}
    return ", ".join(f"{counts[result]:,} {word}" for result, word in words.items() if counts[result])


def check_name(check: Check) -> str:
    return CHECK_NAMES.get(check.name, check.name[:1].upper() + check.name[1:])


def check_value(check: Check) -> str:
    """The value, with enough digits that one which fails does not read the same as its limit."""
    if check.passed is None:
        return NO_VALUE
    scale, unit = _check_unit(check)
    value = scale * check.value
    digits = 2
    while not check.passed and digits < MOST_CHECK_DIGITS and round(value, digits) <= scale * check.limit:
        digits += 1
    return f"{value:.{digits}f}{unit}"


def check_limit(check: Check) -> str:
    scale, unit = _check_unit(check)
    return f"{scale * check.limit:g}{unit}"


def check_margin(check: Check) -> str:
    if check.passed is None:
        return NO_VALUE
    digits = 1 if abs(check.margin) < 0.1 else 0
    return f"{100 * check.margin:+,.{digits}f} %".replace("-", "\N{MINUS SIGN}")


def check_coverage(check: Check) -> str:
    """It is rounded down, so that too little does not read as enough."""
    if 0 < check.coverage < 0.01:
        return "<1 %"
    return f"{int(100 * check.coverage + 0.05)} %"


def _check_unit(check: Check) -> tuple[int, str]:
    """The factor from its ratios to what is shown, and the unit of that."""
    return (1, "") if check.name == "flicker Plt" else (100, " %")
