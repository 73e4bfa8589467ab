"""Lines of text to numbers, in one pass. The cells that are no plain numbers are handed back as text."""

import numpy as np

from libc.math cimport NAN, fma
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memchr, memcmp


cdef enum:
    # What a column holds, if it has no decimal mark. io/text.py names the same.
    SKIPPED = 0
    TEXT = 1
    NO_MARK = 48  # This is the digit 0, which never stands after the last digit.
    SAFE_LENGTH = 18  # So many digits always fit in 63 bits.
    EXACT_POWER = 22  # A double holds the powers of ten up to this one exactly.
    MAX_POWER = 64  # No instrument writes a power beyond this one, so such a cell is handed back.


cdef uint64_t EXACT_DIGITS = 1ULL << 53
cdef uint64_t FULL_DIGITS = 900_000_000_000_000_000ULL  # Below this, one more digit still fits in 63 bits.

# Each power of ten is the sum of two doubles. The first is the nearest, and the second is what it lacks.
cdef double POWERS[2 * MAX_POWER + 1]
cdef double POWER_ERRORS[2 * MAX_POWER + 1]


cdef int fill_powers() except -1:
    ten = <object>10
    for power in range(-MAX_POWER, MAX_POWER + 1):
        top = ten ** <object>max(power, 0)
        bottom = ten ** <object>max(-power, 0)
        nearest = top / bottom
        near_top, near_bottom = nearest.as_integer_ratio()
        POWERS[MAX_POWER + power] = nearest
        POWER_ERRORS[MAX_POWER + power] = (top * near_bottom - near_top * bottom) / (bottom * near_bottom)
    return 0


fill_powers()


cdef inline double scaled(uint64_t digits, Py_ssize_t power) noexcept nogil:
    """The nearest double to `digits` times a power of ten. Each way rounds only once."""
    cdef double nearest = <double><int64_t>digits
    if digits <= EXACT_DIGITS and -EXACT_POWER <= power <= 0:
        return nearest / POWERS[MAX_POWER - power]
    cdef double lacking = <double><int64_t>(digits - <uint64_t>nearest)
    cdef double scale = POWERS[MAX_POWER + power]
    return fma(nearest, scale, nearest * POWER_ERRORS[MAX_POWER + power] + lacking * scale)


cdef inline bint is_digit(char letter) noexcept nogil:
    return <unsigned char>(letter - c'0') < 10


cdef inline const char* read_power(const char* at, Py_ssize_t* power) noexcept nogil:
    """Add an exponent, such as e-05 or Fortran's D+03, to the power. Gives the character after it."""
    cdef const char* digit = at + 1 + (at[1] == c'-' or at[1] == c'+')
    cdef Py_ssize_t size = 0
    if not is_digit(digit[0]):
        return at
    while is_digit(digit[0]) and size < 10 * MAX_POWER:
        size = 10 * size + (digit[0] - c'0')
        digit += 1
    power[0] += -size if at[1] == c'-' else size
    return digit


cdef inline const char* read_digits(const char* at, uint64_t* digits) noexcept nogil:
    while is_digit(at[0]):
        digits[0] = 10 * digits[0] + <unsigned char>(at[0] - c'0')
        at += 1
    return at


cdef uint64_t leading_digits(const char* at, const char* stop, Py_ssize_t* power) noexcept nogil:
    """As many of a long number's digits as fit. Each that is left out adds to the power."""
    cdef uint64_t digits = 0
    while at < stop:
        if is_digit(at[0]) and digits < FULL_DIGITS:
            digits = 10 * digits + (at[0] - c'0')
        elif is_digit(at[0]):
            power[0] += 1
        at += 1
    return digits


cdef inline const char* read_number(const char* start, char mark, double* out) noexcept nogil:
    """Gives the character after the number. Where there is none, it gives `start` and the value NaN."""
    cdef const char* first = start + (start[0] == c'-' or start[0] == c'+')
    cdef uint64_t digits = 0
    cdef Py_ssize_t power = 0
    cdef const char* point = read_digits(first, &digits)
    cdef const char* at = point
    if point[0] == mark and (point > first or is_digit(point[1])):
        at = read_digits(point + 1, &digits)
        power = point + 1 - at
    if at - first > SAFE_LENGTH:
        digits = leading_digits(first, at, &power)
    if at > first and c'd' <= at[0] | 32 <= c'e':  # The bit makes a capital letter small.
        at = read_power(at, &power)
    if at == first or not -MAX_POWER <= power <= MAX_POWER:
        out[0] = NAN
        return start
    out[0] = scaled(digits, power) * (1 - 2 * (start[0] == c'-'))
    return at


