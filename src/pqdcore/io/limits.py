"""The largest input that the readers take. docs/formats.md states the same limits for users."""

from pqdcore.errors import PQDError

MAX_CHANNELS = 10_000
"""Analog channels in one recording."""

MAX_SAMPLES = 9_999_999_999
"""Samples that a header may declare for one channel: COMTRADE's ten digits."""

MIN_RATE, MAX_RATE = 1e-3, 1e10
"""Sample rates, in hertz."""

MAX_HEADER_BYTES = 1 << 24

MAX_MEMBERS, MAX_UNPACKED_BYTES = 10_000, 1 << 35
"""Of an archive, which is unpacked into temporary space."""

MAX_LOADED_VALUES = 1 << 31
"""Channels times samples that `read` holds in memory."""


def require_few(channels: int) -> int:
    if channels > MAX_CHANNELS:
        raise PQDError(f"the file holds {channels:,} channels, above {MAX_CHANNELS:,}; save fewer")
    return channels


def spare_samples(rows: int, channels: int) -> int:
    """Samples a channel that gaps, and likewise resampling, may make of a file that stores `rows`.

    Tying it to what is stored keeps a wild time or count from costing more than the file's size warrants.
    """
    return max(10 * rows, (1 << 23) // channels)
