"""The includes between the folders of src/ run one way, in the order of docs/architecture.md."""

import re

from harness import ROOT

SOURCE = ROOT / "src"
BOTH = "On both sides"
# What a back end may include by its bare name.
FOR_BACK_ENDS = ["abi", "backends/support"]


def documented():
    """Each row of the tables of folders, as (folder, layer, heading)."""
    rows, heading = [], None
    for line in (ROOT / "docs" / "architecture.md").read_text().splitlines():
        if line.startswith("#"):
            heading = line.lstrip("# ")
        elif match := re.match(r"\| (\d+) \| `src/([\w/]+)` \|", line):
            rows.append((match[2], int(match[1]), heading))
    return rows


def folder_of(path):
    return str(path.parent.relative_to(SOURCE))


def includes():
    """Each include of one file of src/ by another, as a pair of paths."""
    for path in sorted(SOURCE.rglob("*.[ch]")):
        places = [path.parent, SOURCE, *(SOURCE / folder for folder in FOR_BACK_ENDS)]
        for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', path.read_text(), re.MULTILINE):
            if found := [place / name for place in places if (place / name).is_file()]:
                yield path, found[0].resolve()


def may_include(user, used):
    places = {folder: (layer, side) for folder, layer, side in documented()}
    (layer, side), (used_layer, used_side) = places[user], places[used]
    if user.startswith("backends/") and used not in FOR_BACK_ENDS:
        return user == used
    return user == used or (used_layer < layer and used_side in (side, BOTH))


def test_each_folder_is_documented_once():
    folders = {folder_of(path) for path in SOURCE.rglob("*.[ch]")}
    assert sorted(folder for folder, _, _ in documented()) == sorted(folders)


def test_includes_lead_only_to_lower_layers():
    edges = {}
    for path, header in includes():
        edges.setdefault((folder_of(path), folder_of(header)), []).append(f"{path} -> {header}")
    assert {("analysis", "trace"), ("backends/cuda", "backends/support")} <= edges.keys()
    assert [line for edge, lines in edges.items() if not may_include(*edge) for line in lines] == []


def test_the_order_forbids_what_it_should():
    assert not may_include("analysis", "fold")  # a higher layer
    assert not may_include("import", "analysis")  # the same layer
    assert not may_include("analysis", "import")
    assert not may_include("job", "recorder")  # the other side
    assert not may_include("resource", "input")
    assert not may_include("backends/hip", "base")


def test_a_type_is_defined_once_on_each_side():
    """Or else two folders' headers could not be included together."""
    sides = {folder: side for folder, _, side in documented()}
    homes = {}
    for path in [*SOURCE.rglob("*.h"), *(ROOT / "include").rglob("*.h")]:
        side = sides[folder_of(path)] if path.is_relative_to(SOURCE) else BOTH
        pattern = r"^(?:typedef )?(?:struct|enum) (vrs_\w+) \{"
        for name in re.findall(pattern, path.read_text(), re.MULTILINE):
            homes.setdefault(name, []).append(side)
    clashes = [
        name
        for name, found in homes.items()
        if len(found) > len(set(found)) or (len(found) > 1 and BOTH in found)
    ]
    assert clashes == []
