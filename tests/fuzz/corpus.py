"""The fuzz targets, and the valid files that each starts from."""

import importlib
from pathlib import Path

FILE_BREAK = b"--next file--"
TARGETS = sorted(
    path.stem.removeprefix("seeds_").replace("_", "-")
    for path in Path(__file__).parent.glob("seeds_*.py")
)
OF_SEVERAL_FILES = {"rocprofv3", "roctracer", "rmm"}


def seeds_of(target):
    files = importlib.import_module("seeds_" + target.replace("-", "_")).seeds()
    if target in OF_SEVERAL_FILES:
        files["together"] = FILE_BREAK.join(files.values())
    return files
