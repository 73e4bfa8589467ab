"""MATLAB's .mat, versions 4 to 7."""

import io
import math
import struct
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.arrays import named_arrays, recordings_from
from pqdcore.io.disk import File
from pqdcore.io.packed import Allowance, unpacking
from pqdcore.recording import Recording

_HDF5 = b"\x89HDF"
_HEADER = 128


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """The recordings among the variables of a MAT-file."""
    return recordings_from(named_arrays(load_variables(file)), fs, encoding)


def load_variables(file: File) -> dict[str, Any]:
    """The variables, with structs as dictionaries and cells as lists. One that cannot be used is empty."""
    head = file.read(0, _HEADER)
    if head.startswith((b"MATLAB 7.3", _HDF5)):
        from pqdcore.io import hdf5

        return hdf5.load_variables(file)
    is_version_4 = 0 in head[:4]
    if not is_version_4 and head[_HEADER - 4 :] not in (b"\0\1IM", b"\1\0MI"):
        raise PQDError("not a binary MAT-file; save it again with save(file, '-v7')")
    Allowance(file.size).spend(file.size)
    from scipy.io import loadmat

    with unpacking("the MAT-file"), warnings.catch_warnings(action="ignore"):
        content = file.read() if is_version_4 else _screened(file.read())
        return _simplified(loadmat(io.BytesIO(content), simplify_cells=True))


def _simplified(value: Any) -> Any:
    """SciPy leaves the structs in a matrix of cells as objects of its own."""
    from scipy.io.matlab import mat_struct

    if isinstance(value, mat_struct):
        value = {name: inner for name, inner in vars(value).items() if not name.startswith("_")}
    if isinstance(value, dict):
        return {name: _simplified(inner) for name, inner in value.items()}
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.ravel().tolist()
    return list(map(_simplified, value)) if isinstance(value, list) else value


# SciPy's compiled reader trusts a file's types and counts. So a file of version 5 to 7 is screened for it.

_INT8 = 1
_INT32 = 5
_UINT32 = 6
_MATRIX = 14
_COMPRESSED = 15
_DATA_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL = 1
_STRUCT = 2
_CHAR = 4
_UINT8_CLASS = 9
_NUMERIC = range(6, 16)
_OBJECT = 17
_COMPLEX_OR_LOGICAL = 0x0A00
_MAX_DEPTH = 32  # The readers recurse once for each level of cells and structs.
_MAX_ARRAYS = 200_000  # Each array takes memory and time, even if it is empty.

_Bytes = bytes | memoryview


def _screened(content: bytes) -> bytes:
    """The file uncompressed, with only its sound real, text, cell and struct arrays.

    Raises ValueError, struct.error or zlib.error if it is damaged.
    """
    screen = _Screen("<" if content[_HEADER - 2 : _HEADER] == b"IM" else ">")
    allowance = Allowance(len(content))
    parts: list[_Bytes] = [content[:_HEADER]]
    for kind, body in screen.elements(memoryview(content)[_HEADER:]):
        if kind == _COMPRESSED:
            ((kind, body),) = islice(screen.elements(memoryview(allowance.inflate(body))), 1)
        matrix = screen.matrix(kind, body, 0)
        parts += matrix if len(matrix) > 1 else screen.stand_in(body)
    return b"".join(parts)


@dataclass
class _Screen:
    order: str
    arrays: int = 0

    def elements(self, data: memoryview) -> Iterator[tuple[int, memoryview]]:
        place = 0
        while place < len(data):
            kind, size = struct.unpack_from(f"{self.order}II", data, place)
            if kind >> 16:  # Up to four bytes of data share the tag.
                size, kind = divmod(kind, 1 << 16)
                start = place + 4
                end = place + 8
            else:
                start = place + 8
                end = start + size + (0 if kind == _COMPRESSED else -size % 8)
            _require(start + size <= min(end, len(data)))
            yield kind, data[start : start + size]
            place = end

    def matrix(self, kind: int, body: memoryview, depth: int) -> list[_Bytes]:
        """The array's element rebuilt, or a lone tag, which is an empty array, if it cannot hold samples."""
        _require(kind == _MATRIX)
        self.arrays += 1
        if depth > _MAX_DEPTH or self.arrays > _MAX_ARRAYS:
            raise PQDError(
                f"the file holds over {_MAX_ARRAYS:,} arrays or nests them over {_MAX_DEPTH} deep; "
                "save the samples alone"
            )
        parts = self._contents(self.elements(body), depth) if body else []
        return [struct.pack(f"{self.order}II", _MATRIX, sum(map(len, parts))), *parts]

    def stand_in(self, body: memoryview) -> list[_Bytes]:
        """An empty array with the name of a variable that is not read, so that a note can name it."""
        if not body:
            return []
        flags, *others = islice(self.elements(body), 3)
        word, _ = struct.unpack(f"{self.order}II", flags[1])
        name = others[0 if word & 0xFF == _OBJECT else 1][1]  # An object has no dimensions.
        parts = self._element(_UINT32, struct.pack(f"{self.order}II", _UINT8_CLASS, 0))
        parts += self._element(_INT32, bytes(8)) + self._element(_INT8, name) + self._element(_INT8, b"")
        return self._element(_MATRIX, b"".join(parts))

    def _element(self, kind: int, value: _Bytes) -> list[_Bytes]:
        return [struct.pack(f"{self.order}II", kind, len(value)), value, bytes(-len(value) % 8)]

    def _contents(self, elements: Iterator[tuple[int, memoryview]], depth: int) -> list[_Bytes]:
        flags, dimensions, name = islice(elements, 3)
        word, _ = struct.unpack(f"{self.order}II", flags[1])
        category = word & 0xFF
        if word & _COMPLEX_OR_LOGICAL or category not in (_CELL, _STRUCT, _CHAR, *_NUMERIC):
            return []
        _require(flags[0] == _UINT32 and dimensions[0] in (_INT32, _UINT32) and 0 < len(dimensions[1]) <= 128)
        count = math.prod(struct.unpack(f"{self.order}{len(dimensions[1]) // 4}I", dimensions[1]))
        plain = [flags, dimensions, name]
        children = 0
        if category == _STRUCT:
            width, fields = islice(elements, 2)
            (each,) = struct.unpack(f"{self.order}I", width[1])
            plain += [width, fields]
            count = children = count * (len(fields[1]) // max(each, 1))
        elif category == _CELL:
            children = count
        else:
            (data,) = islice(elements, 1)
            plain.append(data)
            _require(count <= len(data[1]) or (category == _CHAR and not data[1]))
            count = count if data[1] else 0
        if not count:
            return []
        parts: list[_Bytes] = []
        for kind, value in plain:
            _require(kind in _DATA_TYPES)
            parts += self._element(kind, value)
        for kind, body in elements:
            parts += self.matrix(kind, body, depth + 1)
            children -= 1
        _require(children == 0)
        return parts


def _require(sound: bool) -> None:
    if not sound:
        raise ValueError("an element does not fit its type or size")
