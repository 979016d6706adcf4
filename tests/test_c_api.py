"""The public headers and the libraries' exports, held to the rules of docs/c-api.md."""

import re

import pytest
from harness import BUILD, ROOT, built, run, vramscope

import abi

HEADERS = sorted((ROOT / "include" / "vramscope").glob("*.h"))

# Exported for the project's own libraries, and declared in no public header.
PRIVATE_EXPORTS = {
    "vramscope": {
        "vrs_hook_child_ended",
        "vrs_hook_dlclose_begin",
        "vrs_hook_dlclose_end",
        "vrs_hook_dlclose_is_watched",
        "vrs_hook_ending",
    },
    "vramscope-analysis": {"vrs_hook_namer", "vrs_residency_prefetcher"},
}


def code(header):
    return re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.DOTALL)


def library_of(header):
    return "vramscope-analysis" if "-lvramscope-analysis" in header.read_text() else "vramscope"


def structs():
    """Each struct's name, its fields, and the comment above it."""
    for header in HEADERS:
        for name, fields in re.findall(r"typedef struct (\w+) \{(.*?)\} \1;", code(header), re.S):
            before = header.read_text().split(f"typedef struct {name} {{")[0]
            yield name, fields, before.rsplit("\n\n", 1)[1]


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "compiler",
    [
        "gcc -xc -std=c11 -pedantic",
        "clang -xc -std=c11 -pedantic",
        "g++ -xc++ -std=c++11 -pedantic",
        "clang++ -xc++ -std=c++11 -pedantic",
        "gcc -xc -std=c99",  # not pedantic: an event's union has no name
    ],
)
def test_each_header_stands_alone(compiler):
    flags = ["-Wall", "-Wextra", "-Wundef", "-Werror", "-fsyntax-only", f"-I{ROOT}/include"]
    result = run(*compiler.split(), *flags, *HEADERS)
    assert result.returncode == 0, result.stderr


@pytest.mark.unsanitized
@pytest.mark.parametrize("library", PRIVATE_EXPORTS)
def test_a_library_exports_what_its_headers_declare(library):
    text = "".join(code(header) for header in HEADERS if library_of(header) == library)
    declared = set(re.findall(r"^VRS_API [^(;]*?(\w+)\(", text, re.MULTILINE))
    declared.discard("vrs_backend_entry")  # a back end's own
    lines = run("nm", "--dynamic", "--defined-only", BUILD / "lib" / f"lib{library}.so").stdout
    symbols = [line.split()[1:] for line in lines.splitlines()]
    exported = {name.split("@")[0] for kind, name in symbols if kind != "A"}  # A is a version
    assert declared and exported == declared | PRIVATE_EXPORTS[library]


def test_each_enumerator_states_its_value():
    bodies = re.findall(r"\benum\b[\w ]*\{(.*?)\}", "".join(map(code, HEADERS)), re.DOTALL)
    items = [item.strip() for body in bodies for item in body.split(",") if item.strip()]
    assert items and not [item for item in items if not re.match(r"VRS_\w+ =", item)]


def test_the_baseline_holds_the_closed_structs_to_their_size():
    assert {name for name, _, comment in structs() if "Closed" in comment} == abi.CLOSED


def test_only_a_closed_struct_is_held_by_value():
    growing = {name for name, _, comment in structs() if "Closed" not in comment}
    held = {
        (name, inner)
        for name, fields, _ in structs()
        for inner in re.findall(r"\b(vrs_\w+) \w", fields)
        if inner in growing and name != "vrs_event"  # whose members have room in its union
    }
    returned = set(re.findall(r"VRS_API (\w+) \w", "".join(map(code, HEADERS))))
    assert growing and not held and not returned & growing


def test_a_struct_that_callers_make_begins_with_its_size():
    parameters = "".join(re.findall(r"VRS_API [^(;]*\((.*?)\);", "".join(map(code, HEADERS)), re.S))
    taken = set(re.findall(r"(vrs_\w+) \*\w", parameters))
    unsized = {
        name
        for name, fields, comment in structs()
        if not fields.strip().startswith("size_t struct_size;") and "Closed" not in comment
    }
    assert taken & unsized == {"vrs_number_type"}  # which only the library makes


@pytest.mark.parametrize("age", ["older", "newer"])
def test_structs_of_another_release_are_honoured(age):
    result = run(built("struct_sizes"), age)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_version_is_the_same_everywhere():
    macros = dict(re.findall(r"#define VRS_VERSION(\w*) (\S+)", "".join(map(code, HEADERS))))
    version = "{_MAJOR}.{_MINOR}.{_PATCH}".format(**macros)
    assert macros[""] == f'"{version}"'
    assert version in vramscope("--version").stdout.split()


def test_the_index_names_each_header_with_its_library():
    rows = re.findall(
        r"^\| \[`(\w+\.h)`\]\S+ \| (\S+) \|", (ROOT / "docs/c-api.md").read_text(), re.M
    )
    assert dict(rows) == {header.name: f"`{library_of(header)}`" for header in HEADERS}
