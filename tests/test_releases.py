"""What a release stored opens whole, and its options and JSON keys are all still there.

The files in releases/ come from keep_release.py and never change, except to correct a wrong result.
"""

import gzip
import json

import pytest
from harness import only, report, vramscope
from keep_release import MPI, RELEASES, answers, keys, options
from traces import counts, peaks, seal

STORED = sorted(RELEASES.glob("*/*.json"))
EACH = pytest.mark.parametrize("stored", STORED, ids=lambda path: f"{path.parent.name}-{path.stem}")

# Texts that programs read. Any other is for people, and may be reworded.
TERMS = {"schema", "status", "kind", "space", "runtime", "verdict", "ending", "outcome", "host"}
TERMS |= {"function", "file", "module", "name", "kernel", "device_uuid", "src", "dst", "stream"}
TERMS |= {"format", "budget", "direction", "host_memory", "stack_cut", "result_name", "activity"}
TERMS |= {"library", "cause", "error", "program", "device_name", "range", "peak_range"}


def is_about_stacks(value, path):
    is_sites = isinstance(value, list) and any("stack" in v for v in value if isinstance(v, dict))
    return is_sites or path[-1] == "stack"


def differences(old, new, has_symbols, path=()):
    """Where `new` does more than add to `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if key not in new:
                yield (*path, key), "is gone"
            elif key != "warnings":
                yield from differences(old[key], new[key], has_symbols, (*path, key))
    elif not has_symbols and is_about_stacks(old, path):
        pass  # an unsealed trace's stacks depend on the binaries that this machine has
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, has_symbols, (*path, index))
    elif old != new and not (type(old) is type(new) is str and path[-1] not in TERMS):
        yield path, old, new


def unpacked(stored, folder):
    trace = folder / f"{stored.stem}.vrs"
    if stored.with_suffix(".vrs").exists():
        trace.write_bytes(stored.with_suffix(".vrs").read_bytes())
    else:
        trace.write_bytes(gzip.decompress(stored.with_suffix(".vrs.gz").read_bytes()))
    return trace


def test_the_first_release_kept_its_traces():
    assert sum(path.parent.name == "1.0" for path in STORED) == 10


@EACH
def test_a_trace_gives_the_answers_that_it_gave(stored, tmp_path):
    old, new = json.loads(stored.read_text()), answers(unpacked(stored, tmp_path))
    assert list(differences(old, new, stored.with_suffix(".vrs").exists())) == []


@EACH
def test_a_trace_can_be_sealed_and_a_report_compared_with_it(stored, tmp_path):
    old = json.loads(stored.read_text())["report"]
    (tmp_path / "report.json").write_text(json.dumps(old))
    trace = seal(unpacked(stored, tmp_path))
    was, now = (only(found["processes"])["memories"] for found in (old, report(trace)))
    assert [(counts(m), peaks(m)) for m in now] == [(counts(m), peaks(m)) for m in was]
    result = vramscope("diff", "--json", tmp_path / "report.json", trace)
    assert result.returncode == 0, result.stderr
    assert len(json.loads(result.stdout)["memories"]) == len(was)


def lines_of(name):
    return {line for file in RELEASES.glob(f"*/{name}") for line in file.read_text().splitlines()}


def test_no_option_is_gone():
    kept = {line for line in lines_of("options.txt") if MPI.exists() or MPI.name not in line}
    assert {"report --json", "run -o"} <= kept
    assert kept - options() == set()


def test_no_key_is_gone(tmp_path):
    assert "plan .arena_bytes" in lines_of("keys.txt")
    assert lines_of("keys.txt") - keys(tmp_path) == set()


def test_only_additions_pass():
    old = {"bytes": 1, "verdict": "limit", "reason": "so", "sites": [{"blocks": 2}]}
    assert list(differences(old, old | {"more": 0, "reason": "thus"}, True)) == []
    for change in (
        {"bytes": 2},
        {"verdict": "x"},
        {"reason": None},
        {"sites": []},
        {"sites": [{}]},
    ):
        assert len(list(differences(old, old | change, True))) == 1
