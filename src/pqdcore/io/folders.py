"""Finding the recordings in folders and patterns, among notes and an earlier run's results."""

import glob
import os
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pqdcore.errors import PQDError, some
from pqdcore.io.disk import File, state_of
from pqdcore.io.formats import EXCEL, SUFFIXES, TEXT, ZIP, format_of, one_per_recording, suffix_of
from pqdcore.io.packed import without_gz

NOTE_NAME = re.compile(r"read.?me.*|licen[cs]e|notes?|changelog", re.IGNORECASE)
_RECORDER_SUFFIXES = (".cfg", ".cff", ".cev", ".pqd", ".csv")
_PAIR_SUFFIXES = (".cfg", ".CFG", ".dat", ".DAT")
_ANY_DEPTH = re.compile(r"(?<![^/\\])\*\*(?:[/\\]|$)")
"""This finds ** where it is a whole part of a pattern."""

# The tables that pqdcore writes are known by their first columns.
_OWN_HEADINGS = {
    "events": re.compile(rb"source,station,kind,start,duration,"),
    "incidents": re.compile(rb"source,station,time,start,duration,cause,"),
    "measurements": re.compile(rb"(time,)?start,duration,flagged,partial,"),
}
# A Parquet file's footer begins with its schema, in which each name follows its length and a few type codes.
_OWN_SCHEMA = re.compile(rb"(?s)\x05start.{1,24}\x08duration.{1,24}\x07flagged.{1,24}\x07partial")
_HEADING_BYTES = 256  # So many hold the first columns of a heading or a schema.
_MAX_NAMED_TABLES = 3

OWN_TABLES = tuple(_OWN_HEADINGS)
OWN_LISTS = ("events", "incidents")
"""These can be read neither as waveforms nor as trends."""

Stamp = tuple[tuple[int, ...], ...]


def recording_files(folder: str | os.PathLike[str], unlisted: list[str] | None = None) -> list[Path]:
    """The recordings at any depth, by suffix, in order of their paths.

    Hidden files and folders, and the usual notes, are passed over. What links reach twice counts once.
    A folder that cannot be listed is added to `unlisted` or, without that, refused.
    """
    errors: list[OSError] = []
    paths = [Path(parent, name) for parent, names in _walk(os.fspath(folder), errors) for name in names]
    if unlisted is not None:
        unlisted += [error.filename for error in errors]
    elif errors:
        raise PQDError(f"cannot list {errors[0].filename}: {errors[0].strerror}; check the path")
    names = [str(path) for path in paths if _is_recording(str(path)) and not _is_note_at(path)]
    return sorted(map(Path, _distinct(names)), key=lambda path: path.parts)


def expand(paths: Iterable[str | os.PathLike[str]]) -> list[str]:
    """The files that some files, folders and patterns stand for, each once, in the order given.

    What matches nothing stays in the list, to be refused in its turn.
    """
    names = []
    for path in [os.fspath(path) for path in paths]:
        if not path:
            raise PQDError("a path is empty; give a file, a folder or a pattern")
        files: list[str] = []
        for match in [path] if os.path.exists(path) else sorted(_matches(path)):
            if os.path.isdir(match):
                files += map(str, recording_files(match, unlisted=files))
            elif _is_recording(match):
                files.append(match)
        names += files or [path]
    return _distinct(names)


def without_own_tables(
    files: Sequence[str], named: Collection[str], kinds: Collection[str] = OWN_TABLES
) -> tuple[list[str], list[str]]:
    """The files less an earlier run's tables of some `kinds`, and the note that names those.

    A table stays if the user `named` it, or if there is no other file, so that its refusal is heard.
    """
    given = set(named)
    own = [file for file in files if file not in given and _own_kind(file) in kinds]
    if len(own) == len(files):
        return list(files), []
    passed_over = set(own)
    return [file for file in files if file not in passed_over], own_table_notes(own)


def own_table_notes(files: Sequence[str]) -> list[str]:
    """The note that names the tables which a search has passed over, if there are any."""
    return [f"passed over as pqdcore's own results: {some(files, _MAX_NAMED_TABLES)}"] if files else []


