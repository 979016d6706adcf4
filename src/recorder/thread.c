#include "recorder/thread.h"

#include "base/pages.h"
#include "recorder/definitions.h"
#include "recorder/lock.h"
#include "recorder/ring.h"
#include "trace/ring_format.h"

#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/* A thread's state, and who is using it. */
struct lease {
    struct vrs_thread thread;
    pid_t owner; /* 0 while it is idle, or if its owner's end cannot be seen */
};

static pthread_key_t retirement_key;
static struct vrs_thread *all_threads, *idle_threads;
static uint32_t last_lane;
static uint32_t lanes_before_search;
static pid_t process;

static struct lease *lease_of(struct vrs_thread *thread)
{
    return (struct lease *)thread;
}

static void make_idle(struct vrs_thread *thread)
{
    lease_of(thread)->owner = 0;
    thread->is_announced = false;
    thread->next_idle = idle_threads;
    idle_threads = thread;
}

/* If a later destructor records again, the thread adopts a state anew and this runs once more. */
static void retire(void *unused)
{
    (void)unused;
    if (!vrs_local.thread || !vrs_enter())
        return;
    {
        VRS_HOLD_LOCK;
        make_idle(vrs_local.thread);
        vrs_local.thread = NULL;
    }
    vrs_leave();
}

/* A thread that records after its last destructor never retires. Every thread does that if the
 * program's free makes notes, since libc calls it last. Searches that find nothing grow rarer. */
static void retire_dead_threads(void)
{
    if (last_lane < lanes_before_search)
        return;
    for (struct vrs_thread *thread = all_threads; thread; thread = thread->next) {
        pid_t owner = lease_of(thread)->owner;
        if (owner && syscall(SYS_tgkill, process, owner, 0) != 0 && errno == ESRCH)
            make_idle(thread);
    }
    if (!idle_threads)
        lanes_before_search = last_lane + last_lane / 4;
}

bool vrs_threads_init(void)
{
    process = getpid();
    return pthread_key_create(&retirement_key, retire) == 0;
}

void vrs_threads_in_child(void)
{
    for (struct vrs_thread *thread = all_threads; thread; thread = thread->next) {
        vrs_lane_reset(&thread->lane);
        /* Other threads' caches may have been in mid-change, so they are left as they lie. */
        if (thread == vrs_local.thread)
            vrs_unwinder_deinit(&thread->unwinder);
    }
    all_threads = idle_threads = vrs_local.thread = NULL;
    last_lane = lanes_before_search = 0;
    process = getpid();
}

static struct vrs_thread *create(void)
{
    struct vrs_thread *thread = vrs_pages_alloc(sizeof(struct lease));
    if (!thread || !vrs_unwinder_init(&thread->unwinder)) {
        vrs_pages_free(thread, sizeof(struct lease));
        vrs_file_fail(ENOMEM);
        return NULL;
    }
    thread->lane.id = last_lane++ + (vrs_settings.ring_bytes ? VRS_FIRST_RING_LANE : 1);
    thread->next = all_threads;
    all_threads = thread;
    return thread;
}

struct vrs_thread *vrs_thread_adopt(void)
{
    VRS_HOLD_LOCK;
    vrs_clock_calibrate();
    if (!idle_threads)
        retire_dead_threads();
    struct vrs_thread *thread = idle_threads ?: create();
    if (!thread)
        return NULL;
    idle_threads = thread->next_idle;
    /* A child of vfork leaves the state to the thread that it borrowed. */
    lease_of(thread)->owner = getpid() == process ? (pid_t)syscall(SYS_gettid) : 0;
    thread->unwinder.walker.bounds = (struct vrs_stack_bounds){0};
    vrs_unwinder_set_caller(&thread->unwinder, 0);
    pthread_setspecific(retirement_key, thread);
    return vrs_local.thread = thread;
}

static bool advance(struct vrs_lane *lane, size_t room)
{
    VRS_HOLD_LOCK;
    return vrs_definitions_open() &&
           (vrs_settings.ring_bytes ? vrs_ring_advance(lane) : vrs_lane_advance(lane, room));
}

/* One call is cheaper than a fault for each page. Kernels before 5.14 refuse, and take the faults.
 */
static void prefault(const struct vrs_chunk *chunk)
{
    int saved_errno = errno;
    madvise(chunk->header, chunk->size, MADV_POPULATE_WRITE);
    errno = saved_errno;
}

bool vrs_thread_make_room(struct vrs_thread *thread, size_t room)
{
    struct vrs_lane *lane = &thread->lane;
    room += VRS_EVENT_ROOM; /* for the announcement */
    if (lane->room < room) {
        if ((vrs_settings.ring_bytes && vrs_ring_is_full(lane)) || !advance(lane, room))
            return false;
        if (!lane->chunk.is_slot)
            prefault(&lane->chunk);
    }
    vrs_thread_event who = {(uint64_t)syscall(SYS_gettid), vrs_clock_ns(CLOCK_REALTIME)};
    vrs_thread_append(thread, VRS_EVENT_THREAD, &who, sizeof who, NULL, 0);
    thread->is_announced = true;
    return true;
}

void vrs_thread_drop_event(void)
{
    if (vrs_settings.ring_bytes && vrs_mode() == VRS_MODE_RECORDING)
        vrs_ring_note_drop();
    else
        vrs_file_count_lost();
    vrs_leave();
}

void vrs_thread_append_failure(const void *fields, size_t size)
{
    struct vrs_thread *thread = vrs_thread_enter();
    if (!thread) {
        vrs_file_count_lost();
        return;
    }
    bool is_kept = vrs_thread_has_room(thread, VRS_EVENT_ROOM);
    if (is_kept) {
        vrs_thread_append(thread, VRS_EVENT_FAILURE, fields, size, NULL, 0);
    } else if (vrs_settings.ring_bytes) {
        VRS_HOLD_LOCK;
        is_kept = vrs_ring_keep_failure(fields, size);
    }
    if (is_kept)
        vrs_leave();
    else
        vrs_thread_drop_event();
}

void vrs_thread_append(struct vrs_thread *thread, vrs_event_type type, const void *fields,
                       size_t size, const char *text, size_t text_length)
{
    struct vrs_lane *lane = &thread->lane;
    uint8_t *record = lane->at;
    vrs_lane_publish(lane, vrs_encode_event(record, &lane->deltas, type, vrs_clock_now(), fields,
                                            size, text, text_length));
    if (lane->chunk.is_mapped)
        return;
    VRS_HOLD_LOCK;
    bool is_written = vrs_mode() == VRS_MODE_RECORDING &&
                      vrs_file_write_through(&lane->chunk, record, (size_t)(lane->at - record));
    if (!is_written && type != VRS_EVENT_THREAD) /* which is not the program's */
        vrs_file_count_lost();
}
