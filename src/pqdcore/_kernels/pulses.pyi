import numpy as np
from numpy.typing import NDArray

def notches(windows: NDArray[np.float32], recorded: NDArray[np.float64]) -> NDArray[np.float64]: ...
