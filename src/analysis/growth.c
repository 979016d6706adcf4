#include "analysis/growth.h"

#include "base/hash.h"

void vrs_growth_deinit(struct vrs_growth *growth)
{
    vrs_array_each(history, &growth->histories) {
        vrs_array_deinit(&(*history)->floors);
        vrs_array_deinit(&(*history)->at_steps);
    }
    vrs_array_deinit(&growth->histories);
}

static vrs_series *series_of(struct vrs_charge_history *history, bool of_steps)
{
    return of_steps ? &history->at_steps : &history->floors;
}

bool vrs_growth_begin_history(struct vrs_growth *growth, struct vrs_ledger *ledger,
                              struct vrs_charge *charge)
{
    charge->history = vrs_arena_new(&ledger->arena, struct vrs_charge_history, 1);
    return charge->history && vrs_array_push(&growth->histories, charge->history);
}

static bool note(struct vrs_growth *growth, struct vrs_ledger *ledger, struct vrs_charge *charge,
                 bool of_steps, size_t window)
{
    struct vrs_tally tally = of_steps ? charge->live : charge->floor;
    if (!of_steps) {
        uint64_t state = vrs_hash_pair(charge->live.bytes, charge->short_lived.blocks);
        if (state != charge->last_state || charge->floor.bytes != charge->live.bytes)
            charge->active_serial = growth->windows.items[window].serial;
        charge->last_state = state;
        charge->floor = charge->live;
    }
    if (!charge->history && tally.blocks && !vrs_growth_begin_history(growth, ledger, charge))
        return false;
    return !charge->history || vrs_series_set(series_of(charge->history, of_steps), window, tally);
}

static bool note_all(struct vrs_growth *growth, struct vrs_ledger *ledger, bool of_steps,
                     size_t window)
{
    vrs_array_each(memory, &ledger->memories.list)
        vrs_array_each(charge, &(*memory)->charges)
            if (!note(growth, ledger, *charge, of_steps, window))
                return false;
    return true;
}

static void add_mark(struct vrs_growth *growth, bool of_steps, struct vrs_mark mark)
{
    struct vrs_marks *marks = of_steps ? &growth->step_starts : &growth->windows;
    if (marks->count == VRS_WINDOWS) {
        vrs_array_each(history, &growth->histories)
            vrs_series_halve(series_of(*history, of_steps));
        marks->count /= 2;
        marks->halvings++;
        for (size_t i = 0; i < marks->count; i++)
            marks->items[i] = marks->items[2 * i];
    }
    marks->items[marks->count++] = mark;
}

bool vrs_growth_next_window(struct vrs_growth *growth, struct vrs_ledger *ledger,
                            const vrs_event *event)
{
    /* What was live from the start is listed block by block, but did not grow that way. */
    if (!growth->windows.count && event->alloc.flags & VRS_BLOCK_PREEXISTING) {
        growth->due_serial++;
        return true;
    }
    if (growth->windows.count && !note_all(growth, ledger, false, growth->windows.count - 1))
        return false;
    add_mark(growth, false, (struct vrs_mark){ledger->last_serial, event->time_ns});
    growth->due_serial += UINT64_C(1) << growth->windows.halvings;
    return true;
}

bool vrs_growth_note_range(struct vrs_growth *growth, struct vrs_ledger *ledger,
                           const vrs_event *event)
{
    enum vrs_step_news news = vrs_steps_note(&growth->steps, event->text, ledger->last_serial);
    if (news == VRS_FIRST_STEP) {
        growth->step = growth->step_starts.count = growth->step_starts.halvings = 0;
        vrs_array_each(history, &growth->histories)
            (*history)->at_steps.count = 0;
    }
    if (news == VRS_NO_STEP || growth->step++ % (UINT64_C(1) << growth->step_starts.halvings))
        return true;
    add_mark(growth, true, (struct vrs_mark){ledger->last_serial, event->time_ns});
    return note_all(growth, ledger, true, growth->step_starts.count - 1);
}
