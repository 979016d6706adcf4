"""The files that the manual's commands take for granted, under the names that it gives them."""

import json
import shutil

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
from harness import BUILD, ROOT, vramscope
from model_writer import metadata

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


def write_models(folder):
    config = CONFIG | {"max_position_embeddings": LONG_CONTEXT}
    llama = write_model(folder / "llama", config)
    cached = folder / ".cache/huggingface/hub/models--Qwen--Qwen3-8B/snapshots/0123abc"
    shutil.copytree(llama, cached)
    graph = onnx_writer.model(
        [onnx_writer.node("MatMul", "x,w", "a"), onnx_writer.node("Relu", "a", "y")],
        [onnx_writer.declared("x", ["batch_size", "sequence_length", 64])],
        [onnx_writer.weights("w", [64, 64])],
    )
    files = {
        "config.json": json.dumps(config).encode(),
        "model.gguf": metadata("llama", {"context_length": LONG_CONTEXT}),
        "model.onnx": graph,
    }
    lay_out(folder, files)


def write_files(folder):
    """Fills a folder, which also stands for the checkout and for the user's home."""
    lay_out(folder, profiles())
    write_models(folder)
    (folder / "ci").mkdir()
    links = {
        "build": BUILD,
        "examples": ROOT / "examples",
        "include": ROOT / "include",
        "train.py": ROOT / "tests/programs/python/train.py",
        "my-program": BUILD / "examples/leak",
        "solver": BUILD / "examples/pool",
    }
    for name, target in links.items():
        (folder / name).symlink_to(target)
    (folder / "rootfs").mkdir()
    result = vramscope("run", "-o", folder / "trace", "--", BUILD / "examples/leak")
    assert result.returncode == 0, result.stderr
