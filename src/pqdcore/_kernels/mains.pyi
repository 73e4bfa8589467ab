import numpy as np
from numpy.typing import NDArray

def spans(
    x: NDArray[np.float64], starts: list[int], length: int, stride: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
def clearest(
    parts: NDArray[np.float64], energy: NDArray[np.float64], favour: NDArray[np.float64]
) -> tuple[int, float]: ...
