"""The wheel of `make wheel`, and pip's build from a git URL. Each is made from a copy of the
source, which is deleted before it is used in a new virtual environment."""

import json
import os
import pty
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from harness import BUILD, MIB, ROOT, VENDOR, functions, only, run, succeed, value

pytestmark = [pytest.mark.packages, pytest.mark.unsanitized]

TOOLS = VENDOR / "wheel-tools"
BUILD_SECONDS = 3600
PLUGINS = {f"libvramscope-{name}.so" for name in ("cuda", "hip", "opencl", "preload", "torch")}
SYSTEM = {"ld-linux-x86-64", "libc", "libdl", "libgcc_s", "libm", "libpthread", "librt", "libutil"}
MEASURE = """
import json, pyopencl as cl, vramscope
def files():
    return {line.split()[-1] for line in open("/proc/self/maps") if ".so" in line}
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
before = files()
with vramscope.measure() as used:
    kept = cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 20)
    cl.Buffer(context, cl.mem_flags.READ_WRITE, 4 << 20).release()
allocations = vramscope.load_report().processes[0].memories[0].allocations
added = files() - before
print(json.dumps([used.peak_bytes, used.leftover_bytes, allocations, [*before], [*added]]))
"""
# Its two functions stand for another libelf, such as the one that HIP loads.
OLD_PROGRAM = """
#include <gnu/libc-version.h>
#include <stdio.h>
#include <stdlib.h>
#include <vramscope/vramscope.h>
void elf_begin(void) { abort(); }
void elf_version(void) { abort(); }
int main(void) {
    vrs_resource *host, *tracking;
    vrs_tracking_options options = {sizeof options, .captures_stacks = true};
    void *block;
    char *text;
    vrs_host_resource_create(&host);
    vrs_tracking_create(host, &options, &tracking);
    vrs_allocate(tracking, 1000, NULL, &block);
    vrs_tracking_outstanding_text(tracking, &text);
    vrs_note_alloc(vrs_heap_register("old", VRS_SPACE_DEVICE, 0), block, 1000, NULL);
    printf("%s%s\\n", text, gnu_get_libc_version());
}
"""


