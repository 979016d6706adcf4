#include "input/unpacker.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/units.h"

#include <fcntl.h>
#include <iconv.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    INPUT_BYTES = 64 << 10,
    MAGIC_BYTES = 4,
    ZSTD_LARGEST_WINDOW_LOG = 31, /* zstd --long=31 */
};

struct span {
    char *at, *end;
};

struct layer {
    const struct packing *packing; /* NULL for the last, whose input is what the reader wants */
    union {
        z_stream gzip;
        ZSTD_DCtx *zstd;
        iconv_t utf16;
    };
    bool is_open, is_midway, input_has_ended;
    uint64_t taken_bytes; /* from the file or the layer before */
    struct span input;
    char buffer[INPUT_BYTES];
};

struct vrs_unpacker {
    const char *path;
    int fd;
    uint64_t size_bytes; /* 0 for a pipe */
    bool has_mark;
    size_t count;
    struct layer *layers[VRS_MAX_PACKINGS + 1];
};

struct packing {
    const char *name, *magic;
    bool (*open)(struct layer *layer);
    /* Moves on in the input, the output or neither, which asks for more input. An error's message
     * is only the cause. */
    vrs_status (*step)(struct layer *layer, struct span *output);
    void (*close)(struct layer *layer);
};

static size_t length(struct span span)
{
    return (size_t)(span.end - span.at);
}

static bool open_gzip(struct layer *layer)
{
    return inflateInit2(&layer->gzip, 16 + MAX_WBITS) == Z_OK;
}

static vrs_status step_gzip(struct layer *layer, struct span *output)
{
    /* Tapes and some downloads pad the last member with zeros. */
    while (!layer->is_midway && length(layer->input) && !*layer->input.at)
        layer->input.at++;
    if (!layer->is_midway && !length(layer->input))
        return VRS_OK;

    z_stream *stream = &layer->gzip;
    stream->next_in = (Bytef *)layer->input.at;
    stream->avail_in = (uInt)length(layer->input);
    stream->next_out = (Bytef *)output->at;
    stream->avail_out = (uInt)vrs_min(length(*output), UINT_MAX);
    int result = inflate(stream, Z_NO_FLUSH);
    layer->input.at = (char *)stream->next_in;
    output->at = (char *)stream->next_out;
    layer->is_midway = result != Z_STREAM_END;
    if (result == Z_STREAM_END)
        result = inflateReset(stream);
    if (result == Z_OK || result == Z_BUF_ERROR)
        return VRS_OK;
    return result == Z_MEM_ERROR ? vrs_out_of_memory()
                                 : vrs_fail(VRS_ERROR_FORMAT, "%s", stream->msg ?: "bad data");
}

static void close_gzip(struct layer *layer)
{
    inflateEnd(&layer->gzip);
}

static bool open_zstd(struct layer *layer)
{
    layer->zstd = ZSTD_createDCtx();
    if (layer->zstd)
        ZSTD_DCtx_setParameter(layer->zstd, ZSTD_d_windowLogMax, ZSTD_LARGEST_WINDOW_LOG);
    return layer->zstd;
}

static vrs_status step_zstd(struct layer *layer, struct span *output)
{
    ZSTD_inBuffer from = {layer->input.at, length(layer->input), 0};
    ZSTD_outBuffer to = {output->at, length(*output), 0};
    size_t result = ZSTD_decompressStream(layer->zstd, &to, &from);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return vrs_out_of_memory();
    if (ZSTD_isError(result))
        return vrs_fail(VRS_ERROR_FORMAT, "%s", ZSTD_getErrorName(result));
    layer->input.at += from.pos;
    output->at += to.pos;
    if (from.pos || to.pos)
        layer->is_midway = result != 0;
    return VRS_OK;
}

static void close_zstd(struct layer *layer)
{
    ZSTD_freeDCtx(layer->zstd);
}

static bool open_utf16(struct layer *layer)
{
    layer->utf16 = iconv_open("UTF-8", "UTF-16");
    return layer->utf16 != (iconv_t)-1; /* NOLINT(performance-no-int-to-ptr): iconv's own sign */
}

