import os
from pathlib import Path

import numpy as np
import pytest

from pqdcore import _kernels


@pytest.fixture(params=_kernels.LEVELS)
def cpu_level(request):
    """Run the test once on each build of the kernels that this machine can run."""
    usual = _kernels.LEVEL
    _kernels.use(request.param)
    yield request.param
    _kernels.use(usual)


AWKWARD = {
    "read-only": lambda x: np.broadcast_to(x, x.shape),
    "strided": lambda x: np.repeat(x, 2, axis=-1)[::-1, ::2],
    "fortran": np.asfortranarray,
    "unaligned": lambda x: np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
    "big-endian": lambda x: x.astype(">f8"),
    "float32": lambda x: x.astype(np.float32),
    "int16": lambda x: x.astype(np.int16),
    "list": np.ndarray.tolist,
}


@pytest.fixture(params=AWKWARD)
def awkward(request):
    """Turns a 2-D float64 array into each other form that a caller may pass."""
    return AWKWARD[request.param]


@pytest.fixture(scope="session")
def public_data():
    """The folder of public recordings."""
    if not os.environ.get("PQDCORE_DATA"):
        pytest.skip("PQDCORE_DATA is not set")
    return Path(os.environ["PQDCORE_DATA"])
