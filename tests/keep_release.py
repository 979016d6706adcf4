"""`make keep-release` stores what this build writes, to test every later one on.

Run it once for a release, in a checkout whose path may be published.
"""

import gzip
import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

import cuda_harness as cuda
import hip_harness as hip
from harness import BUILD, ROOT, built, only, run, vramscope
from json_harness import SCHEMAS_AND_COMMANDS, documents, objects, write_inputs

import abi

RELEASES = ROOT / "tests" / "releases"
MPI = BUILD / "bin/vramscope-mpi"
CUDA = cuda.folder() / "program"
CHURN = [built("ring_churn"), "tally", 2, 30_000, "paced"]
PYTHON = [sys.executable, "-B", ROOT / "tests/programs/python/scenarios.py", "generators"]

# Each trace's arguments to `vramscope run`, and its environment. CUDA and HIP are the doubles.
SEALED = {
    "every-event": ([built("every_event")], {}),
    "opencl": ([BUILD / "examples/leak"], {}),
    "cuda-work": ([CUDA, "every_command"], cuda.machine()),
    "cuda-failure": ([CUDA, "capped_pool"], cuda.machine()),
    "hip": ([*hip.WITH_HIP, built("hip") / "program", "every_command"], hip.MACHINE),
    "python": (PYTHON, {"BRIDGE": built("libpython_bridge.so")}),
    "folded": (["--ring", "512K", *CHURN], {}),
}
# Each is recorded by the library alone. Most of such a file is unused space, so it is kept packed.
UNSEALED = {
    "mapped": ([built("every_event")], {}),
    "unmapped": ([built("every_event")], {"VRAMSCOPE_NO_MAPPING": 1}),
    "ring": ([built("every_event")], {"VRAMSCOPE_RING": 512 << 10}),
}


def answers(trace):
    """What each command that prints JSON says of a trace."""
    commands = {
        "report": ["report", trace],
        "calls": ["calls", trace],
        "replay": ["replay", trace],
        "check": ["check", "--no-leaks", "--no-failures", "--max-peak=1M", trace],
        "diff": ["diff", trace, trace],
    }
    said = {name: vramscope(*words, "--json") for name, words in commands.items()}
    assert said["report"].returncode == 0, said["report"].stderr
    return {
        name: json.loads(f"[{','.join(result.stdout.splitlines())}]")
        if name == "calls"
        else json.loads(result.stdout)
        for name, result in said.items()
        if result.returncode < 2
    }


def options():
    """Each command with each of its options, as in `report --json`."""
    commands = re.findall(r"^  ([a-z]+)  ", vramscope("--help").stdout, re.MULTILINE)
    assert "report" in commands
    helps = {command: vramscope(command, "--help").stdout for command in commands}
    if MPI.exists():
        helps[MPI.name] = run(MPI, "--help").stdout
    return {
        f"{command} {option}"
        for command, text in helps.items()
        for names in re.findall(r"^  (-\w)?,? +(--[\w-]+)", text, re.MULTILINE)
        for option in filter(None, names)
    }


def keys(scratch):
    """Each schema with each of its keys, as in `report .processes.pid`."""
    folder = write_inputs(scratch)
    return {
        f"{schema} {path}.{key}"
        for schema, command in SCHEMAS_AND_COMMANDS
        for path, item in objects(documents(command, folder))
        for key in item
    }


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in sorted(lines)))


def record(name, scratch):
    folder = scratch / name
    if name in SEALED:
        words, env = SEALED[name]
        vramscope("run", "-o", folder, *words, env=env, cwd=scratch).check_returncode()
    else:
        words, env = UNSEALED[name]
        folder.mkdir()
        run(*words, env=env | {"VRAMSCOPE_OUTPUT": folder}).check_returncode()
    return only(list(folder.iterdir())).rename(scratch / f"{name}.vrs")


def keep(release):
    release.mkdir(parents=True)
    abi.describe(abi.HEADERS, abi.exports(), release / "interface.abi")
    write_lines(release / "options.txt", options())
    with tempfile.TemporaryDirectory() as scratch:
        write_lines(release / "keys.txt", keys(Path(scratch)))
        for name in SEALED | UNSEALED:
            trace = record(name, Path(scratch))
            (release / f"{name}.json").write_text(json.dumps(answers(trace)) + "\n")
            if name in SEALED:
                shutil.copy(trace, release)
            else:
                (release / f"{name}.vrs.gz").write_bytes(gzip.compress(trace.read_bytes(), mtime=0))


if __name__ == "__main__":
    keep(RELEASES / re.search(r"\d+\.\d+", vramscope("--version").stdout)[0])
