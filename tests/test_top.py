"""`vramscope top` and `run --live`, in a real terminal: tmux."""

import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from harness import BUILD, MIB, TORCH_PYTHON, VRAMSCOPE, built, only, report, run, value, vramscope
from traces import Scene
from vrsfile import COPY, KERNEL, SEALED

HOSTILE = "\x1b]2;owned\x07\x1b[2J\u202e\u009b名前"


def wait_for(condition, explain=lambda: ""):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.03)
    return result


class Terminal:
    def __init__(self, socket):
        self.socket = socket
        shell = "PS1='ready$ ' HISTFILE= exec bash --norc --noprofile"
        self.tmux("set", "-g", "history-limit", 10000, ";", "new", "-d", "-x", 120, "-y", 36, shell)
        self.shows(r"ready\$")

    def tmux(self, *words):
        command = ("tmux", "-u", "-f", "/dev/null", "-S", self.socket, *words)
        result = run(*command, env={"LC_ALL": "C.UTF-8", "SHELL": "/bin/sh"})
        assert result.returncode == 0, result.stderr
        return result.stdout

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def ask(self, name):
        return self.tmux("display", "-p", f"#{{{name}}}").strip()

    def shows(self, pattern):
        return wait_for(lambda: re.search(pattern, self.screen(), re.MULTILINE), self.screen)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, line):
        self.press("-l", line)
        self.press("Enter")

    def start(self, *words, redirect=""):
        """Runs vramscope, and then says its status and whether the terminal's modes changed."""
        command = shlex.join(map(str, (VRAMSCOPE, *words)))
        check = '[ "$(stty -g)" = "$modes" ] && echo modes=same'
        self.type(f"modes=$(stty -g); after() {{ echo status=$?; {check}; }}")
        self.type(f"clear; {command} {redirect}")

    def ends_with(self, status):
        self.shows(r"ready\$\s*\Z")
        self.type("after")
        self.shows(rf"status={status}\nmodes=same")
        assert (self.ask("alternate_on"), self.ask("cursor_flag")) == ("0", "1")


@pytest.fixture
def terminal():
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        terminal = Terminal(Path(folder) / "tmux")
        yield terminal
        terminal.tmux("kill-server")


class Puppet:
    def __init__(self, fifo):
        os.mkfifo(fifo)
        self.command = [built("puppet"), fifo]
        self.orders = os.open(fifo, os.O_RDWR)

    def do(self, *orders):
        os.write(self.orders, "".join(f"{order}\n" for order in orders).encode())

    def record(self, folder):
        folder.mkdir(exist_ok=True)
        return subprocess.Popen(self.command, env=os.environ | {"VRAMSCOPE_OUTPUT": str(folder)})


@pytest.fixture
def puppets(tmp_path):
    made = [Puppet(tmp_path / f"orders{number}") for number in range(2)]
    yield made
    for puppet in made:
        os.close(puppet.orders)


@pytest.fixture
def live(terminal, puppets, tmp_path):
    """A puppet under `run --live`, once the view shows it."""
    terminal.start("run", "--live", "-o", tmp_path / "job", "--", *puppets[0].command)
    puppets[0].do(f"load {MIB}")
    terminal.shows("1.00 MiB +running")
    return puppets[0]


def sizes(text):
    units = {"B": 1, "KiB": 1 << 10, "MiB": MIB, "GiB": 1 << 30}
    return [float(number) * units[unit] for number, unit in re.findall(r"([\d.]+) (\w*B)\b", text)]


def assert_agrees(screen, memory):
    row = re.search(r"^.*  (running|exited|killed)  .*", screen, re.MULTILINE)[0]
    keys = ["final_allocated_bytes", "final_reserved_bytes", "peak_allocated_bytes"]
    assert sizes(row) == pytest.approx([value(memory[key]) for key in keys], rel=0.005)
    sites = [sizes(line) for line in screen.split("SITE, by")[1].splitlines()]
    at_peak = sorted((site[1] for site in sites if len(site) == 2 and site[1]), reverse=True)
    assert at_peak == pytest.approx([site["bytes"] for site in memory["at_peak"]], rel=0.005)


def scene(tmp_path, site="attention", **process):
    made = Scene(tmp_path, **process)
    heap = made.heap()
    made.alloc(heap, 1 << 40, 8 * MIB, stack=made.stack(site, "forward", "train"))
    made.alloc(heap, 2 << 40, 32 * MIB, "scratch")
    made.free(heap, 2 << 40)
    for block in range(3, 6):
        made.alloc(heap, block << 40, MIB, "cache")
    return made


