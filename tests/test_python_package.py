"""The Python package, used by scripts that run under `vramscope run` and outside it."""

import dataclasses
import importlib
import json
import os
import re
import shutil
import sys
import textwrap

import pytest
from harness import BUILD, MIB, ROOT, TORCH_PYTHON, VRAMSCOPE, only, report, run

pytestmark = pytest.mark.unsanitized

ENVIRONMENT = {
    "PYTHONPATH": f"{ROOT / 'python'}:{ROOT / 'tests/programs/python'}",
    "PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}",
}
PRELUDE = """\
import asyncio, os, threading, vramscope
from heaps import *
from vramscope import measure, named_range

def error_of(action):
    try:
        action()
    except vramscope.Error as error:
        return f"{type(error).__name__}: {error}"

def figures(meter):
    return meter.peak_bytes, meter.leftover_bytes
"""


@pytest.fixture
def script(record, tmp_path):
    """Records a script, whose own assertions must hold."""

    def script(text, python=sys.executable):
        path = tmp_path / "script.py"
        path.write_text(PRELUDE + textwrap.dedent(text))
        return record(python, path, env=ENVIRONMENT)

    return script


@pytest.fixture
def package(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "python")
    monkeypatch.setenv("PATH", ENVIRONMENT["PATH"])
    return importlib.import_module("vramscope")


def ranges(memory):
    return {r["name"]: (r["entries"], r["net_bytes"]) for r in memory["ranges"]}


# Measuring


def test_blocks_nest_and_outlast_exceptions(script):
    printed = script("""
        heap = Heap()
        old = heap.alloc(8 * MIB)
        heap.free(heap.alloc(100 * MIB))
        with measure() as outer:
            heap.alloc(MIB)
            assert figures(outer) == (MIB, MIB)
            try:
                with measure() as inner:
                    heap.free(heap.alloc(4 * MIB))
                    heap.free(old)
                    raise KeyError
            except KeyError:
                heap.alloc(2 * MIB)
        heap.alloc(200 * MIB)
        assert figures(inner) == (4 * MIB, -8 * MIB) and figures(outer) == (5 * MIB, -5 * MIB)
        memory = outer.memory
        assert (memory.allocations, memory.frees, memory.peak_bytes.kind) == (3, 2, "exact")
        assert memory.initial_allocated_bytes.value == 8 * MIB
        assert memory.final_reserved_bytes.value == 3 * MIB
        print(outer)
    """).result.stdout
    assert printed == "test device 0: peak +5.00 MiB (13.0 MiB in all), leftover -5.00 MiB\n"


def test_overlapping_blocks_agree_with_a_model_of_slabs_and_their_blocks(script):
    """A slab is a segment from birth, but only once something has been carved from it."""
    script("""
        import random
        random.seed(1)
        driver, pool = Heap(), Heap()
        slabs, carved, blocks, meters, history = [], set(), {}, [], []
        pool.free(pool.alloc(1))

        def expected(start):
            allocated, reserved = [0], [0]
            for slab, size in history:
                allocated.append(allocated[-1] + size * (slab not in carved))
                reserved.append(reserved[-1] + size * (slab is not None))
            return [f(levels[start:]) for levels in (allocated, reserved)
                    for f in (lambda l: l[0], max, lambda l: l[-1])]

        for turn in range(4000):
            roll = random.random()
            if roll < 0.01 or not slabs:
                slabs.append(driver.alloc(MIB))
                history.append((slabs[-1], MIB))
            elif roll < 0.45:
                slab, size = random.choice(slabs), random.randrange(1, 256)
                blocks[pool.alloc(size, slab + turn * 256)] = size
                carved.add(slab)
                history.append((None, size))
            elif roll < 0.85 and blocks:
                address = random.choice(list(blocks))
                thread = threading.Thread(target=pool.free, args=[address])
                thread.start(), thread.join()
                history.append((None, -blocks.pop(address)))
            elif roll < 0.853:
                Heap("host")
            elif roll < 0.92:
                meters.append((measure().__enter__(), len(history)))
            elif meters:
                meter, start = meters.pop(random.randrange(len(meters)))
                meter.__exit__()
                found = [getattr(meter.memory, f"{when}_{what}_bytes").value
                         for what in ("allocated", "reserved")
                         for when in ("initial", "peak", "final")]
                assert found == expected(start), turn
    """)


