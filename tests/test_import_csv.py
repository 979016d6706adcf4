"""CSV files as people save them."""

import csv
import io
import random
import resource

import pytest
from text_harness import books, process_of, refusal, save, warns

HEADER = ["Kind", "Operation", "Agent_Id", "Allocation_Size", "Address"]
HEADER += ["Start_Timestamp", "End_Timestamp"]
T = 816098791282238
ROWS = [
    ["MEMORY_ALLOCATION", "MEMORY_ALLOCATION_ALLOCATE", "Agent 1", 1024, "0x7f00", T, T + 10],
    ["MEMORY_ALLOCATION", "MEMORY_ALLOCATION_ALLOCATE", "Agent 1", 3145728, "0x9f00", T, T + 30],
    ["MEMORY_ALLOCATION", "MEMORY_ALLOCATION_FREE", "", 0, "0x7f00", T + 40, T + 50],
]
BOOKS = {("device", 1): (2, 1, 3146752, 3145728)}


def table(rows=(HEADER, *ROWS), number=str, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows(
        [number(cell) if isinstance(cell, int) else cell for cell in row] for row in rows
    )
    return out.getvalue()


def grouped(mark):
    return lambda number: f"{number:,}".replace(",", mark)


SAVED = {
    "bom": "\ufeff" + table(),
    "crlf": table(lineterminator="\r\n"),
    "cr": table(lineterminator="\r"),
    "utf-16": table(lineterminator="\r\n").encode("utf-16"),
    "semicolons": table(delimiter=";"),
    "markdown": table(delimiter="|").replace("\n", "\n---|--:|:--\n", 1),
    "tabs": table(delimiter="\t"),
    "sep": "sep=^\n" + table(delimiter="^"),
    "case": table().swapcase(),
    "spaced names": table([[name.replace("_", " ") for name in HEADER], *ROWS]),
    "order": table(row[::-1] for row in (HEADER, *ROWS)),
    "index": table([["", *HEADER]] + [[i, *row] for i, row in enumerate(ROWS)]),
    "notes": table([[*HEADER, "Note"]] + [[*row, 'a, "b"\n\nc'] for row in ROWS]),
    "empty columns": table([*row, "", ""] for row in (HEADER, *ROWS)),
    "quoted": table(quoting=csv.QUOTE_ALL),
    "floats": table(number=lambda number: f"{number}.0"),
    "decimal commas": table(number=lambda number: f"{number},00", delimiter=";"),
    "exact exponents": table().replace("1024", "1.024E+03"),
    "thousands": table(number=grouped(",")),
    "dotted thousands": table(number=grouped("."), delimiter=";"),
    "spaced thousands": table(number=grouped("\u202f")),
    "spaces": table(quoting=csv.QUOTE_ALL).replace(",", " ,\t"),
    "blank rows": table().replace("\n", "\n\n,,,,,,\n  \n"),
    "title": 'Run 3, the 5" disk\n"\n\n' + table(),
    "comments": table() + "# done, at last\n",
    "joined": table([HEADER, ROWS[0]]) + "\ufeff" + table(r[::-1] for r in (HEADER, *ROWS[1:])),
    "no last newline": table()[:-1],
}


@pytest.mark.parametrize("way", SAVED)
def test_a_saved_file_reads_as_the_clean_one(tmp_path, way):
    clean = process_of(save(tmp_path / "é t.csv", table()))
    assert books(clean) == BOOKS
    assert process_of(save(tmp_path / "é t.csv", SAVED[way])) == clean


@pytest.mark.parametrize(
    ("cell", "separator", "words"),
    [
        ("8.16E+14", ",", "has lost its last digits"),
        ("8,16E+14", ";", "has lost its last digits"),
        ("9007199254740994.0", ",", "has lost its last digits"),
        ("1.000", ";", "may have a decimal mark or a thousands separator"),
        ("1.024", ",", "is not a whole number"),
        ("12,34,567", ";", "is not a whole number"),
        ("-5", ",", "is not a whole number"),
        ("#####", ",", "is not a whole number"),
        ("18446744073709551616", ",", "does not fit in 64 bits"),
    ],
)
def test_a_ruined_number_is_named_with_its_place(tmp_path, cell, separator, words):
    path = save(tmp_path / "t.csv", "title\n" + table(delimiter=separator).replace("3145728", cell))
    assert f'{path}: line 4, column Allocation_Size: "{cell}" {words}' in refusal(path)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (table().replace("1024", ""), "line 2, column Allocation_Size is empty"),
        (table().replace("1024", "1,024"), "line 2 has 8 cells, but the table has 7 columns"),
        (table().replace("1024", '"1024'), "line 2 opens a quote that is never closed"),
        (table().replace("1024", "10\x0024"), 'line 2, column Allocation_Size: "10?24"'),
        (table().replace("Allocation_Size", "x"), "line 2 needs the column Allocation_Size"),
    ],
)
def test_a_ruined_row_is_named(tmp_path, text, words):
    assert words in refusal(save(tmp_path / "t.csv", text))


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_last_row_cut_anywhere_is_left_out(tmp_path, quoting):
    text = table(quoting=quoting)
    for length in range(len(table([HEADER, *ROWS[:2]], quoting=quoting)) + 2, len(text) - 1, 3):
        process = process_of(save(tmp_path / "t.csv", text[:length] + "\0" * (length % 2 * 99)))
        assert books(process) == {("device", 1): (2, 0, 3146752, 3146752)}, text[:length]
        assert not process["complete"]
        assert warns(process, "t.csv is cut short in line 4")


