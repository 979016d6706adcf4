/* A new SQLite database in an output's draft, and a short way to fill it. */
#pragma once

#include "output/output.h"

#include <sqlite3.h>

/* A zeroed one is closed. After a failure it does nothing more, and keeps the status. */
struct vrs_sql_writer {
    sqlite3_vfs vfs;
    sqlite3 *handle;
    const struct vrs_output *output;
    int error_number; /* of the last write that failed */
    struct vrs_bytes text;
    vrs_status status;
};

void vrs_sql_writer_open(struct vrs_sql_writer *database, const struct vrs_output *output);

/* Finalises every statement too. */
void vrs_sql_writer_close(struct vrs_sql_writer *database);

void vrs_sql_writer_run(struct vrs_sql_writer *database, const char *sql);
sqlite3_stmt *vrs_sql_writer_prepare(struct vrs_sql_writer *database, const char *sql);

/* A zeroed one is NULL. */
struct vrs_cell {
    const char *text;
    uint64_t number;
    bool is_number;
};

/* A number above INT64_MAX, such as an address, is stored as the negative one with its bits. */
static inline struct vrs_cell vrs_cell_if(bool is_known, uint64_t number)
{
    return (struct vrs_cell){NULL, number, is_known};
}

void vrs_sql_writer_step(struct vrs_sql_writer *database, sqlite3_stmt *statement,
                         const struct vrs_cell *cells, size_t count);