def test_a_snapshot_agrees_with_the_report(tmp_path):
    made = scene(tmp_path)
    for work in (KERNEL, KERNEL, KERNEL, COPY):
        made.event("activity", work=work, device=made.gpu, bytes=MIB * (work == COPY))
    made.failure(1, 64 * MIB, "optimizer", time=500_000_000)
    memory = made.memory()
    text = vramscope("top", tmp_path).stdout
    assert_agrees(text, memory)
    assert "10 allocs/s (86.0 MiB/s), 6.0 kernels/s, 2.0 copies/s (2.00 MiB/s)" in text
    assert re.search(r"FAILED at 500 ms: 64.0 MiB for optimizer .* 11.0 MiB allocated", text)


def test_a_segment_that_is_found_by_address_is_not_allocated(tmp_path):
    made = Scene(tmp_path)
    made.alloc(made.heap("driver", flags=8), 1 << 30, 64 * MIB, "grow")
    made.alloc(made.heap("pool"), 1 << 30, 2 * MIB, "tensor")
    memory = made.memory()
    assert_agrees(vramscope("top", tmp_path).stdout, memory)


def test_bad_input(tmp_path):
    for path, words in [(tmp_path / "none", "No such file"), (tmp_path, "holds no traces")]:
        result = vramscope("top", path)
        assert (result.returncode, words in result.stderr) == (2, True)
    (tmp_path / "junk.vrs").write_text("junk")
    assert "not a vramscope trace" in vramscope("top", tmp_path).stderr
    scene(tmp_path).save()
    text = vramscope("top", tmp_path).stdout
    assert "not a vramscope trace" in text
    assert "attention" in text


def test_only_the_command_needs_ncurses():
    assert "curses" in run("readelf", "-d", VRAMSCOPE).stdout
    for name in ("libvramscope.so", "libvramscope-analysis.so"):
        needs = run("readelf", "-d", BUILD / "lib" / name).stdout
        assert "libc.so" in needs
        assert not re.search("curses|tinfo", needs)


@pytest.mark.threads
def test_processes_appear_fail_end_and_are_sealed(terminal, puppets, tmp_path):
    job = tmp_path / "job"
    job.mkdir()
    terminal.start("top", job)
    terminal.shows("Waiting for a process")
    first = puppets[0].record(job)
    puppets[0].do(f"load {8 * MIB}", f"load {4 * MIB}", "drop 0", "churn 300000")
    terminal.shows(r"300,000 +\S+ +churn \(puppet.c:\d+\)")
    assert_agrees(terminal.screen(), only(only(report(job)["processes"])["memories"]))

    second = puppets[1].record(job)
    puppets[1].do(f"load {MIB}", f"fail {3 * MIB}")
    terminal.shows(rf"FAILED .* 3.00 MiB for main .*pid {second.pid}")
    terminal.press("Tab", "f", "Enter")
    terminal.shows(r"STACK of main \(puppet.c")
    second.kill()
    puppets[0].do(f"load {MIB}", "exit 0")
    assert (first.wait(), second.wait()) == (0, -signal.SIGKILL)
    terminal.shows(r"9.00 MiB +12.0 MiB +exited .*\n.* 1.00 MiB +killed")

    assert vramscope("seal", job).returncode == 0
    scene(job).save()  # a round that finds this has read the sealed files
    terminal.shows(r"9.00 MiB +12.0 MiB +exited .*\n.* 1.00 MiB +killed .*\n.*pid 4242")
    terminal.press("q")
    terminal.ends_with(0)


@pytest.mark.threads
def test_a_pause_holds_the_figures(terminal, puppets, tmp_path):
    process = puppets[0].record(tmp_path / "job")
    puppets[0].do(f"load {MIB}")
    terminal.start("top", tmp_path / "job")
    terminal.shows("1.00 MiB +running")
    terminal.press("p")
    terminal.shows("PAUSED")
    puppets[0].do(f"load {MIB}", "exit 0")
    process.wait()
    terminal.press("s")
    assert "1.00 MiB  running" in terminal.shows("by BLOCKS").string
    terminal.press("p")
    terminal.shows("2.00 MiB +exited")
    terminal.press("C-c")
    terminal.ends_with(130)


