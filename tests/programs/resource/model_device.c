/*
 * A double of a device. Its addresses are fake, and its streams never get anywhere unless something
 * waits for them. Vector clocks tell whether earlier work on some memory is sure to have ended.
 */
#include "model.h"

#include <pthread.h>
#include <string.h>

enum {
    MAX_SEGMENTS = 4096,
    MAX_USES = 16384,
    MAX_EVENTS = 1024,
    SHARED_HANDLE = 0x2,
    HANDLE_STEP = 0x100,
};

#define FIRST_ADDRESS ((uintptr_t)0x10000)

struct range {
    uintptr_t start;
    size_t bytes;
};

/* Work that may still be running. */
struct use {
    struct range range;
    size_t stream;
    uint32_t tick;
};

struct event {
    bool is_live;
    size_t stream;
    struct clock clock;
};

static struct {
    struct device_options options;
    bool is_closed, is_destroyed[STREAMS];
    struct clock streams[STREAMS], host;
    size_t held_bytes, refusals, event_count, segment_count, block_count, use_count;
} device;

/* The first two are by ascending address. */
static struct range segments[MAX_SEGMENTS], blocks[MAX_BLOCKS];
static struct use uses[MAX_USES];
static struct event events[MAX_EVENTS];

static _Thread_local size_t own_stream;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void unlock(int *held)
{
    (void)held;
    pthread_mutex_unlock(&mutex);
}

#define LOCK __attribute__((cleanup(unlock), unused)) int held = pthread_mutex_lock(&mutex)
#define UNUSED __attribute__((unused))

static uintptr_t end_of(struct range range)
{
    return range.start + range.bytes;
}

static bool overlap(struct range a, struct range b)
{
    return a.start < end_of(b) && b.start < end_of(a);
}

static bool contains(struct range outer, struct range inner)
{
    return inner.start >= outer.start && inner.bytes <= outer.bytes &&
           inner.start - outer.start <= outer.bytes - inner.bytes;
}

static void insert_range(struct range *ranges, size_t *count, size_t room, struct range range)
{
    EXPECT(*count < room, "there are more than %zu ranges", room);
    size_t i = (*count)++;
    for (; i && ranges[i - 1].start > range.start; i--)
        ranges[i] = ranges[i - 1];
    ranges[i] = range;
}

static void remove_range(struct range *ranges, size_t *count, struct range range)
{
    size_t i = 0;
    while (i < *count && ranges[i].start != range.start)
        i++;
    EXPECT(i < *count, "%#zx was freed, but is not live", range.start);
    EXPECT(ranges[i].bytes == range.bytes, "%zu B were freed as %zu B", ranges[i].bytes,
           range.bytes);
    memmove(ranges + i, ranges + i + 1, (--*count - i) * sizeof *ranges);
}

static void join(struct clock *into, const struct clock *from)
{
    for (size_t i = 0; i < STREAMS; i++)
        if (from->ticks[i] > into->ticks[i])
            into->ticks[i] = from->ticks[i];
}

static size_t stream_of(vrs_stream handle)
{
    size_t stream =
        (uintptr_t)handle == SHARED_HANDLE ? own_stream : (uintptr_t)handle / HANDLE_STEP;
    EXPECT(stream < STREAMS && !device.is_destroyed[stream], "stream %zu does not exist", stream);
    return stream;
}

static void check_order(struct range range, size_t stream, const char *what)
{
    struct clock known = device.streams[stream];
    join(&known, &device.host);
    for (const struct use *use = uses; use < uses + device.use_count; use++)
        EXPECT(!overlap(use->range, range) || use->tick <= known.ticks[use->stream],
               "%#zx was %s on stream %zu while stream %zu may still use it", range.start, what,
               stream, use->stream);
}

static void forget_uses(struct range range)
{
    size_t kept = 0;
    for (size_t i = 0; i < device.use_count; i++)
        if (!contains(range, uses[i].range) && uses[i].tick > device.host.ticks[uses[i].stream])
            uses[kept++] = uses[i];
    device.use_count = kept;
}

