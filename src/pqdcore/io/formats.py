"""The table of formats, which of them a file is in, and what all their readers share.

A format is a module with `open_file(file, fs, encoding)`, and a row in `FORMATS`.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from pqdcore._utils.checks import require_module
from pqdcore.errors import PQDError
from pqdcore.io.disk import ChangedError, File
from pqdcore.io.packed import LimitError, without_gz
from pqdcore.recording import Channel, Recording

if TYPE_CHECKING:
    from pqdcore.io.columns import Table

MAX_CHANNELS = 10_000
"""The most analog channels in one recording."""
_MAX_LISTED = 40
"""The most names in one note. The others are counted."""
_MAX_FAULTS = 3
"""The most parts of a file whose refusal is quoted. The others are only named."""
_LONGEST_NAME = 60
_MAX_UNEVEN_SAMPLES = 2
"""Two rates seldom end together. Parts that differ by more of the slower's samples are other captures."""
_AMPERES = re.compile(r"[km]?A|(?i:amps?|amperes?)")
_CURRENT_NAME = re.compile(r"(?i)i[ _]?l?[abcn0-9]?|current.*")

_OPENING_BYTES = 64
ZIP = rb"PK\x03\x04"


class Format(NamedTuple):
    module: str
    """Its `open_file(file, fs, encoding)` gives the recordings. It is imported when first used."""
    suffixes: tuple[str, ...]
    opening: bytes | None = None
    """A pattern for the first bytes."""
    described_by: tuple[str, str] | None = None
    """A pattern for the end of a data file's name, and the suffix of the file that describes the data."""
    library: str | None = None
    """What it needs from the `formats` extra."""
    has_tables: bool = False
    """Whether analysers store trends in it. Then its module has `read_tables(file, encoding, rows)` too."""

    def description(self, name: str) -> str | None:
        """The name of the file that describes this one."""
        if self.described_by and (end := re.search(f"(?i){self.described_by[0]}$", name)):
            return name[: end.start()] + self.described_by[1]
        return None

    def open(self, file: File, fs: float | None, encoding: str | None) -> list[Recording]:
        return self._reader().open_file(file, fs, encoding)

    def tables(self, file: File, encoding: str | None, rows: int | None) -> Iterable[Table]:
        """With `rows`, each table may end after so many."""
        return self._reader().read_tables(file, encoding, rows) if self.has_tables else ()

    def _reader(self) -> Any:
        if self.library:
            require_module(self.library, "this format", "formats")
        return import_module(f"pqdcore.io.{self.module}")


