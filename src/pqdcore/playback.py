"""One set of a recording's channels through a feed, a block at a time and around its missing data."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pqdcore.dsp.gaps import bridged, longest_bridge, runs
from pqdcore.events.event import Event
from pqdcore.feed import BLOCK, Feed, LabelFeed, Setup
from pqdcore.recording import Recording
from pqdcore.report import Gap
from pqdcore.survey import PhaseSet

Samples = NDArray[np.float64]


def play(
    recording: Recording, phases: PhaseSet, frequency: float, kind: type[Feed], setup: Setup
) -> tuple[list[Event], list[Gap]]:
    """The set's events and gaps. While some of its phases are missing, the others are analysed alone."""
    events: list[Event] = []
    missing: list[tuple[int, int, int]] = []
    feed, fed, everything = None, 0, _bits(len(phases.rows)).sum()
    for start, samples, present in _stretches(recording, phases, frequency, missing):
        if kind is LabelFeed and present != everything:
            present = 0  # A trained model needs all its channels.
        rows = np.flatnonzero(present & _bits(len(phases.rows)))
        if present != fed:
            events += feed.gap(0) if feed else []
            nominal, offsets = np.array([phases.nominal, phases.offsets])[:, rows]
            names = tuple(phases.channels[row] for row in rows)
            feed, fed = kind(setup, names, frequency, nominal, offsets, start) if present else None, present
        if feed:
            events += feed.push(samples if present == everything else samples[rows])
    events += feed.gap(0) if feed else []
    gaps = [
        Gap(
            start / recording.fs,
            (stop - start) / recording.fs,
            tuple(name for row, name in enumerate(phases.channels) if lacking >> row & 1),
        )
        for start, stop, lacking in missing
    ]
    return events, gaps


def _bits(channels: int) -> NDArray[np.uint64]:
    """A choice of channels is a number with one bit for each."""
    return np.uint64(1) << np.arange(channels, dtype=np.uint64)


def _stretches(
    recording: Recording, phases: PhaseSet, frequency: float, missing: list[tuple[int, int, int]]
) -> Iterator[tuple[int, Samples, int]]:
    """Start, samples and the channels present. Adds the start, stop and channels of each gap to `missing`."""
    source, cycle, bits = recording.source, recording.fs / frequency, _bits(len(phases.rows))
    for start in range(0, source.length, BLOCK):
        stop = min(start + BLOCK, source.length)
        block = source.block(phases.rows, start, stop)
        if np.isfinite(block.sum()):
            yield start, block, int(bits.sum())
            continue
        lacking = bits @ ~np.isfinite(block)
        for first, last in runs(lacking):
            if which := int(lacking[first]):
                goes_on = missing and missing[-1][1:] == (start + first, which)
                missing.append((missing.pop()[0] if goes_on else start + first, start + last, which))
        before = min(start, longest_bridge(cycle))
        around = source.block(phases.rows, start - before, min(stop + longest_bridge(cycle), source.length))
        block = bridged(around, cycle)[:, before : before + stop - start]
        present = bits @ np.isfinite(block)
        for first, last in runs(present):
            yield start + first, block[:, first:last], int(present[first])
