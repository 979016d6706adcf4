"""The report as people and scripts meet it."""

import os
import pty
import subprocess

import pytest
import vrsfile as vrs
from harness import MIB, VRAMSCOPE, functions, only, report, run, vramscope
from traces import Scene, new_scene

scene = pytest.fixture(new_scene, name="scene")


def text(*arguments, locale="C.UTF-8"):
    result = vramscope("report", *arguments, env={"LC_ALL": locale}, errors="strict")
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def first_screen(*arguments):
    return "\n".join(text(*arguments).splitlines()[:24])


def train(scene, weights_mib=90):
    """The weights stay, and ten 1 MiB activations come and go."""
    heap = scene.heap(flags=vrs.DRIVER)
    callers = [f"caller{number}" for number in range(9)]
    scene.alloc(heap, 100, weights_mib * MIB, stack=scene.stack("load_weights", *callers))
    for layer in range(10):
        scene.alloc(heap, layer, MIB, f"layer{layer}")
    for layer in range(10):
        scene.free(heap, layer)
    return heap


def add_failures(scene, heap):
    for size in range(1, 20):
        scene.failure(heap, size * MIB, stack=scene.stack("grow", *"abcdef"))


def add_warnings(scene, _):
    for number in range(30):
        scene.define("notice", text=f"Notice {number}.")


def add_memories(scene, _):
    for ordinal in range(1, 16):
        scene.alloc(scene.heap(device=scene.device(ordinal)), 1, MIB, "small")
    scene.alloc(scene.heap(space=vrs.HOST), 1, 900 * MIB, "staging")


def add_ruined_files(scene, _):
    for number in range(30):
        scene.path.with_name(f"ruined{number}.vrs").touch()


def add_ranks(scene, _):
    for rank in range(30):
        other = Scene(scene.path.parent, pid=rank + 1, rank=rank)
        train(other, weights_mib=rank + 1)
        other.save()


@pytest.mark.parametrize(
    "add", [lambda *_: None, add_failures, add_warnings, add_memories, add_ruined_files, add_ranks]
)
def test_the_first_screen_names_the_peak_and_who_held_it(scene, add):
    add(scene, train(scene))
    screen = first_screen(scene.save().parent)
    assert "peak 100 mib" in screen.lower() and "90.0 MiB" in screen
    assert any("90%" in line and "load_weights (app.py:1)" in line for line in screen.splitlines())


def test_the_last_failure_comes_first_whatever_its_rank(scene):
    add_ranks(scene, None)
    add_failures(scene, train(scene, weights_mib=1))
    overview = text(scene.save().parent).split("Where the memory went\n")[1]
    assert "FAILED to allocate 19.0 MiB (unknown) in grow" in overview.split("\n")[1]


def test_a_large_job_is_shown_in_full_only_on_request(scene, tmp_path):
    add_ranks(scene, None)
    usual, whole = text(tmp_path), text("--top", 0, tmp_path)
    assert (usual.count("==== app rank"), usual.count("Held at the peak")) == (1, 1)
    assert whole.count("Held at the peak") == 30
    assert "Not shown: 29 more processes" in usual


def test_what_is_left_out_is_summed_and_can_be_asked_for(scene):
    train(scene)
    usual, whole = text(scene.save()), text("--top", 0, "--depth", 0, scene.path)
    assert "6.00 MiB   6%         6 blocks  from 6 other sites" in usual
    assert "... 6 more frames" in usual and "--top N" in usual
    assert "layer9" in whole and "caller8" in whole and "--top N" not in whole


def test_a_killed_process_is_not_accused_of_leaking(scene):
    train(scene)
    assert "90.0 MiB in 1 block never freed" in text(scene.save())
    assert "90.0 MiB in 1 block live at the end" in text(scene.save(ending=vrs.KILLED))


def test_repeats_of_a_failure_are_shown_once(scene):
    heap = train(scene)
    for _ in range(3):
        scene.failure(heap, MIB, "grow")
    assert text(scene.save()).count("Verdict") == 1 and "3 times" in text(scene.path)


def test_only_the_misuse_that_happened_is_named(scene):
    scene.free(train(scene), 0x999)
    scene.sample(scene.gpu, process=80 * MIB)
    page = text(scene.save())
    assert "1 free of an address that held no block" in page and "double" not in page
    assert "the driver counts 10.0 MiB less" in page


@pytest.mark.parametrize(("locale", "full", "cached"), [("C.UTF-8", "█", "░"), ("C", "#", ".")])
def test_the_chart_draws_use_and_cache_in_the_locales_characters(scene, locale, full, cached):
    pool = scene.heap()
    scene.alloc(pool, 4096, 4096, flags=vrs.SEGMENT, time=0)
    scene.alloc(pool, 4096, 2048, time=256)
    scene.free(pool, 4096, time=511)
    page = text(scene.save(), locale=locale)
    rows = [line[14:] for line in page.splitlines() if line[13:14] in ("|", "│")]
    assert rows == [cached * 64] * 2 + [cached * 32 + full * 32] * 2
    assert page.isascii() == (locale == "C")


def test_a_long_cpp_name_keeps_its_last_part(scene):
    name = f"ns::pool<{', '.join(['std::vector<int, std::allocator<int> >'] * 30)}>::grow(int)"
    scene.alloc(scene.heap(), 1, 1, name)
    scene.event("activity", work=vrs.KERNEL, device=scene.gpu, end=1, name=scene.name(name))
    assert text(scene.save()).count("ns::pool<...>::grow(...)") == 3
    assert functions(only(scene.memory()["at_peak"])) == [name]


