"""The configuration, which is the .cfg file or the CFG section of a .cff, and its channels."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.io.axis import MAX_RATE, MAX_SAMPLES, MIN_RATE, is_plausible
from pqdcore.io.disk import File
from pqdcore.io.formats import MAX_CHANNELS, suffix_of
from pqdcore.io.packed import companion
from pqdcore.io.text import MAX_HEADER_BYTES, STAMP, decode, text_pieces, without_padding
from pqdcore.recording import Channel

VALUE_TYPES = {"BINARY": "<i2", "BINARY32": "<i4", "FLOAT32": "<f4"}
UNSET_CLOCK = datetime(1970, 1, 1)

_MAX_FIELD = 999_999
"""The standard's bound on the number of status channels; ample for the number of rates too."""
_LARGEST_FACTOR = 1e100
"""This limit keeps a*x+b finite."""
_MIN_LINE_HERTZ = 16
"""Railways run at 16.7 Hz. A smaller number after an empty line is the number of rates."""
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TIME_CODE = re.compile(r"=?([+-]?)(1[0-4]|0?\d)(?:[h:]([0-5]\d)?)?", re.IGNORECASE)


@dataclass(frozen=True)
class _Analog:
    """One analog channel line. A stored x means `gain * x + offset`."""

    name: str
    phase: str
    circuit: str
    unit: str
    gain: float
    offset: float
    skew: float
    """The delay of this channel's samples, in seconds."""
    lowest: float
    highest: float
    secondary: float
    ratio: float
    """The primary rating over the secondary one, or 1 if they are not given."""
    is_secondary: bool


@dataclass(frozen=True)
class Config:
    station: str
    is_1991: bool
    analogs: tuple[_Analog, ...]
    status_names: tuple[str, ...]
    frequency: float | None
    rates: tuple[float, ...]
    """The rate of each segment, in hertz. There are none where timestamps are the only clock."""
    ends: tuple[int, ...]
    """The last sample number of each segment; the final one is zero if not given."""
    start_time: datetime | None
    trigger: float | None
    """Seconds from the first sample."""
    file_type: str
    """How the data is stored: ASCII, or a key of VALUE_TYPES."""
    tick: float
    """Seconds in one unit of a timestamp."""
    notes: tuple[str, ...]

    @property
    def statuses(self) -> int:
        return len(self.status_names)


class _Lines:
    """The configuration's lines as fields, with errors that name the line."""

    def __init__(self, text: str) -> None:
        # splitlines() would also split at characters that a wrongly decoded name may hold.
        self._lines = re.split(r"\r*\n|\r", text.rstrip("\x00\x1a \t\r\n"))
        self._number = 0

    def take(self, what: str) -> list[str]:
        fields = self.take_optional()
        if not fields:
            raise PQDError(f"the configuration ends before {what}; it is cut short, or is not COMTRADE")
        return fields

    def take_optional(self) -> list[str]:
        """The fields of the next line that is not empty; none at the end."""
        while self._number < len(self._lines):
            self._number += 1
            if line := self._lines[self._number - 1].strip():
                return [field.strip().strip('"\0') for field in line.split(",")]
        return []

    def skip_if_empty(self) -> bool:
        empty = self._number < len(self._lines) and not self._lines[self._number].strip()
        if empty:
            self._number += 1
        return empty

    def peek(self) -> list[str]:
        number = self._number
        fields = self.take_optional()
        self._number = number
        return fields

    def error(self, expected: str) -> PQDError:
        line = self._lines[self._number - 1].strip()[:100]
        return PQDError(
            f"line {self._number} of the configuration is {line!r}; expected {expected}. "
            "Correct it, or export the recording again"
        )

    def number(self, field: str, what: str, low: float, high: float) -> float:
        value = _number(field)
        if not low <= value <= high:
            raise self.error(f"{what}, from {low:,.10g} to {high:,.10g}")
        return value


