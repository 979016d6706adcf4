"""Real shells complete a line at a terminal, with the files that the build generates."""

import os
import pty
import re
import select
import subprocess

import pytest
from command_harness import COMMANDS, options_of
from harness import BUILD, run

SHARE = BUILD / "share"
BASH = SHARE / "bash-completion/completions/vramscope"
FISH = SHARE / "fish/vendor_completions.d/vramscope.fish"
PACKAGE = "source /usr/share/bash-completion/bash_completion"
SHELLS = {
    "bash": (["bash", "--norc", "-i"], f"source '{BASH}'"),
    "bash-completion": (["bash", "--norc", "-i"], f"{PACKAGE}; source '{BASH}'"),
    "zsh": (
        ["zsh", "-f", "-i"],
        f"bindkey -e; fpath+='{SHARE}/zsh/site-functions'; autoload compinit; compinit -u -D",
    ),
}
# What is typed, and what Tab adds.
CASES = [
    ("doc", "tor"),
    ("--vers", "ion"),
    ("help expo", "rt"),
    ("report --all", "-frames"),
    ("report traces --js", "on"),
    ("report --max-p", ""),
    ("report mod", "el.onnx"),
    ("report --top mod", ""),
    ("report --top 3 mod", "el.onnx"),
    ("report --html=mod", "el.onnx"),
    ("report -- --js", ""),
    ("plan --dim batch=8 mod", "el.onnx"),
    ("top trac", "es"),
    ("seal --sysroot trac", "es"),
    ("doctor mod", ""),
    ("export --format pp", "rof"),
    ("export --format=pp", "rof"),
    ("export -f tor", "ch-snapshot"),
    ("env --format do", "cker"),
    ("check --space pi", "nned"),
    ("fit --kv-type mx", "fp4"),
    ("replay --allocator pytorch-", "expandable"),
    ("run --backends op", "encl"),
    ("run --backends opencl,cu", "da"),
    ("run --backends=opencl,cu", "da"),
    ("run -o trac", "es"),
    ("run -o out --memory-o", "nly"),
    ("run -- some-prog", "ram"),
    ("run -o out --ring=64M some-prog", "ram"),
    ("run -o out -- some-program mod", "el.onnx"),
    ("run -- some-program --memory-o", ""),
    ("run some-program --memory-o", ""),
]
NESTED = ("run -o out -- vramscope expo", "rt")  # the recorded command's own completion


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    (folder / "traces").mkdir()
    (folder / "tracks.txt").touch()
    (folder / "model.onnx").touch()
    (folder / "bin").mkdir()
    (folder / "bin" / "some-program").touch(0o755)
    return folder


def environment(home):
    return {"HOME": str(home), "TERM": "vt100", "PATH": f"{home}/bin:{BUILD}/bin:/usr/bin:/bin"}


class Terminal:
    def __init__(self, words, home):
        self.fd, theirs = pty.openpty()
        streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
        words = ["setsid", "--ctty", *words]
        self.shell = subprocess.Popen(words, cwd=home, env=environment(home), **streams)
        os.close(theirs)

    def enter(self, keys):
        """Types a line, and returns what is printed up to the next prompt."""
        os.write(self.fd, f"{keys}\n".encode())
        printed = b""
        while b"ready>" not in printed.partition(b"@done")[2]:
            assert select.select([self.fd], [], [], 60)[0], printed
            printed += os.read(self.fd, 4096)
        return printed.decode()

    def complete(self, line):
        """Presses Tab, goes to the start of the line, and has it printed."""
        printed = self.enter(f"{line}\t\x01show ")
        return re.search(r"@done\[(.*)\]", printed)[1]

    def close(self):
        self.shell.kill()
        self.shell.wait()
        os.close(self.fd)


@pytest.fixture(scope="module", params=SHELLS)
def terminal(request, home):
    words, setup = SHELLS[request.param]
    terminal = Terminal(words, home)
    terminal.name = request.param
    terminal.enter(f"""{setup}; PS1='ready''>'; show() {{ echo "@do""ne[$*]"; }}; show""")
    yield terminal
    terminal.close()


def test_tab_completes_the_line(terminal):
    cases = CASES if terminal.name == "bash" else [*CASES, NESTED]
    lines = [terminal.complete(f"vramscope {typed}").rstrip("/,") for typed, _ in cases]
    assert lines == [f"vramscope {typed}{added}" for typed, added in cases]


def test_every_command_has_its_options(terminal):
    """The last letter is left to the shell, of the one option that comes last in each."""
    for command in COMMANDS:
        name = options_of(command)[-1][1]
        line = terminal.complete(f"vramscope {command} {name[:-1]}")
        assert line.rstrip("=") == f"vramscope {command} {name}"


def fish_offers(lines, home):
    script = f"source '{FISH}'; for line in $argv; complete -C \"vramscope $line\"; echo @; end"
    result = run("fish", "-c", script, "--", *lines, cwd=home, env=environment(home))
    assert (result.returncode, result.stderr) == (0, "")
    blocks = result.stdout.split("@\n")[:-1]
    return [[offer.split("\t")[0].rstrip("/") for offer in block.splitlines()] for block in blocks]


def test_fish_completes_the_word(home):
    cases = [*CASES, NESTED]
    for (typed, added), offers in zip(cases, fish_offers([c[0] for c in cases], home), strict=True):
        word = typed.split()[-1]
        fitting = [offer for offer in offers if offer.startswith(word)]  # it also matches loosely
        assert fitting == ([word + added] if added else []), typed


def test_fish_offers_every_command_and_option(home):
    commands, *options = fish_offers(["", *(f"{command} --" for command in COMMANDS)], home)
    assert sorted(commands) == sorted(COMMANDS)
    for command, offers in zip(COMMANDS, options, strict=True):
        assert sorted(offers) == sorted(name for _, name, _ in options_of(command))
