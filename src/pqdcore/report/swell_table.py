"""The swell table of EN 50160: counts by highest voltage and duration."""

from bisect import bisect_left
from collections.abc import Iterable

from pqdcore.event import Event

# Each row by its lowest voltage, per unit; each column by its longest duration, in seconds.
ROWS = {1.2: "u ≥ 120", 1.1: "120 > u > 110"}
COLUMNS = {0.5: "10 to 500 ms", 5.0: "to 5 s", 60.0: "to 60 s"}
SHORTEST_SECONDS = 0.01  # where the standard's first column begins


def swells(events: Iterable[Event]) -> list[Event]:
    """The swells that were measured. Each already joins the phases of its circuit."""
    return [event for event in events if event.kind == "swell" and event.inside_itic is not None]


def place(event: Event) -> tuple[str, str] | str:
    """The row and column of a swell, or else why it is counted apart."""
    # Rounded as they are printed, as in the sag table.
    highest, duration = round(event.magnitude, 3), round(event.duration, 3)
    if highest < min(ROWS):
        return "Swells below 110 %"
    if duration < SHORTEST_SECONDS:
        return "Swells shorter than 10 ms"
    if duration > max(COLUMNS):
        return "Swells longer than 60 s"
    row = next(name for lowest, name in ROWS.items() if highest >= lowest)
    return row, list(COLUMNS.values())[bisect_left(list(COLUMNS), duration)]
