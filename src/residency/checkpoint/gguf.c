/* A GGUF file, of version 2 or 3 and either byte order: metadata, a list of tensors, and the data.
 * Failure is sticky: after it every read gives zeros, and the first error stands. */
#include "base/error.h"
#include "base/units.h"
#include "residency/checkpoint/number_type.h"
#include "residency/checkpoint/shard.h"

#include <inttypes.h>

enum {
    MAX_HEADER_BYTES = 256 << 20,
    MAX_KEYS = 4096,
    MAX_KEY_BYTES = 1024,
    MAX_NESTING = 8,
    DEFAULT_ALIGNMENT = 32,
};

enum value_type {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    F32,
    BOOL,
    STRING,
    ARRAY,
    U64,
    I64,
    F64,
    VALUE_TYPE_COUNT,
};

/* Of a string or an array, when it is empty. */
static const uint8_t value_bytes[VALUE_TYPE_COUNT] = {1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8};

struct gguf {
    struct vrs_shard_reader *shard;
    const struct vrs_model_file *file;
    struct vrs_arena *arena;
    uint64_t offset, alignment;
    bool is_big_endian;
    vrs_status status;
};

static VRS_PRINTF(2) void damaged(struct gguf *gguf, const char *format, ...)
{
    char what[2 * VRS_MAX_TENSOR_NAME_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(what, sizeof what, format, args);
    va_end(args);
    if (gguf->status == VRS_OK)
        gguf->status = vrs_fail(VRS_ERROR_FORMAT,
                                "%s: %s (before byte %" PRIu64 "). The file is damaged: download "
                                "or convert it again",
                                gguf->file->path, what, gguf->offset);
}

static bool has_room(struct gguf *gguf, uint64_t count, uint64_t item_bytes)
{
    uint64_t bytes;
    if (__builtin_mul_overflow(count, item_bytes, &bytes))
        bytes = UINT64_MAX;
    uint64_t end = vrs_saturating_add(gguf->offset, bytes);
    if (end > MAX_HEADER_BYTES)
        damaged(gguf, "it claims a header of %s or more, and the limit is %s", BYTES(end),
                BYTES(MAX_HEADER_BYTES));
    else if (end > gguf->file->bytes && gguf->status == VRS_OK)
        gguf->status = vrs_model_file_cut_short(gguf->file, "header", end);
    return gguf->status == VRS_OK;
}

static void read_bytes(struct gguf *gguf, size_t bytes, void *out)
{
    if (has_room(gguf, bytes, 1) && (fread_unlocked)(out, 1, bytes, gguf->file->stream) != bytes)
        gguf->status =
            ferror(gguf->file->stream)
                ? vrs_io_error("read", gguf->file->path)
                : vrs_fail(VRS_ERROR_IO, "%s shrank while it was read", gguf->file->path);
    gguf->offset += bytes;
}

static void skip(struct gguf *gguf, uint64_t count, uint64_t item_bytes)
{
    char scratch[BUFSIZ]; /* a seek for each word of a vocabulary would be a system call each */
    if (!has_room(gguf, count, item_bytes))
        return;
    uint64_t bytes = count * item_bytes;
    if (bytes <= sizeof scratch)
        read_bytes(gguf, bytes, scratch);
    else if (fseeko(gguf->file->stream, (off_t)(gguf->offset += bytes), SEEK_SET) != 0)
        gguf->status = vrs_io_error("read", gguf->file->path);
}

static uint64_t read_unsigned(struct gguf *gguf, unsigned bytes)
{
    uint64_t value = 0;
    read_bytes(gguf, bytes, &value);
    return gguf->is_big_endian ? __builtin_bswap64(value) >> (64 - 8 * bytes) : value;
}

static double read_number(struct gguf *gguf, enum value_type type)
{
    union {
        uint64_t bits;
        float f32;
        double f64;
    } value = {read_unsigned(gguf, value_bytes[type])};
    int spare_bits = 64 - 8 * value_bytes[type];
    if (type == F32 || type == F64)
        return type == F32 ? value.f32 : value.f64;
    if (type == I8 || type == I16 || type == I32 || type == I64)
        return (double)((int64_t)(value.bits << spare_bits) >> spare_bits);
    return type == BOOL ? value.bits != 0 : (double)value.bits;
}

static enum value_type read_value_type(struct gguf *gguf)
{
    uint64_t type = read_unsigned(gguf, 4);
    if (type < VALUE_TYPE_COUNT)
        return (enum value_type)type;
    damaged(gguf, "%" PRIu64 " is not a type of metadata", type);
    return U8;
}

/* False if it does not fit, and was passed over. */
static bool read_text(struct gguf *gguf, size_t max_length, char *out)
{
    uint64_t length = read_unsigned(gguf, 8);
    if (length > max_length)
        skip(gguf, length, 1);
    else
        read_bytes(gguf, length, out);
    bool fits = length <= max_length && gguf->status == VRS_OK;
    out[fits ? length : 0] = '\0';
    return fits;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited */
static void skip_items(struct gguf *gguf, enum value_type type, uint64_t count, unsigned depth)
{
    if (depth > MAX_NESTING)
        damaged(gguf, "arrays are nested deeper than the limit of %d", MAX_NESTING);
    if (type != STRING && type != ARRAY) {
        skip(gguf, count, value_bytes[type]);
        return;
    }
    for (; count && has_room(gguf, count, value_bytes[type]); count--) {
        enum value_type inner = type == ARRAY ? read_value_type(gguf) : U8;
        skip_items(gguf, inner, read_unsigned(gguf, 8), depth + (type == ARRAY));
    }
}

static void read_value(struct gguf *gguf, vrs_metadata *out)
{
    enum value_type type = read_value_type(gguf);
    out->is_array = type == ARRAY;
    type = out->is_array ? read_value_type(gguf) : type;
    out->count = out->is_array ? read_unsigned(gguf, 8) : 1;
    if (type == STRING && !out->is_array) {
        char text[VRS_METADATA_MAX_TEXT_BYTES + 1];
        if (read_text(gguf, VRS_METADATA_MAX_TEXT_BYTES, text))
            out->text = vrs_arena_string(gguf->arena, text);
    } else if (type == STRING || type == ARRAY || out->count > VRS_METADATA_MAX_NUMBERS) {
        skip_items(gguf, type, out->count, 1);
    } else {
        double *numbers = vrs_arena_new(gguf->arena, double, out->count);
        for (uint64_t i = 0; numbers && i < out->count; i++)
            numbers[i] = read_number(gguf, type);
        out->numbers = numbers;
    }
}

static uint64_t count_in(struct gguf *gguf, const vrs_metadata *entry)
{
    double number = entry->numbers && !entry->is_array ? entry->numbers[0] : -1;
    if (number >= 0 && number <= UINT32_MAX)
        return (uint64_t)number;
    damaged(gguf, "%s is not a count", entry->key);
    return 0;
}

static void read_metadata(struct gguf *gguf)
{
    vrs_checkpoint *checkpoint = gguf->shard->checkpoint;
    struct vrs_split *split = &gguf->shard->split;
    char key[MAX_KEY_BYTES + 1];
    if (!read_text(gguf, MAX_KEY_BYTES, key))
        damaged(gguf, "a key is longer than the limit of %d bytes", MAX_KEY_BYTES);
    vrs_metadata entry = {vrs_arena_string(gguf->arena, key)};
    read_value(gguf, &entry);
    if (gguf->arena->exhausted ||
        (!checkpoint->shards.count && !vrs_array_push(&checkpoint->metadata, entry)))
        gguf->status = vrs_out_of_memory();
    else if (strcmp(key, "general.alignment") == 0)
        gguf->alignment = count_in(gguf, &entry);
    else if (strcmp(key, "split.no") == 0)
        split->number = count_in(gguf, &entry) + 1;
    else if (strcmp(key, "split.count") == 0)
        split->count = count_in(gguf, &entry);
    else if (strcmp(key, "split.tensors.count") == 0)
        split->tensor_count = count_in(gguf, &entry);
}

static void read_tensor(struct gguf *gguf)
{
    char name[VRS_MAX_TENSOR_NAME_BYTES + 1];
    uint64_t shape[VRS_MAX_TENSOR_RANK];
    if (!read_text(gguf, VRS_MAX_TENSOR_NAME_BYTES, name))
        damaged(gguf, "a name is longer than the limit of %d bytes", VRS_MAX_TENSOR_NAME_BYTES);
    vrs_checkpoint_tensor tensor = {name, .shape = shape, .rank = (uint32_t)read_unsigned(gguf, 4)};
    if (tensor.rank > VRS_MAX_TENSOR_RANK) {
        damaged(gguf, "tensor \"%s\" claims %s", name, THINGS(tensor.rank, "dimension"));
        return;
    }
    for (uint32_t i = tensor.rank; i--;)
        shape[i] = read_unsigned(gguf, 8);
    uint32_t code = (uint32_t)read_unsigned(gguf, 4);
    tensor.type = vrs_number_type_of_gguf(code);
    tensor.offset_bytes = read_unsigned(gguf, 8);
    if (gguf->status != VRS_OK)
        return;
    if (!tensor.type)
        gguf->status = vrs_fail(VRS_ERROR_UNSUPPORTED,
                                "%s: tensor \"%s\" has the unknown type %" PRIu32
                                ". Is it from a fork of ggml, or a later version?",
                                gguf->file->path, name, code);
    else if ((tensor.rank ? shape[tensor.rank - 1] : 1) % tensor.type->block_values)
        damaged(gguf, "the rows of tensor \"%s\" are not whole blocks of %s", name,
                tensor.type->name);
    else
        gguf->status = vrs_shard_add_tensor(gguf->shard, &tensor);
}

static void read_version(struct gguf *gguf)
{
    vrs_checkpoint *checkpoint = gguf->shard->checkpoint;
    skip(gguf, strlen("GGUF"), 1);
    /* Nothing marks the byte order, but versions are small. */
    gguf->is_big_endian = !gguf->file->head[4];
    uint64_t version = read_unsigned(gguf, 4);
    if (gguf->status == VRS_OK && version != 2 && version != 3)
        gguf->status = vrs_fail(VRS_ERROR_UNSUPPORTED,
                                "%s is GGUF version %" PRIu64 ", and vramscope reads 2 and 3. "
                                "Convert the model again",
                                gguf->file->path, version);
    if (checkpoint->shards.count && gguf->is_big_endian != checkpoint->info.is_big_endian)
        damaged(gguf, "its byte order is not that of the first file");
    checkpoint->info.is_big_endian = gguf->is_big_endian;
}

vrs_status vrs_read_gguf_header(struct vrs_shard_reader *reader)
{
    if (!vrs_starts_with(reader->file.head, "GGUF"))
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s does not begin with a GGUF header. Did its download fail?",
                        reader->file.path);
    vrs_checkpoint *checkpoint = reader->checkpoint;
    VRS_SCOPED(vrs_arena_deinit) struct vrs_arena unkept = {0};
    struct gguf gguf = {reader, &reader->file,
                        checkpoint->shards.count ? &unkept : &checkpoint->arena,
                        .alignment = DEFAULT_ALIGNMENT};
    read_version(&gguf);
    uint64_t tensor_count = read_unsigned(&gguf, 8), key_count = read_unsigned(&gguf, 8);
    if (tensor_count > VRS_MAX_TENSORS)
        damaged(&gguf, "it claims %s tensors, and the limit is %s", COUNT(tensor_count),
                COUNT(VRS_MAX_TENSORS));
    if (key_count > MAX_KEYS)
        damaged(&gguf, "it claims %s keys, and the limit is %s", COUNT(key_count), COUNT(MAX_KEYS));
    for (; key_count && gguf.status == VRS_OK; key_count--)
        read_metadata(&gguf);
    if (__builtin_popcountll(gguf.alignment) != 1)
        damaged(&gguf, "its alignment, %" PRIu64 ", is not a power of two", gguf.alignment);
    for (; tensor_count && gguf.status == VRS_OK; tensor_count--)
        read_tensor(&gguf);
    reader->data_offset_bytes = vrs_round_up(gguf.offset, gguf.alignment);
    return gguf.status;
}
