#include "ring/folded_file.h"

#include "base/error.h"
#include "base/new_file.h"
#include "base/scope.h"
#include "base/system.h"
#include "trace/encode.h"

#include <fcntl.h>

enum {
    CHUNK_BYTES = 256 << 10,
    BUFFER_BYTES = CHUNK_BYTES + 2 * VRS_EVENT_ROOM + VRS_MAX_EVENT_TEXT,
};

struct writer {
    int fd;
    uint64_t size;
    uint8_t *payload, *at;
    struct vrs_deltas deltas;
    vrs_thread_event thread;
    int error;
};

static bool put(struct writer *writer, const void *data, size_t size)
{
    if (!writer->error && !vrs_write_at(writer->fd, data, size, writer->size))
        writer->error = errno;
    writer->size += size;
    return !writer->error;
}

static bool flush_chunk(struct writer *writer)
{
    size_t size = (size_t)(writer->at - writer->payload);
    struct vrs_chunk_header header =
        vrs_make_chunk_header(sizeof header + size, VRS_FOLDED_LANE, VRS_CODEC_NONE, 0);
    header.published =
        vrs_chunk_published(size, vrs_crc32c(header.checksum, writer->payload, size));
    writer->at = writer->payload;
    writer->deltas = (struct vrs_deltas){0};
    return put(writer, &header, sizeof header) && put(writer, writer->payload, size);
}

static bool write_event(void *context, const vrs_event *event)
{
    struct writer *writer = context;
    if (writer->at - writer->payload >= CHUNK_BYTES && !flush_chunk(writer))
        return false;
    if (event->type == VRS_EVENT_THREAD)
        writer->thread = event->thread_info;
    else if (writer->at ==
             writer->payload) /* each chunk opens with one; its Unix time is unknown */
        writer->at =
            vrs_encode_event(writer->at, &writer->deltas, VRS_EVENT_THREAD, event->time_ns,
                             &writer->thread.thread, sizeof writer->thread.thread, NULL, 0);
    size_t text_length = event->text ? strnlen(event->text, VRS_MAX_EVENT_TEXT) : 0;
    writer->at = vrs_encode_event(writer->at, &writer->deltas, event->type, event->time_ns,
                                  event->fields, sizeof event->fields, event->text, text_length);
    return true;
}

static vrs_status write_draft(int directory, const char *path, const struct stat *ring,
                              struct vrs_fold *fold, const struct vrs_bookmark *bookmark,
                              uint64_t horizon_ns)
{
    VRS_AUTO_FREE uint8_t *buffer = malloc(BUFFER_BYTES);
    if (!buffer)
        return vrs_out_of_memory();
    VRS_AUTO_CLOSE int fd =
        openat(directory, vrs_file_name(path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return vrs_io_error("create", path);
    vrs_copy_access(fd, ring);

    struct vrs_folded_header header = {.horizon_ns = horizon_ns,
                                       .lane_count = (uint32_t)bookmark->lanes.count};
    struct writer writer = {fd, sizeof header, buffer, buffer, .error = 0};
    if (!put(&writer, bookmark->lanes.items, header.lane_count * sizeof *bookmark->lanes.items) ||
        !vrs_fold_write(fold, write_event, &writer) || !flush_chunk(&writer)) {
        errno = writer.error;
        return writer.error ? vrs_io_error("write", path) : vrs_out_of_memory();
    }
    memcpy(header.magic, VRS_FOLDED_MAGIC, sizeof header.magic);
    header.size = writer.size;
    header.checksum = vrs_folded_checksum(&header, bookmark->lanes.items);
    return vrs_write_at(fd, &header, sizeof header, 0) ? VRS_OK : vrs_io_error("write", path);
}

/* ext4 starts to write out a file that is renamed over another, and the next replacement then waits
 * for the disk. An exchange does neither. */
static bool replace(int directory, const char *from, const char *to)
{
    return renameat2(directory, from, directory, to, RENAME_EXCHANGE) == 0 ||
           renameat(directory, from, directory, to) == 0;
}

/* There is no fsync. The ring itself is only in the page cache, and would fill up meanwhile. */
vrs_status vrs_folded_file_commit(int directory, const struct vrs_ring_paths *paths,
                                  const struct stat *ring, struct vrs_fold *fold,
                                  const struct vrs_bookmark *bookmark, uint64_t horizon_ns)
{
    const char *draft = vrs_file_name(paths->draft), *folded = vrs_file_name(paths->folded);
    unlinkat(directory, draft, 0); /* of a folder that was killed */
    vrs_status status = write_draft(directory, paths->draft, ring, fold, bookmark, horizon_ns);
    if (status == VRS_OK && !replace(directory, draft, folded))
        status = vrs_io_error("replace", paths->folded);
    unlinkat(directory, draft, 0);
    return status;
}
