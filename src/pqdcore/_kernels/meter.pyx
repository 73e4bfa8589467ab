"""The meter: samples in; for each channel and half cycle, the measurements of one cycle out.

It works through the stream in a fixed order, so any chunking gives the same bits. The steps are in metering/.
"""

import numpy as np

from libc.math cimport INFINITY, M_PI, NAN, ceil, cos, fabs, floor, isfinite, isnan, sin
from libc.string cimport memcpy, memmove, memset

from pqdcore._kernels.memory cimport aligned, scratch
from pqdcore._kernels.metering.clock cimport (
    Channel, Median, find_standing_offset, follow_crossings, follow_frequency, learn_offset, probe,
    standing_samples, wrapped,
)
from pqdcore._kernels.metering.cycle cimport FIELDS, Cycle
from pqdcore._kernels.metering.integrals cimport MAX_LANES, Batch, Wave, enter, farthest, finish, integrate
from pqdcore._kernels.metering.recorder cimport (
    LONE_HOLD_CYCLES, MIN_HELD, SHARED_HOLD_CYCLES, first_hold, held_for, is_clipped, is_off_centre,
    mean_before,
)
from pqdcore._kernels.sums cimport largest_size

# A cycle is summed this many samples short, or rounding could reach one sample beyond the data.
cdef double HAIR = 1e-4
# The carrier is made again when the period has moved by this share, which errs by half as much.
cdef double MAX_CARRIER_ERROR = 5e-5


cdef enum:
    OPENING = 9  # The meter waits for so many blocks, so that the first is timed as well as the rest.
    AHEAD = 3  # blocks from the start of the one being timed to the end of its second probe
    BEHIND = 3  # blocks before it that its cycles may reach
    HOLD_TESTS = 16  # in a block
    MAX_UNSHARED = 3  # A half cycle with more samples beyond its reference counts as changed.
    SLICE = 1024  # samples of each channel that are checked at a time, while they are in the nearest cache
    SPARE = 64  # blocks of room beyond those that are needed now: more than the detectors keep
    LONGEST = 2  # blocks that hold a cycle of the lowest frequency, and the samples beside it


cdef struct Reference:
    # The latest half cycle that differed from those before it. Rising and falling crossings have one each.
    double start
    Py_ssize_t count


cdef struct Input:
    Py_ssize_t missing  # samples, up to the latest
    Py_ssize_t whole_from  # No sample is missing from this place on.
    Py_ssize_t gap_end  # the place after its latest gap
    bint was_clipped
    double frozen  # the value that it holds, or NaN
    double offset  # as it was given
    Py_ssize_t held  # samples, at the place being tested
    Py_ssize_t leader  # the voltage whose zero crossings time its cycles
    Reference references[2]


cdef struct State:
    Py_ssize_t channels
    Py_ssize_t voltages
    Py_ssize_t block  # samples
    Py_ssize_t bridge  # the most missing samples that are filled in
    Py_ssize_t stride  # between the places at which samples are tested for a hold
    Py_ssize_t shared_hold  # samples
    Py_ssize_t lone_hold
    double tolerance  # per unit; a cycle this near its reference has not changed
    Py_ssize_t first  # Places count from the start of the stream, which may be before this run.
    Py_ssize_t origin  # the place of the first sample that is kept
    Py_ssize_t length
    bint opened
    bint closed
    Py_ssize_t timed  # blocks
    double clock  # cycles, at the start of the next block
    double turn  # cycles in a block
    Median turns
    Py_ssize_t row  # The next cycles are centred near where the clock reads row / 2.
    double carrier_period


cdef aligned_copy(array):
    """A copy that begins on a cache line. A register that straddles two takes twice as long to read."""
    array = np.asarray(array)
    storage = scratch(array.nbytes)
    cdef Py_ssize_t skip = <char*>aligned(storage) - <char*>storage
    copy = np.ndarray(array.shape, float, storage, skip)
    copy[...] = array
    return copy