def test_a_later_block_reads_only_what_is_new(script):
    script("""
        def bytes_read():
            return int(open("/proc/self/io").readline().split()[1])

        driver, pool = Heap(), Heap()
        for _ in range(400_000):
            driver.free(driver.alloc(1))
        with measure():
            pass
        before = bytes_read()
        with measure() as used:
            pool.alloc(512, driver.alloc(MIB))
        assert figures(used) == (512, 512)
        assert bytes_read() - before < 4 * MIB < vramscope.recording_path().stat().st_size / 3
    """)


def test_the_default_memory_is_the_device_that_rose_highest(script):
    script("""
        with measure() as nothing:
            pass
        assert nothing.memories == () and "not used any" in error_of(lambda: nothing.peak_bytes)

        with measure() as on_host:
            Heap("host").alloc(7)
        assert figures(on_host) == (7, 7)

        with measure() as any, measure(device=0) as first, measure(space="host") as host, \\
                measure(device=5) as absent:
            Heap(device=0).alloc(1), Heap(device=1).alloc(2), Heap("host").alloc(3)
        assert [meter.peak_bytes for meter in (any, first, host)] == [2, 1, 3]
        assert [memory.device for memory in any.memories] == [1, 0, None]
        assert "only: test device 1, test device 0, host" in error_of(lambda: absent.memory)
        assert "Use `with`" in error_of(lambda: measure().peak_bytes)
    """)


def test_what_is_not_known_is_not_a_number(script):
    script("""
        with measure() as used:
            Heap(flags=CACHING).alloc(5)
        reserved = used.memory.peak_reserved_bytes
        assert (used.peak_bytes, reserved.status, reserved.value) == (5, "unavailable", None)
        assert "no segment events" in error_of(reserved.require)

        with measure() as used:
            library.vrs_record(13, (c_uint64 * 2)(3, 0), c_size_t(16))  # three events were lost
        assert used.memory.leftover_bytes.kind == "estimated"
    """)


def test_a_forked_child_measures_its_own_blocks(script):
    script("""
        heap = Heap()
        with measure():
            inherited = heap.alloc(MIB)
        parents_trace, done = vramscope.recording_path(), threading.Event()

        def keep_measuring():
            while not done.is_set():
                with measure():
                    pass

        threading.Thread(target=keep_measuring, daemon=True).start()
        for _ in range(10):
            with measure() as used:
                heap.alloc(100)
                if (child := os.fork()) == 0:
                    heap.alloc(7)
                    assert figures(used) == (7, 7) and used.memory.peak_bytes.kind == "exact"
                    heap.free(inherited)
                    assert used.memory.leftover_bytes.kind == "conservative"
                    assert vramscope.recording_path() != parents_trace
                    os._exit(0)
                assert os.waitpid(child, 0)[1] == 0
            assert figures(used) == (100, 100)
        done.set()
    """)


def test_a_recording_that_stops_harms_neither_ranges_nor_the_block(script):
    script("""
        import resource
        heap = Heap()
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 18, 1 << 18))
        with measure() as used:
            for _ in vramscope.steps(range(20_000)):
                heap.alloc(1)
        with measure() as later, named_range("later"):
            assert not vramscope.is_recording()
        for action in (lambda: used.peak_bytes, lambda: later.peak_bytes, vramscope.show):
            assert "stopped" in error_of(action)
    """)


def test_pyopencl_buffers_are_measured(script):
    script("""
        import pyopencl as cl
        context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
        with measure() as used:
            kept = cl.Buffer(context, cl.mem_flags.READ_WRITE, MIB)
            cl.Buffer(context, cl.mem_flags.READ_WRITE, 4 * MIB).release()
        assert figures(used) == (5 * MIB, MIB)
        assert (used.memory.runtime, used.memory.device_name) == ("opencl", context.devices[0].name)
    """)


@pytest.mark.torch
def test_tensors_are_measured(script):
    text = """
        import torch
        weights = torch.ones(MIB)
        with measure() as used:
            kept = (weights + 1) * 2
        assert 8 * MIB <= used.peak_bytes < 8 * MIB + 64  # the two numbers become tensors too
        assert used.leftover_bytes == 4 * MIB
    """
    script(text, python=TORCH_PYTHON)


# Ranges


