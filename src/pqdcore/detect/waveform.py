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
from pqdcore.detect.detector import EXCESS, KIND, OPENED, START, Detector, Evidence, Floats
from pqdcore.dsp.windows import complete, reach, sinc_table
from pqdcore.features.labels import CYCLE, WINDOW, WINDOW_CYCLES
from pqdcore.measure.meter import CHANGE_PU, LAG_CYCLES, Cycles, Meter
from pqdcore.model import Model

Mask = NDArray[np.bool_]

# A grade above the model's own threshold begins an event. This one keeps a lasting event going, so that a
# borderline level is one event.
HOLD_GRADE = 0.05
# A window that is alike may be graded across the threshold, if a grade lies between these.
DOUBTFUL_GRADES = (0.35, 0.95)
HOLD_THD_SHARE = 0.77  # of the THD that opens an event keeps it going: 5 % by default
OPEN_TONE_SHARE = 0.7  # of that THD, at which one interharmonic opens an event
# Of that THD. Less distortion cannot even keep an event going, and needs no spectrum.
MIN_DISTORTION_SHARE = 0.69
MAX_NOTCH_RATIO = 2  # to the usual depth of notches that wander; a smaller transient is one of them
SUDDEN_PU = 0.4  # A change this large is searched for transients, whatever the model says.
# A cycle may hold a transient above the model's band if it bends by this much, and far more than most cycles.
MIN_BEND_PU = 0.05
MIN_BEND_RATIO = 2.5
BEND_GAP_STEPS = 1 / 3  # of the model's samples; at this gap, its own band hardly bends
SPARE_STEPS = 0.25  # A recorder this much faster than a multiple of the model's rate adds nothing to it.

_BATCH_VALUES = 1 << 21

