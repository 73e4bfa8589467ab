import numpy as np
from numpy.typing import NDArray

def band_statistics(
    windows: NDArray[np.float64],
    taps: NDArray[np.float64],
    levels: int,
    periodic: bool,
    columns: NDArray[np.intp],
    out: NDArray[np.float64],
) -> int: ...
