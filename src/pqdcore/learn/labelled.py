"""Labelled windows in a table, a folder with one table a class, an .npz file or a MAT-file.

The readers in `io` give the columns or the arrays. This module says which hold the windows and the labels.
The result is a dictionary with "windows" and "labels", and any of "groups", "channels", "fs" and "frequency".
Its "notes" say what was left out. For a table it also has "place", a function that says where a window's row
is.
"""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError, some
from pqdcore.io import delimited, frames, mat, npy
from pqdcore.io.arrays import FREQUENCY, RATE
from pqdcore.io.columns import Table
from pqdcore.io.disk import DiskArray, File, Vector, VectorSource
from pqdcore.io.folders import NOTE_NAME, is_visible
from pqdcore.io.formats import TEXT, suffix_of
from pqdcore.io.text import decode_names, detect_encoding, header_of, marks_of, number
from pqdcore.learn.training_set import MIN_SAMPLES
from pqdcore.model.frozen import MAX_WINDOW_VALUES

_SMOOTH = 0.5  # Neighbouring samples of a wave correlate better than this, from 7 samples a cycle up.
_MAX_OTHER_COLUMNS = 1000  # A table may have so many columns beside the samples of its windows.
_MAX_NAMED = 5  # A note names so many of the columns, arrays or files that it is about.

_ROLES = {
    "labels": re.compile(r"(class)?labels?|class(es|name|id)?|targets?|category|type|disturbance|y"),
    "groups": re.compile(r"groups?|source|recording"),
    "windows": re.compile(r"windows?|records|signals?|waveforms?|data|x"),
    "channels": re.compile(r"channels"),
    "fs": RATE,
    "frequency": FREQUENCY,
}
_HERTZ = ("fs", "frequency")
_NUMBER = re.compile(r"[-\d.,]+(?:e[-+]?\d+)?")
_INDEX = re.compile(r"|index|id|no|row|unnamed0")

_LAYOUT = "give a row for each window, and put recordings in one sub-folder for each class"
_NAME_THE_COLUMN = 'head that column "label", or give its name or number with labels="NAME" or --label-name'
_NAME_THE_ARRAY = (
    'name them "labels", or give their name with labels="NAME" or --label-name. '
    "Save them as plain text: with cellstr(labels) in MATLAB, or labels.astype(str) in NumPy"
)


def read_labelled(
    path: str | os.PathLike[str], label_name: str | None = None, *, labelled: bool = True
) -> dict[str, Any]:
    """The windows of a file or a folder, and what it says of them.

    `label_name` is the name of the labels, or a column's number. With `labelled` false, the caller has them.
    """
    path = Path(path)
    if not path.is_dir():
        return _read_file(path, label_name, labelled)
    if label_name is not None or not labelled:
        raise PQDError("the names of a folder's tables are its labels; leave the labels out")
    tables = class_tables(path)
    found = _read_class_tables(tables)
    names = {child.name for child in path.iterdir()} - {table.name for table in tables}
    others = sorted(filter(is_visible, names))
    found["notes"] += _unused("files that are no tables", others)
    return found


def read_frame(frame: Any, label_name: str | None) -> dict[str, Any]:
    """As `read_labelled`, for a data frame with a row a window."""
    return _of_table(frames.read_table(frame, with_index=False), label_name, labelled=True)


def class_tables(folder: Path) -> list[Path]:
    """The tables in a folder that has no sub-folders, less its notes."""
    with naming(folder):
        children = sorted(child for child in folder.iterdir() if is_visible(child.name))
        if any(child.is_dir() for child in children):
            return []
    return [one for one in children if suffix_of(one) in TEXT.suffixes and not NOTE_NAME.fullmatch(one.stem)]


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """Put the file's path in any refusal."""
    try:
        yield
    except OSError as error:
        raise PQDError(f"cannot read {path}: {error.strerror or error}; check the path") from error
    except PQDError as error:
        raise PQDError(f"{path}: {error}") from error


def _read_file(path: Path, label_name: str | None, labelled: bool) -> dict[str, Any]:
    with naming(path):
        file = File.at(path)
        if suffix_of(path) in TEXT.suffixes:
            return _read_text(file, label_name, labelled)
        if suffix_of(path) == ".mat":
            return _of_arrays(_flattened(mat.load_variables(file)), label_name, labelled)
        if file.read(0, 2) != b"PK":
            raise PQDError(
                "this is no readable .npz file; give a table, a MAT-file or a folder of classes, "
                "or save arrays of numbers and text with numpy.savez"
            )
        return _of_arrays(_flattened(npy.load_arrays(file)), label_name, labelled)


def _unused(what: str, names: Sequence[str]) -> list[str]:
    return [f"{what} were left out: {some(names, _MAX_NAMED)}"] if names else []


