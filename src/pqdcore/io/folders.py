"""Finding the recordings in a folder."""

import os
from pathlib import Path

from pqdcore.errors import PQDError
from pqdcore.io import FORMATS


def recording_files(folder: str | os.PathLike[str]) -> list[Path]:
    """The recordings at any depth, by suffix, in order of their paths.

    A .dat beside its .cfg is the same recording. Hidden files and folders are passed over, and a file or
    folder that links reach twice counts once.
    """

    def refuse(error: OSError) -> None:
        raise PQDError(f"cannot list {error.filename}: {error.strerror}; check the path") from error

    found: dict[Path, Path] = {}
    visited = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(filter(is_visible, folders))
        paths = [Path(parent, name) for name in sorted(filter(is_visible, files))]
        described = {path.stem.casefold() for path in paths if path.suffix.lower() == ".cfg"}
        for path in paths:
            suffix = path.suffix.lower()
            if suffix in FORMATS and not (suffix == ".dat" and path.stem.casefold() in described):
                found.setdefault(path.resolve(), path)
    return sorted(found.values(), key=lambda path: path.parts)


def is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"
