"""torch.profiler's JSON."""

import gzip
import json
import random
import re
import resource
import zlib

import pytest
from fuzz.seeds_kineto import PID, change, document, failure, span, training, work
from harness import TORCH_PYTHON, functions, only, report, run, sample, value, vramscope

EARLY, UNSEEN = "(allocated before profiling)", "(allocated unseen by the profiler)"


@pytest.fixture
def save(tmp_path):
    def save(content, name="trace.json"):
        content = document(content) if isinstance(content, list) else content
        content = json.dumps(content) if isinstance(content, dict) else content
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def read(save):
    return lambda content, *flags: only(report(*flags, save(content))["processes"])


@pytest.fixture
def refusal(save):
    def refusal(content, **options):
        result = vramscope("report", save(content), **options)
        assert result.returncode == 2, result.stdout
        return result.stderr

    return refusal


def holders(memory):
    return [
        (site["bytes"], functions(site), site["autograd_node"] or site["callee"])
        for site in memory["at_peak"]
    ]


def test_a_training_step(read):
    process = read(training())
    facts = [process[key] for key in ("format", "program", "pid", "rank", "host", "warnings")]
    assert facts == ["kineto", "python", PID, 3, "node", []]
    assert process["excerpt"] and process["complete"]
    memory = only(process["memories"])
    assert (memory["device_name"], memory["capacity_bytes"]) == ("Card", 1 << 20)
    assert (memory["allocations"], memory["frees"], memory["unknown_frees"]) == (2, 2, 0)
    assert value(memory["peak_allocated_bytes"]) == 7168
    assert value(memory["peak_reserved_bytes"]) == 16384
    assert value(memory["final_allocated_bytes"]) == 2560
    assert (memory["peak_time_ns"], memory["peak_range"]) == (53_000, "ProfilerStep#1")
    assert [range_["name"] for range_ in memory["ranges"]] == ["ProfilerStep#1"]
    assert holders(memory) == [
        (4096, ["step"], "aten::linear"),
        (2048, ["step"], "MmBackward0"),
        (1024, [EARLY], None),
    ]
    activity = only(process["activity"])
    assert (activity["useful_ns"], activity["communication_ns"]) == (10_500, 3000)
    kernel, copy = only(activity["top_kernels"]), only(activity["top_copies"])
    assert (kernel["name"], functions(kernel)) == ("gemm", ["step"])
    assert (copy["bytes"], copy["direction"]) == (64, "device_to_host")
    assert only(activity["top_memsets"])["bytes"] == 8


def test_all_frames(read):
    site = only(read(training(), "--all-frames")["memories"])["at_peak"][0]
    assert functions(site) == ["aten::empty", "aten::linear", "forward", "Linear", "step"]
    assert (site["stack"][-1]["file"], site["stack"][-1]["line"]) == ("train.py", 3)


def test_each_operator_of_a_function_is_a_site(read):
    events = [span("python_function", "a.py(1): f", 0, 99)]
    events += [span("cpu_op", "aten::ones", 1, 2), span("cpu_op", "aten::cat", 5, 2)]
    memory = only(read([*events, change(2, 8, 64), change(6, 4, 128)])["memories"])
    assert holders(memory) == [(8, ["f"], "aten::ones"), (4, ["f"], "aten::cat")]


def test_without_python_the_called_operator_leads(read):
    events = [span("cpu_op", "aten::linear", 1, 9), span("cpu_op", "aten::empty", 2, 2)]
    process = read([*events, change(3, 8, 64), change(3, 4, 128, thread=5)])
    assert holders(only(process["memories"])) == [(8, ["aten::linear"], None), (4, [], None)]
    assert "with_stack=True" in only(process["warnings"])


def reversed_keys(item):
    if isinstance(item, dict):
        return {key: reversed_keys(item[key]) for key in reversed(item)}
    return [reversed_keys(part) for part in item[::-1]] if isinstance(item, list) else item


