"""Where a pickled stream is checked. Every version's pickles name this module, so it must not move."""

from typing import Any, NoReturn

import pqdcore
from pqdcore.errors import PQDError


def restored(version: str, kind: type) -> Any:
    """An empty stream. Pickle calls this before it loads the state, whose layout each version may change."""
    if version != pqdcore.__version__:
        _refuse(version)
    return object.__new__(kind)


def __getattr__(name: str) -> NoReturn:
    # The pickles of the first two versions hold no version, and ask this module for the class.
    if name == "Stream":
        _refuse("0.1.0 or 0.2.0")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def _refuse(version: str) -> NoReturn:
    raise PQDError(
        f"the stream was pickled by pqdcore {version}, and this is {pqdcore.__version__}; "
        "flush it with the version that pickled it, and make a new pqdcore.Stream"
    )
