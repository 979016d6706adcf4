"""The CSV files of rocprofv3 and its forerunners."""

import random

import pytest
from database_harness import events
from harness import only, report, sample
from seeds_rocprofv3 import RUN, VERSION_1
from text_harness import books, process_of, random_history, refusal, save, warns

BOOKS = {
    ("device", 0): (3, 3, 4396, 0),
    ("device", 1): (1, 1, 2048, 0),
    ("pinned", None): (1, 0, 512, 512),
}
STATISTICS = '"Name","Calls","TotalDurationNs","AverageNs"\n"f",1,2,2.0\n'
COUNTERS = "Kernel_Name,Counter_Name,Start_Timestamp,End_Timestamp\nf,SQ_WAVES,1,2\n"


def write_run(folder, *topics, prefix="42_"):
    for topic in topics or RUN:
        save(folder / f"{prefix}{topic}.csv", RUN[topic])
    return folder


def counts(process):
    return {a["device"]: (a["kernels"], a["copies"]) for a in process.get("activity", [])}


def test_the_samples_are_of_different_runs():
    names = [
        "2024_kernel",
        "2024_memory_copy",
        "decode_hip_api",
        "memory_allocation",
        "memory_copy",
    ]
    paths = [sample(f"rocprof/v3_{name}_trace.csv") for name in names]
    found = sorted(report(*paths)["processes"], key=lambda process: process["trace"])
    assert [counts(p) for p in found] == [{1: (7, None)}, {1: (None, 2)}, {}, {}, {4: (None, 4)}]
    assert (found[2]["pid"], found[2]["events"]) == (2684120, 920)
    assert books(found[3]) == {("pinned", None): (2, 2, 2048, 0)}


def test_a_whole_run(tmp_path):
    save(tmp_path / "42_kernel_stats.csv", STATISTICS)
    save(tmp_path / "42_counter_collection.csv", COUNTERS)
    process = process_of(write_run(tmp_path))
    assert (process["format"], process["pid"], process["warnings"]) == ("rocprofv3", 42, [])
    assert books(process) == BOOKS
    assert counts(process) == {0: (1, 2), 1: (1, 0)}
    first, second = (memory for memory in process["memories"] if memory["space"] == "device")
    assert (first["device_name"], second["device_name"]) == ("AMD Instinct MI300X", "gfx90a")
    assert only(first["ranges"])["name"] == first["peak_range"] == '{"step":"one","of":2}'
    busy = process["activity"][0]
    assert (busy["span_ns"], busy["useful_ns"], busy["communication_ns"]) == (340, 100, 100)
    assert [(copy["name"], copy["direction"], copy["bytes"]) for copy in busy["top_copies"]] == [
        ("hipMemcpy", "host_to_device", None),
        ("copy", "between_devices", None),
    ]


def test_work_follows_the_call_that_launched_it(tmp_path):
    found = [
        (e["type"], e["call"], e.get("flags")) for e in events(write_run(tmp_path), "call", "work")
    ]
    assert found[:4] == [("call", 1, 4), ("call", 2, 6), ("work", 2, None), ("call", 3, 6)]


def test_files_joined_into_one(tmp_path):
    assert books(process_of(save(tmp_path / "all.csv", "".join(RUN.values())))) == BOOKS


def test_each_prefix_is_a_process(tmp_path):
    write_run(tmp_path, "kernel_trace", "agent_info", prefix="7_")
    write_run(tmp_path, "memory_copy_trace", "agent_info", prefix="71_")
    found = {process["pid"]: counts(process) for process in report(tmp_path)["processes"]}
    assert found == {7: {0: (1, None), 1: (1, None)}, 71: {0: (None, 2)}}


def test_without_agent_info_copies_tell_the_cpus(tmp_path):
    process = process_of(write_run(tmp_path, "memory_copy_trace", "memory_allocation_trace"))
    assert set(books(process)) == {("device", 2), ("device", 3), ("pinned", None)}
    assert warns(process, "agent_info.csv")


