/*
 * From one book to events, in three parts: what was live before the history, the history, and what
 * must have happened after it if it does not lead to the final state.
 */
#include "import/snapshot.h"

/* Sorted and disjoint, once merged. */
struct spans {
    struct span {
        uint64_t start, end;
    } * items;
    size_t count, capacity;
};

struct replay {
    struct vrs_torch_snapshot *snapshot;
    const struct vrs_snapshot_book *book;
    vrs_id heap, device;
    enum vrs_snapshot_action freeing;
    uint64_t time_ns;
    /* By address and kind. A first look at the history fills `reach` and `unfreed`. */
    struct vrs_map reach;   /* the most bytes that the history ever had there, plus 1 */
    struct vrs_map unfreed; /* the entry that the history leaves live */
    struct vrs_map live;    /* the entry that the builder has been given */
    struct spans used[2];   /* addresses at which no older block, or segment, can have lasted */
    struct {
        vrs_value name;
        uint64_t range;
    } labels[VRS_SNAPSHOT_LABELS];
};

static void replay_deinit(struct replay *replay)
{
    vrs_map_deinit(&replay->reach);
    vrs_map_deinit(&replay->unfreed);
    vrs_map_deinit(&replay->live);
    vrs_array_deinit(&replay->used[0]);
    vrs_array_deinit(&replay->used[1]);
}

static void put(struct replay *replay, struct vrs_map *map, const struct vrs_snapshot_entry *entry,
                uint64_t value)
{
    vrs_snapshot_fits(replay->snapshot, vrs_map_put(map, entry->address, entry->is_segment, value));
}

static const struct vrs_snapshot_entry *find(const struct vrs_map *map,
                                             const struct vrs_snapshot_entry *entry)
{
    return vrs_map_get_pointer(map, entry->address, entry->is_segment);
}

static uint64_t flags_of(const struct vrs_snapshot_entry *entry)
{
    return (entry->is_segment ? VRS_BLOCK_SEGMENT : 0) | (entry->is_mapped ? VRS_BLOCK_HANDLE : 0);
}

/* False if it was not live. */
static bool give(struct replay *replay, const struct vrs_snapshot_entry *entry)
{
    if (!vrs_map_take(&replay->live, entry->address, entry->is_segment))
        return false;
    vrs_snapshot_emit(replay->snapshot,
                      &(vrs_event){VRS_EVENT_FREE, replay->time_ns,
                                   .free = {replay->heap, entry->address, entry->stream,
                                            flags_of(entry) & VRS_BLOCK_SEGMENT}});
    return true;
}

static void take(struct replay *replay, const struct vrs_snapshot_entry *entry, uint64_t flags)
{
    struct vrs_torch_snapshot *snapshot = replay->snapshot;
    snapshot->has_holes |= give(replay, entry);
    put(replay, &replay->live, entry, (uintptr_t)entry);
    vrs_id stack = vrs_snapshot_stack(snapshot, entry->frames);
    snapshot->allocations_without_stack += !stack && !flags && !entry->is_segment;
    vrs_snapshot_emit(snapshot,
                      &(vrs_event){VRS_EVENT_ALLOC, replay->time_ns,
                                   .alloc = {replay->heap, entry->address, entry->bytes, stack,
                                             entry->stream, flags | flags_of(entry)}});
    if (entry->is_mapped)
        vrs_snapshot_emit(snapshot,
                          &(vrs_event){VRS_EVENT_MAP, replay->time_ns,
                                       .map = {replay->heap, entry->address, entry->address,
                                               entry->bytes, VRS_BLOCK_SEGMENT}});
}

static void fail(struct replay *replay, const struct vrs_snapshot_entry *entry)
{
    static const char error[] = "torch.OutOfMemoryError";
    struct vrs_torch_snapshot *snapshot = replay->snapshot;
    if (replay->device && entry->has_address)
        vrs_snapshot_emit(snapshot, &(vrs_event){VRS_EVENT_SAMPLE, replay->time_ns,
                                                 .sample = {replay->device, VRS_SAMPLE_FREE,
                                                            .free_bytes = entry->address}});
    vrs_failure_event failure = {replay->heap, entry->bytes,
                                 vrs_snapshot_stack(snapshot, entry->frames)};
    failure.error_name = vrs_build_name(snapshot->builder, error, strlen(error));
    vrs_snapshot_emit(snapshot,
                      &(vrs_event){VRS_EVENT_FAILURE, replay->time_ns, .failure = failure});
}

