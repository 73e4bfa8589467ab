"""Give each incident what the recorder itself noted around it: status changes and the trigger."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, pairwise

from pqdcore.incident import Incident
from pqdcore.recording import Recording

BEFORE_SECONDS = 0.2  # A close command leads the breaker's contacts by up to about ten cycles.
AFTER_SECONDS = 5.0  # takes in a delayed trip, and the dead time of a usual first reclosure
MAX_CHANGES = 1000  # A relay's own bits give a few hundred for a fault. More is a contact that chatters.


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
        start, stop = (
            max(incident.start - BEFORE_SECONDS, earliest),
            min(incident.end + AFTER_SECONDS, latest),
        )
        changes = tuple(islice(recording.status_between(start, stop), MAX_CHANGES))
        # A writer that has no trigger time repeats that of the first sample.
        trigger = recording.trigger if recording.trigger and start <= recording.trigger < stop else None
        noted.append(replace(incident, status=changes, trigger=trigger) if changes or trigger else incident)
    return noted
