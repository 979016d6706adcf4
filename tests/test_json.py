"""The rules that all JSON outputs share, as docs/json.md states them."""

import re

import pytest
from harness import ROOT
from json_harness import SCHEMAS_AND_COMMANDS, documents, objects, write_inputs

PAGES = "".join((ROOT / "docs" / name).read_text() for name in ("json.md", "residency.md"))
DOCUMENTED = set(re.findall(r'[`"](\w+)[`"]', PAGES))
PROCESS_NAME = {"host", "pid", "rank"}
MEMORY_NAME = {"space", "runtime", "device", "device_uuid", "device_name"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_inputs(tmp_path_factory.mktemp("inputs"))


def is_whole_number(value):
    if isinstance(value, dict):
        return is_whole_number(value.get("value")) and "status" in value
    if isinstance(value, list):
        return all(map(is_whole_number, value))
    return value is None or type(value) is int


@pytest.mark.parametrize(("schema", "command"), SCHEMAS_AND_COMMANDS)
def test_an_output_follows_the_rules(folder, schema, command):
    for document in documents(command, folder):
        assert document["schema"] == f"vramscope.{schema}/1"
        for _, item in objects(document):
            assert not item.keys() - DOCUMENTED
            assert "pid" not in item or item.keys() >= PROCESS_NAME
            assert "space" not in item or item.keys() >= MEMORY_NAME
            for key, value in item.items():
                assert is_whole_number(value) or not re.search(r"(bytes|_ns|_tokens)$", key), key
