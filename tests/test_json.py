"""The rules that all JSON outputs share, as docs/json.md states them."""

import json
import re

import onnx_writer as onnx
import pytest
from fit_harness import write_model
from harness import MIB, ROOT, built, vramscope
from traces import Scene, record_raw

PAGES = "".join((ROOT / "docs" / name).read_text() for name in ("json.md", "residency.md"))
DOCUMENTED = set(re.findall(r'[`"](\w+)[`"]', PAGES))
NAMED_BY_THE_INPUT = {"args", "by_type", "by_part"}
PROCESS_NAME = {"host", "pid", "rank"}
MEMORY_NAME = {"space", "runtime", "device", "device_uuid", "device_name"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    record_raw(folder / "every", built("every_event"))
    (folder / "job").mkdir()
    for rank in range(4):
        scene = Scene(folder / "job", pid=100 + rank, rank=rank, unix_ns=10**18)
        scene.gpu = scene.device(1, uuid="GPU-a")
        scene.alloc(scene.heap(), MIB, (100 if rank else 900) * MIB, "weights")
        scene.save()
    inputs = [onnx.declared("x", [2, 3])]
    (folder / "model.onnx").write_bytes(onnx.model([onnx.node("Softmax", "x", "y")], inputs))
    (folder / "buffers.csv").write_text("id,lower,upper,size\na,0,1,8\n")
    write_model(folder / "model")
    return folder


def objects(value):
    if isinstance(value, dict):
        yield value
        value = [item for key, item in value.items() if key not in NAMED_BY_THE_INPUT]
    for item in value if isinstance(value, list) else []:
        yield from objects(item)


def is_whole_number(value):
    if isinstance(value, dict):
        return is_whole_number(value.get("value")) and "status" in value
    if isinstance(value, list):
        return all(map(is_whole_number, value))
    return value is None or type(value) is int


@pytest.mark.parametrize(
    ("schema", "command"),
    [
        ("report", "report every"),
        ("report", "report job"),
        ("call", "calls every"),
        ("call-summary", "calls --summary every"),
        ("diff", "diff every every"),
        ("check", "check --max-peak 1 --no-leaks --baseline every every"),
        ("replay", "replay --capacity 1M job/100.vrs"),
        ("plan", "plan --against every model.onnx"),
        ("pack", "pack -o packed.csv buffers.csv"),
        ("fit", "fit --device-memory 1M model"),
        ("fit", "fit --device-memory 24G --train model"),
    ],
)
def test_an_output_follows_the_rules(folder, schema, command):
    name, *arguments = command.split()
    result = vramscope(name, "--json", *arguments, cwd=folder)
    assert result.returncode in (0, 1) and result.stdout, result.stderr
    for document in map(json.loads, result.stdout.splitlines()):
        assert document["schema"] == f"vramscope.{schema}/1"
        for item in objects(document):
            assert not item.keys() - DOCUMENTED
            assert "pid" not in item or item.keys() >= PROCESS_NAME
            assert "space" not in item or item.keys() >= MEMORY_NAME
            for key, value in item.items():
                assert is_whole_number(value) or not re.search(r"(bytes|_ns|_tokens)$", key), key
