"""PyTorch's memory snapshots, and the pickles that they come in."""

import collections
import gzip
import os
import pickle
import pickletools
import random
import resource

import pytest
from harness import functions, only, report, sample, value, vramscope
from seeds_torch_snapshot import (
    BASE,
    MIB,
    START_US,
    annotation,
    at,
    block,
    entry,
    frame,
    freed,
    oom,
    seeds,
    segment,
    snapshot,
)

LEVELS = ["peak_allocated", "final_allocated", "peak_reserved", "final_reserved"]


@pytest.fixture
def save(tmp_path):
    def save(content):
        path = tmp_path / "my rün.pickle"
        path.write_bytes(content if isinstance(content, bytes) else pickle.dumps(content, 4))
        return path

    return save


@pytest.fixture
def read(save):
    return lambda content, *flags: only(report(*flags, save(content))["processes"])


@pytest.fixture
def refusal(save):
    def refusal(content, **options):
        path = save(content)
        result = vramscope("report", path, **options)
        assert (result.returncode, result.stdout) == (2, ""), result.stderr
        assert result.stderr.startswith(f"vramscope: {path} ")
        return result.stderr.removeprefix(f"vramscope: {path} ").rstrip()

    return refusal


def levels(process):
    memory = only(process["memories"])
    return [value(memory[f"{level}_bytes"]) for level in LEVELS]


def lines(process, sites="at_peak"):
    listed = only(process["memories"])[sites]
    return {site["stack"][0]["line"] if site["stack"] else None: site["bytes"] for site in listed}


def one_block(frames, **more):
    final = segment(BASE, 2 * MIB, block(BASE, 1000, frames=frames))
    return snapshot([final], [entry("alloc", BASE, 1000, frames=frames)], **more)


def test_what_was_live_before_the_history_is_counted_and_has_sites(read):
    final = segment(BASE, 2 * MIB, block(BASE, 1000, frames=at(1)), block(BASE + MIB, 7))
    history = [
        entry("alloc", BASE + 8192, 300, frames=at(2)),
        *freed(BASE + 4096, 20, frames=at(3)),
        *freed(BASE + 8192, 300, frames=at(4)),
        entry("segment_free", BASE + 20 * MIB, 20 * MIB),
    ]
    process = read(snapshot([final], history))
    memory = only(process["memories"])
    assert (process["format"], process["excerpt"]) == ("torch-snapshot", True)
    assert (memory["allocations"], memory["frees"]) == (1, 2)
    assert levels(process) == [1327, 1007, 22 * MIB, 2 * MIB]
    assert lines(process) == {1: 1000, 2: 300, 3: 20, None: 7}
    assert only(process["warnings"]).startswith("20 B that was allocated before the history")


def test_a_block_lives_until_its_free_completes(read):
    history = [
        entry("alloc", BASE, 100, frames=at(1)),
        entry("free_requested", BASE, 100),
        entry("alloc", BASE + 512, 30, frames=at(2)),
        entry("free_requested", BASE + 512, 30),
    ]
    waiting = [
        block(BASE, 100, "active_pending_free"),
        block(BASE + 512, 30, "active_pending_free"),
    ]
    assert levels(read(snapshot([segment(BASE, MIB, *waiting)], history)))[:2] == [130, 130]
    history.append(entry("free_completed", BASE, 100))
    assert levels(read(snapshot([segment(BASE, MIB, waiting[1])], history)))[:2] == [130, 30]


def test_requests_stand_for_completions_that_were_skipped(read):
    history = [entry("alloc", BASE, 100), entry("free_requested", BASE, 100)]
    history += [entry("alloc", BASE + 512, 30), entry("free_requested", BASE + 512, 30)]
    assert levels(read(snapshot([segment(BASE, MIB)], history)))[:2] == [100, 0]


