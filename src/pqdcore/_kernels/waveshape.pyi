import numpy as np
from numpy.typing import NDArray

FEATURES: int

def features(windows: NDArray[np.floating], out: NDArray[np.float32]) -> int: ...
