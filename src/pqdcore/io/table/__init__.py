"""CSV, TSV and text, as recorders, oscilloscopes, simulators and spreadsheets save them."""

from pqdcore.io.table.reader import open_file

__all__ = ["open_file"]
