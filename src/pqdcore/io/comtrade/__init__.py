"""COMTRADE (IEEE C37.111): every revision and data encoding, as a .cfg and .dat pair or one .cff."""

from pqdcore.io.comtrade.reader import open_file
from pqdcore.io.comtrade.writer import write

__all__ = ["open_file", "write"]
