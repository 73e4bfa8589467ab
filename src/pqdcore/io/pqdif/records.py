"""The chain of records that makes up a file."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from pqdcore.errors import PQDError
from pqdcore.io.disk import File
from pqdcore.io.packed import Allowance, LimitError
from pqdcore.io.pqdif import tags
from pqdcore.io.pqdif.elements import Body, Collection

_HEADER = struct.Struct("<16s16sIIII16x")
_RECORD_LEVEL, _ZLIB = 2, 1
_MAX_RECORDS = 1_000_000


@dataclass(frozen=True)
class Record:
    kind: bytes
    start: int
    size: int
    checksum: int


class Chain:
    """The records of a file. `broken` says why they end early, if they do."""

    def __init__(self, file: File, allowance: Allowance) -> None:
        self._file, self._allowance = file, allowance
        self.broken = ""
        self.records = list(self._follow(file.size))
        if not self.records or self.records[0].kind != tags.CONTAINER:
            raise PQDError("not a PQDIF file, or its opening is damaged; export or copy it again")
        self._packed = False
        # Writers differ in what they sum, if anything. The first record shows whether this one's sums hold.
        self._summed = _sums_up(self._stored(self.records[0]), self.records[0].checksum)
        try:
            container = self.open(self.records[0])
            style, algorithm = map(container.integer, (tags.COMPRESSION_STYLE, tags.COMPRESSION_ALGORITHM))
        except PQDError as error:
            raise PQDError(f"the first record is damaged: {error}; export or copy the file again") from error
        self._packed = bool(style and algorithm)
        if self._packed and (style, algorithm) != (_RECORD_LEVEL, _ZLIB):
            raise PQDError("the file has a withdrawn kind of compression; export it with record-level zlib")

    def open(self, record: Record) -> Collection:
        data = self._stored(record)
        if self._packed:
            try:
                data = self._allowance.inflate(data)  # zlib has a checksum of its own.
            except zlib.error as error:
                raise PQDError("its compressed data is corrupt") from error
        elif self._summed and record.checksum and not _sums_up(data, record.checksum):
            raise PQDError("its checksum does not hold")
        else:
            self._allowance.spend(len(data))
        return Collection(Body(data))

    def _stored(self, record: Record) -> bytes:
        if record.size > self._allowance.left:
            self._allowance.spend(record.size)
        return self._file.read(record.start, record.size)

    def _follow(self, end: int) -> Iterator[Record]:
        place, seen, covered = 0, set(), 0
        while True:
            header = self._file.read(place, _HEADER.size).ljust(_HEADER.size, b"\0")
            signature, kind, header_size, size, link, checksum = _HEADER.unpack(header)
            if signature != tags.SIGNATURE or header_size < _HEADER.size or place + header_size + size > end:
                self.broken = (
                    f"the file is cut short or damaged at byte {place:,}, and is not read from there"
                )
                return
            covered += header_size + size
            if place in seen or covered > end:
                raise LimitError("the file's records overlap or link in a loop; export it again")
            seen.add(place)
            if len(seen) > _MAX_RECORDS:
                raise LimitError(f"the file holds over {_MAX_RECORDS:,} records; export it in parts")
            yield Record(kind, place + header_size, size, checksum)
            if link in (0, end):
                return
            place = link


def _sums_up(data: bytes, checksum: int) -> bool:
    return checksum in (zlib.adler32(data), zlib.crc32(data))
