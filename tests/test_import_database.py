"""An SQLite file is read as it lies, is never changed, and none of its code is run."""

import gzip
import os
import random
import resource
import shutil
import sqlite3
from contextlib import closing

import pytest
import seeds_nsys
import seeds_rocpd
from database_harness import events, process_of, refusal, warns
from databases import Database
from harness import only, report
from seeds_nsys import Export
from seeds_rocpd import Run

KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL"


def export(kernels=3):
    result = Export()
    for i in range(kernels):
        result.kernel("saxpy", 100 * i, 100 * i + 10)
    return result


def kernels_in(path):
    return only(process_of(path)["activity"])["kernels"]


def state_of(folder):
    files = {path.name: (path.read_bytes(), path.stat().st_ctime_ns) for path in folder.iterdir()}
    return files, folder.stat().st_mtime_ns


def writer_in_wal_mode(path):
    """Three kernels are in the file, and a fourth only in its -wal file."""
    writer = sqlite3.connect(export().save(path))
    writer.executescript(
        f"PRAGMA journal_mode = WAL; INSERT INTO {KERNELS} SELECT * FROM {KERNELS} LIMIT 1"
    )
    return writer


@pytest.mark.parametrize("name", ["my rün.sqlite", "a?mode=rw#b", "100%25 %.db", "file:x"])
def test_any_path_opens_in_a_read_only_folder_and_nothing_changes(name, tmp_path):
    export().save(tmp_path / name).chmod(0o444)
    tmp_path.chmod(0o555)
    before = state_of(tmp_path)
    assert kernels_in(tmp_path / name) == 3
    assert only(report("/" + str(tmp_path))["processes"])["pid"] == 100
    assert state_of(tmp_path) == before


def test_wal_mode_with_no_wal_file(tmp_path):
    writer_in_wal_mode(tmp_path / "a.db").close()
    before = state_of(tmp_path)
    assert list(before[0]) == ["a.db"]
    assert kernels_in(tmp_path / "a.db") == 4
    assert state_of(tmp_path) == before


def test_the_rows_of_a_wal_file_are_read(tmp_path):
    live, copy = tmp_path / "live", tmp_path / "copy"
    live.mkdir(), copy.mkdir()
    with closing(writer_in_wal_mode(live / "a.db")):
        for name in ("a.db", "a.db-wal"):
            shutil.copy(live / name, copy)
        (tmp_path / "link").symlink_to(copy / "a.db")
        before = state_of(live), state_of(copy)
        for path in (live / "a.db", copy / "a.db", tmp_path / "link"):
            assert kernels_in(path) == 4
        assert (state_of(live), state_of(copy)) == before


