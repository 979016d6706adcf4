/* A CSV file of buffers, kept so that it can be written again with their offsets. */
#pragma once

#include "output/output.h"

#include <vramscope/pack.h>

enum {
    VRS_PACK_MAX_TABLE_BYTES = 512 << 20
};

/* A zeroed one is empty. */
struct vrs_pack_table {
    vrs_packer *packer;                     /* has a buffer for each row */
    struct vrs_bytes text;                  /* the output, with a zero byte for each offset */
    uint64_t stray_lines, first_stray_line; /* text among the rows, which was passed over */
};

/* Call vrs_pack_table_deinit whatever this returns. */
vrs_status vrs_pack_table_init(struct vrs_pack_table *table, const char *path);
void vrs_pack_table_deinit(struct vrs_pack_table *table);

/* Writes and commits. */
vrs_status vrs_pack_table_write(const struct vrs_pack_table *table, const vrs_packing *packing,
                                struct vrs_output *output);
