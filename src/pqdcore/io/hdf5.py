"""HDF5, with the layouts that MATLAB's v7.3 and pandas give it. Nothing outside the file is opened."""

import io
import math
import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, timedelta, timezone, tzinfo
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore._utils.checks import require_module
from pqdcore.errors import PQDError
from pqdcore.io.arrays import (
    FREQUENCY,
    NAMES,
    NOMINAL,
    PERIOD,
    RATE,
    UNITS,
    UNREADABLE,
    named_arrays,
    plain_name,
    recordings_from,
    stated_rate,
)
from pqdcore.io.columns import TableColumn, column_of, index_column, label_text, table_of, zone_named
from pqdcore.io.disk import LARGEST_READING, DiskArray, File, Mask, StoredArray
from pqdcore.io.formats import gather, require_few
from pqdcore.io.packed import Allowance, Spool, unpacking
from pqdcore.io.waveform import recording_of
from pqdcore.recording import Recording

h5py = require_module("h5py", "this format", "formats")

MAX_ITEMS = 200_000
"""The most texts and cells in a file. Each is held in memory."""
_SLAB_BYTES = 1 << 24
"""So many bytes are decoded at once."""
_ATTRIBUTES = RATE, PERIOD, FREQUENCY, NOMINAL, NAMES, UNITS
_LITERAL = re.compile("UNICODE|STRING|BYTES|INT|LONG|FLOAT|NONE")
_FILLS = "_FillValue", "missing_value"
_CLASSES = re.compile(r"|double|single|u?int\d+|char|cell|struct")


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """A recording for each data frame that pandas stored, and those among the other data sets."""
    walk = _Walk(file, encoding or "utf-8")
    with unpacking("the file"), h5py.File(_Screened(file)) as root:
        arrays = named_arrays(walk.value(root) or {})
        frames = {
            group.name: (_frame_columns(walk, group), walk.attributes(group, "")) for group in walk.frames
        }
    if not frames:
        return recordings_from(arrays, fs, encoding)

    def read(columns: list[TableColumn], attributes: dict[str, Any]) -> list[Recording]:
        return [recording_of(table_of(columns, stated_rate(attributes) or stated_rate(arrays)), fs)]

    parts = [(f"frame {name!r}", partial(read, *frame)) for name, frame in frames.items()]
    others = [name for name, array in arrays.items() if array.dtype.kind != "U" and array.shape != (1,)]
    if others:  # Texts and single numbers only describe the frames.
        parts.append((f"the rest ({', '.join(others[:8])})", partial(recordings_from, arrays, fs, encoding)))
    return gather(parts, "")


def load_variables(file: File) -> dict[str, Any]:
    """Groups and structs as dictionaries, and cells as lists. An attribute is under "owner.name"."""
    with unpacking("the file"), h5py.File(_Screened(file)) as root:
        return _Walk(file, "utf-8").value(root) or {}


class _Screened(io.BufferedReader):
    """HDF5 loops for ever on a heap of texts in which damage has left an entry of no length."""

    def __init__(self, file: File) -> None:
        super().__init__(file.open().detach())
        self.file = file

    def readinto(self, buffer: Any) -> int:
        start = self.tell()
        count = super().readinto(buffer)
        if bytes(buffer[:5]) == b"GCOL\1":
            heap = self.file.read(start, int.from_bytes(bytes(buffer[8:16]), "little"))
            place = 16
            while place + 16 <= len(heap):
                number, size = struct.unpack_from("<H6xQ", heap, place)
                step = 16 + size + -size % 8 if number else size
                if not 0 < step <= len(heap):
                    raise ValueError("a heap is damaged")
                place += step
        return count


