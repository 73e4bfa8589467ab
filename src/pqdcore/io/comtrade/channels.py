"""Describe the analog channels, with the level below which each shows only noise."""

import numpy as np
from numpy.typing import NDArray

from pqdcore.io.comtrade.config import Analog, Config
from pqdcore.recording import Channel

_NOISE_COUNTS = 20
_PICK_UP_VOLTS = 5.0
"""What the secondary of a dead voltage transformer may pick up from its neighbours."""
_SECONDARY_VOLTS = (50, 250)
_MAX_PHASE_SECONDARY_VOLTS = 80
"""A lower rating, such as 57.7 or 69.3 V, is from a phase to earth."""
_RANGE_SHARE = 0.03
"""No input is ranged so widely that a live signal fills less of it than this."""
_VOLTS = {"v": 1.0, "volt": 1.0, "volts": 1.0, "kv": 1e3, "\u0432": 1.0, "\u043a\u0432": 1e3}


def describe(config: Config, opening: NDArray[np.number]) -> tuple[Channel, ...]:
    """`opening` is the first stored (channels, rows) values, before scaling, with zero where missing."""
    whole = np.full(len(opening), config.encoding != "FLOAT32")
    if config.encoding == "ASCII":
        whole = (opening == np.rint(opening)).all(axis=1)
    swings = (opening.max(axis=1).astype(np.float64) - opening.min(axis=1)) / 2
    peaks: dict[str, float] = {}
    for analog, swing in zip(config.analogs, swings.tolist(), strict=True):
        peaks[analog.unit] = max(peaks.get(analog.unit, 0.0), abs(analog.gain) * swing)
    return tuple(
        Channel(
            analog.name,
            unit=analog.unit,
            phase=analog.phase,
            circuit=analog.circuit,
            noise_floor=_noise_floor(analog, counted, peaks[analog.unit], config.encoding == "BINARY"),
            to_primary=analog.ratio if analog.is_secondary else 1.0,
            skew=analog.skew,
            rating=_rating(analog),
        )
        for analog, counted in zip(config.analogs, whole.tolist(), strict=True)
    )


def _rating(analog: Analog) -> float | None:
    """Between lines. Only a usual secondary voltage shows that these are ratings, and not just a ratio."""
    secondary = analog.secondary * (1e3 if analog.secondary < 1 else 1)
    if not _SECONDARY_VOLTS[0] <= secondary <= _SECONDARY_VOLTS[1] or analog.ratio == 1:
        return None
    rated = analog.secondary * (1 if analog.is_secondary else analog.ratio)
    return rated * (3**0.5 if secondary < _MAX_PHASE_SECONDARY_VOLTS else 1)


def _noise_floor(analog: Analog, counted: bool, peak: float, sixteen_bit: bool) -> float:
    """The larger of converter noise and pick-up. `peak` is the largest swing among channels of this unit.

    Ratings and ranges are often wrong, so a level counts only if some channel stands clear of it, or if it
    is a small part of a range that a converter can really have.
    """
    span = analog.highest - analog.lowest
    counts = min(span if span > 0 else np.inf, 65536 if sixteen_bit else np.inf) / 2
    scaled = counted and abs(analog.gain) != 1  # With a = 1, whole numbers may be rounded kilovolts.
    levels = [(_NOISE_COUNTS * abs(analog.gain), scaled)] if counted else []
    if _SECONDARY_VOLTS[0] <= analog.secondary <= _SECONDARY_VOLTS[1] and (
        volts := _VOLTS.get(analog.unit.lower())
    ):
        pick_up = _PICK_UP_VOLTS / volts * (1.0 if analog.is_secondary else analog.ratio)
        levels.append((pick_up, scaled and sixteen_bit))
    floor = max((level for level, trusted in levels if trusted or peak > 4 * level), default=0.0)
    return float(min(floor, _RANGE_SHARE * counts * abs(analog.gain))) if analog.gain else 0.0
