#include "input/sheet.h"

#include "base/error.h"
#include "input/number.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

void vrs_sheet_deinit(struct vrs_sheet *sheet)
{
    vrs_csv_deinit(&sheet->header);
    vrs_csv_deinit(&sheet->row);
    vrs_csv_deinit(&sheet->kept);
    vrs_lines_deinit(&sheet->lines);
}

static const char *skip_punctuation(const char *text, char stop)
{
    while (*text && *text != stop && !isalnum((unsigned char)*text))
        text++;
    return text;
}

static bool is_named(const char *cell, const char *names)
{
    cell = skip_punctuation(cell, '\0');
    for (const char *name = names; name; name = strchr(name, '|')) {
        const char *at = cell;
        name += *name == '|';
        while (*at && tolower((unsigned char)*at) == tolower((unsigned char)*name)) {
            at = skip_punctuation(at + 1, '\0');
            name = skip_punctuation(name + 1, '|');
        }
        if (!*at && (!*name || *name == '|'))
            return true;
    }
    return false;
}

/* Up to the last cell that is not empty. */
static size_t width_of(const struct vrs_csv_record *record)
{
    size_t width = record->starts.count;
    while (width && !*vrs_csv_cell(record, width - 1))
        width--;
    return width;
}

/* Either of the two could be the one that is meant. */
static void refuse_twins(struct vrs_sheet *sheet)
{
    const struct vrs_csv_record *header = &sheet->header;
    for (size_t column = 0; column < sheet->format->column_count; column++) {
        const char *name = vrs_csv_cell(header, sheet->places[column]);
        for (size_t place = sheet->places[column] + 1;
             vrs_sheet_has(sheet, column) && place < sheet->width; place++)
            if (strcasecmp(vrs_csv_cell(header, place), name) == 0)
                sheet->status = vrs_fail(VRS_ERROR_FORMAT,
                                         "%s: line %" PRIu64
                                         " names the column %.60s twice. Remove or rename one",
                                         sheet->lines.file->path, sheet->line, name);
    }
}

static bool adopt_header(struct vrs_sheet *sheet)
{
    size_t places[VRS_SHEET_MAX_COLUMNS] = {0}, width = width_of(&sheet->row);
    uint64_t columns = 0;
    for (size_t place = width; place--;) {
        const char *cell = vrs_csv_cell(&sheet->row, place);
        for (size_t column = 0; *cell && column < sheet->format->column_count; column++)
            if (is_named(cell, sheet->format->columns[column])) {
                columns |= UINT64_C(1) << column;
                places[column] = place;
            }
    }
    if (!columns || !sheet->format->is_header(columns))
        return false;
    struct vrs_csv_record spare = sheet->header;
    sheet->header = sheet->row;
    sheet->row = spare;
    sheet->row.is_in_quotes = false;
    if (!sheet->columns)
        sheet->stray_lines = 0;
    memcpy(sheet->places, places, sizeof places);
    sheet->columns = columns;
    sheet->width = width;
    refuse_twins(sheet);
    return sheet->has_header = true;
}

static bool adopt_first_row(struct vrs_sheet *sheet)
{
    if (!sheet->format->is_row)
        return false;
    sheet->width = sheet->format->column_count;
    sheet->columns = UINT64_MAX >> (64 - sheet->width);
    for (size_t column = 0; column < sheet->width; column++)
        sheet->places[column] = column;
    if (!(sheet->holds_first_row = sheet->format->is_row(sheet)))
        sheet->columns = 0;
    return sheet->holds_first_row;
}

/* NULL at the end of the file, and after an error. */
static const char *next_line(struct vrs_sheet *sheet)
{
    char *line = NULL;
    sheet->status = sheet->status ?: vrs_lines_next(&sheet->lines, &line);
    return line;
}

static bool split(struct vrs_sheet *sheet, const char *line)
{
    sheet->kept.is_in_quotes = sheet->row.is_in_quotes;
    sheet->status = vrs_csv_split(&sheet->row, &sheet->lines, line, sheet->separator);
    if (sheet->format->keeps_text && !sheet->status)
        sheet->status = vrs_csv_split(&sheet->kept, &sheet->lines, line, sheet->separator);
    return !sheet->status;
}