static bool frees(const struct replay *replay, const struct vrs_snapshot_entry *entry)
{
    return entry->action == (entry->is_segment ? VRS_SNAPSHOT_GIVE : replay->freeing);
}

/* With skip_actions=["free_completed"], requests are all that tells of frees. Without it, a history
 * can lack completions only if every block that it asked to free is still waiting. */
static enum vrs_snapshot_action choose_freeing(struct replay *replay)
{
    VRS_SCOPED(vrs_map_deinit) struct vrs_map final = {0};
    vrs_array_each(entry, &replay->book->history)
        if (entry->action == VRS_SNAPSHOT_GIVE && !entry->is_segment)
            return VRS_SNAPSHOT_GIVE;
    vrs_array_each(entry, &replay->book->final)
        put(replay, &final, entry, (uintptr_t)entry);
    vrs_array_each(entry, &replay->book->history)
        if (entry->action == VRS_SNAPSHOT_ASK_TO_GIVE &&
            !vrs_map_take(&final, entry->address, false))
            return VRS_SNAPSHOT_ASK_TO_GIVE;
    return VRS_SNAPSHOT_GIVE;
}

typedef VRS_ARRAY(const struct vrs_snapshot_entry *) entry_list;

/* Lists what the history frees without having allocated it. */
static void survey(struct replay *replay, entry_list *older)
{
    vrs_array_each(entry, &replay->book->history) {
        bool is_free = frees(replay, entry);
        if (!is_free && entry->action != VRS_SNAPSHOT_TAKE)
            continue;
        uint64_t reach = vrs_map_get(&replay->reach, entry->address, entry->is_segment);
        if (reach <= entry->bytes)
            put(replay, &replay->reach, entry, entry->bytes + 1);
        if (!is_free)
            put(replay, &replay->unfreed, entry, (uintptr_t)entry);
        else if (reach)
            vrs_map_take(&replay->unfreed, entry->address, entry->is_segment);
        else
            vrs_snapshot_fits(replay->snapshot, vrs_array_push(older, entry));
    }
}

static struct span span_of(uint64_t address, uint64_t bytes)
{
    return (struct span){address, vrs_saturating_add(address, bytes ?: 1)};
}

static int by_start(const void *a, const void *b)
{
    return vrs_order(((const struct span *)a)->start, ((const struct span *)b)->start);
}

static int by_overlap(const void *a, const void *b)
{
    const struct span *left = a, *right = b;
    return left->end <= right->start ? -1 : left->start >= right->end;
}

static void merge(struct spans *spans)
{
    size_t count = 0;
    vrs_array_sort(spans, by_start);
    vrs_array_each(span, spans) {
        if (count && span->start <= spans->items[count - 1].end)
            spans->items[count - 1].end = vrs_max(spans->items[count - 1].end, span->end);
        else
            spans->items[count++] = *span;
    }
    spans->count = count;
}

/* Whether the history allocated this part of the final state. */
static bool is_explained(const struct replay *replay, const struct vrs_snapshot_entry *final)
{
    const struct vrs_snapshot_entry *last = find(&replay->unfreed, final);
    return last && (last->bytes == final->bytes || final->is_rounded);
}

/* Whether this part of the final state can have been there all through the history. */
static bool is_older(const struct replay *replay, const struct vrs_snapshot_entry *final)
{
    const struct spans *used = &replay->used[final->is_segment];
    struct span span = span_of(final->address, final->bytes);
    return !used->count || !bsearch(&span, used->items, used->count, sizeof span, by_overlap);
}

/* A block is no older than its segment, so segments are settled first. */
static bool find_used(struct replay *replay)
{
    struct spans *blocks = &replay->used[false], *segments = &replay->used[true];
    vrs_map_each(slot, &replay->reach) {
        struct span span = span_of(slot->key[0], slot->value - 1);
        if (!vrs_array_push(blocks, span) || (slot->key[1] && !vrs_array_push(segments, span)))
            return false;
    }
    merge(segments);
    vrs_array_each(entry, &replay->book->final)
        if (entry->is_segment && !is_older(replay, entry) &&
            !vrs_array_push(blocks, span_of(entry->address, entry->bytes)))
            return false;
    merge(blocks);
    return true;
}

