/* The tables of the SQLite export, which docs/exporting.md describes. Later versions only add to
 * them, unless they raise user_version. */
#pragma once

#include "export/database.h"

/* Each of the first adds a row to its table. */
enum vrs_statement {
    VRS_INTO_PROCESSES,
    VRS_INTO_WARNINGS,
    VRS_INTO_MEMORIES,
    VRS_INTO_HEAPS,
    VRS_INTO_BLOCKS,
    VRS_INTO_LEVELS,
    VRS_INTO_STACKS,
    VRS_INTO_FRAMES,
    VRS_INTO_FAILURES,
    VRS_INTO_CALLS,
    VRS_INTO_ARGUMENTS,
    VRS_INTO_ACTIVITY,
    VRS_INTO_RANGES,
    VRS_END_BLOCK,  /* id, end_ns, end_step, fate */
    VRS_FREE_BLOCK, /* id */
    VRS_TIE_COPY,
    VRS_END_RANGE, /* id, end_ns, end_step */
    VRS_STATEMENT_COUNT,
};

struct vrs_tables {
    struct vrs_sql_writer database;
    sqlite3_stmt *statements[VRS_STATEMENT_COUNT];
};

void vrs_tables_create(struct vrs_tables *tables, const struct vrs_output *output);
void vrs_tables_commit(struct vrs_tables *tables);
