#include "plan/pack/table.h"

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "input/sheet.h"

#include <inttypes.h>
#include <strings.h>
#include <unistd.h>

enum {
    LOWER,
    UPPER,
    SIZE,
    ALIGNMENT,
    OFFSET,
    COLUMN_COUNT
};

static const char *const columns[COLUMN_COUNT] = {
    "lower", "upper", "size|size_bytes", "alignment|alignment_bytes|align", "offset",
};

/* Two of the three will do, so that the message can name the one that is missing. */
static bool is_header(uint64_t found)
{
    return __builtin_popcountll(found & (1 << LOWER | 1 << UPPER | 1 << SIZE)) >= 2;
}

static const struct vrs_sheet_format format = {columns, COLUMN_COUNT, is_header,
                                               .keeps_text = true};

/* The output's columns: the first header's, and then the offset if that has none. */
struct shape {
    size_t places[COLUMN_COUNT], width, offset_place;
};

static struct shape shape_of(const struct vrs_sheet *sheet)
{
    struct shape shape = {.width = sheet->header.starts.count};
    memcpy(shape.places, sheet->places, sizeof shape.places);
    shape.offset_place = vrs_sheet_has(sheet, OFFSET) ? sheet->places[OFFSET] : shape.width++;
    return shape;
}

static void add_cell(struct vrs_bytes *text, const char *cell)
{
    bool is_quoted = strpbrk(cell, ",\"\r\n") || *cell == ' ' || vrs_ends_with(cell, " ");
    vrs_bytes_add(text, "\"", is_quoted);
    for (; *cell; cell++) {
        vrs_bytes_add(text, "\"", *cell == '"');
        vrs_bytes_add(text, cell, 1);
    }
    vrs_bytes_add(text, "\"", is_quoted);
}

static void add_number(struct vrs_bytes *text, uint64_t number)
{
    char digits[24];
    vrs_bytes_add(text, digits, (size_t)snprintf(digits, sizeof digits, "%" PRIu64, number));
}

/* Beside semicolons 1.024 is a thousand and 24, and beside commas it would not be. So where the
 * separator changes, this gives the column whose number is to be written in digits; else OFFSET. */
static size_t column_to_rewrite(const struct vrs_sheet *sheet, size_t place)
{
    for (size_t column = LOWER; sheet->separator != ',' && column < OFFSET; column++)
        if (*vrs_sheet_text(sheet, column) && sheet->places[column] == place)
            return column;
    return OFFSET;
}

/* `numbers` is NULL for the header. A row gets a zero byte, for its offset is still to come. */
static void add_record(struct vrs_bytes *text, const struct vrs_sheet *sheet,
                       const struct shape *shape, const uint64_t *numbers)
{
    for (size_t place = 0; place < shape->width; place++) {
        size_t column = numbers ? column_to_rewrite(sheet, place) : OFFSET;
        if (place == shape->offset_place && numbers)
            vrs_bytes_add_byte(text, '\0');
        else if (place == shape->offset_place)
            add_cell(text, columns[OFFSET]);
        else if (column != OFFSET)
            add_number(text, numbers[column]);
        else
            add_cell(text, vrs_csv_cell(&sheet->kept, place));
        vrs_bytes_add_byte(text, place + 1 < shape->width ? ',' : '\n');
    }
}

static vrs_status check_header(const struct vrs_sheet *sheet, const char *path)
{
    if (!sheet->columns)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s is not a table of buffers. It needs a header such as "
                        "id,lower,upper,size in its first %d lines",
                        path, VRS_SHEET_MAX_TITLE_LINES);
    for (size_t column = LOWER; column <= SIZE; column++)
        if (!vrs_sheet_has(sheet, column))
            return vrs_fail(VRS_ERROR_FORMAT,
                            "%s: the header in line %" PRIu64 " has no column %.*s. "
                            "It needs lower, upper and size",
                            path, sheet->line, (int)strcspn(columns[column], "|"), columns[column]);
    return VRS_OK;
}

/* Of the rows so far. */
struct sums {
    uint64_t rows, of[SIZE + 1];
};

/* As a spreadsheet adds below a table, with the sum of the sizes, and of the times or none. */
static bool is_total(struct vrs_sheet *sheet, const struct sums *sums)
{
    const char *name = vrs_csv_cell(&sheet->row, 0);
    if (strcasecmp(name, "total") != 0 && strcasecmp(name, "total:") != 0 &&
        strcasecmp(name, "grand total") != 0)
        return false;
    bool has_lifetime = *vrs_sheet_text(sheet, LOWER) && *vrs_sheet_text(sheet, UPPER);
    if (has_lifetime && sums->rows < 2) /* it may be the twin of the one above */
        return false;
    return vrs_sheet_number_or(sheet, LOWER, sums->of[LOWER]) == sums->of[LOWER] &&
           vrs_sheet_number_or(sheet, UPPER, sums->of[UPPER]) == sums->of[UPPER] &&
           vrs_sheet_number(sheet, SIZE) == sums->of[SIZE] && vrs_sheet_is_sound(sheet);
}

