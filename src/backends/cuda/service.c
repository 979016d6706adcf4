#include "service.h"

#include "buffers.h"
#include "callbacks.h"
#include "devices.h"
#include "pool_sizes.h"
#include "samples.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>

enum {
    PERIOD_MS = 100,
    PATIENCE_MS = 5000,
};

static pthread_t thread;
static __thread bool is_service;
static sem_t wakes;
static atomic_bool is_running, has_given_up;

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t progress;
    unsigned errands;
    uint64_t asked, done;
} desk = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static void run_errands(unsigned errands)
{
    pthread_mutex_lock(&desk.mutex);
    uint64_t asked = desk.asked;
    errands |= desk.errands;
    desk.errands = NO_ERRAND;
    pthread_mutex_unlock(&desk.mutex);

    define_wanted_devices();
    if (errands & FLUSH && check_subscription())
        flush_activity(false);
    if (errands & MEASURE_POOLS)
        measure_pools();

    pthread_mutex_lock(&desk.mutex);
    desk.done = asked;
    pthread_cond_broadcast(&desk.progress);
    pthread_mutex_unlock(&desk.mutex);
}

static void finish(void)
{
    run_errands(MEASURE_POOLS);
    if (check_subscription())
        flush_activity(true);
    sample_devices(true);
}

static void *serve(void *unused)
{
    is_service = true;
    pthread_setname_np(pthread_self(), "vramscope-cuda");
    for (uint64_t due_ns = vrs_now_ns() + PERIOD_MS * NS_PER_MS; is_running;) {
        uint64_t now_ns = vrs_now_ns();
        struct timespec deadline =
            deadline_in_ms(due_ns > now_ns ? (due_ns - now_ns) / NS_PER_MS + 1 : 0);
        sem_timedwait(&wakes, &deadline);
        bool is_due = vrs_now_ns() >= due_ns;
        run_errands(is_due ? FLUSH | MEASURE_POOLS : NO_ERRAND);
        decode_ready_buffers();
        if (is_due) {
            sample_devices(false);
            due_ns = vrs_now_ns() + PERIOD_MS * NS_PER_MS;
        }
    }
    finish();
    return unused;
}

void start_service(void)
{
    sem_init(&wakes, 0, 0);
    /* A signal meant for the program must not be handled here. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    is_running = true;
    int error = pthread_create(&thread, NULL, serve, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        is_running = false;
        notify("CUDA's records are read only at exit, because no thread could be started: %s.",
               strerror(error));
    }
}

void wake_service(void)
{
    if (is_running)
        sem_post(&wakes);
}

void await_service(unsigned errands)
{
    struct timespec deadline = deadline_in_ms(PATIENCE_MS);
    if (is_service)
        return;
    pthread_mutex_lock(&desk.mutex);
    uint64_t ticket = ++desk.asked;
    desk.errands |= errands;
    wake_service();
    while (is_running && !has_given_up && desk.done < ticket)
        if (pthread_cond_timedwait(&desk.progress, &desk.mutex, &deadline) != 0)
            has_given_up = true;
    pthread_mutex_unlock(&desk.mutex);
}

/* The exiting thread may hold a lock of CUPTI's or of ours, if a signal handler called exit. So it
 * leaves the work to the other thread, and does not wait for ever. */
void end_service(void)
{
    struct timespec deadline = deadline_in_ms(PATIENCE_MS);
    if (!atomic_exchange(&is_running, false))
        finish();
    else if (sem_post(&wakes) != 0 || pthread_timedjoin_np(thread, NULL, &deadline) != 0)
        notify("The last CUDA records were lost, because the driver did not answer at exit.");
}
