import numpy as np
from numpy.typing import NDArray

def new_state() -> bytearray: ...
def follow(
    memory: bytearray, cycles: NDArray[np.float64], phases: int, limits: dict[str, float]
) -> list[tuple[float, float, bool]]: ...
