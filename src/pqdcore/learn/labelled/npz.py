"""Labelled windows in an .npz file."""

import os
from typing import Any

import numpy as np

from pqdcore.errors import PQDError

KEYS = {
    "windows": ("windows", "records"),
    "labels": ("labels",),
    "groups": ("groups", "source"),
    "channels": ("channels",),
    "fs": ("fs",),
    "frequency": ("frequency",),
}


def read_npz(path: str | os.PathLike[str], label_name: str | None) -> dict[str, Any]:
    """Those of `KEYS` that the file has, under any of their names. The first two are required."""
    keys = KEYS if label_name is None else KEYS | {"labels": (label_name,)}
    try:
        with open(path, "rb") as stream, np.lib.npyio.NpzFile(stream) as file:
            names = list(file)
            found = {key: file[name] for key, known in keys.items() for name in known[::-1] if name in names}
    except OSError as error:
        raise PQDError(f"cannot read {path}: {error.strerror or error}; check the path") from error
    except Exception as error:  # zipfile, its decompressors and NumPy's header parser raise a dozen kinds.
        raise PQDError(
            f"{path} is no readable .npz file ({error}); give a table, a MAT-file or a folder of classes, "
            "or save arrays of numbers and text with numpy.savez"
        ) from error
    if missing := [keys[key][0] for key in ("windows", "labels") if key not in found]:
        raise PQDError(f"{path} has no array named {missing[0]}; it holds {', '.join(names) or 'nothing'}")
    return {
        key: value.item() if key in ("fs", "frequency") and value.size == 1 else value
        for key, value in found.items()
    }
