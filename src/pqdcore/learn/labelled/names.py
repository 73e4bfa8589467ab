"""What a column or a variable of labelled data holds, by its name."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pqdcore.errors import PQDError
from pqdcore.io.arrays.roles import FREQUENCY, RATE

_ROLES = {
    "labels": re.compile(r"(class)?labels?|class(es|name|id)?|targets?|category|type|disturbance|y"),
    "groups": re.compile(r"groups?|source|recording"),
    "windows": re.compile(r"windows?|records|signals?|waveforms?|data|x"),
    "channels": re.compile(r"channels"),
    "fs": RATE,
    "frequency": FREQUENCY,
}


def plain(name: str) -> str:
    """The letters and digits of a name, in lower case."""
    return re.sub(r"[\W_]", "", name.lower())


def role_of(name: str, label_name: str | None) -> str | None:
    """The key that `read_labelled` gives to what has this name. A `label_name` replaces the usual ones."""
    if label_name is not None and plain(name) == plain(label_name):
        return "labels"
    role = next((role for role, pattern in _ROLES.items() if pattern.fullmatch(plain(name))), None)
    return None if role == "labels" and label_name is not None else role


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's path in any refusal."""
    try:
        yield
    except OSError as error:
        raise PQDError(f"cannot read {path}: {error.strerror or error}; check the path") from error
    except PQDError as error:
        raise PQDError(f"{path}: {error}") from error
