"""The meter's cycles of an incident as rows: no gaps, voltages from the star point, and rotation A, B, C."""

import numpy as np

from libc.math cimport isnan

from pqdcore._kernels.metering.cycle cimport MAX_PHASES, Cycle, is_valid, require_cycles
from pqdcore._kernels.row cimport ROW_FIELDS, Phasor, Row, size_of

cdef double MIN_PURITY = 0.6  # of a current's RMS is its fundamental, even in inrush,
cdef Py_ssize_t MIN_WAVE_ROWS = 3  # for so many half cycles. The others are only noise.


cdef struct Layout:
    Py_ssize_t phases
    Py_ssize_t currents
    Py_ssize_t order[MAX_PHASES]
    double mixing[MAX_PHASES][MAX_PHASES]


cdef bint has_voltages(const Cycle* cycles, Py_ssize_t phases) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(phases):
        if not is_valid(cycles + c):
            return False
    return True


cdef void fill(Row* row, const Cycle* cycles, const Layout* layout, double fs) noexcept nogil:
    cdef Py_ssize_t c, other
    cdef const Cycle* currents = cycles + layout.phases
    row.time = (cycles.start + cycles.period / 2) / fs
    row.lowest = row.greatest = cycles.rms
    row.earliest = row.latest = cycles.start
    for c in range(layout.phases):
        row.rms[c] = cycles[layout.order[c]].rms
        row.lowest, row.greatest = min(row.lowest, row.rms[c]), max(row.greatest, row.rms[c])
        for other in range(layout.phases):
            row.voltages[c].real += layout.mixing[c][other] * cycles[other].real
            row.voltages[c].imag += layout.mixing[c][other] * cycles[other].imag
    for c in range(layout.currents):
        row.currents[c] = Phasor(currents[layout.order[c]].real, currents[layout.order[c]].imag)
        row.current_rms[c] = currents[c].rms
    for c in range(layout.phases + layout.currents):
        row.earliest, row.latest = min(row.earliest, cycles[c].start), max(row.latest, cycles[c].start)


cdef bint is_wave(const Row* rows, Py_ssize_t count, Py_ssize_t phase, Py_ssize_t channel) noexcept nogil:
    cdef Py_ssize_t k, waves = 0
    for k in range(count):
        waves += size_of(rows[k].currents[phase]) > MIN_PURITY * rows[k].current_rms[channel]
    return waves >= MIN_WAVE_ROWS


cdef void bridge(Row* rows, Py_ssize_t count, Py_ssize_t phase, Py_ssize_t calm) noexcept nogil:
    """A missing current takes the last value in the first `calm` rows, and the next value after them."""
    cdef Py_ssize_t k, gap, last = -1
    for k in range(count):
        if not isnan(rows[k].currents[phase].real + rows[k].currents[phase].imag):
            for gap in range(last + 1, k):
                rows[gap].currents[phase] = rows[last if gap < calm and last >= 0 else k].currents[phase]
            last = k
    for gap in range(last + 1, count):
        rows[gap].currents[phase] = rows[last].currents[phase] if last >= 0 else Phasor(0, 0)


cdef int lay_out(Layout* layout, const double[:, :, ::1] cycles, order, mixing) except -1:
    cdef Py_ssize_t c, other
    layout.phases, layout.currents = len(order), cycles.shape[1] - len(order)
    require_cycles(cycles, layout.phases)
    for c in range(layout.phases):
        layout.order[c] = order[c]
        if not 0 <= layout.order[c] < layout.phases or layout.currents not in (0, layout.phases):
            raise ValueError("the channels do not fit the phases")
        for other in range(layout.phases):
            layout.mixing[c][other] = mixing[c][other]
    return 0


def arrange(const double[:, :, ::1] cycles, double fs, order, mixing, double trigger):
    """The rows in which no voltage is missing, the period of the first, and whether any current is a wave.

    `order` is each phase's channel, and `mixing` turns the channels' voltages into those of the phases.
    `trigger` is where the first disturbed cycle starts.
    """
    cdef Layout layout
    lay_out(&layout, cycles, order, mixing)
    table = np.zeros((cycles.shape[0] + 1, <int>ROW_FIELDS))  # A spare row gives an empty table an address.
    cdef double[:, ::1] memory = table
    cdef Row* rows = <Row*>&memory[0, 0]
    cdef const Cycle* own
    cdef Py_ssize_t k, c, count = 0, calm = 0
    cdef double period = 0
    cdef bint flowing = False
    for k in range(cycles.shape[0]):
        own = <const Cycle*>&cycles[k, 0, 0]
        if has_voltages(own, layout.phases):
            fill(rows + count, own, &layout, fs)
            period = period if count else own.period
            calm += own.start <= trigger - period / 4
            count += 1
    for c in range(layout.currents):
        flowing |= is_wave(rows, count, c, layout.order[c])
        bridge(rows, count, c, calm)
    return table[:count], period, flowing
