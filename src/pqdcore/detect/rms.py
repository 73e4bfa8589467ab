"""Sags, swells and interruptions, from Urms(1/2). The kernel says where they begin and end."""

import math

from pqdcore._kernels import rms as rms_kernel
from pqdcore.circuit import Circuit
from pqdcore.detect.criteria import Settings, rms_category
from pqdcore.detect.detector import Detector, Evidence
from pqdcore.event import RMS_KINDS, Event, seconds
from pqdcore.measure.meter import LAG_CYCLES, Cycles, Meter
from pqdcore.standards import itic

DUE_CYCLES = 7  # A stream is measured at least this often.


class RmsDetector(Detector):
    """Merges the phases of a circuit into polyphase events."""

    def __init__(self, circuit: Circuit, settings: Settings) -> None:
        self.kinds = {}
        self._settings = settings
        self._names = circuit.channels
        self._limits = vars(settings.thresholds)
        self._state = rms_kernel.new_state()

    def push(self, meter: Meter, cycles: Cycles) -> Evidence:
        self.due = meter.length + DUE_CYCLES * self._settings.period
        ended = rms_kernel.follow(self._state, cycles.table, len(self._names), self._limits)
        if meter.closed:
            ended += rms_kernel.cut_short(self._state, len(self._names), self._limits)
            self._state = rms_kernel.new_state()
        return Evidence([self._event(*span) for span in ended])

    def open_events(self, now: int) -> list[Event]:
        measured = now - LAG_CYCLES * self._settings.period
        events = []
        spans = rms_kernel.cut_short(self._state, len(self._names), self._limits)
        for number, start, end, truncated, worst, peak, clipped in spans:
            if truncated and end > measured:
                end = now
            events.append(self._event(number, start, end, truncated, worst, peak, clipped))
        return events

    def marks(self) -> list[float]:
        return rms_kernel.marks(self._state)

    def _event(
        self,
        number: int,
        start: float,
        end: float,
        truncated: bool,
        worst: list[float],
        peak: float,
        clipped: bool,
    ) -> Event:
        fs = self._settings.fs
        levels = {name: rms for name, rms in zip(self._names, worst, strict=True) if not math.isnan(rms)}
        details = {"peak": peak}
        if clipped:
            details["clipped"] = 1.0
        kind = RMS_KINDS[number]
        return rms_event(
            kind, seconds(start, fs), seconds(end, fs), truncated, levels, details, self._settings
        )


def rms_event(
    kind: str,
    start: float,
    end: float,
    truncated: bool,
    levels: dict[str, float],
    details: dict[str, float],
    settings: Settings,
) -> Event:
    """A sag, swell or interruption, from each channel's worst RMS. Times are in seconds."""
    limit = getattr(settings.thresholds, kind)
    if kind == "swell":
        magnitude = max(levels.values())
        channels = [name for name, rms in levels.items() if rms > limit or rms == magnitude]
    else:
        magnitude = min(levels.values())
        channels = [name for name, rms in levels.items() if rms < limit or rms == magnitude]
    duration = end - start
    return Event(
        kind=kind,
        start=start,
        duration=duration,
        channels=tuple(channels),
        magnitude=magnitude,
        truncated=truncated,
        category=rms_category(kind, duration, settings.frequency),
        inside_itic=itic.inside(magnitude, duration),
        magnitudes=levels,
        details=details,
    )
