/* The recorder's life: start, fork and exit. */
#include "recorder/recorder.h"

#include "base/settings.h"
#include "recorder/clock.h"
#include "recorder/definitions.h"
#include "recorder/file.h"
#include "recorder/hooks.h"
#include "recorder/lock.h"
#include "recorder/modules.h"
#include "recorder/plugins.h"
#include "recorder/ring.h"
#include "recorder/thread.h"
#include "trace/witness.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <vramscope/annotate.h>

struct vrs_mode_page vrs_mode_page;
struct vrs_settings vrs_settings;
__thread struct vrs_local vrs_local;

/* A fork holds the locks whether or not anything is recording, since tracking adaptors use them
 * too. It does not if it came from a signal handler that interrupted the recorder, whose locks this
 * very thread may hold. The child records only if they were held for a recording. */
static __thread bool locked_for_fork, was_recording;

static void before_fork(void)
{
    was_recording = vrs_mode() == VRS_MODE_RECORDING;
    locked_for_fork = vrs_enter_always();
    if (locked_for_fork)
        vrs_locks_before_fork();
}

static void in_parent(void)
{
    if (!locked_for_fork)
        return;
    vrs_locks_in_parent();
    vrs_leave();
}

static void in_child(void)
{
    vrs_set_mode(VRS_MODE_OFF);
    if (!locked_for_fork)
        return;
    bool is_sound = vrs_locks_in_child();
    if (!was_recording) {
        vrs_leave();
        return;
    }
    if (!is_sound) {
        vrs_file_complain("another thread was recording throughout a slow fork");
        return;
    }
    int saved_errno = errno;
    vrs_threads_in_child();
    vrs_modules_in_child();
    vrs_definitions_in_child();
    vrs_ring_in_child();
    vrs_file_in_child();
    vrs_set_mode(VRS_MODE_RECORDING);
    vrs_leave();
    errno = saved_errno;
}

static bool is_set(const char *variable)
{
    return vrs_same_text(getenv(variable), "1");
}

/* The folder is made absolute now, because the program may change directory. */
static bool read_settings(void)
{
    const char *folder = secure_getenv(VRS_ENV_OUTPUT);
    if (!folder || !*folder)
        return false;
    char *path = vrs_settings.folder;
    size_t used = *folder != '/' && getcwd(path, PATH_MAX) ? strlen(path) : 0;
    snprintf(path + used, PATH_MAX - used, "%s%s", used ? "/" : "", folder);
    const char *label = getenv(VRS_ENV_LABEL) ?: "";
    snprintf(vrs_settings.label, sizeof vrs_settings.label, "%.*s",
             (int)strcspn(label, *label == '.' ? "." : "/"), label);

    unsigned long frames = strtoul(getenv(VRS_ENV_MAX_FRAMES) ?: "", NULL, 10);
    vrs_settings.max_frames =
        (unsigned)vrs_min(frames ?: VRS_DEFAULT_MAX_FRAMES, VRS_LARGEST_MAX_FRAMES);
    uint64_t ring_bytes = strtoull(getenv(VRS_ENV_RING) ?: "", NULL, 10);
    vrs_settings.ring_bytes = ring_bytes ? vrs_max(ring_bytes, VRS_SMALLEST_RING_BYTES) : 0;
    vrs_settings.memory_only = is_set(VRS_ENV_MEMORY_ONLY);
    vrs_settings.no_mapping = is_set(VRS_ENV_NO_MAPPING);
    return true;
}

static void start(void)
{
    if (pthread_atfork(before_fork, in_parent, in_child) != 0 || !read_settings() ||
        !vrs_threads_init())
        return;
    vrs_clock_init();
    vrs_file_init();
    if ((size_t)getpagesize() <= sizeof vrs_mode_page)
        madvise(&vrs_mode_page, sizeof vrs_mode_page, MADV_WIPEONFORK);
    vrs_set_mode(VRS_MODE_RECORDING);
}

void vrs_recorder_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&once, start);
    errno = saved_errno;
}

bool vrs_is_recording(void)
{
    vrs_recorder_init();
    return vrs_mode() == VRS_MODE_RECORDING;
}

void vrs_hook_ending(vrs_ending ending)
{
    if (vrs_mode() != VRS_MODE_OFF)
        vrs_file_set_ending(ending);
}

void vrs_hook_child_ended(pid_t child, int wait_status)
{
    if (vrs_mode() == VRS_MODE_OFF)
        return;
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state); /* or the status would be lost */
    vrs_witness_death(vrs_settings.folder, child, wait_status);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

static void at_quick_exit_handler(void)
{
    vrs_hook_ending(VRS_ENDING_EXITED);
}

__attribute__((constructor)) static void on_load(void)
{
    if (!vrs_is_recording())
        return;
    int saved_errno = errno;
    at_quick_exit(at_quick_exit_handler);
    vrs_plugins_load();
    errno = saved_errno;
}

/* Nothing is torn down: other destructors and threads may go on recording to the last moment. */
__attribute__((destructor)) static void on_exit_of_process(void)
{
    if (vrs_mode() == VRS_MODE_RECORDING)
        vrs_plugins_stop();
    vrs_hook_ending(VRS_ENDING_EXITED);
}
