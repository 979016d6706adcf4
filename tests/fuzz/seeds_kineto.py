"""Small traces like torch.profiler's, and the parts that tests make their own from."""

import json

PID = 77


def span(category, name, start, duration, thread=PID, **args):
    place = {"pid": PID, "tid": thread, "ts": start, "dur": duration}
    return {"ph": "X", "cat": category, "name": name} | place | {"args": args}


def change(time, size, address=None, total=None, reserved=0, kind=1, device=0, thread=PID):
    args = {"Device Type": kind, "Device Id": device, "Bytes": size}
    args |= {} if address is None else {"Addr": address}
    args |= {} if total is None else {"Total Allocated": total, "Total Reserved": reserved}
    return {"ph": "i", "name": "[memory]", "pid": PID, "tid": thread, "ts": time, "args": args}


def failure(time, size, total, reserved):
    return change(time, size, None, total, reserved) | {"name": "[OutOfMemory]"}


def work(name, start, duration, correlation=0, category="kernel", device=0, **args):
    args |= {"device": device, "stream": 7, "correlation": correlation}
    return span(category, name, start, duration, 7, **args) | {"pid": device}


def document(events, **metadata):
    return {"schemaVersion": 1} | metadata | {"traceEvents": events}


def training():
    events = [
        {"ph": "M", "name": "process_name", "pid": PID, "args": {"name": "python"}},
        span("user_annotation", "ProfilerStep#1", 10, 90),
        span("gpu_user_annotation", "on the device", 30, 20),
        span("cpu_op", "aten::linear", 20, 10),
        span("cpu_op", "aten::empty", 21, 2),
        span("cpu_op", "autograd::engine::evaluate_function: MmBackward0", 61, 10, 78),
        span("cpu_op", "aten::mm", 62, 5, 78),
        change(22, 4096, 0x7000_0000, 5120, 8192),
        change(63, 2048, 0x7000_1000, 7168, 16384, thread=78),
        change(80, -4096, 0x7000_0000, 3072, 16384),
        change(81, -512, 0x7000_9000, 2560, 16384),
        span("python_function", "train.py(3): step", 11, 80),
        span("python_function", "nn.Module: Linear_0", 18, 20),
        span("python_function", "torch/nn/modules/linear.py(124): forward", 19, 15),
        span("python_function", "<built-in function linear>", 19.5, 12),
        span("python_function", "torch/_tensor.py(592): backward", 60, 15),
        work("gemm", 30.25, 10.5, 5),
        span("cuda_runtime", "cudaLaunchKernel", 25, 1, correlation=5),
        work("Memcpy DtoH (Device -> Pinned)", 45, 2, 6, "gpu_memcpy", bytes=64),
        span("cuda_runtime", "cudaMemcpyAsync", 44, 1, correlation=6),
        work("Memset (Device)", 50, 1, 7, "gpu_memset", bytes=8),
    ]
    return document(
        events,
        deviceProperties=[{"id": 0, "name": "Card", "totalGlobalMem": 1 << 20}],
        distributedInfo={"backend": "nccl", "rank": 3},
        host_name="node",
        baseTimeNanoseconds=1751410836000000000,
    )


def seeds():
    stack = {"Call stack": "/lib/site-packages/torch/a.py(1): f;run.py(9): <module>"}
    old = [span("Operator", "aten::add", 1, 9, "77", **stack), change(2, 8), change(3, -8)]
    amd = [
        span("cuda_runtime", "hipMemcpy", 1, 1, correlation=1, src="0x10", dst="0x20", size=4),
        work("CopyHostToDevice", 2, 1, 1, "gpu_memcpy", device=2),
        change(1, 512, 4096, 512, 1024, kind=6),
        change(2, 512, 8192, 4096, 8192, kind=6),
        failure(3, 1 << 30, 4096, 8192),
    ]
    unescaped = (
        json.dumps(training())
        .replace("train.py", 'a\\b "c" \\ud83d\\ude00.py')
        .replace('"bytes": 8', '"rate": inf, "text": ""x"", "bytes": 8')
        .replace('"host_name"', '"note": "a"b", "host_name"')
    )
    return {
        "training.json": json.dumps(training(), indent=1).encode(),
        "old.json": json.dumps([*old, change(4.5e0, -16)]).encode(),
        "amd.json": json.dumps(document(amd)).encode(),
        "unescaped.json": unescaped.encode(),
    }
