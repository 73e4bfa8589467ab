"""The engine: a circuit's samples through the meter and the detectors, and events out."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pqdcore._utils.checks import as_doubles, in_blocks
from pqdcore.circuit import Circuit
from pqdcore.detect.criteria import Settings
from pqdcore.detect.detector import Detector
from pqdcore.detect.merge import Merge
from pqdcore.diagnose.incidents import IncidentFinder
from pqdcore.event import Event, Gap
from pqdcore.incident import Incident
from pqdcore.measure.flags import Span
from pqdcore.measure.instrument import Instrument, Request
from pqdcore.measure.meter import LAG_CYCLES, Meter


class Engine:
    """Serves files and streams alike, and any chunking gives the same events.

    `position` is the place of its first sample in the stream. Times are seconds from the stream's start.
    With a `request`, its `instrument` measures in the same pass. If it `diagnoses`, it finds incidents too.
    """

    def __init__(
        self,
        circuit: Circuit,
        settings: Settings,
        detectors: Sequence[Detector],
        position: int = 0,
        request: Request | None = None,
        diagnoses: bool = False,
    ) -> None:
        self.circuit = circuit
        self.settings = settings
        self.instrument: Instrument | None = None
        if request:
            limits = vars(settings.thresholds)
            self.instrument = Instrument(circuit, settings.fs, settings.frequency, limits, request)
        self._detectors = detectors
        self._diagnoses = diagnoses
        self._ready: list[Event] = []
        self._incidents: list[Incident] = []
        self._gaps: list[tuple[int, int, int]] = []
        self._clipped: set[int] = set()
        self._begin_run(position)

    @property
    def clipped(self) -> list[str]:
        """The voltages whose crests the recorder has cut off."""
        return [self.circuit.signals[channel].name for channel in sorted(self._clipped | self._meter.clipped)]

    @property
    def gaps(self) -> list[Gap]:
        """The missing samples of the runs that have ended. Channels that lack the same ones share a gap."""
        shared = defaultdict(list)
        fs = self.settings.fs
        for start, stop, channel in sorted(self._gaps):
            shared[start, stop].append(self.circuit.signals[channel].name)
        return [Gap(start / fs, (stop - start) / fs, tuple(names)) for (start, stop), names in shared.items()]

    def push(self, samples: NDArray[np.number]) -> list[Event]:
        """Take a row for each of the circuit's signals. Returns the events that have ended."""
        for block in in_blocks(samples):
            self._meter.append(block)
            if self._meter.length >= self._due:
                self.advance()
        ready, self._ready = self._ready, []
        return ready

    def skip(self, count: int) -> list[Event]:
        """End the run, and pass over `count` samples. Returns the events that remain."""
        events = self._end_run()
        self._begin_run(self._meter.length + count)
        return events

    def finish(self, last: NDArray[np.number] | None = None) -> list[Event]:
        """End the recording, and close the intervals under way. Samples pushed later begin a new one.

        A file gives its `last` block, after which nothing is pushed. That halves the work on a short one.
        """
        if last is None:
            events = self.skip(0)
        else:
            self._meter.append(as_doubles(last))
            events = self._end_run()
        if self.instrument:
            self.instrument.finish()
        return events

    def _end_run(self) -> list[Event]:
        self._meter.close()
        self.advance()
        self._gaps += self._meter.gaps
        self._clipped |= self._meter.clipped
        ready, self._ready = self._ready, []
        return ready

    def take_incidents(self) -> list[Incident]:
        """Those that are complete since the last call."""
        incidents, self._incidents = self._incidents, []
        return incidents

    def open_events(self) -> list[Event]:
        """Events not yet delivered. Later samples may extend or remove them."""
        self.advance()
        return self._ready + self._merge.preview(self._going_on())

    def _going_on(self) -> list[Event]:
        return [event for one in self._detectors for event in one.open_events(self._meter.length)]

    def _begin_run(self, position: int) -> None:
        self._meter = Meter(self.circuit, self.settings.fs, self.settings.frequency, position)
        self._merge = Merge(self.circuit, self.settings, self._detectors)
        self._finder = IncidentFinder(self.circuit, self.settings) if self._diagnoses else None
        self._due: float = position
        if self.instrument:
            self.instrument.begin_run(position)

    def advance(self) -> None:
        """Work through all the samples so far. `push` does so only when that can bring something new."""
        meter = self._meter
        merge = self._merge
        cycles = meter.measure()
        merge.add_cycles(cycles)
        horizon = math.inf
        needed = math.inf
        due = math.inf
        marks: list[float] = []
        ended: list[Event] = []
        for detector in self._detectors:
            evidence = detector.push(meter, cycles)
            merge.add(detector, evidence)
            ended += evidence.events
            horizon = min(horizon, detector.horizon)
            needed = min(needed, detector.needed)
            due = min(due, detector.due)
            marks += detector.marks()
        if self.instrument:
            self.instrument.push(meter, cycles, _spans(ended), _spans(self._going_on()))
            needed = min(needed, self.instrument.needed)
            due = min(due, self.instrument.due + LAG_CYCLES * self.settings.period)
        released = merge.release(math.inf if meter.closed else horizon, marks)
        self._ready += released
        if self._finder:
            self._incidents += self._finder.push(meter, cycles, released, horizon)
            needed = min(needed, self._finder.needed)
        meter.forget(needed)
        self._due = max(due, meter.length + self.settings.period / 2)


def _spans(events: list[Event]) -> list[Span]:
    return [(event.start, event.end) for event in events]
