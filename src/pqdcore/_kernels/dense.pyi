from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Array: TypeAlias = NDArray[np.floating[Any]]

def forward(stack: list[tuple[_Array, _Array, bool]], x: _Array, out: _Array) -> None: ...
