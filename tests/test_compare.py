"""`diff` and `check`, on rebuilt programs, edited scripts, stored reports and real samples."""

import json
import pickle

import pytest
import seeds_torch_snapshot as torch
import vrsfile as vrs
from harness import BUILD, MIB, ROOT, TORCH_PYTHON, only, report, run, sample, vramscope
from traces import Scene, record_raw

STORED = ROOT / "tests" / "reports" / "first.json"
PROGRAM = """#include <vramscope/vramscope.h>
static vrs_heap *heap; static char *next; static volatile int calls;
static void take(size_t size) { vrs_note_alloc(heap, next += 1 << 20, size, 0); calls++; }
static void weights(void) { take(1000); calls++; }
static void cache(void) { take(%d); calls++; }
int main(void) {
    heap = vrs_heap_register("pool", VRS_SPACE_DEVICE, 0);
    weights();
    cache();
    take(3000);
    return 0;
}
"""


def diff(old, new):
    result = vramscope("diff", "--json", old, new)
    assert result.returncode == 0, result.stderr
    found = json.loads(result.stdout)
    parts = [m[key] for m in found["memories"] for key in ("peak", "outstanding", "growth")]
    for part in parts + found["transfers"]:
        if part["change_bytes"] is not None:
            assert sum(site["change_bytes"] for site in part["sites"]) == part["change_bytes"]
    return found


def sizes(part):
    pairs = [[site[side] for side in ("old", "new")] for site in part["sites"]]
    return sorted(tuple(site["bytes"] if site else 0 for site in pair) for pair in pairs)


def check(*arguments):
    result = vramscope("check", "--json", *arguments)
    found = json.loads(result.stdout)
    assert result.returncode == (found["outcome"] != "passed"), result.stderr
    return found


def outcome(*arguments):
    return check(*arguments)["outcome"]


def native(folder, pid=1, flags=0, **held):
    scene = Scene(folder, pid=pid)
    heap = scene.heap(flags=flags)
    for number, (name, size) in enumerate(held.items(), 1):
        scene.alloc(heap, number << 32, size, stack=scene.native_stack(("/app", name, "/s/a.c")))
    return scene


@pytest.mark.parametrize("flags", ["-O0 -g", "-O3 -g", "-O0"])
def test_sites_are_found_again_in_a_rebuilt_program(tmp_path, flags):
    traces = []
    for name, text, options in [
        ("a", PROGRAM % 2000, "-O1 -g"),
        ("b", "\n" + PROGRAM % 9000, flags),
    ]:
        folder = tmp_path / name
        folder.mkdir()
        (folder / "app.c").write_text(text)
        library = [f"-I{ROOT}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lvramscope"]
        assert (
            run("gcc", *options.split(), "app.c", *library, "-o", name, cwd=folder).returncode == 0
        )
        unchecked = "verify_asan_link_order=0:detect_leaks=0"
        traces.append(record_raw(folder / "trace", folder / name, ASAN_OPTIONS=unchecked))
    assert sizes(only(diff(*traces)["memories"])["peak"]) == [
        (1000, 1000),
        (2000, 9000),
        (3000, 3000),
    ]
    result = vramscope("check", "--baseline", *traces)
    assert result.returncode == 1
    assert "cache (" in result.stdout
    assert "weights" not in result.stdout


def test_a_snapshot_is_matched_with_a_rounded_recording(tmp_path):
    event = torch.entry("alloc", torch.BASE, 1000, frames=[torch.frame("/x/app.py", 40, "forward")])
    block = torch.block(torch.BASE, 1000, frames=event["frames"])
    snapshot = torch.snapshot([torch.segment(torch.BASE, 2 * MIB, block)], [event])
    (tmp_path / "old.pickle").write_bytes(pickle.dumps(snapshot))
    scene = Scene(tmp_path)
    scene.alloc(scene.heap(flags=vrs.ROUNDED), 1 << 32, 1024, "Net.forward")
    found = diff(tmp_path / "old.pickle", scene.save())
    assert sizes(only(found["memories"])["peak"]) == [(1000, 1024)]
    assert any("new run's sizes are rounded" in warning for warning in found["warnings"])


