"""Sags, swells and interruptions, from Urms(1/2). The kernel says where they begin and end."""

from dataclasses import replace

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
        self._settings, self._names = settings, tuple(voltage.name for voltage in circuit.voltages)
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
        spans = rms_kernel.cut_short(self._state, len(self._names), self._limits)
        return [
            self._event(
                kind,
                start,
                now if truncated and end > now - LAG_CYCLES * self._settings.period else end,
                truncated,
                worst,
                peak,
                clipped,
            )
            for kind, start, end, truncated, worst, peak, clipped in spans
        ]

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
        kind, fs, sign = RMS_KINDS[number], self._settings.fs, 1 if RMS_KINDS[number] == "swell" else -1
        magnitudes = {name: rms for name, rms in zip(self._names, worst, strict=True) if rms == rms}
        magnitude = sign * max(sign * rms for rms in magnitudes.values())
        limit = self._limits[kind]
        duration = seconds(end, fs) - seconds(start, fs)
        return Event(
            kind=kind,
            start=seconds(start, fs),
            duration=duration,
            channels=tuple(
                name for name, rms in magnitudes.items() if rms == magnitude or sign * (rms - limit) > 0
            ),
            magnitude=magnitude,
            truncated=truncated,
            category=rms_category(kind, duration, self._settings.frequency),
            inside_itic=itic.inside(magnitude, duration),
            magnitudes=magnitudes,
            details={"peak": peak} | ({"clipped": 1.0} if clipped else {}),
        )


def lasting(event: Event, start: float, end: float, frequency: float) -> Event:
    """A sag, swell or interruption from `start` to `end` seconds, with all that depends on its duration."""
    duration = end - start
    category, inside = rms_category(event.kind, duration, frequency), itic.inside(event.magnitude, duration)
    return replace(event, start=start, duration=duration, category=category, inside_itic=inside)
