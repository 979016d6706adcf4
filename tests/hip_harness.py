"""What the tests of the HIP back end share. Most run on the double in doubles/hip."""

import json

import pytest
from harness import BUILD, ROOT, built, only, vramscope

BACKEND = BUILD / "lib" / "vramscope" / "libvramscope-hip.so"
SOURCES = ROOT / "tests" / "programs" / "hip"
WITH_HIP = ["--backends", "hip"]

# The double's folders. ROCm 7's headers come with PyTorch.
DOUBLES = [pytest.param("hip", id="5"), pytest.param("hip-7", id="7", marks=pytest.mark.torch)]
MACHINE = {"HIP_VISIBLE_DEVICES": "0,1", "LD_LIBRARY_PATH": ""}


def needed(path, remedy):
    if not path.exists():
        pytest.skip(f"there is no {path.name}; {remedy}")
    return path


def program(double="hip"):
    return needed(built(double) / "program", "it needs HIP's headers")


def play(record, *scenario, double="hip", flags=(), status=0, **settings):
    """Records a scenario of the program in programs/hip."""
    options = {"flags": [*WITH_HIP, *flags], "env": MACHINE | settings, "status": status}
    return record(program(double), *scenario, **options)


def calls(recording, *flags):
    result = vramscope("calls", "--json", *flags, recording.folder)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def line_of(text, name):
    """The file and the line of a test program that hold this text."""
    lines = enumerate((SOURCES / name).read_text().splitlines(), 1)
    return str(SOURCES / name), only([number for number, line in lines if text in line])
