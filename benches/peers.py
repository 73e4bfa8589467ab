"""What several benchmarks compare with."""

import warnings

import numpy as np
import pywt

from reference.wavelet import statistics


def wavelet_features(windows, mode="periodization"):
    """Batched PyWavelets, and vectorised NumPy statistics."""
    with warnings.catch_warnings(action="ignore"):  # that eight levels are many
        bands = pywt.wavedec(windows, "db4", mode, level=8)[::-1]
    return np.stack([column for band in bands for column in statistics(band, noise=0)], axis=-1)


def noisy_sines(count):
    rng = np.random.default_rng(0)
    phase = 2 * np.pi * (np.arange(1280) / 128 + rng.random((count, 1)))
    return np.sin(phase) + rng.normal(0, 0.01, phase.shape)


class PQOpen:
    """pqopen-lib with harmonics, power and, if asked, flicker. It is fed a second at a time."""

    def __init__(self, fs, frequency, nominal, *, currents=False, flicker=True, lead=0):
        from daqopen.channelbuffer import AcqBuffer
        from pqopen.powersystem import PowerSystem

        self.fs, self.lead = round(fs), lead
        self.buffers = [AcqBuffer(size=10 * self.fs) for _ in range(6 if currents else 3)]
        self.clock = AcqBuffer(size=10 * self.fs, dtype=np.int64)
        self.system = PowerSystem(self.buffers[0], fs, nominal_frequency=frequency, nper=round(frequency / 5))
        for phase in range(3):
            self.system.add_phase(*self.buffers[phase::3])
        self.system.enable_harmonic_calculation(50)
        self.system.enable_nper_abs_time_sync(self.clock)
        if flicker:
            self.system.enable_fluctuation_calculation(nominal)

    def run(self, samples, names, since=0):
        """The values of the named output channels, from `since` seconds on."""
        found = {name: [] for name in names}
        for start in range(0, samples.shape[1], self.fs):
            block = samples[:, start : start + self.fs]
            for buffer, row in zip(self.buffers, block, strict=True):
                buffer.put_data(row)
            seconds = 1_800_000_000 - self.lead + (start + np.arange(block.shape[1])) / self.fs
            self.clock.put_data(np.rint(1e6 * seconds).astype(np.int64))
            self.system.process()
            for name, values in found.items():
                own, places = self.system.output_channels[name].read_data_by_acq_sidx(
                    start - self.fs, start + self.fs
                )
                values += zip(places.tolist(), np.array(own), strict=True)
        return {
            name: np.array(
                [value for place, value in dict(values).items() if place > (since + 0.25) * self.fs]
            )
            for name, values in found.items()
        }
