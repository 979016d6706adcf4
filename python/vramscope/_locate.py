"""Finds the command and the C libraries, which lie in bin/ and lib/ of one prefix."""

import ctypes
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from ._errors import Error

RECORDER = "libvramscope.so.1"
ANALYSIS = "libvramscope-analysis.so.1"
COMMAND = "bin/vramscope"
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


def _source_trees() -> Iterator[Path]:
    """The checkout that the package is in, or that pip installed it from."""
    from urllib.parse import unquote

    yield PACKAGE.parent.parent
    for record in PACKAGE.parent.glob("vramscope-*.dist-info/direct_url.json"):
        url = json.loads(record.read_bytes())["url"]
        if url.startswith("file://"):
            yield Path(unquote(url.removeprefix("file://"), errors="surrogateescape"))


def _prefixes() -> Iterator[Path]:
    if recorder := loaded_recorder():
        yield recorder.parent.parent
    yield PACKAGE  # for a wheel that holds the binaries
    yield from (tree / "build" for tree in _source_trees() if (tree / "python/vramscope").is_dir())
    yield from (folder.parent for folder in PACKAGE.parents[:3] if folder.name == "lib")
    if command := shutil.which("vramscope"):
        yield Path(command).resolve().parent.parent


def find(file: str) -> Path:
    """A file of the nearest installation, named from its prefix."""
    for prefix in _prefixes():
        if (prefix / file).is_file() and (prefix / "lib" / RECORDER).is_file():
            return prefix / file
    raise Error(
        f"cannot find {file}. Run `make` in vramscope's source, or put the `vramscope` command of "
        "an installation on PATH"
    )
