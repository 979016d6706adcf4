"""`vramscope calls`: its lines, its JSON, its filters and its summary."""

import pytest
from calls_harness import listed, queried
from harness import VRAMSCOPE, only, run, vramscope
from opencl_harness import play
from traces import Scene

FAILED, LAUNCHED = 1, 2
HANDLE = 2
KERNEL, COPY = 1, 2
BLOCK, HOST = 0xFF00000000001000, 0x7000
PARAMETERS = {
    "hipMalloc": "size:u",
    "hipMemcpyAsync": "dst:p/dst,src:p/src,sizeBytes:u/bytes,kind:u/hipMemcpyKind,stream:p/stream",
    "hipLaunchKernel": "kernel:s/kernel,stream:p/stream",
    "hipFree": "ptr:p",
}


class Program(Scene):
    def __init__(self, folder, **process):
        super().__init__(folder, **process)
        self.functions = {
            name: self.define("function", runtime="hip", name=name, parameters=parameters)
            for name, parameters in PARAMETERS.items()
        }

    def call(self, start_us, end_us, function, *arguments, **values):
        times = {"start": start_us * 1000, "time": end_us * 1000}
        self.event("call", function=self.functions[function], rest=arguments, **times, **values)


@pytest.fixture
def trace(tmp_path):
    program = Program(tmp_path, rank=3)
    heap = program.heap()
    program.alloc(heap, BLOCK, 4096, time=15_000)
    program.call(10, 20, "hipMalloc", 4096)
    program.call(30, 40, "hipMemcpyAsync", BLOCK + 64, HOST, 256, 1, 9, stream=9, call=2)
    program.call(50, 55, "hipLaunchKernel", program.name("_Z5scalePfi"), 0)
    program.call(60, 90, "hipMalloc", 1 << 40, result=2, flags=FAILED)
    program.event("activity", work=COPY, device=program.gpu, call=2, direction=1)
    program.free(heap, BLOCK, time=101_000)
    program.call(100, 102, "hipFree", BLOCK)
    program.call(110, 111, "hipFree", BLOCK + 8, result=4321, flags=FAILED)
    return program.save()


def test_a_line_has_the_time_the_thread_the_call_its_result_and_its_length(trace):
    assert vramscope("calls", trace).stdout.splitlines() == [
        "   0.000010 [4242:1] hipMalloc(size=4096) = hipSuccess <10.0 us>",
        "   0.000030 [4242:1] hipMemcpyAsync(dst=0xff00000000001040, src=0x7000, sizeBytes=256, "
        "kind=hipMemcpyHostToDevice, stream=0x9) = hipSuccess <10.0 us>",
        '   0.000050 [4242:1] hipLaunchKernel(kernel="scale(float*, int)", stream=0) = hipSuccess '
        "<5.00 us>",
        "   0.000060 [4242:1] hipMalloc(size=1099511627776) = hipErrorOutOfMemory <30.0 us>",
        "   0.000100 [4242:1] hipFree(ptr=0xff00000000001000) = hipSuccess <2.00 us>",
        "   0.000110 [4242:1] hipFree(ptr=0xff00000000001008) = 4321 <1.00 us>",
    ]


def test_json_has_its_keys_and_addresses_are_strings(trace):
    copy = listed(trace)[1]
    assert copy.pop("text").startswith("hipMemcpyAsync(dst=")
    ends = {"dst": hex(BLOCK + 64), "src": "0x7000", "stream": "0x9"}
    assert copy == ends | {
        "schema": "vramscope.call/1",
        "function": "hipMemcpyAsync",
        "start_ns": 30_000,
        "end_ns": 40_000,
        "result": 0,
        "result_name": "hipSuccess",
        "failed": False,
        "args": ends | {"sizeBytes": 256, "kind": 1},
        "bytes": 256,
        "activity": "CopyHostToDevice",
        "id": 2,
        "runtime": "hip",
        "host": "node0",
        "pid": 4242,
        "rank": 3,
        "thread": 1,
    }


@pytest.mark.parametrize(
    ("flags", "ids"),
    [
        ("--function hipMalloc", [1, 4]),
        ("-e hipM* -e nothing,hipLaunchKernel", [1, 2, 3, 4]),
        ("--kernel scale(float*,", [3]),
        ("--kernel s*int?", [3]),
        ("--stream 9", [2]),
        ("--stream 0x0", [3]),
        ("--from 35us --to 0.00006", [2, 3, 4]),
        ("--failed", [4, 6]),
        ("--failed -e hipFree", [6]),
        (f"--address {BLOCK + 4095:#x}", [1, 2, 5]),
        (f"--address {BLOCK + 4096:#x}", []),
        (f"--address {HOST + 255}", [2]),
        (f"--address {HOST + 256}", []),
        ("--rank 3 --pid 4242 --thread 1 --to 20us", [1]),
        ("--thread 2", []),
    ],
)
def test_filters(trace, flags, ids):
    assert [call["id"] for call in listed(*flags.split(), trace)] == ids