static vrs_status step_utf16(struct layer *layer, struct span *output)
{
    size_t left = length(layer->input), room = length(*output);
    bool has_failed = iconv(layer->utf16, &layer->input.at, &left, &output->at, &room) == SIZE_MAX;
    layer->is_midway = left != 0;
    return has_failed && errno == EILSEQ ? vrs_fail(VRS_ERROR_FORMAT, "half a character") : VRS_OK;
}

static void close_utf16(struct layer *layer)
{
    iconv_close(layer->utf16);
}

static const struct packing packings[] = {
    {"gzip", "\x1f\x8b", open_gzip, step_gzip, close_gzip},
    {"zstd", "\x28\xb5\x2f\xfd", open_zstd, step_zstd, close_zstd},
    {"zstd", "\x50\x2a\x4d\x18", open_zstd, step_zstd, close_zstd}, /* as pzstd begins */
    {"UTF-16", "\xff\xfe", open_utf16, step_utf16, close_utf16},
    {"UTF-16", "\xfe\xff", open_utf16, step_utf16, close_utf16},
};

static vrs_status produce(struct vrs_unpacker *unpacker, size_t index, struct span *output);

static vrs_status read_file(const struct vrs_unpacker *unpacker, struct span *output)
{
    ssize_t got = TEMP_FAILURE_RETRY(read(unpacker->fd, output->at, length(*output)));
    if (got < 0)
        return vrs_io_error("read", unpacker->path);
    output->at += got;
    return VRS_OK;
}

/* Takes the next of a layer's input, from the file or from the layer before. */
static vrs_status take(struct vrs_unpacker *unpacker, size_t index, struct span *into)
{
    struct layer *layer = unpacker->layers[index];
    const char *start = into->at;
    vrs_status status = index ? produce(unpacker, index - 1, into) : read_file(unpacker, into);
    layer->taken_bytes += (size_t)(into->at - start);
    layer->input_has_ended = into->at == start;

    uint64_t packed_bytes = vrs_max(unpacker->size_bytes, unpacker->layers[0]->taken_bytes);
    if (vrs_excess(layer->taken_bytes, VRS_FREE_EXPANSION_BYTES) / VRS_MAX_EXPANSION > packed_bytes)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s unpacks to more than %d times its size (%s so far), which is more than "
                        "real traces do. If it is one, unpack it first",
                        unpacker->path, VRS_MAX_EXPANSION, BYTES(layer->taken_bytes));
    return status;
}

static vrs_status refill(struct vrs_unpacker *unpacker, size_t index)
{
    struct layer *layer = unpacker->layers[index];
    size_t kept = length(layer->input);
    memmove(layer->buffer, layer->input.at, kept);
    struct span room = {layer->buffer + kept, layer->buffer + INPUT_BYTES};
    vrs_status status = take(unpacker, index, &room);
    layer->input = (struct span){layer->buffer, room.at};
    return status;
}

/* Gives something, unless the layer's input has ended. */
static vrs_status produce(struct vrs_unpacker *unpacker, size_t index, struct span *output)
{
    struct layer *layer = unpacker->layers[index];
    const char *start = output->at;
    for (;;) {
        const char *input = layer->input.at;
        vrs_status status = layer->packing->step(layer, output);
        if (status == VRS_ERROR_FORMAT)
            return vrs_fail(
                status, "%s is damaged near byte %" PRIu64 " of its %s data (%s). Copy it again",
                unpacker->path, layer->taken_bytes - length(layer->input), layer->packing->name,
                vrs_last_error());
        if (status != VRS_OK || output->at != start)
            return status;
        if (layer->input.at != input)
            continue;
        if (layer->input_has_ended)
            return VRS_OK;
        status = refill(unpacker, index);
        if (status != VRS_OK)
            return status;
    }
}

static bool begins_with(const struct layer *layer, const char *magic)
{
    return length(layer->input) >= strlen(magic) && !memcmp(layer->input.at, magic, strlen(magic));
}

