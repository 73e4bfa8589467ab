"""NumPy's .npy and .npz. Nothing is unpickled, and what is not compressed stays on disk."""

import math
import struct
import warnings
import zipfile
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format

from pqdcore.errors import PQDError
from pqdcore.io.arrays import UNREADABLE, recordings_from
from pqdcore.io.axis import spare_samples
from pqdcore.io.disk import DiskArray, File, StoredArray
from pqdcore.io.packed import PIECE_BYTES, Allowance, members_of, unpacking
from pqdcore.recording import Recording

_LONGEST_HEADER = 1 << 20
_PICKLED = "the array holds Python objects, which are never unpickled; save it with a numeric dtype"


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """The recordings among the arrays of an .npy or .npz file."""
    if file.read(0, 2) == b"PK":
        return recordings_from(load_arrays(file), fs, encoding)
    with file.open() as stream:
        shape, fortran, dtype = _header(stream)
        start = stream.tell()
    if dtype.hasobject:
        raise PQDError(_PICKLED)
    present = _present(shape, dtype, file.size - start)
    array = _oriented(DiskArray.contiguous(file, start, dtype, present), fortran)
    return recordings_from(_fields("", array), fs, encoding, absent=sum(shape) - sum(present))


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape with its slowest axis first, whether that is Fortran order, and the type."""
    try:
        major, _ = npy_format.read_magic(file)
        if major > 1:
            if int.from_bytes(file.read(4), "little") > _LONGEST_HEADER:
                raise ValueError("the header is too long")
            file.seek(-4, 1)
        read = npy_format.read_array_header_1_0 if major == 1 else npy_format.read_array_header_2_0
        with warnings.catch_warnings(action="ignore"):
            shape, fortran, dtype = read(file)
        if major > 2 and dtype.names:  # Version 3 is version 2 in UTF-8.
            dtype.names = tuple(name.encode("latin-1").decode() for name in dtype.names)
        if min(shape, default=0) < 0 or dtype.subdtype or not dtype.itemsize:
            raise ValueError("no array has this shape or type")
    except (ValueError, TypeError, IndexError, SyntaxError, TokenError, RecursionError) as error:
        raise PQDError(
            "not a NumPy array, or its header is damaged; save it again with numpy.save"
        ) from error
    return shape[::-1] if fortran else shape, fortran, dtype


def _present(shape: tuple[int, ...], dtype: np.dtype[Any], held: int) -> tuple[int, ...]:
    """The shape of what `held` bytes contain. Only a table stored sample by sample survives a cut."""
    if math.prod(shape) * dtype.itemsize <= held:
        return shape
    width = math.prod(shape[1:])
    rows = held // (width * dtype.itemsize)
    if len(shape) in (1, 2) and rows > width and shape[0] - rows <= spare_samples(rows, width):
        return (rows, *shape[1:])
    raise _too_few(shape, held)


def _too_few(shape: tuple[int, ...], held: int) -> PQDError:
    return PQDError(
        f"the header declares {math.prod(shape):,} values, but only {held:,} bytes follow; "
        "save or copy the file again"
    )


def load_arrays(file: File) -> dict[str, StoredArray]:
    """The arrays of an .npz file. One of Python objects is `UNREADABLE`."""
    arrays: dict[str, StoredArray] = {}
    with unpacking(), zipfile.ZipFile(file.open()) as archive:
        members = [member for member in members_of(archive) if member.filename.endswith(".npy")]
        if sum(member.compress_size for member in members) > file.size:
            raise zipfile.BadZipFile
        Allowance(file.size).spend(sum(member.file_size for member in members if member.compress_type))
        for member in members:
            arrays |= _fields(member.filename.removesuffix(".npy"), _open_member(file, archive, member))
    if arrays and all(array is UNREADABLE for array in arrays.values()):
        raise PQDError(_PICKLED)
    return arrays


def _open_member(file: File, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> StoredArray:
    """The member's array, once its checksum is seen to hold."""
    with archive.open(member) as stream:
        shape, fortran, dtype = _header(stream)
        if dtype.hasobject:
            return UNREADABLE
        start = stream.tell()
        content = bytearray()
        held = 0
        while piece := stream.read(PIECE_BYTES):
            held += len(piece)
            if member.compress_type:
                content += piece
    if math.prod(shape) * dtype.itemsize > held:
        raise _too_few(shape, held)
    if member.compress_type and 0 not in shape:
        return _oriented(np.ndarray(shape, dtype, content), fortran)
    # The lengths of the name and the extra field end the 30 bytes of the local header.
    start += member.header_offset + 30 + sum(struct.unpack("<HH", file.read(member.header_offset + 26, 4)))
    return _oriented(DiskArray.contiguous(file, start, dtype, shape), fortran)


def _oriented(array: StoredArray, fortran: bool) -> StoredArray:
    return array.transpose(*reversed(range(len(array.shape)))) if fortran and array.shape else array


def _fields(name: str, array: StoredArray) -> dict[str, StoredArray]:
    """A structured array as one array a field."""
    if not array.dtype.names:
        return {name: array}
    return {f"{name}.{field}".lstrip("."): array[field] for field in array.dtype.names}
