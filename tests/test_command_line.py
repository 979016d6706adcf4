"""What all the commands have in common: help, usage errors, selecting processes, standard input."""

import json
import re
import shlex

import pytest
from command_harness import COMMANDS, help_of, options_of
from harness import BUILD, only, report, run, vramscope
from traces import Scene

MPI = BUILD / "bin" / "vramscope-mpi"
each_command = pytest.mark.parametrize("command", COMMANDS)


@pytest.fixture
def job(tmp_path):
    """Rank N has the pid 100 + N, and never frees (N + 1) KiB."""
    folder = tmp_path / "job"
    folder.mkdir()
    for rank in range(3):
        scene = Scene(folder, pid=100 + rank, rank=rank)
        scene.alloc(scene.heap(), 1, (rank + 1) << 10)
        scene.save()
    return folder


def test_the_list_of_commands_is_there_however_it_is_asked_for():
    assert {"run", "report", "doctor"} <= set(COMMANDS)
    for arguments in (["-h"], ["help"], ["help", "help"], ["help", "--help"]):
        assert vramscope(*arguments).stdout == vramscope("--help").stdout


@each_command
def test_help_is_there_however_it_is_asked_for(command):
    text = help_of(command)
    assert text.startswith(f"Usage: vramscope {command}")
    before_examples = text.partition("\nExamples:\n")[0]
    assert "status" in before_examples and max(map(len, before_examples.splitlines())) < 80
    late = [command, "-o", "out", "-h"] if command == "run" else [command, "something", "-h"]
    for arguments in ([command, "-h"], ["help", command], late):
        result = vramscope(*arguments)
        assert (result.returncode, result.stdout, result.stderr) == (0, text, "")


def test_help_that_cannot_be_written_is_an_error():
    with open("/dev/full", "w") as full:
        result = vramscope("report", "-h", capture_output=False, stdout=full, stderr=-1)
    assert result.returncode == 2 and "cannot write the output" in result.stderr


@each_command
def test_the_options_in_the_examples_are_accepted(command, tmp_path):
    """They are parsed in order, so a --help behind them is reached only if they are all right."""
    examples = re.findall(
        r"^  [^#\n]*?\bvramscope (.*)", help_of(command).split("Examples:")[1], re.M
    )
    assert examples
    (tmp_path / "rootfs").mkdir()
    for example in examples:
        words = shlex.split(re.split(r' -- | >|\)"| &', example)[0])
        result = vramscope(*words, "--help", cwd=tmp_path)
        assert (words[0], result.returncode, result.stderr) == (command, 0, "")


def test_a_name_or_a_letter_means_one_thing_everywhere():
    letters, values = {}, {}
    for command in COMMANDS:
        for letter, name, value in options_of(command):
            letters.setdefault(letter, set()).add(name)
            values.setdefault(name, set()).add((letter, None if name == "--output" else value))
    del letters[""]
    assert len(values) > 50
    assert {letter: names for letter, names in letters.items() if len(names) > 1} == {}
    assert {name: forms for name, forms in values.items() if len(forms) > 1} == {}


