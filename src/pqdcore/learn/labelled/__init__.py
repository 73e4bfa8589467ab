"""Labelled windows in an .npz file, a MAT-file, a table, or a folder with one table a class."""

import os
from pathlib import Path
from typing import Any

from pqdcore.errors import PQDError
from pqdcore.learn.labelled.mat import read_mat
from pqdcore.learn.labelled.npz import read_npz
from pqdcore.learn.labelled.table import class_tables, is_table, read_class_tables, read_table

__all__ = ["class_tables", "read_labelled"]


def read_labelled(
    path: str | os.PathLike[str], label_name: str | None = None, *, labelled: bool = True
) -> dict[str, Any]:
    """Read windows, and what their file says of them.

    Parameters
    ----------
    path
        An .npz or .mat file, a table with a row a window, or a folder with one such table a class.
    label_name
        The column or variable of labels, if its name is not a usual one. A column may go by its number.
    labelled
        False if the caller has the labels, so that a table or a MAT-file needs none.

    Returns
    -------
    dict
        "windows" and "labels", and any of "groups", "channels", and "fs" and "frequency" in hertz.
    """
    file = Path(path)
    if file.is_dir():
        if label_name is not None or not labelled:
            raise PQDError("the names of a folder's tables are its labels; leave the labels out")
        return read_class_tables(class_tables(file))
    if is_table(file):
        return read_table(file, label_name, labelled)
    return (
        read_mat(file, label_name, labelled) if file.suffix.lower() == ".mat" else read_npz(path, label_name)
    )
