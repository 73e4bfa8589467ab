import numpy as np
from numpy.typing import NDArray

def findings(
    windows: NDArray[np.float32],
    recorded: NDArray[np.float64],
    oscillations_seen: NDArray[np.uint8],
    spikes_seen: NDArray[np.uint8],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
