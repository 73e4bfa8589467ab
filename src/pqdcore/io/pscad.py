"""PSCAD: tables NAME_01.out, NAME_02.out and so on, whose columns NAME.inf describes."""

import re
from collections import Counter

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.axis import time_axis
from pqdcore.io.delimited import read_table
from pqdcore.io.disk import DiskArray, File, Vector, VectorSource, piece_rows, vectors_of
from pqdcore.io.formats import TEXT, require_few
from pqdcore.io.packed import companion
from pqdcore.io.text import MAX_HEADER_BYTES, decode
from pqdcore.recording import Channel, Recording

_PART_CHANNELS = 10
"""PSCAD begins another file after so many channels."""


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """The one recording of a run, by any of its files."""
    stem = re.sub(r"(?i)_\d+\.out$|\.inf$", "", file.name)
    side = file.beside(f"{stem}.inf")
    if not side or b"PGB(" not in side.read(0, 4096).replace(b"\0", b""):
        return TEXT.open(file, fs, encoding)
    channels = _channels(decode(side.read(0, MAX_HEADER_BYTES), encoding, side.name))
    tables = []
    details = []
    notes = list[str]()
    for first in range(0, len(channels), _PART_CHANNELS):
        name = f"{stem}_{first // _PART_CHANNELS + 1:02}.out"
        own = channels[first : first + _PART_CHANNELS]
        if part := companion(file, name):
            tables.append(_vectors(part, 1 + len(own), encoding, notes))
            details += own
        else:
            notes.append(f"{name} is missing, with its {len(own)} channel(s)")
    if not tables:
        raise PQDError(f"{side.name} describes no file that is here; put {stem}_01.out beside it")
    clock = min((table[0] for table in tables), key=len)
    ends = slice(0, len(clock), len(clock) - 1)
    if not all(np.allclose(table[0].read(ends), clock.read(ends), atol=0) for table in tables):
        raise PQDError(f"the .out files of {side.name} have different times; keep only those of one run")
    stored = VectorSource(tuple(vector for table in tables for vector in table[1:]), len(clock))
    absent = max(len(table[0]) for table in tables) - len(clock)
    grid = time_axis(stored, len(details), clock, fs=fs, absent=absent)
    return [Recording(grid.source, grid.fs, tuple(details), notes=(*notes, *grid.notes))]


def _channels(text: str) -> list[Channel]:
    """The elements of an array of three, such as Vs:1, Vs:2 and Vs:3, are the phases."""
    lines = [dict(re.findall(r'\b(\w+)="+([^"=]*)"', line)) for line in text.split("PGB(")[1:]]
    require_few(len(lines))
    uses = Counter(line.get("Desc", "") for line in lines)
    channels = []
    for number, line in enumerate(lines, 1):
        name = line.get("Desc") or f"ch{number}"
        group = line.get("Group", "")
        array, _, element = name.rpartition(":")
        phases = {"1": "A", "2": "B", "3": "C"} if uses[f"{array}:3"] > uses[f"{array}:4"] else {}
        name = f"{group} {name}" if uses[name] > 1 else name
        channels.append(Channel(name, line.get("Units", ""), phases.get(element, ""), group))
    return channels


def _vectors(part: File, width: int, encoding: str | None, notes: list[str]) -> list[Vector]:
    """The times and the channels of one file, in the rows that have a time."""
    try:
        table = read_table(part, encoding)
        table.refuse_flaws()
    except PQDError as error:
        raise type(error)(f"in {part.name}, {error}") from error
    columns = [
        Vector(one.values) for one in table.columns if one.values is not None and any(one.as_text().sample)
    ]
    if len(columns) != width:
        raise PQDError(
            f"{part.name} has {len(columns)} column(s), but its .inf gives {width}; use those of one run"
        )
    stored = VectorSource(tuple(columns), len(columns[0]))
    size = piece_rows(width)
    blocks = (stored.block(range(width), start, start + size) for start in range(0, stored.length, size))
    timed = DiskArray.of_rows((block[:, np.isfinite(block[0])].T for block in blocks), width)
    if len(timed) < 2:
        raise PQDError(f"{part.name} holds fewer than two rows of samples; run the case again")
    notes += [f"in {part.name}, {note}" for note in table.notes]
    return vectors_of(timed)
