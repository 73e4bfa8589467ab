from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

def new_watch(sets: int) -> bytearray: ...
def watch(
    memory: bytearray, cycles: NDArray[np.float64], sets: Sequence[Sequence[int]], limits: Mapping[str, float]
) -> list[tuple[float, float, bool]]: ...
def edges(
    table: NDArray[np.float64], period: float, limits: Mapping[str, float]
) -> list[tuple[float, float]]: ...
def describe(table: NDArray[np.float64], first: int, stop: int) -> tuple[Any, ...]: ...
