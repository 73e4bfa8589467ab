"""Parse the configuration: the .cfg file, or the CFG section of a .cff."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

from pqdcore.errors import PQDError
from pqdcore.io.cells import STAMP
from pqdcore.io.comtrade.separators import with_commas
from pqdcore.io.limits import MAX_CHANNELS, MAX_RATE, MAX_SAMPLES, MIN_RATE

VALUE_TYPES = {"BINARY": "<i2", "BINARY32": "<i4", "FLOAT32": "<f4"}
UNSET_CLOCK = datetime(1970, 1, 1)

_MAX_FIELD = 999_999
"""The standard's bound on the number of status channels; ample for the number of rates too."""
_LARGEST_FACTOR = 1e100
"""Keeps a*x+b finite."""
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TIME_CODE = re.compile(r"=?([+-]?)(1[0-4]|0?\d)(?:[h:]([0-5]\d)?)?", re.IGNORECASE)


@dataclass(frozen=True)
class Analog:
    """One analog channel line. A stored x means `gain * x + offset`."""

    name: str
    phase: str
    circuit: str
    unit: str
    gain: float
    offset: float
    skew: float
    """Seconds."""
    lowest: float
    highest: float
    secondary: float
    ratio: float
    """Primary over secondary; 1 if not given."""
    is_secondary: bool


@dataclass(frozen=True)
class Config:
    station: str
    is_1991: bool
    analogs: tuple[Analog, ...]
    status_names: tuple[str, ...]
    frequency: float | None
    rates: tuple[float, ...]
    """Hertz, for each segment. Empty where timestamps are the only clock."""
    ends: tuple[int, ...]
    """The last sample number of each segment; the final one is zero if not given."""
    start_time: datetime | None
    trigger: float | None
    """Seconds from the first sample."""
    encoding: str
    """ASCII, or a key of VALUE_TYPES."""
    tick: float
    """Seconds in one unit of a timestamp."""
    notes: tuple[str, ...]

    @property
    def statuses(self) -> int:
        return len(self.status_names)


class _Lines:
    """The configuration's lines as fields, with errors that name the line."""

    def __init__(self, text: str) -> None:
        # Not splitlines(), which also splits at characters that a wrongly decoded name may hold.
        self._lines = re.split(r"\r*\n|\r", text.rstrip("\x00\x1a \t\r\n"))
        self._number = 0

    def take(self, what: str) -> list[str]:
        if not (fields := self.take_optional()):
            raise PQDError(f"the configuration ends before {what}; it is cut short, or is not COMTRADE")
        return fields

    def take_optional(self) -> list[str]:
        """The fields of the next line that is not empty; none at the end."""
        while self._number < len(self._lines):
            self._number += 1
            if line := self._lines[self._number - 1].strip():
                return [field.strip().strip('"') for field in line.split(",")]
        return []

    def skip_if_empty(self) -> bool:
        empty = self._number < len(self._lines) and not self._lines[self._number].strip()
        self._number += empty
        return empty

    def peek(self) -> list[str]:
        number, fields = self._number, self.take_optional()
        self._number = number
        return fields

    def error(self, expected: str) -> PQDError:
        line = self._lines[self._number - 1].strip()[:100]
        return PQDError(
            f"line {self._number} of the configuration is {line!r}; expected {expected}. "
            "Correct it, or export the record again"
        )

    def number(self, field: str, what: str, low: float, high: float) -> float:
        if not low <= (value := _number(field)) <= high:
            raise self.error(f"{what}, from {low:,.10g} to {high:,.10g}")
        return value


