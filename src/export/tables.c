#include "export/tables.h"

#include "base/error.h"

#define ID "id INTEGER PRIMARY KEY,\n  "
#define PROCESS "process INTEGER NOT NULL REFERENCES processes,\n  "
#define MEMORY "memory INTEGER NOT NULL REFERENCES memories,\n  "
#define STACK "stack INTEGER REFERENCES stacks"

/* No comma may stand in a column's definition: they are counted. */
static const struct table {
    const char *name, *columns, *key;
} definitions[] = {
    [VRS_INTO_PROCESSES] = {"processes",
                            ID "host TEXT, program TEXT, pid INTEGER, rank INTEGER,\n  "
                               "path TEXT, format TEXT,\n  "
                               "start_unix_ns INTEGER, start_boot_ns INTEGER, end_ns INTEGER,\n  "
                               "has_times INTEGER, complete INTEGER, lost_events INTEGER,\n  "
                               "folded_until_ns INTEGER"},
    [VRS_INTO_WARNINGS] = {"warnings", PROCESS "text TEXT"},
    [VRS_INTO_MEMORIES] = {"memories", ID PROCESS
                           "name TEXT, space TEXT, runtime TEXT, device INTEGER,\n  "
                           "device_name TEXT, device_uuid TEXT, capacity_bytes INTEGER,\n  "
                           "peak_allocated_bytes INTEGER, peak_reserved_bytes INTEGER,\n  "
                           "final_allocated_bytes INTEGER, final_reserved_bytes INTEGER,\n  "
                           "peak_ns INTEGER, peak_step INTEGER,\n  "
                           "peak_allocated_kind TEXT, peak_reserved_kind TEXT,\n  "
                           "peak_may_be_higher INTEGER"},
    [VRS_INTO_HEAPS] = {"heaps", ID MEMORY "name TEXT, parent INTEGER REFERENCES heaps,\n  "
                                           "rounded INTEGER"},
    [VRS_INTO_BLOCKS] = {"blocks",
                         ID MEMORY "heap INTEGER NOT NULL REFERENCES heaps,\n  "
                                   "role TEXT, bytes INTEGER, address INTEGER, handle INTEGER,\n  "
                                   "stream INTEGER, thread INTEGER, " STACK ",\n  "
                                   "segment INTEGER REFERENCES blocks, outermost INTEGER,\n  "
                                   "preexisting INTEGER, static INTEGER,\n  "
                                   "start_ns INTEGER, start_step INTEGER,\n  "
                                   "end_ns INTEGER, end_step INTEGER, fate TEXT"},
    [VRS_INTO_LEVELS] = {"levels",
                         MEMORY "step INTEGER, time_ns INTEGER,\n  "
                                "allocated_bytes INTEGER, reserved_bytes INTEGER",
                         "memory, step"},
    [VRS_INTO_STACKS] = {"stacks", ID "site TEXT, whole INTEGER, callee TEXT, autograd_node TEXT"},
    [VRS_INTO_FRAMES] = {"frames",
                         STACK ", depth INTEGER,\n  "
                               "function TEXT, file TEXT, line INTEGER, module TEXT,\n  "
                               "module_offset INTEGER, inlined INTEGER",
                         "stack, depth"},
    [VRS_INTO_FAILURES] = {"failures", ID MEMORY
                           "time_ns INTEGER, requested_bytes INTEGER, verdict TEXT,\n  "
                           "allocated_bytes INTEGER, cached_bytes INTEGER, free_bytes INTEGER,\n  "
                           "heap TEXT, error TEXT, explanation TEXT, remedy TEXT,\n  " STACK},
    [VRS_INTO_CALLS] = {"calls", ID PROCESS
                        "thread INTEGER, function TEXT, start_ns INTEGER, end_ns INTEGER,\n  "
                        "result INTEGER, failed INTEGER, stream INTEGER, correlation "
                        "INTEGER,\n  " STACK},
    [VRS_INTO_ARGUMENTS] = {"arguments",
                            "call INTEGER REFERENCES calls, position INTEGER, name TEXT, value",
                            "call, position"},
    [VRS_INTO_ACTIVITY] = {"activity", ID PROCESS
                           "runtime TEXT, device INTEGER, stream INTEGER, kind TEXT, name TEXT,\n  "
                           "start_ns INTEGER, end_ns INTEGER, bytes INTEGER, direction TEXT,\n  "
                           "source INTEGER, destination INTEGER, correlation INTEGER,\n  " STACK
                           ",\n  "
                           "source_block INTEGER REFERENCES blocks,\n  "
                           "destination_block INTEGER REFERENCES blocks, host_memory TEXT"},
    [VRS_INTO_RANGES] = {"ranges", ID PROCESS "thread INTEGER, name TEXT,\n  "
                                              "start_ns INTEGER, start_step INTEGER,\n  "
                                              "end_ns INTEGER, end_step INTEGER"},
};

static void free_text_at(char **text)
{
    sqlite3_free(*text);
}

static sqlite3_stmt *create_table(struct vrs_sql_writer *database, const struct table *table)
{
    VRS_SCOPED(free_text_at)
    char *create = table->key
                       ? sqlite3_mprintf("CREATE TABLE %s (\n  %s,\n  PRIMARY KEY (%s)\n) "
                                         "WITHOUT ROWID",
                                         table->name, table->columns, table->key)
                       : sqlite3_mprintf("CREATE TABLE %s (\n  %s\n)", table->name, table->columns);
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendf(text, "INSERT INTO %s VALUES (?", table->name);
    for (const char *comma = table->columns; (comma = strchr(comma + 1, ','));)
        sqlite3_str_appendall(text, ", ?");
    sqlite3_str_appendall(text, ")");
    VRS_SCOPED(free_text_at) char *insert = sqlite3_str_finish(text);
    if (!create || !insert)
        database->status = vrs_out_of_memory();
    vrs_sql_writer_run(database, create);
    return vrs_sql_writer_prepare(database, insert);
}

void vrs_tables_create(struct vrs_tables *tables, const struct vrs_output *output)
{
    struct vrs_sql_writer *database = &tables->database;
    vrs_sql_writer_open(database, output);
    vrs_sql_writer_run(database, "PRAGMA application_id = 0x56525331;" /* "VRS1" */
                                 "PRAGMA user_version = 1; BEGIN");
    for (size_t i = 0; i < VRS_COUNT(definitions); i++)
        tables->statements[i] = create_table(database, &definitions[i]);
    tables->statements[VRS_END_BLOCK] = vrs_sql_writer_prepare(
        database, "UPDATE blocks SET end_ns = ?2, end_step = ?3, fate = ?4 WHERE id = ?1");
    tables->statements[VRS_FREE_BLOCK] =
        vrs_sql_writer_prepare(database, "UPDATE blocks SET fate = 'freed' WHERE id = ?");
    tables->statements[VRS_TIE_COPY] = vrs_sql_writer_prepare(
        database,
        "UPDATE activity SET source_block = ?2, destination_block = ?3, host_memory = ?4, "
        "direction = ?5 WHERE id = ?1");
    tables->statements[VRS_END_RANGE] = vrs_sql_writer_prepare(
        database, "UPDATE ranges SET end_ns = ?2, end_step = ?3 WHERE id = ?1");
}

void vrs_tables_commit(struct vrs_tables *tables)
{
    vrs_sql_writer_run(&tables->database, "COMMIT");
}
