"""What the wave itself says of the time axis: the mains is at 45 to 65 Hz."""

import numpy as np

from pqdcore.io.axis.timeline import SLOWEST_WAVEFORM
from pqdcore.recording import Source

DAY = 86_400.0
"""Spreadsheets count time in days."""

_UNITS = (1.0, 1e-3, 1e-6, 1e-9, DAY)
_MAINS_HERTZ = (45.0, 65.0)
_INSPECTED_ROWS = 1 << 18
INSPECTED_CHANNELS = 12


def unstated_unit(step: float, stored: Source, channels: int, rates: list[float]) -> float | None:
    """The seconds in one unit of times that are `step` units apart, if anything settles it."""
    units = {1 / (step * unit): unit for unit in _UNITS}
    if len(fitting := mains_rates(stored, channels, list(units))) == 1:
        return units[fitting[0]]
    stated = [unit for own, unit in units.items() if any(abs(rate / own - 1) < 0.02 for rate in rates)]
    # In any smaller unit, steps this short would mean megahertz.
    return stated[0] if stated else 1.0 if step * SLOWEST_WAVEFORM < 1 else None


def mains_rates(stored: Source, channels: int, rates: list[float]) -> list[float]:
    """Those of the sample rates at which some channel is mostly a mains wave."""
    tones = []
    for row in range(min(channels, INSPECTED_CHANNELS)):
        channel = stored.block([row], 0, min(stored.length, _INSPECTED_ROWS))[0]
        if not (known := np.isfinite(channel)).any():
            continue
        size = 1 << (4 * len(channel) - 1).bit_length()
        power = np.abs(np.fft.rfft(np.where(known, channel - channel[known].mean(), 0), size)) ** 2
        peak = int(power.argmax())
        reach = max(peak // 10, 8)
        if power[max(peak - reach, 0) : peak + reach].sum() > 0.5 * power.sum():
            tones.append(peak / size)
    return [rate for rate in rates if any(_MAINS_HERTZ[0] < tone * rate < _MAINS_HERTZ[1] for tone in tones)]
