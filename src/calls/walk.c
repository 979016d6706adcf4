/*
 * A call waits in a window of recent ones for its work to arrive. If one leaves the window still
 * owed some, the visits pause, and the rest of the pass only collects the work that comes that
 * late. A second pass then resumes them.
 */
#include "calls/walk.h"

#include "base/error.h"

enum {
    WINDOW_CALLS = 1 << 14
};

struct walk {
    struct vrs_explainer explainer;
    struct vrs_watch *watch;
    vrs_call_fn *visit;
    void *context;
    bool wants_work;

    VRS_ARRAY(struct vrs_walked_call) window; /* a ring */
    struct vrs_map waiting; /* correlation -> the number of a call in the window */
    struct vrs_map strays;  /* correlation -> work whose call was not in it */
    vrs_id read, visited;
    bool is_paused, knows_strays;
};

static void walk_deinit(struct walk *walk)
{
    vrs_explainer_deinit(&walk->explainer);
    vrs_array_deinit(&walk->window);
    vrs_map_deinit(&walk->waiting);
    vrs_map_each(stray, &walk->strays)
        free((void *)(uintptr_t)stray->value);
    vrs_map_deinit(&walk->strays);
}

static struct vrs_walked_call *slot_of(const struct walk *walk, vrs_id number)
{
    return &walk->window.items[(number - 1) % WINDOW_CALLS];
}

static bool is_owed_work(struct walk *walk, const struct vrs_call *call)
{
    const vrs_call_event *event = &call->event;
    return walk->wants_work && event->call && !call->work.kind &&
           !(event->flags & VRS_CALL_FAILED) &&
           (event->flags & VRS_CALL_LAUNCHED ||
            vrs_explain_function(&walk->explainer, event->function)->domain != VRS_DOMAIN_HOST);
}

static vrs_status leave_window(struct walk *walk, vrs_id number, bool may_pause)
{
    const struct vrs_walked_call *leaving = slot_of(walk, number);
    if (vrs_map_get(&walk->waiting, leaving->call.event.call, 0) == number)
        vrs_map_take(&walk->waiting, leaving->call.event.call, 0);
    walk->is_paused |= may_pause && is_owed_work(walk, &leaving->call);
    if (walk->is_paused || number <= walk->visited)
        return VRS_OK;
    walk->visited = number;
    vrs_status status = walk->visit(walk->context, &walk->explainer, leaving);
    return status ?: walk->explainer.arena.exhausted ? vrs_out_of_memory() : VRS_OK;
}

static vrs_status add_call(struct walk *walk, const vrs_event *event)
{
    vrs_id number = ++walk->read;
    uint64_t correlation = event->call.call;
    vrs_status status = number > WINDOW_CALLS
                            ? leave_window(walk, number - WINDOW_CALLS, !walk->knows_strays)
                            : VRS_OK;
    if (status != VRS_OK)
        return status;
    if (!vrs_array_extend(&walk->window, vrs_min(number, WINDOW_CALLS)) ||
        !vrs_explain_function(&walk->explainer, event->call.function) ||
        (correlation && !vrs_map_put(&walk->waiting, correlation, 0, number)))
        return vrs_out_of_memory();

    struct vrs_walked_call *entry = slot_of(walk, number);
    *entry = (struct vrs_walked_call){{event->time_ns, event->thread, event->call}, number};
    if (walk->watch)
        entry->sighting = vrs_watch_sight(
            walk->watch, vrs_explain_function(&walk->explainer, event->call.function)->name,
            &entry->call);
    struct vrs_call_work *stray = (void *)(uintptr_t)vrs_map_take(&walk->strays, correlation, 0);
    if (stray)
        entry->call.work = *stray;
    free(stray);
    return VRS_OK;
}

static bool add_work(struct walk *walk, const vrs_activity_event *activity)
{
    vrs_id number = vrs_map_get(&walk->waiting, activity->call, 0);
    if (number && !slot_of(walk, number)->call.work.kind)
        slot_of(walk, number)->call.work = vrs_work_of(activity);
    if (number || !activity->call || vrs_map_get(&walk->strays, activity->call, 0))
        return true;
    struct vrs_call_work *stray = malloc(sizeof *stray);
    if (!stray || !vrs_map_put(&walk->strays, activity->call, 0, (uintptr_t)stray)) {
        free(stray);
        return false;
    }
    *stray = vrs_work_of(activity);
    return true;
}

/* A new block may be recorded just after the call that made it, which then points into it. */
static void show_to_maker(struct walk *walk, const vrs_event *event,
                          const struct vrs_watched_block *block)
{
    vrs_id number = walk->read, oldest = vrs_excess(walk->read, WINDOW_CALLS);
    while (number > oldest && slot_of(walk, number)->call.thread != event->thread)
        number--;
    struct vrs_walked_call *last = number > oldest ? slot_of(walk, number) : NULL;
    if (last && !last->sighting.bytes &&
        (event->type == VRS_EVENT_MAP || last->call.event.stack == event->alloc.stack))
        last->sighting = (struct vrs_sighting){block->start, block->bytes};
}

static bool watch_event(struct walk *walk, const vrs_event *event)
{
    size_t known = walk->watch->live.count;
    if (!vrs_watch_apply(walk->watch, walk->explainer.trace, event))
        return false;
    if (walk->watch->live.count > known)
        show_to_maker(walk, event, &walk->watch->live.items[known]);
    return true;
}

static vrs_status make_pass(struct walk *walk)
{
    vrs_trace *trace = walk->explainer.trace;
    vrs_trace_rewind(trace);
    if (walk->watch)
        vrs_watch_deinit(walk->watch);
    walk->read = 0;
    walk->is_paused = false;

    const vrs_event *event;
    vrs_status status = VRS_OK;
    while (status == VRS_OK && (status = vrs_trace_next(trace, &event)) == VRS_OK && event) {
        if (event->type == VRS_EVENT_CALL)
            status = add_call(walk, event);
        else if (event->type == VRS_EVENT_ACTIVITY
                     ? walk->wants_work && !add_work(walk, &event->activity)
                     : walk->watch && !watch_event(walk, event))
            status = vrs_out_of_memory();
    }
    for (vrs_id left = vrs_excess(walk->read, WINDOW_CALLS); status == VRS_OK && left < walk->read;)
        status = leave_window(walk, ++left, false);
    walk->knows_strays = true;
    return status;
}

vrs_status vrs_walk_calls(vrs_trace *trace, bool wants_work, struct vrs_watch *watch,
                          vrs_call_fn *visit, void *context)
{
    VRS_SCOPED(walk_deinit) struct walk walk = {{trace}, watch, visit, context, wants_work};
    vrs_status status = make_pass(&walk);
    return status == VRS_OK && walk.is_paused ? make_pass(&walk) : status;
}
