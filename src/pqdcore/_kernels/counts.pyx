"""The lines of ASCII COMTRADE data, as recorders write them: whole numbers between commas."""

from libc.math cimport NAN


cdef enum:
    MOST_DIGITS = 15  # A double holds these exactly.


cdef inline const char* read_cell(const char* at, double* out) noexcept nogil:
    """Gives the first character that is no part of the cell. An empty cell is NaN."""
    cdef long long value = 0
    cdef int digits = 0
    while at[0] == c' ':
        at += 1
    cdef bint negative = at[0] == c'-' and c'0' <= at[1] <= c'9'
    at += negative
    while c'0' <= at[0] <= c'9' and digits < MOST_DIGITS:
        value, digits, at = 10 * value + (at[0] - c'0'), digits + 1, at + 1
    out[0] = <double>(-value if negative else value) if digits else NAN
    while at[0] == c' ':
        at += 1
    return at


def parse(bytes text, double[:, ::1] out):
    """Fill `out` with a row for each line. Returns whether the text is just so many such lines and cells."""
    cdef const char* at = text  # It ends in a NUL, at which every loop stops.
    cdef const char* end = at + len(text)
    cdef Py_ssize_t row, column, last = out.shape[1] - 1
    with nogil:
        for row in range(out.shape[0]):
            for column in range(out.shape[1]):
                at = read_cell(at, &out[row, column])
                if at[0] != (c'\n' if column == last else c','):
                    with gil:
                        return False
                at += 1
    return at == end
