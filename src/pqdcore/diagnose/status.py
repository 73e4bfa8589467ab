"""What the recorder itself noted around an incident: its status changes, its trigger and the relay's time."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, pairwise

from pqdcore.incident import Incident
from pqdcore.recording import Recording

BEFORE_SECONDS = 0.2  # A close command leads the breaker's contacts by up to about ten cycles.
AFTER_SECONDS = 5.0  # This takes in a delayed trip, and the dead time of a usual first reclosure.
MAX_CHANGES = 1000  # A relay's own bits give a few hundred for a fault. More is a contact that chatters.

TRIP_NAME = re.compile(
    r"(?<![a-z])(?:trip|operate|op$|(?:trp|trl[123]|tr3p|3pt|tp[abc]|aus|disp|disparo)(?![a-z]))|trip(?![a-z])"
    r"|command open|open command|d[ée]clench|ausl[öo]s|откл(?:ючение|\b)|跳|保护动作"
)
# These signals are about tripping, but are no command to this breaker.
NO_COMMAND_NAME = re.compile(
    r"block|blk|blq|bloq|fail|superv|circuit|coil|ready|force|led\b|(?<![a-z])(?:rx|tx)|rxtr|闭锁|跳位"
)


def with_status(incidents: Sequence[Incident], recording: Recording) -> list[Incident]:
    """`incidents` are by start. No change goes to two of them."""
    if not incidents:
        return []
    borders = [
        max(later.start - BEFORE_SECONDS, min(earlier.end, later.start))
        for earlier, later in pairwise(incidents)
    ]
    noted = []
    for incident, (earliest, latest) in zip(incidents, pairwise([0.0, *borders, math.inf]), strict=True):
        start = max(incident.start - BEFORE_SECONDS, earliest)
        stop = min(incident.end + AFTER_SECONDS, latest)
        changes = tuple(islice(recording.status_between(start, stop), MAX_CHANGES))
        # A writer that has no trigger time repeats that of the first sample.
        trigger = recording.trigger if recording.trigger and start <= recording.trigger < stop else None
        if changes or trigger:
            incident = _with_relay_time(replace(incident, status=changes, trigger=trigger))
        noted.append(incident)
    return noted


def _with_relay_time(incident: Incident) -> Incident:
    """Part the clearing time into the relay's and the breaker's, at the first trip command."""
    fault = incident.fault
    if not fault or fault.onset is None:
        return incident
    for change in incident.status:
        name = change.name.lower()
        relay_time = change.start - fault.onset
        if change.state and 0 <= relay_time < fault.duration and _is_trip_command(name):
            breaker_time = fault.duration - relay_time if fault.sequence else None
            fault = replace(fault, relay_time=relay_time, breaker_time=breaker_time)
            return replace(
                incident, fault=fault, evidence=f"{incident.evidence}; the trip command is {change.name}"
            )
    return incident


def _is_trip_command(name: str) -> bool:
    return bool(TRIP_NAME.search(name)) and not NO_COMMAND_NAME.search(name)