def copy_source(target):
    """The files as they are now, as a git repository."""
    listed = succeed(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT
    )
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name)
    git = ["git", "-C", target, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
        succeed(*git, *words)
    return target


def new_venv(folder):
    """It sees the system's pyopencl."""
    succeed(sys.executable, "-m", "venv", "--system-site-packages", folder)
    return folder


def package_in(venv):
    return only(list(venv.glob("lib/*/site-packages/vramscope")))


def process_of(command, trace, **options):
    return only(json.loads(succeed(command, "report", "--json", trace, **options))["processes"])


def make_wheel(folder):
    source = copy_source(folder / "source")
    succeed("make", "-C", source, "wheel", f"VENDOR={VENDOR}", "BUILD=build", timeout=BUILD_SECONDS)
    shutil.move(source / "build/dist", folder)
    shutil.rmtree(source)


def install_from_git(folder):
    source, pip = copy_source(folder / "source"), new_venv(folder / "venv") / "bin/pip"
    succeed(pip, "install", "--no-cache-dir", f"git+{source.as_uri()}", timeout=BUILD_SECONDS)
    shutil.rmtree(source)


@pytest.fixture(scope="module")
def wheel(once):
    if not shutil.which("micromamba"):
        pytest.skip("there is no micromamba, which `make wheel` needs")
    return only(list(once("wheel", make_wheel).glob("dist/*")))


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    venv = new_venv(tmp_path_factory.mktemp("from_wheel") / "venv[1]")
    succeed(venv / "bin/pip", "install", "--no-index", wheel)
    return venv


@pytest.fixture(scope="module")
def from_git(once):
    return once("from_git", install_from_git) / "venv"


@pytest.fixture(params=["from_wheel", "from_git"])
def venv(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = request.getfixturevalue(request.param)
    monkeypatch.setenv("PATH", f"{folder / 'bin'}:/usr/bin:/bin")
    return folder


# Both ways


def test_a_real_program_is_recorded_and_reported(venv):
    options = {"env": {"POCL_MEMORY_LIMIT": 1}}
    succeed("vramscope", "run", "-o", "trace", "--", "clpeak", "--transfer-bandwidth", **options)
    memory = only(process_of("vramscope", "trace")["memories"])
    assert (memory["allocations"], memory["frees"]) == (1, 1)
    assert value(memory["peak_allocated_bytes"]) == 128 * MIB
    succeed("vramscope", "export", "--format", "sqlite", "-o", "trace.db", "trace")
    assert succeed("sqlite3", "trace.db", "pragma integrity_check") == "ok\n"


def test_python_measures_with_one_recorder(venv):
    printed = succeed("vramscope", "run", "-o", "trace", "--", "python", "-c", MEASURE)
    peak_bytes, leftover_bytes, allocations, before, added = json.loads(printed)
    assert (peak_bytes, leftover_bytes, allocations) == (5 * MIB, MIB, 2)
    recorder = only([path for path in before + added if "/libvramscope.so" in path])
    assert recorder.startswith(f"{package_in(venv)}/")
    if (package_in(venv) / "lib/bundled").exists():
        outside = [path for path in added if not path.startswith(f"{package_in(venv)}/")]
        assert {os.path.basename(path).partition(".so")[0] for path in outside} <= SYSTEM
    unrecorded = run("python", "-c", "import vramscope; vramscope.measure()")
    assert "\n    vramscope run -- python -c" in unrecorded.stderr


def test_every_part_is_installed(venv):
    package = package_in(venv)
    assert set(os.listdir(package / "lib/vramscope")) == PLUGINS
    assert set(os.listdir(package / "include/vramscope")) == set(
        os.listdir(ROOT / "include/vramscope")
    )
    assert (package / "py.typed").exists() and (venv / "share/man/man1/vramscope.1").exists()
    assert (venv / "bin/vramscope").read_bytes().startswith(b"\x7fELF")


def test_programs_build_against_the_package(venv, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.18)
        project(user C)
        find_package(vramscope REQUIRED)
        add_executable(events {ROOT / "examples/events.c"})
        target_link_libraries(events PRIVATE vramscope::analysis)
        """
    )
    (package := tmp_path / "package").symlink_to(package_in(venv))  # CMake cannot take brackets
    succeed("cmake", "-S", ".", "-B", "out", f"-DCMAKE_PREFIX_PATH={package}")
    succeed("cmake", "--build", "out")
    env = {"PKG_CONFIG_PATH": package / "lib/pkgconfig"}
    flags = succeed("pkg-config", "--cflags", "--libs", "vramscope", env=env).split()
    succeed("cc", ROOT / "examples/pool.c", "-o", "pool", *flags, f"-Wl,-rpath,{package}/lib")
    succeed("vramscope", "run", "-o", "trace", "--", "./pool")
    assert "from arena" in succeed("out/events", *(tmp_path / "trace").iterdir())


def test_a_build_without_its_dependencies_names_them(tmp_path):
    source, venv = copy_source(tmp_path / "source"), new_venv(tmp_path / "venv")
    result = run(venv / "bin/pip", "install", source, env={"PKG_CONFIG_LIBDIR": tmp_path})
    assert result.returncode != 0
    assert re.search(r"apt-get install gcc .*libdw-dev .*libyajl-dev", result.stderr), result.stderr


# The wheel


def test_the_wheel_needs_only_glibc_2_28_and_libgcc(wheel, from_wheel):
    assert wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    files = [path for path in package_in(from_wheel).rglob("*") if path.is_file()]
    files = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    for file in [*files, from_wheel / "bin/vramscope"]:
        headers = succeed("objdump", "--private-headers", file)
        needed = set(re.findall(r"NEEDED +(\S+)", headers)) - {path.name for path in files}
        assert {name.partition(".so")[0] for name in needed} <= SYSTEM, file
        for paths in re.findall(r"R(?:UN)?PATH +(\S+)", headers):
            assert all(path.startswith("$ORIGIN") for path in paths.split(":")), file
        for family, newest in (("GLIBC", [2, 28]), ("GCC", [7, 0, 0])):
            for version in re.findall(rf" {family}_(\S+)", headers):
                assert [int(part) for part in version.split(".")] <= newest, file
        if "bundled" not in file.parts and file.name != "vramscope" and "analysis" not in file.name:
            assert "-vramscope.so" not in headers, file


def test_what_is_bundled_has_private_names_and_a_licence(from_wheel):
    package = package_in(from_wheel)
    libraries = list((package / "lib/bundled").iterdir())
    names = {library.name.partition("-vramscope.so")[0][3:] for library in libraries}
    assert names == {
        "bz2",
        "dw",
        "elf",
        "lzma",
        "ncursesw",
        "sqlite3",
        "tinfow",
        "yajl",
        "z",
        "zstd",
    }
    for library in libraries:
        assert f"soname: [{library.name}]" in succeed("readelf", "--dynamic", library)
        rows = map(str.split, succeed("nm", "--dynamic", "--defined-only", library).splitlines())
        public = {name for _, kind, name in rows if kind != "A" and "vrs_bundled_" not in name}
        assert {name.partition("@")[0] for name in public} <= {"_init", "_fini"}, library
    licensed = {"bzip2", "elfutils", "gcc", "liblzma", "libzlib", "ncurses", "yajl", "zstd"}
    assert {path.parent.name for path in package.glob("licenses/*/*")} == licensed
    notice = (package / "licenses/NOTICE").read_text()
    assert "libsqlite" in notice and re.search(r"source: \S+/elfutils-[\d.]+tar", notice)


def test_the_wheel_works_on_glibc_2_28_beside_a_programs_own_libraries(wheel, tmp_path):
    zipfile.ZipFile(wheel).extractall(tmp_path)
    package, glibc = tmp_path / "vramscope", TOOLS / "x86_64-conda-linux-gnu/sysroot/lib64"
    command, loader = package / "bin/vramscope", glibc / "ld-linux-x86-64.so.2"
    command.chmod(0o755)
    succeed(TOOLS / "bin/patchelf", "--set-interpreter", loader, command)
    (tmp_path / "old.c").write_text(OLD_PROGRAM)
    flags = [f"-I{package}/include", f"-L{package}/lib", "-lvramscope", "-g", "-rdynamic"]
    flags += [f"-Wl,-rpath,{package}/lib", f"-Wl,--dynamic-linker={loader}"]
    succeed(TOOLS / "bin/x86_64-conda-linux-gnu-gcc", "old.c", "-o", "old", *flags, cwd=tmp_path)

    shutil.copy(TOOLS / "lib/libgcc_s.so.1", tmp_path)
    options = {"env": {"LD_LIBRARY_PATH": f"{glibc}:{tmp_path}"}, "cwd": tmp_path}
    backends = "--backends=opencl,cuda,hip,torch"
    result = run(command, "run", "-o", "trace", backends, "--", "./old", **options)
    assert result.returncode == 0 and ".so" not in result.stderr, result.stderr
    assert re.search(r"main at \S*old.c:\d+\n.*2\.28\n", result.stdout, re.DOTALL), result.stdout
    process = process_of(command, "trace", **options)
    site = only(only([m for m in process["memories"] if m["space"] == "device"])["outstanding"])
    assert (process["complete"], site["bytes"], functions(site)) == (True, 1000, ["main"])


def test_the_wheel_demangles_and_sees_calls_of_newer_glibcs(from_wheel, tmp_path):
    command, package = from_wheel / "bin/vramscope", package_in(from_wheel)
    flags = [f"-I{package}/include", f"-L{package}/lib", "-lvramscope"]
    succeed("c++", ROOT / "tests/programs/misc/symbols.cpp", "-o", tmp_path / "names", *flags)
    env = {"LD_LIBRARY_PATH": package / "lib"}
    succeed(command, "run", "-o", tmp_path / "trace", "--", tmp_path / "names", env=env)
    assert "gpu::pool<float>::grow" in succeed(command, "report", tmp_path / "trace")

    preload = "lib/vramscope/libvramscope-preload.so"
    ours, natives = (
        succeed("nm", "--dynamic", "--defined-only", "--just-symbols", prefix / preload)
        for prefix in (package, BUILD)
    )
    assert ours == natives
    recorder = only(list(package.glob("lib/libvramscope.so.*")))
    assert " w _dl_find_object\n" in succeed("nm", "--dynamic", recorder)


def test_the_live_view_uses_the_systems_terminfo(from_wheel, tmp_path):
    command = from_wheel / "bin/vramscope"
    assert not any(
        os.fsencode(TOOLS) in library.read_bytes()
        for library in package_in(from_wheel).glob("lib/bundled/*")
    )
    keys, terminal = pty.openpty()
    env = {"TERM": "xterm-256color", "HOME": tmp_path}
    with subprocess.Popen([command, "top", tmp_path], stdout=terminal, env=env) as top:
        os.close(terminal)
        shown = b""
        while b"\x1b[?1049h" not in shown:  # the alternate screen; reading fails if it ends first
            shown += os.read(keys, 4096)
        os.write(keys, b"q")
        assert top.wait(60) == 0
    os.close(keys)


@pytest.mark.parametrize("place", ["--target", "--prefix"])
def test_the_command_finds_the_package_wherever_pip_puts_it(wheel, from_wheel, tmp_path, place):
    pip = [from_wheel / "bin/pip", "install", "--no-index", "--ignore-installed"]
    succeed(*pip, place, tmp_path / "there", wheel)
    launcher = only([p for p in tmp_path.rglob("bin/vramscope") if p.parts[-3] != "vramscope"])
    (tmp_path / "link").symlink_to(launcher)
    assert succeed(tmp_path / "link", "--version").startswith("vramscope ")
    result = run(shutil.copy(launcher, tmp_path))
    assert result.returncode == 2 and "Link to this file instead of copying it" in result.stderr
