"""Replays what real CUPTI delivered on a GPU through the back end, and checks the report."""

import json
import zipfile

import pytest
from checks import Checks, check_order, compare
from harness import ROOT, built, only, report, run

CAPTURES = sorted((ROOT / "tests" / "captures").glob("*.capture"))
NONE_YET = pytest.mark.skip(reason="tests/captures holds no capture from a real GPU")


def about(capture):
    with zipfile.ZipFile(capture) as archive:
        return json.loads(archive.read("about.json"))


def replay(record, capture, folder, memory_only=False):
    """Gives the comparisons of the replay's report with the captured program's truth."""
    with zipfile.ZipFile(capture) as archive:
        stream = archive.extract("cupti.bin", folder)
    env = {"LD_LIBRARY_PATH": built("double-replay"), "ASAN_OPTIONS": "detect_leaks=0"}
    flags = ["--memory-only"] if memory_only else []
    recording = record(built("replay"), stream, env=env, flags=flags)
    checks, stated = Checks(), about(capture)
    compare(checks, stated["facts"], report(recording.folder), memory_only, is_replay=True)
    if stated["scenario"].endswith(" work") and not memory_only:
        listing = run(built("list_calls"), only(list(recording.folder.glob("*.vrs")))).stdout
        check_order(checks, [json.loads(line) for line in listing.splitlines()])
    return checks


@pytest.mark.parametrize(
    "capture",
    [pytest.param(path, id=path.stem) for path in CAPTURES] or [pytest.param(None, marks=NONE_YET)],
)
def test_a_real_capture_gives_its_programs_truth(record, tmp_path, capture):
    assert about(capture)["gpu"].startswith(("NVIDIA", "Tesla", "Quadro", "GeForce"))
    assert replay(record, capture, tmp_path).faults == []
