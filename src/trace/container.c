#include "trace/container.h"

#include "base/error.h"
#include "base/system.h"
#include "trace/columns.h"
#include "trace/ring.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>
#include <zstd.h>

vrs_status vrs_container_init(struct vrs_container *container, vrs_trace *trace, const char *path)
{
    *container = (struct vrs_container){.trace = trace, .path = path, .ring.folded_fd = -1};
    container->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (container->fd < 0 || fstat(container->fd, &container->status) != 0)
        return vrs_io_error("open", trace->path);
    if (!S_ISREG(container->status.st_mode))
        return vrs_fail(VRS_ERROR_FORMAT, "%s is not a regular file. Copy the trace into one",
                        trace->path);
    container->is_locked = flock(container->fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    flock(container->fd, LOCK_UN);
    return VRS_OK;
}

void vrs_container_deinit(struct vrs_container *container)
{
    if (container->fd >= 0)
        close(container->fd);
    vrs_ring_view_deinit(&container->ring);
    vrs_array_deinit(&container->chunks);
    vrs_array_deinit(&container->scratch.bytes);
    ZSTD_freeDCtx(container->decompressor);
}

void vrs_container_damaged(struct vrs_container *container, uint64_t offset)
{
    container->trace->process.is_intact = false;
    vrs_trace_warn(container->trace,
                   "The trace is damaged near byte %" PRIu64 ". That part is left out, so figures "
                   "may be too low or too high.",
                   offset);
}

static vrs_status read_header(struct vrs_container *container)
{
    const char *path = container->trace->path;
    struct vrs_file_header *header = &container->header;
    ssize_t size = vrs_read_words_at(container->fd, header, sizeof *header, 0);
    if (size < 0)
        return vrs_io_error("read", path);
    if (size == 0)
        return vrs_fail(VRS_ERROR_FORMAT, "%s is empty. Was the disk full, or a copy cut off?",
                        path);
    if (memcmp(header->magic, VRS_FILE_MAGIC, vrs_min((size_t)size, sizeof header->magic)) != 0)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s is not a vramscope trace. `vramscope run -- PROGRAM` makes one", path);
    if ((size_t)size < sizeof *header)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s ends in the middle of its header (byte %zd). Was a copy cut off?", path,
                        size);
    if (header->checksum != vrs_file_header_checksum(header) ||
        header->first_chunk < sizeof *header)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s has a damaged header, and cannot be read. Copy or record it again",
                        path);
    if (header->version > VRS_FORMAT_VERSION)
        return vrs_fail(VRS_ERROR_UNSUPPORTED,
                        "%s has format version %" PRIu32 ", and this vramscope reads up to %d. "
                        "Upgrade vramscope",
                        path, header->version, VRS_FORMAT_VERSION);

    /* The size is taken after the extent, because a writer grows the file before it says so. */
    if (fstat(container->fd, &container->status) != 0)
        return vrs_io_error("read", path);
    for (size_t i = 0; i < VRS_GAUGE_COUNT; i++) {
        if (vrs_gauge_decode(header->gauges[i], &container->gauges[i]))
            continue;
        container->gauges[i] = i == VRS_GAUGE_EXTENT ? (uint64_t)container->status.st_size : 0;
        vrs_container_damaged(container, offsetof(struct vrs_file_header, gauges) + 8 * i);
    }
    return VRS_OK;
}

bool vrs_is_chunk_header(const struct vrs_chunk_header *header)
{
    return header->magic == VRS_CHUNK_MAGIC &&
           header->checksum == vrs_chunk_header_checksum(header) &&
           header->size >= sizeof *header && header->size <= VRS_MAX_CHUNK_BYTES &&
           header->plain_size <= VRS_MAX_CHUNK_BYTES;
}

/* The offset of the next valid chunk header after a broken one; `end` if there is none. */
static uint64_t resynchronise(const struct vrs_container *container, uint64_t offset, uint64_t end)
{
    uint8_t window[16 << 10];
    struct vrs_chunk_header header;
    for (offset++; offset < end;) {
        ssize_t size = vrs_read_at(container->fd, window, sizeof window, offset);
        if (size < (ssize_t)sizeof header)
            break;
        for (size_t i = 0; i + sizeof header <= (size_t)size; i++, offset++)
            if (vrs_is_chunk_header(memcpy(&header, window + i, sizeof header)))
                return offset;
    }
    return end;
}

