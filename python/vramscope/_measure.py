"""The peak and leftover bytes of a block of code, through <vramscope/meter.h>."""

import ctypes
import functools
import threading
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from typing import get_args

from . import _locate
from ._errors import Error, UnknownFigureError
from ._native import bind, recorder
from ._observed import Kind, Observed, Space, memory_name, size_text


@dataclass(frozen=True, kw_only=True, repr=False)
class Measurement:
    """What one memory went through during a block of code."""

    space: Space
    runtime: str | None
    device: int | None
    device_name: str | None
    device_uuid: str | None
    allocations: int | None
    """None, as `frees` is, if a ring has folded the start of the block."""
    frees: int | None
    peak_bytes: Observed[int]
    """The highest allocated bytes, less those at entry."""
    leftover_bytes: Observed[int]
    """Allocated bytes at exit, less those at entry. Below 0 if more was freed than allocated."""
    initial_allocated_bytes: Observed[int]
    peak_allocated_bytes: Observed[int]
    final_allocated_bytes: Observed[int]
    initial_reserved_bytes: Observed[int]
    peak_reserved_bytes: Observed[int]
    final_reserved_bytes: Observed[int]

    def __str__(self) -> str:
        name = memory_name(self.space, self.runtime, self.device)
        if self.peak_bytes.value is None:
            return f"{name}: unknown, because {self.peak_bytes.reason}"
        return (
            f"{name}: peak {size_text(self.peak_bytes, '+')} "
            f"({size_text(self.peak_allocated_bytes)} in all), "
            f"leftover {size_text(self.leftover_bytes, '+')}"
        )

    def __repr__(self) -> str:
        return f"<Measurement {self}>"


_FIGURES = (
    "peak_bytes",
    "leftover_bytes",
    "initial_allocated_bytes",
    "peak_allocated_bytes",
    "final_allocated_bytes",
    "initial_reserved_bytes",
    "peak_reserved_bytes",
    "final_reserved_bytes",
)


def _text(text: bytes | None) -> str | None:
    return None if text is None else text.decode(errors="replace")


class _Observed(ctypes.Structure):
    _fields_ = (
        ("status", c_int),
        ("kind", c_int),
        ("value", c_int64),
        ("why", c_char_p),
        ("is_fraction", c_bool),
        ("fraction", c_double),
    )

    def plain(self) -> Observed[int]:
        if self.status == 0:
            return Observed(status="unavailable", reason=_text(self.why))
        if self.status == 1:
            return Observed(status="unsupported", reason=_text(self.why))
        kind = get_args(Kind)[self.kind]
        return Observed(status="available", value=self.value, kind=kind, source=_text(self.why))


class _Measurement(ctypes.Structure):
    _fields_ = (
        ("space", c_int),
        ("device", c_int64),
        ("runtime", c_char_p),
        ("device_name", c_char_p),
        ("device_uuid", c_char_p),
        ("allocations", c_int64),
        ("frees", c_int64),
        *((name, _Observed) for name in _FIGURES),
    )

    def plain(self) -> Measurement:
        return Measurement(
            space=get_args(Space)[self.space],
            runtime=_text(self.runtime),
            device=self.device if self.device >= 0 else None,
            device_name=_text(self.device_name),
            device_uuid=_text(self.device_uuid),
            allocations=self.allocations if self.allocations >= 0 else None,
            frees=self.frees if self.frees >= 0 else None,
            **{name: getattr(self, name).plain() for name in _FIGURES},
        )


@functools.cache
def _library() -> ctypes.CDLL:
    """Loaded at the first measurement, with its symbols kept apart from the program's."""
    return bind(
        ctypes.CDLL,
        _locate.find(_locate.ANALYSIS),
        vrs_meter_create=(c_int, POINTER(c_void_p)),
        vrs_meter_destroy=(None, c_void_p),
        vrs_meter_read=(c_int, c_void_p),
        vrs_meter_measurement=(POINTER(_Measurement), c_void_p, c_size_t),
    )


def _last_error() -> str:
    return _text(recorder("measure").vrs_last_error()) or ""


def _read(handle: c_void_p) -> tuple[Measurement, ...] | str:
    """The measurements, or the reason that there are none."""
    library = _library()
    if library.vrs_meter_read(handle) != 0:
        return _last_error()
    found: list[Measurement] = []
    while measurement := library.vrs_meter_measurement(handle, len(found)):
        found.append(measurement.contents.plain())
    return tuple(found)


class Meter:
    """The context manager that `measure` returns. Inside the block it gives the figures so far."""

    def __init__(self, space: Space | None = None, device: int | None = None) -> None:
        if space is not None and space not in get_args(Space):
            raise ValueError(f"{space!r} is not a space. Those are {', '.join(get_args(Space))}")
        if device is not None and not isinstance(device, int):
            raise TypeError(f"a device is named by its ordinal, such as 0, not by {device!r}")
        self._space, self._device = space, device
        self._lock = threading.RLock()
        self._handle = c_void_p()
        self._result: tuple[Measurement, ...] | str = "the block has not begun. Use `with`"

    def __enter__(self) -> "Meter":
        if self._handle:
            raise Error("this meter is running already. Call vramscope.measure() for another")
        recorder("measure")
        if _library().vrs_meter_create(ctypes.byref(self._handle)) != 0:
            self._result = "the recording had stopped before the block began"
        return self

    def __exit__(self, *exception: object) -> None:
        # A failure waits until a figure is asked for, so as not to hide the block's own exception.
        with self._lock:
            handle, self._handle = self._handle, c_void_p()
            try:
                self._result = _read(handle) if handle else self._result
            finally:
                _library().vrs_meter_destroy(handle)

    @property
    def memories(self) -> tuple[Measurement, ...]:
        """Every memory that the process has used: devices first, the highest peak first."""
        with self._lock:
            result = _read(self._handle) if self._handle else self._result
        if isinstance(result, str):
            raise UnknownFigureError(f"nothing was measured: {result}")
        return result

    @property
    def memory(self) -> Measurement:
        """The first of `memories` that has the space and device given to `measure`."""
        memories = self.memories
        for memory in memories:
            if self._space in (None, memory.space) and self._device in (None, memory.device):
                return memory
        if not memories:
            raise UnknownFigureError(
                "this process has not used any memory that vramscope records. "
                "`vramscope doctor` says what can be recorded"
            )
        wanted = memory_name(self._space or "device", None, self._device)
        names = ", ".join(memory_name(m.space, m.runtime, m.device) for m in memories)
        raise UnknownFigureError(f"this process has not used {wanted} memory, only: {names}")

    @property
    def peak_bytes(self) -> int:
        """How far the allocated bytes of `memory` rose above those at entry."""
        return self.memory.peak_bytes.require()

    @property
    def leftover_bytes(self) -> int:
        """The allocated bytes of `memory` at exit, less those at entry."""
        return self.memory.leftover_bytes.require()

    def _lines(self) -> list[str]:
        try:
            return [str(memory) for memory in self.memories] or ["no recorded memory was used"]
        except UnknownFigureError as error:
            return [str(error)]

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def __repr__(self) -> str:
        return f"<Meter {'; '.join(self._lines())}>"


def measure(*, space: Space | None = None, device: int | None = None) -> Meter:
    """Measures what the whole process allocates during a `with` block.

        with vramscope.measure() as used:
            model(batch)
        assert used.peak_bytes < 2**30 and used.leftover_bytes == 0

    Those two figures are of the device whose memory rose highest, or of the host if the process has
    used no device. `space` and `device` choose another memory, and `memories` has them all.
    """
    recorder("measure")
    return Meter(space, device)
