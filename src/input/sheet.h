/*
 * A table in a CSV file, as people save it: found by the names in its header, whatever the
 * separator, the order of the columns or the title above. A header further down begins a new table.
 *
 * The first error is kept, and ends the rows:
 *
 *     while (vrs_sheet_next(&sheet)) {
 *         uint64_t bytes = vrs_sheet_number(&sheet, SIZE);
 *         if (vrs_sheet_is_sound(&sheet))
 *             use(bytes);
 *     }
 *     return sheet.status;
 */
#pragma once

#include "input/csv.h"

enum {
    VRS_SHEET_MAX_COLUMNS = 64,
    VRS_SHEET_MAX_TITLE_LINES = 200,
};

struct vrs_sheet;

struct vrs_sheet_format {
    /* Each column's names, joined by '|'. Only letters and digits count, in either case. */
    const char *const *columns;
    size_t column_count;
    /* Whether a line that names these columns, one bit each, is a header. */
    bool (*is_header)(uint64_t columns);
    /* NULL if a header is required. Else whether this, with the columns in order, is a row. */
    bool (*is_row)(const struct vrs_sheet *sheet);
    /* For a table that is written again: fills `kept`, and lets a row begin with '#'. */
    bool keeps_text;
};

struct vrs_sheet {
    vrs_status status;
    uint64_t columns; /* those that the table has, one bit each; 0 if no table was found */
    bool has_header;
    uint64_t line;     /* where the row begins */
    uint64_t cut_line; /* of a last row that was left out because it is cut short; else 0 */
    uint64_t stray_lines, first_stray_line; /* text among the rows, which was passed over */
    struct vrs_csv_record header, row;
    struct vrs_csv_record kept; /* the latest header or row, with the spaces inside its quotes */

    const struct vrs_sheet_format *format;
    struct vrs_lines lines;
    char separator;
    bool holds_first_row;
    size_t width, places[VRS_SHEET_MAX_COLUMNS];
};

/* Reads as far as the header. It sets `status` or `columns`, or neither if there is no table. */
void vrs_sheet_init(struct vrs_sheet *sheet, struct vrs_infile *file,
                    const struct vrs_sheet_format *format);
void vrs_sheet_deinit(struct vrs_sheet *sheet);

/* The `columns` of the table that the file's window holds, without reading the file. */
uint64_t vrs_sheet_preview(const struct vrs_infile *file, const struct vrs_sheet_format *format);

/* False after the last row, or an error. */
bool vrs_sheet_next(struct vrs_sheet *sheet);

/* Whether the cells that were read from this row can be used. */
static inline bool vrs_sheet_is_sound(const struct vrs_sheet *sheet)
{
    return !sheet->status && !sheet->cut_line;
}

static inline bool vrs_sheet_has(const struct vrs_sheet *sheet, size_t column)
{
    return sheet->columns >> column & 1;
}

/* "" if the table has no such column. */
const char *vrs_sheet_text(const struct vrs_sheet *sheet, size_t column);

/* A whole number, 0 or more. */
uint64_t vrs_sheet_number(struct vrs_sheet *sheet, size_t column);

/* Likewise, but a cell that is empty or absent gives `otherwise`. */
uint64_t vrs_sheet_number_or(struct vrs_sheet *sheet, size_t column, uint64_t otherwise);

/* Counts the row among `stray_lines`. */
void vrs_sheet_note_stray(struct vrs_sheet *sheet);

/* Fails with 'PATH: line 3, column Size: "CELL" PROBLEM'. */
void vrs_sheet_refuse(struct vrs_sheet *sheet, size_t column, const char *problem);

/* For a cell that looks too short. If the file ends in it, leaves the row out and returns true. */
bool vrs_sheet_blame_cut(struct vrs_sheet *sheet, size_t column);
