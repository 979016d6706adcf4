/*
 * Reads traces: sealed, unsealed, still being written, cut short or damaged, and other tools' too.
 * Link with -lvramscope-analysis -lvramscope.
 *
 * Use a trace from one thread at a time. What it returns belongs to it and lives until it is
 * closed, except an event, which lives until the next one is read.
 */
#ifndef VRAMSCOPE_TRACE_H
#define VRAMSCOPE_TRACE_H

#include <stdbool.h>
#include <vramscope/event.h>
#include <vramscope/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One process's recording. */
typedef struct vrs_trace vrs_trace;

typedef enum vrs_ending {
    VRS_ENDING_KILLED = 0, /* it stopped with no goodbye: a signal, a crash or a lost machine */
    VRS_ENDING_EXITED = 1,
    VRS_ENDING_EXEC = 2, /* it became another program, which has its own trace */
    VRS_ENDING_RUNNING = 3,
    VRS_ENDING_UNKNOWN = 4, /* another tool's file, which does not say */
} vrs_ending;

enum vrs_process_flags {
    VRS_PROCESS_FORKED = 1 << 0,   /* it may free blocks that its parent allocated */
    VRS_PROCESS_NO_TIMES = 1 << 1, /* an event's time is only its number */
    /* The trace may begin after the process did, and end before it. So a free of an unknown block
     * is no mistake, and a block that is live at the end is no leak. */
    VRS_PROCESS_EXCERPT = 1 << 2,
    VRS_PROCESS_NO_HISTORY = 1 << 3, /* the trace lists what was live at one moment, and no more */
    VRS_PROCESS_NO_KERNELS = 1 << 4, /* kernels were not traced, though other device work may be */
    VRS_PROCESS_NO_COPIES = 1 << 5,  /* likewise, copies and memsets */
    VRS_PROCESS_BOOT_CLOCK = 1 << 6, /* `start_unix_ns` counts from its host's boot, not 1970 */
};

typedef struct vrs_process_info {
    const char *format;  /* "vramscope", or the kind of file that it was imported from */
    const char *host;    /* NULL when unknown */
    const char *program; /* NULL when unknown */
    int64_t pid;         /* this and the next two are -1 when unknown */
    int64_t parent_pid;
    int64_t rank;
    uint64_t rank_count;    /* how many ranks its job has; 0 when unknown */
    uint64_t start_unix_ns; /* the calendar time at which the trace's clock read 0 */
    uint64_t flags;         /* vrs_process_flags */

    vrs_ending ending;
    uint32_t signal;         /* that killed it, if its parent saw that; else 0 */
    uint64_t signal_unix_ns; /* when it saw that, to the millisecond; 0 when unknown */
    bool is_sealed;
    bool has_stopped_early; /* the recorder failed, as on a full disk, and the program went on */

    /* These three are final only after the last event has been read. */
    bool is_intact;          /* no part of the file is missing or damaged */
    bool has_uncounted_loss; /* events are missing beyond those below; nobody can tell how many */
    uint64_t lost_events;    /* events that the recorder or the reader had to drop */

    /* Its oldest events were folded into a summary, and single ones are there only from that time
     * on. Both are known once the first VRS_EVENT_SUMMARY has been read. */
    bool is_folded;
    uint64_t folded_until_ns;
} vrs_process_info;

enum vrs_frame_flags {
    VRS_FRAME_INLINED = 1 << 0,     /* it was inlined into the next frame */
    VRS_FRAME_RUNTIME = 1 << 1,     /* in vramscope or a GPU runtime */
    VRS_FRAME_SCRIPT = 1 << 2,      /* an interpreter's frame, such as Python's; it has no offset */
    VRS_FRAME_INTERPRETER = 1 << 3, /* in the Python interpreter's own native code */
    /* A framework's operator, known by its name alone. One that another operator called also has
     * VRS_FRAME_RUNTIME. */
    VRS_FRAME_OPERATOR = 1 << 4,
};

