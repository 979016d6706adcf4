"""`vramscope plan`, as the tests of the ONNX reader use it."""

import json

from harness import vramscope


def try_plan(path, dims=None, **options):
    flags = [f"--dim={name}={value}" for name, value in (dims or {}).items()]
    return vramscope("plan", "--json", *flags, path, **options)


def plan(path, dims=None, **options):
    result = try_plan(path, dims, **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def tensors(planned):
    return {tensor["name"]: [tensor["type"], tensor["shape"]] for tensor in planned["tensors"]}
