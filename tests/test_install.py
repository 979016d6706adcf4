"""What `make install` and `make deb` give, used from outside the tree."""

import json
import os
import shlex
import shutil
import sys

import pytest
from harness import BUILD, MIB, ROOT, functions, only, run, succeed, value

# A sanitized library needs its runtime to come first in whatever links it.
pytestmark = pytest.mark.unsanitized

PINS = """#include <sys/mman.h>
static char pages[3][4096] __attribute__((aligned(4096)));
void pin_for_good(void) { mlock(pages[1], 8192); }
int main(void) { mlock(pages[0], 4096); pin_for_good(); return munlock(pages[0], 4096); }
"""
PROJECT = """cmake_minimum_required(VERSION 3.18)
project(user CXX)
find_package(vramscope 1.0 REQUIRED)
add_executable(user user.cpp)
target_link_libraries(user PRIVATE vramscope::analysis)
add_custom_command(TARGET user POST_BUILD COMMAND vramscope::command run -o trace -- ./user)
"""
USER = """#include <vramscope/trace.h>
#include <vramscope/vramscope.h>
#include <vector>
int main() {
    std::vector<char> block(1000);
    vrs_heap *heap = vrs_heap_register("vectors", VRS_SPACE_HOST, 0);
    vrs_note_alloc(heap, block.data(), block.size(), nullptr);
    vrs_trace *trace;
    return vrs_trace_open("absent.vrs", &trace) == VRS_OK;
}
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has since been moved."""
    folder = tmp_path_factory.mktemp("install")
    succeed("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def pkg_config(prefix, *words):
    env = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
    return shlex.split(succeed("pkg-config", *words, env=env))


def compile_with(prefix, package, source, output, *flags):
    flags += (*pkg_config(prefix, "--cflags", "--libs", package), f"-Wl,-rpath,{prefix}/lib")
    succeed(
        "cc", "-g", "-Wall", "-Werror", shutil.copy(source, output.parent), "-o", output, *flags
    )
    return output


def memory_of(prefix, trace):
    report = json.loads(succeed(prefix / "bin/vramscope", "report", "--json", trace))
    return only(only(report["processes"])["memories"])


def recorded(prefix, trace, *words):
    succeed(prefix / "bin/vramscope", "run", "-o", trace, *words)
    return memory_of(prefix, trace)


def dynamic_section(path):
    return succeed("readelf", "--dynamic", "--wide", path)


def test_nothing_installed_points_into_the_tree(prefix):
    for path in [*prefix.glob("bin/*"), *prefix.glob("lib/**/*.so*")]:
        assert str(BUILD) not in dynamic_section(path), path
    for path in [*prefix.glob("lib/pkgconfig/*"), *prefix.glob("lib/cmake/vramscope/*")]:
        assert not any(str(old) in path.read_text() for old in (BUILD, ROOT, prefix.parent)), path


@pytest.mark.parametrize("name", ["libvramscope.so", "libvramscope-analysis.so"])
def test_a_library_has_a_soname_and_versioned_symbols(prefix, name):
    assert f"Library soname: [{name}.1]" in dynamic_section(prefix / "lib" / name)
    lines = succeed("nm", "--dynamic", "--defined-only", prefix / "lib" / name).splitlines()
    symbols = [line.split()[-1] for line in lines if line.split()[1] != "A"]
    assert len(symbols) > 50
    assert all(symbol.startswith("vrs_") and "@@VRAMSCOPE_" in symbol for symbol in symbols)
    assert all("PRIVATE" in symbol for symbol in symbols if symbol.startswith("vrs_hook_"))


def test_c_programs_build_with_pkg_config(prefix, tmp_path):
    pool = compile_with(prefix, "vramscope", ROOT / "examples/pool.c", tmp_path / "pool")
    assert value(recorded(prefix, tmp_path / "trace", pool)["peak_allocated_bytes"]) == 60 * MIB

    source = ROOT / "examples/events.c"
    events = compile_with(prefix, "vramscope-analysis", source, tmp_path / "events")
    assert "from arena in arena_alloc" in succeed(events, *(tmp_path / "trace").iterdir())
    version = succeed(prefix / "bin/vramscope", "--version").split()[-1]
    assert pkg_config(prefix, "--modversion", "vramscope") == [version]


def test_a_cpp_program_builds_with_find_package(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "user.cpp").write_text(USER)
    succeed("cmake", "-S", tmp_path, "-B", tmp_path / "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    succeed("cmake", "--build", tmp_path / "out")
    assert value(memory_of(prefix, tmp_path / "out/trace")["peak_allocated_bytes"]) == 1000


def test_a_back_end_built_on_the_installed_headers_records(prefix, tmp_path):
    source = ROOT / "examples/mlock_backend.c"
    backend = compile_with(prefix, "vramscope", source, tmp_path / "mlock.so", "-shared", "-fPIC")
    program = tmp_path / "pins"
    succeed("cc", "-g", "-x", "c", "-", "-o", program, input=PINS)

    memory = recorded(prefix, tmp_path / "named", "--backends", backend, program)
    assert (memory["space"], memory["runtime"]) == ("pinned", "mlock")
    assert value(memory["peak_allocated_bytes"]) == 3 * 4096
    leak = only(memory["outstanding"])
    assert (leak["bytes"], functions(leak)) == (8192, ["pin_for_good", "main"])

    folder = only(pkg_config(prefix, "--variable=backenddir", "vramscope"))
    installed = shutil.copy(backend, f"{folder}/libvramscope-mlock.so")
    try:
        assert recorded(prefix, tmp_path / "found", program)["allocations"] == 2
        assert "pages pinned with mlock" in run(prefix / "bin/vramscope", "doctor").stdout
    finally:
        os.remove(installed)


def test_a_staged_installation_stays_in_its_stage(tmp_path):
    succeed("cmake", "--install", BUILD, "--prefix", "/opt/tools", env={"DESTDIR": tmp_path})
    assert os.listdir(tmp_path) == ["opt"]
    assert succeed(tmp_path / "opt/tools/bin/vramscope", "--version").startswith("vramscope ")


@pytest.mark.packages
def test_the_debian_package_records_a_real_program(tmp_path):
    succeed("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    package = only(list(tmp_path.glob("vramscope_*.deb")))
    needs = succeed("dpkg-deb", "--field", package, "Depends")
    assert "libdw1" in needs
    assert not any(word in needs for word in ("mpi", "cuda", "hip", "opencl", "vramscope"))
    for extra in tmp_path.glob("vramscope-mpi_*.deb"):
        assert "vramscope (= " in succeed("dpkg-deb", "--field", extra, "Depends")

    succeed("dpkg-deb", "--extract", package, tmp_path / "root")
    prefix = tmp_path / "root/usr"
    assert (prefix / "share/man/man1/vramscope.1.gz").exists()
    assert (prefix / "lib/python3/dist-packages/vramscope/__init__.py").exists()
    memory = recorded(prefix, tmp_path / "trace", BUILD / "examples/leak")
    assert functions(only(memory["outstanding"])) == ["smooth_twice", "process_frame", "main"]


MEASURE_A_BUFFER = """
import pyopencl as cl, vramscope
context = cl.create_some_context(interactive=False)
with vramscope.measure() as used:
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4096)
print(used.peak_bytes)
"""


@pytest.mark.packages
def test_a_build_without_vendors_headers_works_and_says_what_it_lacks(tmp_path):
    build, prefix = BUILD / "bare", tmp_path / "prefix"
    options = [f"-DVRS_CUDA_ROOT={tmp_path}", "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON"]
    options += ["-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_INSTALL_LIBDIR=lib/x86_64-linux-gnu"]
    said = " ".join(run("cmake", "-S", ROOT, "-B", build, *options).stderr.split())
    assert "Left out: the CUDA back end" in said
    assert "Left out: vramscope-mpi" in said
    succeed("cmake", "--build", build, "-j", os.cpu_count(), timeout=1800)
    succeed("cmake", "--install", build, "--prefix", prefix)

    assert "cuda: not in this build" in run(prefix / "bin/vramscope", "doctor").stdout
    assert recorded(prefix, tmp_path / "trace", build / "examples/leak")["allocations"] == 49
    words = ["run", "-o", tmp_path / "python", sys.executable, "-c", MEASURE_A_BUFFER]
    env = {"PYTHONPATH": prefix / "lib/python3/dist-packages"}
    assert succeed(prefix / "bin/vramscope", *words, env=env) == "4096\n"
