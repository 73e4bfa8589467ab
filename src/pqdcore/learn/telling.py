"""Which windows of a labelled recording to learn from, or to judge it by."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pqdcore.dsp.cutting import Cutter
from pqdcore.errors import PQDError
from pqdcore.features.unrest import NOTICEABLE, Unrest
from pqdcore.model.intake import Intake
from pqdcore.recording import Recording
from pqdcore.survey import PhaseSet

MOST_WINDOWS = 8  # from one recording
BLOCK = 1 << 17  # samples read at a time


@dataclass(frozen=True)
class Example:
    label: str
    recording: Recording
    frequency: float
    feeds: Sequence[PhaseSet]


def telling_windows(
    example: Example, intake: Intake | None, peaks: Sequence[float | None], length: int, cycle: float
) -> NDArray[np.float32]:
    """The windows that show what the recording was kept for, since most of a fault record is healthy.

    Those are the ones far more disturbed than its calmest; in a steady recording, any.
    The label plays no part.
    """

    def batches() -> Iterator[NDArray[np.float32]]:
        source = example.recording.source
        for feed in example.feeds:
            gains = (intake.gains(feed.nominal) if intake else 1) / (np.sqrt(2) * np.array(feed.nominal))
            cutter = Cutter(len(feed.rows), length, example.recording.fs / example.frequency / cycle, cycle)
            for start in range(0, source.length, BLOCK):
                block = source.block(feed.rows, start, min(start + BLOCK, source.length))
                cut = list(cutter.push(np.ascontiguousarray(((block.T - feed.offsets) * gains).T)))
                cut += cutter.finish() if start + BLOCK >= source.length else ()
                for _, windows in cut:
                    rows = windows.reshape(-1, len(peaks), length)
                    yield rows[np.isfinite(rows).all(axis=(1, 2))]

    found = [_scores(rows, cycle, peaks) for rows in batches() if len(rows)]
    if not found:
        raise PQDError("every window of it has missing data; leave it out, or choose fewer cycles")
    # The voltages decide, unless they are steady.
    for scores in np.hstack(found):
        calmest, reach = scores.min(), np.ptp(scores)
        if stands_out := reach > NOTICEABLE + calmest / 4:
            break
    chosen = np.flatnonzero(scores >= calmest + 0.6 * reach * stands_out)
    wanted = np.zeros(len(scores), bool)
    wanted[chosen[np.linspace(0, len(chosen) - 1, MOST_WINDOWS).round().astype(int)]] = True
    kept = []
    for rows in batches():
        kept.append(rows[wanted[: len(rows)]])
        wanted = wanted[len(rows) :]
    return np.concatenate(kept)


def _scores(rows: NDArray[np.float32], cycle: float, peaks: Sequence[float | None]) -> NDArray[np.float64]:
    """(2, windows): how disturbed the voltages are, and how much any channel changes. Edges count half."""
    unrest = Unrest.of(rows, cycle, peaks)
    voltages = unrest.size * np.array([peak is not None for peak in peaks])[:, None]
    inner = (unrest.edges[:, 0] >= 0.1) & (unrest.edges[:, 1] <= 0.9)
    return np.asarray((np.stack([voltages, unrest.change]) * np.where(inner, 1, 0.5)).max(axis=(2, 3)))
