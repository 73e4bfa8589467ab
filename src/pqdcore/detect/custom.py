"""Events under a trained model's own names."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore.circuit import Circuit, Signal
from pqdcore.detect.criteria import Settings
from pqdcore.detect.detector import CHANNEL, END, Detector, Evidence, Floats
from pqdcore.dsp.windows import Cutter, CutWindows
from pqdcore.event import RMS_KINDS
from pqdcore.features.cycles import Deviation
from pqdcore.features.labels import components_of
from pqdcore.measure.meter import Cycles, Meter
from pqdcore.model import Model
from pqdcore.model.input_spec import InputSpec

PAUSE_HOPS = 1.5  # Findings this close are one event, so one window that dissents splits nothing.


class _Vote(NamedTuple):
    """What the model says of one window. Places are in the stream's samples."""

    window: float
    """Where the window begins. `start` and `end` are those of the disturbance in it."""
    start: float
    end: float
    label: str
    steady: bool
    """Whether nothing changes within the window."""
    weight: float
    sizes: Floats
    """(2, channels): the size and the distortion. They are NaN on a channel that is not disturbed."""
    grades: Floats


class CustomDetector(Detector):
    """Slides a trained model along each stretch in which all of its `inputs` are present.

    The windows that see one disturbance vote on its label. One that holds it where the training windows did
    weighs most, since a glimpse at a window's edge may look like anything.
    """

    def __init__(self, circuit: Circuit, settings: Settings, model: Model, inputs: Sequence[Signal]) -> None:
        self._model = model
        self._workers = settings.workers
        self._spec = model.input_spec or InputSpec()
        self._rows = [circuit.signals.index(signal) for signal in inputs]
        self._offsets, self._gains = self._spec.scales(inputs)
        self._cycle = model.fs / model.frequency
        self._step = settings.period / self._cycle
        self._slack = settings.period  # Sightings this close are of one disturbance.
        # The meter alone finds sags, swells and interruptions, so a label's other parts are its kinds.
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
        recorded = meter.samples[self._rows, first - meter.origin : meter.settled - meter.origin]
        block = (recorded - self._offsets) * self._gains
        present = np.isfinite(block).min(axis=0)
        gap_edges = (np.flatnonzero(np.diff(present)) + 1).tolist()
        for start, stop in pairwise([0, *gap_edges, len(present)]):
            if present[start:stop].all():
                self._take(self._cutter.push(block[:, start:stop]))
            else:
                self._end_run(first + stop)
        if meter.closed:
            self._end_run(meter.length)
        cutter = self._cutter
        earliest = cutter.next - cutter.hop  # The last window may begin anywhere after this.
        self._settle(earliest)
        self.horizon = min([earliest, *(vote.window for _, vote in self._waiting)])
        self.needed = cutter.seen
        self.due = cutter.seen + cutter.hop
        evidence = self._evidence
        self._evidence = Evidence()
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
        """Classify some windows, and queue their votes."""
        for starts, cut in batches:
            for group, vote in self._votes(starts, cut):
                self._settle(vote.window)
                if not vote.steady and None in self._spec.peaks:
                    vote = self._continued(vote, group)
                self._groups[group].append(vote)
                if self._named.get(vote.label) and vote.start < vote.end:
                    self._waiting.append((group, vote))

    def _votes(self, starts: Floats, cut: NDArray[np.float32]) -> Iterator[tuple[int, _Vote]]:
        """The group and the vote of each window that is disturbed enough to bear out its label."""
        spec = self._spec
        groups = len(self._groups)
        windows = cut.reshape(-1, len(spec.inputs), cut.shape[2])
        labels, grades = self._model.classify_as_given(windows.reshape(-1, *self._model.shape), self._workers)
        deviation = Deviation.of(windows, self._cycle, spec.peaks)
        places = np.repeat(starts, groups)[:, None] + self._cutter.span * deviation.spans
        places = np.minimum(places, self._cutter.seen)
        weights = self._weights(deviation.spans[:, 0])
        sizes = np.stack([deviation.size.max(axis=2), np.median(deviation.distortion, axis=2)], axis=1)
        sizes = np.where(deviation.disturbed.max(axis=2)[:, None], sizes, np.nan)
        for row, label in enumerate(labels.tolist()):
            change, size = deviation.measures[row].tolist()
            if spec.too_calm(label, change, size):
                continue
            number, group = divmod(row, groups)
            window = float(starts[number])
            start, end = places[row].tolist()
            yield group, _Vote(window, start, end, label, not change, weights[row], sizes[row], grades[row])

    def _weights(self, onsets: Floats) -> Floats:
        """A weight is 1 where the onset lies as in the training windows, and falls steeply away from there.

        `onsets` are shares of a window.
        """
        usual, spread = self._spec.onset
        # Some window must count fully, and the nearest may be half a hop off.
        width = max(spread, self._cutter.hop / self._cutter.span / 2)
        return 1 / (1 + ((onsets - usual) / width) ** 4)

    def _continued(self, vote: _Vote, group: int) -> _Vote:
        """A window that opens inside a disturbance defers to the best that saw it begin.

        With no nominal to go by, it would take the disturbance for calm, and the recovery for an onset.
        """
        window = vote.window
        earlier = [other for other in self._groups[group] if other.weight and not other.steady]
        seen = [other for other in earlier if other.start < window < other.end]
        if not seen:
            return vote
        best = max(seen, key=lambda other: other.weight)
        return best._replace(window=window, start=window, end=max(vote.start, window + 1), weight=0.0)

    def _settle(self, horizon: float) -> None:
        """Decide each waiting vote that no window from `horizon` on can overlap."""
        reach = self._cutter.span + self._slack
        while self._waiting and self._waiting[0][1].window + reach <= horizon:
            group, vote = self._waiting.popleft()
            tally: defaultdict[str, float] = defaultdict(float)
            for other in self._groups[group]:
                apart = max(other.start - vote.end, vote.start - other.end)
                if other.steady == vote.steady and apart < self._slack:
                    tally[other.label] += other.weight
            if max(tally, key=tally.__getitem__) == vote.label:
                for kind in self._named[vote.label]:
                    self._add(kind, group, vote)
        for recent in self._groups:
            while recent and recent[0].window + 2 * reach < horizon:
                recent.popleft()

    def _add(self, kind: str, group: int, vote: _Vote) -> None:
        """No measurement bounds a label's excess, so it is never taken for the edge of another event."""
        number = list(self.kinds).index(kind)
        start = vote.start
        end = vote.end
        truncated = start == self._cutter.first or end >= self._end - 1
        sizes = vote.sizes[1] if kind == "harmonics" else vote.sizes[0]
        rows = [
            (number, self._rows[channel], start, end, start, truncated, size, size, math.nan, math.inf)
            for channel, size in enumerate(sizes.tolist(), group)
            if not math.isnan(size)
        ]
        findings = np.array(rows)
        self._evidence.findings.append(findings)
        spans = findings[:, CHANNEL : END + 1]
        self._evidence.grades.append((spans, np.tile(vote.grades, (len(findings), 1))))
