"""Bytes to text."""

from __future__ import annotations

from pqdcore.errors import PQDError

_ENCODINGS = [
    *("ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1256", "cp1257", "cp850", "cp866"),
    *("gb18030", "big5", "cp932", "cp949"),
]
"""What instruments and Windows write. Among all that Python knows, detection is slower and often wrong."""


def decode(data: bytes, encoding: str | None, what: str) -> str:
    """Decode `data`, the content of `what`, in the given encoding or else the detected one."""
    if encoding is None:
        from charset_normalizer import from_bytes

        if (match := from_bytes(data, cp_isolation=_ENCODINGS).best()) is None:
            raise PQDError(f"{what} does not look like text; if it is, name its encoding with --encoding")
        return str(match)
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except LookupError as error:
        raise PQDError(f"unknown encoding {encoding!r}; give one such as utf-8, gbk or cp1251") from error
    except UnicodeError as error:
        raise PQDError(f"{what} is not {encoding} text; give another --encoding, or none") from error


def encoding_hint(text: str) -> str:
    """What to add to the refusal of text that a wrong code page may have garbled."""
    return "" if text.isascii() else "; if it is garbled, name the encoding, as in --encoding utf-8"