# The columns of a window, as in _kernels/windows.pyx.
CHANNEL, RECORDED, SINCE, STOP, FRESH, CHANGE, DISTORTION, SOURCE, HALVES, ENVELOPE = (
    0,
    5,
    6,
    7,
    *range(10, 16),
)
SPAN = np.array([CHANNEL, SINCE, STOP])
# Those of a measuring kernel's finding, as in _kernels/findings.pxd.
FOUND_WINDOW, FOUND_SIZE, FOUND_EXCESS = 0, 3, 6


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
        self._lead = WINDOW_CYCLES * settings.period + reach(self._step)
        self._detail = max(1, math.ceil(self._step - SPARE_STEPS))
        self._state, self._turns = window_kernel.new_state(), slow_flicker.new_state()
        self._limits = vars(settings.thresholds)
        # The grades of each channel's last fresh window stand until its wave changes.
        self._standing = np.zeros((len(self._gains), len(self.components)))
        self._measured = [self.components.index(kind) for kind in visible if kind != "harmonics"]
        self._calm = True

    def push(self, meter: Meter, cycles: Cycles) -> Evidence:
        period, evidence = self._settings.period, Evidence()
        windows, fresh, horizon = window_kernel.plan(self._state, cycles.table, self._gains, MIN_SHAPE_CYCLES)
        self.horizon = max(horizon, meter.first)
        self.needed = self.horizon - self._lead
        self.due = self.horizon + (WINDOW_CYCLES + LAG_CYCLES) * period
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
        """That which is too slow for a window needs no grade."""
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
        graded = dict.fromkeys(SHAPES, np.zeros(len(windows)))
        graded |= {
            kind: own for kind, own in zip(self.components, grades.T, strict=True) if kind in self.kinds
        }
        recorded, every = windows[:, RECORDED], np.ones(len(windows), bool)
        if np.count_nonzero(distorted):
            least = HOLD_THD_SHARE * self._limits["harmonics"]
            found = _kernels.harmonics.findings(samples.plain(distorted), recorded[distorted], least)
            if len(found):
                placed = self._placed("harmonics", found, windows[distorted], every[distorted])
                toned = placed[:, EXCESS] > OPEN_TONE_SHARE * self._limits["harmonics"]
                placed[toned, OPENED] = placed[toned, START]
                yield placed
        seen = {kind: grade > self.grade_threshold for kind, grade in graded.items()}
        spikes = graded["notch"] + graded["spike"] > self.grade_threshold
        wander = np.zeros(len(windows))
        if np.count_nonzero(chosen := graded["notch"] > HOLD_GRADE):
            found = _kernels.pulses.notches(samples.plain(chosen), recorded[chosen])
            own = np.flatnonzero(chosen)[found[:, FOUND_WINDOW].astype(np.intp)]
            wander[own] = found[:, FOUND_EXCESS]
            # Where pulses wander or skip cycles, the model may doubt their way. The measurement tells it.
            notched = seen["notch"] | (spikes & ((wander > 0) | ~seen["spike"]))
            yield self._placed("notch", found, windows[chosen], notched[chosen])
            spikes[own] = seen["spike"][own]
        if np.count_nonzero(chosen := graded["flicker"] > HOLD_GRADE):
            found = _kernels.flicker.findings(windows[chosen, ENVELOPE:], windows[chosen, HALVES] / 2)
            yield self._placed("flicker", found, windows[chosen], seen["flicker"][chosen])
        if TRANSIENTS[0] not in self.kinds:
            return
        rings = seen["oscillatory_transient"]
        suspect = rings | spikes | (windows[:, CHANGE] > SUDDEN_PU)
        suspects = (suspect | self._bent(samples, windows) if self._detail > 1 else suspect).nonzero()[0]
        most = max(1, _BATCH_VALUES // (WINDOW * self._detail))
        for rows in (suspects[first : first + most] for first in range(0, len(suspects), most)):
            flags = rings[rows].view(np.uint8), spikes[rows].view(np.uint8)
            both = _kernels.transients.findings(samples.cut(rows, self._detail), recorded[rows], *flags)
            for kind, found in zip(TRANSIENTS, both, strict=True):
                if kind in self.kinds and len(found):
                    least = MAX_NOTCH_RATIO * wander[rows[found[:, FOUND_WINDOW].astype(np.intp)]]
                    yield self._placed(kind, found[found[:, FOUND_SIZE] > least], windows[rows], every[rows])

    def _bent(self, samples: "_WindowSamples", windows: Floats) -> Mask:
        """The windows in which some cycle has far more above the model's band than most do."""
        chosen = windows[:, FRESH] > 0
        if chosen.any():
            meter, gap = samples.meter, round(BEND_GAP_STEPS * self._step) or 1
            bends = _kernels.cycles.sharpest_bends(
                meter.samples, meter.origin, windows[chosen], CYCLE, WINDOW_CYCLES, gap
            )
            usual = np.sort(bends)[
                np.arange(len(bends)), (-2 * windows[chosen, RECORDED] // 3).astype(np.intp)
            ]
            chosen[chosen] = bends.max(axis=1) > np.maximum(MIN_BEND_PU, MIN_BEND_RATIO * usual)
        return chosen

    def _placed(self, kind: str, found: Floats, windows: Floats, opening: Mask) -> Floats:
        number, least = list(self.kinds).index(kind), self._limits[kind]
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
        self.meter, self._windows, self._step = meter, windows, step
        self._plain = np.empty((len(windows), WINDOW), np.float32)
        self._uncut = np.ones(len(windows), bool)

    def plain(self, chosen: Mask) -> NDArray[np.float32]:
        """At the model's rate. Each window is cut once, though it may be measured in several ways."""
        if len(rows := (chosen & self._uncut).nonzero()[0]) == len(chosen):
            self._plain = self.cut(rows, 1)
        elif len(rows):
            self._plain[rows] = self.cut(rows, 1)
        self._uncut[rows] = False
        return self._plain if np.count_nonzero(chosen) == len(chosen) else self._plain[chosen]

    def cut(self, rows: NDArray[np.intp], detail: int) -> NDArray[np.float32]:
        """At `detail` times the model's rate. The window of a short run is filled with a typical cycle."""
        if detail == 1 and not np.count_nonzero(self._uncut[rows]):
            return self._plain[rows]
        windows, meter = self._windows[rows], self.meter
        lengths = np.rint(windows[:, RECORDED] * CYCLE).astype(np.intp)

        def of_length(places: Floats, length: int) -> NDArray[np.float32]:
            source = meter.samples, meter.origin, places, detail
            if detail > 1:
                cut = _kernels.cycles.resample_sharp(*source, length * detail)
            else:
                cut = _kernels.cycles.resample(*source, sinc_table(self._step), length, True)
            return cut if length == WINDOW else complete(cut, WINDOW * detail, CYCLE * detail)

        if len(distinct := set(lengths.tolist())) == 1:
            return of_length(windows, distinct.pop())
        out = np.empty((len(rows), WINDOW * detail), np.float32)
        for length in distinct:
            out[lengths == length] = of_length(windows[lengths == length], length)
        return out
