/*
 * Asks a trace about its API calls, whether they are HIP's, CUDA's or OpenCL's, recorded or
 * imported, finished or still being written. Link with -lvramscope-analysis -lvramscope.
 *
 * Calls are numbered from 1 to vrs_calls_count, in the order in which they returned. Ask for the
 * size of an answer, and then for the answer. Use a vrs_calls from one thread at a time.
 */
#ifndef VRAMSCOPE_CALLS_H
#define VRAMSCOPE_CALLS_H

#include <vramscope/trace.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An index of one trace's calls. */
typedef struct vrs_calls vrs_calls;

/* Reads the whole trace and leaves it rewound. The trace must stay open as long as the index. */
VRS_API vrs_status vrs_calls_open(vrs_trace *trace, vrs_calls **out);

/* Takes NULL. */
VRS_API void vrs_calls_close(vrs_calls *calls);

/* Takes in what a running program has recorded since, at the cost of that part alone. Calls keep
 * their numbers; what was missing because the device had not done the work may now be there. It
 * does nothing for a finished trace. */
VRS_API vrs_status vrs_calls_refresh(vrs_calls *calls);

/* 0 for NULL. */
VRS_API uint64_t vrs_calls_count(const vrs_calls *calls);

/* How many more calls the program made, which a ring folded away before the index was opened or
 * between two refreshes. They have no numbers. 0 for NULL. */
VRS_API uint64_t vrs_calls_folded_count(const vrs_calls *calls);

/* What can be asked. A string's size includes its NUL. */
typedef enum vrs_query_kind {
    VRS_QUERY_FUNCTION_NAME = 1,    /* a string */
    VRS_QUERY_KERNEL_NAME = 2,      /* a string, demangled; for launches */
    VRS_QUERY_COPY_SOURCE = 3,      /* a uint64_t, an address or a handle; for copies */
    VRS_QUERY_COPY_DESTINATION = 4, /* the same; for copies and fills */
    VRS_QUERY_COPY_BYTES = 5,       /* a uint64_t, in bytes; for copies and fills */
    VRS_QUERY_TEXT = 6,             /* a string, such as "hipFree(ptr=0x7f00d000)" */
    VRS_QUERY_ACTIVITY_NAME = 7,    /* a string: what the device did, such as "CopyHostToDevice" */
    VRS_QUERY_STREAM = 8,           /* a uint64_t: the stream or queue; 0 is the default stream */
    VRS_QUERY_ARGUMENTS = 9,        /* a vrs_argument_list, and then all that it points to */
} vrs_query_kind;

typedef enum vrs_argument_type {
    VRS_ARGUMENT_UNSIGNED = 0,
    VRS_ARGUMENT_SIGNED = 1, /* cast `value` to int64_t */
    VRS_ARGUMENT_FLAGS = 2,
    VRS_ARGUMENT_ADDRESS = 3, /* or a handle */
    VRS_ARGUMENT_STRING = 4,  /* `value` is 0 */
    VRS_ARGUMENT_ENUM = 5,
} vrs_argument_type;

typedef struct vrs_call_argument {
    const char *name;
    vrs_argument_type type;
    uint64_t value;
    const char *text; /* a string, or the name of an enum's value or of flags; otherwise NULL */
} vrs_call_argument;

/* Its pointers lead into the buffer that holds it, so it outlives the trace but cannot be moved. */
typedef struct vrs_argument_list {
    size_t count;
    const vrs_call_argument *const *items;
} vrs_argument_list;

/*
 * Both queries take O(log n) time. They fail with the first of these that applies:
 *
 *   VRS_ERROR_NOT_INITIALIZED   `calls` is NULL, as a failed vrs_calls_open leaves it
 *   VRS_ERROR_NO_SUCH_CALL      `call` is not between 1 and vrs_calls_count
 *   VRS_ERROR_INVALID_ARGUMENT  `kind` is none of the above, or the place for the answer is NULL
 *   VRS_ERROR_WRONG_DOMAIN      no call of this sort has it: the kernel of a copy
 *   VRS_ERROR_INFO_MISSING      such a call has it, but the trace does not say
 *   VRS_ERROR_BUFFER_TOO_SMALL  nothing is written
 */
VRS_API vrs_status vrs_call_query_size(vrs_calls *calls, vrs_id call, vrs_query_kind kind,
                                       size_t *out_bytes);

/* For VRS_QUERY_ARGUMENTS the buffer must be aligned to 8 bytes, as malloc's are. */
VRS_API vrs_status vrs_call_query(vrs_calls *calls, vrs_id call, vrs_query_kind kind,
                                  size_t buffer_bytes, void *buffer);

/* Its strings live as long as the index. */
typedef struct vrs_call_info {
    size_t struct_size;
    const char *runtime;
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t thread;         /* 0 when unknown */
    int64_t result;          /* means nothing with VRS_CALL_NO_RESULT */
    const char *result_name; /* "hipErrorOutOfMemory"; NULL when unknown */
    uint64_t flags;          /* vrs_call_flags */
    uint64_t correlation;    /* `call` in the trace's events; 0 if the source has none */
} vrs_call_info;

/* Set `out->struct_size` first. */
VRS_API vrs_status vrs_call_get_info(vrs_calls *calls, vrs_id call, vrs_call_info *out);

/* Where the call was made; an empty stack if that was not recorded. It lives as long as the index.
 */
VRS_API vrs_status vrs_call_stack(vrs_calls *calls, vrs_id call, const vrs_stack **out);

#ifdef __cplusplus
}
#endif
#endif
