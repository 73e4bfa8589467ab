"""Give each layout what the file's other arrays say of it, and make it a `Recording`."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pqdcore.errors import PQDError
from pqdcore.io.arrays.columns import Column, recording_of
from pqdcore.io.arrays.layout import lay_out
from pqdcore.io.arrays.roles import FREQUENCY, NOMINAL, PERIOD, RATE, UNITS, Roles
from pqdcore.io.disk import StoredArray
from pqdcore.io.text import decode
from pqdcore.recording import Recording


def recordings_from(
    arrays: Mapping[str, StoredArray], fs: float | None, encoding: str | None, absent: int = 0
) -> list[Recording]:
    """The recordings among a file's named arrays, which were cut short by `absent` samples."""
    roles = Roles({name: _as_text(array, encoding, name) for name, array in arrays.items()})
    layouts, unused = lay_out(roles)
    period = roles.scalar(PERIOD)
    rate = roles.scalar(RATE) or (float(f"{1 / period:.12g}") if period else None)
    frequency, nominal = roles.scalar(FREQUENCY), roles.scalar(NOMINAL)
    length = len(layouts[0].channels[0].values)
    times = [
        Column(name, vector, "".join(roles.attribute(name, UNITS)) or ("s" if name == "t" else ""))
        for name, vector in roles.times().items()
        if len(vector) == length
    ]
    spans = [np.ptp(one.seconds().read(slice(0, None, length - 1))) for one in times if one.is_time]
    if spans and max(spans) > 1.001 * min(spans):
        raise PQDError(
            f"the time vectors {', '.join(one.name for one in times[:8])} disagree; "
            "save each with its own samples in a file of its own"
        )
    shared = [f"arrays of another shape were left out: {', '.join(unused[:8])}"] if unused else []
    recordings = []
    for channels, label in layouts:
        one = recording_of(channels + times, rate, fs, absent)
        details = tuple(replace(channel, nominal=nominal) for channel in one.details)
        notes = (f"labelled {label}", *shared) if label else shared
        recordings.append(replace(one, details=details, frequency=frequency, notes=(*notes, *one.notes)))
    return recordings


def _as_text(array: StoredArray, encoding: str | None, name: str) -> StoredArray:
    if array.dtype.kind != "S" or len(array.shape) != 1:
        return array
    return np.array(decode(b"\n".join(np.asarray(array).tolist()), encoding, name).split("\n"))
