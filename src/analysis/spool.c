#include "analysis/spool.h"

#include "base/system.h"
#include "base/varint.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

enum {
    ITEM_ROOM = 3 * VRS_VARINT_MAX,
    BUFFER_BYTES = 4096,
};

/* A sorted batch in the file. */
struct vrs_spool_run {
    struct vrs_spooled next;
    uint64_t offset, end_offset; /* of the items after `next` */
    uint8_t *buffer;             /* the file's bytes from `buffer_offset` on, once needed */
    uint64_t buffer_offset;
};

void vrs_spool_deinit(struct vrs_spool *spool)
{
    vrs_array_each(run, &spool->runs)
        free(run->buffer);
    vrs_array_deinit(&spool->runs);
    vrs_array_deinit(&spool->batch);
    if (spool->file)
        fclose(spool->file);
}

static FILE *open_nameless_file(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/vramscope-XXXXXX", vrs_temporary_folder());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return NULL;
    unlink(path);
    FILE *file = fdopen(fd, "w+");
    if (!file)
        close(fd);
    return file;
}

static int by_start(const void *a, const void *b)
{
    return vrs_order(((const struct vrs_spooled *)a)->start_ns,
                     ((const struct vrs_spooled *)b)->start_ns);
}

/* This and `advance` return an errno, or 0. */
static int spill(struct vrs_spool *spool)
{
    if (!spool->file && !(spool->file = open_nameless_file()))
        return errno;
    vrs_array_sort(&spool->batch, by_start);
    const struct vrs_spooled *items = spool->batch.items;
    struct vrs_spool_run run = {items[0], spool->file_bytes};
    for (size_t i = 1; i < spool->batch.count; i++) {
        uint8_t packed[ITEM_ROOM], *at = packed;
        at = vrs_varint_put(at, items[i].start_ns - items[i - 1].start_ns);
        at = vrs_varint_put(at, items[i].length_ns);
        at = vrs_varint_put(at, items[i].track);
        if (!fwrite_unlocked(packed, (size_t)(at - packed), 1, spool->file))
            return errno;
        spool->file_bytes += (size_t)(at - packed);
    }
    if (fflush(spool->file) != 0)
        return errno;
    run.end_offset = spool->file_bytes;
    spool->batch.count = 0;
    return vrs_array_push(&spool->runs, run) ? 0 : ENOMEM;
}

void vrs_spool_add(struct vrs_spool *spool, struct vrs_spooled item)
{
    if (!spool->error && spool->batch.count == VRS_SPOOL_BATCH)
        spool->error = spill(spool);
    if (!spool->error && !vrs_array_push(&spool->batch, item))
        spool->error = ENOMEM;
}

static int advance(struct vrs_spool_run *run, int fd)
{
    if (!run->buffer || run->offset + ITEM_ROOM > run->buffer_offset + BUFFER_BYTES) {
        if (!run->buffer && !(run->buffer = calloc(1, BUFFER_BYTES)))
            return ENOMEM;
        size_t size = vrs_min(run->end_offset - run->offset, BUFFER_BYTES);
        if (pread(fd, run->buffer, size, (off_t)run->offset) != (ssize_t)size)
            return EIO;
        run->buffer_offset = run->offset;
    }
    const uint8_t *at = run->buffer + (run->offset - run->buffer_offset);
    uint64_t step_ns;
    at = vrs_varint_get(at, &step_ns);
    at = vrs_varint_get(at, &run->next.length_ns);
    at = vrs_varint_get(at, &run->next.track);
    run->next.start_ns += step_ns;
    run->offset = run->buffer_offset + (size_t)(at - run->buffer);
    return 0;
}

/* The runs are a binary heap, earliest first. */
static void sift_down(struct vrs_spool_run *runs, size_t count, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && by_start(&runs[child + 1].next, &runs[child].next) < 0;
        if (by_start(&runs[at].next, &runs[child].next) <= 0)
            break;
        struct vrs_spool_run later = runs[at];
        runs[at] = runs[child];
        runs[child] = later;
    }
}

void vrs_spool_drain(struct vrs_spool *spool,
                     void (*visit)(void *context, const struct vrs_spooled *item), void *context)
{
    if (!spool->error && spool->file)
        spool->error = spill(spool);
    if (spool->error)
        return;
    vrs_array_sort(&spool->batch, by_start);
    vrs_array_each(item, &spool->batch)
        visit(context, item);

    struct vrs_spool_run *runs = spool->runs.items;
    for (size_t i = spool->runs.count / 2; i-- > 0;)
        sift_down(runs, spool->runs.count, i);
    while (spool->runs.count && !spool->error) {
        visit(context, &runs->next);
        if (runs->offset < runs->end_offset) {
            spool->error = advance(runs, fileno(spool->file));
        } else {
            free(runs->buffer);
            *runs = runs[--spool->runs.count];
        }
        sift_down(runs, spool->runs.count, 0);
    }
}
