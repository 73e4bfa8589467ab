"""Binary records, fetched a few at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.io.comtrade.config import VALUE_TYPES, Config
from pqdcore.io.comtrade.status import Bits, HeldRows
from pqdcore.io.disk import File
from pqdcore.io.vectors import Floats, Indices, Mask

_STATUS_PIECE_BYTES = 1 << 19
"""Of records searched at once: few enough to stay in the processor's cache."""
_NO_STAMP = 0xFFFFFFFF
_MIN_CODE_RUN = 3
"""Samples; a live wave passes through -1 in one."""
_QUIET_COUNTS = 20
_PADDING = (0, 0x1A1A1A1A, 0xFFFFFFFF)
"""The sample number of a record that is nothing but padding bytes."""


def record_type(encoding: str, analogs: int, statuses: int) -> np.dtype[np.void]:
    values, words = VALUE_TYPES[encoding], (statuses + 15) // 16
    return np.dtype(
        [("number", "<u4"), ("stamp", "<u4"), ("values", values, (analogs,)), ("status", "<u2", (words,))]
    )


@dataclass(frozen=True, eq=False)
class Records:
    """Each has a sample `number`, a time `stamp`, unscaled `values` and `status` bits."""

    data: File
    config: Config
    dtype: np.dtype[np.void]
    length: int
    numbered: bool = False
    """Whether the sample numbers count up, so that padding can be told from data."""

    def records(self, start: int, stop: int) -> NDArray[np.void]:
        size = self.dtype.itemsize
        return np.frombuffer(self.data.read(start * size, (stop - start) * size), self.dtype)

    def clocks(self, records: NDArray[np.void]) -> tuple[Floats, Floats]:
        """The sample numbers and the timestamps, NaN where there is none."""
        numbers, stamps = records["number"].astype(np.float64), records["stamp"].astype(np.float64)
        stamps[stamps == _NO_STAMP] = np.nan
        padding = self._padding(records)
        numbers[padding] = stamps[padding] = np.nan
        return numbers, stamps

    def missing(self, records: NDArray[np.void]) -> Mask:
        """Which of the (records, channels) values hold no reading."""
        values = records["values"]
        if values.dtype.kind == "f":
            missing: Mask = ~(np.abs(values) < np.finfo(np.float32).max)
        elif values.itemsize == 4:
            missing = values == np.iinfo(np.int32).min
        else:
            missing = _find_word(records, np.iinfo(np.int16).min, values.shape[1])
        if self.config.is_1991 and self.config.encoding == "BINARY":
            # That revision's code, 0xFFFF, is also the everyday value -1.
            code = values == -1
            missing |= code & np.array([analog.lowest >= 0 for analog in self.config.analogs])
            missing[code.all(axis=1) & (values.shape[1] >= 3)] = True
            missing |= _runs_amid_a_wave(code, values)
        missing[self._padding(records)] = True
        return missing

    def states(self, start: int, stop: int) -> Iterator[tuple[Indices, Bits]]:
        size, width = self.dtype.itemsize, self.dtype["status"].itemsize
        whole = np.dtype([("before", f"V{size - width}"), ("status", f"V{width}")])  # Faster than words.
        piece = max(_STATUS_PIECE_BYTES // size, 2)
        for low in range(start, stop, piece):
            records = self.records(low, min(low + piece, stop))
            rows, states = np.arange(low, low + len(records)), records.view(whole)["status"].copy()
            if len(padding := self._padding(records)):
                rows, states = np.delete(rows, padding), np.delete(states, padding)
            octets = states.view(np.uint8)
            changed = np.zeros(len(rows), dtype=bool)
            changed[:1] = changed[np.flatnonzero(octets[width:] != octets[:-width]) // width + 1] = True
            yield rows[changed], octets.reshape(-1, width)[np.flatnonzero(changed)]

    def loaded(self) -> HeldRows:
        rows, bits = zip(*self.states(0, self.length), strict=True)
        return HeldRows(np.concatenate(rows), np.concatenate(bits))

    def _padding(self, records: NDArray[np.void]) -> NDArray[np.intp]:
        """The records that were never written: one padding byte throughout."""
        if not self.numbered:
            return np.empty(0, np.intp)
        alike = np.flatnonzero(records["number"] == records["stamp"])
        if len(alike):
            alike = alike[_is_padding(records["number"][alike])]
            octets = records[alike].view(np.uint8).reshape(-1, self.dtype.itemsize)
            alike = alike[(octets == octets[:, :1]).all(axis=1)]
        # A file numbered from zero may truly open with a record of zeros.
        opens = len(alike) and alike[0] == 0 and len(records) > 1 and records["number"][1] == 1
        return alike[1:] if opens else alike


def _runs_amid_a_wave(code: Mask, values: NDArray[np.integer]) -> Mask:
    """The runs of a code that a live wave cannot make, nor the noise of a dead line around zero."""
    found = np.zeros_like(code)
    lasting = code[_MIN_CODE_RUN - 1 :] & code[: 1 - _MIN_CODE_RUN]
    for column in np.flatnonzero(lasting.any(axis=0)):
        edges = np.flatnonzero(np.diff(code[:, column], prepend=False, append=False)).reshape(-1, 2)
        loud = np.abs(values[:, column].astype(np.int32)) > _QUIET_COUNTS
        for start, stop in edges[edges[:, 1] - edges[:, 0] >= _MIN_CODE_RUN].tolist():
            sides = loud[max(start - _MIN_CODE_RUN, 0) : start], loud[stop : stop + _MIN_CODE_RUN]
            found[start:stop, column] = all(side.any() or not len(side) for side in sides)
    return found


def _is_padding(numbers: NDArray[np.integer]) -> Mask:
    return np.asarray((numbers[:, np.newaxis] == _PADDING).any(axis=1))


def _find_word(records: NDArray[np.void], word: int, analogs: int) -> Mask:
    """`records["values"] == word`, several times faster for searching the bytes as they lie."""
    rows, columns = np.divmod(np.flatnonzero(records.view("<i2") == word), records.itemsize // 2)
    columns -= 4  # The words of the sample number and the timestamp.
    analog = (columns >= 0) & (columns < analogs)
    found = np.zeros((len(records), analogs), dtype=bool)
    found[rows[analog], columns[analog]] = True
    return found


def open_binary(data: File, config: Config) -> Records:
    """Check that the records have the declared layout, as any other would read as plausible noise."""
    dtype = record_type(config.encoding, len(config.analogs), config.statuses)
    size = data.size
    table = Records(data, config, dtype, size // dtype.itemsize)
    numbers = table.records(0, min(table.length, 64))["number"].astype(np.int64)
    if len(numbers) < 2:
        return table
    written = numbers[: np.flatnonzero(~_is_padding(numbers)).max(initial=0) + 1]
    if np.count_nonzero(np.diff(written) == 1) > (len(written) - 1) / 2:
        return replace(table, numbered=True)
    if size != config.ends[-1] * dtype.itemsize and np.ptp(numbers) > 0:
        raise PQDError(
            f"{data.name} does not hold the {config.encoding} records of {len(config.analogs)} analog "
            f"and {config.statuses} status channels that the configuration declares; "
            "check that the files belong together, and the data file type"
        )
    return table
