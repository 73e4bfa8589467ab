from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

def follow(
    table: NDArray[np.float64],
    first: int,
    known: bool,
    supply: list[complex],
    load: list[complex],
    limits: Mapping[str, float],
) -> tuple[int, float, float, float, float, list[int]]: ...
def between_edges(
    table: NDArray[np.float64], onset: tuple[int, int], end: tuple[int, int], least: float
) -> float | None: ...
