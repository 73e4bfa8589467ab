"""The error that bad input raises, and the result that stands for it among many files."""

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
