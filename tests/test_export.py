"""What all the exports have in common: the command, the output file, and the report's figures."""

import os
import pty
import resource
import signal
import stat
import subprocess

import pytest
from exporting import (
    HOLDERS_QUERY,
    LEAKS_QUERY,
    PEAK_QUERY,
    SUFFIXES,
    Timeline,
    export,
    folded,
    pprof,
    query,
    read_snapshot,
    tangle,
    training,
)
from harness import BUILD, VRAMSCOPE, only, report, run, sample, value, vramscope
from opencl_harness import MAY_LEAK
from traces import Scene
from vrsfile import KERNEL

every_format = pytest.mark.parametrize("format_", SUFFIXES)


def refusal(*arguments, **options):
    result = vramscope("export", *arguments, **options)
    assert result.returncode == 2, result.stderr
    return result.stderr


def known(figure):
    return figure.get("value")


def tallies(sites):
    return sorted((site["bytes"], site["blocks"]) for site in sites)


def assert_all_agree(folder, source):
    memories = [one for process in report(source)["processes"] for one in process["memories"]]
    peaks = sorted(value(memory["peak_allocated_bytes"]) for memory in memories)
    reserved = [known(memory["peak_reserved_bytes"]) for memory in memories]
    reserved = sorted(peak for peak in reserved if peak is not None)

    database = export(folder, "sqlite", source)
    assert sorted(row["peak_bytes"] for row in query(database, PEAK_QUERY)) == [
        *filter(None, peaks)
    ]
    for sql, key in [(HOLDERS_QUERY, "at_peak"), (LEAKS_QUERY, "outstanding")]:
        assert tallies(query(database, sql)) == tallies(s for one in memories for s in one[key])
    levels = query(database, "SELECT max(reserved_bytes) AS top FROM levels GROUP BY memory")
    assert sorted(row["top"] for row in levels if row["top"]) == [*filter(None, reserved)]
    assert not query(database, "PRAGMA foreign_key_check")

    timeline = Timeline(export(folder, "perfetto", source))
    assert (timeline.peaks("allocated"), timeline.peaks("reserved")) == (peaks, reserved)
    assert sum(folded(export(folder, "folded", source)).values()) == sum(peaks)
    if allocations := sum(memory["allocations"] or 0 for memory in memories):
        counted = folded(export(folder, "folded", "--show=total", "--blocks", source))
        assert sum(counted.values()) == allocations

    for space in {memory["space"] for memory in memories}:
        before = [one for one in memories if one["space"] == space and one["at_peak"]]
        snapshot = export(folder, "torch-snapshot", "--space", space, source)
        after = [one for one in only(report(snapshot)["processes"])["memories"] if one["at_peak"]]
        for old, new in zip(before, after, strict=True):
            allocated = value(old["peak_allocated_bytes"])
            assert value(new["peak_allocated_bytes"]) == allocated
            if known(old["peak_reserved_bytes"]) is not None:
                # Only blocks that overlap can add up to more than is reserved.
                least = max(allocated, value(old["peak_reserved_bytes"]))
                assert value(new["peak_reserved_bytes"]) == least
    return memories


@pytest.mark.parametrize("seed", range(int(os.environ.get("VRS_EXPORT_SEEDS", 25))))
def test_exports_agree_with_the_report_on_random_traces(tmp_path, seed):
    memory = only(assert_all_agree(tmp_path, tangle(tmp_path, seed).save()))
    _, peaks = read_snapshot(tmp_path / "out.pickle")
    assert peaks[0][0] == value(memory["peak_allocated_bytes"])


@pytest.mark.parametrize("example", ["leak", "pool"])
def test_exports_agree_with_the_report_on_recorded_runs(tmp_path, record, example):
    assert assert_all_agree(tmp_path, record(BUILD / "examples" / example, env=MAY_LEAK).folder)


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "name",
    [
        "kineto/h100_bert_memory.json.gz",
        "kineto/v100_resnet50_2021_memory.json.gz",
        "nsys/gemm_memory_events.sqlite",
        "rmm/spark_doc_excerpt.csv",
        "rocprof/v3_memory_allocation_trace.csv",
        "torch_snapshot/cs336_small_2026.pickle",
        "torch_snapshot/forward_cpp_frames.pickle",
        "torch_snapshot/legacy_2023_oom_observer.pickle",
        "torch_snapshot/oom_expandable_3gpu.pickle",
        "torch_snapshot/tiny_linear_3steps.pickle",
    ],
)
def test_exports_agree_with_the_report_on_other_tools_files(tmp_path, name):
    assert assert_all_agree(tmp_path, sample(name))


