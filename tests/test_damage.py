"""A damaged trace gives what is whole and a warning, or a clear error."""

import os
import shutil

import pytest
import vrsfile as vrs
from harness import BUILD, built, only, report, vramscope
from traces import Scene, assert_unit_passes, counts, record_raw, seal


@pytest.mark.parametrize("form", ["raw", "sealed"])
def test_damage_in_every_place(tmp_path, form):
    """See unit/damage.c. The stacks stay in a program that is then deleted, so that tens of
    thousands of reports need not each read debug information."""
    program = shutil.copy(built("every_event"), tmp_path)
    path = record_raw(
        tmp_path / "t", program, VRAMSCOPE_MAX_FRAMES=1, LD_LIBRARY_PATH=BUILD / "lib"
    )
    if form == "sealed":
        seal(path)
    os.remove(program)
    assert_unit_passes("damage", path)


@pytest.fixture
def scene(tmp_path):
    """Three chunks of 100 allocations each, and then the free of the 150th."""
    scene = Scene(tmp_path)
    heap = scene.heap()
    for block in range(1, 301):
        scene.alloc(heap, block, 1, "fill")
    scene.free(heap, 150)
    scene.save()
    return scene


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x40
    path.write_bytes(data)


@pytest.mark.parametrize("offset", [0, 5, 25, 40], ids=["magic", "size", "length", "payload"])
def test_only_the_damaged_chunk_is_lost(scene, offset):
    chunk = vrs.File(scene.path).chunks[2]
    flip(scene.path, chunk.offset + offset)
    process = only(report(scene.path)["processes"])
    memory = only(process["memories"])
    assert not process["complete"]
    assert f"damaged near byte {chunk.offset}" in only(process["warnings"])
    assert (counts(memory), memory["peak_allocated_bytes"]["kind"]) == ((200, 0), "estimated")
    assert (memory["unknown_frees"], memory["untracked_frees"]) == (0, 1)
    assert "Peak about 200 B" in vramscope("report", scene.path).stdout
    assert "damaged" in vramscope("report", "--json", scene.path).stderr


def test_a_cut_keeps_every_whole_record(scene):
    chunk = vrs.File(scene.path).chunks[2]
    os.truncate(scene.path, chunk.offset + chunk.size - 1)
    process = only(report(scene.path)["processes"])
    assert "cut short" in only(process["warnings"])
    assert (process["complete"], counts(only(process["memories"]))) == (False, (199, 0))


def test_an_event_of_an_undefined_heap_is_counted_as_lost(scene):
    scene.alloc(9, 1, 1)
    process = scene.process()
    assert (process["complete"], process["lost_events"]) == (False, 1)


@pytest.mark.parametrize("command", ["report", "seal"])
@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.touch(), "is empty"),
        (lambda path: path.write_text("{}" * 100), "is not a vramscope trace"),
        (lambda path: path.write_bytes(vrs.FILE_MAGIC), "middle of its header"),
        (lambda path: path.write_bytes(vrs.FILE_MAGIC + bytes(100)), "damaged header"),
        (lambda path: path.mkdir(), "holds no traces"),
    ],
)
def test_what_is_no_trace_is_a_clear_error(tmp_path, command, make, words):
    make(path := tmp_path / "input.vrs")
    result = vramscope(command, path)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr and str(path) in result.stderr


def test_a_ruined_file_does_not_hide_its_neighbours(scene, tmp_path):
    (tmp_path / "ruined.vrs").write_bytes(bytes(4096))
    (tmp_path / "notes.txt").write_text("no trace, and not meant to be one")
    found = report(tmp_path)
    assert counts(only(only(found["processes"])["memories"])) == (300, 1)
    assert "ruined.vrs" in only(found["warnings"])
    assert "ruined.vrs" in vramscope("report", tmp_path).stdout


def test_a_folder_of_ruined_files_is_an_error(tmp_path):
    (tmp_path / "ruined.vrs").touch()
    result = vramscope("report", tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert "ruined.vrs is empty" in result.stderr


@pytest.mark.parametrize(
    "damage",
    [lambda path: flip(path, 33), lambda path: flip(path, -1), lambda path: os.truncate(path, 900)],
    ids=["gauge", "payload", "cut"],
)
def test_seal_leaves_a_damaged_file_as_it_is(scene, tmp_path, damage):
    damage(scene.path)
    before = scene.path.read_bytes()
    sound = Scene(tmp_path, pid=5000).save()
    result = vramscope("seal", tmp_path)
    assert result.returncode == 2 and "left as it is" in result.stderr
    assert (scene.path.read_bytes(), sorted(tmp_path.iterdir())) == (before, [scene.path, sound])
    assert vrs.File(sound).flags == vrs.SEALED


def test_a_pipe_cannot_be_sealed(tmp_path):
    os.mkfifo(tmp_path / "input.vrs")
    result = vramscope("seal", tmp_path / "input.vrs")
    assert result.returncode == 2
    assert "not a regular file" in result.stderr
