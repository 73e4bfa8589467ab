"""Consecutive files of one recorder as one `Recording`, of which only one file is open at a time."""

import math
import os
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore import io
from pqdcore.errors import PQDError, some
from pqdcore.event import clock_seconds, time_after
from pqdcore.io.folders import Stamp, stamp
from pqdcore.recording import SYSTEMS, LazyStatus, Recording, Source, StatusChange

MAX_JITTER_CYCLES = 1  # IEC 61000-4-30 asks no more of a recorder's clock.
COMPARED_VALUES = 1 << 18  # So many values of an overlap are compared at a time.
ALIGNING_SAMPLES = 64  # So many show by how much the clocks of two copies differ.
SAME_SAMPLE_SHARE = 1e-3  # Even in 12 bits, two copies of a sample differ by less of the peak than this.
MAX_NAMED_FILES = 3  # A note that lists more would bury the others.


@dataclass
class Opener:
    """Opens files, and keeps only the last, since an open file may hold memory or temporary space."""

    fs: float | None = None
    encoding: str | None = None
    _last: tuple[str, list[Recording]] = field(default=("", []), init=False, repr=False)

    def __call__(self, path: str) -> list[Recording]:
        last = self._last
        if last[0] != path:
            # The old file is let go first, so that two are never held at once.
            self._last = last = ("", [])
            last = path, io.open_recordings(path, fs=self.fs, encoding=self.encoding)
            self._last = last
        return last[1]

    def __reduce__(self) -> tuple[type["Opener"], tuple[float | None, str | None]]:
        return Opener, (self.fs, self.encoding)


@dataclass(frozen=True)
class FileSource:
    """The samples of one recording in a file, which is opened when they are asked for."""

    path: str
    index: int
    length: int
    opener: Opener
    seen: Stamp

    def block(self, rows: Sequence[int], start: int, stop: int) -> NDArray[np.float64]:
        return self.opened().source.block(rows, start, stop)

    def opened(self) -> Recording:
        recordings = self.opener(self.path)
        if stamp(self.path) != self.seen:
            raise PQDError(f"{self.path} has changed; analyse it again")
        return recordings[self.index]


class Piece(NamedTuple):
    """The end of a source, which lies from `start` to `stop` samples of the timeline."""

    start: int
    stop: int
    source: Source


@dataclass(frozen=True)
class JoinedSource:
    """Pieces in order, none overlapping. The holes between them are NaN."""

    pieces: tuple[Piece, ...]

    @property
    def length(self) -> int:
        return self.pieces[-1].stop

    def block(self, rows: Sequence[int], start: int, stop: int) -> NDArray[np.float64]:
        block = np.full((len(rows), stop - start), np.nan)
        for piece in self.pieces[bisect_right(self.pieces, start, key=lambda piece: piece.stop) :]:
            if piece.start >= stop:
                break
            first = max(start, piece.start)
            last = min(stop, piece.stop)
            shift = piece.source.length - piece.stop
            block[:, first - start : last - start] = piece.source.block(rows, first + shift, last + shift)
        return block


@dataclass(frozen=True)
class JoinedStatus(LazyStatus):
    """The status changes within the pieces' files, on the timeline."""

    pieces: tuple[Piece, ...]
    fs: float

    def between(self, start: float, stop: float) -> Iterator[StatusChange]:
        opening = bisect_right(self.pieces, start * self.fs, key=lambda piece: piece.stop)
        for first, last, source in self.pieces[opening:]:
            if first >= stop * self.fs:
                break
            if isinstance(source, FileSource):
                shift = (last - source.length) / self.fs
                earliest = max(start, first / self.fs)
                for change in source.opened().status_between(earliest - shift, stop - shift):
                    yield replace(change, start=change.start + shift)


def runs(source: Source) -> list[tuple[int, int]]:
    """The start and the stop of each stretch without a hole."""
    if not isinstance(source, JoinedSource):
        return [(0, source.length)]
    found: list[tuple[int, int]] = []
    for start, stop, _ in source.pieces:
        if found and found[-1][1] == start:
            found[-1] = found[-1][0], stop
        else:
            found.append((start, stop))
    return found


def without_holes(recording: Recording, places: Sequence[int]) -> tuple[Recording, list[int]]:
    """The recording with its holes closed, and where the `places` then lie. A survey reads it so."""
    if not isinstance(recording.source, JoinedSource):
        return recording, list(places)
    pieces = recording.source.pieces
    stops = accumulate(piece.stop - piece.start for piece in pieces)
    closed = tuple(
        Piece(stop - (piece.stop - piece.start), stop, piece.source)
        for piece, stop in zip(pieces, stops, strict=True)
    )
    moved = [sum(min(max(place, start), stop) - start for start, stop, _ in pieces) for place in places]
    return replace(recording, source=JoinedSource(closed)), moved


def parts_of(name: str, opener: Opener) -> Iterator[Recording]:
    """The recordings in a file, without their samples."""
    path = os.path.abspath(name)
    seen = stamp(path)
    for index, recording in enumerate(opener(path)):
        source = FileSource(path, index, recording.source.length, opener, seen)
        status = JoinedStatus((Piece(0, source.length, source),), recording.fs) if recording.status else ()
        yield replace(recording, source=source, status=status, name=name + recording.name.removeprefix(path))


