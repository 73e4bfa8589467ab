"""A report's facts as short phrases, shared by the terminal and the page."""

import unicodedata

from pqdcore.event import RMS_KINDS, Event, time_after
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
        levels = " / ".join(dict.fromkeys(map(_level, phases.nominal)))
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


def _level(rms: float) -> str:
    return f"{rms:.0f}" if rms >= 1000 else f"{rms:.4g}"


def readings(report: ReportData) -> list[str]:
    """The RMS and THD of each voltage in a record that is too short for a measuring interval."""
    units = {name: phases.unit for phases in report.circuits for name in phases.channels}
    return [
        f"{one.channel}: RMS {_level(one.rms)} {units[one.channel]}".strip()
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
