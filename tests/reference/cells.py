"""Lines of whole numbers between commas."""

import re

import numpy as np


def parse(text, width):
    """None unless every line has `width` such cells."""
    cell = r" *(?:-?[0-9]{1,15})? *"
    if not re.fullmatch(rf"(?:{cell}(?:,{cell}){{{width - 1}}}\n)*", text):
        return None
    rows = [[float(cell.strip() or "nan") for cell in line.split(",")] for line in text.splitlines()]
    return np.reshape(rows, (-1, width))
