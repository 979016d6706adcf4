"""How files are found, unpacked and told apart, whatever their format."""

import gzip
import io
import json
import lzma
import os
import pickle
import resource
import tarfile
import zipfile

import pytest
import zstandard
from harness import BUILD, VRAMSCOPE, only, report, run, value, vramscope

HEADER = "Thread,Time,Action,Pointer,Size,Stream\n"


def log(*sizes):
    """An RMM log whose peak is the sum of `sizes`."""
    rows = (
        f"7,10:00:00.{i:06},allocate,{(i + 1) << 32:#x},{size},0\n" for i, size in enumerate(sizes)
    )
    return (HEADER + "".join(rows)).encode()


def peak(process):
    return value(only(process["memories"])["peak_allocated_bytes"])


def refusal(*paths, **options):
    result = vramscope("report", *paths, **options)
    assert (result.returncode, result.stdout) == (2, "")
    return result.stderr


def in_parts(compress):
    return lambda data: b"".join(compress(data[i : i + 70001]) for i in range(0, len(data), 70001))


PACKINGS = {
    "gzip": gzip.compress,
    "gzip members": in_parts(gzip.compress),
    "gzip, padded": lambda data: gzip.compress(data) + bytes(1000),
    "gzip twice": lambda data: gzip.compress(gzip.compress(data)),
    "zstd": zstandard.compress,
    "zstd frames": in_parts(zstandard.compress),
    "pzstd": lambda data: b"\x50\x2a\x4d\x18\4\0\0\0size" + zstandard.compress(data),
    "mark": lambda data: b"\xef\xbb\xbf" + data,
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "utf-16 big": lambda data: b"\xfe\xff" + data.decode().encode("utf-16-be"),
    "utf-16 in zstd": lambda data: zstandard.compress(data.decode().encode("utf-16")),
}
LONG = range(1, 20001)


@pytest.mark.parametrize("packing", PACKINGS)
def test_packing_changes_nothing(packing, tmp_path):
    path = tmp_path / "un été à 5%.bin"
    path.write_bytes(PACKINGS[packing](log(*LONG)))
    process = only(report(path)["processes"])
    assert (process["format"], process["complete"], peak(process)) == ("rmm", True, sum(LONG))


def test_a_pipe_is_read():
    result = vramscope("report", "--json", "/dev/stdin", input=log(5, 6).decode())
    assert peak(only(json.loads(result.stdout)["processes"])) == 11


def test_our_own_trace_may_be_compressed(record, tmp_path):
    recording = record(BUILD / "examples" / "pool")
    packed, scratch = tmp_path / "trace.gz", tmp_path / "scratch"
    packed.write_bytes(gzip.compress(only(list(recording.folder.iterdir())).read_bytes()))
    scratch.mkdir()
    result = vramscope("report", "--json", packed, env={"TMPDIR": scratch})
    assert only(json.loads(result.stdout)["processes"]) == recording.process | {
        "trace": str(packed)
    }
    assert not list(scratch.iterdir())
    assert "Set TMPDIR" in refusal(packed, env={"TMPDIR": scratch / "missing"})


