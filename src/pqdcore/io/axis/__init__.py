"""One time axis for every format: from a rate, a list of rates or a time for each row, to even samples."""

from collections.abc import Iterable

from pqdcore.errors import PQDError
from pqdcore.io.axis.grid import Grid, even_grid
from pqdcore.io.axis.spline import splined
from pqdcore.io.axis.timeline import Timeline
from pqdcore.io.axis.times import timeline_of
from pqdcore.io.axis.unit import mains_rates
from pqdcore.io.limits import MAX_RATE, MIN_RATE
from pqdcore.io.vectors import Vector
from pqdcore.recording import Source

__all__ = ["Grid", "NoRateError", "time_axis"]

_SAME_RATE = 1e-3


class NoRateError(PQDError):
    """Nothing gives the sample rate."""


def time_axis(
    stored: Source,
    channels: int,
    clock: Vector | Timeline | None,
    *,
    stated: Iterable[float | None] = (),
    fs: float | None = None,
    absent: int = 0,
) -> Grid:
    """Lay out the rows of `stored` evenly in time.

    The `clock` has each row's seconds. Without a usable one, the rate in hertz is the first that the file has
    `stated`, else the user's `fs`. `absent` rows are missing from the end of a file that was cut short.
    """
    rates = [rate for rate in (*stated, fs) if rate]
    timeline = timeline_of(clock, stored, channels) if isinstance(clock, Vector) else clock or Timeline()
    notes = []
    if timeline is None:
        assert isinstance(clock, Vector)
        grid = splined(stored, channels, clock)
    else:
        if not timeline.period:
            cause = timeline.fault or "the file has no usable times and states no single sample rate"
            if not rates:
                raise NoRateError(f"{cause}; give the rate with --fs")
            if not MIN_RATE <= rates[0] <= MAX_RATE:
                raise PQDError(f"the rate is {rates[0]:g} Hz; give one from {MIN_RATE:g} to {MAX_RATE:g} Hz")
            if timeline.fault:
                notes.append(f"{cause}; the rows are taken as evenly spaced")
            timeline = Timeline()
            timeline.add_steady(stored.length, 1 / rates[0])
        grid = even_grid(stored, channels, timeline, absent, rates)
    if fs and abs(fs / grid.fs - 1) > _SAME_RATE:
        if mains_rates(grid.source, channels, [grid.fs, fs]) == [fs]:
            notes.append(f"the file's own {grid.fs:g} Hz gives no mains wave; used the {fs:g} Hz asked for")
            grid = grid._replace(fs=fs)
        else:
            notes.append(f"the file gives its own rate, so the {fs:g} Hz asked for was not used")
    return grid._replace(notes=grid.notes + notes)
