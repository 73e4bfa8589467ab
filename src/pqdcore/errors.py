"""The error that bad input raises, and the result that stands for it among many files."""

from collections.abc import Sequence
from dataclasses import dataclass


class PQDError(ValueError):
    """Input that pqdcore cannot use. The message names the cause and the remedy.

    It is a ValueError because that is what NumPy and scikit-learn callers already catch.
    """


@dataclass(frozen=True)
class Refusal:
    """A file, or one recording in it, that could not be analysed.

    Attributes
    ----------
    source
        The file or recording.
    reason
        The cause and the remedy, in words.
    """

    source: str
    reason: str


def some(names: Sequence[str], most: int) -> str:
    """A list for a message. It names the first `most`, and counts the rest."""
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most:,} more" if len(names) > most else listed
