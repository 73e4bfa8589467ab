"""MATLAB's .mat, versions 4 to 7."""

from __future__ import annotations

import io
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.io.arrays import recordings_from
from pqdcore.io.arrays.mat_screen import HEADER, screened
from pqdcore.io.disk import File
from pqdcore.io.packed import Allowance, unpacking
from pqdcore.recording import Recording

_HDF5 = b"\x89HDF"


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """The recordings among the variables of a MAT-file."""
    found = [
        pair
        for name, value in load_variables(file).items()
        if name[:2] != "__"
        for pair in _arrays(name, value)
    ]
    # A field goes by its own name, unless another struct has one like it.
    uses = Counter(name.rpartition(".")[2] for name, _ in found)
    arrays = {own if uses[own := name.rpartition(".")[2]] == 1 else name: array for name, array in found}
    return recordings_from(arrays, fs, encoding)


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


def _arrays(name: str, value: Any) -> Iterator[tuple[str, NDArray[Any]]]:
    """The plain arrays within a variable, by their dotted paths."""
    if hasattr(value, "_fieldnames"):  # SciPy leaves the structs in a matrix of cells unsimplified.
        value = {field: getattr(value, field) for field in value._fieldnames}
    if isinstance(value, dict):
        if "time" in value and "signals" in value:
            value = _simulink(name.rpartition(".")[2], value)
        for field, inner in value.items():
            yield from _arrays(f"{name}.{field}", inner)
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype.hasobject):
        items = value if isinstance(value, list) else value.ravel().tolist()
        if all(isinstance(item, str) for item in items):
            yield name, np.array(items, dtype=str)
        else:
            for number, item in enumerate(items, 1):
                yield from _arrays(f"{name}{number}", item)
    elif isinstance(value, np.ndarray | int | float | str):
        yield name, np.asarray(value)


def _simulink(name: str, log: dict[str, Any]) -> dict[str, Any]:
    """A "structure with time" as one field a signal, named by its label or else after the structure."""
    signals = log["signals"] if isinstance(log["signals"], list) else [log["signals"]]
    if not all(isinstance(signal, dict) and "values" in signal for signal in signals):
        return log
    fields = {"time": log["time"]}
    for number, signal in enumerate(signals, 1):
        label = signal.get("label")
        title = label.strip("<>").replace(".", "_") if isinstance(label, str) else ""
        if not title or title in fields:
            title = (title or name) + (f"_{number}" if len(signals) > 1 else "")
        fields[title] = signal["values"]
    return fields
