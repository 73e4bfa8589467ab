import numpy as np
from numpy.typing import NDArray

def new_state(levels: NDArray[np.float64]) -> NDArray[np.float64]: ...
def follow(
    state: NDArray[np.float64],
    x: NDArray[np.float64],
    scales: NDArray[np.float64],
    sections: NDArray[np.float64],
    rates: dict[str, float],
    step: int,
    steps: int,
) -> NDArray[np.float64]: ...
