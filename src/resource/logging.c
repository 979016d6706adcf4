#include "base/place.h"
#include "resource/log.h"
#include "resource/resource.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <vramscope/adaptors.h>

struct logging {
    vrs_resource *upstream;
    pthread_mutex_t mutex; /* taken before the time is, so that rows are in order */
    FILE *file;            /* buffers rows for `fd` */
    int fd;
    pid_t owner;
    bool flushes_each_row;
    int error; /* the first errno, after which nothing is written */
    char path[];
};

/* A forked child would write the parent's buffered rows again, and its own with the same addresses.
 */
static ssize_t write_if_owner(void *state, const char *data, size_t size)
{
    const struct logging *logging = state;
    size_t done = getpid() == logging->owner ? 0 : size;
    while (done < size) {
        ssize_t written = TEMP_FAILURE_RETRY(write(logging->fd, data + done, size - done));
        if (written <= 0)
            break;
        done += (size_t)written;
    }
    return (ssize_t)done;
}

static int close_fd(void *state)
{
    return close(((const struct logging *)state)->fd);
}

static void note_outcome(struct logging *logging, bool was_written)
{
    if (was_written || logging->error)
        return;
    logging->error = errno ?: EIO;
    vrs_log(VRS_LOG_ERROR, "cannot write %s: %s. The log ends here", logging->path,
            strerror(logging->error));
}

static void write_row(struct logging *logging, const char *action, const void *ptr, size_t bytes,
                      vrs_stream stream)
{
    int saved_errno = errno;
    VRS_HOLD(&logging->mutex);
    struct timespec now;
    struct tm day;
    clock_gettime(CLOCK_REALTIME, &now);
    localtime_r(&now.tv_sec, &day);
    if (!logging->error)
        note_outcome(logging,
                     fprintf(logging->file, "%ld,%02d:%02d:%02d.%06ld,%s,%p,%zu,%#" PRIxPTR "\n",
                             syscall(SYS_gettid), day.tm_hour, day.tm_min, day.tm_sec,
                             now.tv_nsec / 1000, action, ptr, bytes, (uintptr_t)stream) > 0 &&
                         (!logging->flushes_each_row || fflush(logging->file) == 0));
    errno = saved_errno;
}

static vrs_status allocate(void *state, size_t bytes, vrs_stream stream, void **out)
{
    struct logging *logging = state;
    vrs_status status = vrs_allocate(logging->upstream, bytes, stream, out);
    if (status == VRS_OK && *out)
        write_row(logging, "allocate", *out, bytes, stream);
    if (status == VRS_ERROR_OUT_OF_MEMORY) {
        write_row(logging, "allocate failure", NULL, bytes, stream);
        VRS_HOLD(&logging->mutex); /* the program may be about to abort */
        note_outcome(logging, fflush(logging->file) == 0);
    }
    return status;
}

static void deallocate(void *state, void *ptr, size_t bytes, vrs_stream stream)
{
    struct logging *logging = state;
    write_row(logging, "free", ptr, bytes, stream);
    vrs_deallocate(logging->upstream, ptr, bytes, stream);
}

static void destroy(void *state)
{
    struct logging *logging = state;
    note_outcome(logging, fclose(logging->file) == 0);
    free(logging);
}

static const vrs_resource_ops ops = {sizeof ops, allocate, deallocate, destroy};

vrs_status vrs_logging_create(vrs_resource *upstream, const char *path,
                              const vrs_logging_options *options, vrs_resource **out)
{
    vrs_logging_options given = {0};
    vrs_status status = vrs_check_stacking(__func__, upstream, out)
                            ?: vrs_take_options(__func__, &given, sizeof given, options);
    if (status != VRS_OK)
        return status;
    if (!path)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs a path", __func__);
    VRS_AUTO_FREE struct logging *logging = malloc(sizeof *logging + strlen(path) + 1);
    if (!logging)
        return vrs_out_of_memory();
    VRS_SCOPED(vrs_place_deinit) struct vrs_place place;
    *logging = (struct logging){upstream, PTHREAD_MUTEX_INITIALIZER,
                                .fd = vrs_place_open(&place, path, O_WRONLY | O_CREAT | O_TRUNC),
                                .owner = getpid(), .flushes_each_row = given.flushes_each_row};
    if (logging->fd < 0)
        return vrs_place_error(&place, "write", path);
    logging->file = fopencookie(
        logging, "w", (cookie_io_functions_t){.write = write_if_owner, .close = close_fd});
    if (!logging->file) {
        close_fd(logging);
        return vrs_out_of_memory();
    }
    stpcpy(logging->path, path);
    fputs("Thread,Time,Action,Pointer,Size,Stream\n", logging->file);
    note_outcome(logging, fflush(logging->file) == 0);
    return vrs_adaptor_adopt("logging adaptor", &ops, vrs_take(logging), upstream, out);
}

vrs_status vrs_logging_flush(vrs_resource *logging)
{
    struct logging *state = vrs_state_for(__func__, logging, &ops);
    if (!state)
        return VRS_ERROR_INVALID_ARGUMENT;
    VRS_HOLD(&state->mutex);
    note_outcome(state, fflush(state->file) == 0);
    if (!state->error)
        return VRS_OK;
    errno = state->error;
    return vrs_io_error("write", state->path);
}
