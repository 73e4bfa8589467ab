import numpy as np
from numpy.typing import NDArray

def findings(windows: NDArray[np.float32], recorded: NDArray[np.float64], least: float = ...) -> NDArray[np.float64]: ...
