"""Which columns tell the time."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Literal

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.axis import DAY, typical_step, unstated_unit
from pqdcore.io.disk import Floats, Vector, VectorSource
from pqdcore.io.table.body import STAMPS, Body
from pqdcore.io.table.labels import TIME_NAME, seconds_in
from pqdcore.recording import Channel

Role = Literal["time", "counter", "channel"]

_UNIX_SECONDS = (6e8, 4.2e9)
_SPREADSHEET_DAYS = (32_000, 73_000)
"""Both span about 1989 to 2100: a time in there is a date."""
_COUNTER_NAME = re.compile(
    r"[#n№]|n[or]\.?|i[dn]x|id|index|row|unnamed: 0|序号"
    r"|(sample|point|seq|record|scan)\w*[ _]?(no\.?|number|index|#)?",
    re.IGNORECASE,
)
_WAVE_NAME = re.compile(r"(?:[uvi]|voltage|current)[_ ]?(?:[abc]{1,2}|l?[123])?n?", re.IGNORECASE)
"""In a fraction of a cycle, a wave too may only rise."""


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
        only_time = TIME_NAME.fullmatch(label.name) and label.name.lower() != "x"
        return "time" if one_way or only_time else "channel"
    if by_one or (counts and _COUNTER_NAME.fullmatch(label.name)):
        return "counter"
    return "time" if one_way and not _WAVE_NAME.fullmatch(label.name) else "channel"


def is_named_time(label: Channel) -> bool:
    return bool(seconds_in(label.unit) or TIME_NAME.search(label.name))


@dataclass(frozen=True)
class Clock:
    weights: dict[int, float]
    """The columns whose weighted sum is each row's reading. There are none in a table with no clock."""
    unit: float | None = None
    """Seconds in one unit of the readings, if that is stated."""
    counts: bool = False
    origin: datetime | None = None
    """The moment of the reading `zero`."""
    zero: float = 0.0

    def readings(self, block: Floats) -> Floats:
        return sum((weight * block[at] for at, weight in self.weights.items()), np.zeros(block.shape[1]))

    def timed(
        self, times: Vector, stored: VectorSource, stated: float | None, fs: float | None
    ) -> tuple[Vector | None, datetime | None, list[str]]:
        """The readings as seconds, the start time, and any note on their unit."""
        rates, unit, notes = [rate for rate in (stated, fs) if rate], self.unit, list[str]()
        if not self.weights or (self.counts and not rates):
            return None, self.origin, notes
        opening = times.read(slice(1024))
        if unit is None and (step := typical_step(times)):
            if self.counts:
                unit = 1 / rates[0] / (1 if stated else max(round(step), 1))
            elif (unit := unstated_unit(step, stored, len(stored.vectors), rates)) is None and fs:
                unit = 1 / fs / step
            elif unit is not None and unit != 1:
                notes.append(
                    f"the time column states no unit; the wave or the rate shows it to be {unit:g} s"
                )
        if unit is None:
            raise PQDError(
                f"the times, {opening[0]:g}, {opening[1]:g} and so on, have no unit, and none makes the wave "
                "50 or 60 Hz; name it in the header, as in 'time (ms)', or give the rate with --fs"
            )
        if not 1e-12 < (times.read(slice(-1, None))[0] - opening[0]) * unit < 1e12:
            raise PQDError("the times span no plausible duration; correct them or their unit")
        return replace(times, gain=unit), _start(self.origin, float(opening[0]) - self.zero, unit), notes


def find_clock(body: Body, labels: dict[int, Channel], roles: dict[int, Role], has_rate: bool) -> Clock:
    """The finest clock in the table. Date-times that are too coarse to serve still give the start."""
    probe, origin = body.probe, None
    times = [at for at in roles if roles[at] == "time" and _moves(probe[at])]
    units = {at: seconds_in(labels[at].unit) for at in times}
    times.sort(key=lambda at: (not units[at], not TIME_NAME.search(labels[at].name), -_moves(probe[at])))
    if np.isfinite(first := body.lowest[STAMPS]):
        origin, moves = body.stamps.midnight, _moves(probe[STAMPS])
        whole_seconds = moves and not np.nansum(probe[STAMPS] % 1)
        for at, unit in units.items():
            if whole_seconds and unit and unit < 1 and 0 <= body.lowest[at] <= body.highest[at] * unit < 1:
                return Clock({STAMPS: 1, at: unit}, 1.0, origin=origin)  # A column of fractions.
        if moves > probe.shape[1] / 2:  # Beside so fine a clock, a column that only rises is a meter's total.
            times = [at for at in times if is_named_time(labels[at])]
        if not times and (moves > probe.shape[1] / 100 or (moves and not has_rate)):
            return Clock({STAMPS: 1}, 1.0, origin=origin)
        origin = _start(origin, float(first), 1.0) if origin else None
    if times:
        at, *others = times
        if any(
            labels[other] == labels[at]
            and labels[at].name
            and not np.allclose(probe[other], probe[at], 1e-6, 0, True)
            for other in others
        ):
            raise PQDError("the channels have time columns that differ; save each in a file of its own")
        return Clock({at: 1}, units[at], False, origin, body.lowest[at] if origin else 0.0)
    counters = [at for at in roles if roles[at] == "counter"]
    if counters and _moves(probe[counters[0]]):
        return Clock({counters[0]: 1}, None, True, origin, body.lowest[counters[0]])
    return Clock({}, origin=origin)


def _moves(column: Floats) -> int:
    return int(np.count_nonzero(np.diff(column[np.isfinite(column)])))


def _start(origin: datetime | None, first: float, unit: float) -> datetime | None:
    if origin is None and unit == DAY and _SPREADSHEET_DAYS[0] < first < _SPREADSHEET_DAYS[1]:
        origin = datetime(1899, 12, 30)
    elif origin is None and _UNIX_SECONDS[0] < first * unit < _UNIX_SECONDS[1]:
        origin = datetime(1970, 1, 1, tzinfo=UTC)
    with suppress(OverflowError):
        return origin + timedelta(seconds=first * unit) if origin and origin.year > 1 else None
    return None
