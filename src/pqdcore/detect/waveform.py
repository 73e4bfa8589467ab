"""Disturbances of the wave's shape. THD is always measured; for the rest, a model says where to measure."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pqdcore import _kernels
from pqdcore._kernels import slow_flicker
from pqdcore._kernels import windows as window_kernel
from pqdcore.circuit import MAX_PHASES, Circuit
from pqdcore.detect.criteria import MIN_SHAPE_CYCLES, SHAPES, TRANSIENTS, Settings, visible_kinds
from pqdcore.detect.detector import EXCESS, KIND, OPENED, START, Detector, Evidence, Floats, Mask
from pqdcore.dsp.windows import complete, reach, sinc_table
from pqdcore.features.labels import CYCLE, WINDOW, WINDOW_CYCLES
from pqdcore.measure.meter import CHANGE_PU, LAG_CYCLES, Cycles, Meter
from pqdcore.model import Model

# A grade above the model's own threshold begins an event. This one keeps a lasting event going, so that a
# borderline level is one event.
HOLD_GRADE = 0.05
# If a grade lies between these, a window that is alike may fall on the other side of the threshold.
DOUBTFUL_GRADES = (0.35, 0.95)

# These three are shares of the THD that opens an event.
HOLD_THD_SHARE = 0.77  # This much keeps an event going. It is a THD of 5 % by default.
OPEN_TONE_SHARE = 0.7  # One interharmonic of this size opens an event.
MIN_DISTORTION_SHARE = 0.69  # Less distortion cannot even keep an event going, and needs no spectrum.

# Among notches that wander, a transient of under this many times their usual depth is one of them.
MAX_NOTCH_RATIO = 2
SUDDEN_PU = 0.4  # A change this large is searched for transients, whatever the model says.
# A cycle may hold a transient above the model's band if it bends by this much, and far more than most cycles.
MIN_BEND_PU = 0.05
MIN_BEND_RATIO = 2.5
# A bend is taken over this share of the model's sample step. Over so little, the model's band hardly bends.
BEND_GAP_STEPS = 1 / 3
SPARE_STEPS = 0.25  # A recorder this much faster than a multiple of the model's rate adds nothing to it.

_BATCH_VALUES = 1 << 21  # So many samples are searched for transients at a time, which bounds the memory.

# These are the columns of a window, as in _kernels/windows.pyx.
CHANNEL = 0
RECORDED, SINCE, STOP = range(5, 8)
FRESH, CHANGE, DISTORTION, SOURCE, HALVES, ENVELOPE = range(10, 16)
SPAN = np.array([CHANNEL, SINCE, STOP])
# These are the columns of a measuring kernel's finding, as in _kernels/findings.pxd.
FOUND_WINDOW = 0
FOUND_SIZE = 3
FOUND_EXCESS = 6


class WaveformDetector(Detector):
    """Judges windows of ten cycles on each phase. Without a model, it only measures THD."""

    def __init__(self, circuit: Circuit, settings: Settings, model: Model | None = None) -> None:
        self._settings = settings
        self._grader = _Grader(model, settings.workers) if model else None
        if model:
            self.components = model.components
            self.grade_threshold = model.grade_threshold
        visible = [kind for kind in visible_kinds(settings.period) if kind in ("harmonics", *self.components)]
        self.kinds = {kind: SHAPES[kind].pause_cycles * settings.period for kind in visible}
        self._gains = np.array([voltage.gain for voltage in circuit.voltages])
        self._step = settings.period / CYCLE
        """The recording's samples for each of the model's."""
        self._lead = WINDOW_CYCLES * settings.period + reach(self._step)
        self._detail = max(1, math.ceil(self._step - SPARE_STEPS))
        """Transients are measured at this multiple of the model's rate."""
        self._state = window_kernel.new_state()
        self._turns = slow_flicker.new_state()
        self._limits = vars(settings.thresholds)
        # The grades of each channel's last fresh window stand until its wave changes.
        self._standing = np.zeros((len(self._gains), len(self.components)))
        self._measured = [self.components.index(kind) for kind in visible if kind != "harmonics"]
        self._calm = True
        """Whether no standing grade asks for a measurement."""

    def push(self, meter: Meter, cycles: Cycles) -> Evidence:
        evidence = Evidence()
        windows, fresh, horizon = window_kernel.plan(self._state, cycles.table, self._gains, MIN_SHAPE_CYCLES)
        self.horizon = max(horizon, meter.first)
        self.needed = self.horizon - self._lead
        self.due = self.horizon + (WINDOW_CYCLES + LAG_CYCLES) * self._settings.period
        if "flicker" in self.kinds:
            self._follow_flicker(cycles, evidence)
        if not len(windows):
            return evidence
        distorted = windows[:, DISTORTION] > MIN_DISTORTION_SHARE * self._limits["harmonics"]
        if self._calm and not fresh and not np.count_nonzero(distorted):
            grades = self._standing.take(windows[:, CHANNEL].astype(np.intp), axis=0)
            evidence.grades.append((windows.take(SPAN, axis=1), grades))
            return evidence
        samples = _WindowSamples(meter, windows, self._step)
        grades = self._grade(samples, windows)
        evidence.grades.append((windows[:, SPAN], grades))
        evidence.findings += self._find(samples, windows, grades, distorted)
        return evidence

    def _follow_flicker(self, cycles: Cycles, evidence: Evidence) -> None:
        """Flicker that is too slow for a window is found from the RMS alone, with no grade."""
        found, pending = slow_flicker.follow(self._turns, cycles.table, len(self._gains), self._limits)
        evidence.pending["flicker"] = pending
        if len(found):
            found[:, KIND] = list(self.kinds).index("flicker")
            evidence.late.append(found)

    def _grade(self, samples: "_WindowSamples", windows: Floats) -> Floats:
        fresh = windows[:, FRESH] > 0
        channels = windows[:, CHANNEL].astype(np.intp)
        if not (self._grader and np.count_nonzero(fresh)):
            return self._standing[channels]
        new = self._grader.grade(samples.plain(fresh), channels[fresh])
        grades = np.concatenate([self._standing, new])[windows[:, SOURCE].astype(np.intp)]
        self._standing[channels] = grades
        self._calm = not (self._standing[:, self._measured] > HOLD_GRADE).any()
        return grades

    def _find(
        self, samples: "_WindowSamples", windows: Floats, grades: Floats, distorted: Mask
    ) -> Iterator[Floats]:
        """Measure each kind of shape in the windows that may hold it."""
        if np.count_nonzero(distorted):
            yield from self._harmonics(samples, windows, distorted)

        graded = dict.fromkeys(SHAPES, np.zeros(len(windows)))
        for kind, own in zip(self.components, grades.T, strict=True):
            if kind in self.kinds:
                graded[kind] = own
        seen = {kind: grade > self.grade_threshold for kind, grade in graded.items()}
        # Where pulses wander or skip cycles, the model may doubt which way they point. Measuring tells.
        pulsed = graded["notch"] + graded["spike"] > self.grade_threshold
        wander = np.zeros(len(windows))

        chosen = graded["notch"] > HOLD_GRADE
        if np.count_nonzero(chosen):
            found = _kernels.pulses.notches(samples.plain(chosen), windows[chosen, RECORDED])
            rows = np.flatnonzero(chosen)[found[:, FOUND_WINDOW].astype(np.intp)]
            wander[rows] = found[:, FOUND_EXCESS]
            notched = seen["notch"] | (pulsed & ((wander > 0) | ~seen["spike"]))
            yield self._placed("notch", found, windows[chosen], notched[chosen])
            # Pulses that proved to be notches are spikes too only if the model says so.
            pulsed[rows] = seen["spike"][rows]

        chosen = graded["flicker"] > HOLD_GRADE
        if np.count_nonzero(chosen):
            found = _kernels.flicker.findings(windows[chosen, ENVELOPE:], windows[chosen, HALVES] / 2)
            yield self._placed("flicker", found, windows[chosen], seen["flicker"][chosen])

        # A sample rate that is too low for oscillations is too low for spikes too.
        if "oscillatory_transient" in self.kinds:
            yield from self._transients(samples, windows, seen["oscillatory_transient"], pulsed, wander)

    def _harmonics(self, samples: "_WindowSamples", windows: Floats, distorted: Mask) -> Iterator[Floats]:
        threshold = self._limits["harmonics"]
        chosen = windows[distorted]
        recorded = windows[distorted, RECORDED]
        found = _kernels.harmonics.findings(samples.plain(distorted), recorded, HOLD_THD_SHARE * threshold)
        if len(found):
            placed = self._placed("harmonics", found, chosen, np.ones(len(chosen), bool))
            has_tone = placed[:, EXCESS] > OPEN_TONE_SHARE * threshold
            placed[has_tone, OPENED] = placed[has_tone, START]
            yield placed

    def _transients(
        self, samples: "_WindowSamples", windows: Floats, oscillations: Mask, spikes: Mask, wander: Floats
    ) -> Iterator[Floats]:
        """`oscillations` and `spikes` are what the model sees. `wander` is the depth of wandering notches."""
        is_suspect = oscillations | spikes | (windows[:, CHANGE] > SUDDEN_PU)
        if self._detail > 1:
            is_suspect |= self._bent(samples, windows)
        suspects = is_suspect.nonzero()[0]
        batch = max(1, _BATCH_VALUES // (WINDOW * self._detail))
        for first in range(0, len(suspects), batch):
            rows = suspects[first : first + batch]
            both = _kernels.transients.findings(
                samples.cut(rows, self._detail),
                windows[rows, RECORDED],
                oscillations[rows].view(np.uint8),
                spikes[rows].view(np.uint8),
            )
            for kind, found in zip(TRANSIENTS, both, strict=True):
                if kind in self.kinds and len(found):
                    notch_depths = wander[rows[found[:, FOUND_WINDOW].astype(np.intp)]]
                    clear = found[found[:, FOUND_SIZE] > MAX_NOTCH_RATIO * notch_depths]
                    yield self._placed(kind, clear, windows[rows], np.ones(len(rows), bool))

    def _bent(self, samples: "_WindowSamples", windows: Floats) -> Mask:
        """The fresh windows in which some cycle has far more above the model's band than most do."""
        is_bent = windows[:, FRESH] > 0
        if not is_bent.any():
            return is_bent
        fresh = windows[is_bent]
        meter = samples.meter
        gap = round(BEND_GAP_STEPS * self._step) or 1
        bends = _kernels.cycles.sharpest_bends(meter.samples, meter.origin, fresh, CYCLE, WINDOW_CYCLES, gap)
        # Two thirds of the recorded cycles reach the usual bend. The ranks count back from the sharpest.
        ranks = (-2 * fresh[:, RECORDED] // 3).astype(np.intp)
        usual = np.sort(bends)[np.arange(len(bends)), ranks]
        is_bent[is_bent] = bends.max(axis=1) > np.maximum(MIN_BEND_PU, MIN_BEND_RATIO * usual)
        return is_bent

    def _placed(self, kind: str, found: Floats, windows: Floats, opening: Mask) -> Floats:
        """A kernel's findings, with places in the stream. Only the `opening` windows may open an event."""
        number = list(self.kinds).index(kind)
        least = self._limits[kind]
        return window_kernel.place(
            found, windows, number, kind in TRANSIENTS, kind == "spike", least, opening.view(np.uint8)
        )


class _Grader:
    """Runs the model on windows, but not on those that only repeat one of which it was sure."""

    def __init__(self, model: Model, workers: int) -> None:
        self._model = model
        self._workers = workers
        self._patterns = _kernels.likeness.new_state()
        self._latest = np.zeros((MAX_PHASES, len(model.components)))

    def grade(self, windows: NDArray[np.float32], channels: NDArray[np.intp]) -> Floats:
        # A window's source is a channel's latest window, or else MAX_PHASES plus the index of one of these.
        sources = _kernels.likeness.sources(self._patterns, windows, channels, CHANGE_PU)
        repeats = sources != np.arange(MAX_PHASES, MAX_PHASES + len(windows))
        if not np.count_nonzero(repeats):
            grades = self._model.grades_as_given(windows, self._workers)
            self._latest[channels] = grades
            return grades
        grades = np.concatenate([self._latest, np.empty((len(windows), self._latest.shape[1]))])
        self._fill(grades[MAX_PHASES:], windows, ~repeats)
        grades = grades[sources]
        self._latest[channels] = grades
        is_doubtful = ((grades > DOUBTFUL_GRADES[0]) & (grades < DOUBTFUL_GRADES[1])).any(axis=1)
        self._fill(grades, windows, repeats & is_doubtful)
        return grades

    def _fill(self, grades: Floats, windows: NDArray[np.float32], chosen: Mask) -> None:
        if np.count_nonzero(chosen):
            grades[chosen] = self._model.grades_as_given(windows[chosen], self._workers)


class _WindowSamples:
    """The samples of some windows, per unit, cut when they are asked for."""

    def __init__(self, meter: Meter, windows: Floats, step: float) -> None:
        self.meter = meter
        self._windows = windows
        self._step = step
        self._plain = np.empty((len(windows), WINDOW), np.float32)
        self._uncut = np.ones(len(windows), bool)

    def plain(self, chosen: Mask) -> NDArray[np.float32]:
        """At the model's rate. Each window is cut once, though it may be measured in several ways."""
        rows = (chosen & self._uncut).nonzero()[0]
        if len(rows) == len(chosen):
            self._plain = self.cut(rows, 1)
        elif len(rows):
            self._plain[rows] = self.cut(rows, 1)
        self._uncut[rows] = False
        return self._plain if np.count_nonzero(chosen) == len(chosen) else self._plain[chosen]

    def cut(self, rows: NDArray[np.intp], detail: int) -> NDArray[np.float32]:
        """At `detail` times the model's rate. The window of a short run is filled with a typical cycle."""
        if detail == 1 and not np.count_nonzero(self._uncut[rows]):
            return self._plain[rows]
        windows = self._windows[rows]
        meter = self.meter
        lengths = np.rint(windows[:, RECORDED] * CYCLE).astype(np.intp)

        def of_length(places: Floats, length: int) -> NDArray[np.float32]:
            source = meter.samples, meter.origin, places, detail
            if detail > 1:
                cut = _kernels.cycles.resample_sharp(*source, length * detail)
            else:
                cut = _kernels.cycles.resample(*source, sinc_table(self._step), length, True)
            return cut if length == WINDOW else complete(cut, WINDOW * detail, CYCLE * detail)

        if not np.count_nonzero(lengths != lengths[0]):
            return of_length(windows, lengths.item(0))
        out = np.empty((len(rows), WINDOW * detail), np.float32)
        for length in set(lengths.tolist()):
            out[lengths == length] = of_length(windows[lengths == length], length)
        return out
