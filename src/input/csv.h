/* The cells of one CSV record, without their quotes and the spaces around them. */
#pragma once

#include "input/lines.h"

enum {
    VRS_CSV_MAX_CELLS = 1 << 16
};

/* A zeroed one is empty. */
struct vrs_csv_record {
    VRS_ARRAY(char) text;
    VRS_ARRAY(size_t) starts; /* of the cells, in `text` */
    bool is_in_quotes;        /* its last cell goes on in the next line */
    bool keeps_spaces;        /* those inside quotes */
};

void vrs_csv_deinit(struct vrs_csv_record *record);

/* Splits the latest line. It begins a new record, unless `is_in_quotes` is set. */
vrs_status vrs_csv_split(struct vrs_csv_record *record, const struct vrs_lines *lines,
                         const char *line, char separator);

/* "" for a cell that the record does not have. */
static inline const char *vrs_csv_cell(const struct vrs_csv_record *record, size_t index)
{
    return index < record->starts.count ? record->text.items + record->starts.items[index] : "";
}
