"""Allocators for the tests of the Python package. They only make notes, at made-up addresses."""

import ctypes
import itertools
from ctypes import c_char_p, c_int, c_size_t, c_uint64, c_void_p

MIB = 1 << 20
HANDLES, CACHING, DRIVER = 2, 4, 8
SPACES = ["device", "managed", "pinned", "host"]

library = ctypes.CDLL("libvramscope.so.1")
library.vrs_note_alloc.argtypes = [c_void_p, c_void_p, c_size_t, c_void_p]
library.vrs_note_free.argtypes = [c_void_p, c_void_p, c_void_p]
library.vrs_note_failure.argtypes = [c_void_p, c_size_t, c_size_t]
addresses = itertools.count(1 << 40, 1 << 32)


class Options(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("runtime", c_char_p),
        ("space", c_int),
        ("device", c_int),
        ("parent", c_void_p),
        ("flags", c_uint64),
    )


class Heap:
    def __init__(self, space="device", device=0, flags=0):
        options = Options(
            ctypes.sizeof(Options), b"heap", b"test", SPACES.index(space), device, None, flags
        )
        self.handle = c_void_p()
        assert library.vrs_heap_create(ctypes.byref(options), ctypes.byref(self.handle)) == 0

    def alloc(self, size, address=None):
        address = address or next(addresses)
        library.vrs_note_alloc(self.handle, address, size, None)
        return address

    def free(self, address):
        library.vrs_note_free(self.handle, address, None)

    def fail(self, size):
        library.vrs_note_failure(self.handle, size, 0)
