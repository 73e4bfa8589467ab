"""The meter's cycles of an incident as rows: the voltages from the star point, and one bay's currents."""

import numpy as np

from libc.math cimport isnan, sqrt

from pqdcore._kernels.metering.cycle cimport MAX_PHASES, Cycle, is_valid, require_cycles
from pqdcore._kernels.row cimport ROW_FIELDS, Phasor, Row, rows_of, size_of


cdef struct Mixer:
    # It makes the phases of a row from some channels.
    Py_ssize_t count
    Py_ssize_t channels[MAX_PHASES]
    double weights[MAX_PHASES][MAX_PHASES]


cdef int set_up(Mixer* mixer, channels, weights, Py_ssize_t available) except -1:
    cdef Py_ssize_t phase, c
    mixer.count = len(channels)
    if mixer.count > MAX_PHASES or len(weights) > MAX_PHASES:
        raise ValueError("there are more than three phases")
    for c in range(mixer.count):
        mixer.channels[c] = channels[c]
        if not 0 <= mixer.channels[c] < available:
            raise ValueError("a channel lies outside the cycles")
        for phase in range(MAX_PHASES):
            mixer.weights[phase][c] = weights[phase][c] if phase < len(weights) else 0
    return 0


cdef bint has_all(const Cycle* cycles, const Mixer* mixer) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(mixer.count):
        if not is_valid(cycles + mixer.channels[c]):
            return False
    return True


cdef void mix(
    const Cycle* cycles, const Mixer* mixer, Phasor* phasors, double* starts, double* distortions
) noexcept nogil:
    """A phase takes the start of the channel that weighs most in it."""
    cdef Py_ssize_t phase, c
    cdef double weight, heaviest
    cdef const Cycle* cycle
    for phase in range(MAX_PHASES):
        phasors[phase] = Phasor(0, 0)
        starts[phase] = cycles.start
        distortions[phase] = heaviest = 0
        for c in range(mixer.count):
            weight = mixer.weights[phase][c]
            cycle = cycles + mixer.channels[c]
            phasors[phase].real += weight * cycle.real
            phasors[phase].imag += weight * cycle.imag
            distortions[phase] += (weight * cycle.distortion) ** 2
            if weight * weight > heaviest:
                heaviest = weight * weight
                starts[phase] = cycle.start
        distortions[phase] = sqrt(distortions[phase])


cdef void fill(
    Row* row, const Cycle* cycles, const Mixer* voltages, const Mixer* currents, double fs
) noexcept nogil:
    cdef Py_ssize_t c
    cdef double unused[MAX_PHASES]
    mix(cycles, voltages, row.voltages, row.starts, unused)
    mix(cycles, currents, row.currents, row.starts + <Py_ssize_t>MAX_PHASES, row.distortion)
    row.time = (cycles.start + cycles.period / 2) / fs
    row.lowest = row.greatest = cycles.rms
    row.earliest = row.latest = cycles.start
    row.amps = 0
    for c in range(voltages.count):
        row.rms[c] = cycles[voltages.channels[c]].rms
        row.lowest = min(row.lowest, row.rms[c])
        row.greatest = max(row.greatest, row.rms[c])
    for c in range(MAX_PHASES):
        row.amps = max(row.amps, size_of(row.currents[c]))
    for c in range(2 * MAX_PHASES):
        row.earliest = min(row.earliest, row.starts[c])
        row.latest = max(row.latest, row.starts[c])


def arrange(
    const double[:, :, ::1] cycles, double fs, voltage_channels, voltage_weights, current_channels,
    current_weights,
):
    """The rows in which none of these channels is missing.

    Each list of weights turns the channels into one phase. The voltage channels are in the phases' order.
    """
    cdef Mixer voltages, currents
    require_cycles(cycles, len(voltage_channels))
    set_up(&voltages, voltage_channels, voltage_weights, cycles.shape[1])
    set_up(&currents, current_channels, current_weights, cycles.shape[1])
    table = np.zeros((cycles.shape[0] + 1, <int>ROW_FIELDS))  # A spare row gives an empty table an address.
    cdef double[:, ::1] memory = table
    cdef Row* rows = <Row*>&memory[0, 0]
    cdef const Cycle* own
    cdef Py_ssize_t k, count = 0
    for k in range(cycles.shape[0]):
        own = <const Cycle*>&cycles[k, 0, 0]
        if has_all(own, &voltages) and has_all(own, &currents):
            fill(rows + count, own, &voltages, &currents, fs)
            count += 1
    return table[:count]


def flows(const double[:, ::1] table, double wave, Py_ssize_t rows_in_turn):
    """Whether a current's fundamental is over `wave` times its distortion, in so many rows in turn."""
    cdef const Row* rows = rows_of(table, 0)
    cdef Py_ssize_t k, c, run
    for c in range(MAX_PHASES):
        run = 0
        for k in range(table.shape[0]):
            run = run + 1 if size_of(rows[k].currents[c]) > wave * rows[k].distortion[c] else 0
            if run == min(rows_in_turn, table.shape[0]):
                return True
    return False


def rotates_backwards(const double[:, :, ::1] cycles):
    """Whether, over these cycles, each of the first three channels leads the one before it."""
    require_cycles(cycles, 3)
    cdef const Cycle* row
    cdef Py_ssize_t k, c
    cdef double lead, total = 0
    for k in range(cycles.shape[0]):
        row = <const Cycle*>&cycles[k, 0, 0]
        lead = 0
        for c in range(3):
            lead += row[(c + 1) % 3].imag * row[c].real - row[(c + 1) % 3].real * row[c].imag
        total += 0 if isnan(lead) else lead
    return total > 0
