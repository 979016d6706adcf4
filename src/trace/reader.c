#include "trace/reader.h"

#include "base/error.h"
#include "base/system.h"
#include "trace/ring.h"
#include "trace/witness.h"

static VRS_NOINLINE void sift_down(struct vrs_reader *reader, size_t at)
{
    struct vrs_cursor **queue = reader->queue.items, *moving = queue[at];
    for (size_t child; (child = 2 * at + 1) < reader->queue.count; at = child) {
        if (child + 1 < reader->queue.count &&
            queue[child + 1]->event.time_ns < queue[child]->event.time_ns)
            child++;
        if (moving->event.time_ns <= queue[child]->event.time_ns)
            break;
        queue[at] = queue[child];
    }
    queue[at] = moving;
}

static void drop_cursors(struct vrs_reader *reader)
{
    vrs_array_each(cursor, &reader->cursors)
        vrs_cursor_deinit(cursor);
    reader->cursors.count = reader->queue.count = 0;
}

static vrs_status make_cursors(struct vrs_reader *reader)
{
    struct vrs_container *container = &reader->container;
    const struct vrs_chunk_ref *chunks = container->chunks.items;
    drop_cursors(reader);
    for (size_t first = 0, end = 1; end <= container->chunks.count; end++) {
        uint32_t lane = chunks[first].header.lane;
        if (end < container->chunks.count && chunks[end].header.lane == lane)
            continue;
        if (lane != VRS_DEFINITIONS_LANE &&
            !vrs_array_push(&reader->cursors,
                            vrs_cursor_over(container, chunks + first, chunks + end)))
            return vrs_out_of_memory();
        first = end;
    }
    return VRS_OK;
}

static VRS_NOINLINE vrs_status start(struct vrs_reader *reader)
{
    vrs_status status = make_cursors(reader);
    if (status != VRS_OK)
        return status;
    reader->container.trace->process.lost_events = reader->container.gauges[VRS_GAUGE_LOST];
    vrs_array_each(cursor, &reader->cursors) {
        if (vrs_cursor_advance(cursor) && !vrs_array_push(&reader->queue, cursor))
            return vrs_out_of_memory();
        if (cursor->status != VRS_OK)
            return cursor->status;
    }
    for (size_t i = reader->queue.count / 2; i-- > 0;)
        sift_down(reader, i);
    reader->has_started = true;
    return VRS_OK;
}

static vrs_status deliver(const struct vrs_reader *reader, vrs_status status, const vrs_event **out)
{
    bool has_event = status == VRS_OK && reader->queue.count &&
                     reader->queue.items[0]->event.time_ns <= reader->horizon_ns;
    *out = has_event ? &reader->queue.items[0]->event : NULL;
    return status;
}

static VRS_NOINLINE vrs_status drop_first(struct vrs_reader *reader, const vrs_event **out)
{
    struct vrs_cursor *ended = reader->queue.items[0];
    vrs_cursor_deinit(ended);
    reader->queue.items[0] = reader->queue.items[--reader->queue.count];
    sift_down(reader, 0);
    return deliver(reader, ended->status, out);
}

/* The first in the queue holds the event that was returned last. */
static vrs_status next_event(struct vrs_source *source, const vrs_event **out)
{
    struct vrs_reader *reader = (struct vrs_reader *)source;
    if (unlikely(!reader->queue.count))
        return deliver(reader, reader->has_started ? VRS_OK : start(reader), out);
    if (unlikely(!vrs_cursor_advance(reader->queue.items[0])))
        return drop_first(reader, out);
    if (reader->queue.count > 1)
        sift_down(reader, 0);
    return deliver(reader, VRS_OK, out);
}

static void rewind_events(struct vrs_source *source)
{
    struct vrs_reader *reader = (struct vrs_reader *)source;
    drop_cursors(reader);
    reader->has_started = false;
}

static double fraction_read(const struct vrs_source *source)
{
    const struct vrs_reader *reader = (const struct vrs_reader *)source;
    ptrdiff_t unread = 0;
    vrs_array_each(cursor, &reader->cursors)
        unread += cursor->end_chunk - cursor->next_chunk;
    return 1 - (double)unread / (double)(reader->container.chunks.count ?: 1);
}

static void destroy(struct vrs_source *source)
{
    struct vrs_reader *reader = (struct vrs_reader *)source;
    drop_cursors(reader);
    vrs_array_deinit(&reader->cursors);
    vrs_array_deinit(&reader->queue);
    vrs_container_deinit(&reader->container);
    free(reader);
}

/* The latest time in a lane's last chunk that has any records. */
static vrs_status find_last_time(struct vrs_cursor *cursor, uint64_t *time_ns)
{
    const struct vrs_chunk_ref *chunk = cursor->end_chunk - 1;
    while (chunk > cursor->next_chunk && !(uint32_t)chunk->header.published)
        chunk--;
    vrs_status status = vrs_container_load(cursor->container, chunk, &cursor->payload);
    const uint8_t *bytes = cursor->payload.bytes.items;
    struct vrs_record record;
    *time_ns = 0;
    for (size_t at = 0; at < cursor->payload.size &&
                        vrs_record_at(bytes + at, bytes + cursor->payload.size, &record);) {
        *time_ns += vrs_record_field(&record);
        at = (size_t)(record.end - bytes);
    }
    return status;
}

