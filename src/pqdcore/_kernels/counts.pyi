import numpy as np
from numpy.typing import NDArray

def parse(text: bytes, out: NDArray[np.float64]) -> bool: ...