typedef struct vrs_frame {
    const char *function; /* demangled; this and the next two are NULL when unknown */
    const char *file;
    const char *module; /* the path of the executable or library */
    uint64_t offset;    /* the return address, as the module's own symbol table counts */
    uint32_t line;      /* 0 when unknown */
    uint32_t flags;     /* vrs_frame_flags */
} vrs_frame;

typedef enum vrs_stack_end {
    VRS_STACK_WHOLE = 0,
    VRS_STACK_TOO_DEEP = 1,   /* cut at the frame limit */
    VRS_STACK_UNWALKABLE = 2, /* cut at code that has no usable unwind table */
} vrs_stack_end;

typedef struct vrs_stack {
    const vrs_frame *const *frames; /* innermost first */
    size_t depth;
    vrs_stack_end end;
    /* What the frames that a report folded out of a Python stack were doing. Both are NULL in a
     * stack that has all its frames, as those of vrs_trace_stack do. */
    const char *callee;        /* what the first frame was calling */
    const char *autograd_node; /* what PyTorch's backward pass was running */
} vrs_stack;

/* Opens a trace, or another tool's file. Of a file that holds several processes it gives the first,
 * with a warning. */
VRS_API vrs_status vrs_trace_open(const char *path, vrs_trace **out);

/* Takes NULL. */
VRS_API void vrs_trace_close(vrs_trace *trace);

VRS_API const vrs_process_info *vrs_trace_process(const vrs_trace *trace);

/* Gives the next event in time order, or NULL after the last. Damage is skipped with a warning;
 * it is not an error. Every id in an event is defined or 0, and `heap`, `device` and `function`
 * are never 0. A growing trace ends where it stood when it was opened. */
VRS_API vrs_status vrs_trace_next(vrs_trace *trace, const vrs_event **out);

/* Goes back to the first event. */
VRS_API void vrs_trace_rewind(vrs_trace *trace);

/* Each returns NULL for an id that is not defined. */
VRS_API const vrs_device_info *vrs_trace_device(const vrs_trace *trace, vrs_id device);
VRS_API const vrs_heap_info *vrs_trace_heap(const vrs_trace *trace, vrs_id heap);
VRS_API const vrs_function_info *vrs_trace_function(const vrs_trace *trace, vrs_id function);
VRS_API const char *vrs_trace_name(const vrs_trace *trace, vrs_id name);

/* Gives a stack with its symbols and inlined frames; for id 0, an empty one. Symbols that the
 * trace does not hold are read from this machine's files, if those are still the same builds. */
VRS_API vrs_status vrs_trace_stack(vrs_trace *trace, vrs_id stack, const vrs_stack **out);

/* What the user should know about this trace, one sentence at a time; NULL after the last.
 * Reading events and stacks may add more. */
VRS_API const char *vrs_trace_warning(const vrs_trace *trace, size_t index);

/* The processes in some files and folders, of any format. Use it from one thread at a time. */
typedef struct vrs_traces vrs_traces;

/* Finds the files and tells their formats. It reads none of them to the end yet. */
VRS_API vrs_status vrs_traces_open(const char *const *paths, size_t count, vrs_traces **out);

/* Gives the next process, or NULL after the last. The caller closes it, before or after `traces`.
 * A file that was only found in a folder and cannot be read is left out with a warning, unless
 * none can be read. */
VRS_API vrs_status vrs_traces_next(vrs_traces *traces, vrs_trace **out);

/* About the files that were left out so far; NULL after the last. */
VRS_API const char *vrs_traces_warning(const vrs_traces *traces, size_t index);

/* Takes NULL. */
VRS_API void vrs_traces_close(vrs_traces *traces);

/* Adds symbols to a trace and compresses it, replacing the file atomically. A sealed file is left
 * alone. So is one that is still being written (VRS_ERROR_BUSY) or damaged (VRS_ERROR_FORMAT).
 * Several threads may each seal a file of their own. */
VRS_API vrs_status vrs_trace_seal(const char *path);

#ifdef __cplusplus
}
#endif
#endif
