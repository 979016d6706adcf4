"""Nsight Systems' SQLite exports."""

import random
import sqlite3
from contextlib import closing

import pytest
import seeds_nsys as nsys
from database_harness import Books, events, peaks, pick, process_of, warns
from harness import functions, only, report, sample, value, vramscope
from seeds_nsys import SESSION_NS, Export, global_id

FAILED, LAUNCHED = 1, 2


@pytest.fixture
def export():
    return Export()


@pytest.fixture
def saved(export, tmp_path):
    return lambda: export.save(tmp_path / "report.sqlite")


def test_the_real_export():
    path = sample("nsys/gemm_memory_events.sqlite")
    process = process_of(path)
    assert peaks(process) == {("device", 0): 9608520704, ("pinned", None): 80_000_000_000}
    assert [memory["outstanding"] for memory in process["memories"]] == [[], []]
    assert process["memories"][0]["device_uuid"] == "GPU-cf06906f-2083-050b-f5e0-547c81d4f55d"
    calls = events(path, "call")
    assert (len(calls), sum(call["flags"] == LAUNCHED for call in calls)) == (3668, 702)
    assert "cudaStreamGetCaptureInfo_v2" in {call["function"] for call in calls}


def test_calls_and_their_work(export, saved):
    export.call("cudaLaunchKernel_v7000", 10, 20, 1)
    export.kernel("saxpy(int)", 30, 40, correlationId=1)
    export.call("cuMemcpyHtoD_v2", 50, 90, 2, thread=8, eventClass=1)
    export.work("MEMCPY", 60, 70, correlationId=2, bytes=64, copyKind=1, streamId=14)
    export.call("cudaFree_v3020", 91, 92, 3, returnValue=1)
    export.work("MEMSET", 95, 99, correlationId=44, bytes=8)
    keys = ("function", "call", "thread", "stream", "result", "flags")
    assert [pick(call, *keys) for call in events(saved(), "call")] == [
        ("cudaLaunchKernel", 1, 7, 13, 0, LAUNCHED),
        ("cuMemcpyHtoD_v2", 2, 8, 14, 0, LAUNCHED),
        ("cudaFree", 3, 7, 0, 1, FAILED),
    ]
    assert [pick(work, "kind", "name", "call", "bytes") for work in events(saved(), "work")] == [
        (1, "saxpy(int)", 1, 0),
        (2, "cuMemcpyHtoD_v2", 2, 64),
        (3, "memset", 0, 8),
    ]
    order = [event["type"] for event in events(saved(), "call", "work")]
    assert order == ["call", "work"] * 3


def test_every_direction(export, saved):
    for kind in range(15):
        export.work("MEMCPY", 10 * kind, 10 * kind + 5, copyKind=kind)
    directions = [work["direction"] for work in events(saved(), "work")]
    assert directions == [0, 1, 2, 1, 2, 3, 3, 3, 3, 5, 4, 1, 2, 4, 0]


def test_a_whole_graph_counts_as_a_kernel(export, saved):
    export.call("cudaGraphLaunch_v10000", 1, 2, 1)
    export.work("GRAPH_TRACE", 10, 50, correlationId=1, graphId=2)
    assert pick(only(events(saved(), "work")), "name", "call") == ("CUDA graph 2", 1)
    assert warns(process_of(saved()), "--cuda-graph-trace=node")


@pytest.mark.parametrize("start", [-5000, 0, 5000, SESSION_NS + 5000])
def test_times_are_on_the_calendar(start, export, saved):
    export.kernel("saxpy", start, start + 10)
    work = only(events(saved(), "work"))
    assert work["origin"] + work["start_ns"] == SESSION_NS + (5000 if start > 5000 else start)
    assert work["end_ns"] - work["start_ns"] == 10


