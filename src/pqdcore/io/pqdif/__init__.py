"""PQDIF (IEEE 1159.3): each waveform observation is a recording."""

from pqdcore.io.pqdif.reader import open_file

__all__ = ["open_file"]
