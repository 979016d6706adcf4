#include "ring/keeper.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/scope.h"
#include "base/system.h"
#include "base/text.h"
#include "ring/folder.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

enum {
    LONGEST_PAUSE_MS = 16, /* a busy thread records some 6 MB in that time */
    RETRY_MS = 100,
    CHECK_MS = 250,
    WATCHED_SCAN_MS = 5000, /* listing is dear on a shared file system */
    BLIND_SCAN_MS = 100,
    QUIET_FAILURES = 3, /* a word that was read as it changed looks like damage, once */
};

struct worker {
    struct vrs_keeper *keeper;
    char *path;
    struct vrs_digest name;
    pthread_t thread;
    atomic_bool has_ended;
    bool wants_retry;
    struct worker *next;
};

struct vrs_keeper {
    const char *directory, *prefix;
    int stop_fd, watch_fd;
    pthread_t thread;
    struct vrs_map seen; /* by the name's digest */
    struct worker *workers;
    atomic_bool is_done;
};

/* False if the keeper is stopping. */
static bool pause_for(const struct vrs_keeper *keeper, int ms)
{
    return poll(&(struct pollfd){keeper->stop_fd, POLLIN, 0}, 1, ms) <= 0;
}

static void keep_folded(const struct vrs_keeper *keeper, struct vrs_ring_folder *folder)
{
    uint64_t check_ns = 0, filled = 0, last_filled = 0, last_stepped = UINT64_MAX;
    unsigned failures = 0;
    for (int pause_ms = 1; pause_for(keeper, pause_ms); last_filled = filled) {
        uint64_t now_ns = vrs_clock_ns(CLOCK_MONOTONIC);
        if (now_ns >= check_ns) {
            if (!vrs_ring_folder_is_needed(folder))
                return;
            check_ns = now_ns + CHECK_MS * VRS_NS_PER_MS;
        }
        if (!vrs_ring_folder_is_due(folder, &filled)) {
            pause_ms = filled != last_filled
                           ? 1
                           : (int)vrs_min(2 * (uint64_t)pause_ms + 1, LONGEST_PAUSE_MS);
            continue;
        }
        vrs_status status = vrs_ring_folder_step(folder);
        pause_ms = status == VRS_OK ? filled == last_stepped : RETRY_MS;
        last_stepped = filled;
        if (status != VRS_OK && status != VRS_ERROR_BUSY && ++failures == QUIET_FAILURES)
            vrs_say("cannot fold a ring, so events may be lost: %s", vrs_last_error());
    }
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    {
        VRS_SCOPED(vrs_ring_folder_deinit) struct vrs_ring_folder folder;
        if (vrs_ring_folder_init(&folder, worker->path) == VRS_OK)
            keep_folded(worker->keeper, &folder);
        else
            worker->wants_retry = errno == EMFILE || errno == ENFILE || errno == ENOMEM;
    }
    worker->has_ended = true;
    return NULL;
}

/* A file for which there is no thread to be had is tried again at the next listing. */
static void adopt(struct vrs_keeper *keeper, const char *name)
{
    struct vrs_digest digest = vrs_digest_text((struct vrs_digest){0}, name);
    bool is_in_the_making = *name == '.'; /* it is about to get its real name */
    if (is_in_the_making || !vrs_starts_with(name, keeper->prefix) ||
        !vrs_ends_with(name, VRS_FILE_SUFFIX) ||
        vrs_map_get(&keeper->seen, digest.low, digest.high))
        return;
    VRS_AUTO_FREE struct worker *worker = calloc(1, sizeof *worker);
    if (!worker || asprintf(&worker->path, "%s/%s", keeper->directory, name) < 0)
        return;
    worker->keeper = keeper;
    worker->name = digest;
    worker->next = keeper->workers;
    if (pthread_create(&worker->thread, NULL, work, worker) != 0) {
        free(worker->path);
        return;
    }
    keeper->workers = vrs_take(worker);
    (void)!vrs_map_put(&keeper->seen, digest.low, digest.high, 1); /* the lock keeps twins apart */
}

static void join_workers(struct vrs_keeper *keeper, bool waits)
{
    for (struct worker **link = &keeper->workers; *link;) {
        struct worker *worker = *link;
        if (!waits && !worker->has_ended) {
            link = &worker->next;
            continue;
        }
        pthread_join(worker->thread, NULL);
        if (worker->wants_retry)
            vrs_map_take(&keeper->seen, worker->name.low, worker->name.high);
        *link = worker->next;
        free(worker->path);
        free(worker);
    }
}

static void adopt_listed(struct vrs_keeper *keeper)
{
    VRS_SCOPED(vrs_closedir_at) DIR *directory = opendir(keeper->directory);
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        adopt(keeper, entry->d_name);
}

static void adopt_created(struct vrs_keeper *keeper)
{
    _Alignas(struct inotify_event) char buffer[16 << 10];
    ssize_t size = read(keeper->watch_fd, buffer, sizeof buffer);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(buffer + at);
        if (event->len)
            adopt(keeper, event->name);
        at += (ssize_t)(sizeof *event + event->len);
    }
}

static void *watch(void *argument)
{
    struct vrs_keeper *keeper = argument;
    struct pollfd waits[] = {{keeper->stop_fd, POLLIN, 0}, {keeper->watch_fd, POLLIN, 0}};
    for (uint64_t scan_ns = 0; !waits[0].revents; poll(waits, VRS_COUNT(waits), BLIND_SCAN_MS)) {
        join_workers(keeper, false);
        if (waits[1].revents)
            adopt_created(keeper);
        uint64_t now_ns = vrs_clock_ns(CLOCK_MONOTONIC);
        if (now_ns >= scan_ns) {
            bool is_watched =
                inotify_add_watch(keeper->watch_fd, keeper->directory, IN_MOVED_TO) >= 0;
            adopt_listed(keeper);
            scan_ns = now_ns + (is_watched ? WATCHED_SCAN_MS : BLIND_SCAN_MS) * VRS_NS_PER_MS;
        }
        keeper->is_done = keeper->seen.count && !keeper->workers;
    }
    join_workers(keeper, true);
    return NULL;
}

static void release(struct vrs_keeper *keeper)
{
    vrs_close_at(&keeper->stop_fd);
    vrs_close_at(&keeper->watch_fd);
    vrs_map_deinit(&keeper->seen);
    free(keeper);
}

static int start_without_signals(struct vrs_keeper *keeper)
{
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    int error = pthread_create(&keeper->thread, NULL, watch, keeper);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return error;
}

vrs_status vrs_keeper_create(const char *directory, const char *prefix, struct vrs_keeper **out)
{
    struct vrs_keeper *keeper = calloc(1, sizeof *keeper);
    *out = NULL;
    if (!keeper)
        return vrs_out_of_memory();
    keeper->directory = directory;
    keeper->prefix = prefix;
    keeper->stop_fd = eventfd(0, EFD_CLOEXEC);
    int error = keeper->stop_fd >= 0 ? 0 : errno;
    keeper->watch_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    error = error ?: start_without_signals(keeper);
    if (error) {
        release(keeper);
        errno = error;
        return vrs_io_error("start folding the rings in", directory);
    }
    *out = keeper;
    return VRS_OK;
}

void vrs_keeper_destroy(struct vrs_keeper *keeper)
{
    if (!keeper)
        return;
    eventfd_write(keeper->stop_fd, 1);
    pthread_join(keeper->thread, NULL);
    release(keeper);
}

bool vrs_keeper_is_done(struct vrs_keeper *keeper)
{
    return keeper->is_done;
}
