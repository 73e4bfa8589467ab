"""A checksum by which a report knows its recording again."""

import zlib

import numpy as np

from pqdcore.recording import Recording

# This many samples at each end of a recording span over a second, and are quick to read.
FINGERPRINT_SAMPLES = 1 << 13


def fingerprint(recording: Recording) -> str:
    """A checksum of the ends of a `recording`. Unlike a file's dates, it survives a copy."""
    rows = range(len(recording.details))
    length = recording.source.length
    count = min(length, FINGERPRINT_SAMPLES)
    checksum = 0
    for start in sorted({0, length - count}):
        block = recording.source.block(rows, start, start + count)
        with np.errstate(over="ignore"):  # Machines differ in the last bits of a double, and in those of NaN.
            checksum = zlib.crc32(np.nan_to_num(block.astype("<f4", order="C")).data, checksum)
    return f"{checksum:08x}"