def test_text_among_the_rows_is_passed_over_with_a_warning(tmp_path):
    process = process_of(save(tmp_path / "t.csv", table([HEADER, ROWS[0], ["hello"], *ROWS[1:]])))
    assert books(process) == BOOKS
    assert warns(process, "1 line that could not be read as a record, from line 3 on")


def test_any_name_survives_its_quotes(tmp_path):
    rng = random.Random(5)
    names = {"k" + "".join(rng.choices('a",;é 1', k=rng.randrange(9))) + "z" for _ in range(300)}
    rows = [["Kernel_Name", "Agent_Id", *HEADER[-2:]]] + [[name, 1, 1, 2] for name in names]
    activity = process_of(save(tmp_path / "t.csv", table(rows)))["activity"][0]
    assert {kernel["name"] for kernel in activity["top_kernels"]} == names


def test_a_column_that_is_named_twice_is_refused(tmp_path):
    rows = [[*HEADER, "start_timestamp"], *([*row, 1] for row in ROWS)]
    assert "line 1 names the column Start_Timestamp twice" in refusal(
        save(tmp_path / "t.csv", table(rows))
    )


def test_a_line_end_may_fall_on_the_edge_of_the_window(tmp_path):
    text = table([HEADER] + [ROWS[2]] * 9000 + [["1", "2"] * 9], lineterminator="\r\n")
    for padding in range(len(table([ROWS[2]])) + 1):
        assert "line 9003 has 18 cells" in refusal(
            save(tmp_path / "t.csv", "x" * padding + "\n" + text)
        )


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("start", "unit", "words"),
    [
        ("", "x", "line 5 is longer than the limit of 16.0 MiB"),
        ('"', "x" * 99 + "\n", "a quoted cell is over the limit of 16.0 MiB"),
        ("1", "," * 99999 + "\n", "line 5 has more than 65,536 cells"),
    ],
    ids=["line", "cell", "cells"],
)
def test_limits_refuse_under_a_memory_cap(tmp_path, start, unit, words):
    path = save(tmp_path / "t.csv", table() + start + unit * ((20 << 20) // len(unit)))
    cap = (200 << 20,) * 2
    assert words in refusal(path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, cap))
