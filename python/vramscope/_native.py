"""libvramscope, the recorder, and whether it is at work."""

import ctypes
import functools
import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from . import _locate
from ._errors import Error, NotRecordingError

OUTPUT_VARIABLE = "VRAMSCOPE_OUTPUT"


def bind(kind: type[ctypes.CDLL], path: Path, **signatures: tuple[Any, ...]) -> ctypes.CDLL:
    """Loads a library. Each signature is a function's result type, and then its parameters'."""
    try:
        library = kind(str(path))
        for name, (result, *parameters) in signatures.items():
            function = getattr(library, name)
            function.restype, function.argtypes = result, parameters
    except OSError as error:
        raise Error(f"cannot load {path}: {error}") from None
    except AttributeError as error:
        raise Error(f"{error}. The library is older than this package: upgrade it") from None
    return library


@functools.cache
def _recorder() -> ctypes.CDLL | None:
    """The recorder, if it has recorded this process, even if it has stopped since."""
    path = _locate.loaded_recorder()
    if not path and not os.environ.get(OUTPUT_VARIABLE):
        return None
    library = bind(
        ctypes.PyDLL,  # these calls are too short to give up the GIL for
        path or _locate.find(_locate.RECORDER),
        vrs_is_recording=(ctypes.c_bool,),
        vrs_recording_path=(ctypes.c_char_p,),
        vrs_last_error=(ctypes.c_char_p,),
        vrs_range_begin=(ctypes.c_uint64, ctypes.c_char_p),
        vrs_range_end=(None, ctypes.c_uint64),
    )
    # A full disk must not turn the program's next range into an exception.
    was_started = library.vrs_is_recording() or (path and os.environ.get(OUTPUT_VARIABLE))
    return library if was_started else None


def _typed(program: str) -> str:
    """The shortest way to name a program in a shell."""
    found = shutil.which(os.path.basename(program))
    return os.path.basename(program) if found == program else program


def _remedy() -> str:
    python = _typed(sys.executable)
    if "ipykernel" in sys.modules:
        return (
            f"Run\n    {shlex.quote(python)} -m vramscope.jupyter install\n"
            "and switch the notebook to the kernel that it names."
        )
    try:
        path = _locate.find(_locate.COMMAND)
        has_launcher = path.is_relative_to(_locate.PACKAGE) and shutil.which(path.name)
        command = path.name if has_launcher else _typed(str(path))
    except Error:
        command = "vramscope"
    return f"Start it with\n    {shlex.join([command, 'run', '--', python, *sys.orig_argv[1:]])}"


def recorder(caller: str) -> ctypes.CDLL:
    """The recorder, for a function that cannot do without."""
    library = _recorder()
    if library is None:
        raise NotRecordingError(
            f"vramscope.{caller} needs a recording, and this process has none. {_remedy()}"
        )
    return library


def is_recording() -> bool:
    """Whether this process is being recorded. False also once the recording has stopped."""
    library = _recorder()
    return library is not None and bool(library.vrs_is_recording())


def own_trace(caller: str) -> Path:
    path = recorder(caller).vrs_recording_path()
    if path is None:
        raise Error("the recording has stopped. Is its folder full, or can it not be written?")
    return Path(os.fsdecode(path))


def recording_path() -> Path:
    """This process's trace. Its folder also holds those of the run's other processes."""
    return own_trace("recording_path")
