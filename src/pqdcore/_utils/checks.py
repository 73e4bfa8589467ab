"""Checks of a caller's arguments, and the limits that they hold."""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from importlib import import_module
from numbers import Integral
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore import _kernels
from pqdcore.errors import PQDError

Nominal = ArrayLike | Mapping[str, float]
ChannelChoice = str | int | np.integer[Any] | Iterable[str | int | np.integer[Any]]

MIN_CYCLES = 2.5  # A shorter recording has too few RMS values to show where a sag begins.
MIN_SAMPLES_PER_CYCLE = 4  # Fewer samples do not give a cycle's RMS.
MAX_SAMPLES_PER_CYCLE = 2_000_000  # This is 100 MHz at 50 Hz. The meter holds some tens of cycles in memory.
RATE_SLACK = 0.95  # A recorder that follows the frequency may sample this much slower than its nominal rate.
# So many samples of a channel are worked at a time. They repay Python's share, and still fit in the cache.
BLOCK = 1 << 16
MAX_BLOCK_VALUES = 1 << 20  # With very many channels, a block is shorter.
_DOUBLE = np.dtype(np.float64)
MAX_PER_UNIT = 1e6  # No voltage is so far above its nominal. It shows a wrong unit.


def check_rate(fs: float, frequency: float) -> None:
    per_cycle = require_positive("the sample rate", fs) / require_positive("the frequency", frequency)
    if not RATE_SLACK * MIN_SAMPLES_PER_CYCLE <= per_cycle <= MAX_SAMPLES_PER_CYCLE:
        remedy = "Check the sample rate"
        if per_cycle < 1:
            remedy += ", or if these are stored RMS values, give the file to pqdcore measure"
        raise PQDError(
            f"{fs:g} samples a second are {per_cycle:.3g} a cycle at {frequency:g} Hz; a waveform needs "
            f"{MIN_SAMPLES_PER_CYCLE} to {MAX_SAMPLES_PER_CYCLE:,}. {remedy}"
        )


def checked_nominal(nominal: Nominal | None) -> NDArray[np.float64] | dict[str, float] | None:
    """What a `nominal=` option stands for: levels in order, or by the channel's name."""
    if not isinstance(nominal, Mapping):
        return None if nominal is None else per_channel(nominal)
    return dict(zip(map(str, nominal), per_channel(list(nominal.values())).tolist(), strict=True))


def nominal_of(names: Sequence[str], nominal: Nominal) -> NDArray[np.float64]:
    """The nominal RMS of each of these channels. A mapping may name others too."""
    if not isinstance(nominal, Mapping):
        return per_channel(nominal, len(names))
    levels = {name.lower(): level for name, level in nominal.items()} | dict(nominal)
    if lacking := [name for name in names if name not in levels and name.lower() not in levels]:
        raise PQDError(
            f"nominal has no value for {', '.join(lacking)}, only for {', '.join(nominal)}; "
            "give one for each voltage, or choose the channels"
        )
    return per_channel([levels.get(name) or levels[name.lower()] for name in names])


def checked_channels(channels: ChannelChoice | None) -> list[str | int] | None:
    """What a `channels=` option stands for, as plain names and row numbers."""
    if channels is None:
        return None
    given: Any = channels.tolist() if isinstance(channels, np.ndarray) else channels
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    items = list(given) if several else [given]
    if any(isinstance(item, bool) or not isinstance(item, str | Integral) for item in items):
        raise PQDError(f"channels is {channels!r}; give names, or whole numbers for the rows")
    return [str(item) if isinstance(item, str) else int(item) for item in items]


def per_channel(nominal: ArrayLike, channels: int | None = None) -> NDArray[np.float64]:
    """Each channel's nominal RMS, from one value for all or one for each."""
    given = np.asarray(nominal, dtype=object).ravel().tolist()
    if not (values := [require_positive("the nominal voltage", value) for value in given]):
        raise PQDError("nominal is empty; give one RMS voltage, or one for each channel, or leave it out")
    channels = channels or len(values)
    if len(values) not in (1, channels):
        raise PQDError(
            f"got {len(values)} nominal voltages for {channels} channels; give one, or one for each"
        )
    return np.array(np.broadcast_to(values, channels))


