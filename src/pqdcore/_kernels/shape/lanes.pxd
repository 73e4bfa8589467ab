"""The window's geometry, and arithmetic on one window in each SIMD lane."""

from pqdcore._kernels.simd cimport LANES32, f32v, if_less32, log32, max32, min32, root32, splat32


cdef enum:
    CYCLE = 128
    HALF = 64
    QUARTER = 32
    EIGHTH = 16
    CYCLES = 10
    WINDOW = 1280
    QUARTERS = 40
    FRAMES = 39  # half cycles, a quarter cycle apart
    SPANS = 37  # whole cycles, a quarter cycle apart


cdef struct Tables:
    float cosine[CYCLE]
    float sine[CYCLE]
    float taper[QUARTER]  # by the sample from a frame's centre
    float even[EIGHTH][QUARTER]  # [that sample][bin]
    float odd[EIGHTH][QUARTER]


cdef struct Column:
    f32v* next  # where the next feature goes


cdef inline f32v k(float x) noexcept nogil:
    """A constant in every lane."""
    return splat32(x)


cdef inline f32v root(f32v x) noexcept nogil:
    return root32(x)


cdef inline f32v size(f32v x) noexcept nogil:
    return max32(x, -x)


cdef inline f32v clip(f32v x, float low, float high) noexcept nogil:
    return min32(max32(x, k(low)), k(high))


cdef inline f32v median(f32v a, f32v b, f32v c) noexcept nogil:
    return min32(max32(a, min32(b, c)), max32(b, c))


cdef inline f32v length(f32v x, f32v y) noexcept nogil:
    return root(x * x + y * y)


cdef inline float* lane(f32v* values, Py_ssize_t i, Py_ssize_t which) noexcept nogil:
    return <float*>values + i * LANES32 + which


cdef inline void sort(const f32v* values, f32v* ordered, Py_ssize_t count) noexcept nogil:
    """Insertion without branches, so that each lane sorts its own values."""
    cdef Py_ssize_t i, j
    cdef f32v rising, held
    for i in range(count):
        rising = values[i]
        for j in range(i):
            held = ordered[j]
            ordered[j] = min32(held, rising)
            rising = max32(held, rising)
        ordered[i] = rising


cdef inline void sort_long(const f32v* values, f32v* ordered, Py_ssize_t count) noexcept nogil:
    """Batcher's merge exchange, for up to 64 values. From about 20 on, it is quicker than `sort`."""
    cdef Py_ssize_t block = 32, reach, apart, first, i
    cdef f32v low, high
    for i in range(count):
        ordered[i] = values[i]
    while block:
        reach = 32
        apart = block
        first = 0
        while apart:
            i = first
            while i < count - apart:
                low = ordered[i]
                high = ordered[i + apart]
                ordered[i] = min32(low, high)
                ordered[i + apart] = max32(low, high)
                i += 1
                i += (i ^ first) & block  # Every other block of values waits for a later pass.
            reach, apart, first = reach // 2, reach - block, block
        block //= 2


cdef inline f32v pick(const f32v* values, Py_ssize_t count, f32v index) noexcept nogil:
    """values[index] with a different index in each lane; the nearest end where it lies outside."""
    cdef f32v found
    cdef Py_ssize_t which
    index = clip(index + k(0.5), 0, count - 1)
    for which in range(LANES32):
        lane(&found, 0, which)[0] = lane(<f32v*>values, <int>lane(&index, 0, which)[0], which)[0]
    return found


cdef inline f32v argmax(const f32v* values, Py_ssize_t count) noexcept nogil:
    cdef f32v best = values[0], index = k(0)
    cdef Py_ssize_t i
    for i in range(1, count):
        index = if_less32(best, values[i], k(i), index)
        best = max32(best, values[i])
    return index


cdef inline void put(Column* out, f32v value) noexcept nogil:
    out.next[0] = value
    out.next += 1


cdef inline void put_log(Column* out, f32v value, float floor) noexcept nogil:
    """A size on a log scale. Differences below `floor` mean nothing, and fade out."""
    put(out, log32(max32(value, k(0)) + k(floor)))


cdef inline void put_margin(Column* out, f32v value, float limit, float width) noexcept nogil:
    """On which side of a limit a value lies, from -1 to 1, with all the resolution near the limit."""
    cdef f32v distance = value - k(limit)
    put(out, distance / (size(distance) + k(width)))
