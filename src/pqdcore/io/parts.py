"""A file of several parts, such as sheets or groups, that are read each on its own."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from pqdcore.errors import PQDError
from pqdcore.io.disk import ChangedError
from pqdcore.io.packed import LimitError
from pqdcore.recording import Recording

_MAX_FAULTS = 3  # notes


def gather(parts: Iterable[tuple[str, Callable[[], list[Recording]]]], if_none: str) -> list[Recording]:
    """The recordings of every named part. One that is refused becomes a note, unless all are."""
    found, faults = [], []
    for name, read in parts:
        try:
            found += [(name, one) for one in read()]
        except (LimitError, ChangedError):
            raise
        except PQDError as error:
            faults.append(f"{name} was not read: {error}")
    if not found:
        raise PQDError(faults[0] if faults else if_none)
    if len(faults) > _MAX_FAULTS:
        faults[_MAX_FAULTS:] = [f"{len(faults) - _MAX_FAULTS:,} more were not read"]
    if len(found) > 1:
        found = [(name, replace(one, notes=(f"from {name}", *one.notes))) for name, one in found]
    return [replace(one, notes=(*one.notes, *faults)) for _, one in found]
