/* A safetensors file: the length of a header, that much JSON, and the data. */
#include "base/error.h"
#include "base/scope.h"
#include "base/system.h"
#include "base/units.h"
#include "input/json_scanner.h"
#include "residency/checkpoint/number_type.h"
#include "residency/checkpoint/shard.h"

#include <inttypes.h>

enum {
    LENGTH_BYTES = 8,
    MAX_HEADER_BYTES = 100 * 1000 * 1000, /* the format's own limit */
};

struct counts {
    bool is_valid;
    uint32_t length;
    uint64_t items[VRS_MAX_TENSOR_RANK];
};

struct entry {
    struct vrs_token type;
    struct counts shape, offsets;
};

static bool scan_count(struct vrs_scanner *scanner, uint64_t *out)
{
    struct vrs_token token = vrs_scan_value(scanner);
    const char *digits = vrs_token_bytes(scanner, token);
    int64_t number = 0;
    bool is_count = token.kind == VRS_TOKEN_WORD;
    for (size_t i = 0; is_count && i < token.length; i++)
        is_count = digits[i] >= '0' && digits[i] <= '9' &&
                   !__builtin_mul_overflow(number, 10, &number) &&
                   !__builtin_add_overflow(number, digits[i] - '0', &number);
    *out = (uint64_t)number;
    return is_count;
}

static void scan_counts(struct vrs_scanner *scanner, struct counts *out)
{
    out->length = 0;
    out->is_valid = vrs_scan_enter(scanner, '[');
    while (out->is_valid && vrs_scan_item(scanner))
        out->is_valid =
            out->length < VRS_COUNT(out->items) && scan_count(scanner, &out->items[out->length++]);
}

/* False if it lacks something, in which case the scanner may be anywhere inside it. */
static bool scan_entry(struct vrs_scanner *scanner, struct entry *out)
{
    out->type.kind = VRS_TOKEN_ABSENT;
    out->shape.is_valid = out->offsets.is_valid = false;
    if (!vrs_scan_enter(scanner, '{'))
        return false;
    for (struct vrs_token key; vrs_scan_member(scanner, &key);) {
        struct counts *counts = vrs_token_is(scanner, key, "shape")          ? &out->shape
                                : vrs_token_is(scanner, key, "data_offsets") ? &out->offsets
                                                                             : NULL;
        if (counts)
            scan_counts(scanner, counts);
        else if (vrs_token_is(scanner, key, "dtype"))
            out->type = vrs_scan_value(scanner);
        else
            vrs_scan_value(scanner);
        if (counts && !counts->is_valid)
            return false;
    }
    return out->type.kind && out->shape.is_valid && out->offsets.is_valid &&
           out->offsets.length == 2 && out->offsets.items[0] <= out->offsets.items[1];
}

static vrs_status read_tensor(struct vrs_shard_reader *reader, struct vrs_scanner *scanner,
                              struct vrs_token key)
{
    const char *path = reader->file.path;
    if (key.length > VRS_MAX_TENSOR_NAME_BYTES)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s: the name at byte %" PRIu64
                        " is longer than the limit of %d bytes. Is the header damaged?",
                        path, key.offset, VRS_MAX_TENSOR_NAME_BYTES);
    struct entry entry;
    const char *name = vrs_token_text(scanner, key);
    if (!scan_entry(scanner, &entry))
        return vrs_scan_status(scanner)
                   ?: vrs_fail(VRS_ERROR_FORMAT,
                               "%s: tensor \"%s\" (byte %" PRIu64 ") needs a dtype, a shape of up "
                               "to %d whole numbers, and two rising data_offsets. Is the header "
                               "damaged?",
                               path, name, key.offset, VRS_MAX_TENSOR_RANK);
    const char *type_name = vrs_token_bytes(scanner, entry.type);
    vrs_checkpoint_tensor tensor = {
        .name = name,
        .type = vrs_number_type_of_safetensors(type_name, entry.type.length),
        .shape = entry.shape.items,
        .rank = entry.shape.length,
        .offset_bytes = entry.offsets.items[0],
    };
    if (!tensor.type)
        return vrs_fail(VRS_ERROR_UNSUPPORTED,
                        "%s: tensor \"%s\" has the unknown dtype \"%.*s\". A later vramscope may "
                        "know it",
                        path, name, (int)vrs_min(entry.type.length, 40), type_name);
    vrs_status status = vrs_shard_add_tensor(reader, &tensor);
    uint64_t span_bytes = entry.offsets.items[1] - entry.offsets.items[0];
    if (status == VRS_OK && span_bytes != tensor.bytes)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s: tensor \"%s\" takes %s by its shape, but %s by its data_offsets. Is "
                        "the header damaged?",
                        path, name, THINGS(tensor.bytes, "byte"), COUNT(span_bytes));
    return status;
}

static vrs_status read_tensors(struct vrs_shard_reader *reader, char *text, size_t length)
{
    /* Not vrs_infile_init, which would read into the data, and may take a length for gzip. */
    struct vrs_infile header = {
        .path = reader->file.path,
        .at = text,
        .end = text + length,
        .has_ended = true,
        .buffer = text,
        .buffer_offset = LENGTH_BYTES,
    };
    VRS_SCOPED(vrs_scanner_deinit) struct vrs_scanner scanner = {.file = &header, .at = text};
    vrs_status status = VRS_OK;
    vrs_scan_hold(&scanner);
    vrs_scan_enter(&scanner, '{');
    for (struct vrs_token key; status == VRS_OK && vrs_scan_member(&scanner, &key);)
        if (vrs_token_is(&scanner, key, "__metadata__"))
            vrs_scan_value(&scanner);
        else
            status = read_tensor(reader, &scanner, key);
    if (status == VRS_OK && vrs_scan_peek(&scanner))
        scanner.trouble = VRS_SCAN_MALFORMED;
    return status ?: vrs_scan_status(&scanner);
}

vrs_status vrs_read_safetensors_header(struct vrs_shard_reader *reader)
{
    const struct vrs_model_file *file = &reader->file;
    const char *start = file->head + LENGTH_BYTES;
    uint64_t length = vrs_load64(file->head);
    if (file->bytes <= LENGTH_BYTES)
        return vrs_model_file_cut_short(file, "header", LENGTH_BYTES + strlen("{}"));
    if (start[strspn(start, " \t\r\n")] != '{' || length < strlen("{}"))
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s does not begin with a safetensors header. Did its download fail?",
                        file->path);
    if (length > MAX_HEADER_BYTES)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s claims a header of %s, and safetensors allows 100 MB. The file is "
                        "damaged: download it again",
                        file->path, BYTES(length));
    reader->data_offset_bytes = LENGTH_BYTES + length;
    if (reader->data_offset_bytes > file->bytes)
        return vrs_model_file_cut_short(file, "header", reader->data_offset_bytes);

    VRS_AUTO_FREE char *text = calloc(length + VRS_INFILE_PADDING, 1);
    if (!text)
        return vrs_fail(VRS_ERROR_OUT_OF_MEMORY, "out of memory for the %s header of %s",
                        BYTES(length), file->path);
    if (vrs_read_at(fileno(file->stream), text, length, LENGTH_BYTES) < 0)
        return vrs_io_error("read", file->path);
    return read_tensors(reader, text, length);
}
