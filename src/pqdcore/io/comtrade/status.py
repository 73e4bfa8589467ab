"""The changes of the status channels, which are looked for only when they are asked for."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pqdcore.io.axis.grid import RowClock
from pqdcore.io.vectors import Indices
from pqdcore.recording import LazyStatus, StatusChange, distinct_names

Bits = NDArray[np.uint8]
"""(rows, bytes). The first channel is the lowest bit of the first byte, as in the file's 16-bit words."""


class StatusRows(Protocol):
    def states(self, start: int, stop: int) -> Iterator[tuple[Indices, Bits]]:
        """Of rows start..stop, the first and all that differ from the one before, a piece at a time."""

    def loaded(self) -> StatusRows:
        """The same, no longer tied to a file."""


@dataclass(frozen=True, eq=False)
class HeldRows:
    """The first row of a record, and those at which a state changes."""

    rows: Indices
    bits: Bits

    def states(self, start: int, stop: int) -> Iterator[tuple[Indices, Bits]]:
        first, end = self.rows.searchsorted([start + 1, stop])
        yield self.rows[max(first - 1, 0) : end], self.bits[max(first - 1, 0) : end]

    def loaded(self) -> HeldRows:
        return self


@dataclass(frozen=True, eq=False)
class StoredStatus(LazyStatus):
    stored: StatusRows
    declared: tuple[str, ...]
    length: int
    clock: RowClock

    @cached_property
    def names(self) -> tuple[str, ...]:
        return distinct_names(self.declared)

    def between(self, start: float, stop: float) -> Iterator[StatusChange]:
        first, end = (bisect_left(range(self.length), time, key=self.clock.seconds) for time in (start, stop))
        before = None
        for rows, states in self.stored.states(max(first - 1, 0), end):
            for row, bits in zip(rows.tolist(), states, strict=True):
                now = np.unpackbits(bits, count=len(self.names), bitorder="little")
                if before is not None:
                    for channel in np.flatnonzero(now != before).tolist():
                        yield StatusChange(self.names[channel], self.clock.seconds(row), bool(now[channel]))
                before = now

    def loaded(self) -> StoredStatus:
        return replace(self, stored=self.stored.loaded())