cdef class Meter:
    """Holds the recent samples, and all that it has learnt from them.

    `scales` holds each channel's gain, offset and skew. The voltages come first. `leaders` has an entry for
    each current: the voltage whose zero crossings time its cycles.
    """

    cdef State state
    cdef bytearray memory  # of the channels and the inputs
    cdef double[:, ::1] taps, carrier, tape
    cdef double[:, :, ::1] references
    cdef readonly list gaps

    def __init__(
        self, const double[:, ::1] scales, list leaders, double period, const double[:, ::1] taps,
        Py_ssize_t first, Py_ssize_t bridge, double tolerance,
    ):
        cdef Py_ssize_t c, count = scales.shape[0], block = taps.shape[1] // 2
        cdef Py_ssize_t voltages = count - len(leaders)
        if scales.shape[1] != 3 or taps.shape[0] < 2 or voltages < 0:
            raise ValueError("the scales or the taps do not fit")
        if not (block >= 3 and fabs(period - block) <= 0.5 and 0 <= bridge < block):
            raise ValueError("the taps must span two cycles of three samples or more")
        self.state.channels = count
        self.state.voltages = voltages
        self.state.block = block
        self.state.bridge = bridge
        self.state.tolerance = tolerance
        self.state.turn = block / period
        self.state.first = self.state.origin = self.state.length = first
        self.memory = bytearray(count * (sizeof(Channel) + sizeof(Input)))
        self.gaps = []
        longest = (LONGEST * block // MAX_LANES + 2) * MAX_LANES
        self.taps = aligned_copy(taps)
        self.carrier = aligned_copy(np.zeros((2, longest)))
        self.tape = np.empty((count, 0))
        self.references = aligned_copy(np.zeros((count, 2, 2 * longest)))
        for c in range(count):
            self.channels()[c].gain = scales[c, 0]
            self.channels()[c].offset = scales[c, 1]
            self.channels()[c].skew = scales[c, 2]
            self.inputs()[c].frozen = NAN
            self.inputs()[c].offset = scales[c, 1]
            self.inputs()[c].leader = c if c < voltages else leaders[c - voltages]
            if not 0 <= self.inputs()[c].leader < count:
                raise ValueError("the leaders do not fit the scales")
        self.state.stride = max(1, block // HOLD_TESTS)
        self.state.shared_hold = max(<Py_ssize_t>(SHARED_HOLD_CYCLES * block), <Py_ssize_t>MIN_HELD)
        self.state.lone_hold = max(<Py_ssize_t>(LONE_HOLD_CYCLES * block), <Py_ssize_t>MIN_HELD)

    def __getstate__(self):
        tape = np.pad(self.samples, ((0, 0), (0, MAX_LANES)))
        arrays = (self.taps, self.carrier, tape, self.references)
        return (<char*>&self.state)[:sizeof(State)], self.memory, self.gaps, *map(np.array, arrays)

    def __setstate__(self, saved):
        cdef bytes state
        state, self.memory, self.gaps, taps, carrier, self.tape, references = saved
        self.taps, self.carrier, self.references = map(aligned_copy, (taps, carrier, references))
        if len(state) == sizeof(State):
            memcpy(&self.state, <char*>state, sizeof(State))
        if len(self.memory) != self.state.channels * (sizeof(Channel) + sizeof(Input)):
            raise ValueError("the meter was saved by another build of pqdcore")

    cdef inline Channel* channels(self) noexcept:
        return <Channel*><char*>self.memory

    cdef inline Input* inputs(self) noexcept:
        return <Input*>(self.channels() + self.state.channels)

    @property
    def origin(self):
        return self.state.origin

    @property
    def length(self):
        return self.state.length

    @property
    def settled(self):
        cdef Py_ssize_t unsure = max(self.state.bridge, self.state.lone_hold + self.state.stride) + 2
        return max(self.state.first, self.state.length - (0 if self.state.closed else unsure))

    @property
    def clipped(self):
        return {c for c in range(self.state.voltages) if self.inputs()[c].was_clipped}

    @property
    def samples(self):
        return np.asarray(self.tape.base)[:, : self.state.length - self.state.origin]

    def append(self, const double[:, :] x):
        """Keep more samples. Those that are not finite are missing. Returns the highest voltage, per unit."""
        cdef Py_ssize_t first, count = x.shape[1], filled = self.state.length - self.state.origin
        cdef double peak = 0
        if x.shape[0] != self.state.channels or self.state.closed:
            raise ValueError("the samples do not fit the meter")
        if filled + count + MAX_LANES > self.tape.shape[1]:
            larger = np.empty((x.shape[0], filled + count + SPARE * self.state.block))
            larger[:, :filled] = self.samples
            self.tape = larger
        for first from 0 <= first < count by SLICE:
            peak = max(peak, self.add(x, first, min(count - first, <Py_ssize_t>SLICE)))
        return peak

    cdef inline double add(self, const double[:, :] x, Py_ssize_t first, Py_ssize_t count) except -1:
        cdef Py_ssize_t c, n, filled = self.state.length - self.state.origin
        cdef double* row
        cdef double own, peak = 0
        for c in range(x.shape[0]):
            row = &self.tape[c, filled]
            if x.strides[1] == sizeof(double):
                memcpy(row, &x[c, first], count * sizeof(double))
            else:
                for n in range(count):
                    row[n] = x[c, first + n]
        self.thaw(self.state.length, self.state.length + count)
        for c in range(x.shape[0]):
            row = &self.tape[c, filled]
            own = largest_size(row, count)
            if self.inputs()[c].missing or isnan(own):
                own = self.mend(c, row, count)
            if c < self.state.voltages:
                peak = max(peak, own * self.channels()[c].gain)
        self.state.length += count
        return peak

    cdef void thaw(self, Py_ssize_t start, Py_ssize_t stop) noexcept:
        """Mark frozen samples as missing, among the new ones from `start` and just before them."""
        cdef State* state = &self.state
        cdef Input* inputs = self.inputs()
        cdef Py_ssize_t c, n, shortest, longest, place, reach = state.lone_hold + state.stride
        cdef Py_ssize_t lowest = max(start, state.first + reach + 1 + state.block)
        cdef bint shared, lone
        lowest += (state.stride - (lowest - state.first) % state.stride) % state.stride
        cdef Py_ssize_t suspect = stop
        for c in range(state.channels):
            self.drop(c, start, stop)
        if lowest < stop:
            for c in range(state.voltages):
                n = first_hold(self.at(c, lowest), suspect - lowest, state.stride, state.shared_hold)
                suspect = lowest + n
        for place from suspect <= place < stop by state.stride:
            shortest = reach + 1
            longest = 0
            for c in range(state.voltages):
                inputs[c].held = held_for(self.at(c, place), reach + 1)
                shortest = min(shortest, inputs[c].held)
                longest = max(longest, inputs[c].held)
            if longest < state.shared_hold:
                continue
            shared = state.voltages > 1 and shortest >= state.shared_hold and longest <= shortest + 1
            shared = shared and self.any_froze(place)
            for c in range(state.channels):
                if c >= state.voltages:
                    inputs[c].held = min(held_for(self.at(c, place), reach), longest)
                lone = c < state.voltages and self.froze(c, place, state.lone_hold)
                if lone or (shared and inputs[c].held):
                    n = place - inputs[c].held + 1  # The first is true, and the others repeat it.
                    inputs[c].frozen = self.at(c, place)[0]
                    inputs[c].missing += max(start - n, 0)
                    self.drop(c, n, stop)

    cdef bint froze(self, Py_ssize_t c, Py_ssize_t place, Py_ssize_t least) noexcept:
        """Whether a voltage has just held for `least` samples, off its middle. Older holds are past."""
        cdef Input* input = self.inputs() + c
        cdef Py_ssize_t first = place - input.held
        if not least <= input.held <= self.state.lone_hold + self.state.stride:
            return False
        cdef double middle = NAN
        # A cycle with a gap has no middle. Whether the gap has been bridged yet depends on the chunks.
        if input.gap_end <= first - self.state.block:
            middle = mean_before(self.at(c, first), self.state.block)
        return is_off_centre(self.at(c, first)[0], middle, input.offset, self.channels()[c].gain)

    cdef bint any_froze(self, Py_ssize_t place) noexcept:
        cdef Py_ssize_t c
        for c in range(self.state.voltages):
            if self.froze(c, place, self.state.shared_hold):
                return True
        return False

    cdef void drop(self, Py_ssize_t c, Py_ssize_t place, Py_ssize_t stop) noexcept:
        """Mark the samples that still hold a channel's frozen value."""
        cdef Input* input = self.inputs() + c
        while place < stop and self.at(c, place)[0] == input.frozen:
            self.tape[c, place - self.state.origin] = NAN
            place += 1
        if place < stop:
            input.frozen = NAN

    cdef double mend(self, Py_ssize_t c, double* x, Py_ssize_t count) except -1:
        """List the gaps that end among the new samples, and join the briefest by an arc of the fundamental.

        Returns the largest size among the rest.
        """
        cdef Input* input = self.inputs() + c
        cdef Py_ssize_t n, i, span, place
        cdef double turn = 2 * M_PI / self.state.block, most = 0
        input.whole_from = self.state.length + count
        for n in range(count):
            if not isfinite(x[n]):
                x[n] = NAN
                input.missing += 1
                continue
            most = max(most, fabs(x[n]))
            if input.missing:
                place = self.state.length + n
                span = input.missing + 1
                self.gaps.append((place - input.missing, place, c))
                input.gap_end = place
                if input.missing <= self.state.bridge and place - span >= self.state.origin:
                    for i in range(1, span):
                        x[n - i] = x[n - span] * sin(turn * i) + x[n] * sin(turn * (span - i))
                        x[n - i] /= sin(turn * span)
                input.missing = 0
        return most

    def close(self):
        cdef Py_ssize_t c, end = self.state.length
        self.state.closed = True
        for c in range(self.state.channels):
            if self.inputs()[c].missing:
                self.gaps.append((end - self.inputs()[c].missing, end, c))

    def forget(self, double place):
        """The samples before `place` may be dropped, as far as the meter itself has no use for them."""
        cdef State* state = &self.state
        cdef Py_ssize_t c, needed = state.first + (state.timed - BEHIND) * state.block
        cdef Py_ssize_t surplus = <Py_ssize_t>max(min(place, <double>needed), 0.0) - state.origin
        cdef Py_ssize_t kept = state.length - state.origin - surplus
        if surplus > kept > 0:  # A stream asks after every few cycles, and moving them so often is slow.
            for c in range(state.channels):
                memmove(&self.tape[c, 0], &self.tape[c, surplus], kept * sizeof(double))
            state.origin += surplus

    def measure(self):
        """(half cycles, channels, FIELDS): the cycles that later samples can no longer change."""
        cdef State* state = &self.state
        cdef Py_ssize_t known = state.length - state.first, count = 0
        cdef Py_ssize_t probed = (self.settled - state.first) // state.block - AHEAD + 1
        cdef Py_ssize_t blocks = known // state.block + AHEAD if state.closed else probed
        if not state.closed and probed < OPENING:
            blocks = 0
        result = np.empty((3 * max(blocks - state.timed, 0) + 2, state.channels, <Py_ssize_t>FIELDS))
        cdef double[:, :, ::1] out = result
        cdef Channel* channels = self.channels()
        cdef Input* inputs = self.inputs()
        cdef Py_ssize_t c
        cdef double centre
        cdef Cycle* cycle
        cdef Batch batch
        memset(&batch, 0, sizeof(Batch))
        with nogil:
            if blocks and not state.opened:
                self.open(channels, min(probed, <Py_ssize_t>OPENING))
            while state.timed < blocks:
                if state.timed < probed:
                    self.follow(channels)
                while state.row < 2 * (state.clock + state.turn):
                    centre = state.block * (state.timed + (0.5 * state.row - state.clock) / state.turn)
                    self.tune()
                    for c in range(state.channels):
                        cycle = <Cycle*>&out[count, c, 0]
                        self.take(channels, inputs, c, state.first + centre, cycle, &batch)
                    state.row += 1
                    count += 1
                state.clock += state.turn
                state.timed += 1
            finish(&batch)
        return result[:count]

    cdef inline const double* at(self, Py_ssize_t c, Py_ssize_t place) noexcept nogil:
        return &self.tape[c, place - self.state.origin]

    cdef inline void look(self, Channel* channels, Py_ssize_t block, bint in_turn) noexcept nogil:
        """Probe each voltage at a block and at the next. `in_turn`: the last look was one block earlier."""
        cdef Py_ssize_t c, size = self.state.block, place = self.state.first + block * size
        cdef const double* taps = &self.taps[0, 0]
        cdef Channel* one
        for c in range(self.state.voltages):
            one = channels + c
            one.before = one.after if in_turn else probe(self.at(c, place), taps, 2 * size, one.gain)
            one.after = probe(self.at(c, place + size), taps, 2 * size, one.gain)

    cdef void learn_offsets(self, Channel* channels, Py_ssize_t block) noexcept nogil:
        cdef Py_ssize_t c, size = self.state.block
        for c in range(self.state.voltages):
            learn_offset(channels + c, self.at(c, self.state.first + block * size), size, self.state.turn)

    cdef void open(self, Channel* channels, Py_ssize_t blocks) noexcept nogil:
        """Learn from the opening blocks before the first is measured.

        The clock is set by the first voltage's zero crossings, so it does not matter where the stream starts.
        """
        cdef State* state = &self.state
        cdef Py_ssize_t block, c, leader = state.voltages
        for block in range(blocks):
            self.look(channels, block, block > 0)
            state.turn = follow_frequency(channels, state.voltages, &state.turns, state.turn)
        for block in range(blocks):
            self.look(channels, block, block > 0)
            self.learn_offsets(channels, block)
        if blocks > 0 and standing_samples(state.block, state.turn) <= state.length - state.first:
            for c in range(state.voltages, state.channels):
                find_standing_offset(channels + c, self.at(c, state.first), state.block, state.turn)
        for block in range(blocks - 1, -1, -1):  # backwards, so that the earliest crossings stand
            self.look(channels, block, False)
            for c in range(state.voltages):
                if follow_crossings(channels + c, (block + 1) * state.turn, state.turn):
                    leader = min(leader, c)
        state.clock = -wrapped(channels[leader].shift, 0.5) if leader < state.voltages else 0
        for c in range(state.voltages):
            channels[c].shift = wrapped(channels[c].shift + state.clock, 0.5)
        state.row = <Py_ssize_t>ceil(2 * state.clock) - 1
        state.opened = True

    cdef inline void follow(self, Channel* channels) noexcept nogil:
        cdef State* state = &self.state
        cdef Py_ssize_t c
        self.look(channels, state.timed, state.timed > 0)
        if state.timed >= OPENING:
            state.turn = follow_frequency(channels, state.voltages, &state.turns, state.turn)
            self.learn_offsets(channels, state.timed)
        for c in range(state.voltages):
            follow_crossings(channels + c, state.clock + state.turn, state.turn)

    cdef inline void tune(self) noexcept nogil:
        """Keep the carrier at the clock's frequency."""
        cdef double period = self.state.block / self.state.turn, cosine, sine
        cdef Py_ssize_t n
        if fabs(period - self.state.carrier_period) > MAX_CARRIER_ERROR * period:
            self.state.carrier_period = period
            cosine = cos(2 * M_PI / period)
            sine = sin(2 * M_PI / period)
            self.carrier[0, 0] = 1
            self.carrier[1, 0] = 0
            for n in range(<Py_ssize_t>period + 2):
                self.carrier[0, n + 1] = self.carrier[0, n] * cosine - self.carrier[1, n] * sine
                self.carrier[1, n + 1] = self.carrier[1, n] * cosine + self.carrier[0, n] * sine

    cdef inline void take(
        self, const Channel* channels, Input* inputs, Py_ssize_t c, double centre, Cycle* out, Batch* batch
    ) noexcept nogil:
        """A channel's cycle around its zero crossing nearest `centre`. A current takes its leader's."""
        cdef double period = self.state.block / self.state.turn
        cdef double moved, start = centre + (channels[inputs[c].leader].shift - 0.5) * period
        out[0] = Cycle(start, period, NAN, NAN, NAN, NAN, NAN, NAN, channels[c].offset, INFINITY, 1, 0)
        if not self.has_cycle(inputs, c, start, period):
            out.aligned = 0
            moved = self.slid(c, start, period)
            if not self.has_cycle(inputs, c, moved, period):
                return
            out.start = moved
        self.sum(channels + c, c, centre, out, batch)
        inputs[c].was_clipped |= out.clipped > 0
        if c < self.state.voltages:
            self.compare(c, inputs[c].references + (self.state.row & 1), channels[c].gain, start, out)

    cdef inline bint has_cycle(
        self, const Input* inputs, Py_ssize_t c, double start, double period
    ) noexcept nogil:
        """Whether all its samples are there."""
        if not self.state.origin <= start < self.state.length:
            return False
        cdef Py_ssize_t first = <Py_ssize_t>start
        cdef Py_ssize_t count = <Py_ssize_t>ceil(start - first + period - HAIR) + 1
        if first + count > self.state.length:
            return False
        return first >= inputs[c].whole_from or not isnan(largest_size(self.at(c, first), count))

    cdef double slid(self, Py_ssize_t c, double start, double period) noexcept nogil:
        """Move a cycle that overhangs an end of the data by less than half, so that no sample goes unused."""
        cdef Py_ssize_t low = <Py_ssize_t>floor(start + period / 2), high = low
        if not self.has(c, low):
            return NAN
        while low > start and self.has(c, low - 1):
            low -= 1
        while high < start + period and self.has(c, high + 1):
            high += 1
        return low if low > start else high - period

    cdef inline bint has(self, Py_ssize_t c, Py_ssize_t place) noexcept nogil:
        return self.state.origin <= place < self.state.length and not isnan(self.at(c, place)[0])

    cdef inline void sum(
        self, const Channel* channel, Py_ssize_t c, double centre, Cycle* out, Batch* batch
    ) noexcept nogil:
        """Measure the cycle that begins at out.start."""
        cdef Py_ssize_t first = <Py_ssize_t>out.start
        cdef double past = out.start - first
        cdef double stop = past + out.period - HAIR
        cdef double angle = 0.5 * (self.state.row & 1) + (first + channel.skew - centre) / out.period
        cdef Wave wave = Wave(self.at(c, first), out.offset, &self.carrier[0, 0], &self.carrier[1, 0])
        enter(batch, out, integrate(wave, past, stop), channel.gain, stop - past, angle)
        if c < self.state.voltages:
            out.clipped = is_clipped(wave.x, <Py_ssize_t>stop + 1, out.offset, channel.gain)

    cdef inline void compare(
        self, Py_ssize_t c, Reference* reference, double gain, double crossing, Cycle* out
    ) noexcept nogil:
        """Find how far the cycle's second half is from its reference. A changed one replaces that.

        The half is counted from the zero `crossing`, even where an end of the data has moved the cycle. It
        begins a sample early, so that none is passed over between two halves.
        """
        cdef double start = max(crossing + out.period / 2 - 1, out.start)
        cdef Py_ssize_t first = <Py_ssize_t>start
        cdef Py_ssize_t count = <Py_ssize_t>(min(crossing, out.start) - first + out.period - HAIR) + 1
        cdef double* kept = &self.references[c, self.state.row & 1, 0]
        cdef double* steps = kept + self.references.shape[2] // 2
        cdef const double* x = self.at(c, first)
        cdef double past = reference.start - (start - first)
        cdef Py_ssize_t n, skip = past < 0  # So many of the samples lie before the reference's first.
        cdef Py_ssize_t shared = min(count - skip, reference.count - 1)
        if shared > 0 and count - shared <= MAX_UNSHARED:
            out.change = gain * farthest(x + skip, kept, steps, past + skip, shared)
        if out.change > self.state.tolerance:
            reference.start = start - first
            reference.count = count
            for n in range(count - 1):
                kept[n] = x[n]
                steps[n] = x[n + 1] - x[n]
        else:
            out.change = 0


def largest(const double[:, :] x):
    """The largest |x|, or NaN if any is not finite."""
    cdef double found = 0, own
    cdef Py_ssize_t c, n, count = x.shape[0] * x.shape[1], size = sizeof(double)
    # A table's values lie moment by moment, without gaps.
    if count and x.strides[0] == size and x.strides[1] == x.shape[0] * size:
        return largest_size(&x[0, 0], count)
    cdef Py_ssize_t run = x.shape[1] if x.strides[1] == size else 1
    for c in range(x.shape[0]):
        for n from 0 <= n < x.shape[1] by run:
            own = largest_size(&x[c, n], run)
            if isnan(own):
                return own
            found = max(found, own)
    return found