def test_a_stale_file_is_another_run_and_a_copy_is_left_out(tmp_path):
    write_run(tmp_path, "kernel_trace")
    save(tmp_path / "42_kernel_trace (1).csv", RUN["kernel_trace"])
    late = RUN["memory_copy_trace"].replace(",1", ",90000000000001")
    save(tmp_path / "42_memory_copy_trace.csv", late)
    kernels, copies = sorted(report(tmp_path)["processes"], key=lambda process: process["trace"])
    assert (counts(kernels), counts(copies)) == ({1: (1, None), 2: (1, None)}, {2: (None, 2)})
    assert warns(copies, "over a day away")
    assert any(warns(process, "repeats 42_kernel_trace") for process in (kernels, copies))
    assert warns(kernels, "--memory-allocation-trace")


def test_failures_unknown_frees_and_sizeless_scratch(tmp_path):
    header = RUN["memory_allocation_trace"].splitlines()[0]
    rows = "\n,MEMORY_ALLOCATION_ALLOCATE,1,999,0x0,1,1,2\n,MEMORY_ALLOCATION_FREE,,0,0x10,2,3,4\n"
    save(tmp_path / "memory_allocation_trace.csv", header + rows)
    old = "".join(
        line.rpartition(",")[0] + "\n" for line in RUN["scratch_memory_trace"].splitlines()
    )
    save(tmp_path / "scratch_memory_trace.csv", old)
    process = process_of(tmp_path)
    assert only(only(process["memories"])["failures"])["requested_bytes"] == 999
    assert warns(process, "1 free of memory that it did not see")
    assert warns(process, "Scratch memory is left out")


def test_version_1(tmp_path):
    save(tmp_path / "results.csv", VERSION_1)
    save(tmp_path / "results.stats.csv", STATISTICS)
    found = report(tmp_path)["processes"]
    assert [(p["format"], p["pid"], p["activity"][0]["useful_ns"]) for p in found] == [
        ("rocprof", 50, 60),
        ("rocprof", 51, 30),
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (STATISTICS, "statistics, not a trace"),
        (COUNTERS, "hardware counters, not a trace"),
        (RUN["agent_info"], "only lists the machine's CPUs and GPUs"),
        ("Index,KernelName,gpu-id\n0,f,0\n", "--timestamp on"),
        (RUN["kernel_trace"].replace("GPU 1", "NPU"), 'line 3, column Agent_Id: "NPU" is not an'),
        (RUN["kernel_trace"] + "Total,,3,11,84,,12,2850,2980\n", "Kernel_Name is empty"),
    ],
    ids=["statistics", "counters", "agents", "untimed", "agent", "totals"],
)
def test_errors(tmp_path, text, words):
    assert words in refusal(save(tmp_path / "t.csv", text))


@pytest.mark.parametrize("seed", range(15))
def test_random_rows_in_any_order(tmp_path, seed):
    rng = random.Random(seed)
    steps, expected = random_history(rng)
    rows = [
        f",MEMORY_ALLOCATION_{'ALLOCATE,Agent 3' if size else 'FREE,'},{size or 0},{address:#x},"
        # An allocation may begin before the free whose address it gets.
        f"{i},{100 * i - (150 if size else 0)},{100 * i + (0 if size else 150)}\n"
        for i, (address, size) in enumerate(steps, 2)
    ]
    rng.shuffle(rows)
    header = RUN["memory_allocation_trace"].splitlines(keepends=True)[0]
    save(tmp_path / "42_memory_allocation_trace.csv", header + "".join(rows))
    assert books(process_of(write_run(tmp_path, "agent_info"))) == {("device", 1): expected}


@pytest.mark.parametrize(
    ("topic", "column"),
    [
        ("kernel_trace", "Kernel_Name"),
        ("kernel_trace", "Start_Timestamp"),
        ("memory_copy_trace", "Direction"),
        ("memory_allocation_trace", "Operation"),
        ("memory_allocation_trace", "Address"),
        ("hip_api_trace", "Domain"),
        ("hip_api_trace", "Function"),
    ],
)
def test_a_needed_column_that_was_deleted_is_named(tmp_path, topic, column):
    header, rows = RUN[topic].split("\n", 1)
    path = save(tmp_path / "a.csv", header.replace(column, "Notes") + "\n" + rows)
    assert f"needs the column {column}," in refusal(path)