@each_command
def test_a_bad_value_is_named_with_its_option(command, tmp_path):
    free_text = {"FILE", "DIR", "INPUT", "OUT.csv", "BACKEND,...", "RUNTIME"}
    for _, name, value in options_of(command):
        if value and value not in free_text and "PATTERN" not in value:
            result = vramscope(command, f"{name}=\x1bwrong", cwd=tmp_path)
            assert (result.returncode, result.stdout) == (2, "")
            first = result.stderr.splitlines()[0]
            assert first.startswith(f"vramscope {command}: {name} takes ")
            assert first.endswith(", not '\\x1bwrong'")
    result = vramscope(command, "--wrong", cwd=tmp_path)
    assert result.returncode == 2 and f"vramscope {command} --help" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--json", "report"], "name a command before its options"),
        (["report", ""], "INPUT needs the name of a file"),
        (["report", "--html", "", "x"], "--html needs the name of a file"),
        (["report", "--json", "--html", "/dev/stdout", "x"], "--json needs standard output"),
        (["report", "--jobs", "99999999999999999999", "x"], "from 1 to 32767"),
        (["run", "--backends", "", "true"], "--backends needs a value"),
        (["top", "a", "b"], "name one folder"),
        (["fold", "a", "b"], "name one folder"),
        (["diff", "a"], "name two runs"),
        (["diff", "a", "b", "c"], "name two runs"),
        (["check", "--pid", "1", "--baseline", "a", "b"], "--pid does not go with --baseline"),
        (["plan", "--rank", "1", "model.onnx"], "need --against"),
        (["replay", "--space", "gpu", "x"], "device, managed, pinned or host, not 'gpu'"),
    ],
)
def test_a_usage_error_says_what_is_wrong(arguments, message, tmp_path):
    result = vramscope(*arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr


@pytest.mark.parametrize("choice", [["--rank", 1], ["--pid", 101], ["--rank", 1, "--pid", 101]])
def test_rank_and_pid_select_a_process(job, choice):
    assert only(report(*choice, job)["processes"])["pid"] == 101
    assert vramscope("check", "--max-peak", "2K", *choice, job).returncode == 0
    assert vramscope("check", "--max-peak", "1K", *choice, job).returncode == 1
    assert vramscope("export", "-f", "folded", "-o", "-", *choice, job).stdout.split()[-1] == "2048"


def test_a_rank_is_selected_in_stored_reports_too(job, tmp_path):
    stored = tmp_path / "stored.json"
    stored.write_text(json.dumps(report(job)))
    assert vramscope("check", "--max-peak", "1K", "--rank", 0, stored).returncode == 0
    assert vramscope("check", "--max-peak", "1K", "--rank", 1, stored).returncode == 1
    assert vramscope("check", "--baseline", stored, "--rank", 1, job).returncode == 0
    compared = vramscope("diff", "--json", "--rank", 2, stored, job).stdout
    assert set(re.findall(r'"pid": ?(\d+)', compared)) == {"102"}
    assert "no process has rank 7" in vramscope("diff", "--rank", 7, stored, job).stderr


@pytest.mark.parametrize("command", ["report", "calls", "check", "export -o out.folded"])
def test_selecting_no_process_is_an_error(job, command, tmp_path):
    result = vramscope(*command.split(), "--rank", 1, "--pid", 100, job, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert "no process has rank 1 and pid 100" in result.stderr
    assert not (tmp_path / "out.folded").exists()


def test_replay_takes_several_allocators(job):
    flags = ["--allocator", "pool", "--allocator", "PyTorch", "--allocator", "pool"]
    replayed = json.loads(vramscope("replay", "--json", *flags, job).stdout)
    assert [allocator["name"] for allocator in replayed["allocators"]] == ["pytorch", "pool"]


@pytest.mark.parametrize("command", ["report", "check", "replay", "export -f folded -o -"])
@pytest.mark.parametrize("way", ['"$0" {} - < "$1"', 'cat "$1" | "$0" {} -'], ids=["file", "pipe"])
def test_a_dash_is_standard_input(job, command, way):
    trace = job / "101.vrs"
    result = run("sh", "-c", way.format(command), BUILD / "bin" / "vramscope", trace)
    assert result.returncode == 0, result.stderr
    expected = vramscope(*command.split(), trace).stdout
    assert result.stdout.replace("/dev/stdin", str(trace)) == expected != ""


@pytest.mark.parametrize("command", ["report", "check"])
@pytest.mark.parametrize("text", ["", "no trace"])
def test_bad_standard_input_is_called_that(command, text):
    result = vramscope(command, "-", input=text)
    assert result.returncode == 2 and result.stderr.startswith("vramscope: /dev/stdin is ")


def test_pack_is_a_filter():
    result = vramscope(
        "pack", "--timeout", "2min", "-o", "-", "-", input="lower,upper,size\n0,1,8\n"
    )
    assert (result.returncode, result.stdout) == (0, "lower,upper,size,offset\n0,1,8,0\n")


@pytest.mark.skipif(not MPI.exists(), reason="MPI was not found")
def test_the_mpi_command_answers_without_a_launcher():
    assert run(MPI, "-h").stdout.startswith("Usage: vramscope-mpi [OPTION...] DIR...\n")
    assert run(MPI, "--version").stdout.split()[1] == vramscope("--version").stdout.split()[1]
    result = run(MPI)
    assert result.returncode == 2 and "vramscope-mpi: name the folder" in result.stderr
