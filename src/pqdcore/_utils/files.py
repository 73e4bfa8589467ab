"""Writing a file, or an addition to one, whole or not at all."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pqdcore.errors import PQDError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A temporary file that takes the name `path` only once it is complete."""
    target = Path(path).resolve()
    temporary = target.parent / f".{os.urandom(8).hex()}.tmp"
    try:
        try:
            with temporary.open("xb") as file:
                yield file
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise unwritable(path, error) from error


def unwritable(path: object, error: OSError) -> PQDError:
    advice = "check the folder and the free space"
    if isinstance(error, PermissionError):  # Windows says this of a file that is open in Excel.
        advice = "check the folder's permissions, and that no other program has the file open"
    return PQDError(f"cannot write {path}: {error.strerror}; {advice}")


def is_closed_pipe(error: OSError) -> bool:
    """Whether a write failed because its reader has gone. Windows calls that an invalid argument."""
    if isinstance(error, BrokenPipeError):
        return True
    return sys.platform == "win32" and error.errno == errno.EINVAL and error.filename is None


def append_whole(file: BinaryIO, data: bytes, name: object) -> None:
    """Write all of `data` to an unbuffered file, or take back the part that fitted."""
    written = 0
    try:
        while written < len(data):
            written += file.write(data[written:]) or 0
    except OSError as error:
        if is_closed_pipe(error):
            raise
        raise PQDError(
            f"cannot write {name}: {error.strerror}; the results before this one are kept"
        ) from error
    finally:
        if 0 < written < len(data):
            with suppress(OSError):  # A pipe cannot take anything back.
                file.truncate(file.tell() - written)


def require_writable(path: Path, force: bool) -> None:
    """Refuse before the work, rather than after it."""
    if path.is_dir():
        raise PQDError(f"{path} is a folder; name a file")
    if path.exists() and not force:
        raise PQDError(f"{path} exists; choose another name, or add --force")
    if not os.access(folder := path.resolve().parent, os.W_OK) or not folder.is_dir():
        raise PQDError(f"cannot write {path}: its folder is missing or read-only; check the path")
