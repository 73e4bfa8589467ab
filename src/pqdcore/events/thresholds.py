"""Where RMS events begin and end."""

from dataclasses import dataclass

from pqdcore.errors import PQDError


@dataclass(frozen=True)
class Thresholds:
    """Per-unit levels of one-cycle RMS. An event ends `hysteresis` past the level that began it."""

    sag: float = 0.9
    swell: float = 1.1
    interruption: float = 0.1
    hysteresis: float = 0.02

    def __post_init__(self) -> None:
        margin = self.hysteresis
        if not (margin >= 0 and 0 < self.interruption < self.sag <= 1 - margin and 1 + margin <= self.swell):
            raise PQDError(
                f"{self} is out of order; give per-unit levels with 0 < interruption < sag < 1 < swell, "
                "and a hysteresis that keeps sag and swell on their sides of 1"
            )
