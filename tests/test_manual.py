"""The README and docs/ are true: their commands run, and their examples compile.

Every code block is fenced, and its language says what happens to it. A page's blocks take their
turns in one folder, which begins with the files of manual_files.py, against an installed build.

    sh, yaml   the commands are run. One that begins with a word of NOT_RUN is skipped, and for
               `make` the targets must exist. In a block that begins with a comment, each comment
               heads an example that stands alone, in a folder of its own
    console    the lines that begin with `$ ` are run, and must print the others
    c, cpp     compiled with warnings as errors. With a `main` it is also run. With no `#include`
               it is the body of a function, which sees every public header
    python     run under `vramscope run`, with the names of programs/python/train.py
    sql, json  run on an SQLite export; parsed
    text       a synopsis, a file or output, which is not run

Comments on the lines just above a fence say more:

    <!-- printed -->             the commands before this text must print it, figures aside
    <!-- file: acme.c -->        the block is saved, for the commands after it
    <!-- given: int count; -->   code that a fragment takes for granted
    <!-- status: 1 -->           the exit status, if it is not 0
    <!-- needs: torch -->        or `onnx`, or `sample PATH`: run in a test of its own
    <!-- skip: needs a GPU -->   not run, for this reason, which pytest prints
"""

import ast
import functools
import json
import os
import re
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest
from harness import BUILD, ROOT, TORCH_PYTHON, VENDOR, run, sample, vramscope
from manual_files import write_files
from manual_pages import BLOCKS, PAGES, README

pytestmark = pytest.mark.unsanitized
each_page = pytest.mark.parametrize("page", PAGES.values(), ids=str)

MARKS = {"printed", "file", "given", "status", "needs", "skip"}
NOT_RUN = {
    "apt": "root",
    "sudo": "root",
    "docker": "a container",
    "flamegraph.pl": "FlameGraph, which Debian does not ship",
    "git": "the network",
    "pip": "the network",
    "nsys": "an NVIDIA GPU",
    "rocprof": "an AMD GPU",
    "rocprofv3": "an AMD GPU",
    "srun": "Slurm",
}
OTHER_TOOLS_FLAGS = {
    *("--cuda-memory-usage", "--cudabacktrace", "--cuda-graph-trace", "--python-backtrace"),  # nsys
    *("--memory-allocation-trace", "--timestamp"),  # rocprof
    *("--env-file", "--target", "--no-build-isolation", "--build-id"),  # docker, pip, ld
}
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": 1,
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1,
    "OMPI_MCA_rmaps_base_oversubscribe": 1,
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}
HEADERS = sorted((ROOT / "include" / "vramscope").glob("*.h"))
LIBC_HEADERS = ["err.h", "inttypes.h", "stdio.h", "stdlib.h", "string.h"]


def program_of(command):
    return command.split()[0]


def runnable_commands(block):
    return [c for c in block.commands() if program_of(c) not in {"make", *NOT_RUN}]


def has_work(block):
    return runnable_commands(block) if block.commands() else block.language != "text"


def without_figures(text):
    figure = r"0x\w+|[-+]?(?<![:\w])\d[\d.,]*( (\w?i?B|[mun]?s)\b)?"
    return re.sub(rf"[^\S\n]*({figure})[^\S\n]*", "#", text)


class Reader:
    """Follows a page as its reader would, in one folder."""

    def __init__(self, folder, env):
        self.folder, self.env, self.output = folder, env, ""

    def run(self, block, *command):
        result = run(*command, cwd=self.folder, env=self.env, input="")
        self.output = result.stdout + result.stderr
        assert result.returncode == int(block.marks.get("status", 0)), f"{block}\n{self.output}"

    def follow(self, block):
        if "file" in block.marks:
            (self.folder / block.marks["file"]).write_text(block.text)
        if action := ACTIONS[block.language]:
            action(self, block)
        printed = without_figures(self.output)
        for line in block.shown_output():
            is_chart = "│" in line
            if not is_chart and line.strip() != "...":
                assert without_figures(line).strip() in printed, f"{block}: {line}\n{self.output}"

    def run_commands(self, block):
        commands = runnable_commands(block)
        script = "\n".join(commands)
        # Each example that records stands alone, and would be refused a folder that is in use.
        for name in re.findall(r"vramscope (?:run|env) .*?-o ([\w-]+)", script):
            shutil.rmtree(self.folder / name, ignore_errors=True)
        for step in commands if block.language == "yaml" else [script]:
            self.run(block, "bash", "-e", "-o", "pipefail", "-c", step)

    def compile(self, block):
        body = block.text
        if "#include" not in body:
            names = [*LIBC_HEADERS, *(f"vramscope/{header.name}" for header in HEADERS)]
            includes = "".join(f"#include <{name}>\n" for name in names)
            body = f"{includes}{block.marks.get('given', '')}\nvoid fragment(void) {{\n{body}}}\n"
        elif "given" in block.marks:
            body = f"#include <stddef.h>\n{block.marks['given']}\n{body}"
        source = self.folder / f"example.{block.language}"
        source.write_text(body)
        compiler = ["cc" if block.language == "c" else "c++", "-Wall", "-Werror", source]
        if not re.search(r"^int main\(", body, re.M):
            return self.run(block, *compiler, "-fsyntax-only")
        self.run(block, *compiler, "-o", "example", "-lvramscope-analysis", "-lvramscope")
        self.run(block, "./example")

    def run_python(self, block):
        given = block.marks.get("given", "")
        source = f"import vramscope\nfrom train import batch, loader, model\n{given}\n{block.text}"
        (self.folder / "example.py").write_text(source)
        self.run(block, "vramscope", "run", "-o", f"line{block.line}", "--", "python", "example.py")

    def run_query(self, block):
        self.run(block, "vramscope", "export", "--format", "sqlite", "-o", "query.db", "trace")
        with closing(sqlite3.connect(self.folder / "query.db")) as database:
            assert database.execute(block.text).fetchall(), f"{block} finds nothing"

    def parse_json(self, block):
        rest = block.text.strip()
        while rest:
            rest = rest[json.JSONDecoder().raw_decode(rest)[1] :].strip()


