"""Find a record's configuration text and its data bytes, in a pair of files or in one .cff."""

import re

from pqdcore.errors import PQDError
from pqdcore.io.disk import File
from pqdcore.io.formats import suffix_of
from pqdcore.io.limits import MAX_HEADER_BYTES
from pqdcore.io.packed import companion
from pqdcore.io.text import decode, text_pieces

# The standard's form is "--- file type: DAT BINARY: 4214 ---"; writers drop colons, dashes and words.
_SECTION = re.compile(rb"(?i)-- ?file type[: ]+(cfg|inf|hdr|dat)\b[^\r\n]{0,80}(?:\r\n|\r|\n|$)")
_WIDE_SECTION = b"f\0i\0l\0e\0 \0t\0y\0p\0e"
"""The same words where an editor has saved the whole file as UTF-16."""


def locate(file: File, encoding: str | None) -> tuple[str, File]:
    """The configuration text and the data, given any one file of a record."""
    if suffix_of(file.name) not in (".cfg", ".dat"):
        return _split_combined(file, encoding)
    config, data = _sibling(file, ".cfg"), _sibling(file, ".dat")
    if config.size > MAX_HEADER_BYTES:
        raise PQDError(
            f"{config.name} has {config.size:,} bytes, above the {MAX_HEADER_BYTES:,} allowed a "
            "configuration; check that it is a COMTRADE file"
        )
    return decode(config.read(), encoding, config.name), data


def _sibling(file: File, suffix: str) -> File:
    stem, own = file.name[:-4], file.name[-4:]
    name = stem + (suffix.upper() if own.isupper() else suffix)
    if found := file if own.lower() == suffix else companion(file, name):
        return found
    raise PQDError(
        f"its companion {name} is missing; put both files of the COMTRADE pair in one folder"
        + (", or rename a plain table to .txt" if suffix == ".cfg" else "")
    )


def _split_combined(file: File, encoding: str | None) -> tuple[str, File]:
    """Only the CFG section is decoded, as the INF and HDR sections may be in another encoding."""
    if _WIDE_SECTION in file.read(0, 200).lower():
        file, encoding = File.of(file.name, map(str.encode, text_pieces(file, encoding))), "utf-8"
    head = file.read(0, MAX_HEADER_BYTES)
    config = previous = None
    for section in _SECTION.finditer(head):
        if previous is not None and previous[1].lower() == b"cfg":
            config = head[previous.end() : section.start()].rstrip(b"-")
        if section[1].lower() == b"dat" and config is not None:
            return decode(config, encoding, "the CFG section"), file.after(section.end())
        previous = section
    raise PQDError(
        "found no '--- file type: CFG ---' section followed by a DAT section; export the record again"
    )
