"""Small inputs, and a command line for each kind of JSON that vramscope prints."""

import json

import onnx_writer as onnx
from fit_harness import write_model
from harness import MIB, built, vramscope
from traces import Scene, record_raw

NAMED_BY_THE_INPUT = {"args", "by_type", "by_part"}
SCHEMAS_AND_COMMANDS = [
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
]


def write_inputs(folder):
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


def documents(command, folder):
    name, *arguments = command.split()
    result = vramscope(name, "--json", *arguments, cwd=folder)
    assert result.returncode in (0, 1) and result.stdout, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def objects(value, path=""):
    """Each object within, with the keys that lead to it."""
    if isinstance(value, dict):
        yield path, value
        for key in value.keys() - NAMED_BY_THE_INPUT:
            yield from objects(value[key], f"{path}.{key}")
    for item in value if isinstance(value, list) else []:
        yield from objects(item, path)
