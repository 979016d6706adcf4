"""The man pages and docs/commands.md, which the build generates from the commands' tables."""

import re

import pytest
from command_harness import COMMANDS, options_of
from harness import BUILD, ROOT, run

PAGES = BUILD / "share" / "man" / "man1"
REFERENCE = ROOT / "docs" / "commands.md"


def man(name):
    result = run("man", "--warnings=w", "-l", PAGES / f"{name}.1", env={"MANWIDTH": 80})
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_the_committed_reference_is_fresh():
    remedy = f"docs/commands.md is stale. Run: cmake --build {BUILD} --target refresh-commands"
    assert REFERENCE.read_text() == (BUILD / "commands.md").read_text(), remedy


def variables_in_the_source():
    files = [*(ROOT / "src").rglob("*.[ch]"), *(ROOT / "python").rglob("*.py")]
    texts = [file.read_text() for file in files if file.parent.name != "manual"]
    return set(re.findall(r"""["'](VRAMSCOPE_[A-Z\d_]+)["'=]""", "".join(texts)))


def test_the_variables_are_those_that_the_source_reads():
    read = variables_in_the_source()
    assert "VRAMSCOPE_OUTPUT" in read
    listed = set(re.findall(r"^\| `(VRAMSCOPE_\w+)` \|", REFERENCE.read_text(), re.M))
    assert listed == read, "src/manual/environment.c lists them"


def test_the_main_page_has_every_command_and_variable():
    text = man("vramscope")
    assert {"EXIT STATUS", "ENVIRONMENT", "EXAMPLES"} <= set(text.splitlines())
    assert set(re.findall(r"VRAMSCOPE_\w+", text)) == variables_in_the_source()
    named = set(re.findall(r"(vramscope-\w+)\(1\)", text))
    assert named == {f"vramscope-{name}" for name in [*COMMANDS, "mpi"]}
    assert named | {"vramscope"} == {page.stem for page in PAGES.iterdir()}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_has_the_same_options_everywhere(command):
    titles = [
        f"{letter}{', ' if letter else ''}{name} {value}".strip()
        for letter, name, value in options_of(command)
    ]
    assert titles[0] == "-h, --help"
    page = man(f"vramscope-{command}")
    assert [title for title in titles if f"\n       {title}" not in page] == []
    section = REFERENCE.read_text().split(f"## vramscope {command}\n")[1].split("\n## ")[0]
    assert re.findall(r"^\| `(-.*?)` \|", section.replace("\\|", "|"), re.M) == titles[1:]


def test_an_example_can_be_copied_from_its_page():
    assert "vramscope calls -c -e '*Memcpy*' --to 2 trace\n" in man("vramscope-calls")
    assert 'eval "$(vramscope env -o trace)"\n' in man("vramscope-env")
    assert "--bind-to none vramscope-mpi trace\n" in man("vramscope-mpi")


def test_apropos_can_read_every_page():
    result = run("lexgrog", *PAGES.iterdir())
    assert result.returncode == 0, result.stdout
    assert '"vramscope-report - say where the memory went"' in result.stdout
