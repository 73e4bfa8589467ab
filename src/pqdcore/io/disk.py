"""An array that stays on disk until a part of it is asked for."""

from __future__ import annotations

import math
import mmap
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pqdcore.errors import PQDError


@dataclass(frozen=True)
class DiskArray:
    """Indexed like an ndarray, on its first axis or by field. `np.asarray` fetches the values."""

    path: Path
    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @classmethod
    def contiguous(cls, path: Path, offset: int, dtype: np.dtype[Any], shape: tuple[int, ...]) -> DiskArray:
        strides = tuple(dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        return cls(path.absolute(), offset, dtype, shape, strides)

    def __len__(self) -> int:
        return self.shape[0]

    def transpose(self, *axes: int) -> DiskArray:
        shape, strides = (tuple(sizes[axis] for axis in axes) for sizes in (self.shape, self.strides))
        return replace(self, shape=shape, strides=strides)

    def __getitem__(self, key: int | slice | str) -> DiskArray:
        if isinstance(key, str):
            assert self.dtype.fields is not None
            field, place = self.dtype.fields[key][:2]
            inner = DiskArray.contiguous(self.path, self.offset + place, field.base, field.shape)
            return replace(inner, shape=self.shape + inner.shape, strides=self.strides + inner.strides)
        chosen, stride = range(len(self))[key], self.strides[0]
        shape, strides = self.shape[1:], self.strides[1:]
        if isinstance(chosen, int):
            return replace(self, offset=self.offset + chosen * stride, shape=shape, strides=strides)
        shape, strides = (len(chosen), *shape), (stride * chosen.step, *strides)
        return replace(self, offset=self.offset + chosen.start * stride, shape=shape, strides=strides)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if 0 in self.shape or not self.dtype.itemsize:
            return np.empty(self.shape, dtype or self.dtype)
        base = self.offset - self.offset % mmap.ALLOCATIONGRANULARITY
        last = sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        span = self.offset - base + last + self.dtype.itemsize
        try:
            with self.path.open("rb") as file:
                # Mapped for this call alone, so that what was read does not stay resident.
                mapped = mmap.mmap(file.fileno(), span, access=mmap.ACCESS_READ, offset=base)
        except (OSError, ValueError) as error:
            raise PQDError(f"{self.path} changed while it was being read; open it again") from error
        return np.array(np.ndarray(self.shape, self.dtype, mapped, self.offset - base, self.strides), dtype)


Array: TypeAlias = NDArray[Any] | DiskArray
