/* The processes in a folder. A thread of its own can keep their snapshots fresh, so that neither a
 * long trace nor a large library's symbols hold up whoever draws them. */
#pragma once

#include "live/tail.h"

#include <pthread.h>

struct vrs_job {
    const char *path;
    struct vrs_tail_control control;
    VRS_ARRAY(struct vrs_tail *) tails;
    struct vrs_map by_path;
    struct vrs_places places;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t wake;
    VRS_ARRAY(struct vrs_live_snapshot *) snapshots; /* in the order of the tails */
    bool is_paused;                                  /* the snapshots stay as they are */
    bool is_current;                                 /* every file has been read once */
    char problem[512];                               /* why the last round failed, or "" */
};

/* `path` is a folder or a trace, and is not copied. */
void vrs_job_init(struct vrs_job *job, const char *path);
void vrs_job_deinit(struct vrs_job *job);

/* One round over the files. One that cannot be read gets a snapshot that says so. */
vrs_status vrs_job_refresh(struct vrs_job *job);

/* Starts the thread, which makes rounds until vrs_job_deinit. */
vrs_status vrs_job_follow(struct vrs_job *job);
