"""The outside data that the accuracy studies measure against, and how they print results."""

import importlib.util
import os
import sys
from functools import cache
from pathlib import Path

import numpy as np


def data_folder():
    if "PQDCORE_DATA" not in os.environ:
        sys.exit("Set PQDCORE_DATA to the folder of public recordings; see docs/accuracy.md.")
    return Path(os.environ["PQDCORE_DATA"])


@cache
def textbook():
    """An implementation of the textbook equations that is independent of pqdcore.synth."""
    spec = importlib.util.spec_from_file_location("textbook", data_folder().parent / "textbook.py")
    module = importlib.util.module_from_spec(spec)
    sys.dont_write_bytecode = True
    spec.loader.exec_module(module)
    return module


def print_confusion(truth, predicted):
    """Rows are the truth. Columns are what was predicted, numbered like the rows."""
    names = list(dict.fromkeys([*np.unique(truth), *np.unique(predicted)]))
    width = max(map(len, names)) + 4
    print(" " * width + "".join(f"{number:5}" for number in range(1, len(names) + 1)))
    for number, name in enumerate(names, 1):
        counts = [np.sum(predicted[truth == name] == other) for other in names] if name in truth else []
        print(f"{number:2} {name}".ljust(width) + "".join(f"{count or '.':>5}" for count in counts))
