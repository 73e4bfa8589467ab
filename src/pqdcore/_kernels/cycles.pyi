import numpy as np
from numpy.typing import NDArray

def correlate(
    x: NDArray[np.float64], taps: NDArray[np.float64], start: int, hop: int, count: int
) -> NDArray[np.float64]: ...
def resample(
    x: NDArray[np.float64],
    origin: int,
    places: NDArray[np.float64],
    factor: int,
    table: NDArray[np.float32],
    length: int,
    blend: bool = False,
) -> NDArray[np.float32]: ...
def resample_sharp(
    x: NDArray[np.float64], origin: int, places: NDArray[np.float64], factor: int, length: int
) -> NDArray[np.float32]: ...
def sharpest_bends(
    x: NDArray[np.float64], origin: int, places: NDArray[np.float64], steps: int, parts: int, gap: int
) -> NDArray[np.float64]: ...