def parse(text: str) -> Config:
    lines = _Lines(with_commas(text))
    title = lines.take("the station name")
    is_1991 = not any(re.fullmatch(r"199[2-9]|20\d\d", field) for field in title[2:])
    analog_count, statuses = _channel_counts(lines)
    analogs = tuple(_analog(lines) for _ in range(analog_count))
    status_names = tuple(_status_name(lines, statuses) for _ in range(statuses))
    frequency = _frequency(lines)
    rates, ends = _segments(lines)
    (start, triggered), encoding = _times_and_encoding(lines)
    multiplier, *surplus = [*lines.take_optional(), ""]
    time_code = "" if any(surplus) else [*lines.take_optional(), ""][0]
    # Timestamps count nanoseconds where the start time is written to more than six decimals.
    unit = 1e-9 if re.search(r"\.\d{7}", "".join(start[1:2])) else 1e-6
    tick = unit * (_number(multiplier) if 1e-12 < _number(multiplier) < 1e12 else 1)
    start_time, trigger_time = _start_time(start, is_1991), _start_time(triggered, is_1991)
    trigger = (trigger_time - start_time).total_seconds() if start_time and trigger_time else None
    notes, written = [], ",".join(start).rstrip(",")
    if start_time and (zone := _zone(time_code)):
        start_time = start_time.replace(tzinfo=zone)
    elif start_time and time_code.lower() not in ("", "x") and "2013" in title[2:]:
        notes.append(f"the time code {time_code[:20]!r} is no offset such as +5h30, so times have no zone")
    elif not start_time and re.search("[1-9]", written) and "1970" not in written:
        notes.append(
            f"the start time {written[:40]!r} is no whole date and time, so events have no clock; "
            "if a spreadsheet saved the .cfg, use the original"
        )
    timing = frequency, rates, ends, start_time, trigger
    return Config(title[0], is_1991, analogs, status_names, *timing, encoding, tick, tuple(notes))


def _number(field: str, default: float = math.nan) -> float:
    try:
        value = float(field)
    except ValueError:
        return default
    return value if math.isfinite(value) else default


def _channel_counts(lines: _Lines) -> tuple[int, int]:
    counts = {field[-1:].upper(): field[:-1] for field in lines.take("the channel counts")[1:]}
    if "A" not in counts and "D" not in counts:
        raise lines.error("COMTRADE channel counts such as '8,6A,2D'")
    analogs = int(lines.number(counts.get("A", "0"), "a count of analog channels", 0, MAX_CHANNELS))
    if not analogs:
        raise PQDError("the record has no analog channel, so no voltage waveform; export the waveforms too")
    return analogs, int(lines.number(counts.get("D", "0"), "a count of status channels", 0, _MAX_FIELD))


def _analog(lines: _Lines) -> Analog:
    fields = lines.take("the last analog channel")
    if fields[-1].upper() in ("P", "S") and len(fields) > 13:
        # Surplus commas belong to the name, unless they are decimal commas, which would leave no unit.
        if not fields[-9] or not math.isnan(_number(fields[-9])):
            raise lines.error("13 fields, with points as decimal marks")
        fields[1:-11] = [",".join(fields[1:-11])]
    if len(fields) < 7:
        raise lines.error("an analog channel: number, name, phase, circuit, unit, a, b and so on")
    _, name, phase, circuit, unit, a, b, skew, low, high, primary, secondary, side = (fields + [""] * 6)[:13]
    if "." in unit and not math.isnan(_number(unit)):
        raise lines.error("the unit in field 5, before the multiplier")
    ratings = _number(primary, 0.0), _number(secondary, 0.0)
    return Analog(
        name,
        phase,
        circuit,
        unit,
        gain=lines.number(a, "the multiplier a in field 6", -_LARGEST_FACTOR, _LARGEST_FACTOR),
        offset=lines.number(b or "0", "the offset b in field 7", -_LARGEST_FACTOR, _LARGEST_FACTOR),
        skew=_number(skew, 0.0) / 1e6,
        lowest=_number(low, -math.inf),
        highest=_number(high, math.inf),
        secondary=ratings[1],
        ratio=ratings[0] / ratings[1] if all(1e-12 < rating < 1e12 for rating in ratings) else 1.0,
        is_secondary=side.upper() == "S",
    )


