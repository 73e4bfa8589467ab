"""Working memory for a kernel call."""

cdef inline void* aligned(bytearray storage) noexcept:
    """The first cache-line boundary in `storage`, which `scratch` made."""
    cdef char* start = storage
    return start + (-<size_t>start & 63)


cdef inline bytearray scratch(Py_ssize_t size):
    """`size` zeroed bytes and room to align them. Python frees them, also after an error."""
    return bytearray(size + 63)