void vrs_sheet_note_stray(struct vrs_sheet *sheet)
{
    if (!sheet->stray_lines++)
        sheet->first_stray_line = sheet->line;
}

void vrs_sheet_init(struct vrs_sheet *sheet, struct vrs_infile *file,
                    const struct vrs_sheet_format *format)
{
    *sheet = (struct vrs_sheet){.format = format, .lines.file = file, .kept.keeps_spaces = true};
    char separators[6] = ",;\t|"; /* and room for that of a "sep=" line */
    for (const char *line;
         sheet->lines.number <= VRS_SHEET_MAX_TITLE_LINES && (line = next_line(sheet));) {
        sheet->line = sheet->lines.number;
        if (strncasecmp(line, "sep=", 4) == 0 && line[4] && line[4] != '"')
            separators[4] = line[4];
        for (const char *separator = separators; *separator; separator++) {
            sheet->separator = *separator;
            sheet->row.is_in_quotes = false;
            if (!strchr(line, *separator))
                continue;
            if (!split(sheet, line) || adopt_header(sheet) || adopt_first_row(sheet))
                return;
        }
        if (isdigit((unsigned char)*line)) /* with no header, it may be a ruined first row */
            vrs_sheet_note_stray(sheet);
    }
}

uint64_t vrs_sheet_preview(const struct vrs_infile *file, const struct vrs_sheet_format *format)
{
    struct vrs_infile preview = vrs_lines_preview(file);
    VRS_SCOPED(vrs_sheet_deinit) struct vrs_sheet sheet;
    vrs_sheet_init(&sheet, &preview, format);
    return sheet.columns;
}

static bool read_record(struct vrs_sheet *sheet)
{
    /* A rule, such as Markdown's under a header, is as good as blank. */
    const char *line, blanks[] = {' ', '-', ':', '=', '+', sheet->separator, '\0'};
    do
        line = next_line(sheet);
    while (line && !line[strspn(line, blanks)]);
    sheet->line = sheet->lines.number;
    sheet->row.is_in_quotes = false;
    if (!line || !split(sheet, line))
        return false;
    while (sheet->row.is_in_quotes && (line = next_line(sheet)))
        split(sheet, line);
    return !sheet->status;
}

static size_t count_filled(const struct vrs_csv_record *record, bool *has_number)
{
    size_t count = 0;
    for (size_t i = 0; i < record->starts.count; i++) {
        char first = *vrs_csv_cell(record, i);
        count += first != '\0';
        *has_number |= first >= '0' && first <= '9';
    }
    return count;
}

static bool is_cut_short(const struct vrs_sheet *sheet)
{
    const struct vrs_lines *lines = &sheet->lines;
    if (lines->is_open && lines->file->is_cut_short)
        return true;
    return (sheet->row.is_in_quotes || sheet->row.starts.count < sheet->width) &&
           lines->number == sheet->line && vrs_lines_are_over(lines);
}

static void check_shape(struct vrs_sheet *sheet)
{
    const char *path = sheet->lines.file->path;
    size_t width = width_of(&sheet->row);
    if (is_cut_short(sheet))
        sheet->cut_line = sheet->line;
    else if (sheet->row.is_in_quotes)
        sheet->status = vrs_fail(
            VRS_ERROR_FORMAT, "%s: line %" PRIu64 " opens a quote that is never closed. Close it",
            path, sheet->line);
    else if (width > sheet->width && width > sheet->header.starts.count)
        sheet->status =
            vrs_fail(VRS_ERROR_FORMAT,
                     "%s: line %" PRIu64 " has %zu cells, but the table has %zu columns. "
                     "Put quotes around a cell that holds a '%c'",
                     path, sheet->line, width, sheet->width, sheet->separator);
}

