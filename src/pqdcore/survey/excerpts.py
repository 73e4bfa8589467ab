"""A bounded sample of a recording, however long it is."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.recording import Recording

WHOLE_SECONDS = 10.0  # A recording up to this long is read whole, as sampling it would save little.
OPENING_SECONDS = 1.0
PIECE_CYCLES = 6  # They are enough for a few steady frames.
PIECES = 32  # Their median is within a tap step of the recording's.
ENOUGH_SAMPLES_PER_CYCLE = 60  # Faster recordings are thinned.
MAX_VALUE = 1e30  # No unit makes a voltage this large. Such a sample comes from a wrong scale or format.
SCAN_VALUES = 1 << 21  # So many are read at a time, when the whole recording must be searched.


class Excerpts:
    """Stretches of the chosen channels, each (channels, samples), in order of time. `starts` are seconds."""

    def __init__(
        self, pieces: Sequence[NDArray[np.float64]], fs: float, whole: bool, starts: Sequence[float] = (0.0,)
    ) -> None:
        self.fs = fs
        self.whole = whole
        self.starts = tuple(starts)
        self.lengths = tuple([piece.shape[1] for piece in pieces])
        self.joined = np.ascontiguousarray(np.concatenate(pieces, axis=1) if len(pieces) > 1 else pieces[0])
        # One quick pass shows of nearly every recording that no sample is missing or too large.
        self._energy = float(np.vdot(self.joined, self.joined))

    @property
    def has_gaps(self) -> bool:
        return not math.isfinite(self._energy)

    def too_large(self) -> bool:
        if self._energy < MAX_VALUE:
            return False
        return bool((abs(self.joined[np.isfinite(self.joined)]) > MAX_VALUE).any())

    def present(self) -> float:
        """The seconds for which some channel has samples."""
        if not self.has_gaps:
            return sum(self.lengths) / self.fs
        return int(np.count_nonzero(np.isfinite(self.joined).any(axis=0))) / self.fs


def excerpts(
    recording: Recording, rows: Sequence[int], frequency: float, also: Sequence[int] = ()
) -> Excerpts:
    """The opening, pieces spread up to the end, and pieces that begin at the samples `also`."""
    length = recording.source.length
    fs = recording.fs
    opening = round(OPENING_SECONDS * fs)
    piece = round(PIECE_CYCLES * fs / frequency)
    whole = length <= max(WHOLE_SECONDS * fs, opening + PIECES * piece)
    spans = [(0, length if whole else opening)]
    if not whole:
        starts = {
            *np.linspace(opening, length - piece, PIECES).astype(int).tolist(),
            *(min(start, length - piece) for start in also),
        }
        spans += [(start, min(start + piece, length)) for start in sorted(starts)]
    stride = max(1, int(fs / frequency / ENOUGH_SAMPLES_PER_CYCLE))
    pieces = [recording.source.block(rows, *span)[:, ::stride] for span in spans]
    sample = Excerpts(pieces, fs / stride, whole, [start / fs for start, _ in spans])
    if sample.too_large():
        raise PQDError(f"a sample is too large (above {MAX_VALUE:g}); check the scale factors")
    return sample


def liveliest(recording: Recording, rows: Sequence[int], frequency: float) -> list[int]:
    """For each channel, where the piece that varies most begins. It reads the whole recording."""
    piece = round(PIECE_CYCLES * recording.fs / frequency)
    length = recording.source.length
    block = piece * max(1, SCAN_VALUES // (piece * len(rows)))
    best = np.zeros(len(rows))
    where = np.zeros(len(rows), int)
    for start in range(0, length - piece + 1, block):
        stop = min(start + block, length // piece * piece)
        pieces = recording.source.block(rows, start, stop).reshape(len(rows), -1, piece)
        power = np.nan_to_num(pieces.var(axis=2))
        where = np.where(power.max(axis=1) > best, start + piece * power.argmax(axis=1), where)
        best = np.maximum(best, power.max(axis=1))
    return [int(start) for start in where]
