"""The arrays within structs, cells and groups."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from pqdcore.io.disk import DiskArray, StoredArray


def named_arrays(variables: dict[str, Any]) -> dict[str, StoredArray]:
    """A field goes by its own name, unless another struct has one like it. Text keeps its owner's."""
    found = [pair for name, value in variables.items() if name[:2] != "__" for pair in _arrays(name, value)]
    uses = Counter(name.rpartition(".")[2] for name, _ in found)
    return {
        own if uses[own := name.rpartition(".")[2]] == 1 and array.dtype.kind != "U" else name: array
        for name, array in found
    }


def _arrays(name: str, value: Any) -> Iterator[tuple[str, StoredArray]]:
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
    elif isinstance(value, DiskArray):
        yield name, value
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
