"""Packs the GPU tests into a folder that runs on a machine without our dependencies.

pack_gpu_kit.py BUILD KIT
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "tests" / "gpu"
LIMIT_BYTES = 50_000_000
GLIBC = re.compile(r"lib(c|m|dl|rt|pthread)\.so")

# The loader takes the search path as an option, so the programs under test inherit none of it.
WRAPPER = """#!/bin/sh
kit=$(dirname "$(dirname "$(readlink -f "$0")")")
exec {loader} --library-path "$kit/lib:$kit/bundled${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}" \\
    "$kit/libexec/{name}" "$@"
"""


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def wrap(program: Path, kit: Path) -> None:
    """Adds a program, the libraries that it needs beyond glibc, and a script that starts it."""
    needs = output_of("ldd", program)
    for name, path in re.findall(r"(\S+) => (.+) \(0x", needs):
        if not GLIBC.match(name) and not (kit / "lib" / name).exists():
            shutil.copy(path, kit / "bundled" / name)
    (loader,) = re.findall(r"^\s*(/\S+) \(0x", needs, re.MULTILINE)
    shutil.copy(program, kit / "libexec")
    wrapper = kit / "bin" / program.name
    wrapper.write_text(WRAPPER.format(loader=loader, name=program.name))
    wrapper.chmod(0o755)


def add_headers(build: Path, kit: Path) -> None:
    """NVML's and NVTX's, which some toolkits lack."""
    cache = (build / "CMakeCache.txt").read_text()
    (folder,) = re.findall(r"^NVML_INCLUDE_DIR:PATH=(.*)", cache, re.MULTILINE)
    shutil.copytree(Path(folder, "nvtx3"), kit / "include" / "nvtx3")
    shutil.copy(Path(folder, "nvml.h"), kit / "include")


def pack(build: Path, kit: Path) -> None:
    capture = build / "tests" / "libcapture.so"
    if not capture.exists():
        sys.exit(f"pack_gpu_kit: {build} was built without the tests or without NVIDIA's headers")
    if (kit / "bundled").exists():
        shutil.rmtree(kit)
    if kit.exists() and any(kit.iterdir()):
        sys.exit(f"pack_gpu_kit: {kit} is neither empty nor an earlier kit")
    for folder in ("bundled", "libexec"):
        (kit / folder).mkdir(parents=True)

    output_of("cmake", "--install", build, "--prefix", kit)
    wrap(kit / "bin" / "vramscope", kit)
    wrap(build / "tests" / "list_calls", kit)
    wrap(build / "tests" / "conformance_cuda", kit)
    shutil.copy(capture, kit / "lib")
    add_headers(build, kit)
    shutil.copytree(SOURCE / "programs", kit / "programs")
    for script in SOURCE.glob("*.py"):
        shutil.copy(script, kit)

    size = sum(path.stat().st_size for path in kit.rglob("*") if path.is_file())
    if size >= LIMIT_BYTES:
        sys.exit(f"pack_gpu_kit: {kit} holds {size} bytes, and the limit is {LIMIT_BYTES}")
    print(f"The kit is {size / 1e6:.1f} MB. On the machine with the GPU: python3 {kit}/run.py")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: pack_gpu_kit.py BUILD KIT")
    pack(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
