from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

def arrange(
    cycles: NDArray[np.float64],
    fs: float,
    order: Sequence[int],
    mixing: Sequence[Sequence[float]],
    trigger: float,
) -> tuple[NDArray[np.float64], float, bool]: ...
