"""The waveshape features in NumPy: one window at a time, in float64. The files follow _kernels/shape/."""

import numpy as np

from reference.waveshape import bursts, envelope, levels, lock, periodic, remainder, residual
from reference.waveshape.scales import log


def features(windows):
    return np.array([_describe(window) for window in np.clip(np.asarray(windows, float), -16, 16)])


def _describe(window):
    y = lock.stretch(window, lock.frequency_error(window))
    level_columns, amplitude, offset = levels.describe(y)
    cycle = periodic.fold(y - offset, amplitude)
    along, across, rest = residual.split(y - offset, cycle)
    spectrogram = bursts.Spectrogram(rest)
    envelope_columns, fit = envelope.describe(np.hypot(along, across), spectrogram.noise)
    calm = bursts.calmness(along, across, fit.swing, spectrogram)
    return np.hstack(
        [
            *level_columns,
            *periodic.describe_harmonics(cycle),
            *periodic.describe_pulses(cycle, spectrogram.noise),
            *envelope_columns,
            log(abs(across).max(), 0.02),
            *bursts.describe(rest, spectrogram, calm),
            *remainder.describe(rest, spectrogram, calm, cycle, fit),
        ]
    )
