#include "service.h"

#include "call.h"
#include "devices.h"
#include "pools.h"
#include "runtime.h"
#include "streams.h"
#include "timing.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>

enum {
    PERIOD_MS = 20,
    ROUNDS_A_SAMPLE = 5,
    ROUNDS_A_SEARCH = 50,
    WORK_PATIENCE_MS = 1000,
    PATIENCE_MS = 5000,
};

static atomic_bool was_started, is_running, is_work_left;
static sem_t wakes;
static pthread_mutex_t working = PTHREAD_MUTEX_INITIALIZER, desk = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static _Atomic uint64_t asked, done;

void pause_service(void)
{
    pthread_mutex_lock(&working);
}

void resume_service(void)
{
    pthread_mutex_unlock(&working);
}

/* Asking about an event can ruin a capture of its stream, whatever our capture mode is. */
static void do_round(bool is_asked, bool is_sample_due)
{
    pause_service();
    if (is_running && !capture_count)
        is_work_left = collect_work();
    if (is_running && (is_asked || (is_sample_due && !capture_count))) {
        measure_pools();
        sample_devices();
    }
    resume_service();
}

static void *serve(void *unused)
{
    is_inside = true;
    pthread_setname_np(pthread_self(), "vramscope-hip");
    ASK(hipThreadExchangeStreamCaptureMode, &(int){HIP_CAPTURE_RELAXED});
    for (unsigned round = 0; is_running; round++) {
        uint64_t ticket = asked;
        do_round(ticket != done, round % ROUNDS_A_SAMPLE == 0);
        pthread_mutex_lock(&desk);
        done = ticket;
        pthread_cond_broadcast(&progress);
        pthread_mutex_unlock(&desk);
        if (round % ROUNDS_A_SEARCH == ROUNDS_A_SEARCH - 1)
            look_for_unseen_calls();
        struct timespec deadline = deadline_in_ms(PERIOD_MS);
        sem_timedwait(&wakes, &deadline);
    }
    return unused;
}

void await_service(void)
{
    static atomic_bool has_given_up;
    if (!is_running)
        return;
    struct timespec deadline = deadline_in_ms(PATIENCE_MS);
    pthread_mutex_lock(&desk);
    uint64_t ticket = ++asked;
    sem_post(&wakes);
    while (is_running && !has_given_up && done < ticket)
        if (pthread_cond_timedwait(&progress, &desk, &deadline) != 0)
            has_given_up = true;
    pthread_mutex_unlock(&desk);
}

void await_device_work(void)
{
    uint64_t deadline_ns = vrs_now_ns() + WORK_PATIENCE_MS * NS_PER_MS;
    await_service();
    while (is_running && is_work_left && !capture_count && vrs_now_ns() < deadline_ns) {
        nanosleep(&(struct timespec){.tv_nsec = 5 * NS_PER_MS}, NULL);
        await_service();
    }
}

/* Registered once HIP is up, this runs before the handlers that take it down. */
static void at_exit(void)
{
    KEEP_ERRNO;
    await_device_work();
    struct timespec deadline = deadline_in_ms(PATIENCE_MS);
    if (atomic_exchange(&is_running, false) && pthread_mutex_timedlock(&working, &deadline) == 0)
        resume_service();
}

void start_service(void)
{
    if (atomic_exchange(&was_started, true))
        return;
    sem_init(&wakes, 0, 0);
    is_running = true;
    pthread_t thread;
    sigset_t all, programs; /* whose signals must not be handled there */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &programs);
    int error = pthread_create(&thread, NULL, serve, NULL);
    pthread_sigmask(SIG_SETMASK, &programs, NULL);
    if (error) {
        is_running = false;
        notify("HIP's device times and free memory are missing, because no thread could be "
               "started: %s.",
               strerror(error));
        return;
    }
    pthread_detach(thread);
    atexit(at_exit);
}

void forget_service(void)
{
    is_running = false;
    pthread_mutex_init(&working, NULL);
}
