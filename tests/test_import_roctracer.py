"""roctracer's text."""

import random

import pytest
from database_harness import events
from harness import only, report, sample
from seeds_roctracer import MEMORY, OTHERS, WORK, calls, operation
from text_harness import books, process_of, random_history, refusal, save, warns


def test_the_sample():
    path = sample("rocprof/roctracer_matrixtranspose_hip.txt")
    process = process_of(path)
    assert books(process) == {("device", 0): (2, 2, 8 << 20, 0)}
    activity = only(process["activity"])
    assert (activity["device"], activity["kernels"], activity["copies"]) == (0, 100, 200)
    assert process["warnings"] == []
    copy = only([call for call in events(path, "call") if call["call"] == 4])
    assert copy["parameters"] == "dst:p,src:p,sizeBytes:u,kind:u"
    assert (copy[".dst"], copy[".src"]) == (0x7F19F7A00000, 0x7F19FC9FF010)


def test_allocations_of_every_kind(tmp_path):
    process = process_of(save(tmp_path / "t", MEMORY))
    assert books(process) == {
        ("device", 0): (4, 2, 100 + 1024 + 96 + 7, 1024 + 96),
        ("device", 1): (2, 1, 4100, 4),
        ("managed", 0): (1, 0, 300, 300),
        ("pinned", None): (2, 1, 440, 400),
    }
    memory = process["memories"][0]
    assert (memory["device_name"], memory["capacity_bytes"]) == ("A (b}, c", 8192)
    assert only(memory["failures"])["requested_bytes"] == 5000
    assert "1 HIP array" in only(process["warnings"])


def test_arguments_and_the_work_that_they_describe(tmp_path):
    path = save(tmp_path / "t", WORK)
    launch, _, fill, reset = events(path, "call")
    assert launch["parameters"] == (
        "function_address:p,numBlocks.x:u,numBlocks.y:u,numBlocks.z:u,dimBlocks.x:u,"
        "dimBlocks.y:u,dimBlocks.z:u,args:p,sharedMemBytes:u,stream:p,kernel:s"
    )
    assert [launch[f".numBlocks.{axis}"] for axis in "xyz"] == [3, 2, 1]
    assert (launch["stream"], launch["flags"], launch["start_ns"]) == (0x77, 6, 0)
    assert (fill["parameters"], reset["flags"]) == ("dest:p,value:i,count:u", 4)
    keys = ["kind", "name", "device", "stream", "bytes", "source", "destination"]
    assert [[work[key] for key in keys] for work in events(path, "work")] == [
        [1, "ns::f<(E)1>(float*, int)", 0, 0x77, 0, 0, 0],
        [2, "hipMemcpy2D", 0, 0, 30, 0x200, 0x100],
        [3, "hipMemsetD32", 0, 0, 20, 0, 0x100],
    ]


def test_roctx_hsa_and_early_versions(tmp_path):
    path = save(tmp_path / "t", OTHERS)
    process = process_of(path)
    assert books(process) == {("device", 0): (1, 0, 64, 64)}
    assert {r["name"] for r in only(process["memories"])["ranges"]} == {'outer "step"', "load"}
    assert (only(process["activity"])["copies"], only(process["activity"])["kernels"]) == (1, None)
    _, hsa = events(path, "call")
    assert (hsa["result"], hsa[".arg0"], hsa[".arg1"]) == (4104, "{handle=5}", 17)


def test_files_of_several_processes(tmp_path):
    for prefix, pids in (("", (5, 6)), ("7_", (7,))):
        texts = [
            calls("hipSetDevice(deviceId=3)", "hipLaunchKernel(stream=0)", pid=p) for p in pids
        ]
        save(tmp_path / f"{prefix}hip_api_trace.txt", "".join(texts))
        work = [operation("Copy<2>(int)", 2, agent=8, pid=pid) for pid in pids]
        save(tmp_path / f"{prefix}hcc_ops_trace.txt", "".join(work))
    found = {p["pid"]: only(p["activity"]) for p in report(tmp_path)["processes"]}
    assert {pid: (a["device"], a["kernels"]) for pid, a in found.items()} == dict.fromkeys(
        (5, 6, 7), (3, 1)
    )


def test_a_last_line_cut_anywhere_adds_nothing_wrong(tmp_path):
    first = calls("hipMalloc(ptr=0x10, size=8)", pid=1234)
    for last in (calls("hipMalloc(ptr=0x20, size=4096)", pid=1234), operation("f()", 1, pid=1234)):
        for length in range(1, len(last) - 1, 2):
            process = process_of(save(tmp_path / "t", first + last[:length]))
            assert books(process) == {("device", 0): (1, 0, 8, 8)}, last[:length]
            assert warns(process, "cut short in line 2"), last[:length]


def test_text_copied_from_a_web_page(tmp_path):
    clean = process_of(save(tmp_path / "t", WORK))
    assert process_of(save(tmp_path / "t", WORK.replace(" ", "\u00a0"))) == clean


def test_a_broken_line_is_counted(tmp_path):
    text = calls("hipMalloc(ptr=0x10, size=8)") + "5000000000100:5000000000150 9:9 hipFr\n"
    assert warns(process_of(save(tmp_path / "t", text)), "1 line that could not be read")


def test_a_preamble_alone(tmp_path):
    assert "no whole record" in refusal(save(tmp_path / "t", "ROCtracer (9):\n"))


def test_nesting_has_no_limit(tmp_path):
    text = calls("f(a=" + "{" * 10**6 + "}" * 10**6 + ")", "hipMalloc(ptr=0x10, size=8)")
    path = save(tmp_path / "hip_api_trace.txt", calls("hipInit()") + text)
    assert books(process_of(path)) == {("device", 0): (1, 0, 8, 8)}


@pytest.mark.parametrize("seed", range(15))
def test_random_calls_among_other_output(tmp_path, seed):
    rng = random.Random(seed)
    steps, expected = random_history(rng)
    texts = [
        f"hipMalloc(ptr={address:#x}, size={size})" if size else f"hipFree(ptr={address:#x})"
        for address, size in steps
    ]
    lines = [*calls(*texts).splitlines(), "loss: 0.5", "12:30:01 epoch 3", "1:2 3:4 done"]
    rng.shuffle(lines)
    process = process_of(save(tmp_path / "t", rng.choice(["\n", "\r\n"]).join([*lines, ""])))
    assert (books(process), process["warnings"]) == ({("device", 0): expected}, [])
