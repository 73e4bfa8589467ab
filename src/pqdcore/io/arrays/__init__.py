"""What NPY, MAT and HDF5 files share: the conventions by which named arrays become recordings."""

from pqdcore.io.arrays.assemble import recordings_from

__all__ = ["recordings_from"]
