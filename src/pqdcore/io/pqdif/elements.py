"""The tagged collections, scalars and vectors in a record's body. A link is followed only when asked for."""

from __future__ import annotations

import math
import struct
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError

_ELEMENT = struct.Struct("<16sBB?xI4x")
_LINK_PLACE = 20
_COLLECTION, _VECTOR = 1, 3
_EPOCH = datetime(1899, 12, 30)
"""The standard counts from 1900 as spreadsheets do, two days ahead of the calendar."""

TIMESTAMP = np.dtype([("days", "<u4"), ("seconds", "<f8")])
_TYPES: dict[int, np.dtype[Any]] = {
    **{1: np.dtype("u1"), 2: np.dtype("<u2"), 3: np.dtype("<u4")},  # Booleans
    **{10: np.dtype("u1"), 11: np.dtype("<u2")},  # Characters
    **{20: np.dtype("i1"), 21: np.dtype("<i2"), 22: np.dtype("<i4")},
    **{30: np.dtype("u1"), 31: np.dtype("<u2"), 32: np.dtype("<u4")},
    **{40: np.dtype("<f4"), 41: np.dtype("<f8"), 42: np.dtype("<c8"), 43: np.dtype("<c16")},
    **{50: TIMESTAMP, 60: np.dtype("V16")},
}


class Body:
    """A record's bytes. Each element is read once, so links that loop or overlap soon run out of room."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.room = len(data) // _ELEMENT.size
        self.collections: set[int] = set()

    def count_at(self, place: int, item_size: int) -> int:
        count = int.from_bytes(self.data[place : place + 4], "little")
        if place + 4 + count * item_size > len(self.data):
            raise PQDError("a count or link runs past the end of its record")
        return count


class Collection:
    def __init__(self, body: Body, place: int = 0) -> None:
        count = body.count_at(place, _ELEMENT.size)
        body.room -= count
        if body.room < 0 or place in body.collections:
            raise PQDError("its links form a loop")
        body.collections.add(place)
        self._body = body
        self._places = range(place + 4, place + 4 + count * _ELEMENT.size, _ELEMENT.size)
        self._by_tag = {body.data[start : start + 16]: start for start in reversed(self._places)}
        self._lists: dict[bytes, list[Collection]] = {}

    def items(self, tag: bytes) -> list[Collection]:
        """The collections within the tagged one."""
        if tag not in self._lists:
            outer = self._collections([self._by_tag[tag]] if tag in self._by_tag else [])
            self._lists[tag] = self._collections(outer[0]._places) if outer else []
        return self._lists[tag]

    def _collections(self, places: range | list[int]) -> list[Collection]:
        elements = (_ELEMENT.unpack_from(self._body.data, place) for place in places)
        return [Collection(self._body, link) for _, kind, _, _, link in elements if kind == _COLLECTION]

    def array(self, tag: bytes) -> NDArray[Any]:
        """A view of the tagged scalar or vector; empty if there is none."""
        if (place := self._by_tag.get(tag)) is None:
            return np.empty(0)
        _, kind, physical, embedded, link = _ELEMENT.unpack_from(self._body.data, place)
        if kind == _COLLECTION or (dtype := _TYPES.get(physical)) is None:
            raise PQDError("an element has an unknown type")
        if kind == _VECTOR:
            return np.frombuffer(self._body.data, dtype, self._body.count_at(link, dtype.itemsize), link + 4)
        start = place + _LINK_PLACE if embedded else link
        if start + dtype.itemsize > len(self._body.data):
            raise PQDError("a link runs past the end of its record")
        return np.frombuffer(self._body.data, dtype, 1, start)

    def number(self, tag: bytes, default: float = 0.0) -> float:
        values = self.array(tag)
        if not len(values):
            return default
        if values.dtype.kind not in "iufc" or not math.isfinite(value := values[0].item().real):
            raise PQDError("a number is invalid")
        return float(value)

    def integer(self, tag: bytes, default: int = 0) -> int:
        return int(self.number(tag, default))

    def guid(self, tag: bytes) -> bytes:
        return self.array(tag)[:1].tobytes()

    def text(self, tag: bytes) -> bytes | str:
        """Wide characters as text, and narrow ones as bytes, whose encoding the file does not state."""
        characters = self.array(tag)[:256]
        if characters.itemsize == 2:
            return characters.tobytes().decode("utf-16-le", "replace").partition("\0")[0]
        return characters.tobytes().partition(b"\0")[0]

    def time(self, tag: bytes) -> datetime | None:
        stamps = self.array(tag)
        return moment(*stamps[0].item()) if len(stamps) and stamps.dtype == TIMESTAMP else None


def moment(days: int, seconds: float, epoch: datetime = _EPOCH) -> datetime | None:
    try:
        return epoch + timedelta(days, seconds)
    except (OverflowError, ValueError):
        return None
