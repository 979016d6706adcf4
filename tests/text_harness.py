"""What the tests of the text formats share."""

from harness import only, report, value, vramscope


def save(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def process_of(*paths):
    return only(report(*paths)["processes"])


def refusal(*paths, **options):
    result = vramscope("report", *paths, **options)
    assert (result.returncode, result.stdout) == (2, ""), result.stderr
    return result.stderr


def books(process):
    """{(space, device): (allocations, frees, peak bytes, final bytes)}"""
    return {
        (memory["space"], memory["device"]): (
            memory["allocations"],
            memory["frees"],
            value(memory["peak_allocated_bytes"]),
            value(memory["final_allocated_bytes"]),
        )
        for memory in process["memories"]
    }


def warns(process, words):
    return any(words in warning for warning in process["warnings"])


def random_history(rng):
    """Steps of (address, bytes), where a free has None for bytes, and their `books` entry."""
    live, steps, peak = {}, [], 0
    for _ in range(rng.randrange(1, 200)):
        address = 0x7F0000000000 + (rng.randrange(12) << 36)
        if live.pop(address, None) is None:
            live[address] = rng.randrange(1, 1 << rng.randrange(1, 35))
        steps.append((address, live.get(address)))
        peak = max(peak, sum(live.values()))
    frees = sum(size is None for _, size in steps)
    return steps, (len(steps) - frees, frees, peak, sum(live.values()))
