"""Which columns tell the time, and in what unit."""

from __future__ import annotations

import re
from typing import Literal

import numpy as np

from pqdcore.io.table.labels import TIME_NAME, seconds_in
from pqdcore.io.timeline import SLOWEST_WAVEFORM, Floats
from pqdcore.recording import Channel

Role = Literal["time", "counter", "channel"]

DAY = 86_400.0
"""Spreadsheets count time in days."""

_UNITS = (1.0, 1e-3, 1e-6, 1e-9, DAY)
_MAINS = (45.0, 65.0)
_COUNTER_NAME = re.compile(
    r"[#n№]|n[or]\.?|i[dn]x|id|index|row|unnamed: 0|序号"
    r"|(sample|point|seq|record|scan)\w*[ _]?(no\.?|number|index|#)?",
    re.IGNORECASE,
)
_INSPECTED_ROWS = 1 << 18
_INSPECTED_CHANNELS = 12


def role_of(label: Channel, column: Floats) -> Role:
    """A column tells the time if its name says so, or if it only rises or only falls, as no wave does."""
    if label.unit.lower() == "sequence":
        return "counter"
    if seconds_in(label.unit) and (TIME_NAME.search(label.name) or label.unit != "S"):
        return "time"
    if label.unit and not TIME_NAME.search(label.name):
        return "channel"
    steps = np.diff(column[np.isfinite(column)])
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    one_way = max(rises, falls) > max(20 * min(rises, falls), 0.01 * len(steps), 1)
    counts = one_way and not (steps % 1).any()
    by_one = counts and np.median(np.abs(steps)) == 1
    if TIME_NAME.search(label.name) and not (by_one and label.name.lower() == "x"):
        # A time column in disorder is to be refused, but "Real-time voltage" is a channel.
        return (
            "time"
            if one_way or (TIME_NAME.fullmatch(label.name) and label.name.lower() != "x")
            else "channel"
        )
    if by_one or (counts and _COUNTER_NAME.fullmatch(label.name)):
        return "counter"
    return "time" if one_way else "channel"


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
    for channel in values[:_INSPECTED_CHANNELS, :_INSPECTED_ROWS]:
        if not (known := np.isfinite(channel)).any():
            continue
        size = 1 << (4 * len(channel)).bit_length()
        power = np.abs(np.fft.rfft(np.where(known, channel - channel[known].mean(), 0), size)) ** 2
        peak = int(power.argmax())
        reach = max(peak // 10, 8)
        if power[max(peak - reach, 0) : peak + reach].sum() > 0.5 * power.sum():
            tones.append(peak / size)
    return tones
