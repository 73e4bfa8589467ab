"""The sag table of EN 50160: counts by residual voltage and duration."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable

from pqdcore.events.event import Event

# Each row by its lowest residual, per unit; each column by its longest duration, in seconds.
ROWS = {0.8: "90 > u ≥ 80", 0.7: "80 > u ≥ 70", 0.4: "70 > u ≥ 40", 0.05: "40 > u ≥ 5", 0.0: "5 > u"}
COLUMNS = {0.2: "10 to 200 ms", 0.5: "to 500 ms", 1.0: "to 1 s", 5.0: "to 5 s", 60.0: "to 60 s"}
HIGHEST, SHORTEST = 0.9, 0.01
DEAD = 0.05  # on every phase: the standard's interruption


def place(event: Event) -> tuple[str, str] | str:
    """The row and column of a sag or interruption, or else why it is counted apart."""
    # Rounded as they are printed, or ten cycles at 49.99 Hz would be over 200 ms.
    residual, duration = round(event.magnitude, 3), round(event.duration, 3)
    if event.kind == "interruption" and round(max(event.magnitudes.values()), 3) < DEAD:
        return "Interruptions, every phase below 5 %"
    if residual > HIGHEST:
        return "Sags with a residual above 90 %"
    if duration < SHORTEST:
        return "Sags shorter than 10 ms"
    if duration > max(COLUMNS):
        return "Sags longer than 60 s"
    row = next(name for lowest, name in ROWS.items() if residual >= lowest)
    return row, list(COLUMNS.values())[bisect_left(list(COLUMNS), duration)]


def count(events: Iterable[Event]) -> Counter[tuple[str, str] | str]:
    """How many measured sags and interruptions have each `place`."""
    return Counter(
        place(event) for event in events if event.inside_itic is not None and event.kind != "swell"
    )