def test_names_stay_text_in_every_format(tmp_path):
    name = "a\"b'; DROP\n\x1b[2Jé\udcff"
    shown = "a\"b'; DROP\\x0a\\x1b[2Jé\\xff"
    scene = Scene(tmp_path, program=name)
    scene.event("range_begin", text=name)
    scene.alloc(scene.heap(name), 0x1000, 64, name)
    scene.event("activity", work=KERNEL, device=scene.gpu, start=1, end=2, name=scene.name(name))
    source = scene.save()

    timeline = Timeline(export(tmp_path, "perfetto", source))
    assert [(one.name, one.track[0]) for one in timeline.slices] == [(shown, shown)] * 2
    assert f" {shown} /src/app.py:1" in pprof(export(tmp_path, "pprof", source), "-raw")
    safe = shown.replace(";", "\\x3b")
    assert folded(export(tmp_path, "folded", source)) == {
        (f"{safe} (pid 4242)", "cuda device 0", f"{safe} (app.py:1)"): 64
    }
    names = (
        "program, function, heaps.name AS heap, ranges.name FROM processes, frames, heaps, ranges"
    )
    assert set(only(query(export(tmp_path, "sqlite", source), f"SELECT {names}")).values()) == {
        shown
    }
    snapshot, _ = read_snapshot(export(tmp_path, "torch-snapshot", source))
    assert snapshot["segments"][0]["blocks"][0]["frames"][0]["name"] == shown


@every_format
def test_the_suffix_implies_the_format_and_the_umask_is_kept(tmp_path, format_):
    source = training(tmp_path).save()
    path = tmp_path / f"my run.{SUFFIXES[format_]}"
    result = vramscope("export", "-o", path, source, umask=0o027)
    assert result.returncode == 0 and f"'{path}'" in result.stderr.splitlines()[-1]
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert path.read_bytes() == export(tmp_path, format_, source).read_bytes()


@every_format
def test_standard_output_gets_the_same_bytes(tmp_path, format_):
    source = training(tmp_path).save()
    result = vramscope("export", "-f", format_, "-o", "-", source, text=False, errors=None)
    if format_ == "sqlite":
        assert (result.returncode, result.stdout) == (2, b"") and b"as a stream" in result.stderr
    else:
        assert result.stdout == export(tmp_path, format_, source).read_bytes()


def test_a_private_file_stays_private(tmp_path):
    (tmp_path / "out.folded").touch(0o600)
    path = export(tmp_path, "folded", training(tmp_path).save())
    assert path.stat().st_size and stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_read_only_file_is_kept(tmp_path):
    path = tmp_path / "out.folded"
    path.touch(0o444)
    as_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if run(*as_user, "test", "!", "-w", path).returncode:
        pytest.skip("root cannot give up its right to write here")
    result = run(*as_user, VRAMSCOPE, "export", "-o", path, training(tmp_path).save())
    assert result.returncode == 2 and "Permission denied" in result.stderr
    assert not path.read_bytes()


def test_a_link_that_leads_nowhere_is_kept(tmp_path):
    link = tmp_path / "link.folded"
    link.symlink_to("absent")
    assert "link to a file that does not exist" in refusal("-o", link, training(tmp_path).save())
    assert link.is_symlink()


def test_a_device_with_only_work_can_be_chosen(tmp_path):
    scene = training(tmp_path)
    scene.event("activity", work=KERNEL, device=scene.device(ordinal=1), start=1, end=2)
    database = export(tmp_path, "sqlite", "--device=1", scene.save())
    assert query(database, "SELECT device FROM activity") == [{"device": 1}]


