"""Arrays that a library decodes, copied to temporary space."""

from collections.abc import Iterable
from typing import Any

from numpy.typing import NDArray

from pqdcore.io.disk import DiskArray, File, Scratch
from pqdcore.io.limits import MAX_UNPACKED_BYTES
from pqdcore.io.packed import Allowance


class Spool:
    """One store and one allowance for all of a file's arrays, however many they are."""

    def __init__(self, file: File) -> None:
        self._store, self.allowance = Scratch(), Allowance(file.size, MAX_UNPACKED_BYTES)

    def add(self, blocks: Iterable[NDArray[Any]]) -> DiskArray:
        """The blocks, of which there must be one at least, joined on their first axis."""
        start, rows = self._store.size, 0
        for block in blocks:
            self.allowance.spend(block.nbytes)
            self._store.write(block.tobytes())
            rows += len(block)
        file = File("", self._store, self._store.size - start, start)
        return DiskArray.contiguous(file, 0, block.dtype, (rows, *block.shape[1:]))
