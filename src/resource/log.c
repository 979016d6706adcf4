#include "resource/log.h"

#include "resource/resource.h"

#include <stdarg.h>
#include <strings.h>

enum {
    LEVEL_UNSET = -1
};

static const char *const level_names[] = {"debug", "info", "warning", "error", "off"};

/* Recursive, so that a callback may replace itself. */
static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static atomic_int least_level = LEVEL_UNSET;
static vrs_log_fn *sink;
static void *sink_context;

static int level_from_environment(void)
{
    const char *name = getenv("VRAMSCOPE_LOG") ?: "";
    for (int level = 0; level < (int)VRS_COUNT(level_names); level++)
        if (strcasecmp(name, level_names[level]) == 0)
            return level;
    return VRS_LOG_WARNING;
}

bool vrs_log_wants(vrs_log_level level)
{
    if (least_level == LEVEL_UNSET)
        atomic_compare_exchange_strong(&least_level, &(int){LEVEL_UNSET}, level_from_environment());
    return (int)level >= least_level;
}

void vrs_set_log_callback(vrs_log_level level, vrs_log_fn *callback, void *context)
{
    VRS_HOLD(&mutex);
    least_level = (int)vrs_min(level, VRS_LOG_OFF);
    sink = callback;
    sink_context = context;
}

static void deliver(vrs_log_level level, const char *message)
{
    VRS_HOLD(&mutex);
    if (!vrs_log_wants(level))
        return;
    if (sink)
        sink(sink_context, level, message);
    else
        fprintf(stderr, "vramscope: %s: %s\n", level_names[level], message);
}

void vrs_log(vrs_log_level level, const char *format, ...)
{
    if (!vrs_log_wants(level))
        return;
    int saved_errno = errno;
    char *message;
    va_list args;
    va_start(args, format);
    if (vasprintf(&message, format, args) < 0)
        message = NULL;
    va_end(args);
    deliver(level, message ?: "a message was lost for lack of memory");
    free(message);
    errno = saved_errno;
}