def test_a_history_with_holes_says_so(read):
    history = [entry("alloc", BASE, size, frames=at(1)) for size in (100, 30)]
    process = read(snapshot([segment(BASE, MIB, block(BASE, 30))], history))
    assert levels(process)[:2] == [100, 30]
    assert "lacks some allocations or frees" in only(process["warnings"])


def test_changes_after_the_history_come_at_its_end(read):
    history = [
        entry("segment_alloc", BASE, 2 * MIB),
        entry("alloc", BASE, 5000, frames=at(1)),
        entry("segment_alloc", BASE + 2 * MIB, 2 * MIB),
    ]
    later = [block(BASE, 40, frames=at(2)), block(BASE + MIB, 2, frames=at(3))]
    process = read(snapshot([segment(BASE, 2 * MIB, *later)], history))
    assert levels(process) == [5000, 42, 4 * MIB, 2 * MIB]
    assert lines(process, "outstanding") == {2: 40, 3: 2}
    assert "history stops before the snapshot" in only(process["warnings"])


@pytest.mark.parametrize("wrap", [list, snapshot, lambda s: snapshot(s, [entry("snapshot", 0, 9)])])
def test_a_state_without_history_shows_no_growth(read, wrap):
    blocks = [block(BASE + i * MIB, MIB, frames=at(5)) for i in range(400)]
    process = read(wrap([segment(BASE, 500 * MIB, *blocks)]))
    assert levels(process) == [400 * MIB, 400 * MIB, 500 * MIB, 500 * MIB]
    assert only(process["memories"])["growth"] == []
    assert "_record_memory_history()" in only(process["warnings"])


def test_blocks_from_before_the_history_are_no_growth(read):
    blocks = [block(BASE + i * MIB, MIB, frames=at(5)) for i in range(1, 400)]
    history = [e for _ in range(50) for e in (entry("alloc", BASE, 8), *freed(BASE, 8))]
    process = read(snapshot([segment(BASE, 500 * MIB, *blocks)], history))
    assert only(process["memories"])["growth"] == []


def test_steps_in_which_nothing_is_allocated(read):
    stages = [(stage, f"ProfilerStep#{i}") for i in range(9) for stage in ("START", "END")]
    log = [annotation(*stage, time) for time, stage in enumerate(stages)]
    final = segment(BASE, MIB, block(BASE, 8, frames=at(1)))
    process = read(snapshot([final], freed(BASE + 512, 8), external_annotations=log))
    assert only(process["memories"])["growth"] == []


def test_a_snapshot_of_nothing(read):
    assert read(snapshot([], []))["memories"] == []


def test_the_oldest_files_have_no_addresses_or_times(read):
    def old(size, state, real_size, line):
        history = [{"addr": 1, "real_size": real_size, "frames": at(line)}]
        return {"size": size, "state": state, "history": history}

    blocks = [old(512, "inactive", 9, 1), old(1024, "active_allocated", 1000, 2)]
    blocks.append({"size": 2048, "state": "active_allocated"})
    traces = [[entry("alloc", BASE + 512, 1000, frames=at(2))]]
    process = read({"segments": [segment(BASE, MIB, *blocks)], "device_traces": traces})
    assert lines(process) == {2: 1000, None: 2048}
    assert process["warnings"] == []
    assert only(process["memories"])["sizes_rounded"]


@pytest.mark.parametrize(
    ("request_mib", "free_mib", "verdict"),
    [(30, 1, "capacity"), (12, 1, "fragmentation"), (30, 900, "limit")],
)
def test_verdicts(read, request_mib, free_mib, verdict):
    final = segment(BASE, 20 * MIB, block(BASE + 7 * MIB, 4 * MIB))
    process = read(snapshot([final], [oom(request_mib * MIB, free_mib * MIB, frames=at(9))]))
    failure = only(only(process["memories"])["failures"])
    assert (failure["verdict"], failure["requested_bytes"]) == (verdict, request_mib * MIB)
    assert value(failure["free_bytes"]) == free_mib * MIB
    assert value(failure["largest_free_bytes"]) == 9 * MIB
    assert failure["stack"][0]["line"] == 9


