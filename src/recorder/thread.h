/* What the recorder keeps for each thread, and how a thread appends an event. */
#pragma once

#include "recorder/clock.h"
#include "recorder/lane.h"
#include "recorder/recorder.h"
#include "recorder/unwind.h"
#include "trace/encode.h"

enum {
    VRS_NAME_CACHE_SIZE = 64
};

/* When a thread ends, the next new one takes this over, so that a program with many short-lived
 * threads needs only as many lanes, and learns its stacks only as often, as it has threads at once.
 */
struct vrs_thread {
    struct vrs_lane lane;
    bool is_announced; /* the lane's chunk says which thread is writing */
    struct vrs_unwinder unwinder;
    struct vrs_cached_name {
        struct vrs_digest digest;
        vrs_id id;
    } names[VRS_NAME_CACHE_SIZE];
    struct vrs_thread *next, *next_idle;
};

bool vrs_threads_init(void);
void vrs_threads_in_child(void);

struct vrs_thread *vrs_thread_adopt(void);
VRS_MUST_CHECK bool vrs_thread_make_room(struct vrs_thread *thread, size_t room);

/* vrs_enter, returning the thread's state. NULL if it did not enter. */
static VRS_ALWAYS_INLINE struct vrs_thread *vrs_thread_enter(void)
{
    if (unlikely(!vrs_enter()))
        return NULL;
    struct vrs_thread *thread = likely(vrs_local.thread) ? vrs_local.thread : vrs_thread_adopt();
    if (unlikely(!thread))
        vrs_leave();
    return thread;
}

static VRS_ALWAYS_INLINE bool vrs_thread_has_room(struct vrs_thread *thread, size_t room)
{
    return likely(thread->lane.room >= room && thread->is_announced) ||
           vrs_thread_make_room(thread, room);
}

/* Leaves the recorder, and counts an event for which there was no room. */
void vrs_thread_drop_event(void);

/* Enters, and makes `room` bytes free at `lane.at`. NULL if the event is lost, which it counts. */
static VRS_ALWAYS_INLINE struct vrs_thread *vrs_event_begin(size_t room)
{
    struct vrs_thread *thread = vrs_thread_enter();
    if (unlikely(!thread))
        vrs_file_count_lost();
    else if (vrs_thread_has_room(thread, room))
        return thread;
    else
        vrs_thread_drop_event();
    return NULL;
}

/* Enters, appends and leaves. Unlike other events, a failure is kept when a ring is full. */
void vrs_thread_append_failure(const void *fields, size_t size);

/* Stamps, appends and publishes an event, for which there must be room. */
void vrs_thread_append(struct vrs_thread *thread, vrs_event_type type, const void *fields,
                       size_t size, const char *text, size_t text_length);