def test_copies_are_compared_by_direction_and_site(tmp_path):
    up, down = 1, 2
    runs = [
        [("batch", up, 1000), ("loss", down, 64)],
        [("batch", up, 1000), ("batch", up, 1500), ("mask", up, 300), ("loss", down, 4)],
    ]
    traces = []
    for pid, copies in enumerate(runs, 1):
        scene = native(tmp_path, pid, weights=MIB)
        for site, direction, size in copies:
            copy = {"site": site, "direction": direction, "bytes": size}
            scene.event("activity", work=vrs.COPY, device=scene.gpu, **copy)
        traces.append(scene.save())
    changes = {part["direction"]: part for part in diff(*traces)["transfers"]}
    assert changes["host_to_device"]["change_bytes"] == 1800
    assert sizes(changes["host_to_device"]) == [(0, 300), (1000, 2500)]
    assert changes["device_to_host"]["change_bytes"] == -60
    text = vramscope("diff", *traces).stdout
    assert "+1.76 KiB" in text
    assert "-60 B" in text


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--max-peak 3000", "passed"),
        ("--max-peak 2999", "failed"),
        ("--max-reserved 2K", "failed"),
        ("--no-leaks", "failed"),
        ("--max-leaks 3KB --no-growth --no-failures", "passed"),
        ("--max-peak 1G --space host", "undecided"),
        (f"--baseline={STORED}", "failed"),
        (f"--baseline={STORED} --tolerance 20%", "passed"),
        (f"--baseline={STORED} --tolerance 19.9%", "failed"),
        (f"--baseline={STORED} --tolerance 500", "passed"),
    ],
)
def test_budgets_and_a_baseline_from_the_first_release(tmp_path, flags, expected):
    assert outcome(*flags.split(), native(tmp_path, a=1000, b=2000).save()) == expected


def test_gaps_never_pass_silently(tmp_path):
    killed = native(tmp_path, a=1).save(ending=vrs.KILLED)
    lossy = native(tmp_path, 2, a=1)
    lossy.event("lost", count=3)
    for trace in (killed, lossy.save()):
        assert outcome("--max-peak=1G", trace) == "undecided"
        assert outcome("--max-peak=1G", "--allow-incomplete", trace) == "passed"
        assert "incomplete" in only(diff(STORED, trace)["warnings"])
    assert outcome("--allow-incomplete", native(tmp_path, 3).save()) == "undecided"
    no_segments = native(tmp_path, 4, vrs.CACHING, a=1).save()
    assert outcome("--max-reserved=1G", "--allow-incomplete", no_segments) == "undecided"


def test_suppressions_and_their_unused_lines(tmp_path):
    scene = native(tmp_path, a=1000, big=2000)
    scene.failure(1, 1 << 40, stack=scene.native_stack(("/app", "probe")))
    flags = ["--no-leaks", "--no-failures", "--suppressions", tmp_path / "supp", scene.save()]
    (tmp_path / "supp").write_text("# ours\r\nleak: b*  # a cache\r\nleak:probe\r\n")
    found = check(*flags)
    assert [only(entry["sites"])["bytes"] for entry in found["checks"]] == [1000, 1 << 40]
    assert only(found["warnings"]).endswith("supp:3: `leak:probe` suppressed nothing")
    (tmp_path / "supp").write_text("s/a.c\nfailure:probe")
    assert outcome(*flags) == "passed"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STORED.read_text()[:900], "ends in the middle"),
        (STORED.read_text().replace("report/1", "report/2"), "a later vramscope"),
        (STORED.read_text().replace('"outstanding"', '"x"'), "`outstanding` is missing"),
    ],
    ids=["cut", "later", "trimmed"],
)
def test_a_broken_report_is_refused(text, message):
    result = vramscope("check", "/dev/stdin", input=text)
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    "name",
    [
        "torch_snapshot/oom_expandable_3gpu.pickle",
        "torch_snapshot/forward_cpp_frames.pickle",
        "kineto/h100_bert_memory.json.gz",
        "nsys/gemm_memory_events.sqlite",
    ],
)
def test_a_stored_report_stands_for_its_real_trace(tmp_path, name):
    trace, stored = sample(name), tmp_path / "stored.json"
    stored.write_text(json.dumps(report(trace), sort_keys=True, indent=1))
    assert diff(stored, trace) == diff(trace, trace)
    flags = ["--max-peak=1M", "--no-leaks", "--no-failures"]
    assert check(*flags, stored) == check(*flags, trace)
    assert diff(STORED, trace)["memories"]


@pytest.mark.torch
@pytest.mark.unsanitized
def test_a_clean_script_with_workers_passes_and_a_leaking_one_fails(record):
    script = ROOT / "tests" / "programs" / "torch" / "loader.py"
    assert outcome("--no-leaks", record(TORCH_PYTHON, script, "clean").folder) == "passed"
    result = vramscope("check", "--no-leaks", record(TORCH_PYTHON, script, "leak").folder)
    assert result.returncode == 1
    assert "loader.py:12" in result.stdout


@pytest.mark.torch
@pytest.mark.unsanitized
def test_lines_that_move_onto_their_neighbours_keep_their_sites(record, tmp_path):
    folders = []
    for name, counts in [("old", [100, 200, 300]), ("new", [7, 100, 250, 300])]:
        lines = [f"t{count} = torch.empty({count}, dtype=torch.uint8)\n" for count in counts]
        (tmp_path / f"{name}.py").write_text("import torch\n" + "".join(lines))
        folders.append(record(TORCH_PYTHON, tmp_path / f"{name}.py").folder)
    peak = only(diff(*folders)["memories"])["peak"]
    assert sizes(peak) == [(0, 7), (100, 100), (200, 250), (300, 300)]
