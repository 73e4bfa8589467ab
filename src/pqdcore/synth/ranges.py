"""A caller's choices of rate, noise and parameters, and their checks."""

import math
from collections.abc import Mapping
from numbers import Real

from pqdcore._utils.checks import require_positive
from pqdcore.errors import PQDError
from pqdcore.synth.draws import require_snr

Range = float | tuple[float, float]
"""One value, or the lowest and the highest."""

FEWEST_SAMPLES_PER_CYCLE = 16  # which still show the 7th harmonic
MOST_SAMPLES_PER_CYCLE = 20_000

# Outside these, in per unit, a window would not be what its label says.
_BELOW_NOMINAL = ("sag", "sag_sudden", "sag_gradual", "interruption")
_LIMITS = {f"{kind}.magnitude": (0.0, 1.0) for kind in _BELOW_NOMINAL} | {"swell.magnitude": (1.0, math.inf)}


def samples_per_cycle(fs: float | None, frequency: float, default: float) -> float:
    """The samples in a nominal cycle at `fs` and `frequency`, in hertz. Without `fs`, the default."""
    frequency = require_positive("the frequency", frequency)
    cycle = default if fs is None else require_positive("the sample rate", fs) / frequency
    if not FEWEST_SAMPLES_PER_CYCLE <= cycle <= MOST_SAMPLES_PER_CYCLE:
        raise PQDError(
            f"{fs:g} samples a second are {cycle:.3g} a cycle at {frequency:g} Hz; "
            f"give a rate that makes {FEWEST_SAMPLES_PER_CYCLE} to {MOST_SAMPLES_PER_CYCLE:,}"
        )
    return cycle


def checked_snr(snr: Range | None) -> Range | None:
    """None, a number of decibels, or a range of them as a tuple."""
    if snr is None or isinstance(snr, str) or not hasattr(snr, "__len__"):
        require_snr(snr)
        return snr
    low, high = _ends("snr", snr)
    require_snr(low)
    return low, high


def checked_ranges(ranges: Mapping[str, Range] | None, longest: float) -> dict[str, tuple[float, float]]:
    """Both ends of each range. A duration may be up to `longest` cycles."""
    if not isinstance(ranges, Mapping | None):
        raise PQDError(f"ranges is {ranges!r}; give a mapping, such as {{'sag.magnitude': (0.5, 0.9)}}")
    checked = {str(name): _ends(name, value) for name, value in (ranges or {}).items()}
    for name, (low, high) in checked.items():
        least, most = _LIMITS.get(name, (0, longest if name.endswith(".duration") else math.inf))
        if low < least or high > most:
            raise PQDError(f"{name} is {low:g} to {high:g}; keep it within {least:g} to {most:g}")
        if low == 0 and name.endswith((".duration", ".lifetime", ".width")):
            raise PQDError(f"{name} begins at 0; give a number of cycles above zero")
    return checked


def _ends(name: str, value: object) -> tuple[float, float]:
    match list(value) if hasattr(value, "__iter__") else [value, value]:
        case [Real() as low, Real() as high] if -math.inf < float(low) <= float(high) < math.inf:
            return float(low), float(high)
    raise PQDError(f"{name} is {value!r}; give a number, or the lowest and then the highest")