@pytest.mark.parametrize("packing", ["gzip", "zstd frames"])
def test_a_compressed_file_that_is_cut_short_gives_what_is_whole(packing, tmp_path):
    path = tmp_path / "log"
    packed = PACKINGS[packing](log(*LONG))
    path.write_bytes(packed[: len(packed) * 3 // 4])
    process = only(report(path)["processes"])
    count = only(process["memories"])["allocations"]
    assert 10000 < count < 20000
    assert peak(process) == sum(LONG[:count])
    assert not process["complete"]
    assert any("cut short" in warning for warning in process["warnings"])


def test_damage_under_compression_is_named(tmp_path):
    packed = bytearray(gzip.compress(log(1, 2, 3)))
    packed[-6] ^= 1
    (tmp_path / "log.gz").write_bytes(packed)
    assert "log.gz is damaged near byte" in refusal(tmp_path / "log.gz")


@pytest.mark.unsanitized
def test_a_bomb_is_refused_in_little_memory(tmp_path):
    blank = zstandard.compress((b"," * 1000 + b"\n") * (64 << 10))
    (tmp_path / "bomb").write_bytes(zstandard.compress(log(1)) + blank * 2000)
    limit = (200 << 20,) * 2
    assert "more than 500 times its size" in refusal(
        tmp_path / "bomb", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, limit)
    )


def zipped(name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, log(1))
    return buffer.getvalue()


def tarred():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        member = tarfile.TarInfo("log.csv")
        member.size = len(log(1))
        archive.addfile(member, io.BytesIO(log(1)))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("my run.nsys-rep", b"NVIDIA Tegra Profiler Report\0", "`nsys export --type sqlite '"),
        ("rmm_log.txt", b"[1][09:18:05:831477][info  ] ----- RMM LOG BEGIN -----\n", "debug log"),
        ("a", b"", "is empty"),
        ("a", gzip.compress(b""), "is empty"),
        ("a", zipped("xl/workbook.xml"), "Excel workbook"),
        ("a", zipped("model/data.pkl"), "torch.save"),
        ("a", zipped("log.csv"), "zip archive"),
        ("a", tarred(), "tar archive"),
        ("a", lzma.compress(log(1)), "compressed with xz"),
        ("a", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a", log(1).decode().encode("utf-16-le"), "UTF-16 without a byte order mark"),
        ("a", log(1).decode().encode("utf-16-be"), "UTF-16 without a byte order mark"),
        ("a", '{"schemaVersion": 1, "traceEvents": []}'.encode("utf-32"), "UTF-32"),
        ("a", b"Time (%),Total Time (ns),Num Calls,Name\n", "`nsys stats`"),
        ("a", pickle.dumps({"segments": []}, 0), "protocol 0"),
        ("a", pickle.dumps({"segments": []}, 1), "protocol 1"),
        ("a", b'[{"total_size": 512, "segment_type": "small"}]', "snapshot that was saved as JSON"),
        ("a", b"<!DOCTYPE html>\n", "web page"),
        ("train.py", b"import torch\n", "vramscope run -- python"),
        ("a", b"Epoch 1\x1b[2J\n", 'begins with "Epoch 1\\x1b[2J"'),
        ("a", bytes(100), "no known kind"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_a_file_that_is_something_else_is_named(name, content, words, tmp_path):
    (tmp_path / name).write_bytes(content)
    message = refusal(tmp_path / name)
    assert str(tmp_path / name) in message
    assert words in message


def test_a_folder_makes_one_report_by_rank(tmp_path):
    for rank in (10, 2, 0):
        (tmp_path / f"memory_rank{rank}.csv").write_bytes(log(100 + rank))
    (tmp_path / "frank7.csv").write_bytes(log(1))
    (tmp_path / "config.json").write_text('{"layers": 2}')
    (tmp_path / "run.nsys-rep").write_text("closed")
    whole = report(tmp_path, tmp_path / "memory_rank2.csv")
    found = [(process["rank"], peak(process)) for process in whole["processes"]]
    assert found == [(0, 100), (2, 102), (10, 110), (None, 1)]
    assert whole["warnings"] == []


def test_files_are_looked_for_in_the_folders_below(tmp_path):
    for rank in (0, 1):
        (tmp_path / "job" / f"rank_{rank}").mkdir(parents=True)
        (tmp_path / "job" / f"rank_{rank}" / "log.csv").write_bytes(log(100 + rank))
    assert [(p["rank"], peak(p)) for p in report(tmp_path)["processes"]] == [(0, 100), (1, 101)]


def test_a_ruined_file_in_a_folder_does_not_hide_the_rest(tmp_path):
    (tmp_path / "rank0.csv").write_bytes(log(1))
    (tmp_path / "rank1.csv").write_bytes(log(2, "8.16E+14", 3))
    whole = report(tmp_path)
    assert peak(only(whole["processes"])) == 1
    assert "rank1.csv" in only(whole["warnings"])
    assert "rank1.csv" in refusal(tmp_path, tmp_path / "rank1.csv")
    (tmp_path / "rank0.csv").unlink()
    assert "8.16E+14" in refusal(tmp_path)


@pytest.mark.parametrize("name", ["rank{}.csv", "node{}/log.csv"])
def test_a_rank_that_left_no_usable_file_is_missed(name, tmp_path):
    files = {0: log(5), 1: b"", 12: b'{"schemaVersion": 1, "devi', 13: lzma.compress(log(6))}
    for rank, content in files.items():
        path = tmp_path / name.format(rank)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        path.with_suffix(".out").write_text("Epoch 1")
    whole = report(tmp_path)
    assert peak(only(whole["processes"])) == 5
    empty, packed, cut = whole["warnings"]
    assert f"{name.format(1)} is empty" in empty
    assert f"{name.format(12)} ends in the middle" in cut
    assert f"{name.format(13)} is compressed with xz" in packed


def test_a_report_that_was_not_exported_like_the_others_is_missed(tmp_path):
    (tmp_path / "run1.csv").write_bytes(log(1))
    for number in (1, 2):
        (tmp_path / f"run{number}.nsys-rep").write_text("closed")
    assert "run2.nsys-rep is an Nsight Systems report" in only(report(tmp_path)["warnings"])


def test_a_file_beside_its_unpacked_form_counts_once(tmp_path):
    (tmp_path / "log.dev0.csv").write_bytes(log(5))
    (tmp_path / "log.dev0.csv.gz").write_bytes(gzip.compress(log(5)))
    (tmp_path / "log.dev1.csv.zst").write_bytes(zstandard.compress(log(6, 7)))
    whole = report(tmp_path)
    memories = only(whole["processes"])["memories"]
    assert {memory["device"]: memory["allocations"] for memory in memories} == {0: 1, 1: 2}
    assert "log.dev0.csv.gz lies beside its unpacked form" in only(whole["warnings"])


def test_json_spells_out_every_control_character(tmp_path):
    path = tmp_path / "a\x9b2J\x7f\x1b\xa0é"
    path.write_bytes(log(1))
    printed = vramscope("report", "--json", path).stdout
    assert not set(printed) & set("\x9b\x7f\x1b")
    assert only(json.loads(printed)["processes"])["trace"] == str(path)


def test_a_folder_with_nothing_to_read_says_what_it_holds(tmp_path):
    (tmp_path / "run.nsys-rep").write_text("closed")
    assert "nsys export" in refusal(tmp_path)


def test_a_recording_stands_for_its_own_traces_alone(record, tmp_path):
    recording = record(BUILD / "examples" / "pool")
    (recording.folder / "log.csv").write_bytes(log(1))
    assert recording.process["format"] == "vramscope"
    assert len(report(recording.folder, recording.folder / "log.csv")["processes"]) == 2
    (recording.folder / "log.csv").unlink()
    assert "in a folder of its own" in refusal(tmp_path)


def test_the_c_reader_opens_other_tools_files(tmp_path):
    (tmp_path / "log.csv").write_bytes(log(4096))
    result = run(BUILD / "examples" / "events", tmp_path / "log.csv")
    assert result.returncode == 0
    assert "4096" in result.stdout


def test_an_input_is_never_sealed(tmp_path):
    (tmp_path / "log.csv").write_bytes(log(1))
    assert run(VRAMSCOPE, "seal", tmp_path / "log.csv").returncode == 2
    assert (tmp_path / "log.csv").read_bytes() == log(1)
    assert os.listdir(tmp_path) == ["log.csv"]