static int by_lane(const void *a, const void *b)
{
    const struct vrs_chunk_ref *left = a, *right = b;
    return vrs_order(left->header.lane, right->header.lane)
               ?: vrs_order(left->position, right->position);
}

static bool holds_its_crc(struct vrs_container *container, const struct vrs_chunk_ref *chunk)
{
    const struct vrs_chunk_header *header = &chunk->header;
    size_t size = (uint32_t)header->published;
    if (size > header->size - sizeof *header ||
        !vrs_array_extend(&container->scratch.bytes, size + 1))
        return false;
    uint8_t *payload = container->scratch.bytes.items;
    return vrs_read_at(container->fd, payload, size, chunk->offset + sizeof *header) ==
               (ssize_t)size &&
           vrs_crc32c(header->checksum, payload, size) == header->published >> 32;
}

void vrs_container_settle(struct vrs_container *container, struct vrs_chunk_ref *chunk)
{
    uint64_t now, offset = chunk->offset + offsetof(struct vrs_chunk_header, published);
    for (int look = 0; look < VRS_MOST_LOOKS; look++) {
        if (vrs_read_at(container->fd, &now, sizeof now, offset) != sizeof now ||
            now == chunk->header.published || holds_its_crc(container, chunk))
            return;
        chunk->header.published = now;
    }
}

static vrs_status list_chunks(struct vrs_container *container)
{
    vrs_status status = read_header(container);
    if (status != VRS_OK)
        return status;
    uint64_t extent = container->gauges[VRS_GAUGE_EXTENT];
    uint64_t end = vrs_min(extent, (uint64_t)container->status.st_size);
    if (end < extent) {
        container->trace->process.is_intact = false;
        vrs_trace_warn(container->trace,
                       "The trace is cut short: it has %" PRIu64 " of its %" PRIu64 " bytes. Only "
                       "what is whole is shown, so figures may be too low or too high.",
                       end, extent);
    }

    container->chunks.count = 0;
    struct vrs_chunk_ref chunk = {.offset = container->header.first_chunk};
    while (chunk.offset + sizeof chunk.header <= end) {
        ssize_t size = vrs_read_at(container->fd, &chunk.header, sizeof chunk.header, chunk.offset);
        if (size < 0)
            return vrs_io_error("read", container->trace->path);
        if ((size_t)size < sizeof chunk.header || !vrs_is_chunk_header(&chunk.header)) {
            vrs_container_damaged(container, chunk.offset);
            chunk.offset = resynchronise(container, chunk.offset, end);
            continue;
        }
        chunk.position = chunk.offset;
        if (!vrs_array_push(&container->chunks, chunk))
            return vrs_out_of_memory();
        chunk.offset += chunk.header.size;
    }
    return VRS_OK;
}

vrs_status vrs_container_scan_definitions(struct vrs_container *container)
{
    vrs_status status = list_chunks(container);
    vrs_array_sort(&container->chunks, by_lane);
    if (container->header.flags & VRS_FILE_SEALED)
        return status;
    /* Only a lane's last chunk can have been open. */
    struct vrs_chunk_ref *chunks = container->chunks.items;
    for (size_t i = 0, count = container->chunks.count; i < count; i++)
        if (i + 1 == count || chunks[i + 1].header.lane != chunks[i].header.lane)
            vrs_container_settle(container, &chunks[i]);
    return status;
}

static vrs_status scan(struct vrs_container *container)
{
    vrs_status status = vrs_container_scan_definitions(container);
    if (status != VRS_OK || !vrs_container_is_ring(container))
        return status;
    status = vrs_ring_list_chunks(container);
    vrs_array_sort(&container->chunks, by_lane);
    return status;
}

vrs_status vrs_container_scan(struct vrs_container *container)
{
    vrs_status status = scan(container);
    if (status != VRS_ERROR_BUSY)
        return status;
    vrs_container_deinit(container); /* it was a ring, and has just been sealed */
    return vrs_container_init(container, container->trace, container->path) ?: scan(container);
}

