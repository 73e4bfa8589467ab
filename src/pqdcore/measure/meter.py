"""The meter: frequency, Urms(1/2), phasors, peaks and distortion, each computed once."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore import _kernels
from pqdcore._utils.checks import require_plausible
from pqdcore.circuit import Circuit
from pqdcore.dsp.fundamental import probe_taps

Floats = NDArray[np.float64]

# Across a longer gap, the harmonics that a bridge leaves out could pass for a spike.
MAX_BRIDGE_CYCLES = 1 / 32
MIN_BRIDGED_SAMPLES_PER_CYCLE = 7  # With fewer, even one missing sample is too long an arc.
# A cycle that stays this near its reference has not changed. Two such cycles differ by less than the smallest
# transient, notch or flicker that is reported.
CHANGE_PU = 0.015
LAG_CYCLES = 4.5  # All the cycles of a sample are measured this long after it arrives.

# These are the columns of `Cycles.table`.
START, PERIOD, RMS, HALF, REAL, IMAG, PEAK, DISTORTION, OFFSET, CHANGE, ALIGNED, CLIPPED = range(12)


@dataclass(frozen=True, eq=False)
class Cycles:
    """One cycle of each channel, from a zero crossing of its own, renewed every half cycle.

    Each property is (half cycles, channels), with the voltages first. They are per unit, and the currents are
    in their own unit. Where samples are missing, a cycle is not `valid` and its values are NaN.
    """

    table: Floats
    fs: float

    @property
    def time(self) -> Floats:
        """The middle of each cycle, in seconds from the first sample."""
        return (self.table[..., START] + self.table[..., PERIOD] / 2) / self.fs

    @property
    def frequency(self) -> Floats:
        return self.fs / self.table[..., PERIOD]

    @property
    def rms(self) -> Floats:
        return self.table[..., RMS]

    @property
    def half_rms(self) -> Floats:
        """The RMS of the cycle's first half."""
        return self.table[..., HALF]

    @property
    def phasor(self) -> NDArray[np.complex128]:
        """The fundamental, as an RMS value, against a clock that follows the frequency."""
        return self.table[..., REAL] + 1j * self.table[..., IMAG]

    @property
    def peak(self) -> Floats:
        """The largest sample, over the square root of 2: a sine's peak equals its RMS."""
        return self.table[..., PEAK]

    @property
    def distortion(self) -> Floats:
        """The RMS of what is neither fundamental nor DC. Over the fundamental, it bounds the THD."""
        return self.table[..., DISTORTION]

    @property
    def clipped(self) -> NDArray[np.bool_]:
        """Where the recorder's range cut off a crest, so that the RMS and the peak are lower bounds."""
        return self.table[..., CLIPPED] > 0

    @property
    def valid(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.rms)


class Meter:
    """Measures an unbroken run of a circuit's samples.

    A sample that is NaN, or that the recorder has frozen, is missing on its own channel.
    Places are in samples from the start of the stream. The run begins at `first`.
    """

    def __init__(self, circuit: Circuit, fs: float, frequency: float, first: int = 0) -> None:
        period = fs / frequency
        bridge = int(MAX_BRIDGE_CYCLES * period)
        if period > MIN_BRIDGED_SAMPLES_PER_CYCLE:
            bridge = max(bridge, 1)
        scales = [
            (1 / (math.sqrt(2) * (one.nominal or 1)), one.offset, one.skew * fs) for one in circuit.signals
        ]
        # A current that has no voltage of its own takes the cycles of the first.
        leaders = [place or 0 for place in circuit.own_voltages]
        self.fs = fs
        self.first = first
        self.closed = False
        self._kernel = _kernels.meter.Meter(
            np.array(scales),
            leaders,
            period,
            probe_taps(round(period)),
            first,
            bridge,
            CHANGE_PU,
        )

    @property
    def samples(self) -> Floats:
        """The samples that are kept, as recorded, from the place `origin` up to `length`."""
        return self._kernel.samples

    @property
    def origin(self) -> int:
        return self._kernel.origin

    @property
    def length(self) -> int:
        return self._kernel.length

    @property
    def settled(self) -> int:
        """No sample before this place can yet be bridged, or found to be frozen."""
        return self._kernel.settled

    @property
    def gaps(self) -> list[tuple[int, int, int]]:
        """The start, the stop and the channel of each gap that has ended."""
        return self._kernel.gaps

    @property
    def clipped(self) -> set[int]:
        """The voltages that have had a clipped cycle."""
        return self._kernel.clipped

    def append(self, samples: Floats) -> None:
        require_plausible(self._kernel.append(samples))

    def close(self) -> None:
        self.closed = True
        self._kernel.close()

    def measure(self) -> Cycles:
        """The cycles that are complete since the last call. The last of a closed run are not valid."""
        return Cycles(self._kernel.measure(), self.fs)

    def forget(self, place: float) -> None:
        self._kernel.forget(place)

    # A stream may be unpickled on another CPU, so the kernel's build is not saved with its state.
    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kernel": self._kernel.__getstate__()}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved, _kernel=_kernels.meter.Meter.__new__(_kernels.meter.Meter))
        self._kernel.__setstate__(saved["_kernel"])
