import numpy as np
from numpy.typing import NDArray

def new_state() -> bytearray: ...
def plan(
    memory: bytearray, cycles: NDArray[np.float64], gains: NDArray[np.float64], shortest: float
) -> tuple[NDArray[np.float64], int, float]: ...
def place(
    found: NDArray[np.float64],
    windows: NDArray[np.float64],
    kind: int,
    transient: bool,
    spike: bool,
    least: float,
    opening: NDArray[np.uint8],
) -> NDArray[np.float64]: ...
def join(findings: NDArray[np.float64], pauses: NDArray[np.float64]) -> NDArray[np.float64]: ...