cdef inline bint is_padding(char letter, char separator) noexcept nogil:
    return letter == c' ' or (letter == c'\t' and separator != c'\t')


cdef inline const char* after_padding(const char* at, char separator) noexcept nogil:
    while is_padding(at[0], separator):
        at += 1
    return at


cdef inline bint ends_cell(char letter, char separator) noexcept nogil:
    """A space as the separator stands for any run of spaces and tabs."""
    return letter == separator or letter == c'\n' or (letter == c'\t' and separator == c' ')


cdef struct Cell:
    const char* start  # These two leave out its padding and its quotes.
    const char* stop
    const char* end  # This is the separator or the line break after it.


cdef Cell find_cell(const char* start, char separator) noexcept nogil:
    """A cell that opens with a quote may hold separators, up to the closing quote or the end of its line."""
    cdef const char* at = start
    while at[0] == c'"':  # A doubled quote stands for one, and so opens the cell again.
        at += 1
        while at[0] != c'"' and at[0] != c'\n':
            at += 1
        at += at[0] == c'"'
    while not ends_cell(at[0], separator):
        at += 1
    cdef Cell cell = Cell(start, at, at)
    while cell.stop > start and is_padding((cell.stop - 1)[0], separator):
        cell.stop -= 1
    if cell.stop - start > 1 and start[0] == c'"' and (cell.stop - 1)[0] == c'"':
        cell.start += 1
        cell.stop -= 1
    return cell


cdef inline str text_between(const char* start, const char* stop):
    return start[: stop - start].decode("utf-8")


def count_lines(bytes text):
    """The line breaks in the text."""
    cdef const char* letters = text
    cdef Py_ssize_t first, n, count = 0, length = len(text)
    cdef unsigned char few
    # A count that fits in a byte lets the compiler compare a whole register at a time.
    for first from 0 <= first < length by 240:
        few = 0
        for n in range(first, min(first + 240, length)):
            few += letters[n] == c'\n'
        count += few
    return count


def parse(bytes text, char separator, bytes columns):
    """Read each line that ends in a line break. `columns` has each one's decimal mark, or SKIPPED, or TEXT.

    Returns
    - the numbers, as (lines, columns of numbers), with NaN where there is none;
    - the places in those of the cells that hold something else, counted along the rows, and those cells;
    - the cells of the columns of text, line by line;
    - the rests of the lines after the last column, and each line's place among them. Like lines in a row
      share one.
    """
    cdef const char* at = text
    cdef const char* marks = columns
    cdef const char* last = at + len(text)
    cdef Py_ssize_t row, column, width = len(columns), place = 0
    numbers = np.empty((count_lines(text), width - columns.count(SKIPPED) - columns.count(TEXT)))
    cdef double[:, ::1] table = numbers
    cdef double* out = &table[0, 0] if numbers.size else NULL
    rest_places = np.empty(len(numbers), np.intp)
    cdef Py_ssize_t[::1] rest_of = rest_places
    cdef list places = [], unread = [], texts = [], rests = [""]
    cdef const char* rest = "\n"
    cdef Py_ssize_t rest_length = 1, rest_place = 0
    cdef const char* end
    cdef char mark
    cdef Cell cell
    for row in range(table.shape[0]):
        for column in range(width):
            mark = marks[column]
            at = after_padding(at + (column > 0 and at[0] != c'\n'), separator)
            if mark == SKIPPED or mark == TEXT:
                cell = find_cell(at, separator)
                if mark == TEXT:
                    texts.append(text_between(cell.start, cell.stop))
                at = cell.end
                continue
            # A mark that is also the separator counts only between quotes.
            end = read_number(at, NO_MARK if mark == separator else mark, out + place)
            if not ends_cell(end[0], separator):
                cell = find_cell(at, separator)
                end = cell.end
                if read_number(cell.start, mark, out + place) != cell.stop:
                    out[place] = NAN
                    places.append(place)
                    unread.append(text_between(cell.start, cell.stop))
            at = end
            place += 1
        if at[0] != rest[0] or rest_length > last - at or (rest_length > 1 and memcmp(at, rest, rest_length)):
            rest = at
            rest_length = <const char*>memchr(at, c'\n', last - at) - at + 1
            rest_place += 1
            rests.append(text_between(at, at + rest_length - 1))
        rest_of[row] = rest_place
        at += rest_length
    return numbers, places, unread, texts, rests, rest_places
