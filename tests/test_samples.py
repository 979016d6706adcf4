"""Real files from NVIDIA's and AMD's cards, against figures that were worked out independently."""

import json

import pytest
from harness import SAMPLES, only, report, sample, value, vramscope

INDEX = SAMPLES / "expected.json"
EXPECTED = json.loads(INDEX.read_text()) if INDEX.exists() else {"expected.json": None}


def agrees(expected, found):
    if isinstance(expected, dict):
        return all(agrees(part, found[key]) for key, part in expected.items())
    if isinstance(expected, list):
        return all(any(agrees(part, item) for item in found) for part in expected)
    return expected == (found.get("value") if isinstance(found, dict) else found)


@pytest.mark.parametrize("name", EXPECTED)
def test_every_figure_is_exact(name):
    process = only(report(sample(name))["processes"])
    for key, entries in EXPECTED[name].items():
        for entry in entries:
            assert agrees([entry], process[key]), entry
    assert process["complete"]
    assert vramscope("report", sample(name)).returncode == 0


def test_a_folder_of_ranks_is_one_report():
    whole = report(sample("kineto/two_ranks"))
    assert [process["rank"] for process in whole["processes"]] == [0, 1]
    assert whole["efficiency"]["devices"] == 2
    assert value(whole["efficiency"]["load_balance"]) == pytest.approx(
        (547303 + 575496) / 2 / 575496
    )
