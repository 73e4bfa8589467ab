"""Columns of dates and times of day, as seconds."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.timeline import Floats

_DAY = 86_400
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_STAMP = re.compile(
    r"'?(?P<date>\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{8}(?=[T ])|0 days"
    rf"|\d{{1,4}}[- ]{_MONTH}[- ]\d{{1,4}}|{_MONTH} \d\d?,? \d{{4}})?[T ,_]{{0,3}}"
    r"(?:(?:(?P<hour>\d\d?):)?(?P<minute>\d\d?):(?P<second>\d\d?)(?:[.,]\d+|:\d{3,})? ?(?P<half>[AP]M)?"
    r" ?(?P<zone>Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?",
    re.IGNORECASE | re.ASCII,
)
_FRACTION = re.compile(r"(?<=:\d\d)(?:[.,]|:(?=\d{3}))(\d+)", re.ASCII)


class Stamps(NamedTuple):
    seconds: Floats
    """From the midnight before the first row; NaN where a row has none."""
    midnight: datetime | None
    notes: list[str]


def is_stamp(cell: str) -> bool:
    match = _STAMP.fullmatch(cell)
    return bool(match and (match["date"] or match["second"]))


def read_stamps(cells: Sequence[str], place: Callable[[int], str]) -> Stamps:
    """Time the rows. Each whole second is parsed once, as thousands of rows share it."""
    wholes: dict[str, int] = {}
    indices, fractions = [], []
    for cell in cells:
        parts = _FRACTION.split(cell, 1)
        whole, fraction = (parts[0] + parts[2], float("." + parts[1])) if len(parts) > 1 else (cell, 0.0)
        indices.append(wholes.setdefault(whole, len(wholes)))
        fractions.append(fraction)
    matches = [_STAMP.fullmatch(whole) for whole in wholes]
    timed = [match for match in matches if match and match["second"]]
    if not timed:
        return Stamps(np.full(len(cells), np.nan), None, [])
    dates = list(dict.fromkeys(match["date"] for match in timed if match["date"] not in (None, "0 days")))
    days, midnight, notes = _days(
        dates, lambda date: place(next(i for i, c in enumerate(cells) if date in c))
    )
    whole_seconds = [
        days.get(match["date"], 0) * _DAY + _time_of_day(match) if match and match["second"] else math.nan
        for match in matches
    ]
    seconds = np.array(whole_seconds)[indices] + fractions
    if not dates:  # A bare clock wraps at midnight or, without hours, on the hour.
        known = np.isfinite(seconds)
        turn = _DAY if timed[0]["hour"] else 3600
        seconds[known] -= turn * np.append(0, np.cumsum(np.round(np.diff(seconds[known]) / turn)))
    if midnight and (timed[0]["zone"] or timed[0]["sign"]):
        midnight = midnight.replace(tzinfo=UTC)
    return Stamps(seconds, midnight, notes)


def _time_of_day(match: re.Match[str]) -> int:
    hour = int(match["hour"] or 0)
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "pm")
    ahead = 3600 * int(match["hours"] or 0) + 60 * int(match["minutes"] or 0)
    local = 3600 * hour + 60 * int(match["minute"]) + int(match["second"])
    return local + ahead if match["sign"] == "-" else local - ahead


def _days(dates: list[str], place: Callable[[str], str]) -> tuple[dict[str, int], datetime | None, list[str]]:
    """Each date in days from the first; the first, if it is certain; and a note if it is not."""
    if not dates:
        return {}, None, []
    readings = []
    for day_first in (True, False):
        with suppress(ValueError):
            readings.append([_date(date, day_first) for date in dates])
    if not readings:
        raise PQDError(
            f"the dates from {dates[0]!r} on {place(dates[0])} are not all valid; write YYYY-MM-DD"
        )
    # A waveform that passes midnight goes on the next day, not the next month.
    readings = [days for days in readings if max(days) - min(days) < timedelta(len(days))] or readings
    offsets = [[(day - days[0]).days for day in days] for days in readings]
    doubt = f"{dates[0]!r} on {place(dates[0])} may be day first or month first"
    if offsets[0] != offsets[-1]:
        raise PQDError(f"{doubt}; write the dates as YYYY-MM-DD")
    days = dict(zip(dates, offsets[0], strict=True))
    if readings[0] != readings[-1]:
        return days, None, [f"{doubt}, so the start time is unknown; write the dates as YYYY-MM-DD to set it"]
    return days, readings[0][0], []


def _date(text: str, day_first: bool) -> datetime:
    fields = [text[:4], text[4:6], text[6:]] if text.isdigit() else re.findall(r"\w+", text.lower())
    if fields[0].isalpha():
        month, day, year = fields
    elif len(fields[0]) == 4:
        year, month, day = fields
    elif day_first or fields[1].isalpha() or "." in text:  # No country writes month.day.year.
        day, month, year = fields
    else:
        month, day, year = fields
    month_number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
    full_year = int(year) if len(year) > 2 else 1969 + (int(year) - 69) % 100
    return datetime(full_year, month_number, int(day))
