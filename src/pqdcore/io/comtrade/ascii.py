"""ASCII data, parsed a piece at a time into records like those of binary data."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from pqdcore._kernels import counts
from pqdcore.errors import PQDError
from pqdcore.io.comtrade.binary import Records
from pqdcore.io.comtrade.config import Config
from pqdcore.io.comtrade.separators import data_with_commas
from pqdcore.io.disk import File
from pqdcore.io.rows import parse_rows
from pqdcore.io.text import PADDING, text_pieces
from pqdcore.io.vectors import Floats

_MISSING_CODES = (99999, 999999)
_BLANK = PADDING + ' \t\f,"'
_QUOTED_LINE = re.compile(r'(?m)^"([^"\n]*)"$')  # as a spreadsheet saves a line that it held in one cell


def open_text(data: File, config: Config, encoding: str | None) -> Records:
    values, status = ("values", float, (len(config.analogs),)), ("status", "u1", (-(-config.statuses // 8),))
    dtype = np.dtype([("number", float), ("stamp", float), values, status])
    parsed = File.of(data.name, (part.tobytes() for part in _records(data, config, encoding, dtype)))
    return Records(parsed, config, dtype, parsed.size // dtype.itemsize)


def _records(
    data: File, config: Config, encoding: str | None, dtype: np.dtype[np.void]
) -> Iterator[NDArray[np.void]]:
    """Each piece is judged with the last rows of the one before, so its own last row waits for the next."""
    used = 2 + len(config.analogs)
    held = np.zeros((0, used + config.statuses))
    for cells in _cells(data, config, encoding):
        cells = np.vstack([held, cells])
        if np.isnan(states := cells[:, used:]).any():  # A cell that is empty, or no number, keeps its state.
            known = np.where(np.isnan(states), 0, np.arange(len(states))[:, np.newaxis])
            states[:] = np.take_along_axis(states, np.maximum.accumulate(known), axis=0)
        yield _packed(cells, config, dtype)[max(len(held) - 1, 0) : -1]
        held = cells[-2:]
    yield _packed(held, config, dtype)[-1:]


def _packed(cells: Floats, config: Config, dtype: np.dtype[np.void]) -> NDArray[np.void]:
    records, used = np.empty(len(cells), dtype), 2 + len(config.analogs)
    records["number"], records["stamp"] = np.where(np.isfinite(cells[:, :2]), cells[:, :2], np.nan).T
    records["values"], records["status"] = cells[:, 2:used], np.packbits(cells[:, used:] > 0, 1, "little")
    highest = np.array([analog.highest for analog in config.analogs])
    for code in _MISSING_CODES:  # One inside a channel's declared range may be a reading, unless it repeats.
        if (found := records["values"] == code).any():
            missing, repeats = found & ((highest <= code) | np.isinf(highest)), found[1:] & found[:-1]
            missing[1:] |= repeats
            missing[:-1] |= repeats
            records["values"][missing] = np.nan
    return records


def _cells(data: File, config: Config, encoding: str | None) -> Iterator[Floats]:
    line, rows = 1, 0
    pieces = filter(None, data_with_commas(text_pieces(data, encoding), data.name))
    for piece, following in pairwise(chain(pieces, [""])):
        text = _QUOTED_LINE.sub(r"\1", piece) if '"' in piece else piece
        if not following:
            text = _whole_lines(text, config, config.ends[-1] - rows)
        cells = _parse(text, line, data.name, config)
        yield cells
        line, rows = line + piece.count("\n"), rows + len(cells)


def _whole_lines(text: str, config: Config, lacking: int) -> str:
    """The file's last piece, without a last line that is cut short or only marks the end."""
    lines = text.split("\n")
    filled = [at for at, line in enumerate(lines) if line.strip(_BLANK)]
    if not filled:
        return ""
    *before, last = lines[: filled[-1] + 1]
    used = 2 + len(config.analogs)
    fields = lines[filled[-2]].count(",") + 1 if len(filled) > 1 else used
    complete = last.count(",") + 1 >= min(fields, used + config.statuses)
    # A line without its break may be cut mid-number: trust it only if it completes the record.
    if complete and (filled[-1] < len(lines) - 1 or len(filled) >= lacking):
        before.append(last.rstrip(PADDING))
    return "\n".join([*before, ""])


def _parse(text: str, first: int, name: str, config: Config) -> Floats:
    """The numbers of the lines that are not empty. Status cells may be left out altogether."""
    used = 2 + len(config.analogs)
    declared = used + config.statuses
    # Nearly all recorders write plain counts, which a kernel reads several times as fast as pandas.
    if declared * (length := text.count("\n")) <= len(text):
        plain = np.empty((length, declared))
        if counts.parse(text.encode(errors="replace"), plain) and not np.isnan(plain[:, -1]).any():
            return plain
    rows = parse_rows(text, ",", declared, dict.fromkeys(range(declared), "."))
    garbled = np.asarray(rows.words[:, :used].any(axis=1))
    if not len(odd := np.flatnonzero(garbled | rows.overlong | np.isnan(rows.numbers[:, -1]))):
        return rows.numbers
    lines, kept = text.split("\n"), np.ones(len(garbled), bool)
    for row in odd.tolist():
        cells, place = lines[row].split(","), f"line {first + row} of {name}"
        if not lines[row].strip(_BLANK):
            kept[row] = False
        elif len(cells) != used and (len(cells) < declared or "".join(cells[declared:]).strip(_BLANK)):
            raise PQDError(
                f"{place} has {len(cells)} comma-separated field(s), but the configuration declares "
                f"{declared}; check that the files belong together, or correct the line"
            )
        elif garbled[row]:
            raise PQDError(f"{place} is not all numbers: {lines[row][:80]!r}; correct or delete it")
    return rows.numbers[kept]