def parse(text: str) -> Config:
    lines = _Lines(_with_commas(text))
    title = lines.take("the station name")
    is_1991 = not any(re.fullmatch(r"199[2-9]|20\d\d", field) for field in title[2:])
    analog_count, statuses = _channel_counts(lines)
    analogs = tuple(_analog(lines) for _ in range(analog_count))
    status_names = tuple(_status_name(lines, statuses) for _ in range(statuses))
    frequency = _frequency(lines)
    rates, ends = _segments(lines)
    (start, triggered), file_type = _times_and_file_type(lines)
    multiplier, *surplus = [*lines.take_optional(), ""]
    time_code = "" if any(surplus) else [*lines.take_optional(), ""][0]
    # Timestamps count nanoseconds where the start time is written to more than six decimals.
    unit = 1e-9 if re.search(r"\.\d{7}", "".join(start[1:2])) else 1e-6
    tick = unit * (_number(multiplier) if is_plausible(_number(multiplier)) else 1)
    start_time = _start_time(start, is_1991)
    trigger_time = _start_time(triggered, is_1991)
    trigger = (trigger_time - start_time).total_seconds() if start_time and trigger_time else None
    notes = []
    written = ",".join(start).rstrip(",")
    if start_time and (zone := _zone(time_code)):
        start_time = start_time.replace(tzinfo=zone)
    elif start_time and time_code.lower() not in ("", "x") and "2013" in title[2:]:
        notes.append(f"the time code {time_code[:20]!r} is no offset such as +5h30, so times have no zone")
    elif not start_time and re.search("[1-9]", written) and "1970" not in written:
        notes.append(
            f"the start time {written[:40]!r} is no whole date and time, so events have no clock; "
            "if a spreadsheet saved the .cfg, use the original"
        )
    return Config(
        station=title[0],
        is_1991=is_1991,
        analogs=analogs,
        status_names=status_names,
        frequency=frequency,
        rates=rates,
        ends=ends,
        start_time=start_time,
        trigger=trigger,
        file_type=file_type,
        tick=tick,
        notes=tuple(notes),
    )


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
        raise PQDError("the file has no analog channel, so no voltage waveform; export the waveforms too")
    return analogs, int(lines.number(counts.get("D", "0"), "a count of status channels", 0, _MAX_FIELD))


def _analog(lines: _Lines) -> _Analog:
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
    return _Analog(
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
        ratio=ratings[0] / ratings[1] if all(map(is_plausible, ratings)) else 1.0,
        is_secondary=side.upper() == "S",
    )


def _status_name(lines: _Lines, count: int) -> str:
    """The second field, both of 1991's "Dn,ch_id,y" and of the later "Dn,ch_id,ph,ccbm,y"."""
    fields = lines.take("the last status channel")
    if len(fields) < 2:
        raise lines.error(f"one of the {count} status channels that line 2 declares")
    return fields[1]


def _frequency(lines: _Lines) -> float | None:
    """The line may be empty, which shows as the number of rates standing in its place."""
    was_empty = lines.skip_if_empty()
    if was_empty and not _number([*lines.peek(), ""][0]) >= _MIN_LINE_HERTZ:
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
    rates = []
    ends = []
    for _ in range(max(count, 1)):
        rate, end, *surplus = [*lines.take("the sample rates"), ""]
        if any(surplus):
            raise lines.error("a sample rate and a last sample number")
        unstated = not rate or _number(rate) == 0
        rates.append(0.0 if unstated else lines.number(rate, "a sample rate in hertz", MIN_RATE, MAX_RATE))
        ends.append(int(lines.number(end or "0", "a last sample number", 0, MAX_SAMPLES)))
    return tuple(rates) if all(rates) else (), tuple(ends)


def _times_and_file_type(lines: _Lines) -> tuple[list[list[str]], str]:
    """The fields of the start time and of the trigger time, and the file type that follows them."""
    times: list[list[str]] = []
    for _ in range(3):
        fields = lines.take("the data file type")
        file_type = fields[0].upper()
        if file_type in ("ASCII", *VALUE_TYPES):
            return times if len(times) == 2 else [[], []], file_type
        times.append(fields)
    raise lines.error("the data file type: ASCII, BINARY, BINARY32 or FLOAT32")


def _zone(time_code: str) -> timezone | None:
    """The zone of the file's own times. The local code beside it is the site's zone, and may differ."""
    code = _TIME_CODE.fullmatch(time_code)
    if not code:
        return None
    return timezone(timedelta(hours=int(code[2]), minutes=int(code[3] or 0)) * int(f"{code[1]}1"))


