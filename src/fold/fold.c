/*
 * A report learns some things only after the fact, and then makes a second pass (see ledger.h). A
 * fold cannot. So where hindsight may matter, it keeps the latest events waiting while a scout goes
 * over them first. Those that still wait are written as they are, after the summary.
 */
#include "fold/fold.h"

#include "base/error.h"
#include "fold/digestion.h"

enum {
    LOOKAHEAD = 2048, /* events that wait, at the least */
    QUEUE_ROOM = 2 * LOOKAHEAD,
    MAX_OPEN_RANGES = 8 * VRS_FOLD_OPEN_RANGES,
};

struct scout {
    struct vrs_ledger ledger;
    struct vrs_hindsight hindsight;
};

struct vrs_fold {
    vrs_trace *trace;
    size_t known_heaps, known_devices;
    struct vrs_digestion *digestion;
    struct vrs_hindsight hindsight;
    bool has_totals, is_scouting, is_queueing;
    struct scout scout;
    size_t first, count, waiting_failures;
    vrs_event queue[QUEUE_ROOM]; /* a ring, which owns its texts */
};

static void scout_deinit(struct scout *scout)
{
    vrs_ledger_deinit(&scout->ledger);
    vrs_hindsight_deinit(&scout->hindsight);
    *scout = (struct scout){0};
}

static bool scout_add(struct vrs_fold *fold, const vrs_event *event)
{
    struct vrs_ledger *ledger = &fold->scout.ledger;
    const struct vrs_block *segment;
    if (!fold->is_scouting)
        return true;
    if (event->type == VRS_EVENT_ALLOC)
        vrs_ledger_alloc(ledger, event, &segment);
    else if (event->type == VRS_EVENT_FREE)
        vrs_ledger_free(ledger, event);
    else if (event->type == VRS_EVENT_MAP || event->type == VRS_EVENT_UNMAP)
        vrs_ledger_map(ledger, event);
    else if (event->type == VRS_EVENT_HEAP_TOTALS)
        vrs_ledger_totals(ledger, event);
    else if (event->type == VRS_EVENT_HEAP_END)
        vrs_ledger_end_heap(ledger, event);
    else if (event->type == VRS_EVENT_SUMMARY)
        vrs_restore_ledger(ledger, event);
    return !ledger->out_of_memory;
}

/* A vrs_event_fn, for the events that do not wait. */
static bool add_now(void *context, const vrs_event *event)
{
    struct vrs_fold *fold = context;
    return scout_add(fold, event) && vrs_digestion_add(fold->digestion, event, 0);
}

static vrs_event *waiting(struct vrs_fold *fold, size_t place)
{
    return &fold->queue[(fold->first + place) % QUEUE_ROOM];
}

static void digestion_destroy_at(struct vrs_digestion **digestion)
{
    if (*digestion)
        vrs_digestion_deinit(*digestion);
    free(*digestion);
}

static bool may_nest(const struct vrs_memories *memories)
{
    for (vrs_id id = 1; id < memories->heap_count; id++)
        if (memories->heaps[id].blocks.is_container)
            return true;
    return false;
}

/* Resumes from its own summary, with the definitions and the hindsight as they are now. */
static VRS_NOINLINE bool start_over(struct vrs_fold *fold)
{
    VRS_SCOPED(digestion_destroy_at) struct vrs_digestion *old = fold->digestion;
    fold->digestion = calloc(1, sizeof *fold->digestion);
    fold->known_heaps = fold->trace->heaps.count;
    fold->known_devices = fold->trace->devices.count;
    scout_deinit(&fold->scout);
    if (!fold->digestion || !vrs_digestion_init(fold->digestion, fold->trace, &fold->hindsight))
        return false;
    fold->is_scouting = fold->has_totals || may_nest(&fold->digestion->ledger.memories);
    fold->is_queueing |= fold->is_scouting;
    if (fold->is_scouting &&
        !vrs_ledger_init(&fold->scout.ledger, fold->trace, &fold->scout.hindsight))
        return false;

    struct vrs_scribe scribe = {add_now, fold};
    if (old && old->ledger.fold.past.events)
        vrs_digestion_write(old, &scribe);
    for (size_t i = 0; i < fold->count; i++)
        scribe.has_failed |= !scout_add(fold, waiting(fold, i));
    return !scribe.has_failed;
}

static bool copy_lessons(struct vrs_map *to, const struct vrs_map *from, uint64_t after)
{
    vrs_map_each(slot, from)
        if (slot->key[0] > after && !vrs_map_put(to, slot->key[0], 0, slot->value))
            return false;
    return true;
}

/* What concerns the blocks that were digested already is forgotten. */
static bool hear_scout(struct vrs_fold *fold)
{
    struct vrs_hindsight *ours = &fold->hindsight, *scouts = &fold->scout.hindsight;
    VRS_SCOPED(vrs_map_deinit) struct vrs_map old = ours->segments;
    VRS_SCOPED(vrs_map_deinit) struct vrs_map news = scouts->segments;
    ours->segments = scouts->segments = (struct vrs_map){0};
    uint64_t last_serial = fold->digestion->ledger.last_serial;
    return copy_lessons(&ours->segments, &old, last_serial) &&
           copy_lessons(&ours->segments, &news, last_serial) &&
           copy_lessons(&ours->heaps_with_segments, &scouts->heaps_with_segments, 0);
}

