import numpy as np
from numpy.typing import NDArray

def measure(
    x: NDArray[np.float64],
    origin: int,
    bounds: NDArray[np.float64],
    cycles: int,
    voltages: int,
    subgroups: NDArray[np.float64],
) -> NDArray[np.float64]: ...
