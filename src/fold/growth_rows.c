/* The windows of a folded part and each stack's floors in them, so that growth is judged over the
 * whole run. */
#include "fold/summary.h"

enum {
    MAX_HALVINGS = 48 /* no run has that many allocations */
};

static void exchange_spacing(struct vrs_row *row, struct vrs_marks *marks)
{
    marks->count = vrs_min(vrs_row_exchange(row, marks->count), VRS_WINDOWS);
    marks->halvings = (unsigned)vrs_min(vrs_row_exchange(row, marks->halvings), MAX_HALVINGS);
}

static void exchange_growth(struct vrs_row *row, struct vrs_growth *growth)
{
    struct vrs_steps *steps = &growth->steps;
    VRS_EXCHANGE(row, growth->due_serial);
    VRS_EXCHANGE(row, growth->step);
    exchange_spacing(row, &growth->windows);
    exchange_spacing(row, &growth->step_starts);
    uint64_t chosen =
        vrs_row_exchange(row, steps->chosen ? (uint64_t)(steps->chosen - steps->families) + 1 : 0);
    steps->chosen = chosen - 1 < VRS_COUNT(steps->families) ? &steps->families[chosen - 1] : NULL;
}

static size_t exchange_marks(struct vrs_row *row, struct vrs_marks *marks, size_t first)
{
    for (VRS_EXCHANGE(row, first); first < marks->count && vrs_row_has_room(row, 2); first++) {
        VRS_EXCHANGE(row, marks->items[first].serial);
        VRS_EXCHANGE(row, marks->items[first].time_ns);
    }
    return first;
}

static void exchange_family(struct vrs_row *row, struct vrs_step_family *family)
{
    VRS_EXCHANGE(row, family->has_telling_name);
    VRS_EXCHANGE(row, family->entries);
    VRS_EXCHANGE(row, family->first_serial);
    VRS_EXCHANGE(row, family->last_serial);
}

static void write_marks(struct vrs_scribe *scribe, struct vrs_marks *marks, bool of_steps)
{
    for (size_t next = 0; next < marks->count;) {
        struct vrs_row row = vrs_row_begin(VRS_ROW_MARKS);
        vrs_row_put(&row, of_steps);
        next = exchange_marks(&row, marks, next);
        vrs_scribe_row(scribe, &row, NULL);
    }
}

/* Even an empty one gets a row, since to have had a history counts. */
static void write_series(struct vrs_scribe *scribe, const struct vrs_charge *charge, bool of_steps)
{
    vrs_series *series = of_steps ? &charge->history->at_steps : &charge->history->floors;
    size_t next = 0;
    do {
        struct vrs_row row = vrs_row_begin(VRS_ROW_SERIES);
        vrs_row_put_charge(&row, scribe->ledger, charge);
        vrs_row_put(&row, of_steps);
        for (; next < series->count && vrs_row_has_room(&row, 3); next++) {
            vrs_row_put(&row, series->items[next].window + 1);
            vrs_exchange_tally(&row, &series->items[next].tally);
        }
        vrs_scribe_row(scribe, &row, NULL);
    } while (next < series->count);
}

void vrs_scribe_growth(struct vrs_scribe *scribe, struct vrs_growth *growth)
{
    struct vrs_row row = vrs_row_begin(VRS_ROW_GROWTH);
    exchange_growth(&row, growth);
    vrs_scribe_row(scribe, &row, NULL);
    write_marks(scribe, &growth->windows, false);
    write_marks(scribe, &growth->step_starts, true);
    for (size_t i = 0; i < VRS_COUNT(growth->steps.families); i++) {
        struct vrs_step_family *family = &growth->steps.families[i];
        if (!family->entries)
            continue;
        row = vrs_row_begin(VRS_ROW_STEP_FAMILY);
        vrs_row_put(&row, i);
        exchange_family(&row, family);
        vrs_scribe_row(scribe, &row, family->name);
    }
    vrs_array_each(memory, &scribe->ledger->memories.list)
        vrs_array_each(charge, &(*memory)->charges) {
            if ((*charge)->history)
                write_series(scribe, *charge, false);
            if ((*charge)->history && (*charge)->history->at_steps.count)
                write_series(scribe, *charge, true);
        }
}

static bool restore_series(struct vrs_growth *growth, struct vrs_ledger *ledger,
                           struct vrs_row *row)
{
    struct vrs_charge *charge = vrs_row_get_charge(row, ledger);
    if (!charge)
        return true;
    if (!charge->history && !vrs_growth_begin_history(growth, ledger, charge))
        return false;
    vrs_series *series = vrs_row_get(row) ? &charge->history->at_steps : &charge->history->floors;
    while (vrs_row_has_room(row, 3)) {
        struct vrs_change change = {vrs_row_get(row) - 1};
        vrs_exchange_tally(row, &change.tally);
        if (change.window < VRS_WINDOWS && !vrs_series_set(series, change.window, change.tally))
            return false;
    }
    return true;
}

static void restore_family(struct vrs_steps *steps, struct vrs_row *row, const char *name)
{
    uint64_t index = vrs_row_get(row);
    if (index >= VRS_COUNT(steps->families))
        return;
    struct vrs_step_family *family = &steps->families[index];
    *family = (struct vrs_step_family){0};
    memcpy(family->name, name, strnlen(name, sizeof family->name - 1));
    exchange_family(row, family);
}

void vrs_restore_growth(struct vrs_growth *growth, struct vrs_ledger *ledger,
                        const vrs_event *event)
{
    struct vrs_row row = vrs_row_of(event);
    switch (vrs_is_row_to_restore(ledger) ? row.fields.kind : 0) {
    case VRS_ROW_GROWTH:
        growth->steps = (struct vrs_steps){0}; /* the open ranges have just begun again */
        exchange_growth(&row, growth);
        break;
    case VRS_ROW_MARKS:
        exchange_marks(&row, vrs_row_get(&row) ? &growth->step_starts : &growth->windows, 0);
        break;
    case VRS_ROW_STEP_FAMILY:
        restore_family(&growth->steps, &row, event->text);
        break;
    case VRS_ROW_SERIES:
        ledger->out_of_memory |= !restore_series(growth, ledger, &row);
        break;
    default:
        break;
    }
}
