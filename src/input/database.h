/*
 * Somebody else's SQLite file, read table by table. Nothing is written to it or beside it, and
 * none of its code is run: no view, trigger, generated column or virtual table.
 *
 * The first error sticks in `status`, and from then on every table is empty. So a reader checks
 * once, with vrs_database_finish.
 */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/map.h"
#include "input/infile.h"

enum {
    VRS_DATABASE_MAX_COLUMNS = 16, /* that one loop reads */
    VRS_DATABASE_MAX_VALUE_BYTES = 64 << 20,
    VRS_DATABASE_MAX_EXPANSION = 64,
};

struct vrs_database {
    const char *path;
    vrs_status status;
    VRS_ARRAY(const char *) tables; /* their names */
    VRS_ARRAY(const char *) gaps;   /* a sentence for each table that had unusable rows */
    struct vrs_arena arena;

    struct sqlite3 *handle;
    struct sqlite3_stmt *json_query;
    struct vrs_map kinds; /* of tables and views, by name */
    const char *real_path;
    bool is_in_wal_mode;
    uint64_t stamp, budget_bytes;
};

/* Whether it begins as an SQLite file does. */
bool vrs_is_database(const struct vrs_infile *file);

/* Call vrs_database_deinit whatever this returns. */
vrs_status vrs_database_init(struct vrs_database *database, struct vrs_infile *file);
void vrs_database_deinit(struct vrs_database *database);

/* The first error, or one if the file changed while it was read. */
vrs_status vrs_database_finish(struct vrs_database *database);

/* Keeps an error, if it is the first. True while there is none. */
bool vrs_database_check(struct vrs_database *database, vrs_status status);

/* Likewise, for something that fails only when out of memory. */
bool vrs_database_check_memory(struct vrs_database *database, bool succeeded);

/* Rows refer to each other, so a small file can stand for a vast one. Whoever follows a reference
 * pays for it, out of a budget in proportion to the file. True while there is no error. */
bool vrs_database_spend(struct vrs_database *database, uint64_t bytes);

/* A copy that lasts as long as the database. NULL stays NULL. */
const char *vrs_database_keep(struct vrs_database *database, const char *text);

/* Whether it has a table or a view of this name, in any letter case. */
bool vrs_database_has(const struct vrs_database *database, const char *table);

/* What `path` (as in "$.a[0].b") names in a JSON text, kept as text; NULL if there is nothing. */
const char *vrs_database_json(struct vrs_database *database, const char *json, const char *path);

/* The error for a database that no importer knows. */
vrs_status vrs_database_refuse(struct vrs_database *database);

/* Where a column's values go. A number may be stored as text, or as a whole floating-point one. */
struct vrs_column {
    const char *name;
    int64_t *number;
    const char **text; /* NULL if missing; valid until the next row */
    int64_t fallback;  /* for a number that is missing, or is something else */
    bool is_needed;    /* a row without it is left out, and noted in `gaps` */
};

#define VRS_NEEDED(name, variable)                     \
    {                                                  \
        name, .number = &(variable), .is_needed = true \
    }
#define VRS_NUMBER(name, variable, otherwise)                \
    {                                                        \
        name, .number = &(variable), .fallback = (otherwise) \
    }
#define VRS_TEXT(name, variable)  \
    {                             \
        name, .text = &(variable) \
    }

struct vrs_rows {
    struct vrs_database *database;
    const char *table;
    const struct vrs_column *columns; /* up to one with no name */
    struct sqlite3_stmt *query;
    uint64_t count, unusable, first_unusable;
    const char *first_lack;
};

struct vrs_rows vrs_rows_begin(struct vrs_database *database, const char *table,
                               const struct vrs_column *columns);
bool vrs_rows_next(struct vrs_rows *rows);
void vrs_rows_end(struct vrs_rows *rows);

/* Visits a table's rows as they are stored, with the columns' variables set. A table that is
 * missing has none. */
#define vrs_each_row(database, table, ...)                                                         \
    for (VRS_SCOPED(vrs_rows_end) struct vrs_rows rows_ =                                          \
             vrs_rows_begin(database, table,                                                       \
                            (const struct vrs_column[VRS_DATABASE_MAX_COLUMNS + 1]){__VA_ARGS__}); \
         vrs_rows_next(&rows_);)
