"""The programs in examples/ do what their comments and the README say."""

from harness import (
    BUILD,
    MIB,
    ROOT,
    functions,
    only,
    run,
    value,
    vramscope,
)

EXAMPLES = BUILD / "examples"


def line_with(text, file):
    lines = (ROOT / "examples" / file).read_text().splitlines()
    return only([number for number, line in enumerate(lines, 1) if text in line])


def test_the_planted_leak_is_found_at_its_line(record):
    recording = record(EXAMPLES / "leak", env={"ASAN_OPTIONS": "detect_leaks=0"})
    leak = only(recording.memory["outstanding"])
    assert (leak["bytes"], leak["blocks"]) == (96 * MIB, 24)
    assert functions(leak) == ["smooth_twice", "process_frame", "main"]
    line = line_with("/* the leak */", "leak.c")
    assert (leak["stack"][0]["file"], leak["stack"][0]["line"]) == (
        str(ROOT / "examples" / "leak.c"),
        line,
    )
    first_screen = "\n".join(vramscope("report", recording.folder).stdout.splitlines()[:24])
    assert "96.0 MiB in 24 blocks never freed" in first_screen
    assert f"smooth_twice (leak.c:{line}" in first_screen


def test_the_pool_reports_its_segment_its_phase_and_its_refusal(record):
    memory = record(EXAMPLES / "pool").memory
    assert value(memory["peak_allocated_bytes"]) == 60 * MIB
    assert value(memory["peak_reserved_bytes"]) == 64 * MIB
    assert memory["peak_range"] == "serve"
    failure = only(memory["failures"])
    assert (failure["requested_bytes"], failure["verdict"]) == (5 * MIB, "limit")


def test_the_public_reader_lists_the_allocations(record):
    result = run(EXAMPLES / "events", only(list(record(EXAMPLES / "pool").folder.iterdir())))
    assert (result.returncode, result.stderr) == (0, "")
    sizes = [int(line.split()[2]) // MIB for line in result.stdout.splitlines()]
    assert sizes == [64, 40, 5, 5, 5, 5]
    assert result.stdout.splitlines()[1].endswith("from arena in arena_alloc")
