"""What every test needs: the build, and ways to record a program and read its report."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("VRS_BUILD", ROOT / "build"))
VRAMSCOPE = BUILD / "bin" / "vramscope"
VENDOR = Path(os.environ.get("VRS_VENDOR", ROOT / "build" / "vendor"))
TORCH_PYTHON = VENDOR / "torch" / "bin" / "python"
SAMPLES = Path(os.environ.get("VRS_SAMPLES", ROOT.parent / "shared" / "data"))
MIB = 1 << 20


def built(name):
    """A test program or library."""
    return BUILD / "tests" / name


def run(*command, env=None, **options):
    """Runs a command to its end, with `env` added to the environment."""
    options = {"capture_output": True, "text": True, "errors": "replace", "timeout": 300} | options
    added = {name: str(value) for name, value in (env or {}).items()}
    return subprocess.run([str(word) for word in command], env=os.environ | added, **options)


def succeed(*command, **options):
    """What a command prints, which must succeed."""
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def vramscope(*arguments, **options):
    return run(VRAMSCOPE, *arguments, **options)


def report(*arguments):
    """The JSON report, which must succeed."""
    result = vramscope("report", "--json", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def only(items):
    assert len(items) == 1, items
    return items[0]


def value(figure):
    """The value of an observed figure, which must have one."""
    assert figure["status"] == "available", figure
    return figure["value"]


def functions(site):
    return [frame["function"] for frame in site["stack"]]


@dataclass
class Recording:
    folder: Path
    result: subprocess.CompletedProcess

    @property
    def processes(self):
        return report(self.folder)["processes"]

    @property
    def process(self):
        return only(self.processes)

    @property
    def memory(self):
        return only(self.process["memories"])


def sample(name):
    """A real file from another tool. They belong to other people, so they are not in the tree."""
    path = SAMPLES / name
    if not path.exists():
        pytest.skip(f"there is no sample {name}; VRS_SAMPLES names their folder")
    return path
