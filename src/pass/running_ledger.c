#include "pass/running_ledger.h"

#include "base/error.h"
#include "fold/summary.h"

static void forget_events(struct vrs_running_ledger *running)
{
    struct vrs_ledger_reader *readers[] = {&running->scout, &running->main};
    for (size_t i = 0; i < VRS_COUNT(readers); i++) {
        vrs_ledger_deinit(&readers[i]->ledger);
        vrs_array_deinit(&readers[i]->bookmark.lanes);
        *readers[i] = (struct vrs_ledger_reader){.witness = running->witness};
    }
    vrs_hindsight_deinit(&running->hindsight);
    running->hindsight = (struct vrs_hindsight){0};
}

void vrs_running_ledger_deinit(struct vrs_running_ledger *running)
{
    forget_events(running);
    vrs_follower_deinit(&running->follower);
}

/* A pool's late totals count when they arrive: there may always be more to come. */
static bool apply(void *context, const vrs_event *event)
{
    struct vrs_ledger_reader *reader = context;
    struct vrs_ledger *ledger = &reader->ledger;
    const struct vrs_block *block = NULL, *segment = NULL;
    switch (event->type) {
    case VRS_EVENT_ALLOC:
        block = vrs_ledger_alloc(ledger, event, &segment);
        break;
    case VRS_EVENT_FREE:
        vrs_ledger_free(ledger, event);
        break;
    case VRS_EVENT_MAP:
    case VRS_EVENT_UNMAP:
        block = vrs_ledger_map(ledger, event);
        break;
    case VRS_EVENT_HEAP_TOTALS:
        vrs_ledger_totals(ledger, event);
        break;
    case VRS_EVENT_HEAP_END:
        vrs_ledger_end_heap(ledger, event);
        break;
    case VRS_EVENT_SUMMARY:
        vrs_restore_ledger(ledger, event);
        break;
    case VRS_EVENT_LOST:
        reader->has_lost_events |= event->lost.type < VRS_EVENT_SAMPLE;
        break;
    default:
        break;
    }
    struct vrs_witness *witness = reader->witness;
    return !ledger->out_of_memory &&
           (!witness || witness->saw(witness, ledger, event, block, segment));
}

static vrs_status read_until(struct vrs_running_ledger *running, struct vrs_ledger_reader *reader,
                             uint64_t until_ns)
{
    return vrs_follower_read(&running->follower, &reader->bookmark, until_ns, apply, reader);
}

vrs_status vrs_running_ledger_advance(struct vrs_running_ledger *running, uint64_t until_ns)
{
    return read_until(running, &running->main, until_ns);
}

/* The hindsight goes too. It knows blocks by their number, and an event that was published late
 * gets another one when all are read together. */
static vrs_status restart(struct vrs_running_ledger *running, uint64_t now_ns)
{
    vrs_trace *trace = running->follower.trace;
    forget_events(running);
    running->known_devices = trace->devices.count;
    if (!vrs_ledger_init(&running->scout.ledger, trace, &running->hindsight) ||
        !vrs_ledger_init(&running->main.ledger, trace, &running->hindsight))
        return vrs_out_of_memory();
    return read_until(running, &running->scout, now_ns);
}

/* How many things the hindsight says about the part that the ledger has passed. */
static size_t lessons_behind(const struct vrs_running_ledger *running)
{
    const struct vrs_ledger *ledger = &running->main.ledger;
    size_t count = 0;
    vrs_map_each(segment, &running->hindsight.segments)
        count += segment->key[0] <= ledger->last_serial;
    vrs_map_each(heap, &running->hindsight.heaps_with_segments) {
        const struct vrs_heap_state *state = &ledger->memories.heaps[heap->key[0]];
        count += state->hidden_bytes != 0;
    }
    return count;
}

static vrs_status follow(struct vrs_running_ledger *running, const char *path)
{
    struct vrs_follower *follower = &running->follower;
    vrs_status status = VRS_OK;
    /* A forked child has another file, and damage that was seen may have been a torn read. */
    if (!follower->trace || strcmp(follower->trace->path, path) != 0 ||
        !follower->trace->process.is_intact) {
        vrs_running_ledger_deinit(running);
        status = vrs_follower_init(follower, path);
    }
    return status ?: vrs_follower_open(follower);
}

vrs_status vrs_running_ledger_open(struct vrs_running_ledger *running, const char *path,
                                   uint64_t now_ns, bool *has_restarted)
{
    vrs_status status = follow(running, path);
    if (status != VRS_OK)
        return status;
    const vrs_trace *trace = running->follower.trace;
    const struct vrs_ledger *ledger = &running->main.ledger;
    *has_restarted = !ledger->trace || ledger->memories.heap_count != trace->heaps.count ||
                     running->known_devices != trace->devices.count ||
                     vrs_follower_has_overtaken(&running->follower, &running->scout.bookmark) ||
                     vrs_follower_has_overtaken(&running->follower, &running->main.bookmark);
    if (!*has_restarted) {
        size_t lessons = lessons_behind(running);
        status = read_until(running, &running->scout, now_ns);
        *has_restarted = lessons_behind(running) != lessons;
    }
    return status == VRS_OK && *has_restarted ? restart(running, now_ns) : status;
}

bool vrs_running_ledger_has_gaps(const struct vrs_running_ledger *running)
{
    const struct vrs_follower *follower = &running->follower;
    return running->main.has_lost_events || follower->container.gauges[VRS_GAUGE_LOST] ||
           running->main.bookmark.was_overtaken || !follower->trace->process.is_intact;
}
