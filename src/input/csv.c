#include "input/csv.h"

#include "base/error.h"
#include "base/units.h"

#include <inttypes.h>

#define NO_BREAK_SPACE "\u00a0"

void vrs_csv_deinit(struct vrs_csv_record *record)
{
    vrs_array_deinit(&record->text);
    vrs_array_deinit(&record->starts);
}

static const char *skip_spaces(const char *text, char separator)
{
    for (;;)
        if (*text == ' ' || (*text == '\t' && separator != '\t'))
            text++;
        else if (text[0] == NO_BREAK_SPACE[0] && text[1] == NO_BREAK_SPACE[1])
            text += 2;
        else
            return text;
}

static char *drop_spaces(const char *start, char *end)
{
    for (;;)
        if (end > start && (end[-1] == ' ' || end[-1] == '\t'))
            end--;
        else if (end - start >= 2 && memcmp(end - 2, NO_BREAK_SPACE, 2) == 0)
            end -= 2;
        else
            return end;
}

/* Some writers, rocprofv3 among them, do not double the quotes inside a cell. With `pairs_quotes`,
 * such a quote hides separators until its partner. NULL if the cell does not end in this line. */
static const char *closing_quote(const char *text, char separator, bool pairs_quotes)
{
    bool is_inside_pair = false;
    for (; (text = strchr(text, '"')); text++) {
        const char *next = skip_spaces(text + 1, separator);
        if (is_inside_pair)
            is_inside_pair = false;
        else if (text[1] == '"')
            text++;
        else if (!*next || *next == separator)
            return text;
        else
            is_inside_pair = pairs_quotes;
    }
    return NULL;
}

/* Copies a cell's text from after its opening quote, and gives what follows the cell. */
static const char *copy_quoted(struct vrs_csv_record *record, const char *text, char separator,
                               bool *pairs_quotes, char **out)
{
    const char *end = *pairs_quotes ? closing_quote(text, separator, true) : NULL;
    if (!end) {
        *pairs_quotes = false; /* or each cell could search the whole line */
        end = closing_quote(text, separator, false);
    }
    record->is_in_quotes = !end;
    end = end ?: strchr(text, '\0');
    for (; text < end; text += text[0] == '"' && text[1] == '"' ? 2 : 1)
        *(*out)++ = *text;
    return *end ? skip_spaces(end + 1, separator) : end;
}

vrs_status vrs_csv_split(struct vrs_csv_record *record, const struct vrs_lines *lines,
                         const char *line, char separator)
{
    if (!record->is_in_quotes)
        record->text.count = record->starts.count = 0;
    size_t used = record->text.count;
    if (used > VRS_MAX_LINE_BYTES)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s: a quoted cell is over the limit of %s by line %" PRIu64
                        ". Is its closing quote missing?",
                        lines->file->path, BYTES(VRS_MAX_LINE_BYTES), lines->number);
    if (!vrs_array_extend(&record->text, used + strlen(line) + 1))
        return vrs_out_of_memory();
    char *text = record->text.items, *out = text + used;
    if (record->is_in_quotes)
        out[-1] = '\n';

    for (bool pairs_quotes = true;; line++) {
        if (!record->is_in_quotes) {
            if (record->starts.count == VRS_CSV_MAX_CELLS)
                return vrs_fail(VRS_ERROR_FORMAT,
                                "%s: line %" PRIu64 " has more than %s cells. Is it a table?",
                                lines->file->path, lines->number, COUNT(VRS_CSV_MAX_CELLS));
            if (!vrs_array_push(&record->starts, (size_t)(out - text)))
                return vrs_out_of_memory();
            line = skip_spaces(line, separator);
            if ((record->is_in_quotes = *line == '"'))
                line = record->keeps_spaces ? line + 1 : skip_spaces(line + 1, separator);
        }
        char *start = out;
        bool is_kept = record->is_in_quotes && record->keeps_spaces;
        if (record->is_in_quotes) {
            line = copy_quoted(record, line, separator, &pairs_quotes, &out);
        } else {
            const char *end = strchrnul(line, separator);
            out = mempcpy(out, line, (size_t)(end - line));
            line = end;
        }
        out = is_kept ? out : drop_spaces(start, out);
        *out++ = '\0';
        if (!*line)
            break;
    }
    record->text.count = (size_t)(out - text);
    return VRS_OK;
}