@pytest.mark.parametrize("said", [{"is_expandable": True}, {}])
def test_expandable_segments_are_unmapped_in_other_pieces_than_they_were_mapped(read, said):
    history = [
        entry("segment_map", BASE + 20 * MIB, 40 * MIB),
        entry("segment_map", BASE + 60 * MIB, 40 * MIB),
        entry("segment_unmap", BASE + 40 * MIB, 40 * MIB),
        oom(50 * MIB, 0),
    ]
    final = [segment(BASE, 40 * MIB, **said), segment(BASE + 80 * MIB, 20 * MIB, **said)]
    process = read(snapshot(final, history))
    assert levels(process)[2:] == [100 * MIB, 60 * MIB]
    failure = only(only(process["memories"])["failures"])
    assert value(failure["largest_free_bytes"]) == 40 * MIB
    assert "Expandable segments are on already" in failure["remedy"]


def test_private_pools_are_named(read):
    final = segment(BASE, 2 * MIB, block(BASE, 2 * MIB, "inactive"), segment_pool_id=(0, 3))
    assert "2.00 MiB of the final cache lies in private pools" in read([final])["warnings"][0]


def test_annotations_and_metadata_are_ranges(read):
    history = [
        entry("alloc", BASE, 1, user_metadata="", compile_context="N/A"),
        entry("alloc", BASE + 512, 20, user_metadata="forward"),
        entry("alloc", BASE + 1024, 300, user_metadata="forward", compile_context="region 0/0"),
        entry("annotate", BASE, 1, user_metadata="no range"),
        entry("alloc", BASE + 2048, 4000),
    ]
    log = [
        annotation("END", "unopened", -9),
        annotation("START", "too early", -8),
        annotation("END", "too early", -7),
        annotation("START", "step", -5),
        annotation("END", "step", 10),
        annotation("START", "unclosed", 40),
    ]
    blocks = [block(e["addr"], e["size"]) for e in history if e["action"] == "alloc"]
    process = read(snapshot([segment(BASE, MIB, *blocks)], history, external_annotations=log))
    ranges = {r["name"]: r["net_bytes"] for r in only(process["memories"])["ranges"]}
    assert ranges == {"step": 21, "forward": 320, "region 0/0": 300, "unclosed": 4000}


def test_devices_and_pinned_memory_are_apart(read):
    host = [segment(4096, 1024, block(4096, 1000), device=-1)]
    host_history = [entry("alloc", 4096, 1000, time_us=START_US)]
    final = [segment(BASE, MIB, block(BASE, 5), device=2)]
    content = snapshot(final, [], [], [], host_segments=host, host_traces=host_history)
    found = {
        (memory["space"], memory["device"]): value(memory["peak_allocated_bytes"])
        for memory in read(content)["memories"]
    }
    assert found == {("device", 2): 5, ("pinned", None): 1000}


@pytest.mark.parametrize(
    ("runtime", "function", "settings"),
    [
        ("cuda", "f", {"PYTORCH_CUDA_ALLOC_CONF": ""}),
        ("hip", "f", {"PYTORCH_HIP_ALLOC_CONF": ""}),
        ("hip", "c10::hip::HIPCachingAllocator::malloc()", {"PYTORCH_CUDA_ALLOC_CONF": ""}),
        ("xpu", "f", {"PYTORCH_ALLOC_CONF": "", "expandable_segments": False}),
    ],
)
def test_runtimes(read, runtime, function, settings):
    process = read(one_block([frame("??", 0, function)], allocator_settings=settings))
    assert only(process["memories"])["runtime"] == runtime


