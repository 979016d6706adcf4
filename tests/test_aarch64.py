"""The build for aarch64 that `make test-aarch64` makes, under qemu-user."""

import json
import re
import shutil

import pytest
from harness import BUILD, MIB, ROOT, VENDOR, functions, only, report, run, succeed, value
from traces import record_raw

pytestmark = pytest.mark.aarch64

ARM = BUILD / "aarch64"
LIBRARIES = [
    VENDOR / "aarch64/lib/aarch64-linux-gnu",
    VENDOR / "aarch64/usr/lib/aarch64-linux-gnu",
    ARM / "lib",
]
PRELOAD = ARM / "lib/vramscope/libvramscope-preload.so"
TAKE_A_TRACE = {"damage", "out_of_memory"}
UNITS = {
    path.stem
    for path in ROOT.glob("tests/unit/*.c")
    if "cmocka_run_group_tests" in path.read_text()
}
every_page_size = pytest.mark.parametrize("page_bytes", [4 << 10, 16 << 10, 64 << 10])


@pytest.fixture(autouse=True)
def needs_the_build():
    if not (ARM / "bin/vramscope").exists():
        pytest.skip("there is no build for aarch64; `make test-aarch64` makes it")


def qemu(page_bytes=4096):
    """Names the loader, because qemu's -L would also move the root from which traces are opened."""
    loader = LIBRARIES[0] / "ld-linux-aarch64.so.1"
    # It has no SVE, whose loads fault in the loader's own memory when qemu 7.2 has large pages.
    options = ["-cpu", "neoverse-n1", "-p", page_bytes]
    return ["qemu-aarch64", *options, loader, "--library-path", ":".join(map(str, LIBRARIES))]


def record_on_arm(folder, program, page_bytes=4096, **environment):
    """Without `vramscope run`, since an emulated program cannot start another."""
    return record_raw(folder, *qemu(page_bytes), "--preload", PRELOAD, program, **environment)


def report_on_arm(trace):
    return json.loads(succeed(*qemu(), ARM / "bin/vramscope", "report", "--json", trace))


@pytest.mark.parametrize("name", sorted(UNITS))
def test_unit(name, tmp_path):
    arguments = []
    if name in TAKE_A_TRACE:
        program = tmp_path / "every_event"
        shutil.copy(ARM / "tests/every_event", program)
        arguments = [record_on_arm(tmp_path / "trace", program, VRAMSCOPE_MAX_FRAMES=1)]
        if name == "damage":
            succeed(*qemu(), ARM / "bin/vramscope", "seal", *arguments)  # fewer bytes to damage
            program.unlink()  # or each of its reports would read debug information
    succeed(*qemu(), ARM / f"tests/unit_{name}", *arguments, timeout=1200)


@every_page_size
def test_a_trace_from_arm_reads_the_same_on_both_processors(tmp_path, page_bytes):
    trace = record_on_arm(tmp_path / "trace", ARM / "examples/pool", page_bytes=page_bytes)
    assert int.from_bytes(trace.read_bytes()[16:20], "little") == page_bytes  # the header's size
    found = report_on_arm(trace)
    process = only(found["processes"])
    memory = only(process["memories"])
    assert (process["complete"], process["warnings"]) == (True, [])
    assert value(memory["peak_allocated_bytes"]) == 60 * MIB
    assert functions(memory["at_peak"][0]) == ["arena_alloc", "main"]
    assert only(memory["failures"])["requested_bytes"] == 5 * MIB
    assert report(trace) == found

    succeed(*qemu(), ARM / "bin/vramscope", "seal", trace)
    assert report(trace)["processes"][0]["memories"] == [memory]


@every_page_size
def test_the_kernel_is_asked_to_clear_the_mode_in_a_raw_child(tmp_path, page_bytes):
    """qemu ignores the advice, so only the call can be checked."""
    env = {"VRAMSCOPE_OUTPUT": tmp_path, "QEMU_STRACE": 1}
    calls = run(*qemu(page_bytes), ARM / "examples/pool", env=env).stderr
    address, size = only(re.findall(r"madvise\((\w+),(\d+),(?:18|MADV_WIPEONFORK)\)", calls))
    assert int(address, 0) % page_bytes == int(size) % page_bytes == 0


def test_every_event_from_this_processor_reads_the_same_on_arm(record):
    folder = record(BUILD / "tests/every_event").folder
    assert report_on_arm(folder) == report(folder)
