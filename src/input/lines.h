/* The lines of a text file, which LF, CRLF or CR may end. */
#pragma once

#include "base/array.h"
#include "input/infile.h"

enum {
    VRS_MAX_LINE_BYTES = 16 << 20
};

/* Set `file` in a zeroed one. */
struct vrs_lines {
    struct vrs_infile *file;
    uint64_t number; /* of the latest line, from 1 */
    bool is_open;    /* the file ends in that line, which may therefore be cut short */
    VRS_ARRAY(char) text;
};

void vrs_lines_deinit(struct vrs_lines *lines);

/* Gives NULL after the last. The caller may change a line, which lasts until the next. */
vrs_status vrs_lines_next(struct vrs_lines *lines, char **out);

/* Whether only blank lines are left. */
bool vrs_lines_are_over(const struct vrs_lines *lines);

/* The window as a file of its own: reading its lines leaves `file` as it is. Never deinit it. */
static inline struct vrs_infile vrs_lines_preview(const struct vrs_infile *file)
{
    struct vrs_infile preview = *file;
    preview.has_ended = true;
    return preview;
}
