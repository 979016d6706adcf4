/* Sealing compresses each chunk and adds the symbols. It decodes no event, so records
 * from a later version pass through it whole. */
#include "trace/seal.h"

#include "base/error.h"
#include "base/new_file.h"
#include "base/scope.h"
#include "base/system.h"
#include "trace/columns.h"
#include "trace/encode.h"
#include "trace/reader.h"
#include "trace/ring.h"
#include "trace/sysroot.h"

#include <zstd.h>

enum {
    DEFINITIONS_LEVEL = 3,
    EVENTS_LEVEL = -1, /* no entropy coding: a third more bytes, which decompress a third faster */
    SYMBOL_CHUNK_BYTES = 1 << 20,
};

struct sealer {
    vrs_trace *trace;
    struct vrs_container *container;
    struct vrs_new_file file;
    uint64_t extent;
    ZSTD_CCtx *compressor;
    struct vrs_payload plain;
    VRS_ARRAY(uint8_t) packed;
};

static void sealer_deinit(struct sealer *sealer)
{
    vrs_new_file_deinit(&sealer->file);
    ZSTD_freeCCtx(sealer->compressor);
    vrs_array_deinit(&sealer->plain.bytes);
    vrs_array_deinit(&sealer->packed);
}

/* Writes `plain` as a chunk, and empties it. */
static vrs_status flush_chunk(struct sealer *sealer, uint32_t lane)
{
    if (!sealer->plain.size)
        return VRS_OK;
    bool is_in_columns =
        lane != VRS_DEFINITIONS_LANE &&
        vrs_columns_split(&sealer->plain, &sealer->container->scratch) == VRS_COLUMNS_OK;
    struct vrs_chunk_header header;
    size_t plain_size = sealer->plain.size, room = ZSTD_compressBound(plain_size);
    if (!vrs_array_extend(&sealer->packed, sizeof header + room))
        return vrs_out_of_memory();
    uint8_t *payload = sealer->packed.items + sizeof header;
    size_t size =
        ZSTD_compressCCtx(sealer->compressor, payload, room, sealer->plain.bytes.items, plain_size,
                          lane == VRS_DEFINITIONS_LANE ? DEFINITIONS_LEVEL : EVENTS_LEVEL);
    if (ZSTD_isError(size))
        return vrs_out_of_memory();

    header =
        vrs_make_chunk_header(sizeof header + size, lane,
                              is_in_columns ? VRS_CODEC_ZSTD_COLUMNS : VRS_CODEC_ZSTD, plain_size);
    header.published = vrs_chunk_published(size, vrs_crc32c(header.checksum, payload, size));
    memcpy(sealer->packed.items, &header, sizeof header);
    if (!vrs_write_at(sealer->file.fd, sealer->packed.items, header.size, sealer->extent))
        return vrs_io_error("write a sealed copy of", sealer->trace->path);
    sealer->extent += header.size;
    sealer->plain.size = 0;
    return VRS_OK;
}

static vrs_status add_definition(struct sealer *sealer, const struct vrs_definition *record)
{
    struct vrs_payload *plain = &sealer->plain;
    if (!vrs_array_extend(&plain->bytes, plain->size + vrs_definition_room(record)))
        return vrs_out_of_memory();
    uint8_t *bytes = plain->bytes.items;
    plain->size = (size_t)(vrs_encode_definition(bytes + plain->size, record) - bytes);
    return plain->size < SYMBOL_CHUNK_BYTES ? VRS_OK : flush_chunk(sealer, VRS_DEFINITIONS_LANE);
}

/* Readers have no use for a notice's id. */
static vrs_status add_drops(struct sealer *sealer)
{
    const char *drops = vrs_ring_describe_drops(sealer->container);
    struct vrs_definition record = {VRS_RECORD_NOTICE, VRS_TEXTS(drops),
                                    VRS_FIELDS(VRS_MAX_ID - 1)};
    return drops ? add_definition(sealer, &record) : VRS_OK;
}

static vrs_status add_symbol(struct sealer *sealer, const uint64_t address[2],
                             const vrs_frame *frame)
{
    struct vrs_definition record = {
        VRS_RECORD_SYMBOL,
        VRS_TEXTS(frame->function, frame->file),
        VRS_FIELDS(address[0], address[1], frame->line, frame->flags & VRS_FRAME_INLINED),
    };
    return add_definition(sealer, &record);
}

static vrs_status name_frames(vrs_trace *trace, struct vrs_progress *progress)
{
    vrs_status status = VRS_OK;
    for (vrs_id id = 1; status == VRS_OK && id < trace->stacks.count; id++) {
        const vrs_stack *stack;
        const struct vrs_raw_stack *raw = trace->stacks.items[id];
        if (raw && !raw->join) /* a join has no addresses of its own */
            status = vrs_trace_stack(trace, id, &stack);
        vrs_progress_update(progress, 0);
    }
    return status;
}

static bool has_fresh_symbols(const vrs_trace *trace)
{
    vrs_map_each(slot, &trace->symbols)
        if (((const struct vrs_symbol *)(uintptr_t)slot->value)->is_fresh)
            return true;
    return false;
}

/* Nothing is stored for a module that could not be read, so a later reader can try for itself. */
static vrs_status write_symbols(struct sealer *sealer, struct vrs_progress *progress)
{
    vrs_status status = name_frames(sealer->trace, progress);
    vrs_map_each(slot, &sealer->trace->symbols) {
        const struct vrs_symbol *symbol = (const void *)(uintptr_t)slot->value;
        for (; status == VRS_OK && symbol && symbol->is_fresh; symbol = symbol->outer)
            status = add_symbol(sealer, slot->key, &symbol->frame);
    }
    return status == VRS_OK ? flush_chunk(sealer, VRS_DEFINITIONS_LANE) : status;
}

