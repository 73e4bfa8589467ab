"""Compressed data, and data that a library decodes. Both are measured before they are unpacked."""

import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.io.disk import DiskArray, File, Scratch, bytes_of

MAX_MEMBERS = 10_000
"""The most files in an archive."""
MAX_UNPACKED_BYTES = 1 << 35
"""The most that a file may unpack to in temporary space."""
_MAX_HELD_BYTES = 1 << 31
"""The most that a file may unpack to in memory."""
_MAX_PACKING_RATIO = 400
"""An exactly periodic wave packs about 200 to 1, and a zip bomb about 1000 to 1."""
_FREE_BYTES = 1 << 28
"""Any file may unpack to this size, however small it is."""
PIECE_BYTES = 1 << 20
_MEASURED_BYTES = 1 << 12
"""A stream is measured in pieces of so many packed bytes. Each unpacks to about 4 MiB at most."""


class LimitError(PQDError):
    """The file is past a limit, so no part of it is read."""


class Allowance:
    """The bytes that one file may unpack to. By default they must fit in memory."""

    def __init__(self, file_size: int, most: int = _MAX_HELD_BYTES) -> None:
        self.total = min(max(_FREE_BYTES, _MAX_PACKING_RATIO * file_size), most)
        self.left = self.total

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise LimitError(
                f"the file unpacks to more than the {self.total >> 20:,} MiB allowed for its size; "
                "unpack it, or save it in parts or without compression"
            )

    def inflate(self, packed: bytes | memoryview) -> bytes:
        """Unpack a zlib stream. Raises `zlib.error` if it is damaged."""
        stream = zlib.decompressobj()
        before = self.left
        for start in range(0, len(packed), _MEASURED_BYTES):
            self.spend(len(stream.decompress(packed[start : start + _MEASURED_BYTES])))
            if stream.eof:
                break
        return zlib.decompress(packed, bufsize=before - self.left + 1)


@contextmanager
def unpacking(what: str = "the archive") -> Iterator[None]:
    """Refuse what a library cannot read. Libraries report damage by whichever error they meet first."""
    try:
        yield
    except PQDError:
        raise
    except MemoryError as error:
        raise LimitError(
            f"{what} is damaged, or needs more memory than is free; copy it again, or save it in parts"
        ) from error
    except Exception as error:
        raise PQDError(f"{what} is damaged or cut short; save or copy it again") from error


def members_of(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """The members of a zip, a workbook or an .npz, if all can be unpacked safely."""
    members = archive.infolist()
    if len(members) > MAX_MEMBERS:
        raise PQDError(f"the archive holds {len(members):,} files, above {MAX_MEMBERS:,}; save fewer in one")
    if any(member.flag_bits & 1 for member in members):
        raise PQDError("the archive has a password; unpack it")
    # zipfile unpacks the other methods without a bound on memory.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise PQDError("the archive's compression is not the usual one, deflate; unpack it, or save it again")
    return members


def without_gz(name: str) -> str:
    """The name that a file had before gzip packed it."""
    return name[:-3] if name.lower().endswith(".gz") else name


def gunzip(file: File) -> File:
    """What a gzip file holds, under its name less ".gz"."""
    import gzip

    def pieces() -> Iterator[bytes]:
        allowance = Allowance(file.size, MAX_UNPACKED_BYTES)
        with unpacking(), gzip.open(file.open()) as stream:
            while piece := stream.read(PIECE_BYTES):
                allowance.spend(len(piece))
                yield piece

    return replace(File.of(without_gz(file.name), pieces()), beside=file.beside)


def companion(file: File, name: str) -> File | None:
    """The file of that name beside this one, also where it is packed on its own."""
    if plain := file.beside(name):
        return plain
    packed = file.beside(f"{name}.gz")
    return gunzip(packed) if packed else None


class Spool:
    """One store and one allowance for all of a file's arrays, however many they are."""

    def __init__(self, file: File) -> None:
        self._store = Scratch()
        self.allowance = Allowance(file.size, MAX_UNPACKED_BYTES)

    def add(self, blocks: Iterable[NDArray[Any]]) -> DiskArray:
        """The blocks, of which there must be one at least, joined on their first axis."""
        start = self._store.size
        rows = 0
        for block in blocks:
            self.allowance.spend(block.nbytes)
            self._store.write(bytes_of(block))
            rows += len(block)
        file = File("", self._store, self._store.size - start, start)
        return DiskArray.contiguous(file, 0, block.dtype, (rows, *block.shape[1:]))
