"""Lines of text to cells and numbers, by regular expressions."""

import re

import numpy as np


def number(cell, mark):
    """None unless it is a plain number, with a power of ten that the kernel holds."""
    match = re.fullmatch(rf"[+-]?(?=[{mark}]?[0-9])[0-9]*(?:[{mark}]([0-9]*))?(?:[deDE]([+-]?[0-9]+))?", cell)
    if not match or abs(int(match[2] or 0) - len(match[1] or "")) > 64:
        return None
    return float(re.sub("[dD]", "e", cell.replace(mark, ".")))


def cells_of(line, separator, width):
    """So many cells, without their padding and quotes, and the rest of the line."""
    padding, ends = (" " if separator == "\t" else " \t"), (" \t" if separator == " " else separator)
    cells = []
    for column in range(width):
        line = line[bool(column) :].lstrip(padding)
        written = re.match(rf'(?:"[^"]*"?)*[^{ends}]*', line)[0]
        cells.append(re.sub(r'^"(.*)"$', r"\1", written.rstrip(padding)))
        line = line[len(written) :]
    return cells, line


def parse(text, separator, columns):
    """The numbers, the other cells by their places, the texts, and the rest of each line."""
    numbers, unread, texts, rests = [], {}, [], []
    for line in text.split("\n")[:-1]:
        cells, rest = cells_of(line, separator, len(columns))
        rests.append(rest)
        for cell, mark in zip(cells, columns, strict=True):
            if mark == "\1":
                texts.append(cell)
            elif mark != "\0":
                value = number(cell, mark)
                if value is None and cell:
                    unread[len(numbers)] = cell
                numbers.append(np.nan if value is None else value)
    return numbers, unread, texts, rests