vrs_status vrs_find_last_time(struct vrs_container *container, uint64_t *out_ns)
{
    const struct vrs_chunk_ref *chunks = container->chunks.items;
    vrs_status status = VRS_OK;
    *out_ns = 0;
    for (size_t first = 0, end = 1; status == VRS_OK && end <= container->chunks.count; end++) {
        uint32_t lane = chunks[first].header.lane;
        if (end < container->chunks.count && chunks[end].header.lane == lane)
            continue;
        VRS_SCOPED(vrs_cursor_deinit)
        struct vrs_cursor cursor = vrs_cursor_over(container, chunks + first, chunks + end);
        uint64_t time_ns = 0;
        if (lane != VRS_DEFINITIONS_LANE)
            status = find_last_time(&cursor, &time_ns);
        *out_ns = vrs_max(*out_ns, time_ns);
        first = end;
    }
    return status;
}

/*
 * A scan of a growing file sees each lane at a different moment: it could see a free and not its
 * allocation. But whatever was stamped no later than the last event of one scan had its causes
 * published before that scan ended. So scan again, and stop at that time.
 */
static vrs_status take_snapshot(struct vrs_reader *reader)
{
    struct vrs_container *container = &reader->container;
    vrs_status status = VRS_OK;
    if (container->gauges[VRS_GAUGE_ENDING] == VRS_ENDING_KILLED)
        status = vrs_find_last_time(container, &reader->horizon_ns);
    else if (!vrs_container_is_ring(container))
        return VRS_OK;
    container->ring.copies_slots = vrs_container_may_grow(container);
    status = status ?: vrs_container_scan(container);
    reader->horizon_ns =
        !(container->header.flags & VRS_FILE_SEALED)
            ? vrs_max(reader->horizon_ns,
                      container->ring.horizon_ns ? container->ring.horizon_ns + 1 : 0)
            : UINT64_MAX;
    return status;
}

/* A writer that does not map its file loses its lock if the program closes the descriptor. */
static bool runs_on_this_machine(const vrs_process_info *process,
                                 const struct vrs_writer_identity *writer)
{
    char boot_id[VRS_BOOT_ID_SIZE];
    return writer->birth && vrs_same_text(writer->boot_id, vrs_boot_id(boot_id)) &&
           vrs_process_birth((pid_t)process->pid) == writer->birth;
}

bool vrs_describe_ending(const struct vrs_container *container,
                         const struct vrs_writer_identity *writer)
{
    vrs_trace *trace = container->trace;
    vrs_process_info *process = &trace->process;
    const uint64_t *gauges = container->gauges;
    uint32_t flags = container->header.flags;

    process->is_sealed = flags & VRS_FILE_SEALED;
    process->lost_events = gauges[VRS_GAUGE_LOST];
    process->ending = gauges[VRS_GAUGE_ENDING] <= VRS_ENDING_EXEC
                          ? (vrs_ending)gauges[VRS_GAUGE_ENDING]
                          : VRS_ENDING_KILLED;
    vrs_read_death(gauges[VRS_GAUGE_ENDING], process);
    bool writer_lives = !process->is_sealed && container->is_locked;
    if (process->ending == VRS_ENDING_KILLED && !process->is_sealed) {
        if (flags & (VRS_FILE_UNMAPPED | VRS_FILE_UNLOCKED))
            writer_lives |= runs_on_this_machine(process, writer);
        if (writer_lives)
            process->ending = VRS_ENDING_RUNNING;
    }
    if (gauges[VRS_GAUGE_ERROR]) {
        process->has_stopped_early = true;
        vrs_trace_warn(trace,
                       "Recording stopped early (%s) and the program went on, so the figures end "
                       "there. Processes that it forked later were not recorded.",
                       strerror((int)gauges[VRS_GAUGE_ERROR]));
    }
    return writer_lives;
}

static vrs_status attach_reader(vrs_trace *trace, const char *path)
{
    struct vrs_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return vrs_out_of_memory();
    reader->source = (struct vrs_source){next_event, rewind_events, fraction_read, destroy};
    reader->horizon_ns = UINT64_MAX;
    trace->source = &reader->source;

    struct vrs_container *container = &reader->container;
    struct vrs_writer_identity writer = {0};
    vrs_status status = vrs_container_init(container, trace, path);
    if (status == VRS_OK)
        status = vrs_container_scan(container);
    if (status == VRS_OK && !(container->header.flags & VRS_FILE_SEALED))
        status = take_snapshot(reader);
    if (status == VRS_OK)
        status = vrs_catalog_read(container, &writer);
    if (status == VRS_OK)
        reader->writer_lives = vrs_describe_ending(container, &writer);
    char boot_id[VRS_BOOT_ID_SIZE];
    reader->is_of_another_boot =
        writer.boot_id && !vrs_same_text(writer.boot_id, vrs_boot_id(boot_id));
    const char *drops = vrs_ring_describe_drops(container);
    if (drops)
        vrs_trace_warn(trace, "%s", drops);
    container->path = trace->path; /* the caller's need not last */
    return status;
}

vrs_status vrs_reader_open(const char *name, const char *path, vrs_trace **out)
{
    *out = vrs_trace_create(name);
    vrs_status status = *out ? attach_reader(*out, path) : vrs_out_of_memory();
    if (status != VRS_OK) {
        vrs_trace_close(*out);
        *out = NULL;
    }
    return status;
}
