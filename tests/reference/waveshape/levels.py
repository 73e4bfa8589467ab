"""How the RMS, the fundamental and the distortion vary from cycle to cycle."""

import numpy as np

from reference.waveshape.scales import ANGLE, CYCLE, HALF, frames, log, margin


def _rms_and_fundamental(y, width):
    rms = np.sqrt(2 * frames(y**2, width).mean(axis=1))
    return rms, 2 * abs(frames(y * np.exp(1j * ANGLE), width).mean(axis=1))


def _live_part(y):
    rms, amplitude = _rms_and_fundamental(y, HALF)
    rest = np.sqrt(np.maximum(rms**2 - amplitude**2, 0))
    live = np.clip(10 * amplitude / (amplitude.max() + 0.01) - 8, 0, 1)
    least, weight = min((rest + 1 - live).min(), 1), live / (rest + 0.02)
    return [log(least, 0.02), log(weight @ rest / (weight.sum() + 1e-6), 0.02), margin(least, 0.07, 0.03)]


def _foreign(y, rms, purity):
    phasor = frames(y * np.exp(1j * ANGLE), CYCLE).mean(axis=1)
    alike = abs(np.angle(phasor[4:] * phasor[:-4].conj())) < np.arctan(0.3)
    mains = rms.min() < 2.5 and (alike & (np.minimum(purity[4:], purity[:-4]) >= 0.7)).any()
    return float(rms.min() > max(0.11, 0.625 * rms.max()) and not mains)


def describe(y):
    """The columns, the fundamental of each cycle, and the DC offset."""
    rms, fundamental = _rms_and_fundamental(y, CYCLE)
    mean = frames(y, CYCLE).mean(axis=1)
    purity = fundamental / (rms + 0.01)
    distortion = np.sqrt(np.maximum(rms**2 - fundamental**2 - 2 * mean**2, 0)) / np.maximum(fundamental, 0.2)
    foreign = _foreign(y, rms, purity)
    rms, amplitude, purity, distortion, mean = np.sort([rms, fundamental, purity, distortion, mean])
    columns = [
        foreign,
        np.minimum(rms[::9], 3),
        margin(rms[[0, 0, 36, 36, 9]], [0.1, 0.9, 1.1, 0.12, 2.4], [0.05, 0.04, 0.04, 0.05, 0.3]),
        log(amplitude[0], 0.03),
        margin(amplitude[[0, 0, 36]], [0.1, 0.9, 1.1], [0.015, 0.04, 0.04]),
        log(amplitude[[36, 27]] - amplitude[[0, 9]], 0.01),
        purity[18],
        margin(purity[34], 0.8, 0.1),
        log(distortion[[4, 18, 26, 36]], 0.02),
        log(abs(mean[18]), 0.03),
        log(np.ptp(mean), 0.02),
        *_live_part(y - mean[18]),
    ]
    return columns, fundamental, mean[18]