def test_a_mapped_range_is_a_block_until_its_handle_is_freed(tmp_path):
    program = Program(tmp_path)
    heap = program.heap()
    program.alloc(heap, 5, 4096, flags=HANDLE)
    program.event("map", heap=heap, block=5, address=BLOCK, bytes=4096)
    program.call(10, 11, "hipMemcpyAsync", BLOCK, HOST, 8)
    program.free(heap, 5)
    program.call(20, 21, "hipMemcpyAsync", BLOCK, HOST, 8)
    assert [call["id"] for call in listed("--address", BLOCK + 100, program.save())] == [1]


def test_an_opencl_handle_or_shared_block_finds_its_calls(record):
    recording = play(record, "calls", "tour")
    _, buffer, _, shared = (int(word, 16) for word in recording.result.stdout.split())

    def users(address):
        return [call["function"] for call in listed("--address", address, recording.folder)]

    transfers = ["clEnqueueWriteBuffer", "clEnqueueReadBuffer"]
    assert users(buffer) == ["clCreateBuffer", *transfers, "clReleaseMemObject"]
    assert users(buffer + 8) == []
    assert users(shared + 4000) == ["clSVMAlloc", "clEnqueueSVMMemFill", "clSVMFree"]


def test_the_summary_adds_up_all_inputs_with_the_most_time_first(trace, tmp_path):
    other = Program(tmp_path, pid=7)
    other.call(1, 3, "hipMalloc", 8)
    assert listed("--summary", trace, other.save())[0] == {
        "schema": "vramscope.call-summary/1",
        "function": "hipMalloc",
        "count": 3,
        "failed_calls": 1,
        "total_ns": 42_000,
        "min_ns": 2000,
        "max_ns": 30_000,
    }
    lines = vramscope("calls", "-c", "-e", "hipFree,hipMalloc", trace).stdout.splitlines()
    assert [" ".join(line.split()) for line in lines] == [
        "share time calls failures mean longest function",
        "93.0% 40.0 us 2 1 20.0 us 30.0 us hipMalloc",
        "7.0% 3.00 us 2 1 1.50 us 2.00 us hipFree",
        "100.0% 43.0 us 4 2 10.8 us 30.0 us total",
    ]


def test_names_stay_text(tmp_path):
    program = Program(tmp_path)
    name = 'a"\\\n\x1b[2Jé'
    program.functions["odd"] = program.define(
        "function", name="Launch\x1b", parameters="k\n:s/kernel"
    )
    program.call(1, 2, "odd", program.name(name))
    path = program.save()
    assert r'Launch\x1b(k\x0a="a\"\\\x0a\x1b[2Jé",' in only(
        vramscope("calls", path).stdout.splitlines()
    )
    assert only(queried(path))["kernel"] == name
    assert "\x1b" not in vramscope("calls", "-c", path).stdout


@pytest.mark.unsanitized
def test_work_finds_its_call_however_early_or_late_it_comes(tmp_path):
    program = Program(tmp_path)
    work = {"work": KERNEL, "device": program.gpu}
    program.event("activity", name=program.name("early"), call=1, **work)
    for call in (1, 2, 3):
        program.call(2, 2, "hipLaunchKernel", call=call, flags=LAUNCHED)
    for _ in range(17_000):
        program.call(3, 3, "hipFree")
    program.event("activity", name=program.name("late"), call=2, **work)
    path = program.save()
    calls = listed(path)
    assert [call["id"] for call in calls] == list(range(1, 17_004))
    assert [call.get("kernel") for call in calls[:3]] == ["early", "late", None]
    assert only(listed("--summary", "--kernel", "late", path))["count"] == 1

    result = run("sh", "-c", '"$0" calls "$1" | head -1', VRAMSCOPE, path)
    assert (len(result.stdout.splitlines()), result.stderr) == (1, "")


def test_an_empty_listing_says_why(trace, tmp_path):
    log = tmp_path / "hip_api_trace.txt"
    log.write_text("100:200 7:7 hipFree(ptr=0x1000) :1\n")
    for arguments, words in [
        ([Scene(tmp_path, pid=1).save()], "--memory-only"),
        (["-e", "nothing", trace], "no call matches, out of 6"),
        (["--failed", log], "does not say what its calls returned"),
    ]:
        result = vramscope("calls", *arguments)
        assert (result.returncode, result.stdout) == (0, "")
        assert words in result.stderr


@pytest.mark.parametrize(
    "flags", ["--from soon", "--to nan", "--from 2 --to 1", "--address 0xg", "--stream -1"]
)
def test_a_bad_filter_is_refused(trace, flags):
    result = vramscope("calls", *flags.split(), trace)
    assert result.returncode == 2 and flags.split()[0] in result.stderr