def _start_time(fields: list[str], month_first: bool) -> datetime | None:
    """The time as written, also in a spreadsheet's spelling; None unless it is a real one."""
    time = STAMP.match(" ".join(fields).lower())
    if not time or not time["hour"]:
        return None
    date = re.findall(r"\w+", time["date"] or "")
    if len(date) != 3:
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
    hour = int(time["hour"])
    if time["half"]:
        hour = hour % 12 + (12 if time["half"] == "pm" else 0)
    with suppress(ValueError, OverflowError):
        start = datetime(year, month, day, hour, int(time["minute"]))
        start += timedelta(seconds=int(time["second"]), microseconds=int(f"{time['fraction'] or '':0<6.6}"))
        if year >= 1900 and int(time["second"]) <= 60 and start != UNSET_CLOCK:
            return start
    return None


# The separators of a spreadsheet that saved the text for a locale with decimal commas

# The channel counts and every data line open with a whole number.
_FIRST_SEPARATOR = re.compile(r'(?:^|[\r\n])[ "]*\d+[ "]*([,;]|\t(?![ \t]*,))')
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_FRACTION = re.compile(r"(?<!\d)\d+[.,]\d+")
_SAMPLED = 1 << 16


def _with_commas(text: str) -> str:
    """`text` with commas between its fields, and points as decimal marks."""
    text = re.sub(r'(?i)\A"?sep=[^\r\n]*', "", text)
    mark = _separator(text)
    return text if mark == "," else text.replace(",", ".").replace(mark, ",")


def _separator(text: str) -> str:
    found = _FIRST_SEPARATOR.search(text, 0, _SAMPLED)
    return found[1] if found else ","


def data_with_commas(pieces: Iterable[str], file: str) -> Iterator[str]:
    """Each piece with commas between its fields. Thousands separators would be misread, and are refused."""
    for text in pieces:
        if _separator(text) != ",":
            numbers = _FRACTION.findall(text, 0, _SAMPLED)[:-1]
            if numbers and all(map(_GROUPED.fullmatch, numbers)):
                raise PQDError(
                    f"{numbers[0]} in {file} may hold a thousands separator; save the numbers without any"
                )
        yield _with_commas(text)


# Finding the configuration and the data, in a pair of files or in one .cff

# The standard's form is "--- file type: DAT BINARY: 4214 ---"; writers drop colons, dashes and words.
_SECTION = re.compile(rb"(?i)-- ?file type[: ]+(cfg|inf|hdr|dat)\b[^\r\n]{0,80}(?:\r\n|\r|\n|$)")
_WIDE_SECTION = b"f\0i\0l\0e\0 \0t\0y\0p\0e"
"""The same words where an editor has saved the whole file as UTF-16."""


def locate(file: File, encoding: str | None) -> tuple[str, File]:
    """The configuration text and the data, given any one file of a recording."""
    if suffix_of(file.name) not in (".cfg", ".dat"):
        return _split_combined(file, encoding)
    config = _sibling(file, ".cfg")
    data = _sibling(file, ".dat")
    if config.size > MAX_HEADER_BYTES:
        raise PQDError(
            f"{config.name} has {config.size:,} bytes, above the {MAX_HEADER_BYTES:,} allowed a "
            "configuration; check that it is a COMTRADE file"
        )
    return _decoded(config.read(), encoding, config.name), data


def _decoded(config: bytes, encoding: str | None, what: str) -> str:
    """The words that show the encoding are in the first five fields of a line, up to a channel's unit."""
    header = b"\n".join(b",".join(line.split(b",")[:5]) for line in without_padding(config).splitlines())
    return decode(config, encoding, what, header)


def _sibling(file: File, suffix: str) -> File:
    stem = file.name[:-4]
    own = file.name[-4:]
    name = stem + (suffix.upper() if own.isupper() else suffix)
    found = file if own.lower() == suffix else companion(file, name)
    if found:
        return found
    remedy = "put both files of the COMTRADE pair in one folder"
    if suffix == ".cfg":
        remedy += ", or rename a plain table to .txt"
    raise PQDError(f"its companion {name} is missing; {remedy}")


