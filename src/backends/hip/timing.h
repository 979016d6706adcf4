/* Device times, from an event recorded before each piece of work and another after it. */
#pragma once

#include "common.h"

struct timer {
    struct timer *next;
    struct lane *lane;
    int device;
    unsigned resets;   /* its device's, when the events were made */
    void *start, *end; /* the events; NULL if they could not be made */
    void *stream;
    bool is_timed;      /* both were recorded */
    uint64_t issued_ns; /* the work cannot have started before this */
    float offset_ms, length_ms;
    vrs_activity_event work;
};

/* NULL when out of memory. The stream must not be in a capture. */
struct timer *begin_timing(int device, void *stream);

/* `work` is NULL if the call failed. */
void end_timing(struct timer *timer, const vrs_activity_event *work);

/* On the back end's thread: records the work that has finished. Returns whether any is left. */
bool collect_work(void);

/* The same, for a list of finished work: puts it on the trace's clock. */
void place_work(struct timer *finished);
