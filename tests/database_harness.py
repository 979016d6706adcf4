"""What the tests of imported databases share."""

import json

from harness import built, only, report, run, value, vramscope


def process_of(path):
    return only(report(path)["processes"])


def refusal(path, **options):
    result = vramscope("report", path, **options)
    assert result.returncode == 2, result.stdout + result.stderr
    assert str(path) in result.stderr
    return result.stderr


def events(path, *types):
    """Calls, work and ranges as dicts. A call's arguments have a dot before their names."""
    result = run(built("list_calls"), path)
    assert result.returncode == 0, result.stderr
    return [row for row in map(json.loads, result.stdout.splitlines()) if row["type"] in types]


def pick(row, *keys):
    return tuple(row[key] for key in keys)


def peaks(process):
    return {
        (memory["space"], memory["device"]): value(memory["peak_allocated_bytes"])
        for memory in process["memories"]
    }


def warns(process, words):
    return any(words in warning for warning in process["warnings"])


class Books:
    """An oracle for random allocations and frees."""

    def __init__(self):
        self.live, self.peaks = {}, {}

    def alloc(self, address, size, memory):
        self.live[address] = (size, memory)
        level = sum(size for size, other in self.live.values() if other == memory)
        self.peaks[memory] = max(self.peaks.get(memory, 0), level)
