import numpy as np
from numpy.typing import NDArray

def count_lines(text: bytes) -> int: ...
def parse(
    text: bytes, separator: int, columns: bytes
) -> tuple[NDArray[np.float64], list[int], list[str], list[str], list[str], NDArray[np.intp]]: ...
