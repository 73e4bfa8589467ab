import numpy as np
from numpy.typing import NDArray

def bounds(
    start: float,
    cycles: NDArray[np.float64],
    x: NDArray[np.float64],
    origin: int,
    first: int,
    gains: NDArray[np.float64],
    taps: NDArray[np.float64],
    count: int,
    tick: float,
    between_ticks: float,
    slack: float,
) -> tuple[NDArray[np.float64], float]: ...
def accumulate(
    state: NDArray[np.float64],
    rows: NDArray[np.float64],
    keys: NDArray[np.float64],
    closing: NDArray[np.uint8],
    highest: int,
) -> NDArray[np.float64]: ...
