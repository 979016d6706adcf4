/* The failures of a folded part, with all the figures that their verdicts rest on. */
#include "fold/late_segments.h"
#include "fold/summary.h"

static void exchange_failure(struct vrs_row *row, struct vrs_failure *failure)
{
    VRS_EXCHANGE(row, failure->number);
    VRS_EXCHANGE(row, failure->thread);
    VRS_EXCHANGE(row, failure->last_serial);
    VRS_EXCHANGE(row, failure->event.bytes);
    VRS_EXCHANGE(row, failure->event.flags);
    VRS_EXCHANGE(row, failure->event.limit_bytes);
    VRS_EXCHANGE(row, failure->event.limit_name);
    VRS_EXCHANGE(row, failure->event.error_name);
    VRS_EXCHANGE(row, failure->opaque_pools);
    VRS_EXCHANGE(row, failure->asked_upstream);
    VRS_EXCHANGE(row, failure->upstream_bytes);
    failure->attempts = (unsigned)vrs_row_exchange(row, failure->attempts);
    VRS_EXCHANGE(row, failure->is_folded);
    VRS_EXCHANGE(row, failure->omitted);
    VRS_EXCHANGE(row, failure->omitted_recoveries);
}

static void exchange_figures(struct vrs_row *row, struct vrs_failure *failure)
{
    vrs_exchange_reading(row, &failure->reading);
    vrs_exchange_totals(row, &failure->totals);
    VRS_EXCHANGE(row, failure->evidence.was_gathered);
    VRS_EXCHANGE(row, failure->evidence.gaps.are_known);
    VRS_EXCHANGE(row, failure->evidence.gaps.are_mapped);
    VRS_EXCHANGE(row, failure->evidence.gaps.largest_bytes);
}

static void write_held(struct vrs_scribe *scribe, const struct vrs_evidence *evidence)
{
    for (size_t i = 0; i < evidence->held.count;) {
        struct vrs_row row = vrs_row_begin(VRS_ROW_HELD);
        for (; i < evidence->held.count && vrs_row_has_room(&row, 3); i++) {
            vrs_row_put(&row, evidence->held.items[i].stack);
            vrs_exchange_tally(&row, &evidence->held.items[i].tally);
        }
        vrs_scribe_row(scribe, &row, NULL);
    }
}

void vrs_scribe_failures(struct vrs_scribe *scribe, struct vrs_failures *failures)
{
    vrs_array_each(failure, &failures->list) {
        const struct vrs_memory *memory = failure->heap->blocks.memory;
        struct vrs_row row = vrs_row_begin(VRS_ROW_FAILURE);
        vrs_row_put(&row, vrs_heap_id(scribe->ledger, failure->heap));
        vrs_row_put(&row, failure->event.heap);
        vrs_row_put(&row, failure->event.stack);
        vrs_row_put_pool(&row, memory, failure->asking_pool);
        vrs_row_put_pool(&row, memory, failure->largest_pool);
        vrs_row_put(&row, vrs_failures_is_open(failures, (size_t)(failure - failures->list.items)));
        exchange_failure(&row, failure);
        vrs_scribe_row_in(scribe, &row, failure->whereabouts);
        row = vrs_row_begin(VRS_ROW_FAILURE_FIGURES);
        exchange_figures(&row, failure);
        vrs_scribe_row(scribe, &row, NULL);
        vrs_scribe_moment(scribe, memory, VRS_MOMENT_OF_FAILURE, &failure->moment);
        write_held(scribe, &failure->evidence);
    }
}

static bool restore_failure(struct vrs_failures *failures, const struct vrs_ledger *ledger,
                            struct vrs_row *row, const char *path)
{
    struct vrs_failure failure = {.heap = vrs_row_get_heap(row, ledger)};
    failure.event.heap = vrs_heap_id(ledger, vrs_row_get_heap(row, ledger));
    if (!failure.heap || !failure.event.heap)
        return true;
    failure.event.stack = vrs_row_get_stack(row, ledger);
    failure.asking_pool = vrs_row_get_pool(row, failure.heap->blocks.memory);
    failure.largest_pool = vrs_row_get_pool(row, failure.heap->blocks.memory);
    bool is_open = vrs_row_get(row);
    exchange_failure(row, &failure);
    if (!failure.largest_pool)
        failure.opaque_pools = 0;
    if (!vrs_array_push(&failures->list, failure))
        return false;
    size_t index = failures->list.count - 1;
    if (is_open && failures->open_count < VRS_MAX_OPEN_FAILURES)
        failures->open[failures->open_count++] = index;
    return vrs_whereabouts_from_path(path, &failures->list.items[index].whereabouts);
}

static void restore_detail(struct vrs_failure *failure, struct vrs_ledger *ledger,
                           struct vrs_row *row, const char *text)
{
    uint64_t kind = row->fields.kind;
    if (kind == VRS_ROW_FAILURE_FIGURES)
        exchange_figures(row, failure);
    if ((kind == VRS_ROW_MOMENT || kind == VRS_ROW_SHARE) && vrs_row_get_memory(row, ledger) &&
        vrs_row_get(row) == VRS_MOMENT_OF_FAILURE)
        vrs_restore_moment(ledger, row, text, &failure->moment);
    while (kind == VRS_ROW_HELD && vrs_row_has_room(row, 3)) {
        struct vrs_held held = {vrs_row_get_stack(row, ledger)};
        vrs_exchange_tally(row, &held.tally);
        ledger->out_of_memory |=
            held.tally.blocks && !vrs_array_push(&failure->evidence.held, held);
    }
}

void vrs_restore_failures(struct vrs_failures *failures, struct vrs_ledger *ledger,
                          const vrs_event *event)
{
    struct vrs_row row = vrs_row_of(event);
    if (!vrs_is_row_to_restore(ledger))
        return;
    if (row.fields.kind == VRS_ROW_FAILURE) {
        ledger->out_of_memory |= !restore_failure(failures, ledger, &row, event->text);
    } else if (row.fields.kind == VRS_ROW_END) {
        failures->events = ledger->fold.past.failure_events;
        vrs_array_each(segment, &ledger->fold.late_segments)
            vrs_array_each(failure, &failures->list)
                vrs_correct_failure(ledger, segment, failure);
    } else if (failures->list.count) {
        restore_detail(&failures->list.items[failures->list.count - 1], ledger, &row, event->text);
    }
}
