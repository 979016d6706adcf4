#include "input/database_query.h"

#include "base/error.h"
#include "base/units.h"

enum {
    ROW_COST_BYTES = 64
};

bool vrs_database_check(struct vrs_database *database, vrs_status status)
{
    database->status = database->status ?: status;
    return database->status == VRS_OK;
}

bool vrs_database_check_memory(struct vrs_database *database, bool succeeded)
{
    return !database->status &&
           vrs_database_check(database, succeeded ? VRS_OK : vrs_out_of_memory());
}

bool vrs_database_spend(struct vrs_database *database, uint64_t bytes)
{
    if (!database->status && bytes > database->budget_bytes)
        database->status = vrs_fail(VRS_ERROR_FORMAT,
                                    "%s stands for over %d times its own size in rows and names, "
                                    "which no profiler's database does. " VRS_COPY_AGAIN,
                                    database->path, VRS_DATABASE_MAX_EXPANSION);
    database->budget_bytes = vrs_excess(database->budget_bytes, bytes);
    return !database->status;
}

/* SQLite also says "out of memory" of a damaged row that claims gigabytes. */
static bool has_room_for_any_value(void)
{
    void *room = sqlite3_malloc(VRS_DATABASE_MAX_VALUE_BYTES);
    bool has_room = room;
    sqlite3_free(room);
    return has_room;
}

static vrs_status explain(const struct vrs_database *database, int result, const char *table)
{
    const char *path = database->path;
    if (result == SQLITE_NOMEM && !has_room_for_any_value())
        return vrs_out_of_memory();
    if (result == SQLITE_TOOBIG)
        return vrs_fail(
            VRS_ERROR_FORMAT,
            "%s has a value of over %s in %s, which no profiler writes. " VRS_COPY_AGAIN, path,
            BYTES(VRS_DATABASE_MAX_VALUE_BYTES), table);
    if (sqlite3_extended_errcode(database->handle) == SQLITE_READONLY_ROLLBACK)
        return vrs_fail(VRS_ERROR_BUSY,
                        "%s is in the middle of a write: a -journal file lies beside it. Wait for "
                        "the writer. If that has died, copy both files and run `sqlite3 COPY "
                        ".tables`, which undoes the write",
                        path);
    if (result == SQLITE_CANTOPEN || result == SQLITE_IOERR)
        return vrs_fail(VRS_ERROR_IO, "%s, or its -wal file, cannot be read: %s", path,
                        strerror(sqlite3_system_errno(database->handle) ?: EIO));
    return vrs_fail(VRS_ERROR_FORMAT,
                    "%s is a damaged SQLite database (in %s: %s). " VRS_COPY_AGAIN, path, table,
                    result == SQLITE_NOMEM ? "a row of impossible size"
                                           : sqlite3_errmsg(database->handle));
}

bool vrs_query_check(struct vrs_database *database, int result, const char *table)
{
    if (!database->status && result != SQLITE_OK && result != SQLITE_ROW && result != SQLITE_DONE)
        database->status = explain(database, result, table);
    return !database->status;
}

sqlite3_stmt *vrs_query_prepare(struct vrs_database *database, const char *sql, const char *table)
{
    sqlite3_stmt *query = NULL;
    if (vrs_database_check_memory(database, sql))
        vrs_query_check(database, sqlite3_prepare_v2(database->handle, sql, -1, &query, NULL),
                        table);
    return query;
}

bool vrs_query_step(struct vrs_database *database, sqlite3_stmt *query, const char *table)
{
    int result = query && !database->status ? sqlite3_step(query) : SQLITE_DONE;
    return vrs_query_check(database, result, table) && result == SQLITE_ROW &&
           vrs_database_spend(database, ROW_COST_BYTES);
}

const char *vrs_query_text(struct vrs_database *database, sqlite3_stmt *query, int column)
{
    const char *text = (const char *)sqlite3_column_text(query, column);
    vrs_database_check_memory(database, text || sqlite3_errcode(database->handle) != SQLITE_NOMEM);
    vrs_database_spend(database, (uint64_t)sqlite3_column_bytes(query, column));
    return text;
}

const char *vrs_database_keep(struct vrs_database *database, const char *text)
{
    const char *copy = vrs_arena_string(&database->arena, text);
    vrs_database_check_memory(database, copy || !text);
    return copy;
}

const char *vrs_database_json(struct vrs_database *database, const char *json, const char *path)
{
    const char *place = "a JSON value";
    if (!json || !vrs_database_spend(database, strlen(json)))
        return NULL;
    sqlite3_stmt *query = database->json_query =
        database->json_query
            ?: vrs_query_prepare(database, "SELECT json_extract(?1, ?2) WHERE json_valid(?1)",
                                 place);
    if (!query)
        return NULL;
    sqlite3_reset(query);
    return vrs_query_check(database, sqlite3_bind_text(query, 1, json, -1, SQLITE_STATIC), place) &&
                   vrs_query_check(database, sqlite3_bind_text(query, 2, path, -1, SQLITE_STATIC),
                                   place) &&
                   vrs_query_step(database, query, place)
               ? vrs_database_keep(database, vrs_query_text(database, query, 0))
               : NULL;
}
