"""Play a recording through an engine: once as it is, and again between lines if a verdict asks for that."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from pqdcore.analysis.engine import BLOCK, Engine
from pqdcore.circuit import Circuit
from pqdcore.detect.criteria import Settings
from pqdcore.detect.rms import RmsDetector
from pqdcore.errors import PQDError
from pqdcore.event import Event, Gap
from pqdcore.io.joining import runs
from pqdcore.measure.instrument import Request
from pqdcore.measure.lines import LineSource, has_lines
from pqdcore.measure.summary import Summary
from pqdcore.recording import ArraySource, Recording, Source
from pqdcore.report.schema import fingerprint


def play(source: Source, unbroken: list[tuple[int, int]], engine: Engine) -> Iterator[list[Event]]:
    """The events that end with each block."""
    rows, reached = [signal.row for signal in engine.circuit.signals], 0
    for first, last in unbroken:
        if first > reached:
            yield engine.skip(first - reached)
        for start in range(first, last, BLOCK):
            block = source.block(rows, start, stop := min(start + BLOCK, last))
            yield engine.finish(block) if stop == source.length else engine.push(block)
        reached = last


def summary_of(recording: Recording, engine: Engine, request: Request | None) -> Summary:
    assert engine.instrument
    summary = engine.instrument.summary()
    if not (request and has_lines(engine.circuit)):
        return summary
    # A file knows when it has changed, but the caller may fill an array again.
    seen = fingerprint(recording) if isinstance(recording.source, ArraySource) else None
    again = partial(_between_lines, engine.circuit, engine.settings, request, engine.gaps, seen)
    return replace(summary, between_lines=again)


def _between_lines(
    star: Circuit,
    settings: Settings,
    request: Request,
    gaps: list[Gap],
    seen: str | None,
    recording: Recording,
) -> Summary:
    """Only the events between lines flag these values: an earth fault may leave them healthy."""
    if seen and seen != fingerprint(recording):
        raise PQDError(f"{recording.name} has changed; analyse it again")
    lines = LineSource(recording.source, star, recording.fs, gaps)
    detectors = [RmsDetector(lines.circuit, settings)]
    engine = Engine(lines.circuit, settings, detectors, 0, replace(request, interval="2h"))
    for _ in play(lines, runs(recording.source), engine):
        pass
    assert engine.instrument
    return engine.instrument.summary()
