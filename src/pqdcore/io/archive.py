"""Zip and gzip: unpack within a limit, and read what is inside."""

import posixpath
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from pqdcore.errors import PQDError
from pqdcore.io.columns import Table
from pqdcore.io.disk import File, Scratch
from pqdcore.io.folders import is_note, is_visible
from pqdcore.io.formats import (
    ARCHIVE,
    SUFFIXES,
    Format,
    format_of,
    gather,
    may_hold_tables,
    one_per_recording,
    suffix_of,
)
from pqdcore.io.packed import (
    MAX_UNPACKED_BYTES,
    PIECE_BYTES,
    Allowance,
    LimitError,
    gunzip,
    members_of,
    unpacking,
    without_gz,
)
from pqdcore.recording import Recording

_Members = dict[str, File]
"""By their paths in the archive, in lower case."""


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """The recordings of every member. One that is refused becomes a note, unless all are."""
    if file.read(0, 2) != b"PK":
        return _open_member(gunzip(file), fs, encoding)
    members = _unzip(file)
    if not suffix_of(file.name):  # With no name to say so, a zip may still be a workbook or an .npz.
        for suffix, mark in (".xlsx", "xl/workbook.xml"), (".npz", ".npy"):
            if any(name.endswith(mark) for name in members):
                return _open_member(replace(file, name=file.name + suffix), fs, encoding)
    names = one_per_recording(
        sorted(name for name in members if suffix_of(name) in SUFFIXES), members.__contains__
    )
    files = (
        replace(members[name], beside=partial(_beside, members, posixpath.dirname(name))) for name in names
    )
    parts = ((one.name, partial(_open_member, one, fs, encoding)) for one in files if not is_note(one))
    return gather(parts, f"the archive holds no file that ends in {', '.join(SUFFIXES)}")


def read_tables(file: File, encoding: str | None, rows: int | None) -> Iterator[Table]:
    """The tables of every member. An archive whose names promise none is not unpacked."""
    if file.read(0, 2) != b"PK":
        if may_hold_tables(without_gz(file.name)):
            member = gunzip(file)
            yield from _inner_format(member).tables(member, encoding, rows)
        return
    with unpacking(), zipfile.ZipFile(file.open()) as archive:
        if not any(map(_is_table, archive.namelist())):
            return
    for path, member in sorted(_unzip(file).items()):
        if not _is_table(path):
            continue
        name = posixpath.join(posixpath.dirname(path), member.name)
        try:
            for table in _inner_format(member).tables(member, encoding, rows):
                yield replace(table, member=name)
        except LimitError:
            raise
        except PQDError as error:
            yield Table([], notes=[str(error)], member=name)


def _is_table(name: str) -> bool:
    return suffix_of(name) in SUFFIXES and may_hold_tables(name)


def _open_member(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    return _inner_format(file).open(file, fs, encoding)


def _inner_format(member: File) -> Format:
    inner = format_of(member)
    if inner is ARCHIVE:
        raise PQDError("an archive within an archive is not read; unpack the outer one")
    return inner


def _beside(members: _Members, folder: str, name: str) -> File | None:
    return members.get(posixpath.join(folder, name.casefold()))


def _unzip(file: File) -> _Members:
    store = Scratch()
    members = {}
    with unpacking(), zipfile.ZipFile(file.open()) as archive:
        listed = members_of(archive)
        Allowance(file.size, MAX_UNPACKED_BYTES).spend(sum(member.file_size for member in listed))
        for member in listed:
            path = posixpath.normpath(member.filename.replace("\\", "/"))
            start = store.size
            if member.is_dir() or not all(map(is_visible, path.split("/"))):
                continue
            with archive.open(member) as stream:
                while piece := stream.read(PIECE_BYTES):
                    store.write(piece)
            if path.casefold() in members:
                raise PQDError(f"the archive holds {path} twice; unpack it")
            members[path.casefold()] = File(posixpath.basename(path), store, store.size - start, start)
    return members