def _status_name(lines: _Lines, count: int) -> str:
    """The second field, both of 1991's "Dn,ch_id,y" and of the later "Dn,ch_id,ph,ccbm,y"."""
    if len(fields := lines.take("the last status channel")) < 2:
        raise lines.error(f"one of the {count} status channels that line 2 declares")
    return fields[1]


def _frequency(lines: _Lines) -> float | None:
    """The line may be empty, which shows as the number of rates standing in its place."""
    was_empty = lines.skip_if_empty()
    if was_empty and not _number([*lines.peek(), ""][0]) >= 16:
        return None
    fields = lines.take("the line frequency")
    if any(fields[1:]):
        raise lines.error("the line frequency, after as many channels as line 2 declares")
    frequency = _number(fields[0].lower().removesuffix("hz"))
    return frequency if frequency > 0 else None


def _segments(lines: _Lines) -> tuple[tuple[float, ...], tuple[int, ...]]:
    count = int(lines.number(lines.take("the number of rates")[0], "the number of rates", 0, _MAX_FIELD))
    if count == 0 and any(":" in field for field in lines.peek()):
        return (), (0,)
    rates, ends = [], []
    for _ in range(max(count, 1)):
        rate, end, *surplus = [*lines.take("the sample rates"), ""]
        if any(surplus):
            raise lines.error("a sample rate and a last sample number")
        unstated = not rate or _number(rate) == 0
        rates.append(0.0 if unstated else lines.number(rate, "a sample rate in hertz", MIN_RATE, MAX_RATE))
        ends.append(int(lines.number(end or "0", "a last sample number", 0, MAX_SAMPLES)))
    return tuple(rates) if all(rates) else (), tuple(ends)


def _times_and_encoding(lines: _Lines) -> tuple[list[list[str]], str]:
    """The fields of the start time and of the trigger time, and the file type that follows them."""
    times: list[list[str]] = []
    for _ in range(3):
        fields = lines.take("the data file type")
        if (encoding := fields[0].upper()) in ("ASCII", *VALUE_TYPES):
            return times if len(times) == 2 else [[], []], encoding
        times.append(fields)
    raise lines.error("the data file type: ASCII, BINARY, BINARY32 or FLOAT32")


def _zone(time_code: str) -> timezone | None:
    """That of the file's own times. The local code beside it is the site's, which need not be the same."""
    if not (code := _TIME_CODE.fullmatch(time_code)):
        return None
    return timezone(timedelta(hours=int(code[2]), minutes=int(code[3] or 0)) * int(f"{code[1]}1"))


def _start_time(fields: list[str], month_first: bool) -> datetime | None:
    """The time as written, also in a spreadsheet's spelling; None unless it is a real one."""
    time = STAMP.match(" ".join(fields).lower())
    if not time or not time["hour"] or len(date := re.findall(r"\w+", time["date"] or "")) != 3:
        return None
    day, month, year = (_MONTHS.index(part[:3]) + 1 if part.isalpha() else int(part) for part in date)
    if date[0].isdigit() and len(date[0]) == 4:
        year, day = day, year
    else:
        if len(date[2]) == 2:
            year += 1900 if year >= 70 else 2000
        # Writers mix the orders up; 13 is never a month.
        if date[0].isalpha() or month > 12 or (month_first and day <= 12 and date[1].isdigit()):
            day, month = month, day
    hour = int(time["hour"]) % 12 + 12 * (time["half"] == "pm") if time["half"] else int(time["hour"])
    with suppress(ValueError, OverflowError):
        start = datetime(year, month, day, hour, int(time["minute"]))
        start += timedelta(seconds=int(time["second"]), microseconds=int(f"{time['fraction'] or '':0<6.6}"))
        if year >= 1900 and int(time["second"]) <= 60 and start != UNSET_CLOCK:
            return start
    return None
