"""`vramscope pack`. tests/unit/pack.c compares its search with brute force."""

import gzip
import json
import os
import pty
import random

import pytest
from harness import sample, vramscope
from packing import CAPACITY, HARD, REAL, read_rows, verify
from traces import assert_unit_passes

PLAIN = "id,lower,upper,size\na,0,2,1024\nb,1,3,2048\nc,2,4,1024\n"
PACKED = "id,lower,upper,size,offset\na,0,2,1024,2048\nb,1,3,2048,0\nc,2,4,1024,2048\n"
ODD = "lower,upper,size,alignment\n0,1,3,4\n0,1,3,4\n"


@pytest.fixture
def pack(tmp_path):
    def run(content, *flags, output="out.csv", **options):
        (tmp_path / "in.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return vramscope("pack", *flags, "-o", output, "in.csv", cwd=tmp_path, **options)

    return run


def checked(result, problem, folder):
    assert result.returncode == 0, result.stdout + result.stderr
    summary = json.loads(result.stdout)
    figures = verify(problem, folder / "out.csv")
    assert figures == (summary["height_bytes"], summary["lower_bound_bytes"])
    return summary


def table(rows):
    lines = [",".join(map(str, (index, *row))) for index, row in enumerate(rows)]
    return "\n".join(["id,lower,upper,size,alignment", *lines]) + "\n"


def tiling(seed, count=30, height=4096, start=0):
    """Drops buffers on level ledges until a rectangle is full, so that they fit it exactly."""
    rng, floors, rows = random.Random(seed), [0] * (count // 3), []
    while (floor := min(floors)) < height:
        first = end = floors.index(floor)
        while end < len(floors) and floors[end] == floor and (end == first or rng.random() < 0.8):
            end += 1
        steps = [other - floor for other in floors[max(first - 1, 0) : end + 1] if other > floor]
        size = rng.choice(steps) if steps and rng.random() < 0.6 else rng.randint(1, height // 4)
        size = min(size, height - floor)
        floors[first:end] = [floor + size] * (end - first)
        rows.append((start + first, start + end, size, ""))
    return rows


def test_the_library():
    assert_unit_passes("pack")


@pytest.mark.parametrize("offsets", [(0, 1023, 0), (2047, 0, 2048), (2048, 0, 0), (-1024, 0, 2048)])
def test_the_verifier_refuses_a_wrong_packing(offsets, tmp_path):
    header, *rows = PLAIN.splitlines()
    lines = [f"{row},{offset}" for row, offset in zip(rows, offsets, strict=True)]
    (tmp_path / "in.csv").write_text(PLAIN)
    (tmp_path / "out.csv").write_text("\n".join([header + ",offset", *lines]))
    with pytest.raises(ValueError, match=r"overlaps|may not be"):
        verify(tmp_path / "in.csv", tmp_path / "out.csv")


def test_the_summary_and_the_file(pack, tmp_path):
    assert pack(PLAIN, "--capacity", "3 KiB").stdout == (
        "Found a packing of 3 buffers in 3,072 bytes.\n"
        "  height       3,072 bytes  3.00 KiB\n"
        "  lower bound  3,072 bytes  3.00 KiB\n"
        "  gap              0 bytes  0.00%\n"
        "Wrote out.csv\n"
    )
    assert (tmp_path / "out.csv").read_text() == PACKED
    summary = json.loads(pack(ODD, "--json").stdout)
    assert summary.pop("gap_percent") == pytest.approx(100 / 6, abs=0.01)
    assert summary.pop("search_nodes") == 0
    assert summary == {
        "schema": "vramscope.pack/1",
        "outcome": "found",
        "buffers": 2,
        "capacity_bytes": None,
        "height_bytes": 7,
        "lower_bound_bytes": 6,
        "gap_bytes": 1,
    }


@pytest.mark.parametrize(
    ("content", "flags", "outcome", "words"),
    [
        (PLAIN, ["--capacity=3kb"], "impossible", "more than that is live at once"),
        (ODD, ["--capacity=6"], "impossible", "the search ruled out every one"),
        (table(tiling(0)), ["--capacity=4K", "--timeout=0"], "timed_out", "Ran out of time"),
    ],
    ids=["bound", "search", "time"],
)
def test_without_a_packing_the_old_file_stays(content, flags, outcome, words, pack, tmp_path):
    (tmp_path / "out.csv").write_text("old")
    result = pack(content, *flags)
    assert (result.returncode, words in result.stdout) == (1, True)
    result = pack(content, "--json", *flags)
    assert (result.returncode, json.loads(result.stdout)["outcome"]) == (1, outcome)
    assert (tmp_path / "out.csv").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["in.csv", "out.csv"]


def test_tilings_are_found_whatever_the_order_of_the_rows(pack, tmp_path):
    rows = [row for seed in (0, 1, 3, 4, 5, 7) for row in tiling(seed, start=100 * seed)]
    results = []
    for seed in range(2):
        random.Random(seed).shuffle(rows)
        result = pack(table(rows), "--json", "--capacity=4K")
        results.append(checked(result, tmp_path / "in.csv", tmp_path))
    assert results[0] == results[1]
    assert (results[0]["height_bytes"], results[0]["search_nodes"] > 0) == (4096, True)


def test_many_buffers_get_the_same_valid_packing_each_time(pack, tmp_path):
    rng = random.Random(1)
    rows = [
        (
            i,
            i + int(rng.paretovariate(0.7)) - i % 2,
            rng.randrange(5000),
            rng.choice(["", 0, 24, 64]),
        )
        for i in range(20_000)
    ]
    summary = checked(pack(table(rows), "--json", "--quick"), tmp_path / "in.csv", tmp_path)
    assert summary["gap_percent"] < 10
    assert pack(table(rows), "--quick", output="-").stdout == (tmp_path / "out.csv").read_text()


def test_a_long_chain_reaches_its_bound_quickly(pack):
    rng = random.Random(1)
    rows = [(i, i + 2, rng.randint(1, 5000), "") for i in range(50_000)]
    assert json.loads(pack(table(rows), "--json", "--quick").stdout)["gap_bytes"] == 0


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", HARD + REAL)
def test_published_problems(name, tmp_path):
    problem = sample(f"packing/{name}.csv")
    flag = f"--capacity={CAPACITY}" if name in HARD else "--quick"
    result = vramscope("pack", "--json", flag, "-o", tmp_path / "out.csv", problem)
    summary = checked(result, problem, tmp_path)
    assert summary["height_bytes"] <= CAPACITY if name in HARD else summary["gap_percent"] < 1


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.encode("utf-16"),
        gzip.compress(PLAIN.encode(), mtime=0),
        "My buffers\n\n" + PLAIN.replace(",", ";").replace("\nb", "\n;;;\n# note\nb").rstrip(),
        PLAIN.replace(",", ", "),
        PLAIN.replace("\nb", "\nid,lower,upper,size\nb"),
        PACKED.replace(",0\n", ",77\n"),
        PLAIN + "Total,3,9,4096\n",
        PLAIN + "Grand Total,,,4096\n",
        PLAIN.replace(",", ";").replace("1024", "1.024").replace("2048", "2048,0"),
    ],
    ids=range(10),
)
def test_ordinary_variants_give_the_same_file(content, pack):
    assert pack(content, output="-").stdout == PACKED


@pytest.mark.parametrize("rows", ["a,0,2,4\ntotal,0,2,4\n", "a,0,1,4\nb,0,1,4\ntotal_loss,0,2,8\n"])
def test_a_buffer_is_not_taken_for_a_total(rows, pack):
    packed = pack("id,lower,upper,size\n" + rows, output="-").stdout.splitlines()[1:]
    assert [row.rpartition(",")[0] for row in packed] == rows.splitlines()


def test_text_is_kept_as_it_is(pack, tmp_path):
    names = ['" a, ""b"" "', '"two\nlines"', "#3", "007", "=1+1", "total", "é\x1b[2J", ""]
    content = "Name,SIZE,note,Upper,Lower\n" + "".join(f'{n},"1,024",,0x10,2\n' for n in names)
    assert pack(content).returncode == 0
    rows = read_rows(tmp_path / "out.csv")
    assert sorted(int(row.pop("offset")) for row in rows) == [1024 * i for i in range(len(names))]
    assert rows == read_rows(tmp_path / "in.csv")


def test_control_characters_do_not_reach_a_terminal(pack):
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        pack(PLAIN.replace("a", "\x1b[2J"), output="-", capture_output=False, stdout=terminal)
        screen.readline()
        assert screen.readline() == b"\\x1b[2J,0,2,1024,2048\r\n"


def test_no_rows_and_stray_lines(pack):
    assert pack("lower,upper,size\n", output="-").stdout == "lower,upper,size,offset\n"
    result = pack(PLAIN + "d 0 4 8\n")
    assert "1 line that could not be read as a buffer, from line 5 on" in result.stderr


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "in.csv is not a table of buffers"),
        ("id,lower,upper\n1,2,3\n", "the header in line 1 has no column size"),
        (PLAIN + "d,5,4,1\n", "in.csv: line 5: the lifetime ends at 4, before it begins at 5"),
        (PLAIN + "d,0,4,-1\n", 'line 5, column size: "-1" is not a whole number'),
        (PLAIN + "d,0,4,8.16E+14\n", "has lost its last digits"),
        (PLAIN + "d,0,,1\n", "line 5, column upper is empty"),
        (PLAIN + f"d,0,4,{2**62}\n", "line 5: the sizes and alignments add up to more than"),
        (PLAIN + "d,0", "in.csv is cut short in line 5"),
        (PLAIN + "size,lower,upper\n1,2,3\n", "line 6: a second table has other columns"),
    ],
    ids=range(9),
)
def test_bad_input_is_named(content, words, pack, tmp_path):
    result = pack(content)
    assert (result.returncode, os.listdir(tmp_path)) == (2, ["in.csv"])
    assert words in result.stderr


@pytest.mark.parametrize(
    ("flags", "output", "words"),
    [
        (["--capacity=lots"], "out.csv", "--capacity takes a size"),
        (["--capacity=0"], "out.csv", "--capacity takes a size"),
        (["--timeout=-1"], "out.csv", "--timeout takes seconds"),
        (["--timeout=nan"], "out.csv", "--timeout takes seconds"),
        (["--json"], "-", "--json needs standard output"),
        (["other.csv"], "out.csv", "name one file"),
        ([], "missing/out.csv", "cannot write in missing/"),
    ],
)
def test_bad_arguments_are_named(flags, output, words, pack):
    result = pack(PLAIN, *flags, output=output)
    assert result.returncode == 2
    assert words in result.stderr