/* Adds a layer, and finds what its input is packed with. */
static vrs_status add_layer(struct vrs_unpacker *unpacker)
{
    size_t index = unpacker->count;
    struct layer *layer = calloc(1, sizeof *layer);
    if (!layer)
        return vrs_out_of_memory();
    unpacker->layers[unpacker->count++] = layer;
    layer->input = (struct span){layer->buffer, layer->buffer};
    vrs_status status = VRS_OK;
    while (status == VRS_OK && length(layer->input) < MAGIC_BYTES && !layer->input_has_ended)
        status = refill(unpacker, index);
    for (size_t i = 0; status == VRS_OK && i < VRS_COUNT(packings); i++)
        if (begins_with(layer, packings[i].magic))
            layer->packing = &packings[i];
    if (!layer->packing)
        return status;
    if (index == VRS_MAX_PACKINGS)
        return vrs_fail(VRS_ERROR_FORMAT, "%s is packed more than %d times over. Unpack it first",
                        unpacker->path, VRS_MAX_PACKINGS);
    layer->is_open = layer->packing->open(layer);
    return layer->is_open ? VRS_OK : vrs_out_of_memory();
}

static vrs_status open_layers(struct vrs_unpacker *unpacker)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    struct stat file;
    unpacker->fd = open(unpacker->path, O_RDONLY | O_CLOEXEC);
    if (unpacker->fd < 0 || fstat(unpacker->fd, &file) != 0)
        return vrs_io_error("open", unpacker->path);
    unpacker->size_bytes = S_ISREG(file.st_mode) ? (uint64_t)file.st_size : 0;
    do {
        vrs_status status = add_layer(unpacker);
        if (status != VRS_OK)
            return status;
    } while (unpacker->layers[unpacker->count - 1]->packing);

    struct layer *last = unpacker->layers[unpacker->count - 1];
    unpacker->has_mark = begins_with(last, byte_order_mark);
    last->input.at += unpacker->has_mark ? strlen(byte_order_mark) : 0;
    return VRS_OK;
}

vrs_status vrs_unpacker_create(const char *path, struct vrs_unpacker **out)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return vrs_out_of_memory();
    (*out)->path = path;
    vrs_status status = open_layers(*out);
    if (status != VRS_OK)
        vrs_unpacker_destroy(vrs_take(*out));
    return status;
}

void vrs_unpacker_destroy(struct vrs_unpacker *unpacker)
{
    if (!unpacker)
        return;
    for (size_t i = 0; i < unpacker->count; i++) {
        if (unpacker->layers[i]->is_open)
            unpacker->layers[i]->packing->close(unpacker->layers[i]);
        free(unpacker->layers[i]);
    }
    vrs_close_at(&unpacker->fd);
    free(unpacker);
}

vrs_status vrs_unpacker_read(struct vrs_unpacker *unpacker, void *buffer, size_t room, size_t *got)
{
    struct layer *last = unpacker->layers[unpacker->count - 1];
    *got = vrs_min(room, length(last->input));
    memcpy(buffer, last->input.at, *got);
    last->input.at += *got;
    if (*got || last->input_has_ended)
        return VRS_OK;
    struct span output = {buffer, (char *)buffer + room};
    vrs_status status = take(unpacker, unpacker->count - 1, &output);
    *got = room - length(output);
    return status;
}

bool vrs_unpacker_is_cut_short(const struct vrs_unpacker *unpacker)
{
    for (size_t i = 0; i < unpacker->count; i++)
        if (unpacker->layers[i]->is_midway)
            return true;
    return false;
}

bool vrs_unpacker_is_plain(const struct vrs_unpacker *unpacker)
{
    return unpacker->size_bytes && unpacker->count == 1 && !unpacker->has_mark;
}

double vrs_unpacker_fraction_read(const struct vrs_unpacker *unpacker)
{
    return unpacker->size_bytes
               ? (double)unpacker->layers[0]->taken_bytes / (double)unpacker->size_bytes
               : 0;
}
