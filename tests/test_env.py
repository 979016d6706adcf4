"""`vramscope env`: recording by variables alone, through real shells."""

import json
import os
import shutil

import pytest
from harness import VRAMSCOPE, built, only, report, run, vramscope
from opencl_harness import MAY_LEAK, SUBJECT

AWKWARD = "it's  a \"$(touch x)\" `touch x` $HOME !! \\ \\' ; * é ~{a,b} #\\"
SHELLS = {
    "dash": ("sh", 'eval "$({env})"'),
    "bash": ("sh", 'eval "$({env})"'),
    "tcsh": ("csh", 'eval "`{env}`"'),
    "fish": ("fish", "{env} | source"),
}


@pytest.mark.parametrize("through_file", [False, True])
@pytest.mark.parametrize("shell", SHELLS)
def test_values_stay_text_in_a_shell(tmp_path, shell, through_file):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    (folder := tmp_path / AWKWARD).mkdir()
    (tmp_path / "link").symlink_to(folder)
    name, template = SHELLS[shell]
    env = f"{VRAMSCOPE} env --format {name} -o link"
    source = "." if shell == "dash" else "source"
    script = f"{env} > saved\n{source} ./saved" if through_file else template.format(env=env)
    (tmp_path / "script").write_text(f"{script}\nexec {SUBJECT}\n")
    result = run(shell, "script", cwd=tmp_path, env={"HOME": tmp_path})
    assert result.returncode == 0, result.stderr
    assert only(report(folder)["processes"])["complete"]
    assert not (tmp_path / "x").exists()


def variables(*options, **more):
    result = vramscope("env", "--format", "json", *options, **more)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_the_variables_are_those_that_run_sets(tmp_path):
    options = ["-o", tmp_path, "--memory-only", "--max-frames", "9", "--backends", "opencl"]
    listing = vramscope("run", *options, "env", "-0", env={"ASAN_OPTIONS": ""}).stdout
    inside = dict(entry.split("=", 1) for entry in listing.split("\0")[:-1])
    added = {name: text for name, text in inside.items() if os.environ.get(name) != text}
    assert variables(*options) == added
    assert added["VRAMSCOPE_MAX_FRAMES"] == "9"


def test_an_opencl_program_is_recorded_and_sealed_later(tmp_path):
    env = variables("-o", tmp_path)
    env["ASAN_OPTIONS"] += ":" + MAY_LEAK["ASAN_OPTIONS"]
    result = run(built("opencl_enqueue"), "everything", env=env)
    assert result.returncode == 0, result.stderr
    assert "sealed 1 trace" in vramscope("seal", tmp_path).stderr
    assert only(report(tmp_path)["processes"])["activity"]


def test_only_a_shell_keeps_this_environments_own_entries(tmp_path):
    env = {"OPENCL_LAYERS": "/my/layer.so", "SECRET": "token"}
    shell = vramscope("env", "-o", tmp_path, env=env).stdout
    assert ":/my/layer.so'" in shell
    assert "token" not in shell
    lines = vramscope("env", "--format", "docker", "-o", tmp_path / AWKWARD, env=env).stdout
    docker = dict(line.split("=", 1) for line in lines.splitlines())
    assert docker == variables("-o", tmp_path / AWKWARD, env=env)
    assert docker["VRAMSCOPE_OUTPUT"] == str(tmp_path / AWKWARD)
    assert "/my/" not in lines


@pytest.mark.parametrize(
    ("name", "folder"), [("docker", "a\nB=c"), ("csh", "a\nb"), ("json", "a\udcff")]
)
def test_what_cannot_be_quoted_is_refused(tmp_path, name, folder):
    result = vramscope("env", "--format", name, "-o", tmp_path / folder)
    assert (result.returncode, result.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert "Use a path without it" in result.stderr


def test_mistakes_print_no_variables(record):
    for words, remedy in [
        (["-o", record(SUBJECT).folder], "already holds a recording"),
        (["--format", "yaml"], "sh, csh, fish, docker or json"),
        (["python", "train.py"], "`vramscope run` starts a command"),
    ]:
        result = vramscope("env", *words)
        assert (result.returncode, result.stdout) == (2, "")
        assert remedy in result.stderr
