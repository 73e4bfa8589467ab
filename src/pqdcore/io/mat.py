"""MATLAB's .mat, versions 4 to 7."""

import io
import warnings
from typing import Any

from pqdcore.errors import PQDError
from pqdcore.io.arrays import recordings_from
from pqdcore.io.arrays.mat_screen import HEADER, screened
from pqdcore.io.arrays.tree import named_arrays
from pqdcore.io.disk import File
from pqdcore.io.packed import Allowance, unpacking
from pqdcore.recording import Recording

_HDF5 = b"\x89HDF"


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """The recordings among the variables of a MAT-file."""
    return recordings_from(named_arrays(load_variables(file)), fs, encoding)


def load_variables(file: File) -> dict[str, Any]:
    """The variables, with structs as dictionaries."""
    from scipy.io import loadmat

    head = file.read(0, HEADER)
    if head.startswith((b"MATLAB 7.3", _HDF5)):
        from pqdcore.io import hdf5

        return hdf5.load_variables(file)
    is_version_4 = 0 in head[:4]
    if not is_version_4 and head[HEADER - 4 :] not in (b"\0\1IM", b"\1\0MI"):
        raise PQDError("not a binary MAT-file; save it again with save(file, '-v7')")
    Allowance(file.size).spend(file.size)
    with unpacking("the MAT-file"), warnings.catch_warnings(action="ignore"):
        return loadmat(
            io.BytesIO(file.read() if is_version_4 else screened(file.read())), simplify_cells=True
        )
