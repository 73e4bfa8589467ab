"""Which stored values count.

An analyser's flag does not tell a brief sag from an interruption, or from a supply that stays low.
The verdict must, so that is inferred from the RMS values.
"""

import numpy as np

from pqdcore.io.disk import Floats, Mask
from pqdcore.measure.values import MIN_LIVE_PU, Measurements
from pqdcore.standards.en50160 import BAND
from pqdcore.trends.rows import Rows


def inferred_states(
    values: Measurements, rows: Rows, flags: Floats, shortest: Floats, notes: list[str]
) -> dict[str, Floats]:
    """The table's columns that decide what counts. What is assumed is added to `notes`.

    `flags` are the analyser's, and NaN where it has none. `shortest` is each voltage's lowest mean among the
    values that a row is aggregated from.
    """
    nominal = np.array(values.circuit.nominal)
    means = values.rms[:, : len(nominal)] / nominal
    lows = values.rms_min[:, : len(nominal)] / nominal
    highs = values.rms_max[:, : len(nominal)] / nominal
    is_dead = _is_interruption(means)
    is_low = (means < 1 - BAND).any(axis=1)
    interrupted = is_dead | _is_interruption(np.fmin(lows, shortest / nominal))
    interrupted |= is_low & np.logical_or(*rows.beside(is_dead))
    by_extremes = np.isnan(flags) & ((lows < 1 - BAND) | (highs > 1 + BAND)).any(axis=1)
    flagged = (flags > 0) | by_extremes | interrupted
    is_beyond = flagged & ~interrupted & (is_low | (means > 1 + BAND).any(axis=1))
    is_inside_run = np.logical_and(*rows.beside(is_beyond))
    # A row that only its extremes flag would count without them, so a worse mean must count too.
    may_hide_interruption = np.isnan(lows).all(axis=1) & ~by_extremes & ~(means >= 1 - BAND).any(axis=1)
    lasting = is_beyond & (is_inside_run | ~may_hide_interruption)

    if np.isnan(flags).all() and np.isnan(lows).all() and np.isnan(highs).all():
        notes.append("the file has no flags and no extremes, so values that hold a sag count too")
    elif np.isnan(flags).all():
        notes.append(
            "the file has no flags, so a value is flagged if its lowest RMS is under 90 % of the nominal, "
            "or its highest over 110 %"
        )
    for voltage, highest in zip(values.circuit.voltages, np.fmax.reduce(means), strict=True):
        if highest < MIN_LIVE_PU and not is_dead.all():
            notes.append(
                f"{voltage.name} never has a voltage; if it was not connected, "
                'name its columns "unused" in the site file'
            )
    if count := int(interrupted.sum()):
        notes.append(
            f"{count:,} value(s) are taken to hold an interruption: all phases fall under 5 % of the "
            "nominal, or the value is low and beside such a one"
        )
    if count := int(lasting.sum()):
        notes.append(
            f"{count:,} flagged value(s) are taken for a lasting sag or swell, as their mean is beyond "
            "10 % of the nominal and they hold no interruption"
        )
    states = {"flagged": flagged, "disturbed": flagged, "interrupted": interrupted, "lasting": lasting}
    return {name: mask.astype(float) for name, mask in states.items()} | {"missing": np.zeros(len(flags))}


def _is_interruption(per_unit: Floats) -> Mask:
    """Whether every phase that has a value is dead, which EN 50160 calls an interruption."""
    return np.fmax.reduce(per_unit, axis=1) < MIN_LIVE_PU
