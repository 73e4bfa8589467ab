"""PSCAD: tables NAME_01.out, NAME_02.out and so on, whose columns NAME.inf describes."""

import re
from collections import Counter

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.axis import time_axis
from pqdcore.io.disk import DiskArray, File, VectorSource, columns_of
from pqdcore.io.formats import TABLE, require_few
from pqdcore.io.packed import companion
from pqdcore.io.table.body import STAMPS, read_body
from pqdcore.io.table.layout import find_layout
from pqdcore.io.table.sheet import load
from pqdcore.io.text import MAX_HEADER_BYTES, decode
from pqdcore.recording import Channel, Recording

_PART_CHANNELS = 10  # PSCAD begins another file after so many.


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """The one recording of a run, by any of its files."""
    stem = re.sub(r"(?i)_\d+\.out$|\.inf$", "", file.name)
    if not (side := file.beside(f"{stem}.inf")) or b"PGB(" not in side.read(0, 4096).replace(b"\0", b""):
        return TABLE.open(file, fs, encoding)
    channels = _channels(decode(side.read(0, MAX_HEADER_BYTES), encoding, side.name))
    tables, details, notes = [], [], list[str]()
    for first in range(0, len(channels), _PART_CHANNELS):
        name, own = f"{stem}_{first // _PART_CHANNELS + 1:02}.out", channels[first : first + _PART_CHANNELS]
        if part := companion(file, name):
            tables.append(columns_of(_table(part, 1 + len(own), encoding, notes)))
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
    uses, channels = Counter(line.get("Desc", "") for line in lines), []
    for number, line in enumerate(lines, 1):
        name, group = line.get("Desc") or f"ch{number}", line.get("Group", "")
        array, _, element = name.rpartition(":")
        phases = {"1": "A", "2": "B", "3": "C"} if uses[f"{array}:3"] > uses[f"{array}:4"] else {}
        name = f"{group} {name}" if uses[name] > 1 else name
        channels.append(Channel(name, line.get("Units", ""), phases.get(element, ""), group))
    return channels


def _table(part: File, width: int, encoding: str | None, notes: list[str]) -> DiskArray:
    """The rows that have a time."""
    try:
        sheet = load(part, encoding)
        body = read_body(sheet, find_layout(sheet))
    except PQDError as error:
        raise type(error)(f"in {part.name}, {error}") from error
    if (found := np.flatnonzero(np.isfinite(body.highest[:STAMPS])).max(initial=-1) + 1) != width:
        raise PQDError(f"{part.name} has {found} column(s), but its .inf gives {width}; use those of one run")
    table = DiskArray.of_rows((block[:width, np.isfinite(block[0])].T for block in body.blocks()), width)
    if len(table) < 2:
        raise PQDError(f"{part.name} holds fewer than two rows of samples; run the case again")
    notes += [f"in {part.name}, {note}" for note in body.notes]
    return table
