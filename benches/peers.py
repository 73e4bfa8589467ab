"""What several benchmarks compare with."""

import warnings

import numpy as np
import pywt


def wavelet_features(windows, mode="periodization"):
    """Batched PyWavelets, and vectorised NumPy statistics."""
    from reference.wavelet import statistics  # Only pytest has the tests on its path.

    with warnings.catch_warnings(action="ignore"):  # that eight levels are many
        bands = pywt.wavedec(windows, "db4", mode, level=8)[::-1]
    return np.stack([column for band in bands for column in statistics(band, noise=0)], axis=-1)


def noisy_sines(count):
    rng = np.random.default_rng(0)
    phase = 2 * np.pi * (np.arange(1280) / 128 + rng.random((count, 1)))
    return np.sin(phase) + rng.normal(0, 0.01, phase.shape)


def pqopen_rms(volts, fs):
    """Urms(1/2) of each phase, from blocks of one second. It neither finds events nor classifies."""
    from daqopen.channelbuffer import AcqBuffer
    from pqopen.powersystem import PowerSystem

    buffers = [AcqBuffer(size=10 * fs) for _ in volts]
    system = PowerSystem(zcd_channel=buffers[0], input_samplerate=fs)
    for buffer in buffers:
        system.add_phase(u_channel=buffer)
    traces = []
    for start in range(0, volts.shape[1], fs):
        for buffer, phase in zip(buffers, volts, strict=True):
            buffer.put_data(phase[start : start + fs])
        system.process()
        outputs = (system.output_channels[f"U{phase}_1p_hp_rms"] for phase in (1, 2, 3))
        traces += [output.read_data_by_acq_sidx(start, start + fs)[0] for output in outputs]
    return np.concatenate(traces)


class PQOpen:
    """pqopen-lib with harmonics, power and, if asked, flicker."""

    def __init__(self, fs, frequency, nominal, *, currents=False, flicker=True):
        from daqopen.channelbuffer import AcqBuffer
        from pqopen.powersystem import PowerSystem

        self.fs = round(fs)
        self.buffers = [AcqBuffer(size=10 * self.fs) for _ in range(6 if currents else 3)]
        self.clock = AcqBuffer(size=10 * self.fs, dtype=np.int64)
        self.system = PowerSystem(self.buffers[0], fs, nominal_frequency=frequency, nper=round(frequency / 5))
        for phase in range(3):
            self.system.add_phase(*self.buffers[phase::3])
        # It resamples an interval down to a power of two, and fails if asked for orders beyond that.
        bins = 2 ** int(np.log2(fs / 5)) // 2 + 1
        self.system.enable_harmonic_calculation(min(50, bins // self.system.nper - 1))
        self.system.enable_nper_abs_time_sync(self.clock)
        if flicker:
            self.system.enable_fluctuation_calculation(nominal)

    @staticmethod
    def blocks(samples, fs, lead=0):
        """A second at a time, with each sample's microseconds. They begin `lead` seconds before a tick."""
        for start in range(0, samples.shape[1], round(fs)):
            block = samples[:, start : start + round(fs)]
            since = np.rint(1e6 * ((start + np.arange(block.shape[1])) / fs - lead)).astype(np.int64)
            yield block, 1_800_000_000_000_000 + since

    def feed(self, blocks):
        for block, microseconds in blocks:
            for buffer, row in zip(self.buffers, block, strict=True):
                buffer.put_data(row)
            self.clock.put_data(microseconds)
            self.system.process()
        return self

    def read(self, name, start=0, stop=None):
        """The values of an output channel that end between two times. It keeps the last 5,000."""
        channel = self.system.output_channels[name]
        end = round(stop * self.fs) if stop else self.clock.sample_count
        return np.array(channel.read_data_by_acq_sidx(round(start * self.fs), end)[0])

    def phases(self, pattern, start=0):
        """(values, 3, ...), of a name with {} for the number of the phase."""
        return np.stack([self.read(pattern.format(phase), start) for phase in (1, 2, 3)], axis=1)
