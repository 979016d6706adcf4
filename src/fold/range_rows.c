/* The ranges of a folded part. Those that are open begin again, as events, and rows set the rest.
 */
#include "fold/summary.h"

struct visit {
    const struct vrs_phase *phase;
    uint64_t id;
};

typedef VRS_ARRAY(struct visit) visits;

static int by_beginning(const void *a, const void *b)
{
    return vrs_order(((const struct visit *)a)->phase->serial,
                     ((const struct visit *)b)->phase->serial);
}

static bool list_open(const struct vrs_phases *phases, visits *out)
{
    vrs_map_each(slot, &phases->innermost)
        for (const struct vrs_phase *phase = (void *)(uintptr_t)slot->value; phase;
             phase = phase->earlier)
            if (!vrs_array_push(out, (struct visit){phase}))
                return false;
    vrs_map_each(slot, &phases->paired)
        if (!vrs_array_push(out, (struct visit){(void *)(uintptr_t)slot->value, slot->key[0]}))
            return false;
    vrs_array_sort(out, by_beginning);
    return true;
}

/* A program may never end its ranges. Each name keeps a visit, and so stays open. */
static void write_open(struct vrs_scribe *scribe)
{
    VRS_SCOPED(vrs_array_free_at) visits open = {0};
    bool was_begun[VRS_MAX_RANGES] = {0};
    scribe->has_failed |= !list_open(&scribe->ledger->phases, &open);
    for (size_t i = 0; i < open.count; i++) {
        const struct vrs_phase *phase = open.items[i].phase;
        if (i >= VRS_FOLD_OPEN_RANGES && open.count - i > VRS_FOLD_OPEN_RANGES &&
            (!phase->range || was_begun[phase->range->index]))
            continue;
        if (phase->range)
            was_begun[phase->range->index] = true;
        vrs_scribe_event(scribe, &(vrs_event){VRS_EVENT_RANGE_BEGIN, scribe->time_ns, phase->thread,
                                              phase->name, .range = {open.items[i].id}});
    }
}

static size_t exchange_uses(struct vrs_row *row, struct vrs_memory *memory, size_t first)
{
    for (VRS_EXCHANGE(row, first); first < memory->by_range.count && vrs_row_has_room(row, 2);
         first++) {
        VRS_EXCHANGE(row, memory->by_range.items[first].peak_bytes);
        VRS_EXCHANGE(row, memory->by_range.items[first].net_bytes);
    }
    return first;
}

void vrs_scribe_ranges(struct vrs_scribe *scribe, const struct vrs_ranges *ranges)
{
    vrs_array_each(range, &ranges->list) {
        struct vrs_row row = vrs_row_begin(VRS_ROW_RANGE);
        vrs_row_put(&row, (*range)->entries);
        vrs_scribe_row(scribe, &row, (*range)->name);
    }
    write_open(scribe);
    vrs_array_each(memory, &scribe->ledger->memories.list) {
        for (size_t next = 0; next < (*memory)->by_range.count;) {
            struct vrs_row row = vrs_row_begin(VRS_ROW_RANGE_USE);
            vrs_row_put_memory(&row, scribe->ledger, *memory);
            next = exchange_uses(&row, *memory, next);
            vrs_scribe_row(scribe, &row, NULL);
        }
    }
}

void vrs_restore_ranges(struct vrs_ranges *ranges, struct vrs_ledger *ledger,
                        const vrs_event *event)
{
    struct vrs_row row = vrs_row_of(event);
    if (!vrs_is_row_to_restore(ledger))
        return;
    if (row.fields.kind == VRS_ROW_RANGE) {
        struct vrs_range *range;
        if (!vrs_ranges_find_or_add(ranges, &ledger->memories, event->text, &range))
            ledger->out_of_memory = true;
        else if (range)
            range->folded_entries = vrs_row_get(&row);
    } else if (row.fields.kind == VRS_ROW_RANGE_USE) {
        struct vrs_memory *memory = vrs_row_get_memory(&row, ledger);
        if (memory)
            exchange_uses(&row, memory, 0);
    } else if (row.fields.kind == VRS_ROW_END) {
        ranges->omitted_entries = ledger->fold.omitted_range_entries;
        vrs_array_each(entry, &ranges->list) {
            struct vrs_range *range = *entry;
            range->entries = vrs_max(range->folded_entries, range->open_visits);
            range->folded_entries = range->entries - range->open_visits;
        }
    }
}
