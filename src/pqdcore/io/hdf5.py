"""HDF5, and MATLAB's v7.3, which is HDF5 with classes. Nothing outside the file is opened."""

import io
import math
import re
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore._utils.checks import require_module
from pqdcore.errors import PQDError
from pqdcore.io.arrays import recordings_from
from pqdcore.io.arrays.roles import FREQUENCY, NAMES, NOMINAL, PERIOD, RATE, UNITS, key
from pqdcore.io.arrays.tree import named_arrays
from pqdcore.io.disk import DiskArray, File
from pqdcore.io.packed import Allowance, Spool, unpacking
from pqdcore.recording import Recording

h5py = require_module("h5py", "this format", "formats")

MAX_ITEMS = 200_000
"""Texts and cells in a file. Each is held in memory."""
_SLAB_BYTES = 1 << 24  # decoded at once
_ATTRIBUTES = RATE, PERIOD, FREQUENCY, NOMINAL, NAMES, UNITS
_FILLS = "_FillValue", "missing_value"
_CLASSES = re.compile(r"|double|single|u?int\d+|char|cell|struct")


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """The recordings among the data sets."""
    return recordings_from(named_arrays(load_variables(file, encoding)), fs, encoding)


def load_variables(file: File, encoding: str | None = None) -> dict[str, Any]:
    """Groups and structs as dictionaries, and cells as lists. An attribute is under "owner.name"."""
    with unpacking("the file"), h5py.File(_Screened(file)) as root:
        return _Walk(file, encoding or "utf-8").value(root) or {}


class _Screened(io.BufferedReader):
    """HDF5 loops for ever on a heap of texts in which damage has left an entry of no length."""

    def __init__(self, file: File) -> None:
        super().__init__(file.open().detach())
        self.file = file

    def readinto(self, buffer: Any) -> int:
        start, count = self.tell(), super().readinto(buffer)
        if bytes(buffer[:5]) == b"GCOL\1":
            heap, place = self.file.read(start, int.from_bytes(bytes(buffer[8:16]), "little")), 16
            while place + 16 <= len(heap):
                number, size = struct.unpack_from("<H6xQ", heap, place)
                if not 0 < (step := 16 + size + -size % 8 if number else size) <= len(heap):
                    raise ValueError("a heap is damaged")
                place += step
        return count


