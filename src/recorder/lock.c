#include "recorder/lock.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

/* Longer than a large process takes to fork. */
enum {
    PATIENCE_SECONDS = 2
};

#define OPEN_GATE PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t fork_gate = OPEN_GATE;
static atomic_uint intruders;     /* threads that are inside although the gate was shut */
static atomic_bool fork_is_stuck; /* somebody has waited for it in vain */

static __thread struct {
    unsigned depth;
    bool has_intruded;
} passage __attribute__((tls_model("initial-exec")));

/* After our fork handler has shut the gate, the program's own may wait for a lock that this thread
 * holds, such as its allocator's. So the wait has to end. */
static bool wait_at_gate(void)
{
    if (pthread_rwlock_tryrdlock(&fork_gate) == 0)
        return true;
    if (fork_is_stuck)
        return false;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += PATIENCE_SECONDS;
    bool has_opened = pthread_rwlock_timedrdlock(&fork_gate, &deadline) == 0;
    fork_is_stuck = !has_opened;
    return has_opened;
}

struct vrs_guard vrs_gate_enter(void)
{
    struct vrs_guard guard = {.saved_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard.cancel_state);
    if (passage.depth++ == 0) {
        passage.has_intruded = !wait_at_gate();
        if (passage.has_intruded)
            intruders++;
    }
    return guard;
}

void vrs_gate_leave(struct vrs_guard *guard)
{
    if (--passage.depth == 0) {
        if (passage.has_intruded)
            intruders--;
        else
            pthread_rwlock_unlock(&fork_gate);
    }
    pthread_setcancelstate(guard->cancel_state, NULL);
    errno = guard->saved_errno;
}

struct vrs_guard vrs_lock(void)
{
    struct vrs_guard guard = vrs_gate_enter();
    pthread_mutex_lock(&mutex);
    return guard;
}

void vrs_unlock(struct vrs_guard *guard)
{
    pthread_mutex_unlock(&mutex);
    vrs_gate_leave(guard);
}

void vrs_locks_before_fork(void)
{
    fork_is_stuck = false;
    pthread_rwlock_wrlock(&fork_gate);
}

void vrs_locks_in_parent(void)
{
    pthread_rwlock_unlock(&fork_gate);
}

bool vrs_locks_in_child(void)
{
    /* It cannot be unlocked: it knows its writer by thread id, which has just changed. */
    fork_gate = (pthread_rwlock_t)OPEN_GATE;
    return vrs_locks_are_sound();
}

bool vrs_locks_are_sound(void)
{
    return !intruders;
}
