"""The table in which a kernel says what it found in each window."""


cdef enum:
    COLUMNS = 7
    PLACED_COLUMNS = 10


cdef struct Finding:
    double start  # cycles from the window's start
    double stop
    double size
    double weight  # Of several findings in one event, the one with most weight gives the size.
    double rate  # oscillations a cycle, or NaN
    double excess


cdef struct Placed:
    # A finding in the stream, with places in samples. detect/detector.py names the same fields.
    double kind
    double channel
    double start
    double end
    double opened  # the start, if it may open an event; else infinity
    double truncated
    double size
    double weight
    double rate
    double excess


cdef inline void store(double[:, ::1] table, Py_ssize_t row, Py_ssize_t window, Finding found) noexcept nogil:
    table[row, 0] = window
    table[row, 1] = found.start
    table[row, 2] = found.stop
    table[row, 3] = found.size
    table[row, 4] = found.weight
    table[row, 5] = found.rate
    table[row, 6] = found.excess


cdef inline int require_recorded(const double[::1] recorded, Py_ssize_t windows) except -1:
    cdef Py_ssize_t i
    if recorded.shape[0] != windows:
        raise ValueError("recorded needs one value for each window")
    for i in range(windows):
        if not 2.5 <= recorded[i] <= 10:  # Three cycles, to the nearest, are the fewest to compare.
            raise ValueError("recorded must be from 2.5 to 10 cycles")
    return 0
