"""The unit of times that state none, from the wave or the sample rate."""

import numpy as np

from pqdcore.io.timeline import SLOWEST_WAVEFORM, Floats

DAY = 86_400.0
"""Spreadsheets count time in days."""

_UNITS = (1.0, 1e-3, 1e-6, 1e-9, DAY)
_MAINS = (45.0, 65.0)
INSPECTED_ROWS = 1 << 18
INSPECTED_CHANNELS = 12


def unstated_unit(step: float, values: Floats, rates: list[float]) -> float | None:
    """The seconds in one unit of a time column whose rows are `step` units apart, if anything settles it."""
    tones = _tones(values)
    fitting = [unit for unit in _UNITS if any(_MAINS[0] < tone / (step * unit) < _MAINS[1] for tone in tones)]
    stated = [unit for unit in _UNITS if any(abs(step * unit * rate - 1) < 0.02 for rate in rates)]
    if len(fitting) == 1 or stated:
        return fitting[0] if len(fitting) == 1 else stated[0]
    # In any smaller unit, steps this short would mean megahertz.
    return 1.0 if step * SLOWEST_WAVEFORM < 1 else None


def _tones(values: Floats) -> list[float]:
    """Cycles a row of each channel that is mostly one wave."""
    tones = []
    for channel in values[:INSPECTED_CHANNELS, :INSPECTED_ROWS]:
        if not (known := np.isfinite(channel)).any():
            continue
        size = 1 << (4 * len(channel)).bit_length()
        power = np.abs(np.fft.rfft(np.where(known, channel - channel[known].mean(), 0), size)) ** 2
        peak = int(power.argmax())
        reach = max(peak // 10, 8)
        if power[max(peak - reach, 0) : peak + reach].sum() > 0.5 * power.sum():
            tones.append(peak / size)
    return tones
