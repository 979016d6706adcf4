"""Traces respect the umask, hold no environment, and are never written through a planted link."""

import contextlib
import errno
import os
import stat

import pytest
import vrsfile
from harness import VRAMSCOPE, built, only, report, run, vramscope
from hosting import HOST, both_modes, counts, record_directly, recording_into
from test_ring import CHURN, FOREVER, RING, by_environment, released_slots, started, wait_for

SOMEBODY_ELSE = 54321
REFUSAL = "symbolic link that another user made"

# While a ring is folded, a draft may vanish under cp.
COPY = 'until cp -a "$VRAMSCOPE_OUTPUT" "$1"; do rm -rf "$1"; done'
plain_and_ring = pytest.mark.parametrize("flags", [(), RING], ids=["plain", "ring"])


def give_away(*paths):
    try:
        for path in paths:
            os.lchown(path, SOMEBODY_ELSE, SOMEBODY_ELSE)
    except OSError:
        pytest.skip("only root can make a file that is another user's")


def plant(link, target):
    link.symlink_to(target)
    give_away(link)
    return link


@pytest.fixture
def shared(tmp_path):
    """A folder that anybody may write in. It is not sticky, so the kernel protects nothing."""
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared").chmod(0o777)
    return tmp_path / "shared"


@pytest.fixture
def home(tmp_path):
    """Where a planted link leads."""
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


def modes(folder):
    return {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}


@contextlib.contextmanager
def endless_ring(folder, umask=0o022):
    """Gives the file of a ring that nothing folds yet."""
    env = recording_into(str(folder)) | by_environment(folder) | {"SECRET_NAME": "secret-value"}
    program = (CHURN, folder.with_name("secret-argument"), 1, FOREVER, "paced")
    with started("sh", "-c", f'umask {umask:o} && exec "$@"', "sh", *program, env=env):
        yield only(wait_for(lambda: list(folder.glob("[!.]*.vrs"))))


def fold_for_a_while(folder):
    with started(VRAMSCOPE, "fold", folder) as folding:
        wait_for(lambda: released_slots(folder))
        folding.terminate()
        folding.wait()


@plain_and_ring
@pytest.mark.parametrize("umask", [0o077, 0o027, 0o002], ids=oct)
def test_folders_and_traces_respect_the_umask(tmp_path, flags, umask):
    folder = tmp_path / "parent" / "trace"
    script = f'"$0" many_blocks 300000 && {COPY}'
    command = ["sh", "-c", script, HOST, tmp_path / "unsealed"]
    assert vramscope("run", "-o", folder, *flags, "--", *command, umask=umask).returncode == 0
    assert modes(tmp_path) == modes(folder.parent) == {0o777 & ~umask}
    assert modes(tmp_path / "unsealed") == modes(folder) == {0o666 & ~umask}


@both_modes
def test_a_later_seal_opens_a_trace_to_nobody_new(tmp_path, mode):
    folder = record_directly(tmp_path / "a/b", HOST, "one_block", 1, env=mode, umask=0o077).folder
    assert (modes(tmp_path), modes(folder.parent), modes(folder)) == ({0o700}, {0o700}, {0o600})
    assert "sealed 1 trace" in vramscope("seal", folder, umask=0).stderr
    assert modes(folder) == {0o600}


def test_a_trace_that_root_seals_stays_its_owners(tmp_path):
    record_directly(tmp_path, HOST, "one_block", 1)
    trace = only(list(tmp_path.iterdir()))
    give_away(trace)
    assert "sealed 1 trace" in vramscope("seal", tmp_path).stderr
    assert (trace.stat().st_uid, trace.stat().st_gid) == (SOMEBODY_ELSE, SOMEBODY_ELSE)


