from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

def levels(
    table: NDArray[np.float64],
    start: int,
    stop: int,
    phases: int,
    to_earth: bool,
    half_cycle: float,
    unseen: float,
    limits: Mapping[str, float],
) -> tuple[float, float, float, float, tuple[float, ...]]: ...
