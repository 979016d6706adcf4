"""RMM's allocation logs."""

import random

import pytest
from harness import only, report, sample
from seeds_rmm import HEADER, ROWS
from text_harness import books, process_of, random_history, refusal, save, warns


def test_the_sample_is_an_excerpt():
    process = process_of(sample("rmm/spark_doc_excerpt.csv"))
    assert books(process) == {("device", None): (1, 1, 256, 0)}
    assert process["excerpt"]


@pytest.mark.parametrize("mark", ".:")
def test_midnight_failures_and_empty_requests(tmp_path, mark):
    process = process_of(save(tmp_path / "log.dev3.txt", HEADER + ROWS.replace(".", mark)))
    assert (process["format"], process["excerpt"], process["warnings"]) == ("rmm", False, [])
    assert books(process) == {("device", 3): (2, 1, 5120, 1024)}
    memory = only(process["memories"])
    assert memory["peak_time_ns"] == 20_000
    assert memory["account_at_end"]["time_ns"] == 2_000_010_000
    assert memory["peak_reserved_bytes"]["status"] == "unavailable"
    failure = only(memory["failures"])
    assert (failure["requested_bytes"], failure["verdict"]) == (80 << 30, "unknown")


def test_the_devices_of_a_run_make_one_process(tmp_path):
    save(tmp_path / "a.dev0.csv", HEADER + "1,00:00:01.000000,allocate,0x10,1,0\n")
    save(tmp_path / "a.dev12.csv", HEADER + "1,23:59:59.000000,allocate,0x20,2,0\n")
    save(tmp_path / "b.dev0.csv", HEADER + "1,00:00:01.000000,allocate,0x10,3,0\n")
    a, b = sorted(report(tmp_path)["processes"], key=lambda process: process["trace"])
    assert books(a) == {("device", 0): (1, 0, 1, 1), ("device", 12): (1, 0, 2, 2)}
    assert {m["device"]: m["peak_time_ns"] for m in a["memories"]} == {0: 2 * 10**9, 12: 0}
    assert books(b) == {("device", 0): (1, 0, 3, 3)}


def test_a_clock_that_goes_back_keeps_the_order(tmp_path):
    rows = "1,02:59:00.0,allocate,0x10,8,0\n1,02:00:00.0,free,0x10,8,0\n"
    process = process_of(save(tmp_path / "log", HEADER + rows))
    assert books(process) == {("device", None): (1, 1, 8, 0)}
    assert warns(process, "The time goes back in line 3")


@pytest.mark.parametrize(("thread", "is_sorted"), [(1, True), (2, False)])
def test_a_short_log_that_was_sorted_is_told_from_racing_threads(tmp_path, thread, is_sorted):
    rows = f"1,02:00:00.5,allocate,0x10,8,0\n{thread},02:00:00.4,allocate,0x20,9,0\n"
    process = process_of(save(tmp_path / "log", HEADER + rows))
    assert warns(process, "The time goes back in line 3") == is_sorted


def test_a_ruined_first_row_does_not_pass_for_a_title(tmp_path):
    process = process_of(save(tmp_path / "log", "```\n7,23:59:59.0,alloc\n" + ROWS + "```\n"))
    assert "1 line that could not be read as a record, from line 2" in only(process["warnings"])


def test_a_log_that_was_never_flushed(tmp_path):
    assert warns(process_of(save(tmp_path / "log", HEADER)), "rmm.disable_logging()")


@pytest.mark.parametrize(
    "tail", ["7", "7,00:00", "7,00:00:03.0,allocate,0x10,40", "7,1:1:1,free,0x1,4,0x"]
)
def test_a_cut_row_is_left_out(tmp_path, tail):
    process = process_of(save(tmp_path / "log", HEADER + ROWS + tail))
    assert books(process) == {("device", None): (2, 1, 5120, 1024)}
    assert warns(process, "cut short in line 7")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1,21:20.0,free,0x10,8,0\n", 'line 1, column Time: "21:20.0" has lost its hour'),
        (HEADER + "1,noon,free,0x10,8,0\n", 'line 2, column Time: "noon" is not a time'),
        (HEADER + "1,1:1:1,grow,0x10,8,0\n", 'column Action: "grow" is none of allocate'),
    ],
)
def test_errors(tmp_path, text, words):
    assert words in refusal(save(tmp_path / "log", text))


@pytest.mark.parametrize("seed", range(15))
def test_random_logs(tmp_path, seed):
    rng = random.Random(seed)
    steps, expected = random_history(rng)
    text, now_us = HEADER, rng.randrange(86400 * 10**6)
    for row, (address, size) in enumerate(steps):
        now_us += rng.choice([0, 3, 4000 * 10**6])
        seconds, micros = divmod(now_us - rng.randrange(50), 10**6)
        time = f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{micros:06}"
        action = "allocate" if size else "free"
        text += f"{row % 9},{time},{action},{address:#x},{size or 0},0\n"
    process = process_of(save(tmp_path / "log", text))
    assert (books(process), process["warnings"]) == ({("device", None): expected}, [])