static bool digest_first(struct vrs_fold *fold)
{
    vrs_event *event = waiting(fold, 0);
    size_t known_segments = fold->hindsight.segments.count;
    fold->first++;
    fold->count--;
    fold->waiting_failures -= event->type == VRS_EVENT_FAILURE;
    bool has_memory = vrs_digestion_add(fold->digestion, event, fold->waiting_failures);
    if (unlikely(event->text))
        free((void *)(uintptr_t)event->text);
    /* A block that the scout had no word of in time has turned out to be a segment. */
    return has_memory &&
           (likely(fold->hindsight.segments.count == known_segments) || start_over(fold));
}

static VRS_NOINLINE bool make_room(struct vrs_fold *fold)
{
    bool has_memory = hear_scout(fold);
    while (has_memory && fold->count > LOOKAHEAD)
        has_memory = digest_first(fold);
    return has_memory;
}

/* Moves the last event, a pool's late totals, back towards the time at which they held. */
static VRS_NOINLINE void retime_last(struct vrs_fold *fold)
{
    size_t place = fold->count - 1;
    vrs_event moved = *waiting(fold, place);
    moved.time_ns = vrs_max(moved.totals.as_of_ns, fold->digestion->time_ns);
    for (; place; place--) {
        const vrs_event *before = waiting(fold, place - 1);
        if (before->time_ns < moved.time_ns ||
            (before->type == VRS_EVENT_HEAP_TOTALS && before->time_ns == moved.time_ns &&
             before->totals.as_of_ns))
            break;
        *waiting(fold, place) = *before;
    }
    *waiting(fold, place) = moved;
}

static bool enqueue(struct vrs_fold *fold, const vrs_event *event)
{
    if (unlikely(fold->count == QUEUE_ROOM) && !make_room(fold))
        return false;
    vrs_event *copy = waiting(fold, fold->count++);
    if (likely(event->type <= VRS_EVENT_FREE))
        memcpy(copy, event, offsetof(vrs_event, alloc) + sizeof event->alloc);
    else
        *copy = *event;
    if (unlikely(event->text) && !(copy->text = strdup(event->text)))
        return false;
    fold->waiting_failures += event->type == VRS_EVENT_FAILURE;
    if (unlikely(event->type == VRS_EVENT_HEAP_TOTALS) && vrs_totals_are_late(event))
        retime_last(fold);
    return scout_add(fold, event);
}

static VRS_NOINLINE bool add_other(struct vrs_fold *fold, const vrs_event *event)
{
    const struct vrs_ledger *ledger = &fold->digestion->ledger;
    bool is_of_folded_part = ledger->fold.is_restoring || event->type == VRS_EVENT_SUMMARY;
    bool is_opening = event->type == VRS_EVENT_THREAD && !fold->count; /* a summary may follow */
    if (is_of_folded_part || is_opening)
        return fold->count || add_now(fold, event);
    fold->is_queueing |= event->type == VRS_EVENT_FAILURE;
    fold->has_totals |= event->type == VRS_EVENT_HEAP_TOTALS;
    if ((fold->has_totals > fold->is_scouting || fold->digestion->open_ranges > MAX_OPEN_RANGES) &&
        !start_over(fold))
        return false;
    return fold->is_queueing ? enqueue(fold, event) : add_now(fold, event);
}

bool vrs_fold_add(void *context, const vrs_event *event)
{
    struct vrs_fold *fold = context;
    if (unlikely(fold->known_heaps != fold->trace->heaps.count ||
                 fold->known_devices != fold->trace->devices.count) &&
        !start_over(fold))
        return false;
    if (unlikely(event->type > VRS_EVENT_FREE || fold->digestion->ledger.fold.is_restoring))
        return add_other(fold, event);
    return fold->is_queueing ? enqueue(fold, event) : vrs_digestion_add(fold->digestion, event, 0);
}

bool vrs_fold_write(struct vrs_fold *fold, vrs_event_fn *write, void *context)
{
    struct vrs_scribe scribe = {write, context,
                                .start_unix_ns = fold->trace->process.start_unix_ns};
    if (fold->digestion->ledger.fold.past.events)
        vrs_digestion_write(fold->digestion, &scribe);
    for (size_t i = 0; i < fold->count; i++)
        vrs_scribe_event(&scribe, waiting(fold, i));
    return !scribe.has_failed;
}

vrs_status vrs_fold_create(vrs_trace *trace, struct vrs_fold **out)
{
    *out = calloc(1, sizeof **out);
    if (*out) {
        (*out)->trace = trace;
        if (start_over(*out))
            return VRS_OK;
    }
    vrs_fold_destroy(*out);
    *out = NULL;
    return vrs_out_of_memory();
}

void vrs_fold_destroy(struct vrs_fold *fold)
{
    if (!fold)
        return;
    for (size_t i = 0; i < fold->count; i++)
        free((void *)(uintptr_t)waiting(fold, i)->text);
    digestion_destroy_at(&fold->digestion);
    scout_deinit(&fold->scout);
    vrs_hindsight_deinit(&fold->hindsight);
    free(fold);
}
