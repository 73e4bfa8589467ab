"""The generated data on which the bundled model is trained."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqdcore.dsp.windows import complete
from pqdcore.event import RMS_KINDS
from pqdcore.features.general import waveshape_features
from pqdcore.features.labels import (
    COMPONENTS,
    CYCLE,
    FIFTEEN,
    NORMAL,
    NOT_MAINS,
    WINDOW,
    WINDOW_CYCLES,
    components_of,
)
from pqdcore.synth import Preset, labelled_windows

KNOWN = {frozenset(components_of(label)) for label in FIFTEEN}
PAIRS = tuple("+".join(pair) for pair in combinations(COMPONENTS, 2) if frozenset(pair) not in KNOWN)
# The textbook's steps may overlap, so two of them do not make a pair.
OVERLAYS = tuple(pair for pair in PAIRS if not set(components_of(pair)) <= set(RMS_KINDS))
TRIPLES = tuple("+".join(triple) for triple in combinations(COMPONENTS, 3) if "interruption" not in triple)


class Subset(NamedTuple):
    labels: tuple[str, ...]
    per_class: int
    preset: Preset = "physical"
    snr: float | None = None
    cycles: float = WINDOW_CYCLES


STEADY_KINDS = tuple(kind for kind in COMPONENTS if kind != "flicker")
FIELD_SNRS = (None, None, None, 60, 50, 45, 40, 35, 32, 30, 28, 26, 24, 22, 21, 20, 20, 20, 19, 18, 16)
SHORT_CYCLES = (5.2, 6, 6.8, 7.5, 8.3, 9.1)
SUBSETS = (
    # The physical model's classes. Healthy mains and lone components are commonest, so they are repeated.
    *[Subset((*[NORMAL] * 6, *COMPONENTS, *FIFTEEN[1:], NOT_MAINS), 256)] * 36,
    # Notches take the most forms, and must be told from noise, spikes and rings.
    *[Subset((NORMAL, "notch", "notch", "notch", "spike", "oscillatory_transient"), 512)] * 10,
    # Only its lowest level makes a dying voltage a sag or an interruption, and it takes many forms.
    *[Subset(("sag", "interruption"), 1024)] * 16,
    # Pairs outside the 15 classes, so that each grade is independent of the others.
    *[Subset(PAIRS, 256)] * 44,
    # Those pairs as the textbook's equations make them.
    *[Subset(OVERLAYS, 256, "field", snr) for snr in (None, 50, 45, 40, 40, 35, 30, 25, 20)],
    # A few triples, so that a third component does not hide the other two.
    Subset(TRIPLES, 192),
    # The textbook's classes at any phase, frequency and level; most near 20 dB, where they are hardest.
    *[Subset(FIFTEEN, 512, "field", snr) for snr in 2 * FIELD_SNRS],
    # The same at exactly nominal phase, frequency and level.
    *[Subset(FIFTEEN, 512, "paper", snr) for snr in (None, 50, 40, 30, 24, 20, 20, 20, 20, 18)],
    # Records too short to show flicker, completed to a window as `analyze` does.
    *[Subset((NORMAL, NORMAL, *STEADY_KINDS, NOT_MAINS), 256, cycles=cycles) for cycles in (3, 3.4, 4, 4.7)],
    # Short records that can show every class.
    *[Subset((NORMAL, NORMAL, *COMPONENTS, *FIFTEEN[1:]), 192, cycles=cycles) for cycles in SHORT_CYCLES],
)


@dataclass(frozen=True)
class Examples:
    """Features, with targets for each component and, last, for NOT_MAINS."""

    features: NDArray[np.float32]
    present: NDArray[np.bool_]
    doubtful: NDArray[np.bool_]


def examples(subsets: tuple[Subset, ...], seed: int, workers: int) -> Examples:
    """The same seed gives the same examples, whatever the number of workers."""
    with ThreadPoolExecutor(workers) as pool:
        parts = list(pool.map(_prepare, subsets, np.random.default_rng(seed).spawn(len(subsets))))
    return Examples(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))


def _prepare(
    subset: Subset, rng: np.random.Generator
) -> tuple[NDArray[np.float32], NDArray[np.bool_], NDArray[np.bool_]]:
    made = labelled_windows(
        subset.per_class, subset.preset, labels=subset.labels, snr=subset.snr, cycles=subset.cycles, seed=rng
    )
    windows = made.windows if subset.cycles == WINDOW_CYCLES else complete(made.windows, WINDOW, CYCLE)
    present = np.column_stack([made.present, made.labels == NOT_MAINS])
    return waveshape_features(windows), present, np.pad(made.doubtful, ((0, 0), (0, 1)))