def test_a_named_pipe_and_a_link_are_written_through(tmp_path):
    source = training(tmp_path).save()
    wanted = export(tmp_path, "folded", source).read_bytes()
    pipe, link, target = tmp_path / "pipe.folded", tmp_path / "link.folded", tmp_path / "target"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        assert vramscope("export", "-o", pipe, source).returncode == 0
        assert reader.read() == wanted and pipe.is_fifo()
    target.touch()
    link.symlink_to(target)
    assert vramscope("export", "-o", link, source).returncode == 0
    assert target.read_bytes() == wanted and link.is_symlink()


@every_format
def test_only_text_goes_to_a_terminal(tmp_path, format_):
    ours, theirs = pty.openpty()
    command = VRAMSCOPE, "export", "-f", format_, "-o", "-", training(tmp_path).save()
    result = run(*command, capture_output=False, stdout=theirs, stderr=subprocess.PIPE)
    os.write(theirs, b"$")
    printed = os.read(ours, 3)
    os.close(ours), os.close(theirs)
    assert (result.returncode, printed) == ((0, b"app") if format_ == "folded" else (2, b"$"))


@every_format
@pytest.mark.parametrize("mishap", ["no room", "killed", "bad input"])
def test_a_failed_export_leaves_the_old_file_and_nothing_else(tmp_path, format_, mishap):
    sources = [training(tmp_path).save()]
    if mishap == "bad input":
        sources.append(tmp_path / "9999.vrs")
        sources[1].write_bytes(sources[0].read_bytes()[:20])
    path = tmp_path / "results" / "old"
    path.parent.mkdir()
    path.write_text("old")

    def limit_files():
        if mishap != "bad input":
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if mishap == "killed" else signal.SIG_IGN)

    result = vramscope("export", "-f", format_, "-o", path, *sources, preexec_fn=limit_files)
    assert result.returncode == (-signal.SIGXFSZ if mishap == "killed" else 2), result.stderr
    assert mishap != "no room" or f"cannot write {path}: File too large" in result.stderr
    assert list(path.parent.iterdir()) == [path] and path.read_text() == "old"


def test_an_input_is_never_replaced(tmp_path):
    source = training(tmp_path).save()
    before = source.read_bytes()
    (tmp_path / "alias").symlink_to(source)
    for path, named in [(source, source), (source, tmp_path), (tmp_path / "alias", source)]:
        assert "is one of the inputs" in refusal("-f", "folded", "-o", path, named)
    with source.open("ab") as appending:
        streams = {"capture_output": False, "stdout": appending, "stderr": subprocess.PIPE}
        assert "is one of the inputs" in refusal("-f", "folded", "-o", "-", source, **streams)
    assert source.read_bytes() == before


@every_format
def test_nothing_to_export_is_an_error(tmp_path, format_):
    path = tmp_path / "out"
    empty = Scene(tmp_path, pid=1).save()
    assert f"nothing to export as {format_}" in refusal("-f", format_, "-o", path, empty)
    source = training(tmp_path).save()
    assert "no process has rank 3" in refusal("-f", format_, "-o", path, "--rank=3", source)
    assert not path.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-f", "folded"], "name the result with -o"),
        (["-o", "out"], "choose a --format"),
        (["-o", "out", "-f", "json"], "--format takes perfetto"),
        (["-o", "out.db", "--blocks"], "only for folded and pprof"),
        (["-o", "out.folded", "--show", "all"], "--show takes"),
        (["-o", "out.folded", "--space", "gpu"], "--space takes"),
        (["-o", "out.folded", "--device", "5"], "nothing on that device"),
        (["-o", "out.db", "--device", "5"], "nothing on that device"),
        (["-o", "out.pftrace", "--space", "pinned"], "nothing in that space"),
        (["-o", "missing/out.folded"], "cannot write in missing/"),
        (["-o", ".", "-f", "folded"], "Is a directory"),
    ],
)
def test_mistakes_are_named(tmp_path, arguments, message):
    assert message in refusal(*arguments, training(tmp_path).save(), cwd=tmp_path)


def test_warnings_are_said(tmp_path):
    result = vramscope("export", "-o", tmp_path / "a.folded", training(tmp_path).save(ending=0))
    assert "warning for app (pid 4242): The process was killed" in result.stderr.splitlines()[0]