def _plain(name: str) -> str:
    """The letters and digits of a name, in lower case."""
    return re.sub(r"[\W_]", "", name.lower())


def _role_of(name: str, label_name: str | None) -> str | None:
    """What a column or an array of this name holds. A `label_name` replaces the usual names of the labels."""
    plain = _plain(name)
    if label_name is not None and plain == _plain(label_name):
        return "labels"
    role = next((role for role, pattern in _ROLES.items() if pattern.fullmatch(plain)), None)
    return None if role == "labels" and label_name is not None else role


def _refuse_waves_in_columns(matrix: NDArray[Any], what: str, remedy: str) -> None:
    """Refuse a transposed matrix. Only its smoothness can show that, since its labels fit either way."""
    if _smoothness(matrix) < _SMOOTH < _smoothness(matrix.T):
        raise PQDError(f"{what} run down the columns; {remedy}")


def _smoothness(values: NDArray[Any]) -> float:
    """The correlation of neighbours along the rows."""
    if values.shape[1] < MIN_SAMPLES:
        return 0
    with np.errstate(all="ignore"):
        centred = values - values.mean(axis=1, keepdims=True)
        return float((centred[:, 1:] * centred[:, :-1]).sum() / (np.square(centred).sum() + 1e-20))


# Tables, with a row a window


def _read_text(file: File, label_name: str | None, labelled: bool) -> dict[str, Any]:
    def read(encoding: str | None) -> Table:
        return delimited.read_table(file, encoding, MAX_WINDOW_VALUES + _MAX_OTHER_COLUMNS)

    table = read(None)
    if table.lost_row:
        raise PQDError(f"{table.lost_row}; correct or delete it, so that the rows are equally long")
    if not any(column.name for column in table.columns):
        table = _with_made_up_names(table, label_name)
    found = _of_table(table, label_name, labelled)
    labels = found.get("labels", [])
    if not "".join(labels).isascii():
        # The words of this table are its labels. Its header may say nothing of their code page.
        encoding = detect_encoding(header_of(file), file.name)
        if not encoding.startswith("utf") or "\ufffd" in "".join(labels):
            _, places = _find_columns(table, label_name)
            column = read("latin-1").columns[places["labels"]]  # Latin-1 keeps every byte as it is.
            stored = [cell.encode("latin-1") for cell in column.as_text().read() if cell]
            decoded = decode_names(stored, None, "a label")
            found["labels"] = _in_one_case([decoded[cell] for cell in stored])
    return found


def _with_made_up_names(table: Table, label_name: str | None) -> Table:
    """In a table with no header, a column of words holds the labels, and one that counts is an index."""
    columns = []
    for at, column in enumerate(table.columns):
        if column.values is None:
            name = "label" if label_name is None else ""
        elif at == 0 and _counts_the_rows(np.asarray(column.values)):
            name = "index"
        else:
            name = str(at) if any(column.as_text().sample) else ""
        columns.append(replace(column, name=name))
    return replace(table, columns=columns)


