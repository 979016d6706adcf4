"""The adaptors, the log, the headers, and how resources show in a recording."""

import re

import pytest
from harness import BUILD, MIB, ROOT, built, functions, only, report, run, value, vramscope
from traces import counts, finals, peaks

KIB = 1024
LEAKY = {"ASAN_OPTIONS": "detect_leaks=0"}
EXAMPLES = BUILD / "examples"


def stacked(words):
    return [built("resource_stacked"), *words.split()]


@pytest.mark.threads
def test_the_adaptors():
    result = run(built("resource_adaptors"))
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(("level", "lines"), [("", 1), ("ERROR", 1), ("off", 0)])
def test_misuse_goes_to_stderr_unless_that_is_turned_off(level, lines):
    result = run(*stacked("-- misuse"), env={"VRAMSCOPE_LOG": level} | LEAKY)
    message = "vramscope: error: vrs_statistics_push was given another kind of resource: host"
    assert (result.returncode, result.stdout, result.stderr.count(message)) == (0, "", lines)


def test_the_log_is_rmms_and_is_read_back(tmp_path):
    log = tmp_path / "log.csv"
    assert run(*stacked(f"limit=1 log={log} -- 100 200 900 - 50"), env=LEAKY).returncode == 0
    header, first, _, failed, freed, _ = log.read_text().splitlines()
    assert header == "Thread,Time,Action,Pointer,Size,Stream"
    assert re.fullmatch(r"\d+,\d\d:\d\d:\d\d\.\d{6},allocate,0x[0-9a-f]+,102400,0", first)
    assert failed.endswith(",allocate failure,(nil),921600,0")
    assert freed.split(",")[2:] == ["free", *first.split(",")[3:]]
    memory = only(only(report(log)["processes"])["memories"])
    assert (counts(memory), value(memory["peak_allocated_bytes"])) == ((3, 1), 300 * KIB)
    assert only(memory["failures"])["requested_bytes"] == 900 * KIB


def test_a_forked_child_leaves_the_log_alone(tmp_path):
    log = tmp_path / "log.csv"
    assert run(*stacked(f"log={log} -- 1 fork 2"), env=LEAKY).returncode == 0
    rows = [row.split(",") for row in log.read_text().splitlines()[1:]]
    assert [(row[2], row[4]) for row in rows] == [("allocate", "1024"), ("allocate", "2048")]


@pytest.mark.unsanitized
def test_a_constructor_may_ask_for_a_default_while_a_runtime_is_loaded(tmp_path):
    source = """
        #include <stdio.h>
        #include <vramscope/resource.h>
        __attribute__((constructor)) static void start(void)
        {
            vrs_resource *host;
            if (vrs_get_default_resource("host", 0, &host) == VRS_OK)
                puts(vrs_resource_describe(host)->name);
        }
    """
    flags = ["-shared", "-fPIC", f"-I{ROOT}/include", "-o", tmp_path / "libcuda.so.1"]
    assert run("gcc", "-xc", "-", *flags, input=source).returncode == 0
    result = run(EXAMPLES / "leak_test", "cuda", env={"LD_LIBRARY_PATH": str(tmp_path)})
    assert (result.returncode, result.stdout) == (2, "host resource\n")
    assert "the CUDA driver has no cu" in result.stderr


@pytest.mark.parametrize("layers", ["pool", "arena", "fixed", "binning", "limit=900 pool"])
def test_a_sub_allocator_is_a_heap_inside_its_upstream(record, layers):
    recording = record(*stacked(f"{layers} -- 100 200 300 - 50"), env=LEAKY)
    memory, held = recording.memory, int(recording.result.stdout)
    assert (memory["space"], counts(memory)) == ("host", (4, 1))
    assert (peaks(memory), finals(memory)) == ((600 * KIB, held), (550 * KIB, held))
    assert functions(only(memory["outstanding"])) == ["take_step", "main"]
    assert recording.process["warnings"] == []