class _Walk:
    """Reads a file's groups and data sets, within the limits on what they may unpack to."""

    def __init__(self, file: File, encoding: str) -> None:
        self.file = file
        self.encoding = encoding
        self.spool = Spool(file)
        self.seen = set[int]()
        self.items = 0
        self.frames: list[Any] = []
        """The groups that pandas wrote. They are not among the values."""

    def value(self, node: Any) -> Any:
        """None if it was met before, as in a loop of links. `UNREADABLE` if it cannot hold samples."""
        if hash(node) in self.seen:
            return None
        self.seen.add(hash(node))
        kind = self.text(node, "MATLAB_class")
        if not _CLASSES.fullmatch(kind) or {"MATLAB_empty", "MATLAB_sparse"} & {*node.attrs}:
            return UNREADABLE
        if isinstance(node, h5py.Dataset):
            return self.data_set(node, kind)
        if not isinstance(node, h5py.Group):
            return None
        if "pandas_type" in node.attrs:
            self.frames.append(node)
            return None
        return self.group(node, kind)

    def data_set(self, node: Any, kind: str = "") -> Any:
        """`kind` is MATLAB's class, if it has one."""
        self.screen(node)
        # MATLAB's complex numbers have fields.
        if not node.size or (kind and node.dtype.names) or _is_bits(node.id.get_type()):
            return UNREADABLE
        if node.dtype.names:
            return self.fields(node)
        if node.dtype.kind in "iufbMm" and kind != "char":
            array = self.array(node)
            if kind:  # MATLAB's axes run the other way. Those of length one are dropped, as in older files.
                axes = [axis for axis, size in enumerate(array.shape) if size > 1]
                return array.transpose(*axes[::-1])
            return array
        is_cell = h5py.check_ref_dtype(node.dtype) is h5py.Reference
        if not (is_cell or kind == "char" or h5py.check_string_dtype(node.dtype)):
            return UNREADABLE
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

    def screen(self, node: Any) -> None:
        if node.is_virtual or node.external:  # Even to ask for its size may open the other file.
            raise _elsewhere(node.name)
        Allowance(self.file.size).spend(math.prod(node.chunks or ()) * node.dtype.itemsize)

    def fields(self, node: Any) -> dict[str, StoredArray]:
        """The fields of a compound data set. Text of varying length is held in memory, up to the limit."""
        plain = _plain_fields(node)
        rows = self.array(node) if plain else None
        is_partly_written = rows is not None and _written_chunks(node) is not None
        found: dict[str, StoredArray] = {}
        for name in node.dtype.names:
            dtype = node.dtype[name]
            if is_partly_written and name in plain and dtype.kind in "iuf":
                found[name] = self.array(node, name)
            elif rows is not None and name in plain:
                found[name] = rows[name]
            elif h5py.check_string_dtype(dtype) and self.items + node.size <= MAX_ITEMS:
                self.items += node.size
                found[name] = self.plain(node.fields(name)[()])
            else:
                found[name] = UNREADABLE
        return found

    def child(self, group: Any, name: str) -> Any:
        """None for a soft link, since what that leads to has a place of its own."""
        link = group.get(name, getlink=True)
        if isinstance(link, h5py.ExternalLink):
            raise _elsewhere(name)
        return group[name] if isinstance(link, h5py.HardLink) else None

    def group(self, node: Any, kind: str) -> Any:
        found = self.attributes(node, "")
        for name in node:
            child = self.child(node, name)
            # MATLAB keeps the contents of cells under "#".
            value = None if child is None or name[0] == "#" else self.value(child)
            if value is not None:
                own = name.replace(".", "_")
                found[own] = value
                if isinstance(child, h5py.Dataset):
                    found |= self.attributes(child, f"{own}.")
        # Each field of a struct array is a list with no class.
        if kind == "struct" and found and not any("MATLAB_class" in node[name].attrs for name in found):
            return [dict(zip(found, row, strict=True)) for row in zip(*found.values(), strict=True)]
        return found

    def attributes(self, node: Any, owner: str) -> dict[str, Any]:
        names = (name for name in node.attrs if any(role.fullmatch(plain_name(name)) for role in _ATTRIBUTES))
        return {owner + name: self.attribute(node, name) for name in names}

    def attribute(self, node: Any, name: str) -> Any:
        """Only numbers and text. To read a damaged type of any other kind can end the process."""
        dtype = node.attrs.get_id(name).dtype if name in node.attrs else np.dtype(object)
        return self.plain(node.attrs[name] if dtype.kind in "iuf" or h5py.check_string_dtype(dtype) else [])

    def text(self, node: Any, name: str) -> str:
        return "".join(map(str, self.attribute(node, name)))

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

    def array(self, node: Any, field: str | None = None) -> DiskArray:
        """The values of a data set, or of one of its fields. Those that are missing are NaN."""
        shape = node.shape or (1,)
        dtype = node.dtype[field] if field else node.dtype
        plain = _plain_fields(node) if dtype.names else []
        if len(plain) < len(dtype.names or ()):
            dtype = np.dtype([(name, dtype[name]) for name in plain])
        gain = self.factor(node, "scale_factor", 1)
        zero = self.factor(node, "add_offset", 0)
        fills = [one for name in _FILLS for one in self.numbers(node, name).tolist() if math.isfinite(one)]
        written = None
        if dtype.kind in "iuf":
            written = _written_chunks(node)
            blank = node.fillvalue[field] if field else node.fillvalue
            if 1 < abs(float(blank)) < LARGEST_READING:  # A wave passes through 0, 1 and -1 every day.
                fills.append(blank)
        is_changed = bool(fills or (gain != 1).any() or zero.any() or written is not None)
        offset = node.id.get_offset()
        in_place = offset and node.id.get_storage_size() and node.id.get_type() == h5py.h5t.py_create(dtype)
        if in_place and not is_changed:
            if offset + node.nbytes > self.file.size:
                raise EOFError
            return DiskArray.contiguous(self.file, offset, dtype, shape)
        filters = node.id.get_create_plist()
        if not all(h5py.h5z.filter_avail(filters.get_filter(at)[0]) for at in range(filters.get_nfilters())):
            raise PQDError(f"{node.name} has a compression that h5py lacks; save it with gzip or with none")
        size = 8 * node.size if is_changed else node.nbytes
        Allowance(self.file.size, self.spool.allowance.left).spend(size)  # Refuse before the work.
        source = node.fields(field) if field else node.astype(dtype)
        axis = 0 if size <= shape[0] * _SLAB_BYTES and written is None else int(np.argmax(shape))

        def along(start: int, stop: int) -> tuple[slice, ...]:
            return (slice(None),) * axis + (slice(start, stop),)

        def slab(start: int, stop: int) -> NDArray[Any]:
            # What lies in the next chunk shows whether the end of this one was written.
            margin = node.chunks[axis] if written is not None and node.chunks else 0
            first = max(start - margin, 0)
            part = along(first, stop + margin)
            stored = np.atleast_1d(source[part[: node.ndim]])
            if not is_changed:
                return stored
            values = stored * np.broadcast_to(gain, shape)[part] + np.broadcast_to(zero, shape)[part]
            for fill in fills:  # It is a stored value, and is compared in the stored precision.
                values[stored == fill] = np.nan
            if written is not None:
                values[_unwritten(stored == blank, written, node.chunks or shape, axis, first)] = np.nan
            return values[along(start - first, stop - first)]

        step = max(_SLAB_BYTES * shape[axis] // size, 1)
        slabs = (slab(start, start + step).swapaxes(0, axis) for start in range(0, shape[axis], step))
        axes = list(range(len(shape)))
        axes[0], axes[axis] = axis, 0
        return self.spool.add(slabs).transpose(*axes)


def _plain_fields(node: Any) -> list[str]:
    """The fields of a compound data set that have a fixed size, and that h5py can read."""
    stored = node.id.get_type()
    fields = enumerate(node.dtype.names)
    return [
        name
        for at, name in fields
        if not node.dtype[name].hasobject and not _is_bits(stored.get_member_type(at))
    ]


def _is_bits(stored: Any) -> bool:
    """PyTables stores booleans as a bit field."""
    if stored.get_class() == h5py.h5t.ARRAY:
        stored = stored.get_super()
    return bool(stored.get_class() == h5py.h5t.BITFIELD)


def _elsewhere(name: str) -> PQDError:
    return PQDError(f"{name} may be kept in another file, which is never opened; save all the data in one")


# A logger makes room for a whole run, and may stop before it has filled it. HDF5 reads the rest as zeros.


def _written_chunks(node: Any) -> Mask | None:
    """Which of a data set's chunks were ever written, or None if all were."""
    if not node.chunks:
        return None if node.id.get_storage_size() else np.zeros((1,) * max(node.ndim, 1), bool)
    counts = [-(-size // chunk) for size, chunk in zip(node.shape, node.chunks, strict=True)]
    if node.id.get_num_chunks() >= math.prod(counts):
        return None
    Allowance(node.file.id.get_filesize()).spend(math.prod(counts))
    written = np.zeros(counts, bool)

    def mark(chunk: Any) -> None:
        written[tuple(np.array(chunk.chunk_offset) // node.chunks)] = True

    node.id.chunk_iter(mark)
    return written


def _unwritten(blank: Mask, written: Mask, chunks: tuple[int, ...], axis: int, first: int) -> Mask:
    """The values of unwritten chunks, and the `blank` ones that run on from them along the axis of time.

    `blank` marks the fill value in a slab that begins at `first` on that axis.
    """
    places = [np.arange(size) + (first if at == axis else 0) for at, size in enumerate(blank.shape)]
    holes = ~written[np.ix_(*(place // chunk for place, chunk in zip(places, chunks, strict=True)))]
    readings = ~blank & ~holes
    rows = np.arange(blank.shape[axis]).reshape([-1 if at == axis else 1 for at in range(blank.ndim)])

    def latest(marked: Mask) -> NDArray[np.intp]:
        return np.maximum.accumulate(np.where(marked, rows, -1), axis)

    after_a_hole = latest(holes) > latest(readings)
    before_a_hole = np.flip(latest(np.flip(holes, axis)) > latest(np.flip(readings, axis)), axis)
    return after_a_hole | before_a_hole


# pandas stores a frame in blocks of one type each: as data sets ("fixed"), or as the fields of one ("table").


def _frame_columns(walk: _Walk, group: Any) -> list[TableColumn]:
    """The index and the columns, in the frame's order."""
    is_table = walk.text(group, "pandas_type").endswith("table")
    index, columns, order = (_table_layout if is_table else _fixed_layout)(walk, group)
    require_few(len(columns))
    ranks = {name: rank for rank, name in enumerate(order)}
    columns.sort(key=lambda column: ranks.get(column.name, len(ranks)))
    columns = [one for level in index for one in index_column(level)] + columns
    if len({len(column.values) for column in columns if column.values is not None}) > 1:
        raise ValueError("the blocks differ in length")
    return columns


_StoredFrame = tuple[list[TableColumn], list[TableColumn], list[str]]
"""The levels of the index, the columns, and the columns' names in their order."""


def _fixed_layout(walk: _Walk, group: Any) -> _StoredFrame:
    def read(name: str) -> StoredArray:
        values = walk.data_set(walk.child(group, name))
        return values if isinstance(values, DiskArray | np.ndarray) else np.atleast_1d(values)

    def levels(axis: str) -> Iterator[tuple[Any, StoredArray]]:
        """Each level of an axis, as the data set that describes it and its value on each row."""
        if walk.text(group, f"{axis}_variety") != "multi":
            values = read(axis)
            yield group[axis], values
            return
        for level in range(int(walk.text(group, f"{axis}_nlevels"))):
            distinct = np.asarray(read(f"{axis}_level{level}"))
            yield group[f"{axis}_level{level}"], distinct[np.asarray(read(f"{axis}_label{level}"))]

    def labels(axis: str) -> list[str]:
        parts = [np.asarray(values).tolist() for _, values in levels(axis)]
        return list(map(label_text, zip(*parts, strict=True)))

    def setting(node: Any, name: str) -> str:
        text = walk.text(node, name)
        return "" if text == "N." else text  # That is a pickled None.

    def zone_of(node: Any) -> tzinfo | None:
        name = setting(node, "tz")
        return _zone(_literals(node, "tz")) if "\n" in name else zone_named(name)

    is_series = walk.text(group, "pandas_type") == "series"
    stored_index = list(levels("index" if is_series else "axis1"))
    index = [
        _typed(setting(node, "name"), values, setting(node, "kind"), zone_of(node))
        for node, values in stored_index
    ]
    if is_series:
        blocks = {"values": [setting(group, "name")]}
    else:
        count = int(walk.text(group, "nblocks"))
        blocks = {f"block{number}_values": labels(f"block{number}_items") for number in range(count)}
    columns = []
    for block, names in blocks.items():
        values = read(block)
        node = group[block]
        if h5py.check_vlen_dtype(node.dtype) == np.uint8:
            values = _pickled_cells(walk, node, len(stored_index[0][1]), len(names))
        columns += _block_columns(names, values, setting(node, "value_type"), zone_of(node))
    return index, columns, [] if is_series else labels("axis0")


def _table_layout(walk: _Walk, group: Any) -> _StoredFrame:
    node = walk.child(group, "table")
    fields = walk.data_set(node)
    if fields is UNREADABLE:
        return [], [], []
    info = _literals(group, "info")

    def setting(field: str, key: str) -> list[Any]:
        """The literals that follow a key in the part of `info` that is about a field."""
        own = info[info.index(field) + 1 :] if field in info else []
        own = list(takewhile(lambda item: item not in fields, own))
        return own[own.index(key) + 1 :] if key in own else []

    def zone_of(field: str) -> tzinfo | None:
        literals = setting(field, "tz")
        return _zone(literals) if literals and literals[0] is not None else None

    name = label_text(tuple(setting("index", "index_name")[:1]))
    index = _typed(name, fields["index"], walk.text(node, "index_kind"), zone_of("index"))
    columns = []
    for field, values in fields.items():
        if field == "index":
            continue
        parts = _literals(node, f"{field}_kind")
        depth = len(parts) // math.prod(node.dtype[field].shape)  # A label may have several levels.
        names = [label_text(tuple(parts[at : at + depth])) for at in range(0, len(parts), depth)]
        if walk.text(node, f"{field}_meta") == "category":  # Its numbers only stand for labels.
            values = UNREADABLE
        columns += _block_columns(names, values, walk.text(node, f"{field}_dtype"), zone_of(field))
    return [index], columns, list(map(label_text, _literals(group, "non_index_axes")[1:]))


def _block_columns(
    names: list[str], values: StoredArray, kind: str, zone: tzinfo | None
) -> list[TableColumn]:
    if values is UNREADABLE:
        return [TableColumn(name) for name in names]
    vectors = (
        [values] if len(values.shape) == 1 else [values.transpose(1, 0)[at] for at in range(values.shape[1])]
    )
    return [_typed(name, vector, kind, zone) for name, vector in zip(names, vectors, strict=True)]


def _typed(name: str, values: StoredArray, kind: str, zone: tzinfo | None) -> TableColumn:
    """pandas stores times as whole numbers. Its older versions do not say that they count nanoseconds."""
    time = re.match(r"(datetime64|timedelta64)(?:\[(\w+))?", kind)
    if time and values.dtype == np.int64:
        dtype = np.dtype(f"{time[1]}[{time[2] or 'ns'}]")
        values = replace(values, dtype=dtype) if isinstance(values, DiskArray) else values.view(dtype)
    return column_of(name, values, zone=zone)


def _zone(literals: list[Any]) -> tzinfo:
    """The zone whose pickle spells these: its name, or the days and seconds of its offset."""
    match [literal for literal in literals if literal != "_unpickle"]:
        case [str(name), *_]:
            return zone_named(name.removeprefix("dateutil/")) or UTC
        case [int(days), int(seconds), *_] if abs(days) <= 1:
            return timezone(timedelta(days, seconds))
    return UTC


def _pickled_cells(walk: _Walk, node: Any, rows: int, width: int) -> NDArray[Any]:
    """A block of text, which is held in memory. Its cells are the one list in its pickle."""
    count = rows * width
    if not count or walk.items + count > MAX_ITEMS:
        return UNREADABLE
    walk.items += count
    cells = _literals_in(node[0].tobytes(), after="EMPTY_LIST")
    if len(cells) != count or any(isinstance(cell, bytes) for cell in cells):
        return UNREADABLE  # Some cells are objects of another kind.
    return np.array(cells, object).reshape(rows, width)


def _literals(node: Any, name: str) -> list[Any]:
    """The texts and numbers of an attribute that PyTables pickled."""
    is_bytes = name in node.attrs and node.attrs.get_id(name).dtype.kind == "S"
    return _literals_in(bytes(node.attrs[name])) if is_bytes else []


def _literals_in(pickled: bytes, after: str = "") -> list[Any]:
    """The texts and numbers that a pickle spells out, from its start or `after` an instruction.

    The pickle is only listed, and never run.
    """
    import pickletools

    found: list[Any] = []
    remembered: dict[int, list[Any]] = {}
    latest: list[Any] = []
    for opcode, argument, _ in pickletools.genops(pickled):
        if opcode.name.endswith("PUT") or opcode.name == "MEMOIZE":
            remembered[len(remembered) if argument is None else argument] = latest
            continue
        if opcode.name == "FRAME":
            continue
        if opcode.name == after:
            found.clear()
        if opcode.name.endswith("GET"):
            latest = remembered[argument or 0]
        else:
            latest = [argument] if _LITERAL.search(opcode.name) else []
        found += latest
    return found