static vrs_status add_row(struct vrs_pack_table *table, struct vrs_sheet *sheet,
                          const struct shape *shape, struct sums *sums)
{
    struct shape now = shape_of(sheet);
    if (memcmp(&now, shape, sizeof now) != 0)
        return vrs_fail(VRS_ERROR_FORMAT, "a second table has other columns than the first. "
                                          "Give them one header, or a file each");
    if (is_total(sheet, sums)) {
        vrs_sheet_note_stray(sheet);
        return VRS_OK;
    }
    uint64_t numbers[OFFSET];
    for (size_t column = LOWER; column <= SIZE; column++) {
        numbers[column] = vrs_sheet_number(sheet, column);
        sums->of[column] += numbers[column];
    }
    numbers[ALIGNMENT] = vrs_sheet_number_or(sheet, ALIGNMENT, 0);
    if (!vrs_sheet_is_sound(sheet))
        return VRS_OK;
    sums->rows++;
    add_record(&table->text, sheet, shape, numbers);
    if (table->text.count > VRS_PACK_MAX_TABLE_BYTES)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "the table is over the limit of %s. Remove columns that you do not need",
                        BYTES(VRS_PACK_MAX_TABLE_BYTES));
    return table->text.exhausted ? vrs_out_of_memory()
                                 : vrs_packer_add(table->packer, numbers[LOWER], numbers[UPPER],
                                                  numbers[SIZE], numbers[ALIGNMENT]);
}

vrs_status vrs_pack_table_init(struct vrs_pack_table *table, const char *path)
{
    *table = (struct vrs_pack_table){0};
    VRS_SCOPED(vrs_infile_deinit) struct vrs_infile file;
    vrs_status status = vrs_infile_init(&file, path) ?: vrs_packer_create(&table->packer);
    if (status != VRS_OK)
        return status;
    VRS_SCOPED(vrs_sheet_deinit) struct vrs_sheet sheet;
    vrs_sheet_init(&sheet, &file, &format);
    status = sheet.status ?: check_header(&sheet, path);
    if (status != VRS_OK)
        return status;

    struct shape shape = shape_of(&sheet);
    add_record(&table->text, &sheet, &shape, NULL);
    for (struct sums sums = {0}; vrs_sheet_next(&sheet);) {
        status = add_row(table, &sheet, &shape, &sums);
        if (status != VRS_OK)
            return vrs_fail(status, "%s: line %" PRIu64 ": %s", path, sheet.line, vrs_last_error());
    }
    table->stray_lines = sheet.stray_lines;
    table->first_stray_line = sheet.first_stray_line;
    /* Offsets for some of the buffers would be unsafe to use. */
    if (sheet.status == VRS_OK && sheet.cut_line)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s is cut short in line %" PRIu64 ". Complete the line, or remove it",
                        path, sheet.cut_line);
    return sheet.status ?: table->text.exhausted ? vrs_out_of_memory() : VRS_OK;
}

void vrs_pack_table_deinit(struct vrs_pack_table *table)
{
    vrs_packer_destroy(table->packer);
    vrs_bytes_deinit(&table->text);
}

/* A terminal would obey control characters. */
static void add_for_terminal(struct vrs_bytes *out, const char *text, const char *end)
{
    while (text < end) {
        size_t length = *text == '\n' ? 1 : vrs_printable_length(text);
        if (length)
            vrs_bytes_add(out, text, length);
        else
            vrs_bytes_add_name(out, (char[]){*text, '\0'}, "");
        text += length ?: 1;
    }
}

vrs_status vrs_pack_table_write(const struct vrs_pack_table *table, const vrs_packing *packing,
                                struct vrs_output *output)
{
    const char *text = (const char *)table->text.items, *end = text + table->text.count;
    bool is_terminal = isatty(output->fd);
    for (size_t row = 0;; row++) {
        size_t length = strnlen(text, (size_t)(end - text));
        if (is_terminal)
            add_for_terminal(&output->pending, text, text + length);
        else
            vrs_bytes_add(&output->pending, text, length);
        if (row == packing->buffer_count)
            return vrs_output_commit(output);
        add_number(&output->pending, packing->offsets[row]);
        text += length + 1;
        vrs_status status = vrs_output_drain(output);
        if (status != VRS_OK)
            return status;
    }
}
