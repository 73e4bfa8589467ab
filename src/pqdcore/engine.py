"""The engine: an unbroken run of per-unit samples in, events out."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pqdcore import _kernels
from pqdcore.dsp.clock import Clock
from pqdcore.dsp.tape import Tape
from pqdcore.dsp.windows import Windows, reach
from pqdcore.events.arbiter import Arbiter
from pqdcore.events.event import Event
from pqdcore.events.rms import RmsDetector
from pqdcore.events.shapes import ShapeDetector, visible_kinds
from pqdcore.events.thresholds import Thresholds
from pqdcore.labels import CYCLE, WINDOW, WINDOW_CYCLES
from pqdcore.model import Model

HOP = WINDOW_CYCLES // 2  # cycles from one window to the next
MIN_SHAPE_CYCLES = 2.9


class Engine:
    """Analyses one set of phases whose nominal peak is 1. Times are seconds from its first sample.

    Without a model, it only measures.
    """

    def __init__(
        self,
        fs: float,
        frequency: float,
        channels: tuple[str, ...],
        model: Model | None,
        thresholds: Thresholds,
        workers: int,
    ) -> None:
        self._fs = fs
        self._channels = len(channels)
        self._model = model
        self._workers = workers
        self._step = fs / frequency / CYCLE
        self._tape = Tape(len(channels), reach(self._step) + 2)
        self._clock = Clock(fs / frequency)
        self._rms = RmsDetector(thresholds, channels, frequency)
        components = model.components if model else ()
        self._shapes = [
            ShapeDetector(kind, components, channels, frequency)
            for kind in visible_kinds(fs / frequency)
            if kind in components
        ]
        self._arbiter = Arbiter(components, channels, frequency)
        self._halves = 0  # half cycles measured
        self._window = 0  # the cycle at which the next window begins

    def push(self, block: NDArray[np.float64]) -> list[Event]:
        self._tape.append(block)
        return self._advance(math.inf)

    def finish(self) -> list[Event]:
        self._tape.close()
        return self._advance(self._tape.length / self._fs)

    def open_events(self) -> list[Event]:
        """What has been seen and not yet handed over."""
        going_on = self._rms.open_events(self._tape.length / self._fs)
        for detector in self._shapes:
            going_on += [replace(event, truncated=True) for event in detector.open_events(math.inf)]
        return self._arbiter.preview(going_on)

    def _advance(self, end: float) -> list[Event]:
        self._clock.advance(self._tape)
        self._measure()
        measured = self._seconds(self._halves / 2)
        if self._model and self._shapes:
            self._classify(self._model, end)
        needed = min(self._halves / 2, self._window - HOP if self._shapes else math.inf)
        unfinished = self._rms.open_events(min(end, self._tape.length / self._fs))
        if self._tape.closed:
            self._arbiter.take_events(unfinished)
            horizon, unfinished = math.inf, []
        else:
            horizon = self._seconds(self._window) if self._shapes else measured
        for detector in self._shapes:
            self._arbiter.take_events(detector.ended(horizon, end))
            unfinished += detector.open_events(end)
        self._tape.forget(float(self._clock.position(needed)))
        self._clock.forget(needed)
        return self._arbiter.release(horizon, unfinished)

    def _seconds(self, cycles: float) -> float:
        return float(self._clock.position(cycles)) / self._fs

    def _measure(self) -> None:
        # A record of whole cycles keeps its last half, though the clock makes it a hair short.
        halves = math.floor(2 * self._clock.cycles + 0.003 * self._tape.closed)
        edges = self._clock.position(np.arange(self._halves, halves + 1) / 2)
        if len(edges) > 1:
            squares = _kernels.cycles.mean_squares(self._tape.samples, edges - self._tape.origin)
            events, trace = self._rms.push(2 * squares, edges[:-1] / self._fs)
            self._arbiter.take_events(events)
            self._arbiter.take_trace(trace)
            self._halves += len(edges) - 1

    def _classify(self, model: Model, end: float) -> None:
        cycles, length = self._clock.cycles, WINDOW
        firsts = np.arange(self._window, math.floor(cycles) - WINDOW_CYCLES + 1, HOP, dtype=float)
        self._window += HOP * len(firsts)
        if self._tape.closed and cycles - (self._window + HOP if self._window else 0) > 0.02:
            # The last window ends with the record.
            if cycles < MIN_SHAPE_CYCLES:
                return
            firsts = np.append(firsts, max(0, cycles - WINDOW_CYCLES))
            length = min(WINDOW, math.floor(cycles * CYCLE))
        if not len(firsts):
            return
        starts = self._clock.position(firsts)
        steps = (self._clock.position(firsts + length / CYCLE) - starts) / length
        windows = Windows(self._tape, self._fs, starts, steps, self._step, length)
        every = np.indices((len(starts), self._channels)).reshape(2, -1)
        grades = model.grades(windows.cut(*every), self._workers).reshape(len(starts), self._channels, -1)
        confirmed = {detector.kind: detector.push(windows, grades, end) for detector in self._shapes}
        self._arbiter.take_windows(windows.spans, grades, confirmed)
