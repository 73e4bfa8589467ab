"""A small PQDIF writer. It takes only the identifiers from the reader, and the public files check those."""

import struct
import zlib
from datetime import datetime

import numpy as np

from pqdcore.io.pqdif import Tag

STAMP = np.dtype("<u4,<f8")
PHYSICAL = {"i1": 20, "i2": 21, "i4": 22, "u1": 30, "u2": 31, "u4": 32, "f4": 40, "f8": 41, "c8": 42}
VALUES, SCALED, INCREMENT = 1, 2, 4
START = datetime(2020, 1, 1, 6)
ITEM = bytes(16)


def stamps(seconds):
    """Timestamps for seconds since the start of 2020, which is day 43831."""
    return np.array([(43831 + second // 86400, second % 86400) for second in seconds], STAMP)


def pack(value):
    """The element's kind, its physical type and its bytes. Text is a str or a bytearray; a GUID is bytes."""
    if isinstance(value, np.ndarray):
        physical = 50 if value.dtype == STAMP else PHYSICAL[value.dtype.str[1:]]
        return 3, physical, struct.pack("<I", len(value)) + value.tobytes()
    if isinstance(value, str | bytearray):
        data = (value.encode() if isinstance(value, str) else bytes(value)) + b"\0"
        return 3, 10, struct.pack("<I", len(data)) + data
    if isinstance(value, datetime):
        return 2, 50, stamps([(value - datetime(2020, 1, 1)).total_seconds()]).tobytes()
    if isinstance(value, bytes):
        return 2, 60, value
    return (2, 32, struct.pack("<I", value)) if isinstance(value, int) else (2, 41, struct.pack("<d", value))


def collection(items, body):
    pairs = list(items.items()) if isinstance(items, dict) else [(ITEM, item) for item in items]
    place = len(body) + 4
    body += struct.pack("<I", len(pairs)) + bytes(28 * len(pairs))
    for tag, value in pairs:
        link = len(body)
        if isinstance(value, dict | list):
            collection(value, body)
            element = struct.pack("<4BII", 1, 0, 0, 0, link, len(body) - link)
        elif (packed := pack(value))[0] == 2 and len(packed[2]) <= 8:
            element = struct.pack("<4B8s", 2, packed[1], 1, 0, packed[2])
        else:
            body += packed[2] + bytes(-len(packed[2]) % 4)
            element = struct.pack("<4BII", *packed[:2], 0, 0, link, len(body) - link)
        body[place : place + 28] = tag + element
        place += 28
    return bytes(body)


def build(*records, packed=False, checksum=zlib.adler32):
    """The bytes of a file of (kind, contents) records. Contents that are bytes are stored as they are."""
    container = {Tag.COMPRESSION_STYLE: 2 * packed, Tag.COMPRESSION_ALGORITHM: int(packed)}
    file = b""
    for number, (kind, body) in enumerate([(Tag.CONTAINER, container), *records]):
        if not isinstance(body, bytes):
            body = collection(body, bytearray())
            body = zlib.compress(body) if packed and number else body
        link = 0 if number == len(records) else len(file) + 64 + len(body)
        file += Tag.SIGNATURE + kind + struct.pack("<4I16x", 64, len(body), link, checksum(body)) + body
    return file


def definition(name, phase=1, units=6, time_method=INCREMENT, time_units=2, nominal=0.0, kind=Tag.WAVEFORM):
    return {
        Tag.CHANNEL_NAME: name,
        Tag.PHASE: phase,
        Tag.QUANTITY_TYPE: kind,
        Tag.QUANTITY_MEASURED: 2 if units == 7 else 1,
        Tag.SERIES_DEFINITIONS: [
            {Tag.VALUE_TYPE: Tag.TIME_SERIES, Tag.UNITS: time_units, Tag.STORAGE_METHOD: time_method},
            {
                Tag.VALUE_TYPE: Tag.VALUE_SERIES,
                Tag.UNITS: units,
                Tag.STORAGE_METHOD: VALUES | SCALED,
                Tag.NOMINAL_QUANTITY: nominal,
            },
        ],
    }


def source(*definitions, name="Meter"):
    return Tag.DATA_SOURCE, {Tag.SOURCE_NAME: name, Tag.CHANNEL_DEFINITIONS: list(definitions)}


def channel(index, times, values):
    series = [each if isinstance(each, dict) else {Tag.VALUES: each} for each in (times, values)]
    return {Tag.DEFINITION_INDEX: index, Tag.SERIES: series}


def observation(*channels, start=START):
    return Tag.OBSERVATION, {Tag.OBSERVATION_NAME: "Dip", Tag.START: start, Tag.CHANNELS: list(channels)}


def steps(*segments):
    """An incremental time series from (count, rate) pairs."""
    return np.array([len(segments), *(number for count, fs in segments for number in (count, 1 / fs))], "f8")


def shared(channel, series=0):
    return {Tag.SHARED_CHANNEL: channel, Tag.SHARED_SERIES: series}