def test_a_database_that_lost_its_wal_file(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as writer:
        writer.execute("PRAGMA journal_mode = WAL")
        export().fill(writer)
        shutil.copy(tmp_path / "a.db", tmp_path / "alone.db")
        assert kernels_in(tmp_path / "a.db") == 3
    assert "If it had a -wal file" in refusal(tmp_path / "alone.db")


def test_an_unfinished_write_is_not_read_or_undone(tmp_path):
    with closing(sqlite3.connect(export(2000).save(tmp_path / "a.db"))) as writer:
        writer.execute("PRAGMA cache_size = 1")
        writer.execute(f"UPDATE {KERNELS} SET start = 0")
        before = state_of(tmp_path)
        assert "in the middle of a write" in refusal(tmp_path / "a.db")
        assert state_of(tmp_path) == before


def test_compressed_databases_leave_no_copy(tmp_path, monkeypatch):
    run = Run()
    run.kernel("saxpy", 10, 20)
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    for database, count in ((export(), 3), (run, 1)):
        (tmp_path / "a.gz").write_bytes(gzip.compress(database.bytes()))
        assert kernels_in(tmp_path / "a.gz") == count
    (tmp_path / "a.gz").write_bytes(gzip.compress(export(2000).bytes())[:-2000])
    assert "cut short" in refusal(tmp_path / "a.gz")
    assert not os.listdir(tmp_path / "tmp")


def test_utf16_and_other_letter_case(tmp_path):
    database = export()
    rows = database.tables.pop(KERNELS)
    database.tables[KERNELS.lower()] = [{k.upper(): v for k, v in row.items()} for row in rows]
    with closing(sqlite3.connect(tmp_path / "a.db")) as writer:
        writer.execute("PRAGMA encoding = 'UTF-16le'")
        database.fill(writer)
    assert [work["name"] for work in events(tmp_path / "a.db", "work")] == ["saxpy"] * 3


@pytest.mark.parametrize("length", [16, 99, 512, 1000, -1])
def test_a_file_that_is_cut_short(length, tmp_path):
    content = export().bytes()[:length]
    (tmp_path / "a.db").write_bytes(content)
    assert f"cut short: it ends at byte {len(content):,}" in refusal(tmp_path / "a.db")


def test_damage_is_placed(tmp_path):
    (tmp_path / "a.db").write_bytes(export().bytes()[:-512] + b"\xff" * 512)
    assert f"damaged SQLite database (in {KERNELS}" in refusal(tmp_path / "a.db")


def test_a_row_that_claims_gigabytes_is_damage(tmp_path):
    content = bytearray(export().bytes())
    page = len(content) - 512
    cell = page + int.from_bytes(content[page + 12 : page + 14], "big")  # its third
    content[cell : cell + 12] = b"\xff" * 8 + b"RKER"
    (tmp_path / "a.db").write_bytes(content)
    assert "damaged SQLite database" in refusal(tmp_path / "a.db")


@pytest.mark.parametrize(
    ("tables", "script", "words"),
    [
        (["places"], "", "not from Nsight Systems"),
        (["blocks"], "PRAGMA application_id = 0x56525331", "vramscope's own SQLite export"),
        (["StringTable", KERNELS], "", "nvprof"),
        (["rocpd_api", "rocpd_op"], "", ".rpd file from rocmProfileData"),
        (["StringIds"], "", "holds no GPU calls"),
    ],
)
def test_other_databases_are_named(tables, script, words, tmp_path):
    database = Database()
    for table in tables:
        database.add(table, id=1)
    assert words in refusal(database.save(tmp_path / "a.db", after=script))


def test_another_database_in_a_folder_is_passed_over(tmp_path):
    export().save(tmp_path / "a.sqlite")
    Database().save(tmp_path / "b.sqlite", after="CREATE TABLE places (id)")
    assert kernels_in(tmp_path) == 3


def test_numbers_of_other_types(tmp_path):
    database = Export()
    for start, end in ((10.0, "20"), ("0x1e", b"40"), (None, 1), ("soon", 1), (1.5, 2), (8e18, 2)):
        database.kernel("saxpy", start, end)
    process = process_of(database.save(tmp_path / "a.db"))
    assert only(process["activity"])["useful_ns"] == 20
    assert warns(process, f"4 rows of {KERNELS} could not be used: row 3 has no whole number")


def with_odd_values(content, rng):
    odd = [None, "", "x\x1b", b"\xff", "{", 0.5, -1, 0, 1, 2, 1 << 40, (1 << 63) - 1, -(1 << 63)]
    with closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(content)
        query = "SELECT m.name, c.name FROM sqlite_master m, pragma_table_info(m.name) c"
        for table, column in rng.sample(database.execute(query).fetchall(), 6):
            change = f'UPDATE {table} SET "{column}" = ? WHERE rowid % 2 = ?'
            database.execute(change, (rng.choice(odd), rng.randrange(2)))
        database.commit()
        return database.serialize()


@pytest.mark.parametrize("module", [seeds_nsys, seeds_rocpd])
def test_any_cell_may_hold_any_value(module, tmp_path):
    rng = random.Random(1)
    for name, content in module.seeds().items():
        for i in range(100):
            (tmp_path / f"{i}-{name}").write_bytes(with_odd_values(content, rng))
    assert len(report(tmp_path)["processes"]) >= 200


@pytest.mark.parametrize("table", [KERNELS, "rocpd_region"])
def test_a_view_is_never_run(table, tmp_path):
    endless = f"""CREATE TABLE {"rocpd_string" if "rocpd" in table else "StringIds"} (id);
        CREATE VIEW {table} AS WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n)
        SELECT x AS start, x AS end FROM n"""
    assert f"a view where the profiler writes the table {table}" in refusal(
        Database().save(tmp_path / "a.db", after=endless)
    )


def test_a_generated_column_is_never_run(tmp_path):
    script = f"""CREATE TABLE {KERNELS} (start, end AS (start + 1));
        INSERT INTO {KERNELS} VALUES (1)"""
    assert 'no whole number in "end"' in refusal(Database().save(tmp_path / "a.db", after=script))


@pytest.mark.unsanitized
def test_a_small_file_that_stands_for_a_vast_one(tmp_path):
    database = Export()
    name = database.string("x" * 1_000_000)
    for i in range(20_000):
        database.range(None, i, i + 1, textId=name)
    assert "over 64 times its own size" in refusal(
        database.save(tmp_path / "a.db"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (150 << 20,) * 2),
    )


@pytest.mark.unsanitized
def test_a_vast_value(tmp_path):
    script = "INSERT INTO StringIds VALUES (9, zeroblob(65 << 20))"
    assert "a value of over 64.0 MiB in StringIds" in refusal(
        export().save(tmp_path / "a.db", before="PRAGMA page_size = 65536", after=script),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (60 << 20,) * 2),
    )
