"""SEL's compressed event report, .cev: lines of labels above their values, samples, then settings."""

import math
import re
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.axis import MAX_SAMPLES, RowClock, time_axis
from pqdcore.io.columns import split_labels
from pqdcore.io.comtrade.data import HeldRows, StoredStatus
from pqdcore.io.disk import File, Vector, VectorSource
from pqdcore.io.formats import require_few
from pqdcore.io.text import bare, number, split, text_pieces
from pqdcore.recording import Channel, Recording

MAX_BYTES = 1 << 23
"""A report is parsed in memory. Relays keep a few seconds, in a few megabytes at most."""

_ALTERNATING = re.compile(r"(?i)3?[IV](?!DC|BAT)")
"""The relay stores these channels divided by the root of 2, so that a crest reads as the RMS."""
_FACTS = ("FREQ", "NFREQ", "SAM/CYC_A", "NUM_OF_CYC")
_NAME = r'\b{} *:?= ?"?([^"\n]{{0,80}}?)(?= +\w+ *:?=|  |["\n])'


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """A recording for each report, as a terminal's log may hold several."""
    if file.size > MAX_BYTES:
        raise PQDError(f"the file is above {MAX_BYTES >> 20} MiB; save each report in a file of its own")
    text = re.sub("[\x02\x03]", "", "".join(text_pieces(file, encoding)))
    reports = re.split(r'(?m)^(?=[ "]*FID[ "]*[,;|\t])', text)
    marks = (re.search(r'([,;|\t])[ "]*TRIG\b', report) for report in reports)
    found = [(report, mark[1]) for report, mark in zip(reports, marks, strict=True) if mark]
    if not found:
        raise PQDError(
            "found no line of channel names with TRIG; get the report with the relay's CEV command"
        )
    return [_recording(report, separator, fs) for report, separator in found]


def _recording(report: str, separator: str, fs: float | None) -> Recording:
    body, *settings = re.split(r'\n[ "]*SETTINGS\b', report, maxsplit=1)
    lines = (line for line in body.split("\n") if line.strip(f' "{separator}'))
    facts = dict[str, str]()
    labels = list[str]()
    cells = list[str]()
    for line in lines:
        cells = split(line, separator)
        if "TRIG" in cells:
            break
        facts = dict(zip(map(str.upper, labels), cells, strict=False)) | facts
        labels = cells
    if "TRIG" not in cells or cells[0] == "TRIG":
        raise PQDError("found no channel names before TRIG; get the report again")
    count = require_few(cells.index("TRIG"))
    values = []
    sound = []
    marks = []
    words = []
    for line in lines:
        row = split(line, separator)
        if len(row) > count and row != cells:
            values.append(np.array([_number(cell) for cell in row[:count]]))
            marks.append(row[count])
            words.append("".join(row[count + 1 : count + 2]))
            sound.append(bare(line[-6:]) == f"{sum(line[:-6].encode()) & 0xFFFF:04X}")
    if len(values) < 2 or np.isnan(values).all():
        raise PQDError("the report holds fewer than two rows of samples; get it again")
    table = np.array(values)
    notes = []
    if 0 < sound.count(False) < len(sound) / 2:  # Saved by a spreadsheet, no row keeps its checksum.
        table[~np.array(sound)] = np.nan
        words = [word if whole else "" for word, whole in zip(words, sound, strict=True)]
        notes.append(f"{sound.count(False):,} row(s) fail their checksum and are left as gaps")

    # The relay samples in step with the frequency that it measures.
    measured, nominal, samples_per_cycle, cycles = (_number(facts.get(key, "")) for key in _FACTS)
    rate = samples_per_cycle * next((hertz for hertz in (measured, nominal) if hertz > 0), 0)
    declared = samples_per_cycle * cycles
    absent = round(declared) - len(table) if len(table) < declared <= MAX_SAMPLES else 0
    labelled = split_labels(cells[:count])
    gains = [math.sqrt(2) if _ALTERNATING.match(name) else 1.0 for name, _ in labelled]
    stored = VectorSource(tuple(map(Vector, table.T, gains)), len(table))
    grid = time_axis(stored, count, None, stated=[rate if rate > 0 else None], fs=fs, absent=absent)
    # The mark of the greatest current takes the place of the trigger's on the same row.
    trigger = next((marks.index(mark) / grid.fs for mark in ">*" if mark in marks), None)
    bits = _word_bits("".join(cells[count + 1 : count + 2]).split(), words)
    return Recording(
        grid.source,
        grid.fs,
        tuple(_channel(*label) for label in labelled),
        station=_station(facts, "".join(settings)),
        frequency=nominal if nominal > 0 else None,
        start_time=_start_time(facts, trigger),
        notes=(*notes, *grid.notes),
        trigger=trigger,
        status=StoredStatus(*bits, len(table), RowClock.of(grid)) if bits else (),
    )


def _channel(name: str, unit: str) -> Channel:
    """Device 87's currents are differences, and must not be taken for the feeder's."""
    return Channel(name, "Hz" if name == "FREQ" else unit, circuit="differential" if "87" in name else "")


def _number(cell: str) -> float:
    value = number(cell.replace(",", "."), ".")
    return math.nan if value is None else value


def _station(facts: dict[str, str], settings: str) -> str:
    """The station's or the terminal's name, then the relay's."""
    found = ((key, re.search(_NAME.format(key), settings)) for key in ("SID", "TID", "RID"))
    return ": ".join(filter(None, (facts.get(key, match and match[1].strip()) for key, match in found)))


def _start_time(facts: dict[str, str], trigger: float | None) -> datetime | None:
    """The report's own time is that of the trigger."""
    with suppress(KeyError, ValueError, OverflowError):
        year, month, day, hour, minute = (int(facts[key]) for key in ("YEAR", "MONTH", "DAY", "HOUR", "MIN"))
        seconds = _number(facts["SEC"]) + _number(facts.get("MSEC", "0")) / 1e3
        if trigger is not None and year >= 1900:
            return datetime(year, month, day, hour, minute) + timedelta(seconds=seconds - trigger)
    return None


def _word_bits(names: list[str], words: list[str]) -> tuple[HeldRows, tuple[str, ...]] | None:
    """The first name is the highest bit, and * is a spare one. Fast reports give bits on only some rows."""
    size = math.ceil(len(names) / 8)
    used = [at for at, name in enumerate(names) if name != "*"]
    whole = re.compile(f"[0-9A-Fa-f]{{{math.ceil(len(names) / 4)},}}")
    rows = [row for row, word in enumerate(words) if whole.fullmatch(word)]
    if not used or not rows:
        return None
    octets = np.frombuffer(bytes.fromhex("".join(f"{words[row]}0"[: 2 * size] for row in rows)), np.uint8)
    bits = np.packbits(np.unpackbits(octets.reshape(-1, size), 1)[:, used], 1, "little")
    return HeldRows(np.array(rows), bits), tuple(names[at] for at in used)
