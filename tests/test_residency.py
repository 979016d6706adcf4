"""Placements, the static report and the live manager. tests/programs/residency has the rules."""

import json
import random
import re
import sqlite3
import struct
from contextlib import closing

import pytest
from checkpoint_harness import fetch_model
from checkpoint_writer import index, safetensors, with_header
from harness import BUILD, built, functions, only, report, run, value, vramscope
from seeds_static_memory import REPORT, figure

STEP = re.compile(r"^(\S+(?: \d+)?) +(device|host|disk)" + r" +(\d+)" * 5 + r"  (\w{16})$", re.M)


@pytest.mark.parametrize(
    "group",
    ["placement", "report"]
    + [
        pytest.param(group, marks=pytest.mark.threads)
        for group in ("rules", "faults", "random", "threads")
    ],
)
def test_the_c_interface(group, tmp_path):
    result = run(built("residency"), group, cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr


SCHEMA = {"schema": "vramscope.static-memory/1"}


def echo(tmp_path, text):
    (tmp_path / "report.json").write_text(text, encoding="utf-8")
    return run(built("residency"), "echo", tmp_path / "report.json").stdout


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(SCHEMA | REPORT),
        "\ufeff" + json.dumps(REPORT, indent="\t", sort_keys=True).replace("\n", "\r\n") + "\n",
        json.dumps({"later": [{"status": 1}], **REPORT}, ensure_ascii=False),
        json.dumps({"schema": "vramscope.fit/1", "static_memory": REPORT, "admission": {}}),
        json.dumps(REPORT).replace("4096", "4.096e3"),
    ],
    ids=["plain", "windows", "later", "fit", "exponent"],
)
def test_a_report_is_read_however_it_was_saved(text, tmp_path):
    assert json.loads(echo(tmp_path, text)) == SCHEMA | REPORT


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (4, "must be an object"),
        ({"status": "known"}, "needs a status"),
        (figure(1.5), "needs a value that is a whole number"),
        (figure(2**63), "needs a value that is a whole number"),
        (figure(-1), "cannot be negative"),
        (figure(1, "guessed"), "needs a kind"),
    ],
)
def test_a_wrong_figure_is_named(wrong, words, tmp_path):
    text = json.dumps(REPORT | {"currently_cached_shards": wrong})
    assert f"`currently_cached_shards` {words}" in echo(tmp_path, text)


def test_a_report_has_eight_fields_and_nothing_after_them(tmp_path):
    for key in REPORT:
        rest = {other: item for other, item in REPORT.items() if other != key}
        assert f"`{key}` is missing" in echo(tmp_path, json.dumps(rest))
    assert "not valid JSON at byte" in echo(tmp_path, json.dumps(REPORT) * 2)
    assert "text before its JSON" in echo(tmp_path, "Report: " + json.dumps(REPORT))


