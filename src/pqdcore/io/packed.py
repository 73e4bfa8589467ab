"""Compressed data, measured before it is unpacked."""

from __future__ import annotations

import zlib

from pqdcore.errors import PQDError

_PIECE = 1 << 12
"""Packed bytes unpacked at once while measuring. They come to about 4 MiB at most."""


class LimitError(PQDError):
    """The file is past a limit, so no part of it is read."""


class Allowance:
    """The bytes that one file may unpack to in memory."""

    def __init__(self, file_size: int) -> None:
        # An exactly periodic wave packs about 200 to 1, and a bomb about 1000 to 1.
        self.total = self.left = min(max(1 << 28, 400 * file_size), 1 << 31)

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise LimitError(
                f"the file unpacks to more than the {self.total >> 20:,} MiB allowed for its size; "
                "save it in parts, or as .npy or .wav, which are read in blocks"
            )

    def inflate(self, packed: bytes | memoryview) -> bytes:
        """Unpack a zlib stream. Raises `zlib.error` if it is damaged."""
        stream, before = zlib.decompressobj(), self.left
        for start in range(0, len(packed), _PIECE):
            self.spend(len(stream.decompress(packed[start : start + _PIECE])))
            if stream.eof:
                break
        return zlib.decompress(packed, bufsize=before - self.left + 1)