def test_every_kind_of_memory(export, saved):
    for kind in range(8):
        export.alloc(10, (kind + 1) << 20, 1 << kind, kind)
    process = process_of(saved())
    assert peaks(process) == {
        ("host", None): 1,
        ("pinned", None): 2,
        ("device", 0): 4 + 8,
        ("managed", 0): 16,
    }
    assert sum(memory["borrowed_bytes"] for memory in process["memories"]) == 32 + 64
    assert warns(process, "unknown kind")


def test_a_free_states_the_size_of_a_block_from_before_the_trace(export, saved):
    export.alloc(10, 4096, 100)
    export.free(20, 8192, 1000)
    export.free(30, 4096, 100, deviceId=1)
    memory = only(process_of(saved())["memories"])
    assert value(memory["peak_allocated_bytes"]) == 1100
    assert memory["peak_allocated_bytes"]["kind"] != "exact"
    assert (memory["allocations"], memory["outstanding"]) == (1, [])


@pytest.mark.parametrize(("operation", "final"), [(3, 2048), (2, 0)])
def test_a_pool_reserves_more_than_its_blocks(operation, final, export, saved):
    pool = {"localMemoryPoolAddress": 1 << 30, "localMemoryPoolSize": 8192}
    export.pool(5, 1 << 30, 1, 0)
    export.alloc(10, 1 << 30, 100, **pool)
    export.alloc(11, 1 << 31, 7777, importedMemoryPoolAddress=1 << 31)
    export.free(20, 1 << 30, 100, **pool)
    export.pool(30, 1 << 30, operation, 2048)
    export.pool(31, 1 << 31, 1, 1 << 20, kind=2)
    memory = only(process_of(saved())["memories"])
    figures = ("peak_allocated_bytes", "peak_reserved_bytes", "final_reserved_bytes")
    assert [value(memory[name]) for name in figures] == [100, 8192, final]


def test_backtraces_become_stacks(export, saved):
    export.chain(5, ("cudaMalloc", "/l/libcudart.so.12"), ("grow", "/app"), ("0x99", "/app"))
    export.call("cudaMalloc", 10, 20, 1, eventClass=67, callchainId=5)
    export.call("cudaMalloc_v3020", 11, 19, 1)
    export.alloc(15, 4096, 100, correlationId=1)
    process = process_of(saved())
    assert functions(only(only(process["memories"])["at_peak"]))[-2:] == ["grow", None]
    assert process["warnings"] == []
    call = only(events(saved(), "call"))
    assert call["time"] - call["start_ns"] == 8


def test_a_failure_is_charged_to_its_threads_device(export, saved):
    for device in (1, 0):
        export.call("cudaMalloc_v3020", 10, 20, 1 + device, thread=7 + device)
        export.alloc(15, 4096 << device, 100, deviceId=device, correlationId=1 + device)
    export.call("cudaMalloc_v3020", 30, 40, 3, thread=8, returnValue=2)
    export.call("cudaGetLastError_v3020", 41, 42, 4, thread=8, returnValue=2)
    export.call("cudaHostAlloc_v3020", 50, 60, 5, returnValue=2)
    failures = {
        (memory["space"], memory["device"]): [f["requested_bytes"] for f in memory["failures"]]
        for memory in process_of(saved())["memories"]
    }
    assert failures == {("device", 0): [], ("device", 1): [None], ("pinned", None): [None]}


def test_what_was_not_traced_is_not_zero(export, saved):
    export.call("cudaMalloc_v3020", 1, 2, 1, returnValue=2)
    export.call("cudaMemcpy_v3020", 3, 4, 2)
    export.kernel("saxpy", 5, 6)
    process = process_of(saved())
    assert process["memories"] == []
    assert only(process["activity"])["copies"] is None
    assert warns(process, "--cuda-memory-usage=true") and warns(process, "ran out of memory")