/* The new work comes after all other work on that range, so it stands for that. */
static void add_use(struct range range, size_t stream)
{
    forget_uses(range);
    EXPECT(device.use_count < MAX_USES, "the model is full");
    if (!device.options.has_no_streams)
        uses[device.use_count++] =
            (struct use){range, stream, ++device.streams[stream].ticks[stream]};
}

/* The first fit from the bottom of the address space, or from its very top. */
static uintptr_t place(size_t bytes)
{
    enum layout layout = device.options.layout;
    if (layout == LAYOUT_DESCENDING) {
        size_t span = round_up(bytes, VRS_ALIGNMENT);
        uintptr_t end = -(uintptr_t)VRS_ALIGNMENT;
        for (size_t i = device.segment_count; i-- && end - end_of(segments[i]) < span;)
            end = segments[i].start;
        return end - span;
    }
    size_t unit = layout == LAYOUT_MISALIGNED ? 1 : VRS_ALIGNMENT;
    size_t gap = layout == LAYOUT_ADJACENT ? 0 : 3 * unit;
    uintptr_t start = FIRST_ADDRESS + gap;
    for (size_t i = 0; i < device.segment_count && start + bytes + gap > segments[i].start; i++)
        start = round_up(end_of(segments[i]), unit) + gap;
    return start;
}

static vrs_status allocate(void *state UNUSED, size_t bytes, vrs_stream handle, void **out)
{
    LOCK;
    if (!bytes)
        return VRS_OK;
    if (fault_strikes(FAULT_UPSTREAM) || device.is_closed ||
        bytes > device.options.capacity_bytes - device.held_bytes) {
        device.refusals++;
        return vrs_set_error(VRS_ERROR_OUT_OF_MEMORY, "the device is full");
    }
    struct range segment = {place(bytes), bytes};
    insert_range(segments, &device.segment_count, MAX_SEGMENTS, segment);
    add_use(segment, stream_of(handle));
    device.held_bytes += bytes;
    *out = (void *)segment.start;
    return VRS_OK;
}

static void deallocate(void *state UNUSED, void *ptr, size_t bytes, vrs_stream handle)
{
    LOCK;
    struct range segment = {(uintptr_t)ptr, bytes};
    remove_range(segments, &device.segment_count, segment);
    for (size_t i = 0; i < device.block_count; i++)
        EXPECT(!overlap(blocks[i], segment), "segment %p was given back with a live block", ptr);
    check_order(segment, stream_of(handle), "given back");
    forget_uses(segment); /* the device orders its own reuse */
    device.held_bytes -= bytes;
}

static vrs_status event_outcome(void)
{
    return fault_strikes(FAULT_EVENT) ? vrs_set_error(VRS_ERROR_RUNTIME, "an event failed")
                                      : VRS_OK;
}

static struct event *live_event(void *handle)
{
    struct event *event = handle;
    EXPECT(event && event->is_live, "event %p does not exist", handle);
    return event;
}

static vrs_status record(void *state UNUSED, vrs_stream handle, void **event)
{
    LOCK;
    size_t stream = stream_of(handle);
    vrs_status status = event_outcome();
    if (status != VRS_OK)
        return status;
    if (!*event) {
        EXPECT(++device.event_count <= MAX_EVENTS, "there are too many events");
        struct event *unused = events;
        while (unused->is_live)
            unused++;
        *unused = (struct event){true, stream};
        *event = unused;
    }
    EXPECT(live_event(*event)->stream == stream, "an event was recorded on a second stream");
    live_event(*event)->clock = device.streams[stream];
    return VRS_OK;
}

static vrs_status wait_in(struct clock *waiter, void *event)
{
    vrs_status status = event_outcome();
    if (status == VRS_OK)
        join(waiter, &live_event(event)->clock);
    return status;
}

