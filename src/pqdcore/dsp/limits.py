"""What the engine can work with."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore.errors import PQDError
from pqdcore.recording import require_positive

MIN_CYCLES = 2.5  # in a record, for RMS events
MIN_SAMPLES_PER_CYCLE = 4
MAX_SAMPLES_PER_CYCLE = 2_000_000
MAX_PER_UNIT = 1e6


def check_rate(fs: float, frequency: float) -> None:
    per_cycle = require_positive("the sample rate", fs) / require_positive("the frequency", frequency)
    if not 0.95 * MIN_SAMPLES_PER_CYCLE <= per_cycle <= MAX_SAMPLES_PER_CYCLE:
        raise PQDError(
            f"{fs:g} samples a second are {per_cycle:.3g} a cycle at {frequency:g} Hz; a waveform needs "
            f"{MIN_SAMPLES_PER_CYCLE} to {MAX_SAMPLES_PER_CYCLE:,}. Check the sample rate"
        )


def per_channel(nominal: ArrayLike, channels: int) -> NDArray[np.float64]:
    """Each channel's nominal RMS, from one value for all or one for each."""
    values = [require_positive("the nominal voltage", value) for value in np.ravel(nominal).tolist()]
    if len(values) not in (1, channels):
        raise PQDError(
            f"got {len(values)} nominal voltages for {channels} channels; give one, or one for each"
        )
    return np.array(np.broadcast_to(values, channels))