@pytest.mark.parametrize("umask", [0o077, 0o002], ids=oct)
def test_a_rings_files_have_its_mode_and_hold_no_environment(tmp_path, umask):
    with endless_ring(tmp_path / "trace", umask) as ring:
        fold_for_a_while(ring.parent)
    files = list(ring.parent.iterdir())
    assert sorted(path.suffix for path in files) == [".folded", ".lock", ".vrs"]
    assert modes(ring.parent) == {0o666 & ~umask}
    assert not any(b"secret" in path.read_bytes().lower() for path in files)


def test_a_ring_that_root_folds_stays_its_owners(tmp_path):
    with endless_ring(tmp_path / "trace") as ring:
        give_away(ring)
        fold_for_a_while(ring.parent)
    owners = [(path.stat().st_uid, path.stat().st_gid) for path in ring.parent.iterdir()]
    assert owners == [(SOMEBODY_ELSE, SOMEBODY_ELSE)] * 3


def test_links_in_the_places_of_a_rings_files_are_replaced(shared, home):
    with endless_ring(shared / "trace") as ring:
        for name in (f"{ring.name}.folded", f".{ring.name}.draft"):
            plant(ring.with_name(name), home / "new")
        fold_for_a_while(ring.parent)
    assert not any(path.is_symlink() for path in ring.parent.iterdir())
    assert not list(home.iterdir())


def test_a_link_in_the_place_of_a_rings_lock_is_refused(shared, home):
    with endless_ring(shared / "trace") as ring:
        plant(ring.with_name(f".{ring.name}.lock"), home / "new")
        log = shared / "log"
        with started("sh", "-c", 'exec "$@" 2>"$0"', log, VRAMSCOPE, "fold", ring.parent):
            wait_for(lambda: log.exists() and "cannot fold a ring" in log.read_text())
    assert not list(home.iterdir())


@plain_and_ring
def test_no_file_holds_the_environment_or_the_arguments(record, tmp_path, flags):
    script = f'"$0" many_blocks 40000 secret-argument && {COPY}'
    env = {"SECRET_NAME": "secret-value"}
    recording = record("sh", "-c", script, HOST, tmp_path / "unsealed", flags=flags, env=env)
    contents = [path.read_bytes() for path in tmp_path.glob("*/*")]
    sealed = vrsfile.File(only(list(recording.folder.iterdir())))
    contents.append(repr([chunk.records for chunk in sealed.chunks]).encode())
    assert str(HOST).encode() in contents[-1]
    assert not any(b"secret" in content.lower() for content in contents)


@plain_and_ring
@pytest.mark.parametrize("below", ["", "new/folder"])
def test_run_refuses_a_planted_folder_and_the_command_goes_on(shared, home, flags, below):
    folder = plant(shared / "out", home) / below
    result = vramscope("run", "-o", folder, *flags, "--", HOST, "many_blocks", 10)
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert REFUSAL in result.stderr
    assert not list(home.iterdir())


@pytest.mark.parametrize("route", ["direct", "own link", "their folder", "dangling"])
def test_the_recorder_refuses_a_planted_folder(shared, home, route):
    folder = shared / "out"
    if route == "own link":
        folder.symlink_to(plant(shared / "next", home).name)
    elif route == "their folder":
        folder.mkdir(0o755)
        give_away(folder)
        folder = plant(folder / "inner", home)
    else:
        plant(folder, home / "missing" if route == "dangling" else home)
    result = record_directly(folder, HOST, "many_blocks", 10).result
    assert (result.stdout, result.stderr.count(REFUSAL)) == ("done\n", 1)
    assert not list(home.iterdir())


@plain_and_ring
def test_a_link_that_takes_the_folders_place_during_the_run(shared, home, flags):
    script = 'rmdir "$1" && mv "$2" "$1" && "$0" many_blocks 10'
    command = ["sh", "-c", script, HOST, shared / "out", plant(shared / "link", home)]
    result = vramscope("run", "-o", shared / "out", *flags, "--", *command)
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert REFUSAL in result.stderr
    assert not list(home.iterdir())


