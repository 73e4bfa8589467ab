import numpy as np
from numpy.typing import NDArray

def measure(
    x: NDArray[np.float64],
    origin: int,
    bounds: NDArray[np.float64],
    cycles: int,
    pairs: NDArray[np.intp],
    carrier: float,
    subgroups: NDArray[np.float64],
    signalling: NDArray[np.float64],
) -> tuple[NDArray[np.complex128], NDArray[np.float64]]: ...
