"""Builds and installs the C parts, in a form that a wheel can hold."""

import os
import shutil
import subprocess
import sys
from pathlib import Path


def cuda_options() -> list[str]:
    """NVIDIA's headers are build requirements. Without build isolation, CMake looks for its own."""
    headers = (Path(folder, "nvidia/cu13/include") for folder in sys.path)
    needed = ("cupti.h", "cuda.h", "crt", "nvtx3")
    whole = [folder for folder in headers if all((folder / name).exists() for name in needed)]
    return [f"-DVRS_CUDA_ROOT={whole[0].parent if whole else ''}"]


def missing_dependencies(source: Path, cause: str) -> str:
    packages = subprocess.check_output(["sh", source / "scripts/setup.sh", "--list", "build"])
    return (
        f"vramscope: {cause}. A build from source needs a C compiler, make, CMake, pkg-config, "
        "the OpenCL headers and the development files of libdw, libelf, zstd, zlib, yajl, SQLite "
        f"and ncursesw. On Debian and Ubuntu:\n    apt-get install {packages.decode().strip()}"
    )


def remove_links(libraries: Path, cmake_files: list[Path]) -> None:
    """A wheel holds no links, and a copy of a library could be loaded beside the original. So the
    one file has the soname, and the name that linkers look for is a linker script."""
    for link in libraries.glob("*.so"):
        soname, file = link.parent / os.readlink(link), link.resolve()
        file.replace(soname)
        link.unlink()
        link.write_text(f"INPUT({soname.name})\n")
        for config in cmake_files:
            config.write_text(config.read_text().replace(file.name, soname.name))


def install(source: Path, build: Path, prefix: Path, options: list[str]) -> None:
    if not shutil.which("cmake"):
        sys.exit(missing_dependencies(source, "cmake is not on PATH"))
    options = [
        "-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O2 -DNDEBUG",  # with the symbol tables that reports use
        "-DVRS_PYTHON_DIR=",
        *cuda_options(),
        *options,
    ]
    if subprocess.run(["cmake", "-S", source, "-B", build, *options]).returncode != 0:
        sys.exit(missing_dependencies(source, "CMake failed, for the reason above"))
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    if subprocess.run(["cmake", "--build", build, "--parallel", jobs]).returncode != 0:
        sys.exit("vramscope: the C parts did not compile, for the reason above")
    unstaged = os.environ | {"DESTDIR": ""}
    subprocess.run(["cmake", "--install", build, "--prefix", prefix], check=True, env=unstaged)
    remove_links(prefix / "lib", list(prefix.glob("lib/cmake/vramscope/*")))