static size_t whole_records(const uint8_t *bytes, size_t size)
{
    const uint8_t *at = bytes;
    for (struct vrs_record record; at < bytes + size && vrs_record_at(at, bytes + size, &record);)
        at = record.end;
    return (size_t)(at - bytes);
}

static vrs_status decompress(struct vrs_container *container, const struct vrs_chunk_ref *chunk,
                             size_t packed_size, struct vrs_payload *payload)
{
    size_t size = chunk->header.plain_size;
    if (!container->decompressor)
        container->decompressor = ZSTD_createDCtx();
    if (!container->decompressor || !vrs_array_extend(&payload->bytes, size + VRS_PAYLOAD_SLACK))
        return vrs_out_of_memory();
    payload->size = ZSTD_decompressDCtx(container->decompressor, payload->bytes.items, size,
                                        container->scratch.bytes.items, packed_size);
    enum vrs_columns_result result = payload->size == size ? VRS_COLUMNS_OK : VRS_COLUMNS_UNFIT;
    if (result == VRS_COLUMNS_OK && chunk->header.codec == VRS_CODEC_ZSTD_COLUMNS)
        result = vrs_columns_join(payload, &container->scratch);
    if (result != VRS_COLUMNS_OK)
        payload->size = 0;
    if (result == VRS_COLUMNS_UNFIT)
        vrs_container_damaged(container, chunk->offset);
    return result == VRS_COLUMNS_NO_MEMORY ? vrs_out_of_memory() : VRS_OK;
}

static ssize_t read_payload(const struct vrs_container *container,
                            const struct vrs_chunk_ref *chunk, size_t size, uint8_t *out)
{
    if (!chunk->copy)
        return vrs_read_at(chunk->is_folded ? container->ring.folded_fd : container->fd, out, size,
                           chunk->offset + sizeof chunk->header);
    memcpy(out, chunk->copy, size);
    return (ssize_t)size;
}

vrs_status vrs_container_load(struct vrs_container *container, const struct vrs_chunk_ref *chunk,
                              struct vrs_payload *payload)
{
    const struct vrs_chunk_header *header = &chunk->header;
    size_t size = (uint32_t)header->published;
    bool is_packed = header->codec == VRS_CODEC_ZSTD || header->codec == VRS_CODEC_ZSTD_COLUMNS;
    payload->size = 0;
    if (!is_packed && header->codec != VRS_CODEC_NONE)
        return vrs_fail(VRS_ERROR_UNSUPPORTED,
                        "%s is compressed in a way that this vramscope cannot read. Upgrade it",
                        container->trace->path);
    if (size > header->size - sizeof *header) {
        vrs_container_damaged(container, chunk->offset);
        return VRS_OK;
    }
    if (!(is_packed ? vrs_array_extend(&container->scratch.bytes, size + 1)
                    : vrs_array_extend(&payload->bytes, size + VRS_PAYLOAD_SLACK)))
        return vrs_out_of_memory();

    uint8_t *stored = is_packed ? container->scratch.bytes.items : payload->bytes.items;
    ssize_t found = read_payload(container, chunk, size, stored);
    if (found < 0)
        return vrs_io_error("read", container->trace->path);
    if ((size_t)found < size) {
        if (container->trace->process.is_intact) /* it shrank after the scan */
            vrs_container_damaged(container, chunk->offset);
        payload->size = is_packed ? 0 : whole_records(stored, (size_t)found);
    } else if (vrs_crc32c(header->checksum, stored, size) != header->published >> 32) {
        if (!chunk->copy && vrs_ring_has_reused(container, chunk))
            container->ring.was_overtaken = true;
        else
            vrs_container_damaged(container, chunk->offset);
    } else if (is_packed) {
        return decompress(container, chunk, size, payload);
    } else {
        payload->size = size;
    }
    return chunk->straddles ? vrs_ring_trim(payload, chunk->folded_bytes,
                                            container->ring.horizon_ns, &container->scratch)
                            : VRS_OK;
}
