"""Bytes to text."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager

from pqdcore.errors import PQDError
from pqdcore.io.disk import File

MAX_LINE_CHARACTERS = 1 << 28  # A channel in a row is one long line.
PIECE_CHARACTERS = 1 << 20
PADDING = "\x00\x1a"

_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1256", "cp1257", "cp850", "cp866"),
    *("gb18030", "big5", "cp932", "cp949"),
]
"""What instruments and Windows write. Among all that chardet knows, a few letters mislead it more often."""
_DETECTED_BYTES = 1 << 16
_NO_WORDS = re.compile(rb"[-+\d.,;:/eE\s]{8,}|\0{8,}|[\x01-\x08\x0e-\x1f](?!\0)")
"""Numbers, padding and control codes, which say nothing of the code page and drown the few words that do."""
_MAX_CELL_LINES = 100
_OPENS_QUOTE = re.compile(r'(?:^|[,;|\t ])"(?:[^"]|"")*+$')
_CLOSES_QUOTE = re.compile(r'(?:[^"]|"")*+"(?:[,;|\t ]|$)')


def _detect(data: bytes, what: str) -> str:
    import chardet

    text = _NO_WORDS.sub(b" ", data)
    found = chardet.detect(text, include_encodings=_ENCODINGS, compat_names=False, max_bytes=len(text) + 1)
    if found["encoding"] is None:
        raise PQDError(f"{what} does not look like text; if it is, name its encoding with --encoding")
    return found["encoding"]


@contextmanager
def _decoding(encoding: str | None, what: str) -> Iterator[str]:
    """Gives what to do with a bad byte. A guess may fail on a label, but that must not lose the numbers."""
    try:
        yield "strict" if encoding else "replace"
    except LookupError as error:
        raise PQDError(f"unknown encoding {encoding!r}; give one such as utf-8, gbk or cp1251") from error
    except UnicodeError as error:
        raise PQDError(f"{what} is not {encoding} text; give another --encoding, or none") from error


def decode(data: bytes, encoding: str | None, what: str) -> str:
    """Decode `data`, the content of `what`, in the given encoding or else the detected one."""
    with _decoding(encoding, what) as errors:
        return data.decode(encoding or _detect(data, what), errors).removeprefix("\ufeff")


def text_pieces(file: File, encoding: str | None) -> Iterator[str]:
    """The text in pieces of whole rows. Each row is one line that ends in LF, but for the file's last."""
    with _decoding(encoding, file.name) as errors:
        codec = encoding or _detect(file.read(0, _DETECTED_BYTES), file.name)
        # The start of a file can be ASCII though a later name is not.
        text = io.TextIOWrapper(file.open(), "utf-8" if codec == "ascii" else codec, errors)
        while piece := text.read(PIECE_CHARACTERS):
            if len(rest := text.readline(MAX_LINE_CHARACTERS)) == MAX_LINE_CHARACTERS:
                raise PQDError(f"a line has over {MAX_LINE_CHARACTERS:,} characters; write a sample a line")
            piece += rest
            if '"' in piece:
                quotes = piece.count('"')
                for _ in range(_MAX_CELL_LINES):
                    if quotes % 2:
                        line = text.readline(MAX_LINE_CHARACTERS)
                        piece, quotes = piece + line, quotes + line.count('"')
                piece = _unbroken(piece)
            if piece := piece.removeprefix("\ufeff").rstrip(PADDING).replace("\u2212", "-"):
                yield piece


def _unbroken(text: str) -> str:
    """Join the lines of a quoted cell, and close a quote that is left open. Every line keeps its number."""
    lines = text.split("\n")
    odd = [at for at, line in enumerate(lines) if line.count('"') % 2]
    for first, last in zip(odd, [*odd[1:], None], strict=False):
        if not _OPENS_QUOTE.search(lines[first]):
            continue
        if last and last - first <= _MAX_CELL_LINES and _CLOSES_QUOTE.match(lines[last]):
            joined = " ".join(lines[first : last + 1])
            lines[first : last + 1] = [""] * (last - first) + [joined]
        else:
            lines[first] = "".join(lines[first].rsplit('"', 1))
    return "\n".join(lines)


def encoding_hint(text: str) -> str:
    """What to add to the refusal of text that a wrong code page may have garbled."""
    return "" if text.isascii() else "; if it is garbled, name the encoding, as in --encoding utf-8"