@plain_and_ring
@pytest.mark.parametrize("target", ["../home", "{home}", "{home}/", "second/../home"])
def test_the_users_own_link_to_a_folder_works(shared, home, flags, target):
    (shared / "second").symlink_to(home)
    (shared / "out").symlink_to(target.format(home=home))
    result = vramscope("run", "-o", "out/run", *flags, "--", HOST, "many_blocks", 10, cwd=shared)
    assert "recorded 1 process" in result.stderr
    record_directly(shared / "out", HOST, "many_blocks", 10)
    for folder in (home / "run", home):
        assert counts(only(report(folder)["processes"])) == (10, 0)


def test_a_colleagues_link_in_a_folder_that_is_theirs_alone_works(tmp_path, home):
    (tmp_path / "colleague").mkdir(0o755)
    give_away(tmp_path / "colleague")
    plant(tmp_path / "colleague" / "data", home)
    vramscope("run", "-o", "colleague/data", "--", HOST, "many_blocks", 10, cwd=tmp_path)
    assert counts(only(report(home)["processes"])) == (10, 0)


def test_a_loop_of_links_is_an_error(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    result = record_directly(tmp_path / "loop", HOST, "many_blocks", 10).result
    assert "Too many levels of symbolic links" in result.stderr


@pytest.mark.parametrize("planted", ["file", "folder"])
def test_seal_replaces_nothing_behind_a_planted_link(shared, home, planted):
    record_directly(home, HOST, "one_block", 1)
    trace = only(list(home.iterdir()))
    before = trace.read_bytes()
    link = plant(shared / "bait.vrs", trace if planted == "file" else home)
    result = vramscope("seal", shared if planted == "file" else link)
    assert result.returncode == 2 and REFUSAL in result.stderr
    assert only(list(home.iterdir())).read_bytes() == before


def test_seal_follows_the_users_own_link_and_keeps_it(shared, home):
    record_directly(home, HOST, "one_block", 1)
    (shared / "mine.vrs").symlink_to(only(list(home.iterdir())))
    assert "sealed 1 trace" in vramscope("seal", shared).stderr
    assert (shared / "mine.vrs").is_symlink()
    assert vrsfile.File(only(list(home.iterdir()))).flags & vrsfile.SEALED


def test_an_export_replaces_nothing_behind_a_planted_link(record, shared, home):
    (home / "notes").write_text("precious")
    link = plant(shared / "out.txt", home / "notes")
    folder = record(HOST, "one_block", 1).folder
    result = vramscope("export", "--format", "folded", "-o", link, folder)
    assert result.returncode == 2 and REFUSAL in result.stderr
    assert (home / "notes").read_text() == "precious"


def test_an_export_reaches_a_device_by_the_users_links_only(record, shared):
    export = ("export", "--format", "folded", record(HOST, "one_block", 1).folder, "-o")
    result = vramscope(*export, plant(shared / "out", "/dev/null"))
    assert result.returncode == 2 and REFUSAL in result.stderr
    assert "main" in vramscope(*export, "/dev/stderr").stderr


def test_a_log_replaces_nothing_behind_a_planted_link(shared, home):
    (home / "notes").write_text("precious")
    result = run(built("resource_stacked"), f"log={plant(shared / 'log', home / 'notes')}", "--")
    assert f"errno {errno.EACCES}" in result.stderr
    assert (home / "notes").read_text() == "precious"
    assert "Thread,Time" in run(built("resource_stacked"), "log=/dev/stdout", "--").stdout


def test_a_death_is_not_noted_through_a_planted_link(shared, home):
    """The killed program's folder is moved away, and a link to it takes its place."""
    script = """"$0" "$1/tally" 1 $3 paced &
        until [ -e "$1"/out/*.vrs ]; do sleep 0.01; done
        mv "$1/out" "$2" && mv "$1/link" "$1/out" && kill -9 $! && wait $!"""
    plant(shared / "link", home / "out")
    vramscope("run", "-o", shared / "out", "--", "sh", "-c", script, CHURN, shared, home, FOREVER)
    process = only(report(home / "out")["processes"])
    assert (process["ending"], process["signal"]) == ("killed", None)
