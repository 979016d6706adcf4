"""Frames get their right names and lines from real binaries, or none at all."""

import os
import re
import shutil

import pytest
from harness import BUILD, ROOT, only, report, run, vramscope
from traces import record_raw, seal

SOURCES = ROOT / "tests" / "programs" / "misc"
C_STACK = ["innermost", "inlined", "hidden", "exported", "main"]


def succeed(*command, **options):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    result = run(*command, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture
def app(tmp_path):
    return tmp_path / "app"


def build(app, *flags, compiler="gcc"):
    source = "symbols.cpp" if compiler.endswith("++") else "symbols.c"
    library = [f"-I{ROOT}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lvramscope"]
    options = ["-g", "-O2", "-Wl,--build-id", *flags]
    succeed(compiler, *options, f"misc/{source}", *library, "-o", app, cwd=SOURCES.parent)
    return app


def trace_of(app):
    """The program is built without sanitizers, even when the library has them."""
    options = {"ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0"}
    return record_raw(app.with_name("trace"), app, **options)


def stack_and_warnings(trace, *options):
    process = only(report(*options, trace)["processes"])
    return only(only(process["memories"])["at_peak"])["stack"], process["warnings"]


def stack_of(trace, *options):
    stack, warnings = stack_and_warnings(trace, *options)
    assert warnings == []
    return stack


def column(stack, key):
    return [frame[key] for frame in stack]


def assert_lines(stack, source, marks):
    lines = enumerate((SOURCES / source).read_text().splitlines(), 1)
    marked = {found[1]: n for n, line in lines if (found := re.search(r"; /\* (\w+) \*/", line))}
    assert column(stack, "line") == [marked[mark] for mark in marks]
    assert set(column(stack, "file")) == {str(SOURCES / source)}


def assert_full_symbols(stack):
    assert column(stack, "function") == C_STACK
    assert column(stack, "inlined") == [True, True, False, False, False]
    assert_lines(stack, "symbols.c", C_STACK)


@pytest.mark.parametrize(
    "command",
    [
        "gcc",
        "gcc -O0",
        "gcc -fno-pie -no-pie",
        "gcc -gdwarf-4 -gz",
        "gcc -flto",
        "gcc -ffunction-sections -Wl,--gc-sections",
        "gcc -Wl,--build-id=none",
        "clang",
        "clang -gdwarf-4 -O0",
    ],
)
def test_functions_lines_and_inlined_frames(app, command):
    compiler, *flags = command.split()
    assert_full_symbols(stack_of(trace_of(build(app, *flags, compiler=compiler))))


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_cpp_names_are_demangled(app, compiler, level):
    stack = stack_of(trace_of(build(app, level, compiler=compiler)))
    lambda_ = "{lambda(int)#1}" if compiler == "g++" else "$_0"
    assert column(stack, "function") == [
        "gpu::pool<float>::note(int) const",
        "gpu::pool<float>::grow(int) const",
        "(anonymous namespace)::unnamed(int)",
        f"local(int)::{lambda_}::operator()(int) const",
        "local(int)",
        "main",
    ]
    assert_lines(stack, "symbols.cpp", ["note", "grow", "unnamed", "lambda", "local", "main"])


@pytest.mark.parametrize("flags", [["-g0"], ["-gsplit-dwarf"]])
def test_the_symbol_table_names_what_debug_information_does_not(app, flags):
    stack = stack_of(trace_of(build(app, *flags)))
    assert [frame["function"] for frame in stack if not frame["inlined"]] == C_STACK[2:]


@pytest.mark.parametrize("flags", [[], ["-fno-pie", "-no-pie"]])
def test_stripped_code_has_offsets_and_only_its_exported_names(app, flags):
    """`hidden` comes right after `exported`, and must not be taken for a part of it."""
    whole = shutil.copy(build(app, "-rdynamic", "-fno-toplevel-reorder", *flags), f"{app}.whole")
    succeed("strip", app)
    stack = stack_of(trace_of(app))
    assert column(stack, "function") == [None, "exported", "main"]
    assert {(frame["module"], frame["file"], frame["line"]) for frame in stack} == {
        ("app", None, None)
    }
    calls = [hex(offset - 1) for offset in column(stack, "offset")]
    assert succeed("addr2line", "-fe", whole, *calls).split("\n")[:-1:2] == [
        "innermost",
        *C_STACK[3:],
    ]


def split_debug_file(app, name):
    (debug := app.parent / name).parent.mkdir(exist_ok=True)
    succeed("objcopy", "--only-keep-debug", app, debug)
    succeed("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", app)
    return debug


@pytest.mark.parametrize("name", ["app.debug", ".debug/app"])
def test_a_separate_debug_file(app, name):
    split_debug_file(build(app), name)
    assert_full_symbols(stack_of(trace_of(app)))


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_the_debug_file_of_another_build_is_not_used(app, build_id):
    debug = split_debug_file(build(app, f"-Wl,--build-id={build_id}"), "app.debug")
    build(debug, "-O0", f"-Wl,--build-id={build_id}")
    assert set(column(stack_of(trace_of(app)), "function")) == {None}


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("change", ["rebuilt", "deleted", "overwritten"])
def test_a_binary_that_changed_since_the_run(app, build_id, change):
    raw = trace_of(build(app, f"-Wl,--build-id={build_id}"))
    sealed = seal(shutil.copy(raw, app.with_name("sealed.vrs")))
    offsets = column(stack_of(raw), "offset")[2:]
    app.unlink()
    if change == "rebuilt":
        build(app, "-O0", f"-Wl,--build-id={build_id}")
    elif change == "overwritten":
        app.write_text("not a program")

    stack, warnings = stack_and_warnings(raw)
    assert column(stack, "offset") == offsets
    assert {(frame["function"], frame["file"], frame["line"]) for frame in stack} == {(None,) * 3}
    assert f"{app} {'cannot be read' if change == 'deleted' else 'has been rebuilt'}" in only(
        warnings
    )
    assert_full_symbols(stack_of(sealed))


def test_sealing_while_the_binary_is_away_does_not_lose_its_symbols(app):
    trace = trace_of(build(app))
    away = app.rename(app.with_name("away"))
    seal(trace)
    away.rename(app)
    os.utime(app, (0, 0))
    assert_full_symbols(stack_of(trace))


def test_all_frames_keeps_the_start_up_code(app):
    stack = stack_of(trace_of(build(app)), "--all-frames")
    names = column(stack, "function")
    assert names[names.index("innermost") :][:5] == C_STACK
    assert (stack[-2]["module"], names[-1]) == ("libc.so.6", "_start")


def move_into(root, path, inside=None):
    """Moves a file to where a container's image would have it."""
    target = root / str(inside or path).lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    return path.rename(target)


def build_id_path(binary):
    digits = re.search(r"Build ID: (\w+)", succeed("readelf", "-n", binary))[1]
    return f"/usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug"


@pytest.fixture
def root(tmp_path):
    return tmp_path / "image"


@pytest.mark.parametrize("link", [None, "/opt/real/app", "../" * 40 + "opt/./alias/app"])
def test_a_binary_in_a_sysroot(app, root, link):
    trace = trace_of(build(app))
    inside = move_into(root, app)
    if link:
        move_into(root, inside, "/opt/real/app")
        (root / "opt" / "alias").symlink_to("/opt/real")
        inside.symlink_to(link)
    assert "--sysroot" in only(stack_and_warnings(trace)[1])
    assert_full_symbols(stack_of(trace, "--sysroot", root))


@pytest.mark.parametrize("way", ["link", "build id", "dwz"])
def test_debug_files_in_a_sysroot(app, root, way):
    build(app)
    if way == "dwz":
        twin, common = shutil.copy(app, app.with_name("twin")), app.with_name("common")
        succeed("dwz", "-m", common, "-M", "/usr/lib/debug/.dwz/common", app, twin)
        move_into(root, common, "/usr/lib/debug/.dwz/common")
    debug = split_debug_file(app, "app.debug")
    move_into(root, debug, f"/usr/lib/debug{debug}" if way == "link" else build_id_path(app))
    trace = trace_of(app)
    move_into(root, app)
    assert_full_symbols(stack_of(trace, "--sysroot", root))


@pytest.mark.parametrize("fault", ["is not the build that ran", "Too many levels"])
def test_a_sysroot_without_the_build_that_ran(app, root, fault):
    trace = trace_of(build(app))
    inside = move_into(root, build(app, "-O0"))
    if fault == "Too many levels":
        inside.unlink()
        inside.symlink_to(app)
    stack, warnings = stack_and_warnings(trace, "--sysroot", root)
    assert set(column(stack, "function")) == {None}
    assert fault in only(warnings)


def test_what_was_mounted_into_the_container_is_found_outside_it(app, root):
    root.mkdir()
    assert_full_symbols(stack_of(trace_of(build(app)), "--sysroot", root))


def test_sealing_again_with_a_sysroot_adds_what_was_missing(app, root):
    trace = trace_of(build(app))
    move_into(root, app)
    seal(trace)
    assert "sealed 1 trace" in vramscope("seal", "--sysroot", root, trace).stderr
    assert "1 sealed already" in vramscope("seal", "--sysroot", root, trace).stderr
    shutil.rmtree(root)
    assert_full_symbols(stack_of(trace))


@pytest.mark.parametrize(
    "command", ["seal", "report", "top", "calls", "diff", "check", "replay", "export"]
)
def test_a_sysroot_must_be_a_folder(command):
    result = vramscope(command, "--sysroot", __file__, "trace")
    assert result.returncode == 2
    assert "Unpack or mount an image" in result.stderr