def test_any_name_stays_text(tmp_path):
    name = 'a\n\x1b[2J"\\%s\udcffé'
    scene = Scene(tmp_path, host=name, program=name)
    device = scene.device(1, name, name=name, uuid=name)
    heap, word = scene.heap(name, device=device), scene.name(name)
    scene.define("notice", text=name)
    scene.event("range_begin", text=name)
    scene.alloc(heap, 1, 1, name)
    scene.failure(heap, 1, name, flags=vrs.LIMIT, limit_name=word, error_name=word)
    scene.event("activity", work=vrs.KERNEL, device=device, end=1, name=word, site=name)

    page = text(scene.save())
    assert page.count("[2J") == page.count(r'a\x0a\x1b[2J"\%s\xffé') > 10
    result = vramscope("report", "--json", scene.path, errors="strict")
    assert "\x1b" not in result.stdout + result.stderr
    assert scene.process()["host"] == name.replace("\udcff", "\ufffd")


def test_a_trace_with_no_events_says_so(scene):
    assert "holds no allocation" in text(scene.save())
    assert scene.process()["memories"] == []


def test_the_json_has_the_keys_that_scripts_rely_on(scene):
    scene.failure(train(scene), 1, "grow")
    scene.event("activity", work=vrs.KERNEL, device=scene.gpu, end=1)
    whole = report(scene.save())
    process = only(whole["processes"])
    memory = only(process["memories"])
    site = only(memory["outstanding"])
    figures = [
        f"{when}_{what}_bytes" for when in ["peak", "final"] for what in ["allocated", "reserved"]
    ]
    for found, keys in [
        (process, "host pid rank complete lost_events"),
        (memory, "space runtime device device_uuid allocations frees at_peak growth"),
        (only(memory["failures"]), "requested_bytes verdict stack"),
        (site, "bytes blocks stack"),
        (site["stack"][0], "function file line module offset"),
        (only(process["activity"]), "device kernels copies memsets"),
        (only(process["activity"]), "span_ns useful_ns communication_ns idle_ns"),
        (whole["efficiency"], "device_offload parallel load_balance communication orchestration"),
        (memory["unexplained_bytes"], "status reason"),
        *[(memory[figure], "status value kind source") for figure in figures],
    ]:
        assert found.keys() >= set(keys.split())
    assert whole["schema"] == "vramscope.report/1"
    assert (process["rank"], memory["device_uuid"], site["stack"][0]["offset"]) == (None,) * 3


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_failed_write_is_an_error(scene, options):
    train(scene)
    with open("/dev/full", "w") as full:
        streams = {"capture_output": False, "stdout": full, "stderr": subprocess.PIPE}
        result = vramscope("report", *options, scene.save(), **streams)
    assert result.returncode == 2 and "No space left on device" in result.stderr


@pytest.mark.parametrize("arguments", [[], ["--top", "-1", "x"], ["--depth", "many", "x"]])
def test_wrong_arguments_are_an_error(arguments):
    result = vramscope("report", *arguments)
    assert (result.returncode, result.stdout) == (2, "") and "--help" in result.stderr


def stderr_on_a_terminal(*command):
    ours, theirs = pty.openpty()
    run(*command, capture_output=False, stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    os.write(theirs, b"$")
    shown = b""
    while not shown.endswith(b"$"):
        shown += os.read(ours, 4096)
    os.close(theirs)
    os.close(ours)
    return shown[:-1].decode()


def test_long_work_shows_progress_on_a_terminal_only(scene):
    """The trace grows until reading it takes long enough, however fast the machine is."""
    heap = scene.heap()
    scene.alloc(heap, 0, 1, time=0)
    scene.free(heap, 0, time=0)
    definitions = vrs.chunk(0, vrs.encode(scene.definitions))
    million_events = vrs.chunk(1, vrs.encode(scene.lanes[1]) * 500_000, codec=1)
    for millions in [2**power for power in range(2, 11)]:
        scene.path.write_bytes(vrs.assemble([definitions] + [million_events] * millions))
        if shown := stderr_on_a_terminal(VRAMSCOPE, "report", scene.path):
            break
    assert shown.startswith("\rvramscope: reading trace 1 of 1: ") and shown.endswith("%\r\x1b[K")
    assert f"{millions * 500_000:,} allocations" in text(scene.path)


def test_sites_that_begin_alike_are_told_apart_and_summed_in_the_overview(scene):
    heap = scene.heap(flags=vrs.DRIVER)
    shared = [f"wrapper{number}" for number in range(9)]
    for block, caller in enumerate(["encode", "decode"]):
        scene.alloc(heap, block, MIB, stack=scene.stack(*shared, caller, "main"))
    scene.failure(heap, MIB)
    page = text(scene.save())
    assert "100% of the peak came from wrapper0" in page
    assert "encode (" in page
    assert "decode (" in page
    assert "wrapper6" not in page


def test_a_worker_thread_peaks_in_the_main_threads_range(scene):
    scene.event("range_begin", lane=4242, text="train")
    scene.alloc(scene.heap(), 1, MIB, lane=7)
    assert scene.memory()["peak_range"] == "train"