def refuse_own_table(path: str, kinds: Collection[str] = OWN_TABLES) -> None:
    """Refuse a table of one of these `kinds`, which a reader would take for damaged samples."""
    kind = _own_kind(path)
    if kind not in kinds:
        return
    remedy = "give the recordings that it was made from"
    if kind not in OWN_LISTS:
        remedy += ", or give it to pqdcore measure (pqdcore.read_trends in Python)"
    raise PQDError(f"this is a table of {kind} that pqdcore wrote, and holds no waveform; {remedy}")


def _own_kind(path: str) -> str:
    """Which of `OWN_TABLES` a file is. It is empty for any other file."""
    suffix = suffix_of(path)
    if suffix not in (".csv", ".parquet") or not os.path.isfile(path):
        return ""
    # Whoever reads the whole file says what is wrong with it.
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        if suffix == ".csv":
            heading = file.read(_HEADING_BYTES)
            return next((kind for kind, pattern in _OWN_HEADINGS.items() if pattern.match(heading)), "")
        # The file ends with its footer, four bytes for the footer's length, and four for a mark.
        footer_end = file.seek(-8, os.SEEK_END)
        file.seek(footer_end - int.from_bytes(file.read(4), "little"))
        if _OWN_SCHEMA.search(file.read(_HEADING_BYTES)):
            return "measurements"
    return ""


def _walk(top: str, errors: list[OSError]) -> Iterator[tuple[str, list[str]]]:
    """Each visible folder once, however links loop, with its visible files."""
    visited = set()
    for parent, folders, files in os.walk(top, onerror=errors.append, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(filter(is_visible, folders))
        yield parent, sorted(filter(is_visible, files))


def _matches(pattern: str) -> Iterator[str]:
    """As `glob`, whose own `**` follows a loop of links some 40 deep."""
    head, *rest = _ANY_DEPTH.split(pattern, maxsplit=1)
    if not rest:
        yield from glob.glob(pattern)
        return
    for top in glob.glob(head) if head else [os.curdir]:
        for parent, _ in _walk(top, []):
            folder = parent if head else parent[len(os.curdir + os.sep) :]
            yield from _matches(os.path.join(glob.escape(folder), rest[0] or "*"))


def _distinct(names: list[str]) -> list[str]:
    """The first name of each recording, whichever of its files and links the names give."""
    given = {os.path.abspath(name): name for name in reversed(names)}
    first: dict[str, str] = {}
    for path in one_per_recording(map(os.path.abspath, names), os.path.exists):
        first.setdefault(os.path.realpath(path), given[path])
    return list(first.values())


def stamp(path: str | os.PathLike[str]) -> Stamp:
    """The size, time of change and identity of a file, and of the other half of a COMTRADE pair."""
    path = os.fspath(path)
    plain = without_gz(path)
    stem, suffix = os.path.splitext(plain)
    pair = [stem + one + end for one in _PAIR_SUFFIXES for end in ("", ".gz") if suffix in _PAIR_SUFFIXES]
    found = []
    for part in (path, *pair):
        with suppress(OSError, ValueError):
            found.append(state_of(os.stat(part)))
    return tuple(dict.fromkeys(found))


def stored_size(path: str) -> int:
    """The bytes of a recording's files. Those that cannot be found count as 0."""
    return sum(size for size, *_ in stamp(path))


def is_visible(name: str) -> bool:
    return not name.startswith((".", "~$")) and name != "__MACOSX"


def is_note(file: File, fs: float | None = None, by_name: bool = True) -> bool:
    """Whether it is text about the data, such as a README or an index, that only has a recording's suffix."""
    if by_name and not NOTE_NAME.fullmatch(Path(file.name).stem):
        return False
    if suffix_of(file.name) not in TEXT.suffixes + EXCEL.suffixes:
        return False
    try:
        format_of(file).open(file, fs, None)
    except PQDError:
        return True
    return False


def _is_note_at(path: Path) -> bool:
    return bool(NOTE_NAME.fullmatch(path.stem)) and path.is_file() and is_note(File.at(path))


def _is_recording(path: str) -> bool:
    """By its suffix, or as a zip of any suffix that holds a recorder's own files."""
    if suffix_of(path) in SUFFIXES:
        return True
    with suppress(Exception):  # Whatever is no sound zip is some other file.
        if os.path.isfile(path) and re.match(ZIP, File.at(Path(path)).read(0, 4)):
            with zipfile.ZipFile(path) as archive:
                return any(suffix_of(name) in _RECORDER_SUFFIXES for name in archive.namelist())
    return False
