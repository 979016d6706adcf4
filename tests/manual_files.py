"""The files that the manual's commands take for granted, under the names that it gives them."""

import json
import shutil
import sys

import onnx_writer
import seeds_kineto
import seeds_nsys
import seeds_rmm
import seeds_rocpd
import seeds_rocprofv3
import seeds_roctracer
import seeds_torch_snapshot
from checkpoint_harness import lay_out
from fit_harness import CONFIG, write_model
from harness import BUILD, ROOT, report, vramscope
from model_writer import metadata

TRAIN = ROOT / "tests/programs/python/train.py"
LONG_CONTEXT = 128 << 10
HIP_CALLS = seeds_roctracer.calls(
    "hipMalloc(ptr=0x7f19f7a00000, size=4194304)",
    "hipMemcpy(dst=0x7f19f7a00000, src=0x7f19fc9ff010, sizeBytes=4194304, kind=1)",
)


def profiles():
    snapshot = seeds_torch_snapshot.seeds()["modern.pickle"]
    kineto = next(iter(seeds_kineto.seeds().values()))
    rocprofv3 = seeds_rocprofv3.RUN.items()
    return {
        "snapshot.pickle": snapshot,
        "profiles/rank0.pickle": snapshot,
        "profiles/rank1.pickle": snapshot,
        "trace.json.gz": kineto,
        "run.sqlite": seeds_nsys.seeds()["memory.sqlite"],
        "log.dev1.csv": seeds_rmm.seeds()["log.dev1.csv"],
        "hip_api_trace.txt": HIP_CALLS.encode(),
        "roctracer/rpl_data_1/input_results_1/hip_api_trace.txt": HIP_CALLS.encode(),
        "rocpd/node0/42_results.db": seeds_rocpd.seeds()["memory.db"],
        **{f"csv/42_{topic}.csv": text.encode() for topic, text in rocprofv3},
    }


def models(config):
    graph = onnx_writer.model(
        [onnx_writer.node("MatMul", "x,w", "a"), onnx_writer.node("Relu", "a", "y")],
        [onnx_writer.declared("x", ["batch", 64])],
        [onnx_writer.weights("w", [64, 64])],
    )
    return {
        "config.json": json.dumps(config).encode(),
        "model.gguf": metadata("llama", {"context_length": LONG_CONTEXT}),
        "model.onnx": graph,
        "buffers.csv": b"lower,upper,size\n0,2,1024\n1,3,2048\n",
    }


def write_files(folder, checkpoint):
    """Fills a folder that stands for the checkout and the user's home, and is cheap to copy."""
    config = CONFIG | {"max_position_embeddings": LONG_CONTEXT}
    lay_out(folder, profiles() | models(config))
    write_model(checkpoint, config)
    links = {
        "build": BUILD,
        "examples": ROOT / "examples",
        "train.py": TRAIN,
        "my-program": BUILD / "examples/leak",
        "solver": BUILD / "examples/pool",
        "server": BUILD / "examples/pool",
        "llama": checkpoint,
        ".cache/huggingface/hub/models--Qwen--Qwen3-8B/snapshots/0123abc": checkpoint,
    }
    for name, target in links.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(target)
    (folder / "rootfs").mkdir()

    trace = folder / "trace"
    result = vramscope("run", "-o", trace, "--", sys.executable, TRAIN, env={"RANK": 3})
    assert result.returncode == 0, result.stderr
    for name in ("before", "after"):
        shutil.copytree(trace, folder / name)
    lay_out(folder, {"ci/memory.json": json.dumps(report(trace)).encode()})
