"""The call query, `vramscope calls` and the lists of copies, on recordings of the HIP double."""

import json

import pytest
from harness import built, only, run
from hip_harness import DOUBLES, SOURCES, calls, line_of, play
from opencl_harness import place

MISSING, WRONG_DOMAIN = {"error": "missing"}, {"error": "wrong domain"}
KINDS = ["kernel", "src", "dst", "bytes", "activity", "stream"]


def answers(recording):
    """By function. The program also checks each size, and the errors that no trace can cause."""
    result = run(built("query_calls"), recording.folder)
    assert result.returncode == 0, result.stderr
    return {call["function"]: call for call in map(json.loads, result.stdout.splitlines())}


@pytest.mark.parametrize("double", DOUBLES)
def test_every_call_is_recorded_once_and_in_order(record, double):
    source = (SOURCES / "work.c").read_text().split("printf")[1].split("SCENARIO")[0]
    source = source.replace("ext_module_launch", "hipExtModuleLaunchKernel")
    names = [line.split("(")[1] for line in source.splitlines() if "OK(" in line]
    names.remove("hipEventDestroy")
    seen = calls(play(record, "every_command", double=double))
    assert [call["function"] for call in seen if call["function"] in names] == names
    assert {call["result"] for call in seen} == {0}


def test_the_nine_kinds(record):
    recording = play(record, "every_command")
    a, b, stream, host = (int(word, 16) for word in recording.result.stdout.split())
    found = answers(recording)
    scale, no = "void scale<float>(float*, int)", WRONG_DOMAIN
    expected = {
        "hipLaunchKernel": [scale, no, no, no, "KernelExecution", stream],
        "hipModuleLaunchKernel": ["gemm", no, no, no, "KernelExecution", stream],
        "hipMemcpy": [no, host, a, 1000, "CopyHostToDevice", 0],
        "hipMemcpyAsync": [no, a, b + 16, 1400, "CopyDeviceToDevice", stream],
        "hipMemcpy2DAsync": [no, host, a, 1700, "CopyHostToDevice", stream],
        "hipMemcpy3DAsync": [no, a, b, 1800, "CopyDeviceToDevice", stream],
        "hipMemsetD32Async": [no, no, b, 2100, "FillBuffer", stream],
        "hipStreamSynchronize": [no, no, no, no, no, stream],
        "hipMalloc": [no] * 6,
    }
    assert {name: [found[name][kind] for kind in KINDS] for name in expected} == expected
    copy = found["hipMemcpy"]
    assert copy["text"] == (
        f"hipMemcpy(dst={a:#x}, src={host:#x}, sizeBytes=1000, kind=hipMemcpyHostToDevice)"
    )
    assert [(one["name"], one["type"], one["value"]) for one in copy["args"]] == [
        ("dst", "address", a),
        ("src", "address", host),
        ("sizeBytes", "unsigned", 1000),
        ("kind", "enum", 1),
    ]


def test_a_refused_call_keeps_its_arguments_and_misses_its_activity(record):
    recording = play(record, "refused_work")
    found = answers(recording)
    launch, copy = found["hipLaunchKernel"], found["hipMemcpy"]
    assert (launch["kernel"], launch["result_name"]) == ("wide", "hipErrorInvalidConfiguration")
    assert (copy["dst"], copy["src"], copy["bytes"]) == (int(recording.result.stdout, 16), 0, 77)
    assert launch["activity"] == copy["activity"] == MISSING
    assert [call["result"] for call in calls(recording, "--failed")] == [9, 1, 1]


def test_an_allocation_shows_the_address_that_it_gave(record):
    recording = play(record, "refused_work")
    allocation = only(calls(recording, "--function", "hipMalloc"))
    assert allocation["args"] == {"ptr": recording.result.stdout.strip(), "size": 1 << 20}


@pytest.mark.parametrize("double", DOUBLES)
def test_the_report_tells_pageable_memory_from_pinned_and_registered(record, double):
    transfers = play(record, "pageable_copies", double=double).process["transfers"]
    assert [(t["direction"], t["host_memory"], t["copies"], t["bytes"]) for t in transfers] == [
        ("host_to_device", "pageable", 3, 30_000),
        ("host_to_device", "pinned", 1, 20_000),
        ("host_to_device", "pinned", 1, 4000),
        ("device_to_host", "pinned", 1, 500),
    ]
    assert place(transfers[0]) == line_of("host, 10000", "work.c")
    assert place(only(transfers[0]["destinations"])) == line_of("(MIB), *pinned", "work.c")


def test_a_stream_is_made_on_itself_and_not_on_the_default_one(record):
    recording = play(record, "every_command")
    on_it = calls(recording, "--stream", recording.result.stdout.split()[2])
    assert "StreamCreate" in on_it[0]["function"]
    assert calls(recording, "--stream", "0", "--function", "hipStreamCreate*") == []


def test_an_address_inside_a_block_finds_its_allocation_and_its_free(record):
    recording = play(record, "two_blocks")
    found = calls(recording, "--address", hex(int(recording.result.stdout, 16) + 500))
    assert [call["function"] for call in found] == ["hipMalloc", "hipMemset", "hipFree"]