def numbers(form):
    return lambda trace: re.sub(
        r'(?<=": )-?[\d.]+', lambda number: form(number[0]), json.dumps(trace)
    )


SAVED = {
    "indented": lambda trace: json.dumps(trace, indent="\t").replace("\n", "\r\n"),
    "minified": lambda trace: json.dumps(trace, separators=(",", ":")),
    "sorted": lambda trace: json.dumps(trace, sort_keys=True),
    "reversed": lambda trace: json.dumps(reversed_keys(trace)),
    "quoted": numbers(lambda number: f'"{number}"'),
    "exponents": numbers(lambda number: f"{float(number):.16E}"),
    "utf-16": lambda trace: json.dumps(trace).encode("utf-16"),
    "gzip": lambda trace: gzip.compress(json.dumps(trace).encode("utf-8-sig")),
    "slashes": lambda trace: json.dumps(trace).replace("/", "\\/"),
    "spare commas": lambda trace: json.dumps(trace).replace("}", ",}").replace("}]", "},]"),
    "missing commas": lambda trace: json.dumps(trace).replace("}}, {", "}} {"),
    "bare words": lambda trace: json.dumps(trace).replace(
        '"args": {', '"args": {"a": -nan, "b": inf, "c": N/A, "d": , "e": "\x01\n\\q", '
    ),
    "quotes in arguments": lambda trace: json.dumps(trace).replace(
        '"args": {}', '"args": {"text": ["say "hi""]}'
    ),
    "quotes in metadata": lambda trace: '{"note": "a "b" c", ' + json.dumps(trace)[1:],
}


@pytest.mark.parametrize("way", SAVED)
def test_saved_another_way(read, way):
    assert read(SAVED[way](training())) == read(training())


def test_tokens_across_the_window_s_edge(read):
    expected, text = read(training()), json.dumps(training()).replace("/", "\\/")
    for shift in range(1, len(text), 61):
        padding = '{"pad": "' + "x" * ((512 << 10) - shift) + '", '
        assert read(padding + text[1:]) == expected


