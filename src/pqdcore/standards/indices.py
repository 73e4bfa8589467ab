"""Counts of sags and swells: the tables of EN 50160, and the SARFI indices of IEEE 1564."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from pqdcore.event import Event
from pqdcore.incident import Exposure

TableCell = tuple[str, str] | str
"""The titles of a row and a column, or else why an event is counted apart."""

SHORTEST_SECONDS = 0.01  # The first column of both tables begins here.
LONGEST_SECONDS = 60.0  # What lasts longer is an outage or a lasting deviation, and no sag or swell.
HIGHEST_SAG_PU = 0.9
DEAD_PU = 0.05  # With every phase below this, EN 50160 calls it an interruption.
# Levels and durations are rounded as they are printed. Otherwise ten cycles at 49.99 Hz would be over 200 ms.
PRINTED_DIGITS = 3

SARFI_LEVELS_PU = {"SARFI-90": 0.9, "SARFI-70": 0.7, "SARFI-50": 0.5, "SARFI-10": 0.1}
SARFI_NAMES = (*SARFI_LEVELS_PU, "SARFI-ITIC", "SARFI-SEMI")


class VoltageTable:
    """A table that counts events by their voltage and their duration."""

    def __init__(self, kind: str, rows: dict[float, str], columns: dict[float, str]) -> None:
        self.kind = kind
        self.rows = rows
        """Each title by the row's lowest voltage, per unit."""
        self.columns = columns
        """Each title by the column's longest duration, in seconds."""

    def _cell(self, event: Event) -> TableCell:
        """The cell of an event whose voltage lies within the table."""
        duration = round(event.duration, PRINTED_DIGITS)
        if duration < SHORTEST_SECONDS:
            return f"{self.kind.capitalize()}s shorter than 10 ms"
        if duration > LONGEST_SECONDS:
            return f"{self.kind.capitalize()}s longer than 60 s"
        level = round(event.magnitude, PRINTED_DIGITS)
        row = next(title for lowest, title in self.rows.items() if level >= lowest)
        return row, list(self.columns.values())[bisect_left(list(self.columns), duration)]


class SagTable(VoltageTable):
    def dips(self, events: Iterable[Event]) -> list[Event]:
        """One event for each time that a circuit of one recording fell below the threshold and recovered.

        It has the kind and the magnitudes of its deepest part.
        """
        found: list[Event] = []
        # For a channel and a time, this holds the index of the sag that ends there.
        ending: dict[tuple[str, float], int] = {}
        for event in sorted(events, key=lambda event: event.start):
            if event.inside_itic is None or event.kind == "swell":
                continue
            earlier = [
                ending[name, event.start] for name in event.magnitudes if (name, event.start) in ending
            ]
            if earlier:
                index = earlier[0]
                found[index] = _prolonged(found[index], event)
            else:
                index = len(found)
                found.append(event)
            ending |= {(name, event.end): index for name in event.magnitudes}
        return found

    def place(self, event: Event) -> TableCell:
        """The row and column of a sag or interruption, or else why it is counted apart."""
        if event.kind == "interruption" and round(max(event.magnitudes.values()), PRINTED_DIGITS) < DEAD_PU:
            return "Interruptions, every phase below 5 %"
        if round(event.magnitude, PRINTED_DIGITS) > HIGHEST_SAG_PU:
            return "Sags with a residual above 90 %"
        return self._cell(event)


class SwellTable(VoltageTable):
    def swells(self, events: Iterable[Event]) -> list[Event]:
        """The swells that were measured. Each already joins the phases of its circuit."""
        return [event for event in events if event.kind == "swell" and event.inside_itic is not None]

    def place(self, event: Event) -> TableCell:
        """The row and column of a swell, or else why it is counted apart."""
        if round(event.magnitude, PRINTED_DIGITS) < min(self.rows):
            return "Swells below 110 %"
        return self._cell(event)


sag_table = SagTable(
    "sag",
    rows={0.8: "90 > u ≥ 80", 0.7: "80 > u ≥ 70", 0.4: "70 > u ≥ 40", 0.05: "40 > u ≥ 5", 0.0: "5 > u"},
    columns={0.2: "10 to 200 ms", 0.5: "to 500 ms", 1.0: "to 1 s", 5.0: "to 5 s", LONGEST_SECONDS: "to 60 s"},
)
swell_table = SwellTable(
    "swell",
    rows={1.2: "u ≥ 120", 1.1: "120 > u > 110"},
    columns={0.5: "10 to 500 ms", 5.0: "to 5 s", LONGEST_SECONDS: "to 60 s"},
)


def _prolonged(sag: Event, sequel: Event) -> Event:
    """A sag with the event that follows it at once."""
    deepest = min(sag, sequel, key=lambda part: (part.kind != "interruption", part.magnitude))
    lowest = min(sag.magnitude, sequel.magnitude)
    return replace(deepest, start=sag.start, duration=sequel.end - sag.start, magnitude=lowest)


def sarfi_indices(exposure: Exposure) -> set[str]:
    """The indices that one incident counts in."""
    below = {name: exposure.time_below(level) for name, level in SARFI_LEVELS_PU.items()}
    names = {name for name, seconds in below.items() if 0 < seconds <= LONGEST_SECONDS}
    if names or not any(below.values()):
        curves = {"SARFI-ITIC": exposure.inside_itic, "SARFI-SEMI": exposure.inside_semi_f47}
        names |= {name for name, inside in curves.items() if not inside}
    return names


def count_sarfi(incidents: Iterable[tuple[float, Exposure]], within: float) -> Counter[str]:
    """The indices of one site, from the start of each incident in seconds, and what a load saw of it.

    An incident that begins `within` so many seconds of a counted one counts with it.
    """
    counts: Counter[str] = Counter()
    opened = -math.inf
    counted: set[str] = set()
    for start, exposure in sorted(incidents, key=lambda incident: incident[0]):
        names = sarfi_indices(exposure)
        if names and start - opened > within:
            opened = start
            counted = set()
        counts.update(names - counted)
        counted |= names
    return counts
