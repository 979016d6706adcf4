#include "timing.h"

#include "devices.h"
#include "runtime.h"

#include <pthread.h>

enum {
    MAX_TIMED = 1 << 16, /* in flight from one thread; more work than that gets no times */
    MAX_BUSY_STREAMS = 16,
};

/* One thread's timers, which it trades with the collector without a lock. */
struct lane {
    struct lane *next;
    atomic_bool is_taken;
    atomic_uint in_flight;
    struct timer *_Atomic issued;     /* newest first */
    struct timer *_Atomic returned;   /* on their way back to `spare` */
    struct timer *spare[MAX_DEVICES]; /* the owner's */
    struct timer *waiting;            /* the collector's; oldest first */
};

static struct lane *_Atomic lanes;
static __thread struct lane *own_lane;
static pthread_key_t lane_key;

static void push(struct timer *_Atomic *list, struct timer *timer)
{
    timer->next = *list;
    while (!atomic_compare_exchange_weak(list, &timer->next, timer))
        continue;
}

static void release_lane(void *lane)
{
    own_lane = NULL;
    ((struct lane *)lane)->is_taken = false;
}

static void create_key(void)
{
    pthread_key_create(&lane_key, release_lane);
}

static struct lane *take_lane(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    struct lane *lane = lanes;
    while (lane && atomic_exchange(&lane->is_taken, true))
        lane = lane->next;
    if (!lane && (lane = NEW(struct lane))) {
        lane->is_taken = true;
        lane->next = lanes;
        while (!atomic_compare_exchange_weak(&lanes, &lane->next, lane))
            continue;
    }
    pthread_setspecific(lane_key, lane);
    return own_lane = lane;
}

static void keep_spare(struct timer *timer)
{
    struct timer **spare = &timer->lane->spare[timer->device];
    timer->next = *spare;
    *spare = timer;
}

static struct timer *take_timer(struct lane *lane, int device)
{
    struct timer *timer = lane->spare[device] ? NULL : atomic_exchange(&lane->returned, NULL);
    for (struct timer *next; timer; timer = next) {
        next = timer->next;
        keep_spare(timer);
    }
    if ((timer = lane->spare[device]))
        lane->spare[device] = timer->next;
    else if ((timer = NEW(struct timer)))
        *timer = (struct timer){.lane = lane, .device = device};
    if (timer && timer->resets != device_resets[device]) /* which destroyed the events */
        *timer = (struct timer){.lane = lane, .device = device, .resets = device_resets[device]};
    return timer;
}

/* An event belongs to the device that is current when it is made. */
static bool make_events(struct timer *timer)
{
    int current = current_device();
    if (current != timer->device && (current < 0 || !TRY(hipSetDevice, timer->device)))
        return false;
    bool is_made = (timer->start || TRY(hipEventCreate, &timer->start)) &&
                   (timer->end || TRY(hipEventCreate, &timer->end));
    if (current != timer->device)
        TRY(hipSetDevice, current);
    return is_made;
}

struct timer *begin_timing(int device, void *stream)
{
    struct lane *lane = own_lane ?: take_lane();
    struct timer *timer = lane ? take_timer(lane, device) : NULL;
    if (!timer)
        return NULL;
    timer->stream = plain_stream(stream);
    timer->is_timed =
        lane->in_flight < MAX_TIMED && ((timer->start && timer->end) || make_events(timer));
    timer->issued_ns = vrs_now_ns();
    timer->is_timed = timer->is_timed && TRY(hipEventRecord, timer->start, timer->stream);
    return timer;
}

void end_timing(struct timer *timer, const vrs_activity_event *work)
{
    if (!work) {
        keep_spare(timer);
        return;
    }
    timer->is_timed = timer->is_timed && TRY(hipEventRecord, timer->end, timer->stream);
    timer->work = *work;
    use_device(timer->device);
    timer->lane->in_flight++;
    push(&timer->lane->issued, timer);
}

/* ---- Collecting ----------------------------------------------------------------------------- */

static void take_issued(struct lane *lane)
{
    struct timer **end = &lane->waiting;
    while (*end)
        end = &(*end)->next;
    for (struct timer *timer = atomic_exchange(&lane->issued, NULL), *next; timer; timer = next) {
        next = timer->next;
        timer->next = *end;
        *end = timer;
    }
}

/* A stream works in order, so nothing behind its first unfinished work is asked about. */
struct busy_streams {
    size_t count;
    const struct timer *first[MAX_BUSY_STREAMS];
};

static bool has_finished(struct timer *timer, struct busy_streams *busy)
{
    timer->is_timed &= timer->resets == device_resets[timer->device];
    if (!timer->is_timed)
        return true;
    for (size_t i = 0; i < busy->count; i++)
        if (busy->first[i]->stream == timer->stream && busy->first[i]->device == timer->device)
            return false;
    /* Not hipEventQuery, which in recent runtimes reads the event's stream even if it is gone. */
    hip_result result = ASK(hipEventElapsedTime, &timer->length_ms, timer->start, timer->end);
    if (result == HIP_NOT_READY && busy->count < MAX_BUSY_STREAMS)
        busy->first[busy->count++] = timer;
    timer->is_timed = result == HIP_OK || result == HIP_NOT_READY;
    return result != HIP_NOT_READY;
}

bool collect_work(void)
{
    bool is_any_left = false;
    struct timer *finished = NULL, **end = &finished;
    for (struct lane *lane = lanes; lane; lane = lane->next) {
        struct busy_streams busy = {0};
        take_issued(lane);
        for (struct timer **link = &lane->waiting, *timer; (timer = *link);) {
            if (has_finished(timer, &busy)) {
                *link = timer->next;
                *end = timer;
                end = &timer->next;
            } else {
                link = &timer->next;
            }
        }
        is_any_left |= lane->waiting != NULL;
    }
    *end = NULL;
    place_work(finished);
    for (struct timer *timer = finished, *next; timer; timer = next) {
        next = timer->next;
        vrs_record(VRS_EVENT_ACTIVITY, &timer->work, sizeof timer->work);
        timer->lane->in_flight--;
        push(&timer->lane->returned, timer);
    }
    return is_any_left;
}
