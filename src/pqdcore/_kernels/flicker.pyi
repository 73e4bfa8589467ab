import numpy as np
from numpy.typing import NDArray

def findings(envelopes: NDArray[np.float64], recorded: NDArray[np.float64]) -> NDArray[np.float64]: ...
