/* Where the library's messages go: misuse of a resource, and what a program asks to have logged. */
#ifndef VRAMSCOPE_LOG_H
#define VRAMSCOPE_LOG_H

#include <vramscope/status.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum vrs_log_level {
    VRS_LOG_DEBUG = 0,
    VRS_LOG_INFO = 1,
    VRS_LOG_WARNING = 2,
    VRS_LOG_ERROR = 3,
    VRS_LOG_OFF = 4,
} vrs_log_level;

/* Gets one message at a time, of one or more lines, with no last newline. It must not use a
 * resource. */
typedef void vrs_log_fn(void *context, vrs_log_level level, const char *message);

/* Sends messages of `level` and above to `callback`, or to stderr if that is NULL. Once this
 * returns, the old callback is not running. Until it is called, stderr gets warnings and errors, or
 * what VRAMSCOPE_LOG names: debug, info, warning, error or off. Thread-safe. */
VRS_API void vrs_set_log_callback(vrs_log_level level, vrs_log_fn *callback, void *context);

#ifdef __cplusplus
}
#endif

#endif
