"""The call query, on recordings, on other tools' files and on a trace that is being written."""

import itertools
import json
import os
import re
import subprocess
import time
from pathlib import Path

import cuda_harness
import pytest
from calls_harness import MISSING, WRONG, answers, named, queried, values
from harness import BUILD, MIB, VENDOR, VRAMSCOPE, built, only, run, sample
from opencl_harness import MAY_LEAK, play
from traces import Scene


def test_opencl_calls_answer_even_when_they_fail(record):
    recording = play(record, "calls", "tour")
    queue, buffer, host, shared = (int(word, 16) for word in recording.result.stdout.split())
    calls = queried(recording.folder)

    write = only(named(calls, "clEnqueueWriteBuffer"))
    assert answers(write) == [WRONG, host, buffer, 1024, queue, "CopyHostToDevice"]
    assert write["text"] == (
        f"clEnqueueWriteBuffer(buffer={buffer:#x}, blocking=1, offset=0, size=1024, ptr={host:#x}, "
        f"queue={queue:#x})"
    )
    assert [one["type"] for one in write["args"]] == [
        "address",
        *["unsigned"] * 3,
        *["address"] * 2,
    ]
    assert write["thread"] == recording.process["pid"] and write["depth"] > 1

    read = only(named(calls, "clEnqueueReadBuffer"))
    assert answers(read) == [WRONG, buffer, host, 1024, queue, MISSING]
    assert (read["result"], read["result_name"]) == (-30, "CL_INVALID_VALUE")

    launch, refused = named(calls, "clEnqueueNDRangeKernel")
    assert answers(launch) == ["increment", WRONG, WRONG, WRONG, queue, "KernelExecution"]
    assert answers(refused) == ["increment", WRONG, WRONG, WRONG, queue, MISSING]
    assert (values(refused)["local_x"], refused["result_name"]) == (7, "CL_INVALID_WORK_GROUP_SIZE")

    fill = only(named(calls, "clEnqueueSVMMemFill"))
    assert answers(fill) == [WRONG, WRONG, shared + 1024, 64, queue, "FillBuffer"]
    assert answers(only(named(calls, "clFinish"))) == [WRONG] * 4 + [queue, WRONG]

    made, _, empty = named(calls, "clCreateBuffer")
    assert answers(made) == [WRONG] * 6
    assert (values(made)["mem"], values(made)["size"]) == (buffer, 1024)
    assert values(empty)["flags"] == "CL_MEM_READ_ONLY|CL_MEM_COPY_HOST_PTR"
    assert calls[-1]["text"] == f"clReleaseMemObject(memobj={buffer:#x})"


def test_every_opencl_copy_and_fill_has_its_ends_and_its_size(record):
    recording = play(record, "enqueue", "everything")
    activity = only(recording.process["activity"])
    calls = queried(recording.folder)
    for work in activity["top_copies"] + activity["top_memsets"]:
        call = only(named(calls, work["name"]))
        assert call["bytes"] == work["bytes"] and isinstance(call["dst"], int)
        assert call["src"] == WRONG if "Fill" in work["name"] else isinstance(call["src"], int)


def test_cuda_calls_answer_over_the_double(record):
    recording = cuda_harness.play(record, "every_command")
    a, b, stream = map(int, recording.result.stdout.split())
    calls = queried(recording.folder)

    launch = named(calls, "cuLaunchKernel")[1]
    assert answers(launch) == ["scale(float*, int)", WRONG, WRONG, WRONG, stream, "KernelExecution"]
    assert values(launch).items() >= {"name": "scale(float*, int)", "stream": stream}.items()
    assert launch["result_name"] == "CUDA_SUCCESS"

    copy = only(named(calls, "cudaMemcpy"))
    own = copy["dst"]
    assert answers(copy) == [WRONG, b, own, 1600, 0, "CopyDeviceToHost"]
    assert copy["text"] == (
        f"cudaMemcpy(dst={own:#x}, src={b:#x}, bytes=1600, kind=cudaMemcpyDeviceToHost)"
    )
    assert copy["result_name"] == "cudaSuccess"
    assert answers(only(named(calls, "cuMemcpy2D"))) == [WRONG, own, a, 700, 0, "CopyHostToDevice"]
    fill = only(named(calls, "cuMemsetD32Async"))
    assert answers(fill) == [WRONG, WRONG, b, 2400, stream, "FillBuffer"]
    assert values(only(named(calls, "cuStreamSynchronize"))) == {"stream": stream}
    assert only(named(calls, "cudaDeviceSynchronize"))["args"] == []
    assert named(calls, "cuModuleLoadData")[0]["args"] == MISSING


def test_a_real_roctracer_file_answers():
    calls = queried(sample("rocprof/roctracer_matrixtranspose_hip.txt"))
    assert len(calls) == 505
    copy, launch = named(calls, "hipMemcpy")[0], named(calls, "hipLaunchKernel")[0]
    assert answers(copy) == [WRONG, 0x7F19FC9FF010, 0x7F19F7A00000, 4 * MIB, 0, "CopyHostToDevice"]
    assert values(copy)["kind"] == "hipMemcpyHostToDevice"
    kernel = "matrixTranspose(float*, float*, int)"
    assert answers(launch) == [kernel, WRONG, WRONG, WRONG, 0, "KernelExecution"]
    assert calls[-1]["text"] == "hipFree(ptr=0x7f19f7400000)"


