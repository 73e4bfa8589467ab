"""ATP: its binary .pl4, and the MAT-file that Pl42mat makes of one."""

import re
import struct

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.axis import time_axis
from pqdcore.io.disk import DiskArray, File, Vector, VectorSource, vectors_of
from pqdcore.io.formats import require_few
from pqdcore.recording import Channel, Recording

_PL4 = struct.Struct("<48xIII20x")
"""The header holds twice the number of channels, then where the rows begin and end, counted from 1."""
_LABEL = struct.Struct("3xc6s6s")  # A label holds a channel's kind and its two nodes.
_KINDS = {b"4": "v", b"8": "v", b"9": "i"}
_MAT = struct.Struct("<5I")
"""A variable opens with its type, its rows, its columns, whether it is complex, and the size of its name."""
_MAT_TYPE = 110  # SciPy refuses it, as the format reserves the hundreds.
_FLOAT = np.dtype("<f4")

_Contents = tuple[list[Vector], list[Channel], int, list[str]]
"""The times and the channels' samples, their labels, the rows that are cut off, and notes."""


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """The one recording of a run."""
    is_mat = file.read(0, 4) == b"n\0\0\0"
    vectors, details, absent, notes = _mat(file) if is_mat else _pl4(file)
    if not details or len(vectors[0]) < 2:
        raise PQDError("the file holds no waveform, or is cut short; run the case or copy the file again")
    stored = VectorSource(tuple(vectors[1:]), len(vectors[0]))
    grid = time_axis(stored, len(details), vectors[0], fs=fs, absent=absent)
    return [Recording(grid.source, grid.fs, tuple(details), notes=(*notes, *grid.notes))]


def _pl4(file: File) -> _Contents:
    nodes, start, end = _PL4.unpack(file.read(0, _PL4.size).ljust(_PL4.size, b"\0"))
    count = nodes // 2
    start = start - 1
    end = end - 1
    if not _PL4.size + count * _LABEL.size <= start <= file.size:
        raise PQDError("the header is damaged or of another kind; run ATP again with NEWPL4 = 2 in STARTUP")
    require_few(count)
    details = []
    for code, *ends in _LABEL.iter_unpack(file.read(_PL4.size, count * _LABEL.size)):
        names = list(filter(None, (node.decode("latin-1").replace(" ", "") for node in ends)))
        kind = _KINDS.get(code, "")
        details.append(_channel(f"{kind}:{'-'.join(names)}".removeprefix(":"), kind, names))
    # ATP leaves the rows of an earlier, longer run after the end. A run that was stopped states no end.
    size = _FLOAT.itemsize * (count + 1)
    held = (file.size - start) // size
    declared = ((end if end > start else file.size) - start) // size
    table = DiskArray.contiguous(file, start, _FLOAT, (min(held, declared), count + 1))
    return vectors_of(table), details, declared - len(table), []


def _mat(file: File) -> _Contents:
    vectors = list[Vector]()
    details = []
    place = 0
    while len(head := file.read(place, _MAT.size)) == _MAT.size:
        kind, rows, *rest, size = _MAT.unpack(head)
        start = place + _MAT.size + size
        whole = start + rows * _FLOAT.itemsize <= file.size and (not vectors or rows == len(vectors[0]))
        if (kind, *rest) != (_MAT_TYPE, 1, 0) or not whole:
            break
        require_few(len(vectors))
        name = file.read(place + _MAT.size, min(size, 64)).decode("latin-1").rstrip("\0")
        # As in iBusaTerra: each node begins with a capital, and Terra is the earth.
        details.append(_channel(name, name[:1], re.findall(r".[^A-Z]*", name[1:].replace("Terra", ""))))
        vectors.append(Vector(DiskArray.contiguous(file, start, _FLOAT, (rows,))))
        place = start + rows * _FLOAT.itemsize
    lost = [f"the file is cut short or damaged at byte {place:,}; later channels are lost"]
    return vectors, details[1:], 0, lost if place < file.size else []


def _channel(name: str, kind: str, nodes: list[str]) -> Channel:
    """The nodes of three phases end in A, B and C."""
    unit = {"v": "V", "i": "A"}.get(kind, "")
    phases = dict.fromkeys(node[-1].upper() for node in nodes if unit and node[-1] in "ABCabc")
    return Channel(name, unit, "".join(phases))
