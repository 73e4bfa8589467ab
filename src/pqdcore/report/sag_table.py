"""The sag table of EN 50160: counts by residual voltage and duration."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import replace

from pqdcore.event import Event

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


def dips(events: Iterable[Event]) -> list[Event]:
    """One for each time that a circuit of one recording fell below the threshold, until it recovered.

    It has the kind and the magnitudes of its deepest part.
    """
    found: list[Event] = []
    ending: dict[tuple[str, float], int] = {}  # a channel and a time, to the dip that ends there
    for event in sorted(events, key=lambda event: event.start):
        if event.inside_itic is None or event.kind == "swell":
            continue
        earlier = [ending[name, event.start] for name in event.magnitudes if (name, event.start) in ending]
        ending |= {(name, event.end): earlier[0] if earlier else len(found) for name in event.magnitudes}
        if earlier:
            before = found[earlier[0]]
            deepest = min(before, event, key=lambda part: (part.kind != "interruption", part.magnitude))
            lowest = min(before.magnitude, event.magnitude)
            found[earlier[0]] = replace(
                deepest, start=before.start, duration=event.end - before.start, magnitude=lowest
            )
        else:
            found.append(event)
    return found
