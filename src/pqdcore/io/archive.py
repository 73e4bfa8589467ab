"""Zip and gzip: unpack within a limit, and read what is inside."""

from __future__ import annotations

import posixpath
import zipfile
from dataclasses import replace
from functools import partial

from pqdcore.errors import PQDError
from pqdcore.io.disk import File, Scratch
from pqdcore.io.folders import is_note, is_visible
from pqdcore.io.formats import ARCHIVE, SUFFIXES, format_of, one_per_record, suffix_of
from pqdcore.io.limits import MAX_MEMBERS, MAX_UNPACKED_BYTES
from pqdcore.io.packed import PIECE_BYTES, Allowance, gunzip, unpacking
from pqdcore.recording import Recording

Members = dict[str, File]
"""By their paths in the archive, in lower case."""


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """The recordings of every member. One that is refused becomes a note, unless all are."""
    if file.read(0, 2) != b"PK":
        return _open_member(gunzip(file), fs, encoding)
    members = _unzip(file)
    recordings, faults = [], []
    names = [name for name in members if suffix_of(name) in SUFFIXES]
    for name in one_per_record(sorted(names), members.__contains__):
        member = replace(members[name], beside=partial(_beside, members, posixpath.dirname(name)))
        try:
            found = [] if is_note(member) else _open_member(member, fs, encoding)
        except PQDError as error:
            faults.append(f"{member.name} in the archive was not read: {error}")
        else:
            recordings += [(member.name, recording) for recording in found]
    if not recordings:
        raise PQDError(
            faults[0] if faults else f"the archive holds no file that ends in {', '.join(SUFFIXES)}"
        )
    faults[3:] = [f"{len(faults) - 3:,} more in the archive were not read"] * (len(faults) > 3)
    return [
        replace(one, notes=(*[f"from {name}"] * (len(recordings) > 1), *one.notes, *faults))
        for name, one in recordings
    ]


def _open_member(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    if (inner := format_of(file)) is ARCHIVE:
        raise PQDError("an archive within an archive is not read; unpack the outer one")
    return inner.open(file, fs, encoding)


def _beside(members: Members, folder: str, name: str) -> File | None:
    return members.get(posixpath.join(folder, name.casefold()))


def _unzip(file: File) -> Members:
    store, members = Scratch(), {}
    with unpacking(), zipfile.ZipFile(file.open()) as archive:
        if len(listed := archive.infolist()) > MAX_MEMBERS:
            raise PQDError(f"the archive holds {len(listed):,} files, above {MAX_MEMBERS:,}; unpack it")
        if any(member.flag_bits & 1 for member in listed):
            raise PQDError("the archive has a password; unpack it")
        # zipfile unpacks the other methods without a bound on memory.
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in listed):
            raise PQDError("the archive is not packed by the usual method, deflate; unpack it")
        Allowance(file.size, MAX_UNPACKED_BYTES).spend(sum(member.file_size for member in listed))
        for member in listed:
            path, start = posixpath.normpath(member.filename.replace("\\", "/")), store.size
            if member.is_dir() or not all(map(is_visible, path.split("/"))):
                continue
            with archive.open(member) as stream:
                while piece := stream.read(PIECE_BYTES):
                    store.write(piece)
            if path.casefold() in members:
                raise PQDError(f"the archive holds {path} twice; unpack it")
            members[path.casefold()] = File(posixpath.basename(path), store, store.size - start, start)
    return members
