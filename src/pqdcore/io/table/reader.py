"""Assemble a `Recording` from a table of text."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.axis import time_axis
from pqdcore.io.disk import DiskArray, File, Floats, VectorSource, columns_of
from pqdcore.io.table.body import LINES, Body, read_body
from pqdcore.io.table.clock import Clock, find_clock, is_named_time, role_of
from pqdcore.io.table.headings import read_headings
from pqdcore.io.table.layout import Layout, find_layout
from pqdcore.io.table.sheet import Sheet, load, upright
from pqdcore.recording import Recording

_CODE = re.compile(r"9{3,}(\.9+)?|32768")
_MIN_CODE_RATIO = 2  # times every other reading
_MAX_SURGE = 6  # times the wave's peak. Low-voltage arresters let through less.
_MAX_UNTIMED_SHARE = 0.1


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """The one recording of a table."""
    sheet = upright(load(file, encoding))
    layout = find_layout(sheet)
    body = read_body(sheet, layout)
    places = {column: at for column, at in enumerate(layout.marks) if np.isfinite(body.highest[column])}
    if not places or len(body.table) < 2:
        raise PQDError("the table holds fewer than two rows of samples; export the whole waveform")
    headings = read_headings(sheet, layout, sorted([*places.values(), *layout.stamps]))
    labels = {column: headings.columns[at] for column, at in places.items()}
    roles = {column: role_of(label, body.probe[column]) for column, label in labels.items()}
    if not (channels := [column for column in roles if roles[column] == "channel"]):
        raise PQDError("the table has times or sample numbers but no waveform; export the voltages too")
    clock = find_clock(body, labels, roles, bool(headings.rate or fs))
    _refuse_stacked_channels(sheet, layout, body, clock)

    lost = Counter[str]()
    codes = _missing_codes(body, channels)
    if _is_tidy(body, clock, channels) and np.isnan(codes).all():  # Most are, and need no second copy.
        times, *vectors = map(columns_of(body.table).__getitem__, [*(clock.weights or [LINES]), *channels])
    else:
        times, *vectors = columns_of(
            DiskArray.of_rows(_in_order(sheet, body, clock, channels, codes, lost), 1 + len(channels))
        )
    if len(times) < 2 or lost["untimed"] > _MAX_UNTIMED_SHARE * len(times) + 2:
        raise PQDError(f"{lost['untimed']:,} rows have samples but no time; fill in the times")
    stored = VectorSource(tuple(vectors), len(times))
    seconds, start, notes = clock.timed(times, stored, headings.rate, fs)
    grid = time_axis(stored, len(channels), seconds, stated=[headings.rate], fs=fs)

    notes = [*body.notes, *body.stamps.notes, *notes, *grid.notes]
    unused = [headings.columns[at] for at in layout.marks if at not in places.values()]
    if empty := [label.name for label in unused if label.unit]:
        notes.append(f"no values in {', '.join(empty[:4])}; left out")
    spare = [at for at in roles if roles[at] == "time" and at not in clock.weights]
    if rising := [str(places[at] + 1) for at in spare if not is_named_time(labels[at])]:
        notes.append(f"column(s) {', '.join(rising[:4])} only rise or fall, as no wave does; left out")
    if lost["untimed"]:
        notes.append(f"{lost['untimed']:,} row(s) with samples but no time were left out")
    if lost["values"]:
        notes.append(f"{lost['values']:,} missing value(s) are left as gaps")
    details = tuple(replace(labels[at], name=labels[at].name or f"ch{n}") for n, at in enumerate(channels, 1))
    return [Recording(grid.source, grid.fs, details, start_time=start, notes=tuple(notes))]


def _is_tidy(body: Body, clock: Clock, channels: list[int]) -> bool:
    """Whether no value is missing, and the times, if there are any, are one column that rises."""
    times = list(clock.weights)
    return len(times) < 2 and bool(body.complete[times + channels].all() and body.rising[times].all())


def _in_order(
    sheet: Sheet, body: Body, clock: Clock, channels: list[int], codes: Floats, lost: Counter[str]
) -> Iterator[Floats]:
    """Blocks of (rows, time and channels): oldest first, without rows that have no time or stand twice."""
    # With no clock, an empty row is a lost sample, unless one follows every row.
    empty = np.asarray(np.isnan(body.probe[channels]).all(axis=0))
    spaced = not clock.weights and empty.mean() > 0.4 and not (~empty[1:] & ~empty[:-1]).mean() > 0.01
    timed = body.probe[:, np.isfinite(clock.readings(body.probe))]
    steps = np.diff(clock.readings(timed))
    repeats = clock.weights and not (np.abs(np.diff(timed[channels])[:, steps == 0]) > 0).any()
    before = np.full((1 + len(channels), 1), np.nan)
    for block in body.blocks(backwards=bool(np.sign(steps).sum() < 0)):
        rows = np.vstack([clock.readings(block), block[channels]])
        rows[1:][np.abs(rows[1:]) == codes[:, np.newaxis]] = np.nan
        filled, kept = np.isfinite(rows[1:]).any(axis=0), np.isfinite(rows[0])
        lost["untimed"] += int((filled & ~kept).sum())
        kept &= filled | (not spaced)
        rows = rows if kept.all() else rows[:, kept]
        steps = np.diff(rows[0], prepend=before[0])
        if len(back := np.flatnonzero(steps < 0)):
            raise PQDError(
                f"time steps back on {sheet.place(int(block[LINES, kept][back[0]]))}; correct it, "
                "sort the rows by time, or save each record in a file of its own"
            )
        if repeats and not steps.all():
            rows = rows[:, (steps != 0) | (np.abs(np.diff(rows, prepend=before)) > 0).any(axis=0)]
        before = rows[:, -1:] if rows.size else before
        lost["values"] += int(np.isnan(rows).sum())
        yield rows.T


def _missing_codes(body: Body, channels: list[int]) -> Floats:
    """For each channel, the size of a code such as -9999 that is far beyond its other readings, or NaN.

    Codes are negative by custom, so a positive one must also lie beyond what a true surge could reach.
    """
    lowest = body.lowest[channels]
    peaks = np.maximum(-lowest, body.highest[channels])
    codes = np.where([bool(_CODE.fullmatch(f"{peak:.12g}")) for peak in peaks], peaks, np.nan)
    floors = codes / np.where(lowest > -peaks, _MAX_SURGE, _MIN_CODE_RATIO)
    if np.isfinite(codes).any():
        for block in body.blocks():
            sizes = np.abs(block[channels]).T
            codes[((sizes > floors) & (sizes < codes)).any(axis=0)] = np.nan
    return codes


def _refuse_stacked_channels(sheet: Sheet, layout: Layout, body: Body, clock: Clock) -> None:
    """Rows of time, channel and value would pass for one fast channel with a coarse clock."""
    times = clock.readings(opening := np.asarray(body.table[:48]).T)
    if not clock.weights or times[0] != times[1]:
        return
    rows = [sheet.cells(line) for line in opening[LINES].astype(int).tolist() if line < len(sheet.top)]
    for at, cells in enumerate(zip(*rows, strict=False)):
        count = len(set(cells))
        if 1 < count <= len(cells) // 4 and cells[count:] == cells[:-count] and at not in layout.stamps:
            raise PQDError(
                f"from {sheet.place(layout.start)} on, the channels named in column {at + 1} take turns in "
                "the rows; give each channel a column of its own"
            )