ACTIONS = {
    "sh": Reader.run_commands,
    "console": Reader.run_commands,
    "yaml": Reader.run_commands,
    "c": Reader.compile,
    "cpp": Reader.compile,
    "python": Reader.run_python,
    "sql": Reader.run_query,
    "json": Reader.parse_json,
    "text": None,
}


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    """A prefix with the build installed in it, and in `files` what the pages take for granted."""
    prefix = tmp_path_factory.mktemp("manual")
    result = run("cmake", "--install", BUILD, "--prefix", prefix)
    assert result.returncode == 0, result.stderr
    (prefix / "bin" / "python").symlink_to(sys.executable)
    write_files(prefix / "files", prefix / "llama")
    return prefix


def reader_with(needs, prefix, folder):
    shutil.copytree(prefix / "files", folder, symlinks=True)
    path = [prefix / "bin", os.environ["PATH"]]
    modules = [prefix / "lib/python3/dist-packages", ROOT / "tests/programs/python"]
    if needs == "torch":
        path.insert(0, TORCH_PYTHON.parent)
    elif needs == "onnx":
        if not (VENDOR / "onnx" / "installed").exists():
            pytest.skip("onnx is not installed; `make test-full` does that")
        modules.append(VENDOR / "onnx")
    elif needs:
        real = sample(needs.removeprefix("sample "))
        (folder / real.name).symlink_to(real)
    env = {
        "PATH": ":".join(map(str, path)),
        "PYTHONPATH": ":".join(map(str, modules)),
        "HOME": folder,
        "HF_HUB_CACHE": folder / ".cache/huggingface/hub",
        "JUPYTER_DATA_DIR": folder / ".jupyter",
        "CPATH": prefix / "include",
        "LIBRARY_PATH": prefix / "lib",
        "LD_LIBRARY_PATH": prefix / "lib",
        "PKG_CONFIG_PATH": prefix / "lib/pkgconfig",
        "CMAKE_PREFIX_PATH": prefix,
        "CUDA_VISIBLE_DEVICES": "",
    }
    return Reader(folder, env | OPEN_MPI)


def walks():
    """The blocks of each page, grouped by what they need. Output goes with its command."""
    for page in PAGES.values():
        groups, needs = {}, ""
        for block in page.blocks:
            if "printed" not in block.marks:
                needs = block.marks.get("needs", "")
            if block.language == "sh" and block.text.startswith("#") and not block.marks:
                yield from (pytest.param([part], "", id=str(part)) for part in block.examples())
            elif "skip" not in block.marks:
                groups.setdefault(needs, []).append(block)
        for needs, blocks in groups.items():
            if any(map(has_work, blocks)):
                marks = [getattr(pytest.mark, needs)] if needs in ("torch", "onnx") else []
                yield pytest.param(blocks, needs, marks=marks, id=f"{page} {needs}".strip())


@pytest.mark.parametrize(("blocks", "needs"), walks())
def test_the_examples_work(blocks, needs, installation, tmp_path):
    reader = reader_with(needs, installation, tmp_path / "home")
    for block in blocks:
        reader.follow(block)


def left_out():
    for block in BLOCKS:
        programs = sorted(set(map(program_of, block.commands())) & set(NOT_RUN))
        reasons = [f"`{program}` needs {NOT_RUN[program]}" for program in programs]
        if reason := block.marks.get("skip") or "; ".join(reasons):
            yield pytest.param(block, reason, id=str(block))


@pytest.mark.parametrize(("block", "reason"), left_out())
def test_what_cannot_run_here_is_at_least_well_formed(block, reason):
    if block.language == "python":
        ast.parse(block.text)
    result = run("bash", "-n", input="\n".join(block.commands()))
    assert result.returncode == 0, result.stderr
    pytest.skip(f"{block}: {reason}")