def _counts_the_rows(values: NDArray[Any]) -> bool:
    return len(values) > 1 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _of_table(table: Table, label_name: str | None, labelled: bool) -> dict[str, Any]:
    channels, facts = _find_columns(table, label_name)
    columns = [table.columns[at] for places in channels.values() for at in places]
    if len(columns) < MIN_SAMPLES:
        raise PQDError(f"no row holds {MIN_SAMPLES} numbers or more; {_LAYOUT}")
    if labelled and "labels" not in facts:
        wanted = "of labels" if label_name is None else repr(label_name)
        raise PQDError(f"the labels are missing, as there is no column {wanted}; {_NAME_THE_COLUMN}")
    windows = _samples(replace(table, columns=columns))
    cells = {role: np.array(list(table.columns[at].as_text().read()), object) for role, at in facts.items()}
    is_filled = ~np.isnan(windows).all(axis=1)
    for own in cells.values():
        is_filled |= own != ""
    rows = np.flatnonzero(is_filled)
    if len(rows) < len(windows):
        windows = windows[rows]
    _refuse_waves_in_columns(windows, "the waves", _LAYOUT)

    def place(window: int) -> str:
        return table.place(int(rows[window]))

    used = set(facts.values()).union(*channels.values())
    found: dict[str, Any] = {"windows": windows, "place": place, "notes": _table_notes(table, used)}
    if len(channels) > 1:
        found["windows"] = windows.reshape(len(windows), len(channels), windows.shape[1] // len(channels))
        found["channels"] = list(channels)
    for role, own in cells.items():
        found[role] = _only_number(role, own[rows].tolist()) if role in _HERTZ else own[rows].tolist()
    if "" in found.get("labels", ()):
        raise PQDError(f"{place(found['labels'].index(''))} has no label; give it one")
    if "labels" in found:
        found["labels"] = _in_one_case(found["labels"])
    return found


def _table_notes(table: Table, used: set[int]) -> list[str]:
    """The reader's notes, and one on the columns that are not `used`. Blanks and row numbers tell nothing."""
    names = []
    for at, column in enumerate(table.columns):
        if at in used:
            continue
        if column.holds("iuf"):
            values = np.asarray(column.values)
            if np.isnan(values).all() or _counts_the_rows(values):
                continue
        names.append(column.name or f"column {at + 1}")
    return [*table.notes, *_unused("unknown columns", names)]


def _find_columns(table: Table, label_name: str | None) -> tuple[dict[str, list[int]], dict[str, int]]:
    """The places of each channel's samples, and that of each other role.

    Numbered names, such as s1, s2 or Va_1, Va_2, are samples. Other unknown columns are then left out.
    """
    names = [column.name for column in table.columns]
    by_number = bool(label_name and label_name.isdecimal())
    facts: dict[str, int] = {}
    spellings: dict[str, str] = {}
    stems = defaultdict(list)
    for at, name in enumerate(names):
        role = _role_of(name, label_name)
        if by_number and str(at + 1) == label_name:
            role = "labels"
        elif by_number and role == "labels":
            role = None  # The number is a place in the table, and not this column's name.
        if role in facts:
            advice = _NAME_THE_COLUMN if role == "labels" else "remove one"
            raise PQDError(f"both {names[facts[role]]!r} and {name!r} may hold the {role}; {advice}")
        if role and role not in ("windows", "channels"):
            facts[role] = at
        elif not _INDEX.fullmatch(_plain(name)):
            stem = "" if marks_of(name) else _NUMBER.sub("", name).strip("_ []()")
            stems[spellings.setdefault(stem.lower(), stem)].append(at)
    channels = {
        stem: _in_order(places, names) for stem, places in stems.items() if len(places) >= MIN_SAMPLES
    }
    if len({len(places) for places in channels.values()}) > 1:
        sizes = ", ".join(f"{len(places)} named {stem!r}" for stem, places in channels.items())
        raise PQDError(f"the channels have unequal numbers of columns, {sizes}; make them equal")
    return channels or {"": sorted(at for places in stems.values() for at in places)}, facts


def _in_order(places: list[int], names: Sequence[str]) -> list[int]:
    """The columns, sorted by the numbers that end their names. A table may have put s10 before s2."""
    matches = {at: re.fullmatch(r"(?:\D*[^\d.,-])?(\d{1,9})\W?", names[at]) for at in places}
    numbers = {at: int(match[1]) for at, match in matches.items() if match}
    return sorted(places, key=numbers.__getitem__) if len(numbers) == len(places) else places


def _samples(table: Table) -> NDArray[Any]:
    """The columns as one array of (rows, columns)."""
    table.refuse_flaws()
    arrays = []
    for column in table.columns:
        if column.values is None or not column.holds("iuf"):
            raise PQDError(f"the column {column.name!r} holds no numbers; remove it, or {_NAME_THE_COLUMN}")
        arrays.append(column.values)
    if not isinstance(arrays[0], DiskArray):
        return np.column_stack(arrays)
    # The columns of a file share its pages, and so are read side by side.
    stored = VectorSource(tuple(map(Vector, arrays)), len(arrays[0]))
    return stored.block(range(len(arrays)), 0, stored.length).T


def _only_number(role: str, cells: Sequence[str]) -> float | None:
    texts = sorted(set(cells))
    marks = marks_of(texts[0]) if len(texts) == 1 else ""
    if not marks:
        raise PQDError(f"the column of {role} holds {', '.join(texts[:3])}; give one number of hertz for all")
    # A rate of 6.400 is 6400, but a frequency of 50.000 is 50.
    return max(number(texts[0], mark) or 0 for mark in (marks if role == "fs" else marks[0]))


def _in_one_case(labels: list[str]) -> list[str]:
    """Labels that differ only in letter case, or in how accents are stored, take their commonest spelling."""
    labels = [unicodedata.normalize("NFC", label) for label in labels]
    spellings = {label.casefold(): label for label, _ in reversed(Counter(labels).most_common())}
    return [spellings[label.casefold()] for label in labels]


def _read_class_tables(files: list[Path]) -> dict[str, Any]:
    """Each file's name is the label of its rows, unless it has a column of labels."""
    tables = [_read_file(file, None, labelled=False) for file in files]
    for file, table in zip(files, tables, strict=True):
        table.setdefault("labels", [file.stem] * len(table["windows"]))
        if _description(table) != _description(tables[0]):
            raise PQDError(
                f"{file} has {_description(table)}, but {files[0]} has {_description(tables[0])}; "
                "make the tables alike"
            )
    rows = [
        (file, table["place"], row)
        for file, table in zip(files, tables, strict=True)
        for row in range(len(table["windows"]))
    ]

    def place(window: int) -> str:
        file, place_in_file, row = rows[window]
        return f"{place_in_file(row)} of {file}"

    by_row = tables[0].keys() & {"windows", "labels", "groups"}
    joined = {key: np.concatenate([table[key] for table in tables]) for key in by_row}
    notes = dict.fromkeys(note for table in tables for note in table["notes"])
    return tables[0] | joined | {"place": place, "notes": list(notes)}


def _description(table: dict[str, Any]) -> str:
    facts = [f"{key} {table[key]}" for key in ("channels", *_HERTZ) if key in table]
    return ", ".join([f"{table['windows'].shape[-1]} samples a window", *facts, *table.keys() & {"groups"}])


# Named arrays: one with its labels, a struct array, or one matrix a class


def _of_arrays(arrays: dict[str, NDArray[Any]], label_name: str | None, labelled: bool) -> dict[str, Any]:
    names = defaultdict(list)
    for name in arrays:
        role = _role_of(name, label_name)
        if role:
            names[role].append(name)
    found: dict[str, Any] = {}
    used = set()
    for role, own in names.items():
        if len(own) > 1 and role not in own:
            raise PQDError(f"both {own[0]} and {own[1]} may hold the {role}; rename one")
        name = role if role in own else own[0]
        used.add(name)
        array = arrays[name]
        found[role] = array.item() if role in _HERTZ and array.size == 1 else array
    matrices = {name: array for name, array in arrays.items() if _may_be_windows(array)}
    held = ", ".join(arrays) or "nothing"
    if "windows" not in found and len(matrices) == 1:
        (found["windows"],) = matrices.values()
        used.update(matrices)
    if labelled and "labels" not in found:
        if "windows" in found or not matrices or label_name is not None:
            raise PQDError(f"found no labels among {held}; {_NAME_THE_ARRAY}")
        found |= _by_class(matrices)
        used.update(matrices)
    elif "windows" not in found:
        raise PQDError(f'cannot tell which of {held} holds the windows; name it "windows"')
    elif "labels" in found and _may_be_windows(found["windows"]):
        found["windows"] = _upright(found["windows"], found["labels"].size)
    others = [name for name in arrays if name not in used]
    found["notes"] = _unused("other arrays", others)
    return found


def _flattened(struct: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    """Each variable or field that has any value, by its own name. Cells and struct arrays are stacked."""
    found: dict[str, NDArray[Any]] = {}
    for name, value in struct.items():
        if name.startswith("__"):
            continue
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            value = {field: [item.get(field) for item in value] for field in value[0]}
        if isinstance(value, dict):
            inner = _flattened(value)
        else:
            try:
                inner = {name: np.asarray(value)}
            except ValueError:
                raise PQDError(f"the parts of {name} differ in size; make the windows equally long") from None
        twice = inner.keys() & found.keys()
        if twice:
            raise PQDError(f"two structs have a field {min(twice)}; save one set of windows in a file")
        found |= {name: array for name, array in inner.items() if array.size}
    return found


def _may_be_windows(array: NDArray[Any]) -> bool:
    return array.dtype.kind in "fiu" and array.ndim in (2, 3) and max(array.shape) >= MIN_SAMPLES


def _upright(windows: NDArray[Any], count: int) -> NDArray[Any]:
    """The axis that is as long as the labels goes first, and the longest of the others is time."""
    if count not in windows.shape:
        raise PQDError(f"got {count} labels for windows of shape {windows.shape}; give one for each")
    windows = np.moveaxis(windows, windows.shape.index(count), 0)
    return np.moveaxis(windows, 1 + int(np.argmax(windows.shape[1:])), -1)


def _by_class(matrices: dict[str, NDArray[Any]]) -> dict[str, Any]:
    if len({matrix.shape[1:] for matrix in matrices.values()}) > 1:
        shapes = ", ".join(f"{name} {matrix.shape}" for name, matrix in matrices.items())
        raise PQDError(f"found no labels, and {shapes} are not classes with a row a window; add labels")
    for name, matrix in matrices.items():
        _refuse_waves_in_columns(
            matrix.reshape(len(matrix), -1), f"the waves of {name}", "transpose it, to a row a window"
        )
    labels = np.repeat(list(matrices), [len(matrix) for matrix in matrices.values()])
    return {"windows": np.concatenate(list(matrices.values())), "labels": labels}
