"""The errors that bad input raises."""


class PQDError(ValueError):
    """Input that pqdcore cannot use. The message names the cause and the remedy.

    It is a ValueError because that is what NumPy and scikit-learn callers already catch.
    """
