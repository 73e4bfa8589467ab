"""A file's bytes, wherever they are kept, and arrays and channels that stay there until a part is read."""

from __future__ import annotations

import io
import math
import mmap
import os
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pqdcore.errors import PQDError

MAX_SCRATCH_MEMORY_BYTES = 1 << 23
"""Unpacked or parsed data beyond this size goes to a temporary file."""
_WINDOW_BYTES = 1 << 22
"""The most that is read at once for an array."""
_PAGE_BYTES = 1 << 16


class ChangedError(PQDError):
    """The file is not what it was when it was opened."""


def state_of(status: os.stat_result) -> tuple[int, ...]:
    """A file's size, time of change and identity. Windows promises no stable identity, so there it is 0."""
    return status.st_size, status.st_mtime_ns, 0 if os.name == "nt" else status.st_ino


class Disk:
    """A file as it was when first seen. It is not mapped: a mapped file that shrinks ends the process."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.state = state_of(path.stat())
        self.size = self.state[0]

    def read(self, start: int, count: int) -> bytes:
        try:
            with open(self.path, "rb") as file:
                file.seek(start)
                data = file.read(count)
                state = state_of(os.fstat(file.fileno()))
        except OSError as error:
            raise ChangedError(f"cannot read {self.path}: {error.strerror}; check the file") from error
        if state != self.state:
            raise ChangedError(f"{self.path} changed while it was being read; try again when it is complete")
        return data

    def view(self, start: int, count: int) -> memoryview:
        return memoryview(self.read(start, count))


class Scratch:
    """Bytes that were unpacked or parsed: in memory while they are few, else in a file that has no name."""

    def __init__(self, data: bytes = b"") -> None:
        self._held = bytearray()
        self.size = 0
        self._file: IO[bytes] | None = None
        self.write(data)

    def __reduce__(self) -> tuple[type[Scratch], tuple[bytes]]:
        return Scratch, (self.read(0, self.size),)

    def write(self, data: bytes | memoryview) -> None:
        self.size += len(data)
        if self.size <= MAX_SCRATCH_MEMORY_BYTES:
            self._held += data
            return
        import tempfile

        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._file.writelines([self._held, data])
            self._file.flush()
        except OSError as error:
            raise PQDError(f"no temporary space: {error.strerror}; free some, or set TMPDIR") from error
        self._held.clear()

    def read(self, start: int, count: int) -> bytes:
        return bytes(self.view(start, count))

    def view(self, start: int, count: int) -> memoryview:
        if self._file is None or not count:
            return memoryview(self._held).toreadonly()[start : start + count]
        # A map has no position for threads or forked processes to share.
        skip = start % mmap.ALLOCATIONGRANULARITY
        mapped = mmap.mmap(self._file.fileno(), skip + count, access=mmap.ACCESS_READ, offset=start - skip)
        return memoryview(mapped)[skip:]


def _alone(name: str) -> File | None:
    return None


@dataclass(frozen=True, eq=False)
class File:
    """What every reader is given: `size` bytes from `offset` in a store."""

    name: str
    """The name has no folder."""
    store: Disk | Scratch
    size: int
    offset: int = 0
    beside: Callable[[str], File | None] = _alone
    """Finds another file of the same folder by its name, in any letter case."""
    _window: list[tuple[int, bytes]] = field(init=False, default_factory=lambda: [(0, b"")])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_window": [(0, b"")]}

    @classmethod
    def at(cls, path: Path) -> File:
        disk = Disk(path)
        return cls(path.name, disk, disk.size, beside=partial(in_folder, disk.path.parent))

    @classmethod
    def of(cls, name: str, pieces: Iterable[bytes | memoryview]) -> File:
        scratch = Scratch()
        for piece in pieces:
            scratch.write(piece)
        return cls(name, scratch, scratch.size)

    def read(self, start: int = 0, count: int | None = None) -> bytes:
        """Up to `count` bytes; by default all the rest."""
        left = self.size - start
        count = left if count is None else min(count, left)
        return self.store.read(self.offset + start, count) if count > 0 and start >= 0 else b""

    def view(self, start: int, count: int) -> memoryview:
        """As `read`, without a copy where the store has the bytes in memory. The store may no longer grow."""
        count = min(count, self.size - start)
        return self.store.view(self.offset + start, count) if count > 0 and start >= 0 else memoryview(b"")

    def after(self, start: int) -> File:
        return replace(self, offset=self.offset + start, size=self.size - start)

    def open(self) -> io.BufferedReader:
        return io.BufferedReader(_RawFile(self), _PAGE_BYTES)

    def window(self, start: int, count: int) -> memoryview:
        """As `read`, but whole pages are kept, so that channels which take turns in them share one read."""
        first, data = self._window[0]
        if not first <= start <= first + len(data) - count:
            first = start - start % _PAGE_BYTES
            data = self.read(first, start - first + count + _PAGE_BYTES)
            self._window[0] = first, data
        return memoryview(data)[start - first : start - first + count]


def in_folder(folder: Path, name: str) -> File | None:
    likely = folder / name
    for path in likely, likely.with_suffix(likely.suffix.swapcase()):
        if path.is_file():
            return File.at(path)
    alike = (path for path in sorted(folder.iterdir()) if path.name.casefold() == name.casefold())
    return next((File.at(path) for path in alike if path.is_file()), None)


class _RawFile(io.RawIOBase):
    def __init__(self, file: File) -> None:
        self._file = file
        self._place = 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._place = max(offset + (0, self._place, self._file.size)[whence], 0)
        return self._place

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(self._place, len(buffer))
        buffer[: len(data)] = data
        self._place += len(data)
        return len(data)


@dataclass(frozen=True)
class DiskArray:
    """Indexed like an ndarray, on its first axis or by field. `np.asarray` fetches the values."""

    file: File
    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @classmethod
    def contiguous(cls, file: File, offset: int, dtype: np.dtype[Any], shape: tuple[int, ...]) -> DiskArray:
        strides = tuple(dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        return cls(file, offset, dtype, shape, strides)

    @classmethod
    def of_rows(cls, blocks: Iterable[NDArray[Any]], width: int) -> DiskArray:
        """The (rows, width) blocks one below another, as floats, in bounded memory."""
        file = File.of("", (bytes_of(block.astype(np.float64, copy=False)) for block in blocks))
        return cls.contiguous(file, 0, np.dtype(np.float64), (file.size // (8 * width), width))

    def __len__(self) -> int:
        return self.shape[0]

    def transpose(self, *axes: int) -> DiskArray:
        shape = tuple(self.shape[axis] for axis in axes)
        strides = tuple(self.strides[axis] for axis in axes)
        return replace(self, shape=shape, strides=strides)

    def __getitem__(self, key: int | slice | str) -> DiskArray:
        if isinstance(key, str):
            assert self.dtype.fields is not None
            field, place = self.dtype.fields[key][:2]
            inner = DiskArray.contiguous(self.file, self.offset + place, field.base, field.shape)
            return replace(inner, shape=self.shape + inner.shape, strides=self.strides + inner.strides)
        chosen = range(len(self))[key]
        stride = self.strides[0]
        shape = self.shape[1:]
        strides = self.strides[1:]
        if not isinstance(chosen, int):
            shape = (len(chosen), *shape)
            strides = (stride * chosen.step, *strides)
            chosen = chosen.start
        return DiskArray(self.file, self.offset + chosen * stride, self.dtype, shape, strides)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        values = np.empty(self.shape, dtype or self.dtype)
        if values.nbytes:
            self._fill(values, self.offset)
        return values

    def _fill(self, values: NDArray[Any], offset: int) -> None:
        reaches = [(size - 1) * stride for size, stride in zip(values.shape, self.strides, strict=True)]
        if sum(reaches) < _WINDOW_BYTES:
            count = sum(reaches) + self.dtype.itemsize
            # A long run without gaps shares its pages with no other channel.
            is_alone = count == values.size * self.dtype.itemsize >= _PAGE_BYTES
            data = self.file.read(offset, count) if is_alone else self.file.window(offset, count)
            values[...] = np.ndarray(values.shape, self.dtype, data, 0, self.strides)
            return
        axis = reaches.index(max(reaches))
        first, second = np.array_split(values, 2, axis)
        self._fill(first, offset)
        self._fill(second, offset + first.shape[axis] * self.strides[axis])


def bytes_of(array: NDArray[Any]) -> memoryview:
    """As `tobytes`, but without a copy where the values already lie in order."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


