"""Programs that the real hipcc built, on AMD's real runtimes. With no GPU, every call fails."""

import errno
import re
import sys
from pathlib import Path

import pytest
from cuda_harness import device_memory, kernels
from harness import ROOT, VENDOR, built, only, run
from hip_harness import BACKEND, MACHINE, SOURCES, WITH_HIP, calls, needed

pytestmark = pytest.mark.unsanitized

SCALE = "void demo::scale<float, 3>(float*, float)"
ROCM6 = VENDOR / "hip-6.3.3" / "lib" / "libamdhip64.so.6"
RUNTIMES = ["5.2", pytest.param("6.3", marks=pytest.mark.rocm6)]


def library_of(version):
    if version == "6.3":
        return needed(ROCM6, "`make test-full` installs it")
    return Path(re.search(r"libamdhip64\S+ => (\S+)", run("ldd", subject()[0]).stdout)[1])


def subject(loader="linked"):
    if loader == "linked":
        return [needed(built("hip_real"), "it needs hipcc")]
    library = needed(built("libhip_real_spt.so"), "it needs hipcc")
    return [sys.executable, SOURCES / "loader.py", library]


def on(version, folder):
    """The start of a command that takes this runtime for the one that hipcc linked, with no GPU."""
    library = library_of(version)
    (folder / library_of("5.2").name).symlink_to(library)
    return ["env", f"LD_LIBRARY_PATH={folder}:{library.parent}", "ROCR_VISIBLE_DEVICES=-1"]


def plain(function):
    return function.removesuffix("_spt")


@pytest.mark.parametrize("version", RUNTIMES)
@pytest.mark.parametrize("loader", ["linked", "python"])
def test_a_program_behaves_the_same_and_its_calls_are_true(record, tmp_path, version, loader):
    command = [*on(version, tmp_path), *subject(loader)]
    bare = run(*command)
    recording = record(*command, flags=WITH_HIP, status=3)
    expected = bare.stdout
    if version == "6.3":
        # Its start-up leaves ENOENT in errno, and happens in a call of the back end's own.
        expected = expected.replace(f"100 {errno.ENOENT}\n", f"100 {errno.EDOM}\n", 1)
    assert (bare.returncode, recording.result.stdout) == (3, expected)

    error = {"5.2": 101, "6.3": 100}[version]
    shown = [line.split()[0] for line in bare.stdout.splitlines()[:-1]]
    shown.append("__hipPushCallConfiguration")
    seen = calls(recording)
    assert [(plain(c["function"]), c["result"]) for c in seen] == [(name, error) for name in shown]
    assert "recorded 12 API calls" in recording.result.stderr
    assert "of which 12 failed" in recording.result.stderr
    malloc, pinned, _, copy, memset, scale, fill, back, *_ = seen
    host = re.search(r"host (\S+)", recording.result.stderr)[1]
    assert (malloc["args"]["size"], pinned["args"]["size"]) == (4096, 8192)
    assert (copy["src"], copy["bytes"], back["dst"], back["bytes"]) == (host, 1234, host, 2345)
    assert (memset["args"]["value"], memset["args"]["sizeBytes"]) == (7, 99)
    assert (scale["kernel"], fill["kernel"]) == (SCALE, "fill")
    assert {20, 2, 3, 64, 4, 128} <= set(scale["args"].values())
    assert "hipMemcpyHostToDevice" in copy["text"]
    assert scale["function"].endswith("_spt") == (loader == "python")


@pytest.mark.rocm6
def test_the_runtime_gets_the_calls_that_the_trace_has(record, tmp_path):
    recording = record(
        *on("6.3", tmp_path), *subject("python"), tmp_path / "seen", flags=WITH_HIP, status=3
    )
    witnessed = (tmp_path / "seen").read_text().split()
    traced = [plain(call["function"]) for call in calls(recording)]
    assert len(traced) == 12
    assert [name for name in witnessed if name in traced] == traced


@pytest.mark.parametrize("loader", ["linked", "python"])
def test_the_same_program_succeeds_on_the_double(record, loader):
    env = MACHINE | {"LD_LIBRARY_PATH": built("hip")}
    recording = record(*subject(loader), flags=WITH_HIP, env=env, status=3)
    assert recording.result.stdout == run(*subject(loader), env=env).stdout
    by_chevrons = "void demo::scale<double, 1>(double*, double)"
    assert set(kernels(recording.process)) == {SCALE, "fill", by_chevrons}
    site = only(device_memory(recording)["at_peak"])
    assert (site["bytes"], site["stack"][0]["function"]) == (4096, "main")


def exports(library):
    """Each HIP function's symbol, with its version if it has one."""
    lines = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).stdout
    return dict(re.findall(r"^(\w*hip[A-Z]\w+)@*(.*)$", lines, re.MULTILINE))


def family(symbol):
    if mangled := re.match(r"_Z(\d+)(\w+)", symbol):
        return mangled[2][: int(mangled[1])]
    return re.sub(r"(_spt|R0\d00|_v\d)+$", "", symbol)


@pytest.mark.parametrize("version", RUNTIMES)
def test_every_variant_of_a_traced_function_is_traced(version):
    ours, theirs = exports(BACKEND), exports(library_of(version))
    families = set(map(family, ours))
    assert [s for s in theirs if family(s) in families and s not in ours] == []
    # The loader lets a symbol with no version stand for any.
    assert [s for s in ours if s in theirs and ours[s] not in ("", theirs[s])] == []


@pytest.mark.parametrize("version", RUNTIMES)
def test_what_allocates_copies_or_launches_is_traced_or_listed_as_unseen(version):
    working = re.compile(
        r"Malloc|Alloc(?!ation)|Free|Memcpy|Memset|Launch|Synchronize|Array\w*(Create|Destroy)"
        r"|Host(Unr|R)egister|hipMem(Create|Release|Map|Unmap|Import)|IpcOpenMem"
    )
    editing = re.compile(r"hip(Drv)?Graph(.*[GS]etParams|AddMem(cpy|set))")
    missed = set(map(family, exports(library_of(version)))) - set(map(family, exports(BACKEND)))
    listed = set(re.findall(r"\w+", (ROOT / "docs" / "hip.md").read_text()))
    assert sorted(f for f in missed - listed if working.search(f) and not editing.match(f)) == []
