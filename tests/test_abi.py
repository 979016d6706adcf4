"""A program built against a release keeps working: abidiff against each release's baseline."""

import platform
import re
import shutil

import pytest
from harness import ROOT

import abi

BASELINES = sorted((ROOT / "tests" / "releases").glob("*/interface.abi"))

pytestmark = [
    pytest.mark.unsanitized,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the baselines are of x86-64"),
]


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    return abi.describe(abi.HEADERS, abi.exports(), tmp_path_factory.mktemp("abi") / "today.abi")


@pytest.mark.parametrize("baseline", BASELINES, ids=lambda path: path.parent.name)
def test_the_interface_only_grows(baseline, today):
    result = abi.compare(baseline, today)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("baseline", BASELINES, ids=lambda path: path.parent.name)
def test_a_released_symbol_version_gains_no_function(baseline, today):
    version = baseline.parent.name.replace(".", "_")
    old, new = (
        set(re.findall(rf"'(\w+_since_{version})'", f.read_text())) for f in (baseline, today)
    )
    assert new == old, "name a new function in a new version of src/*.map"


def test_the_first_release_has_a_baseline():
    assert BASELINES[0].parent.name == "1.0"


LAST_OF_FREE = r"(\n\} vrs_free_event;)"
EDITS = {
    "a member at the end": (True, [("event.h", LAST_OF_FREE, r"uint64_t more;\1")]),
    "a new constant": (True, [("status.h", r"\} vrs_status;", "VRS_MORE = 99} vrs_status;")]),
    "a member in front": (False, [("event.h", r"(struct vrs_free_event \{)", r"\1int more;")]),
    "a member of another type": (
        False,
        [("event.h", r"(struct vrs_free_event \{\s*)vrs_id", r"\1double")],
    ),
    "that, and a member at the end": (
        False,
        [
            ("event.h", r"(struct vrs_free_event \{\s*)vrs_id", r"\1double"),
            ("event.h", LAST_OF_FREE, r"uint64_t more;\1"),
        ],
    ),
    "the library's struct grows": (True, [("trace.h", r"(\} vrs_frame;)", r"long more;\1")]),
    "a member in the padding": (False, [("tracking.h", r"(captures_stacks;)", r"\1bool more;")]),
    "a closed struct grows": (False, [("adaptors.h", r"(\} vrs_counter;)", r"long more;\1")]),
    "an event grows": (False, [("event.h", r"(\} vrs_event;)", r"long more;\1")]),
    "a new type of event": (True, [("event.h", r"(vrs_lost_event lost;)", r"\1long more[32];")]),
    "one that is too large": (False, [("event.h", r"(vrs_lost_event lost;)", r"\1long more[33];")]),
    "a macro's value": (False, [("backend.h", r"(VRS_BACKEND_ABI) 1", r"\1 2")]),
    "a member's name": (False, [("event.h", r"flags(;.*\n\} vrs_free_event)", r"bits\1")]),
    "a flag moves": (False, [("event.h", r"(VRS_BLOCK_STATIC = 1 <<) 3", r"\1 9")]),
    "another parameter": (False, [("annotate.h", r"vrs_range_pop\(void", "vrs_range_pop(int")]),
}


@pytest.mark.parametrize("name", EDITS)
def test_the_check_tells_growth_from_a_break(name, today, tmp_path):
    is_growth, edits = EDITS[name]
    headers = shutil.copytree(abi.HEADERS, tmp_path / "include")
    for file, pattern, replacement in edits:
        path = headers / "vramscope" / file
        text, count = re.subn(pattern, replacement, path.read_text())
        assert count == 1
        path.write_text(text)
    result = abi.compare(today, abi.describe(headers, abi.exports(), tmp_path / "new"))
    assert result.returncode in ((0,) if is_growth else (4, 12)), result.stdout + result.stderr


def test_the_check_misses_no_removed_function(today, tmp_path):
    kept = [export for export in abi.exports() if export[1] != "vrs_range_pop"]
    result = abi.compare(today, abi.describe(abi.HEADERS, kept, tmp_path / "new"))
    assert result.returncode == 12
    assert "vrs_range_pop" in result.stdout