class _Walk:
    def __init__(self, file: File, encoding: str) -> None:
        self.file, self.encoding, self.spool = file, encoding, Spool(file)
        self.seen, self.items = set[int](), 0

    def value(self, node: Any) -> Any:
        """None if it cannot hold samples, or was met before, as in a loop of links."""
        kind = "".join(self.attribute(node, "MATLAB_class"))
        if (
            hash(node) in self.seen
            or not _CLASSES.fullmatch(kind)
            or {"MATLAB_empty", "MATLAB_sparse"} & {*node.attrs}
        ):
            return None
        self.seen.add(hash(node))
        if isinstance(node, h5py.Group):
            return self.group(node, kind)
        if not isinstance(node, h5py.Dataset):
            return None
        if node.is_virtual or node.external:  # Even to ask for its size may open the other file.
            raise _elsewhere(node.name)
        if not node.size or (kind and node.dtype.names):  # MATLAB's complex numbers have fields.
            return None
        Allowance(self.file.size).spend(math.prod(node.chunks or ()) * node.dtype.itemsize)
        if node.dtype.kind in "iufV" and kind != "char":
            array = self.array(node)
            if kind:  # MATLAB's axes run the other way. Those of length one are dropped, as in older files.
                axes = [axis for axis, size in enumerate(array.shape) if size > 1]
                return array.transpose(*axes[::-1])
            return {field: array[field] for field in array.dtype.names} if array.dtype.names else array
        is_cell = h5py.check_ref_dtype(node.dtype) is h5py.Reference
        if not (is_cell or kind == "char" or h5py.check_string_dtype(node.dtype)):
            return None
        self.spool.allowance.spend(node.nbytes)
        self.items += node.shape[-1] if kind == "char" else node.size
        if self.items > MAX_ITEMS:
            raise PQDError(f"the file holds over {MAX_ITEMS:,} texts or cells; save the samples alone")
        if is_cell:
            items = [self.value(node.file[one]) for one in np.ravel(np.transpose(node[()])) if one]
        elif kind == "char":
            items = [row.astype("<u2").tobytes().decode("utf-16-le", "replace") for row in node[()].T]
        else:
            items = self.plain(node[()]).tolist()
        return items[0] if len(items) == 1 else items

    def group(self, node: Any, kind: str) -> Any:
        found = self.attributes(node, "")
        for name in node:
            if isinstance(link := node.get(name, getlink=True), h5py.ExternalLink):
                raise _elsewhere(name)
            # What a soft link leads to has a place of its own. MATLAB keeps the contents of cells under "#".
            child = node[name] if isinstance(link, h5py.HardLink) and name[0] != "#" else None
            if child is not None and (value := self.value(child)) is not None:
                found[own := name.replace(".", "_")] = value
                found |= self.attributes(child, f"{own}.") if isinstance(child, h5py.Dataset) else {}
        # Each field of a struct array is a list with no class.
        if kind == "struct" and found and not any("MATLAB_class" in node[name].attrs for name in found):
            return [dict(zip(found, row, strict=True)) for row in zip(*found.values(), strict=True)]
        return found

    def attributes(self, node: Any, owner: str) -> dict[str, Any]:
        names = (name for name in node.attrs if any(role.fullmatch(key(name)) for role in _ATTRIBUTES))
        return {owner + name: self.attribute(node, name) for name in names}

    def attribute(self, node: Any, name: str) -> Any:
        """Only numbers and text. To read a damaged type of any other kind can end the process."""
        dtype = node.attrs.get_id(name).dtype if name in node.attrs else np.dtype(object)
        return self.plain(node.attrs[name] if dtype.kind in "iuf" or h5py.check_string_dtype(dtype) else [])

    def numbers(self, node: Any, name: str) -> NDArray[Any]:
        """An attribute that says how a data set of plain numbers is packed. It is empty if there is none."""
        found = self.attribute(node, name) if node.dtype.kind in "iuf" else np.empty(0)
        return found.astype(float) if found.dtype.kind == "U" else found

    def factor(self, node: Any, name: str, default: float) -> NDArray[np.float64]:
        """One number, or one for each channel, shaped to broadcast over the data set."""
        found = self.numbers(node, name).astype(float)
        if not np.isfinite(found).all() or (len(found) > 1 and node.shape.count(len(found)) != 1):
            raise PQDError(
                f"the {name} of {node.name} does not fit; give one number, or one for each channel"
            )
        if len(found) > 1:
            return found.reshape([size if size == len(found) else 1 for size in node.shape])
        return found if len(found) else np.full(1, float(default))

    def plain(self, value: Any) -> Any:
        """As a vector, with its text decoded."""
        items = np.ravel(value).tolist()
        return np.array(
            [one.decode(self.encoding, "replace") if isinstance(one, bytes) else one for one in items]
        )

    def array(self, node: Any) -> DiskArray:
        dtype, shape, offset = node.dtype, node.shape or (1,), node.id.get_offset()
        if dtype.names and dtype.hasobject:
            dtype = np.dtype([(name, dtype[name]) for name in dtype.names if not dtype[name].hasobject])
        gain, zero = self.factor(node, "scale_factor", 1), self.factor(node, "add_offset", 0)
        fills = [one for name in _FILLS for one in self.numbers(node, name).tolist() if math.isfinite(one)]
        packed = bool(fills or (gain != 1).any() or zero.any())
        in_place = offset and node.id.get_storage_size() and node.id.get_type() == h5py.h5t.py_create(dtype)
        if in_place and not packed:
            if offset + node.nbytes > self.file.size:
                raise EOFError
            return DiskArray.contiguous(self.file, offset, dtype, shape)
        filters = node.id.get_create_plist()
        if not all(h5py.h5z.filter_avail(filters.get_filter(at)[0]) for at in range(filters.get_nfilters())):
            raise PQDError(f"{node.name} has a compression that h5py lacks; save it with gzip or with none")
        size = 8 * node.size if packed else node.nbytes
        Allowance(self.file.size, self.spool.allowance.left).spend(size)  # Refuse before the work.

        def read(part: tuple[slice, ...]) -> NDArray[Any]:
            stored = np.atleast_1d(node.astype(dtype)[part[: node.ndim]])
            if not packed:
                return stored
            values = stored * np.broadcast_to(gain, shape)[part] + np.broadcast_to(zero, shape)[part]
            for fill in fills:  # It is a stored value, and is compared in the stored precision.
                values[stored == fill] = np.nan
            return values

        axis = 0 if size <= shape[0] * _SLAB_BYTES else int(np.argmax(shape))
        step = max(_SLAB_BYTES * shape[axis] // size, 1)
        parts = ((slice(None),) * axis + (slice(at, at + step),) for at in range(0, shape[axis], step))
        slabs = (read(part).swapaxes(0, axis) for part in parts)
        return self.spool.add(slabs).transpose(*({0: axis, axis: 0}.get(at, at) for at in range(len(shape))))


def _elsewhere(name: str) -> PQDError:
    return PQDError(f"{name} may be kept in another file, which is never opened; save all the data in one")
