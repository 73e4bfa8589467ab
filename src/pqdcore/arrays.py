"""Turn a caller's argument into an array of real numbers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore.errors import PQDError


def is_masked(values: object) -> bool:
    # Only a subclass can be masked, and np.ma is slow to import.
    return type(values) is not np.ndarray and hasattr(values, "filled") and np.ma.is_masked(values)


def real_array(values: ArrayLike, name: str) -> NDArray[Any]:
    """`values` as an array of floats, integers or booleans, without a copy where it already is one."""
    if is_masked(values):
        raise PQDError(f"Some of the {name} are masked. Fill or remove the masked values.")
    try:
        array = np.asarray(values)
    except (TypeError, ValueError) as error:
        raise PQDError(f"The {name} do not form an array. Give numbers, in rows of equal length.") from error
    if array.dtype.kind not in "fiub":
        raise PQDError(f"The {name} are of type {array.dtype}. Give real numbers.")
    return array