def test_ranges(export, saved):
    export.range("inner", 10, 20)
    export.range(None, 10, 30, textId=export.string("registered"))
    export.range("next", 20, 30)
    export.range("of another domain", 25, 35)
    export.range("started", 40, 50, 60, endGlobalTid=export.id(8))
    export.range("open", 60, None)
    export.range("a mark", 61, None, 34)
    seen = [(e.get("name"), bool(e["range"]), e["thread"]) for e in events(saved(), "begin", "end")]
    assert seen == [
        *[("registered", False, 7), ("inner", False, 7), (None, False, 7), ("next", False, 7)],
        *[("of another domain", True, 7), (None, False, 7), (None, False, 7), (None, True, 7)],
        *[("started", True, 7), (None, True, 8), ("open", False, 7)],
    ]


def test_processes_each_have_their_own_device_zero(export, saved):
    export.gpu(0, 0, "First card")
    export.gpu(1, 1, "Second card")
    export.add("TARGET_INFO_SYSTEM_ENV", globalVid=global_id(0), name="Hostname", value="node7")
    for rank in (0, 1):
        export.pid = 100 + rank
        export.add("TARGET_INFO_CUDA_DEVICE", pid=export.pid, cudaId=0, gpuId=1 - rank)
        export.add("MPI_RANKS", globalTid=export.id(7), rank=rank)
        export.add("PROCESSES", globalPid=export.id(), name=f"./app{rank}")
        export.alloc(10, 4096, 100 + rank)
    export.add("PROCESSES", globalPid=global_id(1), name="a bystander")
    export.add("DIAGNOSTIC_EVENT", globalPid=export.id(), severity=2, text="Not all CUDA events.")
    processes = report(saved())["processes"]
    assert [
        (*pick(p, "pid", "rank", "host", "program"), only(p["memories"])["device_uuid"])
        for p in processes
    ] == [(100, 0, "node7", "./app0", "GPU-uuid-1"), (101, 1, "node7", "./app1", "GPU-uuid-0")]
    assert [warns(p, "noted: Not all CUDA") for p in processes] == [False, True]


def test_an_older_export_names_a_gpu_by_its_ordinal(export, saved):
    export.gpu(0, 1, "First card")
    export.gpu(1, 0, "Second card")
    export.alloc(10, 4096, 100)
    assert "cuda device 0: Second card, 1.00 GiB" in vramscope("report", saved()).stdout


def test_any_column_may_be_missing(tmp_path):
    paths = []
    for name, content in nsys.seeds().items():
        with closing(sqlite3.connect(":memory:")) as database:
            database.deserialize(content)
            query = "SELECT m.name, c.name FROM sqlite_master m, pragma_table_info(m.name) c"
            for table, column in database.execute(query).fetchall():
                database.deserialize(content)
                database.execute(f'ALTER TABLE {table} RENAME COLUMN "{column}" TO other')
                paths.append(tmp_path / f"{table}-{column}-{name}")
                paths[-1].write_bytes(database.serialize())
    assert len(report(*paths)["processes"]) >= len(paths) > 90


@pytest.mark.parametrize("seed", range(8))
def test_random_exports(seed, export, saved):
    rng = random.Random(seed)
    books = {pid: Books() for pid in (100, 101, 102)}
    busy = {pid: set() for pid in books}
    for time in range(300):
        export.pid = rng.choice(list(books))
        book, address = books[export.pid], rng.randrange(1, 12) << 20
        if address in book.live:
            export.free(time, address, book.live.pop(address)[0])
        else:
            size, device, is_pinned = (
                rng.randrange(1, 1 << 20),
                rng.randrange(2),
                rng.random() < 0.3,
            )
            book.alloc(address, size, ("pinned", None) if is_pinned else ("device", device))
            export.alloc(time, address, size, 1 if is_pinned else 2, deviceId=device)
        end = time + rng.randrange(1, 6)
        export.kernel("saxpy", time, end)
        busy[export.pid] |= set(range(time, end))
    for rows in export.tables.values():
        rng.shuffle(rows)
    assert {
        process["pid"]: (peaks(process), only(process["activity"])["useful_ns"])
        for process in report(saved())["processes"]
    } == {pid: (book.peaks, len(busy[pid])) for pid, book in books.items()}
