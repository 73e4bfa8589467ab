"""Writing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pqdcore.errors import PQDError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A temporary file that takes the name `path` only once it is complete."""
    target = Path(path).resolve()
    temporary = target.parent / f".{target.name}.{os.urandom(4).hex()}.tmp"
    try:
        try:
            with temporary.open("xb") as file:
                yield file
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise PQDError(
            f"cannot write {path}: {error.strerror}; check the folder and the free space"
        ) from error