def test_an_address_is_the_same_whether_signed_or_not(read):
    high = 0xFF00_0000_0020_0000
    history = [entry("alloc", high - (1 << 64), 9, frames=at(1), stream=-5)]
    process = read(snapshot([segment(high, MIB, block(high, 9))], history))
    assert (levels(process), process["warnings"]) == ([9, 9, MIB, MIB], [])


NATIVE = [
    frame("??", 0, "torch::unwind::unwind()"),
    frame("", 0, "void at::native::fill<float>(at::Tensor&)"),
    frame("/env/lib/libtorch_cpu.so", 81234, "at::_ops::mm::call(at::Tensor const&)"),
]


@pytest.mark.parametrize(
    ("library", "script", "shown"),
    [
        ("/env/lib/python3.12/", "/project/train.py", "/project/train.py"),
        ("/env/lib/python3.12/", "/project/train", "/project/train"),
        ("/env/lib/python3.12/", "<ipython-input-3-ab>", "<ipython-input-3-ab>"),
        ("C:\\Python312\\Lib\\", "D:\\my work\\lib\\train.py", "D:/my work/lib/train.py"),
    ],
)
def test_a_site_leads_with_the_users_line(read, library, script, shown):
    slash = library[-1]
    frames = [
        *NATIVE,
        frame("/usr/src/python/Objects/call.c", 240, "_PyObject_MakeTpCall"),
        frame(f"{library}site-packages{slash}torch{slash}functional.py", 407, "einsum"),
        frame("/env/bin/python3.12", 123456, "_PyEval_EvalFrameDefault"),
        frame(script, 12, "step"),
        frame(f"{library}runpy.py", 88, "_run_code"),
    ]
    site = only(only(read(one_block(frames))["memories"])["at_peak"])
    assert [(f["file"], f["line"]) for f in site["stack"]] == [(shown, 12)]
    assert site["callee"] == "einsum"
    whole = only(only(read(one_block(frames), "--all-frames")["memories"])["at_peak"])
    assert functions(whole) == [f["name"] for f in frames]


def test_the_backward_pass_leads_with_its_node(read):
    node = "torch::autograd::generated::MmBackward0::apply(std::vector<at::Tensor>&&)"
    site = only(only(read(one_block([*NATIVE, frame("??", 0, node)]))["memories"])["at_peak"])
    assert functions(site) == [node]


def test_names_stay_text(save):
    path = save(one_block([frame("/project/a\n.py", 1, 'f"\x1b[2J\udc80')]))
    assert "\x1b" not in vramscope("report", path).stdout
    site = only(only(only(report(path)["processes"])["memories"])["at_peak"])
    assert functions(site)[0].startswith('f"\x1b[2J')


def simulate(chance, is_expandable):
    """A toy allocator of pages. Gives its history, the levels around each entry, and its state."""
    page, mapped, live = 2 * MIB, set(), {}
    history, course = [], [(0, 0)]

    def log(action, first, size):
        history.append(entry(action, BASE + first * page, size, frames=at(first + 1)))
        course.append((sum(size for _, size in live.values()), len(mapped) * page))

    def runs(pages):
        for first in sorted(pages):
            if first - 1 not in pages or not is_expandable:
                count = 1
                while is_expandable and first + count in pages:
                    count += 1
                yield first, count

    for _ in range(150):
        used = {p for pages, _ in live.values() for p in pages}
        first, count = chance.randrange(24), chance.randint(1, 4) if is_expandable else 1
        pages = set(range(first, first + count))
        if first in live:
            log("free_requested", first, live[first][1])
            log("free_completed", first, live.pop(first)[1])
        elif not pages & used:
            for start, length in runs(pages - mapped):
                mapped |= set(range(start, start + length))
                log("segment_map" if is_expandable else "segment_alloc", start, length * page)
            live[first] = pages, count * page - chance.randrange(page)
            log("alloc", first, live[first][1])
        if chance.random() < 0.1:
            for start, length in runs(mapped - {p for pages, _ in live.values() for p in pages}):
                mapped -= set(range(start, start + length))
                log("segment_unmap" if is_expandable else "segment_free", start, length * page)
    final = [
        segment(
            BASE + start * page,
            length * page,
            *(
                block(BASE + p * page, live[p][1])
                for p in range(start, start + length)
                if p in live
            ),
            is_expandable=is_expandable,
        )
        for start, length in runs(mapped)
    ]
    return history, course, final


