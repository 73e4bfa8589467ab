import numpy as np
from numpy.typing import NDArray

def new_state() -> bytearray: ...
def sources(
    memory: bytearray, windows: NDArray[np.float32], channels: NDArray[np.intp], tolerance: float
) -> NDArray[np.intp]: ...
