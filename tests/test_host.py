"""The recorder leaves its host as it found it, and works wherever the host calls it."""

import re

import pytest
from harness import BUILD, built, functions, only, report, run
from hosting import (
    HOST,
    PLUGIN,
    PRELOAD,
    both_modes,
    counts,
    event_lanes,
    held,
    record_directly,
    with_and_without_preload,
)

LIBRARY = BUILD / "lib" / "libvramscope.so"
OWN_MALLOC = built("host_own_malloc")


def symbols(library, which):
    lines = run("nm", "--dynamic", f"--{which}-only", library).stdout.splitlines()
    assert lines
    return {line.split()[-1].split("@")[0] for line in lines}


@pytest.mark.unsanitized
def test_the_library_needs_only_libc_and_libgcc():
    needed = set(re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", LIBRARY).stdout))
    assert {name for name in needed if not name.startswith("ld-")} == {"libc.so.6", "libgcc_s.so.1"}


@pytest.mark.unsanitized
def test_nothing_is_interposed_but_dlclose_waiting_and_the_ways_to_end():
    assert all(name.startswith(("vrs_", "VRAMSCOPE_")) for name in symbols(LIBRARY, "defined"))
    others = {name for name in symbols(PRELOAD, "defined") if "exec" not in name}
    assert others == {"dlclose", "_exit", "_Exit", "daemon", "waitpid", "wait3", "wait4"}


@pytest.mark.parametrize("library", [LIBRARY, PRELOAD], ids=["library", "preload"])
def test_it_has_no_means_to_end_the_program_handle_signals_or_print(library):
    banned = {"exit", "_exit", "abort", "__assert_fail", "raise", "kill", "signal", "sigaction"}
    banned |= {"stdout", "printf", "puts", "pthread_create"}
    assert not symbols(library, "undefined") & banned


@both_modes
def test_signals_threads_and_descriptors_are_as_without_it(record, mode):
    alone = run(HOST, "process_state")
    recording = record(HOST, "process_state", env=mode)
    assert "signal 15: default 1" in alone.stdout
    assert recording.result.stdout == alone.stdout
    assert counts(recording.process) == (500, 500)


@pytest.mark.threads
@both_modes
def test_errno_is_kept_and_nothing_is_printed(tmp_path, mode):
    recording = record_directly(tmp_path, HOST, "every_call", env=mode)
    assert (recording.result.stdout, recording.result.stderr) == ("done\n", "")
    assert counts(recording.process) == (1500, 1500)


@pytest.mark.parametrize("folder", ["", "/dev/null/trace"], ids=["idle", "failed"])
def test_errno_is_kept_when_nothing_records(folder):
    assert record_directly(folder, HOST, "every_call").result.stdout == "done\n"


def test_a_program_with_no_events_leaves_no_file(tmp_path):
    record_directly(tmp_path, HOST, "no_events")
    assert not list(tmp_path.iterdir())


@both_modes
def test_a_relative_folder_outlasts_chdir(tmp_path, mode):
    record_directly("here", HOST, "changed_folder", cwd=tmp_path, env=mode)
    assert counts(only(report(tmp_path / "here")["processes"])) == (2001, 2000)


@both_modes
def test_the_environment_and_the_arguments_are_never_stored(tmp_path, mode):
    env = mode | {"TOKEN": "secret-in-environment"}
    record_directly(tmp_path, HOST, "one_block", 1, "secret-in-argument", env=env)
    uncompressed = only(list(tmp_path.iterdir())).read_bytes()
    assert bytes(HOST) in uncompressed
    assert b"secret-in" not in uncompressed


@both_modes
@pytest.mark.parametrize(
    ("scenario", "blocks"), [("closed_descriptors", 10000), ("closed_standard_streams", 2000)]
)
def test_recording_goes_on_after_its_descriptor_is_closed(record, mode, scenario, blocks):
    process = record(HOST, scenario, env=mode).process
    assert counts(process) == (blocks, blocks)
    assert process["complete"]


@both_modes
def test_a_file_that_takes_over_its_descriptor_is_untouched(record, tmp_path, mode):
    own = tmp_path / "own"
    own.write_text("the program's own")
    process = record(HOST, "reused_descriptors", own, 100, env=mode).process
    assert own.read_text() == "the program's own"
    assert counts(process) == (5100, 5100)


def test_a_file_that_takes_over_stderr_gets_no_complaint(tmp_path):
    own = tmp_path / "own"
    own.touch()
    record_directly("/dev/null/trace", HOST, "reused_descriptors", own, 0)
    assert own.read_text() == ""


def test_a_program_with_no_descriptor_to_spare_goes_on(record):
    result = record(HOST, "no_descriptors_left").result
    assert result.stdout == "done\n"
    assert "Too many open files" in result.stderr


@with_and_without_preload
def test_a_library_that_links_it_can_be_closed(tmp_path, preload):
    recording = record_directly(tmp_path, built("host_unlinked"), PLUGIN, env=preload)
    assert (held(recording.process), recording.process["complete"]) == (300, True)
    assert {functions(site)[0] for site in recording.memory["outstanding"]} == {"plugin_allocate"}


@both_modes
def test_a_note_from_a_signal_handler_is_recorded_or_counted_as_lost(record, mode):
    recording = record(HOST, "signal_storm", env=mode)
    process = recording.process
    assert held(process) + process["lost_events"] == int(recording.result.stdout)
    assert process["lost_events"] <= 50  # only the handler's


@both_modes
def test_the_first_note_may_come_from_a_signal_handler(record, mode):
    site = only(record(HOST, "first_note_in_handler", env=mode).memory["outstanding"])
    assert functions(site)[:2] == ["allocate", "on_tick"]
    assert functions(site)[-1] == "main"


@both_modes
@pytest.mark.parametrize(("when", "expected"), [("throughout", 600), ("last", 300)])
def test_notes_during_exit_are_recorded(record, mode, when, expected):
    process = record(HOST, "during_exit", when, env=mode).process
    assert (held(process), process["complete"]) == (expected, True)


def assert_the_leak_is_found(recording):
    leak = only([site for site in recording.memory["outstanding"] if site["bytes"] == 12345])
    assert "leak" in functions(leak)
    assert counts(recording.process) >= (1, 0)


@pytest.mark.unsanitized
@both_modes
def test_notes_from_inside_malloc(record, mode):
    recording = record(OWN_MALLOC, "in_threads", 50, env=mode)
    assert_the_leak_is_found(recording)
    # Of 200 threads, 4 live at once; one that has been joined may take a moment more to vanish.
    assert event_lanes(only(list(recording.folder.iterdir()))) <= 20


@pytest.mark.unsanitized
@with_and_without_preload
def test_notes_from_inside_malloc_while_another_thread_unloads(tmp_path, preload):
    assert_the_leak_is_found(
        record_directly(tmp_path, OWN_MALLOC, "beside_dlclose", PLUGIN, env=preload)
    )


@pytest.mark.unsanitized
def test_a_note_under_a_lock_that_fork_is_waiting_for(record):
    processes = record(OWN_MALLOC, "beside_fork").processes
    sizes = [{site["bytes"] for site in only(p["memories"])["outstanding"]} for p in processes]
    assert sorted((12345 in each, 200 in each) for each in sizes) == [(False, True), (True, False)]


@pytest.mark.unsanitized
def test_notes_from_inside_malloc_after_a_jit_has_registered_code(record):
    assert_the_leak_is_found(record(OWN_MALLOC, "after_registering_frames"))
