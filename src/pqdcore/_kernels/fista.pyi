import numpy as np
from numpy.typing import NDArray

def iterate(
    step: NDArray[np.float64],
    offset: NDArray[np.float64],
    threshold: float,
    iterations: int,
    out: NDArray[np.float64],
) -> None: ...
