"""The C interface in a form that abidiff can compare: `python3 tests/abi.py OUT.abi` stores it.

The libraries' own debug information would show private structs, and miss the event structs, which
travel as `void *`. So a small library is built on the public headers alone. It has a variable for
each exported function, named after its symbol version, and one for each struct, enum and macro that
is a number.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from harness import BUILD, ROOT, run

HEADERS = ROOT / "include"
LIBRARIES = ("libvramscope.so", "libvramscope-analysis.so")
DEFINED = re.compile(r"\b(struct|union|enum) (vrs_\w+) \{")
NUMBER = re.compile(r"^#define (VRS_(?!VERSION)\w+) [\d(]", re.MULTILINE)
CLOSED = {"vrs_counter", "vrs_event", "vrs_layout", "vrs_observed"}


def output_of(*command, **options):
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def exports():
    """The library, name and version of each public function."""
    for library in LIBRARIES:
        symbols = output_of("nm", "--dynamic", "--defined-only", BUILD / "lib" / library)
        for name, version in re.findall(r"(\w+)@@VRAMSCOPE_([\d.]+)", symbols):
            yield library, name, version


def declarations(headers):
    """The preprocessed headers, with an enum for each number that the preprocessor would hide."""
    source = ""
    for header in sorted(headers.glob("*/*.h")):
        source += f"#include <vramscope/{header.name}>\n"
        for macro in NUMBER.findall(header.read_text()):
            source += f"enum {{ {macro}_macro = {macro} }};\n"
    return output_of("cc", "-E", "-P", "-I", headers, "-x", "c", "-", input=source)


def describe(headers, functions, out):
    text = re.sub(r"\benum (?=\{\s*(VRS_\w+))", r"enum vrs_with_\1 ", declarations(headers))
    lines = [f"{kind} {name} *type_{name};" for kind, name in DEFINED.findall(text)]
    for library, name, version in functions:
        variable = re.sub(r"\W", "_", f"{name}_in_{library}_since_{version}")
        lines.append(f"__typeof__({name}) *{variable};")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "interface.c").write_text(text + "\n".join(lines))
        output_of("gcc", "-g", "-shared", "-o", "interface.so", "interface.c", cwd=folder)
        plain = ["--no-show-locs", "--no-corpus-path", "--no-comp-dir-path", "--no-elf-needed"]
        out.write_text(output_of("abidw", *plain, "interface.so", cwd=folder))
    return out


def take_out_growth(old, new):
    """abidiff's own rule for members at the end would hide every other change to that struct."""
    for was in old.iterfind("*/class-decl[data-member]"):
        bits = was.get("size-in-bits")
        for struct in new.iterfind(f"*/class-decl[@name='{was.get('name')}']"):
            members = struct.findall("data-member")
            added = [m for m in members if int(m.get("layout-offset-in-bits")) >= int(bits)]
            if added and was.get("name") not in CLOSED:
                struct[:] = members[: -len(added)]
                struct.set("size-in-bits", bits)
    events = {member.get("name") for member in old.iterfind(".//union-decl/data-member/var-decl")}
    for union in new.iter("union-decl"):  # vrs_event's, whose size is still compared
        union[:] = [member for member in union if member.find("var-decl").get("name") in events]
    known = {constant.get("name") for constant in old.iter("enumerator")}
    for enum in new.iter("enum-decl"):
        enum[:] = [part for part in enum if part.tag != "enumerator" or part.get("name") in known]


def compare(old, new):
    """abidiff's result, whose status is 0 if `new` only adds to `old`."""
    tree, trimmed = ElementTree.parse(new), new.with_suffix(".trimmed")
    take_out_growth(ElementTree.parse(old), tree)
    tree.write(trimmed)
    # A new name for a member is harmless to binaries, but breaks the source.
    return run("abidiff", "--no-default-suppression", "--no-added-syms", "--harmless", old, trimmed)


if __name__ == "__main__":
    describe(HEADERS, exports(), Path(sys.argv[1]))
