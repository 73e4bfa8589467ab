"""The meter, in NumPy, for a whole run with no gap brief enough to be bridged."""

from dataclasses import dataclass, field

import numpy as np

from pqdcore.dsp.fundamental import probe_taps

OPENING, MEMORY = 9, 15


def wrapped(value, period):
    return value - period * np.rint(value / period)


def mean_between(values, start, stop):
    """Of the straight lines that join the values."""
    knots = np.r_[start, np.arange(np.floor(start) + 1, stop), stop]
    return np.trapezoid(np.interp(knots, np.arange(len(values)), values), knots) / (stop - start)


@dataclass
class Voltage:
    """What two successive probes say of one channel, and what has been learnt from them."""

    x: np.ndarray
    gain: float
    offset: float
    block: int
    shift: float = 0.0
    was_live: bool = False
    offsets: list = field(default_factory=list)

    def look(self, k):
        real, imag, _ = probe_taps(self.block)
        before, after = (self.x[n * self.block :][: 2 * self.block] @ (real + 1j * imag) for n in (k, k + 1))
        self.before, self.after = self.gain * abs(before), self.gain * abs(after)
        self.angle = np.angle(before) / (2 * np.pi)
        self.turn = 1 + np.angle(after * before.conjugate()) / (2 * np.pi)
        self.steady = abs(self.after - self.before) < 0.03 * self.after

    def learn_offset(self, k, turn):
        live = self.before > 0.05 or self.after > 0.05
        if live and not self.was_live:
            self.was_live, self.offsets = True, []
        if len(self.offsets) < MEMORY and (not self.was_live or (live and self.steady)):
            rest = self.x[k * self.block :]
            one, other = (mean_between(rest[n:], 0, self.block / turn) for n in (self.block // 2, self.block))
            if self.gain * abs(one - other) < 0.003:
                self.offsets.append(one)
                self.offset = np.median(self.offsets)

    def follow_crossings(self, clock, turn):
        if shown := self.before > 0.05 and abs(self.turn - turn) < 0.005:
            self.shift += wrapped(0.25 - self.angle + clock - self.shift, 0.5)
            self.shift = wrapped(self.shift, 0.5) if abs(self.shift) > 0.3 else self.shift
        return shown


def follow_frequency(voltages, turns, turn):
    trusted = [
        one
        for one in voltages
        if one.steady and one.after > 0.25 and abs(one.turn - 1) < 0.33
        if one.after > 0.85 or not turns or abs(one.turn - turn) < 0.03
    ]
    if trusted:
        turns.append(np.average([one.turn for one in trusted], weights=[one.after**2 for one in trusted]))
    return np.median(turns[-MEMORY:]) if turns else turn


def ticks(voltages, length, period):
    """The number, centre and period of each half cycle. The voltages learn on the way."""
    block, turns = round(period), []
    probed, turn = length // block - 2, block / period

    def looking(blocks):
        for k in blocks:
            for one in voltages:
                one.look(k)
            yield k

    opening, shown = range(min(probed, OPENING)), set()
    for _ in looking(opening):
        turn = follow_frequency(voltages, turns, turn)
    for k in looking(opening):
        for one in voltages:
            one.learn_offset(k, turn)
    for k in looking(opening[::-1]):
        shown |= {c for c, one in enumerate(voltages) if one.follow_crossings((k + 1) * turn, turn)}
    clock = -wrapped(voltages[min(shown)].shift, 0.5) if shown else 0
    for one in voltages:
        one.shift = wrapped(one.shift + clock, 0.5)
    row = int(np.ceil(2 * clock)) - 1
    for k in range(length // block + 3):
        for _ in looking([k] if k < probed else []):
            turn = follow_frequency(voltages, turns, turn) if k >= OPENING else turn
            for one in voltages:
                if k >= OPENING:
                    one.learn_offset(k, turn)
                one.follow_crossings(clock + turn, turn)
        while row < 2 * (clock + turn):
            yield row, block * (k + (row / 2 - clock) / turn), block / turn
            row += 1
        clock += turn


def samples_of(x, start, period):
    """The places that a cycle needs, or None if a sample is missing."""
    if start >= 0 and start + period - 1e-4 <= len(x) - 1:
        places = np.arange(int(start), int(np.ceil(start + period - 1e-4)) + 1)
        return None if np.isnan(x[places]).any() else places
    return None


def slid(x, start, period):
    """The nearest start from which a cycle lies within the samples around its middle."""
    middle, holes = np.floor(start + period / 2), np.r_[-1, np.flatnonzero(np.isnan(x)), len(x)]
    if not 0 <= middle < len(x) or middle in holes:
        return np.nan
    low, high = holes[holes < middle].max() + 1, holes[holes > middle].min() - 1
    return low if low > start else high - period


def cycle(x, start, period, crest):
    """RMS, first half's RMS, phasor, peak and distortion of x from `start`. It has a peak of 1 per unit."""
    stop, turned = start + period - 1e-4, x * np.exp(-2j * np.pi * (np.arange(len(x)) - crest) / period)
    square, half = (2 * mean_between(x * x, start, end) for end in (stop, (start + stop) / 2))
    phasor, dc = 2 * mean_between(turned, start, stop), mean_between(x, start, stop)
    rest = max(square - abs(phasor) ** 2 - 2 * dc**2, 0)
    return np.sqrt(square), np.sqrt(half), phasor.real, phasor.imag, abs(x).max(), np.sqrt(rest)


def is_clipped(wave):
    least = int(np.ceil(max(0.1 * len(wave), 3)))
    crests = [crest for crest in (wave.max(), wave.min()) if abs(crest) >= 0.5]
    return any(np.convolve(wave == crest, np.ones(least)).max() == least for crest in crests)


def thawed(x, scales, count, block):
    """With NaN for the samples that the recorder has frozen."""
    x, stride = x.copy(), max(1, block // 16)
    together, alone = max(int(0.125 * block), 3), max(int(0.6 * block), 3)
    reach = alone + stride
    for place in range(-(-(reach + 1 + block) // stride) * stride, x.shape[1], stride):
        held = np.cumprod(x[:, place - reach - 1 : place][:, ::-1] == x[:, [place]], axis=1).sum(axis=1)
        middles = [row[place - own - block : place - own].mean() for row, own in zip(x, held, strict=True)]
        off = scales[:, 0] * np.fmin(abs(x[:, place] - middles), abs(x[:, place] - scales[:, 1])) > 0.15
        suspect, volts = off & (held <= reach) & (np.arange(len(x)) < count), held[:count]
        shared = count > 1 and volts.min() >= together and np.ptp(volts) <= 1 and suspect.any()
        held[count:] = held[count:].clip(max=min(reach, volts.max()))
        for c in np.flatnonzero(suspect & (held >= alone) | shared & (held > 0)):
            rest = x[c, place - held[c] + 1 :]
            rest[np.cumprod(rest == rest[0]) > 0] = np.nan
    return x


def standing_offset(x, given, block, period):
    if len(x) < max(3 * block, 3 * (block // 2) + np.ceil(period) + 1):
        return given
    means = np.array([mean_between(x[step * (block // 2) :], 0, period) for step in range(4)])
    return means.mean() if (abs(np.diff(means)) < 0.02 * abs(means[:-1])).all() else given


def measure(x, scales, leaders, period, tolerance):
    """(half cycles, channels, 12). `scales` has each gain, offset and skew. Each current has a leader."""
    count = len(x) - len(leaders)
    leaders = [*range(count), *leaders]
    offsets = {}
    voltages = [Voltage(x[c], *scales[c, :2], round(period)) for c in range(count)]
    table, references = [], {}
    for row, centre, own in ticks(voltages, x.shape[1], period):
        for c, (gain, offset, skew) in enumerate(scales):
            if c < count:
                offsets[c] = voltages[c].offset
            elif c not in offsets:
                offsets[c] = standing_offset(x[c], offset, round(period), own)
            offset = offsets[c]
            wanted = centre + (voltages[leaders[c]].shift - 0.5) * own
            aligned = samples_of(x[c], wanted, own) is not None
            start, change = wanted if aligned else slid(x[c], wanted, own), np.inf
            if (places := samples_of(x[c], start, own)) is None:
                table.append([wanted, own, *[np.nan] * 6, offset, change, 0, 0])
                continue
            wave, past, crest = x[c, places], start - places[0], centre - skew - row % 2 * own / 2 - places[0]
            if c < count:
                middle = max(wanted + own / 2 - 1, start)
                half = x[c, int(middle) : int(min(wanted, start) + own - 1e-4) + 1]
                ages = np.arange(len(half)) - middle % 1
                if (c, row % 2) in references:
                    before = np.interp(ages, *references[c, row % 2], left=np.nan, right=np.nan)
                    if np.isnan(before).sum() <= min(3, len(half) - 1):
                        change = gain * np.nanmax(abs(half - before))
                if change > tolerance:
                    references[c, row % 2] = ages, half
            values = cycle(gain * (wave - offset), past, own, crest)
            clipped = c < count and is_clipped(gain * (wave[:-1] - offset))
            table.append([start, own, *values, offset, change * (change > tolerance), aligned, clipped])
    return np.reshape(table, (-1, len(x), 12))