def test_the_report_of_fit_is_read_back(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(safetensors({"layers.0.w": 100, "head.w": 23}))
    printed = vramscope("fit", "--json", "--device-memory", "8G", tmp_path).stdout
    read = json.loads(echo(tmp_path, printed))
    assert read == SCHEMA | json.loads(printed)["static_memory"]
    assert value(read["logical_parameter_bytes"]) == 123


def split(content, folder, shard_count):
    """Deals a safetensors file's tensors out to shards, so that every layer lies in several."""
    start = 8 + struct.unpack_from("<Q", content)[0]
    header = json.loads(content[8:start])
    names = [name for name in header if name != "__metadata__"]
    tensors, weight_map = {}, {}
    for shard in range(shard_count):
        path = folder / f"model-{shard + 1:05}-of-{shard_count:05}.safetensors"
        entries, end = {}, 0
        for name in names[shard::shard_count]:
            first, last = header[name]["data_offsets"]
            tensors[name] = memoryview(content)[start + first : start + last]
            entries[name] = header[name] | {"data_offsets": [end, end := end + last - first]}
            weight_map[name] = path.name
        with path.open("wb") as file:
            file.writelines([with_header(entries), *(tensors[name] for name in entries)])
    (folder / "model.safetensors.index.json").write_bytes(index(weight_map))
    return tensors


def recorded_levels(folder, path):
    """The allocated bytes of the device and of the host at each of the example's checks."""
    assert vramscope("export", "-o", path, folder).returncode == 0
    level = """(SELECT allocated_bytes FROM levels JOIN memories ON memories.id = memory
                WHERE space = ? AND time_ns <= ranges.start_ns ORDER BY step DESC LIMIT 1)"""
    query = f"SELECT {level}, {level} FROM ranges WHERE name = 'check' ORDER BY start_ns"
    with closing(sqlite3.connect(path)) as database:
        return database.execute(query, ("managed", "host")).fetchall()


def stream(record, tmp_path, content):
    """The example checks its kernels and its tracking adaptors; this checks the recording."""
    model = tmp_path / "model"
    model.mkdir()
    tensors = split(content, model, 6)
    recording = record(BUILD / "examples" / "stream", model, env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert "Not prefetched" not in recording.result.stderr
    steps = STEP.findall(recording.result.stdout)
    assert {tier for _, tier, *_ in steps} == {"device", "host", "disk"}
    levels = [(int(step[2]), int(step[3])) for step in steps]
    assert levels == recorded_levels(recording.folder, tmp_path / "run.sqlite")

    third = sum(map(len, tensors.values())) // 3
    memories = {
        each["space"]: each for each in only(report(recording.folder)["processes"])["memories"]
    }
    device, host = memories["managed"], memories["host"]
    assert value(device["peak_allocated_bytes"]) <= value(device["peak_reserved_bytes"]) <= third
    assert value(host["peak_allocated_bytes"]) <= 2 * third
    assert value(device["final_reserved_bytes"]) == value(host["final_allocated_bytes"]) == 0
    for _, _, held, _, active, cached, shards, _ in steps:
        assert 0 <= int(active) - int(held) < 8 * 256
        # The OpenCL resource takes 256 bytes more, to align the segment.
        assert int(active) + int(cached) + 256 == value(device["peak_reserved_bytes"])
        assert int(shards) == 4
    assert device["peak_range"].startswith("prefetch layer")
    assert functions(device["at_peak"][0]) == ["vrs_residency_prefetcher"]
    assert "the residency manager's prefetcher" in vramscope("report", recording.folder).stdout
    return tensors, steps


def test_a_made_checkpoint_streams_through_a_third_of_its_size(record, tmp_path):
    sizes = {"model.embed_tokens.weight": 9000, "model.norm.weight": 64, "lm_head.weight": 1001}
    for layer in range(10):
        for name, size in (
            ("self_attn.q_proj", 4096),
            ("mlp.up_proj", 6001),
            ("input_layernorm", 62),
        ):
            sizes[f"model.layers.{layer}.{name}.weight"] = size
    data = random.Random(0).randbytes(sum(sizes.values()))
    tensors, steps = stream(record, tmp_path, safetensors(sizes)[: -len(data)] + data)
    layers = [f"layer {layer}" for layer in range(10)]
    assert [step[0] for step in steps] == ["embedding", *layers, "norm", "head"] * 2
    for layer in range(10):
        own = [data for name, data in tensors.items() if f".{layer}." in name]
        expected = sum(place * byte for data in own for place, byte in enumerate(data, 1))
        assert int(steps[layer + 1][-1], 16) == int(steps[layer + 14][-1], 16) == expected


@pytest.mark.torch
@pytest.mark.unsanitized
def test_distilgpt2_streams_through_a_third_of_its_size(record, tmp_path):
    content = (fetch_model("distilbert/distilgpt2") / "model.safetensors").read_bytes()
    _, steps = stream(record, tmp_path, content)
    assert len(steps) == 16
    for shard in (tmp_path / "model").iterdir():
        shard.unlink()