static int by_position(const void *a, const void *b)
{
    return vrs_order(((const struct vrs_chunk_ref *)a)->position,
                     ((const struct vrs_chunk_ref *)b)->position);
}

static vrs_status copy_chunks(struct sealer *sealer, bool of_definitions,
                              struct vrs_progress *progress)
{
    struct vrs_container *container = sealer->container;
    vrs_array_each(chunk, &container->chunks) {
        if ((chunk->header.lane == VRS_DEFINITIONS_LANE) != of_definitions)
            continue;
        vrs_status status = vrs_container_load(container, chunk, &sealer->plain);
        if (status == VRS_OK)
            status = flush_chunk(sealer, chunk->header.lane);
        if (status != VRS_OK)
            return status;
        if (!of_definitions)
            vrs_progress_update(progress,
                                (double)chunk->offset / (double)container->status.st_size);
    }
    return VRS_OK;
}

static vrs_status write_header(struct sealer *sealer)
{
    uint32_t flags = sealer->container->header.flags & ~(uint32_t)VRS_FILE_RING;
    struct vrs_file_header header = vrs_make_file_header(flags | VRS_FILE_SEALED, sizeof header);
    memcpy(header.gauges, sealer->container->header.gauges, sizeof header.gauges);
    header.gauges[VRS_GAUGE_EXTENT] = vrs_gauge_encode(sealer->extent);
    if (!vrs_write_at(sealer->file.fd, &header, sizeof header, 0))
        return vrs_io_error("write a sealed copy of", sealer->trace->path);
    return vrs_new_file_commit(&sealer->file);
}

/* Definitions go first and events follow in the order they were written, so that a copy which is
 * later cut short still holds the beginning of the run. */
static vrs_status rewrite(vrs_trace *trace, struct vrs_progress *progress)
{
    VRS_SCOPED(sealer_deinit)
    struct sealer sealer = {
        .trace = trace,
        .container = &vrs_reader_of(trace)->container,
        .extent = sizeof(struct vrs_file_header),
        .compressor = ZSTD_createCCtx(),
    };
    vrs_array_sort(&sealer.container->chunks, by_position);
    vrs_status status = vrs_new_file_init(&sealer.file, trace->path, 0600);
    if (status == VRS_OK)
        vrs_copy_access(sealer.file.fd, &sealer.container->status);
    if (status == VRS_OK)
        status = sealer.compressor ? copy_chunks(&sealer, true, progress) : vrs_out_of_memory();
    if (status == VRS_OK)
        status = add_drops(&sealer) ?: write_symbols(&sealer, progress);
    if (status == VRS_OK)
        status = copy_chunks(&sealer, false, progress);
    if (status == VRS_OK && !trace->process.is_intact)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s is damaged or cut short, so it is left as it is. `vramscope report` "
                        "reads what is whole",
                        trace->path);
    return status == VRS_OK ? write_header(&sealer) : status;
}

/* On a shared file system, a lock taken on one host may be invisible from another. Containers
 * on different hosts may have the same host name. */
static bool may_run_elsewhere(const vrs_trace *trace)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    return vrs_reader_of(trace)->container.header.flags & (VRS_FILE_UNMAPPED | VRS_FILE_UNLOCKED) &&
           trace->process.ending == VRS_ENDING_KILLED &&
           (!vrs_same_text(trace->process.host, host) || vrs_reader_of(trace)->is_of_another_boot);
}

/* Also for a trace that was sealed before: a kill may have come between the two steps. */
static vrs_status remove_rest_of_ring(const char *path)
{
    VRS_SCOPED(vrs_ring_paths_deinit) struct vrs_ring_paths paths;
    VRS_SCOPED(vrs_place_deinit) struct vrs_place place;
    vrs_status status = vrs_ring_paths_init(&paths, path);
    if (vrs_place_init(&place, path, false) && status == VRS_OK)
        vrs_ring_paths_remove(place.folder, &paths);
    return status;
}

vrs_status vrs_seal(const char *path, const struct vrs_seal_options *options, bool *was_sealed)
{
    VRS_SCOPED(vrs_trace_close_at) vrs_trace *trace = NULL;
    vrs_status status = vrs_reader_open(path, path, &trace);
    *was_sealed = status == VRS_OK && trace->process.is_sealed;
    if (*was_sealed && vrs_sysroot()) { /* which may hold what the first sealing lacked */
        status = name_frames(trace, options->progress);
        *was_sealed = !has_fresh_symbols(trace);
    }
    if (status != VRS_OK || *was_sealed)
        return status ?: remove_rest_of_ring(path);
    if (vrs_reader_of(trace)->writer_lives)
        return vrs_fail(VRS_ERROR_BUSY,
                        "%s is still being written, by process %jd. Seal it once that has ended",
                        path, (intmax_t)trace->process.pid);
    if (!trace->process.is_sealed && may_run_elsewhere(trace) && !options->job_has_ended)
        return vrs_fail(VRS_ERROR_BUSY,
                        "%s may still be written from %s. If the job has ended, seal it with "
                        "--ended",
                        path, trace->process.host ?: "another host");
    return rewrite(trace, options->progress) ?: remove_rest_of_ring(path);
}

vrs_status vrs_trace_seal(const char *path)
{
    bool was_sealed;
    return vrs_seal(path, &(struct vrs_seal_options){0}, &was_sealed);
}
