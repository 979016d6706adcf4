#include "input/lines.h"

#include "base/error.h"
#include "base/units.h"

#include <inttypes.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

void vrs_lines_deinit(struct vrs_lines *lines)
{
    vrs_array_deinit(&lines->text);
}

/* Reads on until the window holds a line and its end, and gives the line's length. */
static vrs_status measure(struct vrs_lines *lines, size_t *out)
{
    struct vrs_infile *file = lines->file;
    for (size_t length = 0;;) {
        size_t left = vrs_infile_left(file);
        while ((length += strcspn(file->at + length, "\r\n")) < left && !file->at[length])
            length++;
        if (length > VRS_MAX_LINE_BYTES)
            return vrs_fail(VRS_ERROR_FORMAT,
                            "%s: line %" PRIu64 " is longer than the limit of %s. Is it text?",
                            file->path, lines->number + 1, BYTES(VRS_MAX_LINE_BYTES));
        *out = length;
        if (file->has_ended || length + strlen("\r\n") < left)
            return VRS_OK;
        vrs_status status = vrs_infile_fill(file, left + (64 << 10));
        if (status)
            return status;
    }
}

vrs_status vrs_lines_next(struct vrs_lines *lines, char **out)
{
    struct vrs_infile *file = lines->file;
    size_t length;
    *out = NULL;
    vrs_status status = measure(lines, &length);
    if (status || file->at == file->end)
        return status;

    const char *start = file->at, *end = start + length;
    lines->number++;
    lines->is_open = end == file->end;
    file->at = end + (lines->is_open ? 0 : vrs_starts_with(end, "\r\n") ? 2 : 1);
    /* Joining files leaves marks inside, and a machine's crash leaves zeros at the end. */
    if (vrs_starts_with(start, BYTE_ORDER_MARK))
        start += strlen(BYTE_ORDER_MARK);
    while (lines->is_open && end > start && !end[-1])
        end--;

    length = (size_t)(end - start);
    if (!vrs_array_extend(&lines->text, length + 1))
        return vrs_out_of_memory();
    char *text = memcpy(lines->text.items, start, length);
    text[length] = '\0';
    for (char *zero = text; (zero += strlen(zero)) < text + length;)
        *zero = '?';
    *out = text;
    return VRS_OK;
}

bool vrs_lines_are_over(const struct vrs_lines *lines)
{
    const struct vrs_infile *file = lines->file;
    return file->has_ended && file->at + strspn(file->at, " \t\r\n") == file->end;
}