@each_page
def test_every_block_says_what_it_is(page):
    assert re.findall(r"\n\n( {4,}\S.*|\t.*)", page.prose) == [], "fence these, with a language"
    assert re.findall(r"^ *(?:```|~~~|<!--).*", page.prose, re.M) == []
    for block in page.blocks:
        assert set(block.marks) <= MARKS, str(block)
        assert block.language in ACTIONS or block.marks.get("skip"), str(block)


def code_of(page):
    """Each code span, command and line of a synopsis."""
    texts = [block.text for block in page.blocks if block.language == "text"]
    lines = [line for text in texts for line in re.sub(r"\n +(?=\[)", " ", text).splitlines()]
    return page.code_spans() + lines + [c for block in page.blocks for c in block.commands()]


@each_page
def test_every_make_target_exists(page):
    targets = set(re.findall(r"^([\w-]+):(?!=)", (ROOT / "Makefile").read_text(), re.M))
    for code in code_of(page):
        if found := re.match(r"(?:sudo )?make((?: [a-z][\w-]*)+)", code):
            assert set(found[1].split()) <= targets, code


@each_page
def test_every_link_leads_somewhere(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in page.links()
        if not path.exists() or (anchor and anchor not in PAGES[path].anchors())
    ]
    assert broken == []


def test_every_page_can_be_reached_from_the_readme():
    reached = [README]
    for path in reached:
        reached += {target for target, _ in PAGES[path].links() if target in PAGES} - set(reached)
    assert set(reached) == set(PAGES)


@each_page
def test_every_path_in_the_source_exists(page):
    folders = "bench|cmake|docs|examples|python|scripts|src|tests|web"
    paths = [span for span in page.code_spans() if re.fullmatch(rf"({folders})/[a-z\d_./]*", span)]
    headers = [f"include/{name}" for name in re.findall(r"<(vramscope/[a-z_]+\.h)>", page.text)]
    assert [path for path in paths + headers if not (ROOT / path).exists()] == []


@functools.cache
def words_in(*places):
    files = [file for place in places for file in [ROOT / place, *(ROOT / place).rglob("*")]]
    texts = [f.read_text(errors="ignore") for f in files if f.is_file() and f.suffix != ".pyc"]
    return set(re.findall(r"\w+", "\n".join(texts)))


@each_page
def test_every_name_exists(page):
    """Only the architecture may name a function or a type that is not public."""
    anywhere = words_in("include", "src", "python", "tests", "bench", "cmake", "CMakeLists.txt")
    functions = anywhere if page.path.name == "architecture.md" else words_in("include")
    unknown = [
        name
        for name in re.findall(r"\b(?:vrs|VRS|VRAMSCOPE)_\w*[^\W_]\b(?!\*)", page.text)
        if name not in (functions if name.islower() else anywhere) and "NAME" not in name
    ]
    assert set(unknown) - {"vrs_residency_prefetcher"} == set()  # a frame that reports show


@each_page
def test_every_name_under_a_tables_prefix_exists(page):
    tables = re.findall(r"^\| `(VRS_\w+_)` \|.*\n((?:\|.*\n)+)", page.text, re.M)
    names = {
        prefix + rest for prefix, rows in tables for rest in re.findall(r"^\| `(\w+)`", rows, re.M)
    }
    assert names - words_in("include") == set()
    assert names or page.path.name != "calls.md"


def test_every_json_key_is_one_that_the_source_has():
    spans = PAGES[ROOT / "docs" / "json.md"].code_spans()
    keys = {span for span in spans if re.fullmatch(r"(?!vrs_)[a-z]+(_[a-z]+)+", span)}
    sources = "".join(file.read_text() for file in (ROOT / "src").rglob("*.[ch]"))
    assert len(keys) > 100
    assert keys - set(re.findall(r'"(\w+)\\?"', sources)) == set()


def flags_in(text):
    return set(re.findall(r"(?<![\w!-])--[a-z][a-z\d-]*", text))


@functools.cache
def flags_by_command():
    names = re.findall(r"^  ([a-z]+)  ", vramscope("--help").stdout, re.M)
    assert {"run", "report", "doctor"} <= set(names)
    return {name: flags_in(vramscope(name, "--help").stdout) for name in names}


@functools.cache
def flags_of_scripts():
    scripts = [*ROOT.glob("python/vramscope/*.py"), *ROOT.glob("bench/*.py")]
    scripts += [ROOT / "tests/gpu/run.py", ROOT / "examples/evaluate.py"]
    return flags_in(" ".join(re.findall(r'"--.*?"', "".join(s.read_text() for s in scripts))))


@each_page
def test_every_flag_exists(page):
    commands = flags_by_command()
    known = {"--version", "--usage"}.union(
        OTHER_TOOLS_FLAGS, flags_of_scripts(), *commands.values()
    )
    typed = {command for block in page.blocks for command in block.commands()}
    for code in code_of(page):
        found = re.search(r"(?:^|vramscope )([a-z]+) (.*?)(?: -- | \| |$)", code)
        if found and found[1] in commands:
            assert flags_in(found[2]) <= commands[found[1]], code
        elif code not in typed:
            assert flags_in(code) <= known, code
