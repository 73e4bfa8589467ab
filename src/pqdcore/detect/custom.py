"""Events under a trained model's own names."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore.circuit import Circuit, Signal
from pqdcore.detect.criteria import Settings
from pqdcore.detect.detector import Detector, Evidence
from pqdcore.dsp.windows import Cutter, CutWindows
from pqdcore.event import RMS_KINDS
from pqdcore.features.cycles import Deviation
from pqdcore.features.labels import components_of
from pqdcore.measure.meter import Cycles, Meter
from pqdcore.model import Model
from pqdcore.model.input_spec import InputSpec

PAUSE_HOPS = 1.5  # Verdicts this close are one event, so one window that dissents splits nothing.


class _Vote(NamedTuple):
    """What the model says of one window. Places are in the stream's samples."""

    window: float
    start: float
    end: float
    label: str
    steady: bool
    weight: float
    sizes: NDArray[np.float64]
    """(2, channels): size and distortion, NaN on a channel that is not disturbed."""
    grades: NDArray[np.float64]


class CustomDetector(Detector):
    """Slides a trained model along each stretch in which all of its `inputs` are present.

    The windows that see one disturbance vote on its label. One that holds it where the training windows did
    weighs most, since a glimpse at a window's edge may look like anything.
    """

    def __init__(self, circuit: Circuit, settings: Settings, model: Model, inputs: Sequence[Signal]) -> None:
        self._model, self._workers = model, settings.workers
        self._spec = model.input_spec or InputSpec()
        self._rows = [circuit.signals.index(signal) for signal in inputs]
        self._offsets, self._gains = self._spec.scales(inputs)
        self._cycle = model.fs / model.frequency
        self._step = settings.period / self._cycle
        self._slack = settings.period  # Sightings this close are of one disturbance.
        self._named = {
            label: [kind for kind in components_of(label) if kind.lower() not in RMS_KINDS]
            for label in set(model.labels) - set(self._spec.normal)
        }
        # A group is the channels that make one window.
        self._groups: list[deque[_Vote]] = [deque() for _ in range(len(inputs) // len(self._spec.inputs))]
        self._waiting: deque[tuple[int, _Vote]] = deque()
        self._evidence = Evidence()
        self._begin_run(0)
        self.components = model.components
        self.kinds = dict.fromkeys(model.components, PAUSE_HOPS * self._cutter.hop)

    def push(self, meter: Meter, cycles: Cycles) -> Evidence:
        if self._cutter.seen < meter.first:
            self._begin_run(meter.first)
        first = self._cutter.seen
        block = (
            meter.samples[self._rows, first - meter.origin : meter.settled - meter.origin] - self._offsets
        ) * self._gains
        present = np.isfinite(block).min(axis=0)
        for start, stop in pairwise([0, *(np.flatnonzero(np.diff(present)) + 1).tolist(), len(present)]):
            if present[start:stop].all():
                self._take(self._cutter.push(block[:, start:stop]))
            else:
                self._end_run(first + stop)
        if meter.closed:
            self._end_run(meter.length)
        cutter = self._cutter
        self._settle(earliest := cutter.next - cutter.hop)  # The last window may begin anywhere after this.
        self.horizon = min([earliest, *(verdict.window for _, verdict in self._waiting)])
        self.needed, self.due = cutter.seen, cutter.seen + cutter.hop
        evidence, self._evidence = self._evidence, Evidence()
        return evidence

    def _begin_run(self, first: int) -> None:
        self._cutter = Cutter(len(self._rows), self._model.shape[-1], self._step, self._cycle, first)
        self._end = math.inf

    def _end_run(self, following: int) -> None:
        self._end = self._cutter.seen
        self._take(self._cutter.finish())
        self._settle(math.inf)
        self._begin_run(following)

    def _take(self, batches: Iterable[CutWindows]) -> None:
        spec, span, groups = self._spec, self._cutter.span, len(self._groups)
        usual, spread = spec.onset
        for starts, cut in batches:
            windows = cut.reshape(-1, len(spec.inputs), cut.shape[2])
            labels, grades = self._model.classify_as_given(
                windows.reshape(-1, *self._model.shape), self._workers
            )
            deviation = Deviation.of(windows, self._cycle, spec.peaks)
            places = np.minimum(
                np.repeat(starts, groups)[:, None] + span * deviation.spans, self._cutter.seen
            )
            weights = 1 / (
                1 + ((deviation.spans[:, 0] - usual) / max(spread, self._cutter.hop / span / 2)) ** 4
            )
            sizes = np.stack([deviation.size.max(axis=2), np.median(deviation.distortion, axis=2)], axis=1)
            sizes = np.where(deviation.disturbed.max(axis=2)[:, None], sizes, np.nan)
            for row, label in enumerate(labels.tolist()):
                window, group = float(starts[row // groups]), row % groups
                if spec.too_calm(label, *deviation.measures[row].tolist()):
                    continue
                (start, end), steady = places[row].tolist(), not deviation.measures[row, 0]
                verdict = _Vote(window, start, end, label, steady, weights[row], sizes[row], grades[row])
                self._settle(window)
                if not steady and None in spec.peaks:
                    verdict = self._continued(verdict, group)
                self._groups[group].append(verdict)
                if self._named.get(verdict.label) and start < end:
                    self._waiting.append((group, verdict))

    def _continued(self, verdict: _Vote, group: int) -> _Vote:
        """A window that opens inside a disturbance defers to the best that saw it begin.

        With no nominal to go by, it would take the disturbance for calm, and the recovery for an onset.
        """
        window = verdict.window
        earlier = [other for other in self._groups[group] if other.weight and not other.steady]
        if not (seen := [other for other in earlier if other.start < window < other.end]):
            return verdict
        best = max(seen, key=lambda other: other.weight)
        return best._replace(window=window, start=window, end=max(verdict.start, window + 1), weight=0.0)

    def _settle(self, horizon: float) -> None:
        """Put to the vote each verdict that no window from `horizon` on can overlap."""
        reach = self._cutter.span + self._slack
        while self._waiting and self._waiting[0][1].window + reach <= horizon:
            group, verdict = self._waiting.popleft()
            votes: defaultdict[str, float] = defaultdict(float)
            for other in self._groups[group]:
                apart = max(other.start - verdict.end, verdict.start - other.end)
                if other.steady == verdict.steady and apart < self._slack:
                    votes[other.label] += other.weight
            if max(votes, key=votes.__getitem__) == verdict.label:
                for kind in self._named[verdict.label]:
                    self._add(kind, group, verdict)
        for recent in self._groups:
            while recent and recent[0].window + 2 * reach < horizon:
                recent.popleft()

    def _add(self, kind: str, group: int, verdict: _Vote) -> None:
        """No measurement bounds a label's excess, so it is never taken for the edge of another event."""
        number, start, end = list(self.kinds).index(kind), verdict.start, verdict.end
        truncated = start == self._cutter.first or end >= self._end - 1
        findings = np.array([
            (number, self._rows[channel], start, end, start, truncated, size, size, math.nan, math.inf)
            for channel, size in enumerate(verdict.sizes[int(kind == "harmonics")].tolist(), group)
            if not math.isnan(size)
        ])  # fmt: skip
        self._evidence.findings.append(findings)
        self._evidence.grades.append((findings[:, 1:4], np.tile(verdict.grades, (len(findings), 1))))
