"""Writes SQLite files from rows, for the seeds and the tests of the importers that read them."""

import sqlite3
from collections import defaultdict
from contextlib import closing


class Database:
    """A table has the columns that its rows mention, with no types, so values stay as given."""

    def __init__(self):
        self.tables = defaultdict(list)

    def add(self, table, **row):
        self.tables[table].append(row)

    def fill(self, connection):
        for table, rows in self.tables.items():
            columns = list(dict.fromkeys(name for row in rows for name in row))
            names = ",".join(f'"{name}"' for name in columns)
            connection.execute(f'CREATE TABLE "{table}" ({names})')
            connection.executemany(
                f'INSERT INTO "{table}" VALUES ({",".join("?" * len(columns))})',
                [[row.get(name) for name in columns] for row in rows],
            )
        connection.commit()

    def bytes(self, before="", after=""):
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.executescript("PRAGMA page_size = 512;" + before)
            self.fill(connection)
            connection.executescript(after)
            return connection.serialize()

    def save(self, path, **scripts):
        path.write_bytes(self.bytes(**scripts))
        return path
