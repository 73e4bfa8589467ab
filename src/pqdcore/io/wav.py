"""WAV and RF64, read here because scipy.io.wavfile cannot give 24-bit or truncated data in blocks."""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.axis import MAX_SAMPLES, time_axis
from pqdcore.io.disk import DiskArray, File, Floats, Vector, VectorSource
from pqdcore.io.formats import MAX_CHANNELS
from pqdcore.recording import Channel, Recording, Source, default_names

_PCM = 1
_FLOAT = 3
_EXTENSIBLE = 0xFFFE
_TYPES = {(_PCM, 1): "u1", (_PCM, 2): "<i2", (_PCM, 3): "<i4", (_PCM, 4): "<i4"}
_TYPES |= {(_FLOAT, 4): "<f4", (_FLOAT, 8): "<f8"}
_MAX_CHUNKS = 10_000
"""A file with more chunks than this before its data is damaged."""
_MAX_TAIL = 4096
"""Up to so many bytes after the data are taken for a tag or for padding."""
_DAMAGED = "the WAV header is damaged; export or copy the file again"


@dataclass(frozen=True, eq=False)
class _TopBytes:
    """24-bit samples, fetched as 32-bit words whose lowest byte belongs to the sample before."""

    words: Source

    @property
    def length(self) -> int:
        return self.words.length

    def block(self, rows: Sequence[int], start: int, stop: int) -> Floats:
        return np.floor(self.words.block(rows, start, stop) / 256)


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """The one recording of a WAV file."""
    with file.open() as stream:
        try:
            description, declared = _find_data(stream)
            code, channels, rate, width = _format(description)
        except struct.error as error:
            raise PQDError(_DAMAGED) from error
        start = stream.tell()
        held = file.size - start
        size, notes = _data_size(stream, declared, held)
    frame = channels * width
    length = min(size, held) // frame
    expected = size // frame
    if not length:
        raise PQDError("the file holds no complete sample; export or copy it again")
    if expected > MAX_SAMPLES:
        raise PQDError(f"the header declares {expected:,} samples, above {MAX_SAMPLES:,}; export it in parts")

    dtype = np.dtype(_TYPES[code, width])
    table = DiskArray(file, start + width - dtype.itemsize, dtype, (channels, length), (width, frame))
    vectors = tuple(Vector(table[row], offset=-128 if width == 1 else 0) for row in range(channels))
    stored = VectorSource(vectors, length)
    grid = time_axis(
        _TopBytes(stored) if width == 3 else stored,
        channels,
        None,
        stated=[float(rate)],
        fs=fs,
        absent=expected - length,
    )
    details = tuple(Channel(name, "counts" if code == _PCM else "") for name in default_names(channels))
    return [Recording(grid.source, grid.fs, details, notes=(*notes, *grid.notes))]


def _find_data(file: BinaryIO) -> tuple[bytes, int]:
    """Move to the first sample. Returns the format chunk and the declared size of the data."""
    head = file.read(12)
    if head[:4] not in (b"RIFF", b"RF64", b"BW64") or head[8:] != b"WAVE":
        raise PQDError("not a RIFF or RF64 WAV file; check its type, or export it again as PCM WAV")
    chunks: dict[bytes, bytes] = {}
    for _ in range(_MAX_CHUNKS):
        name, size = struct.unpack("<4sI", file.read(8))
        if name == b"data":
            if size == 0xFFFFFFFF and b"ds64" in chunks:
                (size,) = struct.unpack_from("<q", chunks[b"ds64"], 8)
            return chunks.get(b"fmt ", b""), size
        chunks[name] = file.read(min(size, 40))
        file.seek(size + size % 2 - len(chunks[name]), 1)
    raise PQDError(_DAMAGED)


def _format(chunk: bytes) -> tuple[int, int, int, int]:
    """The encoding, the channel count, the rate and the bytes a sample."""
    code, channels, rate, _, frame, bits = struct.unpack_from("<HHIIHH", chunk)
    if code == _EXTENSIBLE:
        (code,) = struct.unpack_from("<H", chunk, 24)
    if code not in (_PCM, _FLOAT):
        raise PQDError(f"the audio is compressed (format {code:#x}); export it as PCM or float WAV")
    if not 0 < channels <= MAX_CHANNELS:
        raise PQDError(f"the header declares {channels:,} channels; give 1 to {MAX_CHANNELS:,}")
    if code == _PCM and bits > 32:
        raise PQDError(f"integer samples of {bits} bits are not read; export them as 32-bit or float WAV")
    width, spare = divmod(frame, channels)
    if spare or not rate or (code, width) not in _TYPES or not 4 * width < bits <= 8 * width:
        raise PQDError(_DAMAGED)
    return code, channels, rate, width


def _data_size(file: BinaryIO, declared: int, held: int) -> tuple[int, list[str]]:
    """The size that the data was meant to have, given the bytes `held` from its start to the file's end."""
    # A writer that cannot seek back leaves zero, or about the largest signed or unsigned number.
    if declared <= 0 or (declared > held and min(abs(declared - 2**31), abs(declared - 2**32)) < 2**16):
        return held, []
    if held > declared + _MAX_TAIL:
        file.seek(declared, 1)
        tail = file.read(_MAX_TAIL)
        chunk = re.match(rb"(?s)\0?(?:ID3|[\w ]{4}(.{4}))", tail)
        if any(tail) and not (chunk and int.from_bytes(chunk[1] or b"", "little") < held - declared):
            return held, ["the file holds more samples than its header declares; read them all"]
    return declared, []
