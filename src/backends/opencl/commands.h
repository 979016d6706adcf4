/* Records a call, and the device work that it launches once the device has done it. */
#pragma once

#include "opencl.h"

struct function {
    const char *name, *parameters;
    _Atomic vrs_id id;
};

/* Where it is written, it stands for one function for good. */
#define FUNCTION(name, parameters)                                 \
    ({                                                             \
        static struct function function_ = {#name, parameters, 0}; \
        &function_;                                                \
    })

/* For a call that involves no queue: take its start before the real call, and note it after. `call`
 * has the start, the result, the arguments and perhaps a stack; one that failed always gets one. */
static inline uint64_t call_start_ns(void)
{
    return memory_only ? 0 : vrs_now_ns();
}
void note_call(struct function *function, vrs_call_event *call);

/* A wrapper fills in the first part, and brackets the real call with the two functions below. */
struct command {
    struct function *function;
    cl_command_queue queue;  /* may be NULL */
    vrs_call_event call;     /* only its `args` */
    vrs_activity_event work; /* `kind` is 0 if it launches none */
    bool waits;              /* the call returns only when earlier commands are done */

    cl_event *event, own_event;
    uint64_t launched_before;
};

/* Returns the event pointer for the real call: the program's, or ours if it passed none. */
cl_event *command_begin(struct command *command, cl_event *event);

/* Returns `result`. */
cl_int command_end(struct command *command, cl_int result);

/* The program has learnt that a command is done, without a call that waits. */
void note_completion_seen(void);

/* At exit: a driver may wake the program before it calls us back, so wait a moment for the commands
 * that the program has waited for. Never for the rest: the driver is being torn down. */
void await_finished_commands(void);