def test_invalid_names_across_many_windows(read):
    events = []
    for time in range(10, 300_000, 10):
        events += [span("cpu_op", "NAME", time, 5), change(time + 1, 1, time)]
    process = read(json.dumps(document(events)).replace("NAME", 'a::"b"\\'))
    assert holders(only(process["memories"])) == [(len(events) // 2, ['a::"b"\\'], None)]


def test_a_bare_array(read):
    process = read(json.dumps(training()["traceEvents"]))
    assert value(only(process["memories"])["peak_allocated_bytes"]) == 7168


@pytest.mark.parametrize(
    ("written", "file"),
    [
        ('{"device": "cpu", "dtype": "half"}', '{"device": "cpu", "dtype": "half"}'),
        ('lib = Library("a", "b")\n', 'lib = Library("a", "b")\n'),
        ("C:\\code\\new\\a.py", "C:/code/new/a.py"),
        ("src\\net\\fit.py", "src/net/fit.py"),
        ("src\\\\net.py", "src/net.py"),
        ("\\u00e9\\ud83d\\ude00\\ud83d\\u0000 (2).py", "é😀\ufffd\ufffd (2).py"),
    ],
)
def test_names_as_kineto_writes_them(read, written, file):
    process = read(json.dumps(training()).replace("train.py", written))
    frame = only(only(process["memories"])["at_peak"][0]["stack"])
    assert (frame["file"], frame["line"], frame["function"]) == (file, 3, "step")
    assert process["warnings"] == []


def test_a_name_that_ends_in_a_backslash(read):
    process = read(json.dumps(training()).replace("ProfilerStep#1", "load C:\\"))
    assert only(process["memories"])["peak_range"] == "load C:\\"


def test_damage_between_events(read):
    process = read(
        json.dumps(training()).replace('"correlation": 5}},', '"correlation": 5}} x"y,', 1)
    )
    assert "1 event could not be read" in only(process["warnings"])
    assert process["activity"] == read(training())["activity"]


def test_damage_costs_one_event(read):
    text = json.dumps(training())
    process = read(text.replace('"ts": 45,', '"ts" 45,'))
    offset = text.index('{"ph": "X", "cat": "gpu_memcpy"')
    assert process["warnings"] == [f"1 event could not be read; the first is at byte {offset}."]
    activity = only(process["activity"])
    assert (activity["kernels"], activity["copies"], activity["memsets"]) == (1, 0, 1)
    assert not process["complete"]


def test_two_files_joined(read):
    text = json.dumps(training())
    assert f"byte {len(text)}. The rest is left out" in only(read(text + text)["warnings"])


def test_cut_short_at_every_byte(save, refusal):
    text = json.dumps(document([change(1, 100, 64), change(2, 2500, 128), change(3, 7, 256)]))
    ends = [found.end() for found in re.finditer("}}", text)]
    sizes = range(ends[0], len(text))
    paths = [save(text[:size], f"{size}.json") for size in sizes]
    processes = {process["trace"]: process for process in report(*paths)["processes"]}
    for size, path in zip(sizes, paths, strict=True):
        process = processes[str(path)]
        peak = [100, 2600, 2607][sum(end <= size for end in ends) - 1]
        assert value(only(process["memories"])["peak_allocated_bytes"]) == peak
        assert "cut short" in process["warnings"][0] and not process["complete"]
    assert "ends in the middle of its JSON (byte 60)" in refusal(text[:60])


def test_cut_short_inside_gzip_or_by_zeros(read):
    text = json.dumps(document([change(time, 1, 64 * time) for time in range(1, 3000)])).encode()
    packed = gzip.compress(text)[:9000]
    whole = zlib.decompressobj(31).decompress(packed)
    for content in (packed, whole + bytes(4096)):
        process = read(content)
        assert only(process["memories"])["allocations"] == whole.count(b"}}") > 100
        assert "cut short" in only(process["warnings"])


@pytest.mark.parametrize(
    ("start", "end", "span_ns"),
    [
        ("1682725898236567.001", "1682725898236567.004", 1003),
        ("1.7e15", "1700000000000001", 2000),
        ("0", "2.5E-1", 1250),
        ("5.0999999999999996", "7.2000000000000002", 3100),
    ],
)
def test_times_are_exact(save, start, end, span_ns):
    text = json.dumps(document([work("a", "START", 1), work("b", "END", 1)]))
    result = report(save(text.replace('"START"', start).replace('"END"', end)))
    assert only(only(result["processes"])["activity"])["span_ns"] == span_ns
    assert result["efficiency"]["elapsed_ns"] == span_ns


def test_base_times_put_ranks_on_one_clock(save):
    base = 1751410836 * 10**9
    first = save(document([work("a", 1000, 10)], baseTimeNanoseconds=base), "a.json")
    second = document([work("a", 20, 10, device=1)], baseTimeNanoseconds=base + 10**6)
    assert report(first, save(second, "b.json"))["efficiency"]["elapsed_ns"] == 30_000


@pytest.mark.parametrize(("key", "what"), [("ts", "times"), ("Addr", "addresses")])
def test_destroyed_digits(refusal, key, what):
    text = re.sub(f'"{key}": [\\d.]+', f'"{key}": 1.68273E+15', json.dumps(training()))
    place = text.index("1.68273E+15")
    assert f"{what} have lost their last digits (the first is at byte {place})" in refusal(text)


def test_a_file_from_2021(read):
    stack = {"Call stack": "/env/site-packages/torch/nn/conv.py(4): forward;run.py(46): <module>"}
    process = read(
        [
            span("Operator", "ProfilerStep#5", 1, 99, str(PID)),
            span("Operator", "aten::conv2d", 2, 9, str(PID), **stack),
            change(3, 100),
            change(4, 100),
            change(20, -30),
            change(21, -100),
            span("Runtime", "cudaLaunchKernel", 5, 1, str(PID), correlation=9),
            work("conv", 7, 3, 9, "Kernel") | {"tid": "stream 7"},
        ]
    )
    memory = only(process["memories"])
    assert holders(memory) == [(200, ["<module>"], "aten::conv2d"), (30, [EARLY], None)]
    assert (memory["frees"], value(memory["final_allocated_bytes"])) == (2, 100)
    assert memory["peak_reserved_bytes"]["status"] == "unavailable"
    assert memory["peak_range"] == "ProfilerStep#5"
    assert only(only(process["activity"])["top_kernels"])["callee"] == "aten::conv2d"
    assert "no addresses" in only(process["warnings"])


def test_what_other_threads_allocate(read):
    process = read([change(1, 8, 64, 8), change(2, 8, 128, 116), change(3, -8, 64, 8)])
    memory = only(process["memories"])
    assert holders(memory) == [(100, [UNSEEN], None), (16, [], None)]
    assert value(memory["final_allocated_bytes"]) == 8
    assert any("changed 2 times" in warning for warning in process["warnings"])


def test_out_of_memory(read):
    trace = training()
    trace["traceEvents"] += [span("cpu_op", "aten::cat", 85, 2), failure(86, 1 << 20, 2560, 16384)]
    failed = only(only(read(trace)["memories"])["failures"])
    assert (failed["requested_bytes"], failed["allocated_bytes"]) == (1 << 20, 2560)
    assert value(failed["cached_bytes"]) == 16384 - 2560
    assert (failed["verdict"], failed["callee"]) == ("capacity", "aten::cat")


def test_a_graph_s_kernels_share_its_launch(read):
    events = [span("cpu_op", "my::replay", 1, 9), work("a", 11, 1, 4), work("b", 13, 1, 4)]
    events += [span("cuda_driver", "cuGraphLaunch", 3, 1, correlation=4), work("c", 15, 1, 8)]
    process = read([*events, span("cuda_runtime", "cudaGraphLaunch", 2, 3, correlation=4)])
    kernels = {each["name"]: functions(each) for each in only(process["activity"])["top_kernels"]}
    assert kernels == {"a": ["my::replay"], "b": ["my::replay"], "c": []}
    assert "profile_memory=True" in only(process["warnings"])


def test_amd_agents_become_ordinals(read):
    events = [
        span("cuda_runtime", "hipMemcpyAsync", 1, 1, correlation=1, size=4096, dst="0x7f00"),
        work("CopyHostToDevice", 2, 1, 1, "gpu_memcpy", device=2),
        work("gemm", 2, 1, device=5),
    ]
    process = read([*events, change(1, 8, 64, device=0), change(1, 8, 64, device=1)])
    first, second = process["activity"]
    assert (first["runtime"], first["device"], second["device"]) == ("hip", 0, 1)
    assert {memory["runtime"] for memory in process["memories"]} == {"hip"}
    copy = only(first["top_copies"])
    assert (copy["bytes"], copy["direction"]) == (4096, "host_to_device")
    assert "agent numbers" in read(events)["warnings"][-1]


def test_merged_files_are_noticed(read):
    process = read([change(1, 8, 64), change(2, 8, 128) | {"pid": 78}])
    assert "several processes" in process["warnings"][0]


@pytest.mark.parametrize("seed", range(12))
def test_random_traces_against_an_oracle(read, seed):
    """The profiler joins a running program, which calls functions and allocates in them."""
    rng = random.Random(seed)
    live = {64 * index: (rng.randrange(1, 999), EARLY) for index in range(1, rng.randrange(1, 9))}
    events, calls, peak = [], [("main", 0)], dict(live)

    def total(blocks):
        return sum(size for size, _ in blocks.values())

    def leave(time):
        name, start = calls.pop()
        events.append(span("python_function", f"a.py(1): {name}", start, time - start))

    for time in range(1, 400):
        address, choice = 64 * rng.randrange(1, 30), rng.random()
        if choice < 0.2:
            calls.append((rng.choice("fgh"), time))
        elif choice < 0.4 and calls[1:]:
            leave(time)
        else:
            size = -live.pop(address)[0] if address in live else rng.randrange(1, 999)
            if size > 0:
                live[address] = (size, calls[-1][0])
            events.append(change(time, size, address, total(live), 1 << 20))
            peak = max(peak, dict(live), key=total)
    while calls:
        leave(1000 - len(calls))
    rng.shuffle(events)

    process = read(events, "--top", "0")
    memory, expected, found = only(process["memories"]), {}, {}
    for size, name in peak.values():
        expected[name] = expected.get(name, 0) + size
    for size, names, _ in holders(memory):
        found[names[0]] = found.get(names[0], 0) + size
    assert (found, process["warnings"]) == (expected, [])
    assert value(memory["final_allocated_bytes"]) == total(live)


@pytest.mark.parametrize(
    ("content", "what"),
    [
        ('{"schema": "vramscope.report/1", "processes": []}', "a vramscope report"),
        ('{"rocprofiler-sdk-tool": [{}]}', "rocprofv3's JSON"),
        ('{"traceEvents": [{"ph": "X", "cat": "v8", "ts": 1, "dur": 1}]}', "a Chrome trace from"),
        ('[{"ph": "X", "ts": 1, "pid": "CPU functions"}]', "a trace from PyTorch's legacy"),
        ('{"hidden_size": 4096}', "JSON, but not a trace"),
    ],
)
def test_other_json(refusal, content, what):
    assert f"trace.json seems to be {what}" in refusal(content)


def test_an_empty_trace(read):
    assert "no memory events" in only(read([])["warnings"])


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("start", "unit", "message"),
    [
        ('{"name": "', "x", "longer than the limit of 16.0 MiB"),
        ('{"args": [', "1,", "longer than the limit of 16.0 MiB"),
        ("", "[", "deeper than the limit of 256"),
    ],
)
def test_limits(refusal, start, unit, message):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (128 << 20, 128 << 20))

    assert message in refusal('{"traceEvents": [' + start + unit * (17 << 20), preexec_fn=cap)


