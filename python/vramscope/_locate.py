"""Finds the command and the C libraries, which lie under one prefix."""

import ctypes
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from ._errors import Error

RECORDER = "libvramscope.so.1"
ANALYSIS = "libvramscope-analysis.so.1"
COMMAND = "bin/vramscope"
LIBRARY_FOLDERS = ("lib", "lib64", "lib/*-linux-gnu")
PACKAGE = Path(__file__).resolve().parent


def loaded_recorder() -> Path | None:
    """The file of the recorder that is in this process already."""
    try:
        recorder = ctypes.CDLL(RECORDER, mode=os.RTLD_NOLOAD)
    except OSError:
        return None
    info = (ctypes.c_char_p * 4)()  # a Dl_info, which begins with the file's name
    ctypes.CDLL(None).dladdr(recorder.vrs_version, info)
    return Path(os.fsdecode(info[0] or RECORDER)).resolve()


def _prefixes() -> Iterator[Path]:
    if recorder := loaded_recorder():
        yield recorder.parents[2 if recorder.parent.match("lib/*-linux-gnu") else 1]
    yield PACKAGE  # from a wheel
    if PACKAGE.parent.name == "python":  # in a checkout
        yield PACKAGE.parent.parent / "build"
    yield from (folder.parent for folder in PACKAGE.parents[:3] if folder.name == "lib")
    if command := shutil.which("vramscope"):
        yield Path(command).resolve().parent.parent


def find(file: str) -> Path:
    """The command, or a library, of the nearest installation."""
    for prefix in _prefixes():
        for folder in LIBRARY_FOLDERS:
            for recorder in prefix.glob(f"{folder}/{RECORDER}"):
                path = prefix / file if file == COMMAND else recorder.with_name(file)
                if path.is_file():
                    return path
    raise Error(
        f"cannot find {file}. Run `make` in vramscope's source, or put the `vramscope` command of "
        "an installation on PATH"
    )