@pytest.mark.parametrize("seed", range(40))
def test_any_tail_of_a_history_gives_the_true_levels(read, seed):
    chance = random.Random(seed)
    history, course, final = simulate(chance, is_expandable=seed % 2 == 0)
    lost = chance.randrange(len(history)) if seed > 3 else 0
    process = read(pickle.dumps(snapshot(final, history[lost:]), chance.randint(2, 5)))
    allocated, reserved = zip(*course[lost:], strict=True)
    assert levels(process) == [max(allocated), allocated[-1], max(reserved), reserved[-1]]
    counts, memory = (
        collections.Counter(e["action"] for e in history[lost:]),
        process["memories"][0],
    )
    assert (memory["allocations"], memory["frees"]) == (counts["alloc"], counts["free_completed"])
    assert all("charged to the stacks of its frees" in text for text in process["warnings"])


@pytest.mark.parametrize("change", [gzip.compress, pickletools.optimize, lambda data: data + b"\n"])
def test_ways_of_saving(read, change):
    clean = seeds()["modern.pickle"]
    assert read(change(clean)) == read(clean) == read(seeds()["protocol2.pickle"])


def test_a_file_larger_than_the_window_with_long_lists(read):
    frames = [frame("/project/train.py", line, "f" * (line % 300)) for line in range(1, 2500)]
    history = [e for i in range(9000) for e in (entry("alloc", BASE, i), *freed(BASE, i))]
    history[-3]["frames"] = frames
    memory = only(read(snapshot([segment(BASE, MIB)], history))["memories"])
    assert (memory["frees"], value(memory["peak_allocated_bytes"])) == (9000, 8999)
    assert [f["line"] for f in only(memory["at_peak"])["stack"]] == list(range(1, 2500))


def test_deep_stacks_that_all_differ_are_within_the_limit_on_expansion(read):
    notes = dict.fromkeys(["fx_node_op", "fx_node_name", "fx_original_trace"], "x")
    frames, chance = [at(line)[0] | notes for line in range(1, 101)], random.Random(0)
    history = [entry("alloc", BASE + i, 1, frames=chance.sample(frames, 99)) for i in range(900)]
    assert len(only(read(snapshot([], history))["memories"])["at_peak"]) == 900


def test_a_list_that_grows_leaves_its_equal_alone(read):
    shared = [frame("/project/train.py", line, "f") for line in range(1, 1001)]
    history = [
        entry("alloc", BASE, 1, frames=shared),
        entry("alloc", BASE + 512, 2, frames=shared + at(1001)),
        entry("alloc", BASE + 1024, 4, frames=shared + at(1002)),
    ]
    sites = only(read(snapshot([], history))["memories"])["at_peak"]
    assert [site["stack"][-1]["line"] for site in sites] == [1002, 1001, 1000]


def test_cycles_and_other_data_are_passed_over(read):
    content = one_block(at(1), extra=[None, 1.5, 1 << 200, {1}, frozenset([2]), b"x", bytearray(1)])
    content["extra"].append(content)
    content["device_traces"][0][0]["frames"].append(content["extra"])
    assert levels(read(pickle.dumps(content, 5)))[0] == 1000


def test_a_cut_file_says_where_it_ends(refusal):
    whole = seeds()["modern.pickle"]
    for length in [*range(2, len(whole), 23), len(whole) - 1]:
        assert refusal(whole[:length]) == (
            f"ends in the middle of a record (byte {length}). Was it still being written?"
        )


