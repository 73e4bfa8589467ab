import numpy as np
from numpy.typing import NDArray

def correlate(
    x: NDArray[np.float64], taps: NDArray[np.float64], start: int, hop: int, count: int
) -> NDArray[np.float64]: ...
def mean_squares(x: NDArray[np.float64], edges: NDArray[np.float64]) -> NDArray[np.float64]: ...
def resample(
    x: NDArray[np.float64],
    rows: NDArray[np.intp],
    starts: NDArray[np.float64],
    steps: NDArray[np.float64],
    table: NDArray[np.float32],
    length: int,
) -> NDArray[np.float32]: ...
def sharpest_bends(x: NDArray[np.float64], edges: NDArray[np.intp], gap: int) -> NDArray[np.float64]: ...
