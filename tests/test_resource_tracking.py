"""The tracking adaptor: its books, its stacks and their text."""

import re
import shutil

import pytest
from harness import BUILD, ROOT, built, run

SOURCE = ROOT / "tests/programs/resource/tracking/text.cpp"
BUILD_IDS = ["sha1", "none"]


def libraries(build_id):
    return [built(f"libunwind_frame_{size}_{build_id}.so") for size in (256, 512)]


@pytest.fixture(params=["alone", "recorded"])
def succeed(request, record):
    def succeed(*command):
        result = run(*command) if request.param == "alone" else record(*command).result
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return succeed


def stacks_by_size(text):
    assert re.fullmatch(r"(0x[0-9a-f]+: \d+ B\n(    .+\n)+)+", text), text
    found = re.findall(r"(\d+) B\n((?:    .+\n)+)", text)
    return {int(size): [line.strip() for line in lines.splitlines()] for size, lines in found}


def place(comment):
    lines = SOURCE.read_text().splitlines()
    return f"{SOURCE}:{next(n for n, line in enumerate(lines, 1) if line.endswith(comment))}"


def test_books():
    result = run(built("tracking_books"))
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.threads
@pytest.mark.unsanitized
def test_threads_and_forks(succeed):
    succeed(built("tracking_threads"))


@pytest.mark.parametrize("build_id", BUILD_IDS)
def test_stacks_are_those_that_libgcc_finds(succeed, build_id):
    succeed(built("tracking_stacks"), *libraries(build_id))


def test_the_same_addresses_in_another_library_are_another_stack(succeed):
    succeed(built("tracking_stacks"), *(libraries(build_id)[0] for build_id in BUILD_IDS))


def test_text_has_demangled_and_inlined_functions_with_their_lines(succeed):
    stack = stacks_by_size(succeed(built("tracking_text")))[100]
    assert stack[:3] == [
        f"shop::take(unsigned long) [inlined] at {place('in take')}",
        f"void shop::leak<int>() at {place('in leak')}",
        f"main at {place('in main')}",
    ]


@pytest.mark.parametrize("build_id", BUILD_IDS)
def test_an_unloaded_library_keeps_its_own_names(succeed, build_id):
    stacks = stacks_by_size(succeed(built("tracking_text"), *libraries(build_id) * 2))
    names = [stacks[size][2].split()[0] for size in (1, 2, 3, 4)]
    assert names == ["frame_of_256", "frame_of_512"] * 2


def test_a_library_that_was_opened_by_a_relative_path_is_named():
    library = libraries("sha1")[0]
    result = run(built("tracking_text"), f"./{library.name}", cwd=library.parent)
    assert stacks_by_size(result.stdout)[1][2].startswith("frame_of_256 at ")


def test_without_the_analysis_library_the_loader_names_what_it_can(tmp_path):
    for path in (BUILD / "lib").glob("libvramscope.so*"):
        shutil.copy(path, tmp_path)
    unloaded, loaded = libraries("sha1")
    loaded = shutil.copy(loaded, tmp_path / "odd\n\x1b[2J%s.so")
    result = run(built("tracking_text"), unloaded, loaded, env={"LD_LIBRARY_PATH": tmp_path})
    stacks = stacks_by_size(re.sub(r"\+0x[0-9a-f]+\n", "\n", result.stdout))
    assert stacks[1][0] == f"void shop::leak<int>() in {built('tracking_text').resolve()}"
    assert stacks[1][1:3] == [f"?? in {unloaded}"] * 2
    assert stacks[2][2] == f"call_through in {tmp_path}/odd\\x0a\\x1b[2J%s.so"