StoredArray: TypeAlias = NDArray[Any] | DiskArray


# Channels that are stored as one vector each

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

_PIECE_VALUES = 1 << 17
"""The values of all channels that are read at once. The pages that the channels share then stay cached."""
LARGEST_READING = 1e30
"""Beyond this a value is a missing-value code or damage, and its square may overflow."""


@dataclass(frozen=True, eq=False)
class Vector:
    """Stored values that stand for gain*x+offset."""

    stored: StoredArray
    gain: float = 1.0
    offset: float = 0.0
    code: float | None = None
    """The size of a stored value that marks missing data, with either sign."""
    is_sound: bool = False
    """Whether every stored value is known to be a reading, so that none needs a check."""

    def __len__(self) -> int:
        return len(self.stored)

    def read(self, part: slice) -> Floats:
        with np.errstate(all="ignore"):
            values = np.array(self.stored[part], dtype=np.float64)
            if self.code:
                values[np.abs(values) == self.code] = np.nan
            if (self.gain, self.offset) != (1, 0):
                values *= self.gain
                values += self.offset
            if not self.is_sound:
                values[~(np.abs(values) < LARGEST_READING)] = np.nan
        return values


@dataclass(frozen=True, eq=False)
class VectorSource:
    vectors: tuple[Vector, ...]
    length: int

    def block(self, rows: Sequence[int], start: int, stop: int) -> Floats:
        start, stop, _ = slice(start, stop).indices(self.length)
        block = np.empty((len(rows), max(stop - start, 0)))
        size = piece_rows(len(self.vectors))
        for low in range(start, stop, size):
            part = slice(low, min(low + size, stop))
            for samples, row in zip(block, rows, strict=True):
                samples[low - start : part.stop - start] = self.vectors[row].read(part)
        return block


def piece_rows(columns: int) -> int:
    """How many rows of so many columns to read at once."""
    return max(_PIECE_VALUES // columns, 32)


def vectors_of(table: StoredArray) -> list[Vector]:
    """One for each column of a (rows, columns) array."""
    return [Vector(table.transpose(1, 0)[column]) for column in range(table.shape[1])]