def is_masked(values: object) -> bool:
    # Only a subclass can be masked, and np.ma is slow to import.
    return type(values) is not np.ndarray and hasattr(values, "filled") and np.ma.is_masked(values)


def real_array(values: ArrayLike, name: str) -> NDArray[Any]:
    """`values` as an array of floats, integers or booleans, without a copy where it already is one."""
    if is_masked(values):
        raise PQDError(f"Some of the {name} are masked. Fill or remove the masked values.")
    try:
        array = np.asarray(values)
    except (TypeError, ValueError) as error:
        raise PQDError(f"The {name} do not form an array. Give numbers, in rows of equal length.") from error
    if array.dtype.kind not in "fiub":
        raise PQDError(f"The {name} are of type {array.dtype}. Give real numbers.")
    return array


def as_channels(samples: ArrayLike) -> NDArray[np.number]:
    """View real numbers of shape (samples,) or (channels, samples) as two-dimensional."""
    if is_masked(samples):
        raise PQDError("the array has masked samples; fill them, or analyse the parts between them")
    try:
        array = np.asarray(samples)
    except ValueError as error:
        raise PQDError("the channels differ in length; give a (channels, samples) array") from error
    if array.dtype.kind not in "iuf":
        raise PQDError(f"samples must be real numbers, not {array.dtype}; convert them first")
    if array.ndim > 2:
        raise PQDError(f"samples have shape {array.shape}; give (samples,) or (channels, samples)")
    return array if array.ndim == 2 else array.reshape(1, -1)


def as_doubles(samples: NDArray[np.number]) -> NDArray[np.float64]:
    """As the kernels take them, without a copy where they already are."""
    fit = samples.dtype == _DOUBLE and samples.flags.aligned
    return samples if fit else samples.astype(np.float64)  # type: ignore[return-value]


def in_blocks(samples: NDArray[np.number]) -> Iterable[NDArray[np.float64]]:
    """(channels, samples) as doubles, a block at a time."""
    if samples.size <= BLOCK:
        return (as_doubles(samples),)
    size = min(BLOCK, MAX_BLOCK_VALUES // len(samples) + 1)
    return (as_doubles(samples[:, start : start + size]) for start in range(0, samples.shape[1], size))


def finite_peak(samples: NDArray[np.number], position: int = 0) -> float:
    """The largest size among (channels, samples) that begin at `position`. NaN and infinity are refused."""
    peak = 0.0
    for block in in_blocks(samples):
        own = _kernels.meter.largest(block)
        if math.isnan(own):
            sample, row = np.argwhere(~np.isfinite(block.T))[0]
            what = "NaN" if np.isnan(block[row, sample]) else "infinite"
            raise PQDError(
                f"sample {position + sample} of row {row} is {what}; repair it, or mark missing data "
                "as a gap with Stream.gap or with NaN in a Recording"
            )
        peak = max(peak, own)
        position += block.shape[1]
    return peak


def require_positive(what: str, value: object) -> float:
    """Return `value` as a float, if it is a finite number above zero."""
    if not isinstance(value, int | float | np.integer | np.floating) or not 0 < value < math.inf:
        raise PQDError(f"{what} is {value!r}; give a finite number above zero")
    return float(value)


def require_workers(workers: object) -> None:
    if not isinstance(workers, (int, Integral)) or workers < 1:
        raise PQDError(f"workers is {workers!r}. Give a whole number, 1 or more.")


def require_plausible(peak: float) -> None:
    """Refuse a per-unit peak that no voltage reaches."""
    if peak > MAX_PER_UNIT:
        raise PQDError("a sample is over a million times the nominal voltage; check the nominal and the unit")


def require_module(name: str, purpose: str, extra: str = "") -> ModuleType:
    """An optional library, or a refusal that says how to install it."""
    try:
        return import_module(name)
    except ImportError as error:
        library = name.partition(".")[0]
        command = f'pip install ".[{extra}]" in the clone of pqdcore' if extra else f"pip install {library}"
        raise PQDError(f"{purpose} needs {library}; install it with: {command}") from error


def require_time(start_time: datetime | None) -> datetime | None:
    if not isinstance(start_time, datetime | None):
        raise PQDError(f"start_time is {start_time!r}; give a datetime")
    return start_time