static vrs_status wait(void *state UNUSED, vrs_stream handle, void *event)
{
    LOCK;
    return wait_in(&device.streams[stream_of(handle)], event);
}

static vrs_status synchronize(void *state UNUSED, void *event)
{
    LOCK;
    return wait_in(&device.host, event);
}

static void destroy_event(void *state UNUSED, void *event)
{
    LOCK;
    live_event(event)->is_live = false;
    device.event_count--;
}

static uint64_t identify(void *state UNUSED, vrs_stream handle)
{
    return stream_of(handle);
}

vrs_resource *device_create(struct device_options options)
{
    static const vrs_resource_ops ops = {sizeof ops, allocate, deallocate};
    static vrs_stream_ops streams = {sizeof streams, record, wait, synchronize, destroy_event};
    streams.identify = options.shares_handle ? identify : NULL;
    device = (__typeof__(device)){options};
    vrs_resource_options description = {sizeof description,
                                        &ops,
                                        .name = "device double",
                                        .space = VRS_SPACE_DEVICE,
                                        .alignment =
                                            options.layout == LAYOUT_MISALIGNED ? 1 : VRS_ALIGNMENT,
                                        .stream_ops = options.has_no_streams ? NULL : &streams};
    vrs_resource *resource;
    EXPECT_OK(vrs_resource_create(&description, &resource));
    return resource;
}

static void note_gap(struct device_facts *facts, uintptr_t start, uintptr_t end)
{
    start = round_up(start, VRS_ALIGNMENT);
    end -= end % VRS_ALIGNMENT;
    if (end > start && end - start > facts->largest_gap_bytes)
        facts->largest_gap_bytes = end - start;
}

struct device_facts device_facts(void)
{
    LOCK;
    struct device_facts facts = {device.held_bytes, device.segment_count, 0, device.event_count,
                                 device.refusals};
    size_t next = 0;
    for (size_t i = 0; i < device.segment_count; i++) {
        uintptr_t start = segments[i].start;
        for (; next < device.block_count && contains(segments[i], blocks[next]); next++) {
            note_gap(&facts, start, blocks[next].start);
            start = end_of(blocks[next]);
        }
        note_gap(&facts, start, end_of(segments[i]));
        facts.idle_segments += start == segments[i].start;
    }
    return facts;
}

void device_set_closed(bool is_closed)
{
    device.is_closed = is_closed;
}

vrs_stream device_stream(size_t stream)
{
    own_stream = stream;
    return (vrs_stream)(stream && device.options.shares_handle ? SHARED_HANDLE
                                                               : stream * HANDLE_STEP);
}

void device_destroy_stream(size_t stream)
{
    device.is_destroyed[stream] = true;
}

void device_begin_block(struct block *block, size_t stream)
{
    LOCK;
    struct range range = {block->start, block->rounded_bytes};
    bool is_inside = false;
    for (size_t i = 0; i < device.segment_count; i++)
        is_inside |= contains(segments[i], range);
    EXPECT(is_inside, "%zu B at %#zx lie in no one segment", block->bytes, range.start);
    for (size_t i = 0; i < device.block_count; i++)
        EXPECT(!overlap(blocks[i], range), "%#zx overlaps %#zx", range.start, blocks[i].start);
    check_order(range, stream, "reused");
    insert_range(blocks, &device.block_count, MAX_BLOCKS, range);
    add_use(range, stream);
    block->ready = device.streams[stream];
}

/* The freeing stream waits for no more than it must: the point where the block was allocated. */
void device_end_block(const struct block *block, size_t stream)
{
    LOCK;
    struct range range = {block->start, block->rounded_bytes};
    remove_range(blocks, &device.block_count, range);
    join(&device.streams[stream], &block->ready);
    add_use(range, stream);
}

void device_abandon_blocks(void)
{
    device.block_count = device.use_count = 0;
}
