"""Finding the recordings in folders and patterns."""

import glob
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pqdcore.errors import PQDError
from pqdcore.io.disk import File
from pqdcore.io.formats import SUFFIXES, TABLE, ZIP, one_per_record, suffix_of

NOTE_NAME = re.compile(r"read.?me.*|licen[cs]e|notes?|changelog", re.IGNORECASE)
_RECORDER_SUFFIXES = (".cfg", ".cff", ".cev", ".pqd", ".csv")


def recording_files(folder: str | os.PathLike[str], unlisted: list[str] | None = None) -> list[Path]:
    """The recordings at any depth, by suffix, in order of their paths.

    Hidden files and folders, and the usual notes, are passed over. What links reach twice counts once.
    A folder that cannot be listed is added to `unlisted` or, without that, refused.
    """

    def refuse(error: OSError) -> None:
        if unlisted is None:
            raise PQDError(f"cannot list {error.filename}: {error.strerror}; check the path") from error
        unlisted.append(error.filename)

    found: dict[str, Path] = {}
    visited = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(filter(is_visible, folders))
        for name in one_per_record(
            [name for name in sorted(filter(is_visible, files)) if _is_recording(os.path.join(real, name))],
            lambda name, real=real: os.path.exists(os.path.join(real, name)),  # type: ignore[misc]
        ):
            path = os.path.join(real, name)
            if NOTE_NAME.fullmatch(Path(name).stem) and os.path.isfile(path) and is_note(File.at(Path(path))):
                continue
            found.setdefault(os.path.realpath(path) if os.path.islink(path) else path, Path(parent, name))
    return sorted(found.values(), key=lambda path: path.parts)


def expand(paths: Iterable[str | os.PathLike[str]]) -> list[str]:
    """The files that some files, folders and patterns stand for, each once, in the order given.

    What matches nothing stays in the list, to be refused in its turn.
    """
    names = []
    for path in [os.fspath(path) for path in paths]:
        if not path:
            raise PQDError("a path is empty; give a file, a folder or a pattern")
        matches = [] if os.path.exists(path) else sorted(glob.glob(path, recursive=True))
        files: list[str] = []
        for match in matches or [path]:
            if os.path.isdir(match):
                files += map(str, recording_files(match, unlisted=files))
            elif not matches or _is_recording(match):
                files.append(match)
        names += files or [path]
    distinct: dict[str, str] = {}
    for name in names:
        distinct.setdefault(os.path.abspath(name), name)
    return [distinct[path] for path in one_per_record(distinct, os.path.exists)]


def stored_size(path: str) -> int:
    """The bytes of a recording, with the data of a COMTRADE pair. Those that cannot be found count as 0."""
    stem, suffix = os.path.splitext(path)
    parts = (f"{stem}.dat", f"{stem}.DAT") if suffix.lower() == ".cfg" else (path,)
    return next((os.path.getsize(part) for part in parts if os.path.isfile(part)), 0)


def is_visible(name: str) -> bool:
    return not name.startswith((".", "~$")) and name != "__MACOSX"


def is_note(file: File, fs: float | None = None, by_name: bool = True) -> bool:
    """Whether it is text about the data, such as a README or an index, that only has a recording's suffix."""
    if suffix_of(file.name) not in TABLE.suffixes or (
        by_name and not NOTE_NAME.fullmatch(Path(file.name).stem)
    ):
        return False
    try:
        TABLE.open(file, fs, None)
    except PQDError:
        return True
    return False


def _is_recording(path: str) -> bool:
    """By its suffix, or as a zip of any suffix that holds a recorder's own files."""
    if suffix_of(path) in SUFFIXES:
        return True
    import zipfile

    with suppress(Exception):  # Whatever is no sound zip is some other file.
        if os.path.isfile(path) and re.match(ZIP, File.at(Path(path)).read(0, 4)):
            with zipfile.ZipFile(path) as archive:
                return any(suffix_of(name) in _RECORDER_SUFFIXES for name in archive.namelist())
    return False
