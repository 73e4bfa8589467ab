"""Which columns tell the time."""

from __future__ import annotations

import re
from typing import Literal

import numpy as np

from pqdcore.io.table.labels import TIME_NAME, seconds_in
from pqdcore.io.timeline import Floats
from pqdcore.recording import Channel

Role = Literal["time", "counter", "channel"]

_COUNTER_NAME = re.compile(
    r"[#n№]|n[or]\.?|i[dn]x|id|index|row|unnamed: 0|序号"
    r"|(sample|point|seq|record|scan)\w*[ _]?(no\.?|number|index|#)?",
    re.IGNORECASE,
)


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