@pytest.mark.parametrize("layers", ["pool binning", "pool arena", "arena pool binning"])
def test_sub_allocators_nest_and_no_byte_is_counted_twice(record, layers):
    memory = record(*stacked(f"{layers} -- 1 5000 3 - - - trim"), env=LEAKY).memory
    assert (counts(memory), peaks(memory)[0], finals(memory)[0]) == ((3, 3), 5004 * KIB, 0)
    assert 5004 * KIB <= peaks(memory)[1] < 64 * MIB


@pytest.mark.parametrize(
    ("layers", "refuser"),
    [
        ("limit=8", "limiting adaptor"),
        ("limit=8 pool", "limiting adaptor"),
        ("limit=8 arena limit=99", "limiting adaptor"),
        ("pool limit=8", "limiting adaptor"),
        ("limit=8 pool binning", "limiting adaptor"),
        ("capped-pool=8", "pool"),
    ],
)
def test_a_refusal_is_one_failure_with_the_verdict_limit(record, layers, refuser):
    failure = only(record(*stacked(f"{layers} -- 4096 5120"), env=LEAKY).memory["failures"])
    assert (failure["verdict"], failure["requested_bytes"]) == ("limit", 5 * MIB)
    assert f"the limit of the {refuser}, which is 8.00 MiB" in failure["explanation"]
    assert functions(failure) == ["take_step", "main"]


@pytest.mark.unsanitized
def test_a_lack_of_memory_is_no_limit(record):
    failure = only(record(*stacked(f"limit={1 << 40} pool -- {1 << 41}")).memory["failures"])
    assert (failure["verdict"], failure["heap"]) == ("unknown", "pool")


@pytest.mark.parametrize("layers", ["limit=8 evict", "limit=8 pool evict"])
def test_a_failure_callback_recovers_or_gives_up(record, layers):
    recording = record(*stacked(f"{layers} -- 3072 3072 7168 9216 1"), env=LEAKY)
    found = [(entry["requested_bytes"], entry["verdict"]) for entry in recording.memory["failures"]]
    assert found == [(7 * MIB, "recovered"), (9 * MIB, "limit")]


@pytest.mark.unsanitized
@pytest.mark.parametrize("compiler", ["gcc -xc", "g++ -xc++"])
def test_the_guides_program_runs(compiler, tmp_path):
    guide = (ROOT / "docs" / "resources.md").read_text()
    source = re.search(r"```c\n(.*?)```", guide, re.DOTALL)[1]
    flags = [f"-I{ROOT}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lvramscope"]
    result = run(*compiler.split(), "-", "-o", tmp_path / "first", *flags, input=source)
    assert result.returncode == 0, result.stderr
    assert run(tmp_path / "first").stdout == "1000 bytes are allocated\n"


def test_the_unit_test_finds_its_leak():
    result = run(EXAMPLES / "leak_test", env=LEAKY)
    source = (ROOT / "examples" / "leak_test.c").read_text()
    line = source[: source.index("/* the leak */")].count("\n") + 1
    assert result.returncode == 1
    assert re.match(
        rf"ok: many rows\nLEAKED: one row\n0x\w+: 4104 B\n.*sort_rows.*leak_test\.c:{line}\b",
        result.stdout,
    )


def test_the_capped_library_stays_within_its_cap(record):
    recording = record(EXAMPLES / "cap")
    assert 50 * MIB <= peaks(recording.memory)[0] <= peaks(recording.memory)[1] <= 64 * MIB
    failure = only(recording.memory["failures"])
    assert (failure["heap"], failure["verdict"]) == ("tile pool", "limit")
    assert recording.result.stdout.endswith("After a trim, it holds 0 MiB.\n")


def test_columns_spill_to_the_host(record):
    recording = record(EXAMPLES / "spill", env=LEAKY)
    assert recording.result.stdout.endswith("The host's columns hold 1 2 3 4 5.\n")
    device, host = recording.process["memories"]
    assert (device["space"], peaks(device)[0] // MIB) == ("managed", 12)
    assert [failure["verdict"] for failure in device["failures"]] == ["recovered"] * 5
    assert value(host["peak_allocated_bytes"]) == 20 * MIB
    assert "FAILED" not in vramscope("report", recording.folder).stdout