def test_ranges_cover_calls_generators_and_tasks_that_interleave(script):
    memory = script("""
        heap = Heap()

        @named_range("call")
        def call(size, depth=0):
            return call(size, depth - 1) if depth else heap.alloc(size)

        @named_range("generator")
        def generator():
            heap.alloc((yield))
            return "done"

        @named_range("first")
        async def first(begun):
            await begun.wait()
            heap.alloc(100)

        async def second(begun, task):
            with named_range("second"):
                begun.set()
                await task
                heap.alloc(1000)

        @named_range("stream")
        async def stream():
            try:
                heap.alloc((yield 1))
                yield 2
            except KeyError:
                yield 3
            finally:
                heap.alloc(100_000)

        async def main():
            begun = asyncio.Event()
            await asyncio.create_task(second(begun, asyncio.create_task(first(begun))))
            items = stream()
            got = [await anext(items), await items.asend(10_000), await items.athrow(KeyError())]
            assert got == [1, 2, 3]
            await items.aclose()

        running = generator()
        assert call(1, depth=2) and call.__name__ == "call"
        next(running)
        try:
            running.send(10)
        except StopIteration as end:
            assert end.value == "done"
        asyncio.run(main())
        heap.alloc(MIB)
    """).memory
    assert ranges(memory) == {
        "call": (3, 1),
        "generator": (1, 10),
        "first": (1, 100),
        "second": (1, 1100),
        "stream": (1, 110_000),
    }
    assert memory["peak_range"] is None


def test_steps_are_ranges_of_one_name(script):
    memory = script("""
        import weakref
        heap, batches = Heap(), weakref.WeakSet()

        def load():
            assert not batches, "the last batch is still held"
            batches.add(batch := threading.Event())
            return batch

        for batch in vramscope.steps(load() for _ in range(3)):
            heap.alloc(1)
            del batch
        for number in vramscope.steps(range(9), "epoch"):
            if number == 1:
                break
            heap.alloc(10)
        for _ in range(4):
            vramscope.mark_step("marked")
            heap.alloc(100)
    """).memory
    assert ranges(memory) == {"step": (3, 3), "epoch": (2, 10), "marked": (4, 400)}


@pytest.mark.parametrize(
    "call",
    ["measure()", "named_range('a').__enter__()", "steps([])", "mark_step()", "load_report()"],
)
def test_outside_a_recording_the_error_has_a_command_that_works(call, tmp_path):
    (tmp_path / "my app.py").write_text(
        f"import sys, vramscope\nprint(vramscope.is_recording(), sys.argv[1])\nvramscope.{call}"
    )
    options = {"env": ENVIRONMENT, "cwd": tmp_path}
    result = run(sys.executable, "my app.py", "it's", **options)
    assert result.stdout == "False it's\n"
    assert f"vramscope.NotRecordingError: vramscope.{call.split('(')[0]} needs" in result.stderr
    again = run("sh", "-c", result.stderr.splitlines()[-1], **options)
    assert (again.returncode, again.stdout) == (0, "True it's\n"), again.stderr


# Reports


def assert_same(loaded, data):
    """Every field has its key's value."""
    if dataclasses.is_dataclass(loaded):
        assert getattr(loaded, "raw", data) == data
        for field in dataclasses.fields(loaded):
            if field.name != "raw":
                assert_same(getattr(loaded, field.name), data.get(field.name))
    elif isinstance(loaded, tuple):
        for item, item_data in zip(loaded, data or [], strict=True):
            assert_same(item, item_data)
    else:
        assert loaded == data


def test_a_report_loads_from_a_folder_a_trace_or_json(package, record, tmp_path):
    folder = record(BUILD / "examples/leak").folder
    data = report(folder)
    (tmp_path / "saved").write_text(json.dumps(data))
    loaded = package.load_report(folder)
    assert_same(loaded, data)
    assert loaded == package.load_report(only(list(folder.iterdir())))
    assert loaded == package.load_report(str(tmp_path / "saved"))

    process = only(loaded.processes)
    site = only(process.memories).outstanding[0]
    assert (site.bytes, site.blocks) == (96 * MIB, 24) and only(process.activity).kernels
    assert re.fullmatch(r"<Site bytes=\d+ blocks=24 at smooth_twice \(.*leak.c:\d+\)>", repr(site))
    unfolded = package.load_report(folder, all_frames=True).processes[0].memories[0]
    assert len(unfolded.outstanding[0].stack) > len(site.stack)
    with pytest.raises(dataclasses.FrozenInstanceError):
        site.bytes = 0


