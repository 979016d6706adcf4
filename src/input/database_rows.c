/* The rows of a table, as numbers and texts. */
#include "base/error.h"
#include "base/units.h"
#include "input/database_query.h"

static bool parse_number(const char *text, int64_t *out)
{
    char *end;
    errno = 0;
    *out = *text == '-' ? strtoll(text, &end, 10)
                        : (int64_t)strtoull(text, &end, vrs_starts_with(text, "0x") ? 16 : 10);
    return end != text && !*end && !errno;
}

static bool number_at(struct vrs_database *database, sqlite3_stmt *query, int column, int64_t *out)
{
    sqlite3_value *value = sqlite3_column_value(query, column);
    switch (sqlite3_value_type(value)) {
    case SQLITE_INTEGER:
        *out = sqlite3_value_int64(value);
        return true;
    case SQLITE_FLOAT: /* a larger one has lost digits */
        *out = sqlite3_value_int64(value);
        return *out > -(INT64_C(1) << 53) && *out < INT64_C(1) << 53 &&
               (double)*out == sqlite3_value_double(value);
    case SQLITE_NULL:
        return false;
    default:
        return parse_number(vrs_query_text(database, query, column) ?: "", out);
    }
}

/* A bit for each column that the table stores. Generated columns are not listed, so never run. */
static unsigned stored_columns(const struct vrs_rows *rows)
{
    struct vrs_database *database = rows->database;
    VRS_SCOPED(vrs_sqlite_free_at)
    char *sql = sqlite3_mprintf("PRAGMA table_info(%Q)", rows->table);
    VRS_SCOPED(vrs_query_finalize_at)
    sqlite3_stmt *query = vrs_query_prepare(database, sql, rows->table);
    unsigned stored = 0;
    while (vrs_query_step(database, query, rows->table)) {
        const char *name = vrs_query_text(database, query, 1);
        for (unsigned i = 0; rows->columns[i].name; i++)
            stored |= (unsigned)(sqlite3_stricmp(name, rows->columns[i].name) == 0) << i;
    }
    return stored;
}

struct vrs_rows vrs_rows_begin(struct vrs_database *database, const char *table,
                               const struct vrs_column *columns)
{
    struct vrs_rows rows = {database, table, columns};
    enum vrs_table_kind kind =
        database->status ? VRS_TABLE_ABSENT : vrs_table_kind_of(database, table);
    if (kind == VRS_TABLE_CODE)
        database->status = vrs_fail(VRS_ERROR_FORMAT,
                                    "%s has a view where the profiler writes the table %s, and "
                                    "vramscope runs no code from a file. Give the original export",
                                    database->path, table);
    if (kind != VRS_TABLE_STORED)
        return rows;

    unsigned stored = stored_columns(&rows);
    sqlite3_str *text = sqlite3_str_new(NULL);
    for (unsigned i = 0; columns[i].name; i++) {
        sqlite3_str_appendall(text, i ? ", " : "SELECT ");
        sqlite3_str_appendf(text, stored >> i & 1 ? "\"%w\"" : "NULL", columns[i].name);
    }
    sqlite3_str_appendf(text, " FROM \"%w\" NOT INDEXED", table);
    VRS_SCOPED(vrs_sqlite_free_at) char *sql = sqlite3_str_finish(text);
    rows.query = vrs_query_prepare(database, sql, table);
    return rows;
}

/* Gives the name of a needed column that has no value, if there is one. */
static const char *take_row(const struct vrs_rows *rows)
{
    for (int i = 0; rows->columns[i].name; i++) {
        const struct vrs_column *column = &rows->columns[i];
        if (column->text)
            *column->text = vrs_query_text(rows->database, rows->query, i);
        else if (number_at(rows->database, rows->query, i, column->number))
            continue;
        else if (column->is_needed)
            return column->name;
        else
            *column->number = column->fallback;
    }
    return NULL;
}

bool vrs_rows_next(struct vrs_rows *rows)
{
    while (vrs_query_step(rows->database, rows->query, rows->table)) {
        rows->count++;
        const char *lack = take_row(rows);
        if (!lack)
            return !rows->database->status;
        if (!rows->unusable++) {
            rows->first_unusable = rows->count;
            rows->first_lack = lack;
        }
    }
    return false;
}

void vrs_rows_end(struct vrs_rows *rows)
{
    struct vrs_database *database = rows->database;
    sqlite3_finalize(rows->query);
    if (!rows->unusable)
        return;
    const char *gap = vrs_arena_format(
        &database->arena, "%s of %s could not be used: row %s has no whole number in \"%s\".",
        THINGS(rows->unusable, "row"), rows->table, COUNT(rows->first_unusable), rows->first_lack);
    vrs_database_check_memory(database, gap && vrs_array_push(&database->gaps, gap));
}
