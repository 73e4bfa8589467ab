"""The ticks of a trend's time axis: by the clock where there is one."""

import math
from datetime import datetime, timedelta, timezone

MINUTE, HOUR, DAY = 60, 3600, 86_400
STEP_SECONDS = (
    0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, *(n * MINUTE for n in (1, 2, 5, 10, 15, 30)),
    *(n * HOUR for n in (1, 2, 3, 6, 12)), DAY, 2 * DAY, 7 * DAY,
)  # fmt: skip
UNITS = {"days": DAY, "h": HOUR, "min": MINUTE, "s": 1}
MOST_TICKS = 10


def ticks(began: datetime | None, start: float, stop: float) -> tuple[str, dict[float, str]]:
    """The axis's title, and the text of each tick by its seconds from the first sample."""
    least = (stop - start) / MOST_TICKS
    step = next((size for size in STEP_SECONDS if size >= least), math.ceil(least / DAY) * DAY)

    def places(ahead: float) -> list[float]:
        counts = range(math.ceil((start + ahead) / step), math.floor((stop + ahead) / step) + 1)
        return [count * step - ahead for count in counts]

    if began is None:
        unit = next(name for name, size in UNITS.items() if size <= max(step, 1))
        return f"Time from the first sample ({unit})", {at: f"{at / UNITS[unit]:g}" for at in places(0)}
    offset = began.utcoffset()  # It holds throughout, so that summer time leaves the axis even.
    zone = "" if offset is None else f" ({timezone(offset)})"
    began = began.replace(tzinfo=None)
    midnight = began.replace(hour=0, minute=0, second=0, microsecond=0)
    labels = {
        at: _label(began + timedelta(seconds=at), step) for at in places((began - midnight).total_seconds())
    }
    return f"Time{zone}, from {began + timedelta(seconds=start):%Y-%m-%d %H:%M}", labels


def _label(time: datetime, step: float) -> str:
    if step < MINUTE:
        return f"{time:%H:%M:%S}" + f".{time.microsecond // 100_000}" * (step < 1)
    return f"{time:%H:%M}" if time.hour or time.minute else f"{time:%a} {time.day} {time:%b}"