def test_a_real_rocpd_file_answers():
    calls = queried(sample("rocprof/v3_rocpd_mi300x.db"))
    copy, launch = named(calls, "hipMemcpy")[0], named(calls, "hipLaunchKernel")[0]
    # The run did not trace copies, so they have no activity.
    assert answers(copy) == [WRONG, 0x7F1B841F7010, 0x7EDA00200000, 266371072, 0, MISSING]
    assert copy["args"][3] == {
        "name": "kind",
        "type": "enum",
        "value": 1,
        "text": "hipMemcpyHostToDevice",
    }
    assert launch["kernel"].startswith("void ck_tile::kentry<1, ")
    assert answers(launch)[1:] == [WRONG, WRONG, WRONG, 0, "KernelExecution"]
    assert named(calls, "__hipPopCallConfiguration")[0]["stream"] == WRONG


@pytest.mark.parametrize(
    ("name", "function", "expected"),
    [
        ("nsys/gemm_memory_events.sqlite", "cudaMemcpy", [800000000, 7, "CopyHostToDevice"]),
        ("rocprof/v3_decode_hip_api_trace.csv", "hipMemcpyAsync", [MISSING] * 3),
        ("kineto/h100_bert_memory.json.gz", "cudaMemcpyAsync", [1, 7, "CopyDeviceToHost"]),
    ],
)
def test_a_real_file_without_arguments_answers_from_its_work(name, function, expected):
    copy = named(queried(sample(name)), function)[0]
    assert answers(copy) == [WRONG, MISSING, MISSING, *expected]
    assert copy["args"] == MISSING and copy["text"].endswith("...)")


def test_calls_without_correlation_or_work_are_numbered_and_say_what_is_missing(tmp_path):
    path = tmp_path / "hip_api_trace.txt"
    path.write_text(
        "100:200 7:7 hipMemsetD32(dest=0x1000, value=-1, count=5)\n"
        "300:400 7:7 hipMemcpy2D(dst=0x1000, dpitch=64, src=0x2000, spitch=64, width=10, height=3, "
        "kind=3)\n"
        "500:600 7:7 hipModuleLaunchKernel(f=0x30, stream=0x40)\n"
    )
    fill, copy, launch = queried(path)
    assert [call["id"] for call in (fill, copy, launch)] == [1, 2, 3]
    assert answers(fill) == [WRONG, WRONG, 0x1000, 20, 0, MISSING]
    assert answers(copy) == [WRONG, 0x2000, 0x1000, 30, 0, MISSING]
    assert answers(launch) == [MISSING, WRONG, WRONG, WRONG, 0x40, MISSING]
    assert fill["text"] == "hipMemsetD32(dest=0x1000, value=-1, count=5)"


def test_a_running_program_is_followed_past_its_sealing(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [VRAMSCOPE, "run", "-o", tmp_path / "t", "--", built("opencl_calls"), "stepwise"]

    def nudge(process):
        process.stdin.write("\n")
        process.stdin.flush()

    def read(follower):
        return [json.loads(line) for line in itertools.takewhile(str.strip, follower.stdout)]

    with subprocess.Popen(command, env=os.environ | MAY_LEAK, **pipes) as program:
        assert program.stdout.readline()
        with subprocess.Popen([built("query_calls"), "--follow", tmp_path / "t"], **pipes) as asker:
            made, fill = calls = read(asker)
            assert (fill["bytes"], fill["activity"]) == (128, MISSING)

            nudge(program)
            assert program.stdout.readline()
            deadline = time.monotonic() + 60
            while len(calls) < 3 or calls[1]["activity"] == MISSING:
                assert time.monotonic() < deadline
                nudge(asker)
                calls = read(asker)
            assert calls[:2] == [made, fill | {"activity": "FillBuffer"}]

            nudge(program)
            assert program.wait() == 0
            nudge(asker)
            calls = read(asker)
        assert asker.returncode == 0
    assert [call["function"] for call in calls[2:]] == ["clFinish", "clReleaseMemObject"]
    assert calls == queried(tmp_path / "t")


@pytest.mark.parametrize(
    ("runtime", "function", "header", "pattern"),
    [
        ("opencl", "clFinish", "/usr/include/CL/cl.h", r"#define (CL_\w+) +(-\d+)"),
        ("hip", "hipInit", "/usr/include/hip/hip_runtime_api.h", r"(hipError\w+) *= *(\d+)"),
        ("cuda", "cuInit", "cuda-13.5/include/cuda.h", r"(CUDA_ERROR_\w+) *= *(\d+)"),
        ("cuda", "cudaFree", "cuda-13.5/include/driver_types.h", r"(cudaError\w+) *= *(\d+)"),
    ],
)
def test_results_are_named_as_in_the_real_headers(tmp_path, runtime, function, header, pattern):
    if not Path(VENDOR, header).exists():
        pytest.skip(f"{header} is not installed")
    codes = {
        name: int(code) for name, code in re.findall(pattern, Path(VENDOR, header).read_text())
    }
    scene = Scene(tmp_path)
    defined = scene.define("function", runtime=runtime, name=function)
    for code in codes.values():
        scene.event("call", function=defined, result=code)
    assert len(codes) > 50
    assert [codes[call["result_name"]] for call in queried(scene.save())] == list(codes.values())


def test_the_example_lists_large_copies(tmp_path):
    scene = Scene(tmp_path)
    copy = scene.define("function", name="hipMemcpy", parameters="n:u/bytes")
    for size in (100, 3 * MIB):
        scene.event("call", function=copy, rest=[size])
    result = run(BUILD / "examples" / "copies", scene.save())
    assert (result.returncode, result.stdout) == (0, "3 MiB: hipMemcpy(n=3145728)\n")