bool vrs_sheet_next(struct vrs_sheet *sheet)
{
    while (sheet->columns && vrs_sheet_is_sound(sheet) &&
           (sheet->holds_first_row || read_record(sheet))) {
        sheet->holds_first_row = false;
        bool has_number = false;
        size_t filled = count_filled(&sheet->row, &has_number);
        if (!filled || (!has_number && filled > 1 && adopt_header(sheet)))
            continue;
        const char *first = vrs_csv_cell(&sheet->row, 0);
        bool is_comment = (*first == '#' || vrs_starts_with(first, "```")) && filled < sheet->width;
        is_comment &= !(sheet->format->keeps_text && has_number && filled > 2);
        bool is_stray = filled == 1 && !sheet->row.is_in_quotes && !sheet->lines.is_open;
        if (!is_comment && !is_stray) {
            check_shape(sheet);
            return vrs_sheet_is_sound(sheet);
        }
        if (!is_comment)
            vrs_sheet_note_stray(sheet);
    }
    if (sheet->lines.file->is_cut_short && !sheet->cut_line)
        sheet->cut_line = sheet->lines.number + 1;
    return false;
}

const char *vrs_sheet_text(const struct vrs_sheet *sheet, size_t column)
{
    return vrs_sheet_has(sheet, column) ? vrs_csv_cell(&sheet->row, sheet->places[column]) : "";
}

void vrs_sheet_refuse(struct vrs_sheet *sheet, size_t column, const char *problem)
{
    if (!vrs_sheet_is_sound(sheet))
        return;
    const char *path = sheet->lines.file->path, *cell = vrs_sheet_text(sheet, column);
    const char *name = sheet->has_header && vrs_sheet_has(sheet, column)
                           ? vrs_csv_cell(&sheet->header, sheet->places[column])
                           : sheet->format->columns[column];
    int length = (int)vrs_min(strcspn(name, "|"), 60);
    if (!vrs_sheet_has(sheet, column))
        vrs_set_error(VRS_ERROR_FORMAT,
                      "%s: line %" PRIu64 " needs the column %.*s, which the "
                      "header does not name. Use the file as it was first written",
                      path, sheet->line, length, name);
    else if (!*cell)
        vrs_set_error(VRS_ERROR_FORMAT,
                      "%s: line %" PRIu64 ", column %.*s is empty. Fill it in, "
                      "or remove the line",
                      path, sheet->line, length, name);
    else
        vrs_set_error(VRS_ERROR_FORMAT, "%s: line %" PRIu64 ", column %.*s: \"%.60s\" %s", path,
                      sheet->line, length, name, cell, problem);
    sheet->status = VRS_ERROR_FORMAT;
}

bool vrs_sheet_blame_cut(struct vrs_sheet *sheet, size_t column)
{
    bool is_last = sheet->lines.is_open && vrs_sheet_has(sheet, column) &&
                   sheet->places[column] + 1 == sheet->row.starts.count;
    if (is_last)
        sheet->cut_line = sheet->line;
    return is_last;
}

uint64_t vrs_sheet_number(struct vrs_sheet *sheet, size_t column)
{
    static const char *const problems[] = {
        [VRS_NUMBER_MALFORMED] =
            "is not a whole number of 0 or more. Correct it, or remove the line",
        [VRS_NUMBER_TOO_LARGE] = "does not fit in 64 bits. Correct it, or remove the line",
        [VRS_NUMBER_ROUNDED] = "has lost its last digits, as happens when a spreadsheet saves a "
                               "long number. Use the file as it was first written",
        [VRS_NUMBER_AMBIGUOUS] = "may have a decimal mark or a thousands separator. Save the "
                                 "numbers as plain digits",
    };
    uint64_t value = 0;
    enum vrs_number_fault fault =
        vrs_parse_whole(vrs_sheet_text(sheet, column), sheet->separator == ',' ? '.' : 0, &value);
    const char *cell = vrs_sheet_text(sheet, column);
    bool is_stump = !*cell || strcmp(cell, "0x") == 0;
    if (fault && !(is_stump && vrs_sheet_blame_cut(sheet, column)))
        vrs_sheet_refuse(sheet, column, problems[fault]);
    return fault ? 0 : value;
}

uint64_t vrs_sheet_number_or(struct vrs_sheet *sheet, size_t column, uint64_t otherwise)
{
    return *vrs_sheet_text(sheet, column) ? vrs_sheet_number(sheet, column) : otherwise;
}
