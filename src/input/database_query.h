/* Queries on a vrs_database, with its errors and its budget. For src/input alone. */
#pragma once

#include "input/database.h"

#include <sqlite3.h>

#define VRS_COPY_AGAIN "Copy or export it again"

enum vrs_table_kind {
    VRS_TABLE_ABSENT,
    VRS_TABLE_STORED,
    VRS_TABLE_CODE, /* a view or a virtual table */
};

static inline void vrs_query_finalize_at(sqlite3_stmt **query)
{
    sqlite3_finalize(*query);
}

static inline void vrs_sqlite_free_at(char **text)
{
    sqlite3_free(*text);
}

enum vrs_table_kind vrs_table_kind_of(const struct vrs_database *database, const char *table);

/* Takes what SQLite returned, and the place that an error names. True while there is no error. */
bool vrs_query_check(struct vrs_database *database, int result, const char *table);

/* NULL after an error. A NULL `sql` stands for a lack of memory. */
sqlite3_stmt *vrs_query_prepare(struct vrs_database *database, const char *sql, const char *table);

/* True if there is a row. Takes NULL. */
bool vrs_query_step(struct vrs_database *database, sqlite3_stmt *query, const char *table);

const char *vrs_query_text(struct vrs_database *database, sqlite3_stmt *query, int column);
