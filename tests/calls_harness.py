"""The two ways to a trace's calls: the command, and the C API through query_calls.c."""

import json

from harness import built, run, vramscope

MISSING = {"error": "missing"}
WRONG = {"error": "wrong domain"}
OPTIONAL = ("kernel", "src", "dst", "bytes", "stream", "activity")


def listed(*arguments):
    result = vramscope("calls", "--json", *arguments)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def queried(path):
    """Every call's nine answers, which the command must agree with. The program itself checks the
    sizes, and the errors for no index, no such call and a small buffer."""
    result = run(built("query_calls"), path)
    assert result.returncode == 0, result.stderr
    calls = [json.loads(line) for line in result.stdout.splitlines()]
    for call, line in zip(calls, listed(path), strict=True):
        for key in ("id", "function", "text", "start_ns", "end_ns", "result_name"):
            assert line[key] == call[key]
        for key in OPTIONAL:
            answer = None if call[key] in (MISSING, WRONG) else call[key]
            is_address = answer is not None and key in ("src", "dst", "stream")
            assert line.get(key) == (hex(answer) if is_address else answer)
    return calls


def answers(call):
    return [call[key] for key in OPTIONAL]


def values(call):
    """Each argument's text if it has one, and else its number."""
    return {one["name"]: one["text"] or one["value"] for one in call["args"]}


def named(calls, function):
    return [call for call in calls if call["function"] == function]