def test_a_real_trace_from_an_h100():
    memory = only(report(sample("kineto/h100_bert_memory.json.gz"))["processes"])["memories"][0]
    assert value(memory["peak_allocated_bytes"]) == 101305344
    early, largest = holders(memory)[:2]
    assert early == (91360768, [EARLY], None)
    assert (largest[1][0], largest[2]) == ("run_on_input", "aten::linear")


PROGRAM = """
import sys, torch
from torch.profiler import profile, record_function
model = torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.ReLU())
def step():
    batch = torch.ones(4096, 256)
    with record_function('say "hi"'):
        loss = model(batch).sum()
    loss.backward()
with profile(profile_memory=True, with_stack=True, record_shapes=True) as profiler:
    step()
profiler.export_chrome_trace(sys.argv[1])
events = [each for each in profiler.profiler.kineto_results.events() if each.name() == "[memory]"]
print(*(event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())))
"""


@pytest.mark.torch
def test_real_pytorch(save, tmp_path):
    path = tmp_path / "real.json.gz"
    result = run(TORCH_PYTHON, save(PROGRAM, "train.py"), path)
    assert result.returncode == 0, result.stderr
    sizes = [int(word) for word in result.stdout.split()]
    process = only(report(path)["processes"])
    memory = only(process["memories"])
    assert memory["allocations"] == sum(size > 0 for size in sizes)
    assert memory["frees"] == sum(size < 0 for size in sizes)
    peak = max(sum(sizes[: end + 1]) for end in range(len(sizes)))
    assert value(memory["peak_allocated_bytes"]) == peak
    assert (4 << 20, ["step", "<module>"], "aten::ones") in holders(memory)
    assert (8 << 20, ["step", "<module>"], "ReluBackward0") in holders(memory)
    assert re.fullmatch("say .hi.", only(memory["ranges"])["name"])  # some versions change quotes
    assert process["warnings"] == []