TEXT = Format("delimited", (".csv", ".tsv", ".txt", ".asc", ".prn", ".lvm", ".out"), has_tables=True)
ARCHIVE = Format("archive", (".zip", ".zic", ".gz"), ZIP + rb"|\x1f\x8b\x08", has_tables=True)
EXCEL = Format("excel", (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"), ZIP, library="openpyxl", has_tables=True)
FORMATS = (
    ARCHIVE,
    Format("comtrade", (".cfg", ".dat", ".cff"), rb"(?i)\W{0,8}file type", (r"\.dat", ".cfg")),
    TEXT,
    Format("pqdif", (".pqd", ".pqdif"), rb"\x40\x14\x11\x4a", has_tables=True),
    Format("npy", (".npy", ".npz"), rb"\x93NUMPY|" + ZIP),
    Format("mat", (".mat",), rb"MATLAB 5"),
    Format("wav", (".wav",), rb"(?s)(RIFF|RF64|BW64).{4}WAVE"),
    Format("pscad", (".out",), rb"\W{0,8}PGB\(", (r"_\d{2,4}\.out", ".inf")),
    Format("atp", (".pl4",), rb"(?s)\x84\d\d-\w{3}-|n\0{3}.{4}\x01\0{7}\x02\0{3}t\0"),
    Format("sel", (".cev",), rb'\W{0,8}"FID",'),
    EXCEL,
    Format("parquet", (".parquet",), rb"PAR1\x15", library="pyarrow", has_tables=True),
    Format("hdf5", (".h5", ".hdf5"), rb"\x89HDF|MATLAB 7\.3", library="h5py"),
    Format("tdms", (".tdms",), rb"TDSm", library="nptdms"),
)
"""Where several fit a file, the first is taken."""

SUFFIXES = tuple(dict.fromkeys(suffix for one in FORMATS for suffix in one.suffixes))


def suffix_of(name: str | os.PathLike[str]) -> str:
    return os.path.splitext(name)[1].lower()


def may_hold_tables(name: str) -> bool:
    """False if a file's suffix is that of a format which holds only waveforms."""
    named = [one for one in FORMATS if suffix_of(name) in one.suffixes]
    return not named or any(one.has_tables for one in named)


def format_of(file: File) -> Format:
    """By the content where that tells, else by the companion file or the suffix. With neither, it is text."""
    opening = file.read(0, _OPENING_BYTES)
    suffix = suffix_of(file.name)
    named = [one for one in FORMATS if suffix in one.suffixes]
    for one in (*named, *FORMATS):
        if one.opening and re.match(one.opening, opening):
            return one
    for one in named[1:]:
        description = one.description(file.name)
        if description and file.beside(description):
            return one
    if suffix and not named:
        raise PQDError(f"unknown file type {suffix!r}; give one of {', '.join(SUFFIXES)}")
    return named[0] if named else TEXT


def _describes(name: str, exists: Callable[[str], bool]) -> bool:
    """Whether this description exists. An .inf beside a .cfg is COMTRADE's, and describes no data file."""
    stem, suffix = os.path.splitext(name)

    def has(ending: str) -> bool:
        return exists(stem + ending) or exists(stem + ending.upper())

    return has(suffix) and (suffix == ".cfg" or not has(".cfg"))


def one_per_recording(names: Iterable[str], exists: Callable[[str], bool]) -> list[str]:
    """Of the files that share a description, such as a .cfg and its .dat, one stands for them all."""
    recordings: dict[object, str] = {}
    described = [(name, without_gz(name)) for name in names]
    listed = {plain.casefold(): name for name, plain in described}
    for name, plain in described:
        found = next(filter(None, (one.description(plain) for one in FORMATS)), None)
        if found is None or not (found.casefold() in listed or _describes(found, exists)):
            recordings[name] = name
        elif found.casefold() not in listed:
            recordings.setdefault((found,), name)
    return list(recordings.values())


def gather(parts: Iterable[tuple[str, Callable[[], list[Recording]]]], if_none: str) -> list[Recording]:
    """The recordings of every named part, such as a sheet or a group.

    A part that is refused, or holds no recording, becomes a note on the others. If all are, it is an error.
    """
    found = []
    refused = []
    bare = []
    for name, read in parts:
        try:
            recordings = read()
        except (LimitError, ChangedError):
            raise
        except PQDError as error:
            refused.append((name, f"{name} was not read: {error}"))
            continue
        found += [(name, recording) for recording in recordings]
        if not recordings:
            bare.append(name)
    if not found:
        raise PQDError(refused[0][1] if refused else if_none)
    notes = [reason for _, reason in refused[:_MAX_FAULTS]]
    notes += left_out("other parts that cannot be read", [name for name, _ in refused[_MAX_FAULTS:]])
    notes += left_out("parts without a waveform", bare)
    found = _with_their_currents(found)
    if len(found) > 1:
        found = [(name, replace(one, notes=(f"from {name}", *one.notes))) for name, one in found]
    return [replace(one, notes=(*one.notes, *notes)) for _, one in found]


def _with_their_currents(found: list[tuple[str, Recording]]) -> list[tuple[str, Recording]]:
    """A part that holds only currents joins the one other part that covers the same time, if there is one."""
    parts = dict(enumerate(found))
    currents = {index for index, (_, one) in parts.items() if all(map(_is_current, one.details))}
    others = defaultdict[datetime | None, list[int]](list)
    for index, (_, one) in parts.items():
        if index not in currents:
            others[one.start_time].append(index)
    for index in sorted(currents):
        name, own = parts[index]
        if len(others[own.start_time]) != 1:
            continue
        (other,) = others[own.start_time]
        other_name, voltages = parts[other]
        if abs(own.duration - voltages.duration) <= _MAX_UNEVEN_SAMPLES / min(own.fs, voltages.fs):
            parts[other] = other_name, _joined(voltages, own, name)
            del parts[index]
    return list(parts.values())


def _is_current(channel: Channel) -> bool:
    return bool(_AMPERES.fullmatch(channel.unit) if channel.unit else _CURRENT_NAME.fullmatch(channel.name))


def _joined(voltages: Recording, currents: Recording, name: str) -> Recording:
    from pqdcore.io.axis import Grid, Placed, on_one_grid  # Imported late, to start up faster.

    parts = [
        Placed(Grid(one.source, one.fs, list(one.notes)), len(one.details), 0) for one in (voltages, currents)
    ]
    grid = on_one_grid(parts, voltages.fs, 0).grid
    note = f"the currents are from {name}"
    if currents.fs != voltages.fs:
        note += f", and were interpolated from {currents.fs:g} Hz"
    details = voltages.details + currents.details
    return replace(voltages, source=grid.source, details=details, notes=(*grid.notes, note))


def left_out(what: str, names: Sequence[str]) -> list[str]:
    """The note that names what a reader did not use, if there is any such thing."""
    return [f"{what} were left out: {_listed(names)}"] if names else []


def missing_note(counts: Iterable[int], names: Sequence[str]) -> list[str]:
    """The note on the missing values of each channel, if there are any."""
    affected = [(name, count) for name, count in zip(names, counts, strict=True) if count]
    if not affected:
        return []
    total = sum(count for _, count in affected)
    return [f"{total:,} missing value(s) in {_listed([name for name, _ in affected])} are left as gaps"]


def _listed(names: Sequence[str]) -> str:
    listed = ", ".join(name[:_LONGEST_NAME] for name in names[:_MAX_LISTED])
    if len(names) > _MAX_LISTED:
        listed += f" and {len(names) - _MAX_LISTED:,} more"
    return listed


def require_few(channels: int) -> int:
    if channels > MAX_CHANNELS:
        raise PQDError(f"the file holds {channels:,} channels, above {MAX_CHANNELS:,}; save fewer")
    return channels