@pytest.mark.threads
def test_keys_sizes_and_a_replaced_file(terminal, tmp_path):
    path = scene(tmp_path).save()
    terminal.start("top", tmp_path)
    terminal.shows("^>.*attention")
    terminal.press("Enter")
    terminal.shows(r"0  attention .*\n +1  forward .*\n +2  train")
    for keys, chosen in [(["Enter", "Down"], "cache"), (["End"], "scratch"), (["s"], "cache")]:
        terminal.press(*keys)
        terminal.shows(f"^>.*{chosen}")
    for columns, rows in [(40, 10), (1, 1), (2, 30), (13, 17), (300, 2), (700, 90), (80, 24)]:
        terminal.tmux("resize-window", "-x", columns, "-y", rows)
        terminal.shows(rf"\A{'vramscope top'[:columns]}" if columns > 1 else r"\A\n\Z")
        if rows > 4:
            terminal.shows(rf"^{' q close'[: columns - 1].rstrip()}.*\n\Z")
    terminal.shows(r"^ +0 │.{67}$")

    (tmp_path / "next").mkdir()
    scene(tmp_path / "next", site="another").save(flags=SEALED).rename(path)
    assert "attention" not in terminal.shows("8.00 MiB.*another").string


def test_names_stay_text(terminal, tmp_path):
    scene(tmp_path, site=HOSTILE, program=HOSTILE).save()
    assert not re.search("[\x1b\x07\x9b]", vramscope("top", tmp_path).stdout)
    terminal.start("top", tmp_path)
    terminal.shows(re.escape(r"\x1b]2;owned\x07\x1b[2J") + ".*名前 \\(app.py")
    assert "\u202e" not in terminal.screen()
    assert terminal.ask("pane_title") != "owned"


def test_live_keeps_the_output_and_the_status(terminal, live):
    live.do("count 5000")
    assert "1.00 MiB  running" in terminal.shows(r"^line 5000 of tty 1\n q close").string
    live.do("exit 7")
    terminal.ends_with(7)
    history = terminal.screen("-S", "-")
    assert re.findall(r"^line (\d+) of tty 1$", history, re.MULTILINE) == [
        str(number) for number in range(1, 5001)
    ]
    assert history.index("line 5000") < history.index("recorded 1 process")


def test_closing_the_view_leaves_the_job_its_terminal(terminal, live):
    live.do("count 1", "ask 0", "ask 0")
    terminal.press("q")
    wait_for(lambda: terminal.ask("alternate_on") == "0")
    terminal.shows("^line 1")
    terminal.press("h", "x", "BSpace", "i", "Enter", "C-d")
    terminal.shows("^hi\nheard hi\nheard the end")
    live.do("exit 0")
    terminal.ends_with(0)


def test_control_c_reaches_the_job(terminal, live):
    terminal.press("C-c")
    terminal.shows("recorded 1 process")
    terminal.ends_with(130)


def test_control_z_suspends_the_job(terminal, live):
    terminal.press("C-z")
    terminal.shows("Stopped")
    terminal.ends_with(128 + signal.SIGTSTP)
    terminal.type("clear; fg")
    live.do("count 1", "ask 0")
    terminal.shows("^line 1")
    terminal.type("again")
    terminal.shows("heard again")
    live.do("exit 3")
    terminal.ends_with(3)


def family(folder):
    """The processes of the `run` that records into a folder: {pid: its parent's}."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if os.fsencode(folder) in (entry / "cmdline").read_bytes().split(b"\0"):
                found[int(entry.name)] = int((entry / "stat").read_text().split(")")[-1].split()[1])
        except OSError:
            continue
    return found


def test_a_killed_view_harms_nothing(terminal, live, tmp_path):
    processes = family(tmp_path / "job")
    os.kill(only([pid for pid, parent in processes.items() if parent in processes]), signal.SIGKILL)
    live.do("count 2", "exit 5")
    terminal.shows("^line 2 of tty 1\n(.*\n)*.*recorded 1 process")
    terminal.ends_with(5)
    wait_for(lambda: not family(tmp_path / "job"))


def test_live_leaves_redirections_alone(terminal, tmp_path):
    (tmp_path / "in").write_text("words\n")
    redirect = f"<{tmp_path}/in >{tmp_path}/out"
    terminal.start("run", "--live", "-o", tmp_path / "job", "--", "cat", redirect=redirect)
    terminal.shows("nothing was recorded")
    terminal.ends_with(0)
    assert (tmp_path / "out").read_text() == "words\n"


def test_live_without_a_terminal(record):
    result = record("sh", "-c", "echo hello; exit 4", flags=["--live"], status=4).result
    assert result.stdout == "hello\n"
    assert "runs without the live view" in result.stderr


@pytest.mark.torch
@pytest.mark.unsanitized
def test_pytorch(terminal, tmp_path):
    script = tmp_path / "loop.py"
    script.write_text(
        "import torch\ndef batch():\n    return torch.empty(1 << 20)\n"
        "kept = [batch() for _ in range(5)]\ninput()\n"
    )
    terminal.start("run", "--live", "-o", tmp_path / "job", "--", TORCH_PYTHON, script)
    terminal.shows(r"20.0 MiB +5 .* batch \(loop.py:3\)")
