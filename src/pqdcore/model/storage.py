"""The model file: a zip of model.json and .npy arrays. It holds no code, and every member has a CRC."""

import io
import json
import math
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore._utils.files import replacing
from pqdcore.errors import PQDError

FORMAT = "pqdcore-model"
VERSION = 1
MAX_BYTES = 1 << 30

Arrays = dict[str, NDArray[np.floating[Any]]]


def write(path: str | os.PathLike[str], header: dict[str, Any], arrays: Arrays) -> None:
    """The same contents always give the same bytes."""
    members = {"model.json": json.dumps({"format": FORMAT, "version": VERSION} | header, indent=1).encode()}
    for name, array in arrays.items():
        buffer = io.BytesIO()
        np.lib.format.write_array(buffer, array, version=(1, 0))
        members[f"{name}.npy"] = buffer.getvalue()
    with replacing(path) as file, zipfile.ZipFile(file, "w") as zipped:
        for name, content in members.items():
            member = zipfile.ZipInfo(name)
            member.create_system = 3  # else it differs on Windows
            zipped.writestr(member, content)


def read(path: Path) -> tuple[dict[str, Any], Arrays]:
    """The header and the arrays of the model file at `path`."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise PQDError(f"cannot open the model {path}: {error.strerror}; check the path") from error
    try:
        with file, zipfile.ZipFile(file) as zipped:
            if sum(member.file_size for member in zipped.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to over {MAX_BYTES >> 20} MB")
            header = json.loads(zipped.read("model.json"))
            if header["format"] != FORMAT:
                raise ValueError("it is some other kind of file")
            names = [name for name in zipped.namelist() if name.endswith(".npy")]
            newer = header["version"] > VERSION
            arrays = {} if newer else {name.removesuffix(".npy"): _array(zipped.read(name)) for name in names}
    except Exception as error:  # zipfile, its decompressors and NumPy's header parser raise a dozen kinds.
        raise damaged(path, error) from error
    if newer:
        raise PQDError(f"the model {path} has format version {header['version']}; upgrade pqdcore to open it")
    return header, arrays


def damaged(path: Path, cause: Exception) -> PQDError:
    """The refusal of the file at `path`, naming the `cause`."""
    return PQDError(f"{path} is damaged or is no pqdcore model ({cause}); restore a copy, or train it again")


def _array(content: bytes) -> NDArray[np.floating[Any]]:
    """Views the bytes, so a header cannot ask for more memory than the file holds."""
    buffer = io.BytesIO(content)
    np.lib.format.read_magic(buffer)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(buffer)
    if (
        dtype.kind != "f"
        or fortran_order
        or math.prod(shape) * dtype.itemsize != len(content) - buffer.tell()
    ):
        raise ValueError("an array does not match its header")
    return np.frombuffer(content, dtype, offset=buffer.tell()).reshape(shape)
