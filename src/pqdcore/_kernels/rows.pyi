from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

def arrange(
    cycles: NDArray[np.float64],
    fs: float,
    voltage_channels: Sequence[int],
    voltage_weights: Sequence[Sequence[float]],
    current_channels: Sequence[int],
    current_weights: Sequence[Sequence[float]],
) -> NDArray[np.float64]: ...
def flows(table: NDArray[np.float64], wave: float, rows_in_turn: int) -> bool: ...
def rotates_backwards(cycles: NDArray[np.float64]) -> bool: ...
