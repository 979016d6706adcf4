#include "input/json_text.h"

#include "base/error.h"
#include "base/units.h"

#include <inttypes.h>

vrs_status vrs_json_input_init(struct vrs_json_input *input, const char *name, const char *text,
                               size_t bytes, size_t max_bytes)
{
    *input = (struct vrs_json_input){0};
    if (bytes > max_bytes)
        return vrs_fail(VRS_ERROR_FORMAT, "%s is longer than the limit of %s. Is it other JSON?",
                        name, BYTES(max_bytes));
    char *copy = calloc(1, bytes + VRS_INFILE_PADDING);
    if (!copy)
        return vrs_out_of_memory();
    memcpy(copy, text, bytes);
    const char *start = vrs_starts_with(copy, "\xef\xbb\xbf") ? copy + 3 : copy;
    input->file = (struct vrs_infile){name, start, copy + bytes, .has_ended = true, .buffer = copy};
    input->scanner = (struct vrs_scanner){.file = &input->file, .at = start};
    return VRS_OK;
}

void vrs_json_input_deinit(struct vrs_json_input *input)
{
    vrs_scanner_deinit(&input->scanner);
    free(input->file.buffer);
}

vrs_status vrs_json_input_end(struct vrs_json_input *input)
{
    struct vrs_scanner *scanner = &input->scanner;
    if (!scanner->trouble && vrs_scan_peek(scanner))
        scanner->trouble = VRS_SCAN_MALFORMED;
    return vrs_scan_status(scanner);
}

vrs_status vrs_scan_complain(const struct vrs_scanner *scanner, const char *key,
                             const char *problem)
{
    return vrs_scan_status(scanner)
               ?: vrs_fail(VRS_ERROR_FORMAT, "%s: `%s` %s (byte %" PRIu64 ")", scanner->file->path,
                           key, problem, vrs_scan_offset(scanner));
}

const char *vrs_scan_string(struct vrs_scanner *scanner)
{
    struct vrs_token token = vrs_scan_value(scanner);
    return token.kind >= VRS_TOKEN_STRING ? vrs_token_text(scanner, token) : NULL;
}

/* The index of the next value among `names`; -1 if it is none of them. */
static int scan_choice(struct vrs_scanner *scanner, const char *const *names, int count)
{
    const char *text = vrs_scan_string(scanner);
    while (--count >= 0 && !vrs_same_text(text, names[count]))
        ;
    return count;
}

static bool scan_whole_number(struct vrs_scanner *scanner, int64_t *out)
{
    struct vrs_token token = vrs_scan_value(scanner);
    int64_t millionths = 0;
    vrs_token_number(scanner, token, 6, &millionths);
    return millionths % 1000000 == 0 && vrs_token_number(scanner, token, 0, out);
}

vrs_status vrs_scan_observed(struct vrs_scanner *scanner, const char *key, struct vrs_arena *arena,
                             struct vrs_observed *out)
{
    static const char *const statuses[] = {"unavailable", "unsupported", "available"};
    static const char *const kinds[] = {"exact", "conservative", "observational", "estimated"};
    int status = -1, kind = -1;
    int64_t value = 0;
    bool has_value = false;
    const char *source = NULL, *reason = NULL;
    if (!vrs_scan_enter(scanner, '{'))
        return vrs_scan_complain(scanner, key, "must be an object with a status");
    for (struct vrs_token name; vrs_scan_member(scanner, &name);)
        if (vrs_token_is(scanner, name, "status"))
            status = scan_choice(scanner, statuses, VRS_COUNT(statuses));
        else if (vrs_token_is(scanner, name, "kind"))
            kind = scan_choice(scanner, kinds, VRS_COUNT(kinds));
        else if (vrs_token_is(scanner, name, "value"))
            has_value = scan_whole_number(scanner, &value);
        else if (vrs_token_is(scanner, name, "source"))
            source = vrs_arena_string(arena, vrs_scan_string(scanner));
        else if (vrs_token_is(scanner, name, "reason"))
            reason = vrs_arena_string(arena, vrs_scan_string(scanner));
        else
            vrs_scan_value(scanner);

    if (status < 0)
        return vrs_scan_complain(scanner, key,
                                 "needs a status: available, unavailable or unsupported");
    if (status == VRS_AVAILABLE && !has_value)
        return vrs_scan_complain(scanner, key, "needs a value that is a whole number of 64 bits");
    if (status == VRS_AVAILABLE && kind < 0)
        return vrs_scan_complain(scanner, key,
                                 "needs a kind: exact, conservative, observational or estimated");
    *out = status == VRS_AVAILABLE
               ? (struct vrs_observed){VRS_AVAILABLE, (enum vrs_certainty)kind, value, source}
               : (struct vrs_observed){(enum vrs_availability)status, .why = reason};
    return arena->exhausted ? vrs_out_of_memory() : vrs_scan_status(scanner);
}
