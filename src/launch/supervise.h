/* Runs a command as if this process were not in between. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <vramscope/status.h>

struct vrs_outcome {
    pid_t pid;
    int wait_status;    /* as from waitpid */
    int exec_error;     /* why the command could not be started, or 0 */
    bool has_survivors; /* processes that it started are known to be running still */
};

/* Starts it, passes on the signals that are sent to this process, and waits for it. */
vrs_status vrs_supervise(char *const *argv, struct vrs_outcome *out);

/* Ends this process as the command ended: with its status, or by its signal. */
_Noreturn void vrs_end_as(const struct vrs_outcome *outcome);
