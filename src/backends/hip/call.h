/* One call of the program's, from our function's entry to its return. */
#pragma once

#include "library.h"

struct call;

enum hook_flags {
    NEEDS_STACK = 1 << 0,
    FOR_MEMORY = 1 << 1,  /* the hooks run under --memory-only too */
    ONLY_FAILED = 1 << 2, /* a call that succeeds is not worth a record */
};

/* What a kind of function needs besides its record. `after` follows the record. */
struct hooks {
    void (*before)(struct call *call);
    void (*after)(struct call *call);
    unsigned flags;
};

struct function {
    struct original original;
    void *wrapper;
    const char *name, *parameters; /* each parameter follows a comma */
    const struct hooks *hooks;
    bool is_per_thread; /* its null stream is the thread's own */
    _Atomic vrs_id id, name_id;
};

enum side {
    BY_KIND, /* as the copy's `kind` says, or else the address */
    ON_HOST,
    ON_DEVICE,
};

struct transfer {
    const void *destination, *source;
    uint64_t bytes;
    int kind;
    enum side to, from;
};

struct call {
    struct function *function;

    /* The function's row fills in those of these that its hooks read. */
    void *stream;
    void **out;          /* where it stores what it makes */
    const void *subject; /* what it acts on */
    const void *detail;
    uint64_t bytes, count, flags;
    struct transfer transfer;

    /* For the hooks. */
    int device;
    vrs_id kernel;
    void *state;

    hip_result result;
    size_t argument_count;
    vrs_call_event event;
};

/* While set, calls are the runtime's own or ours, and are passed on unrecorded. */
extern __thread bool is_inside;

struct route {
    void *real; /* NULL if the runtime lacks it */
    bool is_recorded;
};

/* If the route is recorded, begin_call, the real function and end_call must follow. */
struct route enter(struct function *function, const void *caller);
void begin_call(struct call *call);
void end_call(struct call *call);

/* What to return in place of a function that the runtime lacks. */
hip_result refuse(const struct function *function);

/* Our function in place of one of the runtime's; NULL if it has none. */
void *wrapper_of(const char *name, const void *real);

extern const struct hooks plain, quiet, fetching;                       /* call.c */
extern const struct hooks device_memory, managed_memory, pinned_memory, /* memory.c */
    pitched_memory, registering, borrowing, borrowing_buffer, freeing, unregistering, closing,
    resetting;
extern const struct hooks array_by_channels, array_2d, array_3d, freeing_array;       /* arrays.c */
extern const struct hooks pooled_memory, freeing_async, creating_pool, trimming_pool, /* pools.c */
    destroying_pool;
extern const struct hooks creating_physical, importing_physical, retaining_physical, /* virtual.c */
    releasing_physical, mapping, unmapping;
extern const struct hooks creating_stream, destroying_stream, beginning_capture, /* streams.c */
    ending_capture;
extern const struct hooks naming_kernel, aliasing_kernel, unloading; /* kernels.c */
extern const struct hooks launching, launching_many, configuring, launching_configured, /* work.c */
    launching_graph, copying, copying_batch, filling;