def test_later_keys_are_reachable_and_bad_input_is_named(package, script, tmp_path):
    data = report(script("with named_range('r'): Heap().fail(MIB)").folder)
    memory = data["processes"][0]["memories"][0]
    memory["novel"] = 1
    memory["growth"] = [{"bytes": 4, "blocks": 1, "stack": [], "novel": 2.5}]
    path = tmp_path / "report.json"

    def load(text):
        path.write_text(text)
        return package.load_report(path)

    loaded = load(json.dumps(data))
    assert_same(loaded, data)
    loaded = loaded.processes[0].memories[0]
    assert (loaded.raw["novel"], loaded.growth[0].raw["novel"]) == (1, 2.5)
    assert (only(loaded.failures).requested_bytes, only(loaded.failures).range) == (MIB, "r")

    memory["frees"] = "many"
    for text, message in [
        (json.dumps(data), "no valid processes.memories.frees"),
        (json.dumps(data)[:100], "not whole JSON"),
        ('{"schema": "vramscope.report/2"}', "its schema is 'vramscope.report/2'"),
        ("words", "report.json is not a trace"),
    ]:
        with pytest.raises(package.Error, match=message):
            load(text)
    with pytest.raises(package.Error, match=r"-absent: No such file"):
        package.load_report("-absent")


def test_a_program_reads_its_own_report_so_far(script):
    recording = script("""
        assert vramscope.load_report().processes[0].memories == ()
        Heap().alloc(3 * MIB)
        (process,) = vramscope.load_report().processes
        assert (process.pid, process.ending) == (os.getpid(), "running")
        vramscope.show(top=1, depth=0)
    """)
    assert "Peak 3.00 MiB" in recording.result.stdout
    assert recording.process["ending"] == "exited"


# Installing

FIND = "from vramscope import _locate; print(_locate.find(_locate.COMMAND))"


def found_command(folder, *launcher, **env):
    result = run(*launcher, sys.executable, "-c", FIND, env={"PYTHONPATH": folder} | env, cwd="/")
    return result.stdout.strip() or result.stderr


def test_each_kind_of_installation_finds_its_binaries(tmp_path):
    prefix, alone = tmp_path / "prefix", tmp_path / "alone"
    assert run("cmake", "--install", BUILD, "--prefix", prefix).returncode == 0
    installed, command = prefix / "lib/python3/dist-packages", prefix / "bin/vramscope"
    assert found_command(installed) == str(command)
    recorded = found_command(installed, VRAMSCOPE, "run", "-o", tmp_path / "trace", "--")
    assert recorded == str(VRAMSCOPE.resolve())

    shutil.copytree(installed, alone)
    assert "put the `vramscope` command" in found_command(alone, PATH="/nowhere")
    assert found_command(alone, PATH=command.parent) == str(command)
    shutil.copytree(prefix, alone / "vramscope", dirs_exist_ok=True)
    assert found_command(alone, PATH=command.parent) == str(alone / "vramscope/bin/vramscope")


def test_an_editable_installation_uses_the_checkouts_build(tmp_path):
    source, site = tmp_path / "my source", tmp_path / "site"
    for folder in ("python", "include", "scripts"):
        shutil.copytree(ROOT / folder, source / folder)
    shutil.copy(ROOT / "pyproject.toml", source)
    (source / "build").symlink_to(BUILD)
    offline = ["--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    result = run(sys.executable, "-m", "pip", "install", *offline, "--target", site, "-e", source)
    assert result.returncode == 0, result.stderr
    version = run(VRAMSCOPE, "--version").stdout.split()[-1]
    assert (site / f"vramscope-{version}.dist-info").exists()
    folder = only(list(site.glob("*.pth"))).read_text().strip()
    assert found_command(folder, PATH="/nowhere") == str(source / "build/bin/vramscope")


def test_a_profilers_json_is_not_taken_for_a_saved_report(package, tmp_path):
    kernel = {"ph": "X", "cat": "kernel", "name": "k", "ts": 5, "dur": 2, "args": {"device": 0}}
    (tmp_path / "trace.json").write_text(json.dumps({"traceEvents": [kernel]}))
    process = only(package.load_report(tmp_path / "trace.json").processes)
    assert (process.format, only(process.activity).useful_ns) == ("kineto", 2000)
