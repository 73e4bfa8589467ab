"""Columns of dates and times of day, as seconds. One cell shows the format, and pandas parses the rest."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.io.axis import DAY
from pqdcore.io.disk import Floats
from pqdcore.io.text import STAMP

_ZERO = datetime(1900, 1, 1)  # the day that a time with no date is given


@dataclass
class Stamps:
    """Times the rows, in seconds from the midnight before the first."""

    day_first: bool = True
    zero: datetime = _ZERO
    midnight: datetime | None = None
    """The same moment, if it is certain."""
    turn: float = 0.0
    """Seconds after which a clock with no date wraps."""
    notes: list[str] = field(default_factory=list)
    _latest: float = math.nan

    @classmethod
    def of(cls, cells: Sequence[str]) -> Stamps:
        """From cells all over the column, the first one first."""
        timed = [match for cell in cells if (match := STAMP.fullmatch(cell)) and match["second"]]
        dates = list(dict.fromkeys(match["date"] for match in timed if match["date"]))
        if not dates:
            return cls(turn=DAY if timed and timed[0]["hour"] else 3600)
        readings = {day_first: days for day_first in (True, False) if (days := _days(dates, day_first))}
        if not readings:
            raise PQDError(f"the dates from {dates[0]!r} on are not all valid; write YYYY-MM-DD")
        # A waveform that passes midnight goes on the next day, not the next month.
        close = {key: days for key, days in readings.items() if max(days) - min(days) < timedelta(len(days))}
        (day_first, days), *others = (close or readings).items()
        if timed[0]["fraction"] and not timed[0]["hour"]:  # A spreadsheet shows only mm:ss.0.
            return cls(day_first, days[0], notes=["the times lack the hour, so the start time is unknown"])
        doubt = f"{dates[0]!r} may be day first or month first"
        if others and (other := others[0][1]) != days:
            if [day - days[0] for day in days] != [day - other[0] for day in other]:
                raise PQDError(f"{doubt}; write the dates as YYYY-MM-DD")
            note = f"{doubt}, so the start time is unknown; write the dates as YYYY-MM-DD to set it"
            return cls(day_first, days[0], notes=[note])
        zone = UTC if timed[0]["zone"] or timed[0]["offset"] else None
        return cls(day_first, days[0], days[0].replace(tzinfo=zone))

    def seconds(self, cells: NDArray[Any], place: Callable[[int], str]) -> Floats:
        """Of the next rows; NaN where one has no time."""
        import pandas as pd

        seconds, left = np.full(len(cells), np.nan), np.arange(len(cells))
        while len(left):  # Once for each way that the cells are written, as with and without a fraction.
            if not (match := STAMP.fullmatch(cells[left[0]])) or not match["second"]:
                left = left[[bool((m := STAMP.fullmatch(cell)) and m["second"]) for cell in cells[left]]]
                continue
            form, elapsed = self._format(match)
            times = pd.to_datetime(cells[left], format=form, utc=True, errors="coerce", cache=False)
            if pd.isna(times[0]):
                raise PQDError(
                    f"{match[0]!r} on {place(left[0])} is no valid time; write YYYY-MM-DD hh:mm:ss"
                )
            zero = np.datetime64(self.zero if match["date"] else _ZERO, "s")
            since = elapsed + (times.tz_localize(None).to_numpy() - zero) / np.timedelta64(1, "s")
            seconds[left] = -since if match["minus"] else since
            left = left[np.isnan(seconds[left])]
        if self.turn and (known := np.isfinite(seconds)).any():
            steps = np.nan_to_num(np.diff(seconds[known], prepend=self._latest))
            seconds[known] -= self.turn * np.cumsum(np.round(steps / self.turn))
            self._latest = seconds[known][-1]
        return seconds

    def _format(self, match: re.Match[str]) -> tuple[str, float]:
        """The format of the cells written like this one, and the seconds that stay in it as plain text."""
        codes = {"offset": "%z", "half": "%p", "fraction": "%f", "second": "%S", "minute": "%M", "hour": "%I"}
        hour, elapsed = int(match["hour"] or 0), DAY * int(match["days"] or 0)
        if not match["half"] or not 1 <= hour <= 12:
            codes["hour"] = "%H"
            del codes["half"]
        if match["date"]:
            codes["date"] = _date_format(match["date"], self.day_first)
            if not match["hour"] and not match["fraction"]:  # A spreadsheet shows a date with hh:mm.
                codes |= {"half": "%p", "second": "%M", "minute": "%I" if match["half"] else "%H"}
        elif hour >= 24:  # A time since the start may run past the end of a clock's face.
            elapsed += 3600 * hour
            del codes["hour"]
        elif not match["hour"] and int(match["minute"]) >= 60:
            elapsed += 60 * int(match["minute"])
            del codes["minute"]
        text = match[0]
        for group in sorted(filter(match.group, codes), key=match.start, reverse=True):  # So the places hold.
            text = text[: match.start(group)] + codes[group] + text[match.end(group) :]
        return text, elapsed


def _days(dates: list[str], day_first: bool) -> list[datetime]:
    try:
        return [datetime.strptime(date, _date_format(date, day_first)) for date in dates]
    except ValueError:
        return []


def _date_format(date: str, day_first: bool) -> str:
    if date.isdigit():
        return "%Y%m%d"
    first, second, _ = re.findall(r"\w+", date)
    if len(first) == 4 and first.isdigit():
        order = iter("ymd")
    else:  # No country writes month.day.year.
        order = iter("dmy" if first.isdigit() and (day_first or second.isalpha() or "." in date) else "mdy")

    def code(match: re.Match[str]) -> str:
        role, size = next(order), len(match[0])
        if match[0].isalpha():
            if match[0].lower() == "sept":  # British English
                return "%bt"
            return "%b" if size == 3 else "%B"
        return "%Y" if role == "y" and size > 2 else f"%{role}"

    return re.sub(r"\w+", code, date)
