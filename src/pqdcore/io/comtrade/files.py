"""Find a record's configuration text and its data bytes, in a pair of files or in one .cff."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from pqdcore.errors import PQDError
from pqdcore.io.limits import MAX_HEADER_BYTES, MAX_TEXT_BYTES
from pqdcore.io.text import decode

# The standard's form is "--- file type: DAT BINARY: 4214 ---"; writers drop colons, dashes and words.
_SECTION = re.compile(rb"(?i)-- ?file type[: ]+(cfg|inf|hdr|dat)\b[^\r\n]{0,80}(?:\r\n|\r|\n|$)")
_WIDE_SECTION = b"f\0i\0l\0e\0 \0t\0y\0p\0e"
"""The same words where an editor has saved the whole file as UTF-16."""


@dataclass(frozen=True)
class Extent:
    """The bytes of a file from `offset` to its end."""

    path: Path
    offset: int = 0
    content: bytes | None = None
    """Stands for the file's bytes, where they had to be recoded."""

    def size(self) -> int:
        return (self.path.stat().st_size if self.content is None else len(self.content)) - self.offset

    def read(self, start: int, count: int) -> bytes:
        if self.content is not None:
            return self.content[self.offset + start : self.offset + start + count]
        try:
            with self.path.open("rb") as file:
                file.seek(self.offset + start)
                data = file.read(count)
        except OSError as error:
            raise PQDError(f"cannot read {self.path}: {error.strerror}; check the file") from error
        if len(data) < count:
            raise PQDError(f"{self.path} shrank while it was being read; open it again")
        return data


def locate(path: Path, encoding: str | None) -> tuple[str, Extent]:
    """The configuration text and the place of the data, given any one file of a record."""
    path = path.absolute()
    if path.suffix.lower() == ".cff":
        return _split_combined(path, encoding)
    config, data = _sibling(path, ".cfg"), _sibling(path, ".dat")
    if (size := config.stat().st_size) > MAX_HEADER_BYTES:
        raise PQDError(
            f"{config.name} has {size:,} bytes, above the {MAX_HEADER_BYTES:,} allowed a configuration; "
            "check that it is a COMTRADE file"
        )
    return decode(config.read_bytes().rstrip(b"\x1a"), encoding, config.name), Extent(data)


def _sibling(path: Path, suffix: str) -> Path:
    """The file with the name of `path` and the given suffix, in any letter case."""
    if path.suffix.lower() == suffix:
        return path
    likely = path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix)
    for candidate in likely, likely.with_suffix(likely.suffix.swapcase()):
        if candidate.is_file():
            return candidate
    for candidate in sorted(path.parent.iterdir()):
        if candidate.name.casefold() == likely.name.casefold() and candidate.is_file():
            return candidate
    raise PQDError(
        f"its companion {likely.name} is missing; put both files of the COMTRADE pair in one folder"
        + (", or rename a plain table to .txt" if suffix == ".cfg" else "")
    )


def _split_combined(path: Path, encoding: str | None) -> tuple[str, Extent]:
    """Only the CFG section is decoded, as the INF and HDR sections may be in another encoding."""
    with path.open("rb") as file:
        head, content = file.read(min(size := path.stat().st_size, MAX_HEADER_BYTES)), None
    if _WIDE_SECTION in head[:200].lower() and size <= MAX_TEXT_BYTES:
        content = decode(path.read_bytes(), encoding, path.name).encode()
        head, encoding = content[:MAX_HEADER_BYTES], "utf-8"
    config = previous = None
    for section in _SECTION.finditer(head):
        if previous is not None and previous[1].lower() == b"cfg":
            config = head[previous.end() : section.start()].rstrip(b"-")
        if section[1].lower() == b"dat" and config is not None:
            return decode(config, encoding, "the CFG section"), Extent(path, section.end(), content)
        previous = section
    raise PQDError(
        "found no '--- file type: CFG ---' section followed by a DAT section; export the record again"
    )