def _split_combined(file: File, encoding: str | None) -> tuple[str, File]:
    """Only the CFG section is decoded, as the INF and HDR sections may be in another encoding."""
    if _WIDE_SECTION in file.read(0, 200).lower():
        file = File.of(file.name, map(str.encode, text_pieces(file, encoding)))
        encoding = "utf-8"
    head = file.read(0, MAX_HEADER_BYTES)
    config = None
    previous = None
    for section in _SECTION.finditer(head):
        if previous is not None and previous[1].lower() == b"cfg":
            config = head[previous.end() : section.start()].rstrip(b"-")
        if section[1].lower() == b"dat" and config is not None:
            return _decoded(config, encoding, "the CFG section"), file.after(section.end())
        previous = section
    raise PQDError(
        "found no '--- file type: CFG ---' section followed by a DAT section; export the recording again"
    )


# The analog channels, with the level below which each shows only noise

NOISE_COUNTS = 20
"""A converter's own noise stays below so many counts."""
_PICK_UP_VOLTS = 5.0
"""What the secondary of a dead voltage transformer may pick up from its neighbours."""
_SECONDARY_VOLTS = (50, 250)
"""The usual ratings of a voltage transformer's secondary lie in this range."""
_MAX_PHASE_SECONDARY_VOLTS = 80
"""A lower rating, such as 57.7 or 69.3 V, is from a phase to earth."""
_RANGE_SHARE = 0.03
"""No input is ranged so widely that a live signal fills less of it than this."""
_MIN_CLEAR_RATIO = 4
"""A swing of over so many times a level of noise stands clear of it, so the level is no live signal."""
_VOLTS = {"v": 1.0, "volt": 1.0, "volts": 1.0, "kv": 1e3, "\u0432": 1.0, "\u043a\u0432": 1e3}


def describe(config: Config, opening: NDArray[np.number]) -> tuple[Channel, ...]:
    """The channels. `opening` holds the first (channels, rows) values, unscaled, with zero where missing."""
    whole = np.full(len(opening), config.file_type != "FLOAT32")
    if config.file_type == "ASCII":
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
            noise_floor=_noise_floor(analog, counted, peaks[analog.unit], config.file_type == "BINARY"),
            to_primary=analog.ratio if analog.is_secondary else 1.0,
            skew=analog.skew,
            rating=_rating(analog),
        )
        for analog, counted in zip(config.analogs, whole.tolist(), strict=True)
    )


def _rating(analog: _Analog) -> float | None:
    """The rated voltage between lines. Without a usual secondary voltage, the fields are only a ratio."""
    secondary = analog.secondary * (1e3 if analog.secondary < 1 else 1)
    if not _SECONDARY_VOLTS[0] <= secondary <= _SECONDARY_VOLTS[1] or analog.ratio == 1:
        return None
    rated = analog.secondary * (1 if analog.is_secondary else analog.ratio)
    return rated * (3**0.5 if secondary < _MAX_PHASE_SECONDARY_VOLTS else 1)


def _noise_floor(analog: _Analog, counted: bool, peak: float, sixteen_bit: bool) -> float:
    """The larger of converter noise and pick-up. `peak` is the largest swing among channels of this unit.

    Ratings and ranges are often wrong, so a level counts only if some channel stands clear of it, or if it
    is a small part of a range that a converter can really have.
    """
    span = analog.highest - analog.lowest
    counts = min(span if span > 0 else np.inf, 65536 if sixteen_bit else np.inf) / 2
    scaled = counted and abs(analog.gain) != 1  # With a = 1, whole numbers may be rounded kilovolts.
    levels = [(NOISE_COUNTS * abs(analog.gain), scaled)] if counted else []
    volts = _VOLTS.get(analog.unit.lower())
    if volts and _SECONDARY_VOLTS[0] <= analog.secondary <= _SECONDARY_VOLTS[1]:
        pick_up = _PICK_UP_VOLTS / volts * (1.0 if analog.is_secondary else analog.ratio)
        levels.append((pick_up, scaled and sixteen_bit))
    believed = [level for level, trusted in levels if trusted or peak > _MIN_CLEAR_RATIO * level]
    floor = max(believed, default=0.0)
    return float(min(floor, _RANGE_SHARE * counts * abs(analog.gain))) if analog.gain else 0.0
