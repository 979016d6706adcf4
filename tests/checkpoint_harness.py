"""Opening checkpoints through the C API, and fetching real ones."""

import json
from pathlib import Path

from harness import TORCH_PYTHON, built, run

FETCH = """
import sys, huggingface_hub
print(huggingface_hub.snapshot_download(sys.argv[1], allow_patterns=sys.argv[2:]))
"""


def fetch_model(name):
    """The snapshot of a model in the Hugging Face cache. For tests that are marked `torch`."""
    result = run(TORCH_PYTHON, "-c", FETCH, name, "config.json", "model.safetensors")
    assert result.returncode == 0, result.stderr
    return Path(result.stdout.strip())


def describe(model, **options):
    result = run(built("describe_checkpoint"), model, **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def refusal(model, **options):
    result = run(built("describe_checkpoint"), model, **options)
    assert result.returncode == 2, result.stdout + result.stderr
    return result.stderr


def lay_out(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder
