#include "live/job.h"

#include "base/error.h"
#include "trace/inputs.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    REST_NS = 250 * 1000 * 1000, /* between rounds */
    NICENESS = 10,
};

void vrs_job_init(struct vrs_job *job, const char *path)
{
    *job = (struct vrs_job){
        .path = path, .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
}

void vrs_job_deinit(struct vrs_job *job)
{
    pthread_mutex_lock(&job->lock);
    job->control.should_stop = true;
    pthread_cond_signal(&job->wake);
    pthread_mutex_unlock(&job->lock);
    if (job->has_thread)
        pthread_join(job->thread, NULL);
    vrs_array_each(tail, &job->tails)
        vrs_tail_destroy(*tail);
    vrs_array_each(snapshot, &job->snapshots)
        vrs_live_snapshot_destroy(*snapshot);
    vrs_array_deinit(&job->tails);
    vrs_array_deinit(&job->snapshots);
    vrs_map_deinit(&job->by_path);
    vrs_places_deinit(&job->places);
}

static vrs_status find_tails(struct vrs_job *job)
{
    VRS_SCOPED(vrs_inputs_deinit) struct vrs_inputs inputs = {0};
    vrs_status status = vrs_inputs_add(&inputs, job->path);
    vrs_array_each(path, &inputs.files) {
        struct vrs_digest key = vrs_digest_text((struct vrs_digest){0}, *path);
        if (vrs_map_get(&job->by_path, key.low, key.high))
            continue;
        struct vrs_tail *tail = vrs_tail_create(*path, &job->control);
        if (!tail || !vrs_map_put(&job->by_path, key.low, key.high, 1) ||
            !vrs_array_push(&job->tails, tail)) {
            vrs_tail_destroy(tail);
            return vrs_out_of_memory();
        }
    }
    return status;
}

/* With the lock held. */
static void rest(struct vrs_job *job)
{
    uint64_t until_ns = vrs_clock_ns(CLOCK_REALTIME) + REST_NS;
    struct timespec until = {(time_t)(until_ns / VRS_NS_PER_SECOND),
                             (long)(until_ns % VRS_NS_PER_SECOND)};
    if (!job->control.should_stop)
        pthread_cond_timedwait(&job->wake, &job->lock, &until);
}

static vrs_status publish(struct vrs_job *job, size_t index, struct vrs_live_snapshot *snapshot)
{
    pthread_mutex_lock(&job->lock);
    while (job->is_paused && !job->control.should_stop)
        rest(job);
    struct vrs_live_snapshot *old = snapshot;
    bool fits = snapshot && vrs_array_extend(&job->snapshots, index + 1);
    if (fits) {
        old = job->snapshots.items[index];
        job->snapshots.items[index] = snapshot;
    }
    pthread_mutex_unlock(&job->lock);
    vrs_live_snapshot_destroy(old);
    return fits ? VRS_OK : vrs_out_of_memory();
}

vrs_status vrs_job_refresh(struct vrs_job *job)
{
    vrs_status listing = find_tails(job), status = VRS_OK;
    for (size_t i = 0; status == VRS_OK && i < job->tails.count && !job->control.should_stop; i++) {
        struct vrs_tail *tail = job->tails.items[i];
        bool has_changed;
        vrs_status reading = vrs_tail_update(tail, &has_changed);
        if (reading == VRS_ERROR_BUSY)
            reading = vrs_tail_update(tail, &has_changed);
        const char *problem = reading == VRS_OK ? NULL : vrs_last_error();
        if (has_changed || i >= job->snapshots.count)
            status = publish(job, i, vrs_live_snapshot_create(tail, &job->places, problem));
    }
    return status ?: listing;
}

static void *make_rounds(void *context)
{
    struct vrs_job *job = context;
    if (getpriority(PRIO_PROCESS, 0) < NICENESS)
        setpriority(PRIO_PROCESS, 0, NICENESS); /* the job comes first */
    while (!job->control.should_stop) {
        vrs_status status = vrs_job_refresh(job);
        pthread_mutex_lock(&job->lock);
        snprintf(job->problem, sizeof job->problem, "%s", status == VRS_OK ? "" : vrs_last_error());
        job->is_current = true;
        rest(job);
        pthread_mutex_unlock(&job->lock);
    }
    return NULL;
}

vrs_status vrs_job_follow(struct vrs_job *job)
{
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &old);
    errno = pthread_create(&job->thread, NULL, make_rounds, job);
    job->has_thread = !errno;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return job->has_thread ? VRS_OK : vrs_io_error("start a thread to read", job->path);
}
