/*
 * Puts events' times on the trace's clock. HIP tells only the time between two events, so each
 * device keeps one event as an anchor, with an estimate of when it happened.
 *
 * No work starts before it was issued, and on an idle device it starts within microseconds. So the
 * estimate is the earliest time that lets nothing start too soon. That needs no stream of our own,
 * and no waiting.
 */
#include "devices.h"
#include "runtime.h"
#include "timing.h"

#include <float.h>

static struct clock {
    void *anchor;
    unsigned resets;
    int64_t anchor_ns;

    /* During place_work. */
    struct timer *base;
    int64_t earliest_ns, latest_ns; /* for the base's start */
} clocks[MAX_DEVICES];

static int64_t in_ns(float ms)
{
    return (int64_t)((double)ms * 1e6 + (ms < 0 ? -0.5 : 0.5));
}

/* A float loses precision with distance, so a batch is measured from one of its own events. */
static void set_base(struct clock *clock, struct timer *base)
{
    float ms;
    if (clock->resets != base->resets)
        *clock = (struct clock){.resets = base->resets};
    clock->base = base;
    clock->earliest_ns = 0;
    clock->latest_ns = INT64_MAX;
    if (clock->anchor && ASK(hipEventElapsedTime, &ms, clock->anchor, base->start) == HIP_OK)
        clock->earliest_ns = clock->anchor_ns + in_ns(ms) - llabs(in_ns(ms * FLT_EPSILON));
}

static void narrow(struct clock *clock, struct timer *timer, int64_t now_ns)
{
    timer->offset_ms = 0;
    if (timer != clock->base &&
        ASK(hipEventElapsedTime, &timer->offset_ms, clock->base->start, timer->start) != HIP_OK) {
        timer->is_timed = false;
        return;
    }
    int64_t earliest_ns = (int64_t)timer->issued_ns - in_ns(timer->offset_ms),
            latest_ns = now_ns - in_ns(timer->offset_ms) - in_ns(timer->length_ms);
    if (earliest_ns > clock->earliest_ns)
        clock->earliest_ns = earliest_ns;
    if (latest_ns < clock->latest_ns)
        clock->latest_ns = latest_ns;
}

/* The base's start becomes the anchor, and its timer gets the old one to use again. */
static void move_anchor(struct clock *clock)
{
    void *old = clock->anchor;
    clock->anchor = clock->base->start;
    clock->base->start = old;
    clock->base = NULL;
    /* The second bound holds back a device's clock that runs fast. */
    clock->anchor_ns =
        clock->earliest_ns < clock->latest_ns ? clock->earliest_ns : clock->latest_ns;
}

void place_work(struct timer *finished)
{
    int64_t now_ns = (int64_t)vrs_now_ns();
    for (struct timer *timer = finished; timer; timer = timer->next) {
        struct clock *clock = &clocks[timer->device];
        if (timer->is_timed && !clock->base)
            set_base(clock, timer);
        if (timer->is_timed)
            narrow(clock, timer, now_ns);
    }
    for (struct timer *timer = finished; timer; timer = timer->next) {
        struct clock *clock = &clocks[timer->device];
        vrs_activity_event *work = &timer->work;
        if (clock->base)
            move_anchor(clock);
        work->device = device_id(timer->device);
        work->start_ns = work->end_ns = timer->issued_ns;
        if (!timer->is_timed)
            continue;
        int64_t start_ns = clock->anchor_ns + in_ns(timer->offset_ms),
                length_ns = in_ns(timer->length_ms);
        if (start_ns > (int64_t)work->start_ns)
            work->start_ns = (uint64_t)start_ns;
        work->end_ns = work->start_ns + (uint64_t)(length_ns > 0 ? length_ns : 1);
    }
}