@pytest.mark.parametrize(("protocol", "opcode"), [(2, "GLOBAL"), (4, "STACK_GLOBAL")])
def test_code_is_never_run(refusal, tmp_path, protocol, opcode):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    message = refusal(pickle.dumps(one_block([], extra=Call()), protocol))
    assert f"would run code (opcode {opcode}, byte " in message
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "name", ["REDUCE", "BUILD", "INST", "OBJ", "NEWOBJ", "NEWOBJ_EX", "EXT1", "EXT4", "BINPERSID"]
)
def test_opcodes_that_call_are_refused_by_name(refusal, name):
    code = getattr(pickle, name)
    assert f"(opcode {name}, byte 4)" in refusal(b"\x80\x04])" + code + b".")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"weights": [1]}, "is a pickle, but not a memory snapshot"),
        ([1, 2], 'segments[0] has no valid "total_size"'),
        ([segment(BASE, MIB, {"size": "big"})], 'segments[0].blocks[0] has no valid "size"'),
        ([segment(BASE, MIB, device=1 << 40)], 'segments[0] has no valid "device"'),
        (snapshot([], [], [entry("alloc", 1, -1)]), 'device_traces[1][0] has no valid "size"'),
        (b"\x80\x04h\x07.", "BINGET refers to nothing (byte 2)"),
        (b"\x80\x04}(Nu.", "SETITEMS has a key without a value (byte 5)"),
        (b"\x80\x04NNa.", "APPEND has nothing to add to (byte 4)"),
        (b"\x80\x04]e.", "APPENDS lacks its items (byte 3)"),
        (b"\x80\x04\xff.", "is no opcode of protocols 2 to 5 (byte 2)"),
    ],
)
def test_errors_name_the_cause_and_the_place(refusal, content, words):
    assert words in refusal(content)


def many_pieces():
    pieces = [entry("segment_map", BASE + i * 512, 512) for i in range(5000)]
    return snapshot([], pieces + [entry("segment_unmap", BASE, 5000 * 512)] * 5000)


BOMBS = {
    "nesting": (lambda: b"\x80\x04" + b"(" * MIB, "deeper nesting than the limit of 1,000"),
    "tuples": (lambda: b"\x80\x04N" + b"\x85" * (MIB // 4) + b".", 'no valid "total_size"'),
    "lists": (lambda: b"\x80\x04" + b"]" * 16 * MIB + b".", "more lists and dicts for its size"),
    "string": (lambda: b"\x80\x04\x8d" + b"\x7f" * 8, "longer string than the limit of 16.0 MiB"),
    "memo": (lambda: b"\x80\x04Nr\xff\xff\xff\xff.", "far beyond the memo's end"),
    "blocks": (lambda: [segment(BASE, MIB, *[block(BASE, 1)] * 50000)] * 50000, "expand beyond"),
    "pieces": (many_pieces, "expand beyond"),
}


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", BOMBS)
def test_bombs_are_refused_in_little_memory(refusal, name):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (192 * MIB, 192 * MIB))

    make, words = BOMBS[name]
    assert words in refusal(make(), preexec_fn=cap)


@pytest.mark.parametrize(
    "name", ["cs336_small_2026", "forward_cpp_frames", "oom_expandable_3gpu", "tiny_linear_3steps"]
)
def test_real_histories_lead_to_their_final_states(name):
    process = only(report(sample(f"torch_snapshot/{name}.pickle"))["processes"])
    assert not [text for text in process["warnings"] if text.startswith("The history")]
    for memory in process["memories"]:
        leaders = [site["stack"][0]["file"] for site in memory["at_peak"] if site["stack"]]
        assert leaders[0].endswith(".py") and "site-packages" not in leaders[0]


def test_a_second_snapshot_in_the_file_is_not_dropped_in_silence(read):
    first = pickle.dumps(one_block(at(1)), 4)
    assert f"Another pickle follows at byte {len(first)}," in only(read(first * 2)["warnings"])