static void play_start(struct replay *replay, const entry_list *freed, bool segments)
{
    struct vrs_torch_snapshot *snapshot = replay->snapshot;
    vrs_array_each(entry, &replay->book->final)
        if (entry->is_segment == segments && is_older(replay, entry))
            take(replay, entry, VRS_BLOCK_PREEXISTING);
    vrs_array_each(item, freed) {
        const struct vrs_snapshot_entry *entry = *item;
        if (entry->is_segment != segments)
            continue;
        take(replay, entry, VRS_BLOCK_PREEXISTING);
        if (!segments && vrs_snapshot_stack(snapshot, entry->frames))
            snapshot->charged_to_frees_bytes =
                vrs_saturating_add(snapshot->charged_to_frees_bytes, entry->bytes);
    }
}

/* A run of entries with one label is a range. */
static void relabel(struct replay *replay, const vrs_value *names, uint64_t next_ns)
{
    for (size_t i = 0; i < VRS_SNAPSHOT_LABELS; i++) {
        if (names[i] == replay->labels[i].name)
            continue;
        vrs_snapshot_end_range(replay->snapshot, replay->labels[i].range, replay->time_ns);
        replay->labels[i].name = names[i];
        replay->labels[i].range = vrs_snapshot_begin_range(replay->snapshot, names[i], next_ns);
    }
}

/* The order of the entries is the truth; their times come from a clock that may step back. */
static uint64_t time_of(const struct replay *replay, uint64_t time_us)
{
    struct vrs_torch_snapshot *snapshot = replay->snapshot;
    if (!snapshot->first_us)
        return ++snapshot->last_number;
    return vrs_max(replay->time_ns, vrs_max(time_us, snapshot->first_us) * 1000);
}

static void play_history(struct replay *replay)
{
    vrs_array_each(entry, &replay->book->history) {
        uint64_t time_ns = time_of(replay, entry->time_us);
        relabel(replay, entry->labels, time_ns);
        replay->time_ns = time_ns;
        if (entry->action == VRS_SNAPSHOT_TAKE)
            take(replay, entry, 0);
        else if (entry->action == VRS_SNAPSHOT_FAIL)
            fail(replay, entry);
        else if (frees(replay, entry))
            replay->snapshot->has_holes |= !give(replay, entry);
    }
    relabel(replay, (vrs_value[VRS_SNAPSHOT_LABELS]){0}, 0);
}

static void play_end(struct replay *replay)
{
    struct vrs_torch_snapshot *snapshot = replay->snapshot;
    VRS_SCOPED(vrs_array_free_at) entry_list younger = {0};
    vrs_array_each(entry, &replay->book->final) {
        if (is_explained(replay, entry))
            vrs_map_take(&replay->unfreed, entry->address, entry->is_segment);
        else if (!is_older(replay, entry))
            vrs_snapshot_fits(snapshot, vrs_array_push(&younger, entry));
    }
    if (!younger.count && !replay->unfreed.count)
        return;
    snapshot->has_tail = true;
    replay->time_ns = time_of(replay, snapshot->last_us);
    for (uint64_t segments = 0; segments <= 1; segments++)
        vrs_map_each(slot, &replay->unfreed)
            if (slot->key[1] == segments)
                give(replay, (const struct vrs_snapshot_entry *)(uintptr_t)slot->value);
    vrs_array_each(entry, &younger) /* in which a segment comes before its blocks */
        take(replay, *entry, 0);
}

void vrs_snapshot_replay(struct vrs_torch_snapshot *snapshot, const struct vrs_snapshot_book *book,
                         vrs_id heap, vrs_id device)
{
    VRS_SCOPED(replay_deinit) struct replay replay = {snapshot, book, heap, device};
    VRS_SCOPED(vrs_array_free_at) entry_list freed = {0};
    replay.freeing = choose_freeing(&replay);
    survey(&replay, &freed);
    if (!vrs_snapshot_fits(snapshot, find_used(&replay)))
        return;
    play_start(&replay, &freed, true);
    play_start(&replay, &freed, false);
    play_history(&replay);
    play_end(&replay);
}
