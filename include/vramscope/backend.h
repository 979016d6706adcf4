/*
 * The back-end interface. A back end is a shared library that watches one runtime and records
 * events. It links libvramscope and exports vrs_backend_entry. Any number can be active at once.
 *
 * Every function here is thread-safe, preserves errno, never calls malloc and cannot fail: when
 * nothing is recording it does nothing, and what cannot be stored is counted as lost. Strings
 * are copied. Ids stay valid in a forked child, except those of stacks.
 */
#ifndef VRAMSCOPE_BACKEND_H
#define VRAMSCOPE_BACKEND_H

#include <vramscope/annotate.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only if old tables could no longer work. Tables grow by `struct_size` instead. */
#define VRS_BACKEND_ABI 1

enum vrs_backend_capabilities {
    VRS_BACKEND_MEMORY = 1 << 0,
    VRS_BACKEND_ACTIVITY = 1 << 1,
    VRS_BACKEND_CALLS = 1 << 2,
    VRS_BACKEND_SAMPLES = 1 << 3,
    VRS_BACKEND_RANGES = 1 << 4,
};

enum vrs_backend_flags {
    /* `hook_variable` holds a list: the library is put in front of the user's own entries. */
    VRS_BACKEND_HOOK_IS_LIST = 1 << 0,
};

typedef struct vrs_backend_config {
    size_t struct_size;
    bool is_memory_only; /* record no calls and no activity */
} vrs_backend_config;

typedef enum vrs_finding {
    VRS_FINDING_GOOD = 0,
    VRS_FINDING_PROBLEM = 1, /* the back end cannot record on this machine */
    VRS_FINDING_REMEDY = 2,  /* what to do about the problem just given */
} vrs_finding;

typedef void vrs_finding_fn(vrs_finding finding, const char *text);

/* Everything after `name` may be 0 or NULL. The table must outlive the process's last event. */
typedef struct vrs_backend {
    size_t struct_size;
    uint32_t abi_version;  /* VRS_BACKEND_ABI */
    const char *name;      /* as `--backends` spells it */
    const char *summary;   /* one line, for `vramscope doctor` */
    uint64_t capabilities; /* vrs_backend_capabilities */
    uint64_t flags;        /* vrs_backend_flags */

    /* The environment variable through which the runtime loads the library, such as
     * "OPENCL_LAYERS", or "LD_PRELOAD" to interpose. `vramscope run` sets it, unless it holds one
     * library and another tool has named its own. */
    const char *hook_variable;
    const char *const *other_hook_variables; /* more like it, ending with NULL */

    /* How the file names of the runtime's libraries begin, ending with NULL. Reports fold their
     * frames away, as they do the back end's own. */
    const char *const *runtime_modules;

    /* In `vramscope run`, cheaply: should it be loaded although `--backends` does not name it? */
    bool (*is_wanted)(void);

    /* In `vramscope run`: what the user should know before the command starts, or NULL. */
    const char *(*caveat)(void);

    /* In a throwaway process of `vramscope doctor`: look for the runtime, and say what is there. */
    void (*probe)(vrs_finding_fn *say);

    /* In the program, once, usually before main. On failure the message from vrs_set_error goes
     * into the report, and the program and the other back ends go on. */
    vrs_status (*start)(const vrs_backend_config *config);

    /* In the program, as it exits normally: record what is still in flight. Events are accepted
     * afterwards too. */
    void (*stop)(void);
} vrs_backend;

/* The one function that a back end exports. */
VRS_API const vrs_backend *vrs_backend_entry(void);

/* Starts a back end. One that its runtime or the dynamic loader may reach before the recorder
 * does calls this itself. Returns VRS_ERROR_EXISTS if one of that name has been registered, and
 * VRS_OK without starting it when nothing is recording. Unlike the rest, it may call malloc. */
VRS_API vrs_status vrs_backend_register(const vrs_backend *backend);

/* Each call makes a new definition. */
VRS_API vrs_id vrs_define_device(const vrs_device_info *device);
VRS_API vrs_id vrs_define_heap(const vrs_heap_info *heap);
VRS_API vrs_id vrs_define_function(const vrs_function_info *function);

/* The same id for the same text, for the fields that hold a name. Names are never forgotten. */
VRS_API vrs_id vrs_define_name(const char *text);

/* The calling thread's stack, with its Python frames. The same stack gives the same id; 0 if it
 * could not be taken. */
VRS_API vrs_id vrs_capture_stack(void);

/* For a thread that works for another: from now on its stacks go on into `stack`, which the other
 * captured. 0 ends that. Returns the value before, so that such work can nest. */
VRS_API vrs_id vrs_set_caller_stack(vrs_id stack);

/* Now, on the trace's clock. */
VRS_API uint64_t vrs_now_ns(void);

/* A new value for the `call` fields. */
VRS_API uint64_t vrs_next_call_id(void);

/* Stamps and stores an event. `fields` is the struct for `type`, and `size` its sizeof. Once this
 * returns, the event outlives even SIGKILL. */
VRS_API void vrs_record(vrs_event_type type, const void *fields, size_t size);

/* The same for a type that has a text, which is cut at 4096 bytes. */
VRS_API void vrs_record_text(vrs_event_type type, const void *fields, size_t size,
                             const char *text);

/* Tells the user something through `vramscope run` and the report. Repeats are dropped. */
VRS_API void vrs_record_notice(const char *text);

#ifdef __cplusplus
}
#endif
#endif