def in_turn(parts: Sequence[Recording], start_time: datetime) -> list[Recording]:
    """Recordings without a clock, timed end to end in the natural order of their names: 2 before 10."""

    def natural(part: Recording) -> list[str | int]:
        words = re.split(r"(\d+)", os.path.abspath(part.name).casefold())
        return [int(word) if index % 2 else word for index, word in enumerate(words)]

    parts = sorted(parts, key=natural)
    starts = accumulate((part.source.length for part in parts), initial=0)
    return [
        replace(part, start_time=time_after(start_time, start / parts[0].fs))
        for part, start in zip(parts, starts, strict=False)
    ]


def agreeing(parts: Sequence[Recording]) -> list[list[Recording]]:
    """Sort the parts so that no two of a group have different samples for one time.

    Two recorders may have the same names, and an hour comes twice when the clocks go back.
    """
    if not parts[0].start_time:
        return [list(parts)]
    groups: list[list[Recording]] = []
    latest: list[Recording] = []  # In each group, it is the part that ends last.
    for part in sorted(parts, key=_place_in_time):
        number = next((number for number, last in enumerate(latest) if _agree(last, part)), len(groups))
        if number == len(groups):
            groups.append([])
            latest.append(part)
        groups[number].append(part)
        latest[number] = max(
            latest[number], part, key=lambda one: clock_seconds(one.start_time) + one.duration
        )
    return groups


def _place_in_time(part: Recording) -> tuple[float, int, str]:
    return clock_seconds(part.start_time), -part.source.length, part.name


def _agree(earlier: Recording, later: Recording) -> bool:
    """Whether they do not overlap, or hold the same samples where they do. Their clocks may jitter."""
    jitter = math.ceil(MAX_JITTER_CYCLES * earlier.fs / (earlier.frequency or min(SYSTEMS)))
    offset = round((clock_seconds(later.start_time) - clock_seconds(earlier.start_time)) * earlier.fs)
    stop = min(earlier.source.length - offset, later.source.length) - jitter
    if stop <= jitter:
        return True
    # Both files are held open, or each block would read them again.
    one, other = (
        part.source.opened().source if isinstance(part.source, FileSource) else part.source
        for part in (earlier, later)
    )
    rows = range(len(earlier.details))
    size = min(COMPARED_VALUES // len(rows) + 1, stop - jitter)
    opening = one.block(rows, offset, offset + size + 2 * jitter)
    peaks = np.fmax.reduce(abs(opening), axis=1, keepdims=True)

    def is_same(shift: int, start: int, end: int) -> bool:
        own = other.block(rows, start, end)
        copy = one.block(rows, start + offset + shift, end + offset + shift)
        return not (abs(copy - own) > SAME_SAMPLE_SHARE * peaks).any()

    sample = other.block(rows, jitter, jitter + min(size, ALIGNING_SAMPLES))
    places = np.lib.stride_tricks.sliding_window_view(opening, sample.shape[1], axis=1)[:, : 2 * jitter + 1]
    misfits = sum(
        np.nansum(abs(own - row), axis=1) / (peak or 1)
        for own, row, peak in zip(places, sample, np.nan_to_num(peaks[:, 0]), strict=True)
    )
    # A steady wave fits as well a cycle later, so the files' own start times are tried first.
    shifts = dict.fromkeys([0, int(np.argmin(misfits)) - jitter])
    starts = range(jitter, stop, size)
    return any(all(is_same(shift, start, min(start + size, stop)) for start in starts) for shift in shifts)


def join(parts: Sequence[Recording]) -> Recording:
    """Recordings with start times, and with the same channels and rate, in order of time."""
    if len(parts) == 1:
        return parts[0]
    parts = sorted(parts, key=_place_in_time)
    first = parts[0]
    jitter = MAX_JITTER_CYCLES * first.fs / (first.frequency or min(SYSTEMS))
    pieces = [Piece(0, first.source.length, first.source)]
    overlapping = []
    ended = first.source.length  # This is where the last piece ends by the clock of its own file.
    drift = 0
    for part in parts[1:]:
        clocked = round((clock_seconds(part.start_time) - clock_seconds(first.start_time)) * first.fs)
        reached = pieces[-1].stop
        length = part.source.length
        if min(abs(clocked - ended), abs(clocked - reached)) < jitter:
            start = reached
        elif clocked > ended:
            start = max(clocked, reached + 1)
        else:
            start = reached - (ended - clocked)
            overlapping.append(part.name)
        if start + length > reached:
            pieces.append(Piece(max(start, reached), start + length, part.source))
            ended = clocked + length
            drift = max(drift, abs(start - clocked))
    notes = [f"{len(parts):,} recordings are joined into one timeline", *_notes_of(parts)]
    if overlapping:
        notes.append(f"what earlier files already hold is left out of {some(overlapping, MAX_NAMED_FILES)}")
    if drift >= jitter:
        notes.append(
            f"times count samples, and differ from the files' clock by up to {drift / first.fs:.3g} s"
        )
    name = f"{first.name} and {len(parts) - 1:,} more"
    status = JoinedStatus(tuple(pieces), first.fs) if any(part.status for part in parts) else ()
    source = JoinedSource(tuple(pieces))
    return replace(first, source=source, name=name, notes=tuple(notes), trigger=None, status=status)


def _notes_of(parts: Sequence[Recording]) -> list[str]:
    files: dict[str, list[str]] = {}
    for part in parts:
        for note in part.notes:
            files.setdefault(note, []).append(part.name)
    return [f"{note} ({some(names, MAX_NAMED_FILES)})" for note, names in files.items()]
