/*
 * The event model: what a back end records, a trace stores and a reader returns.
 *
 * A trace is a set of definitions (devices, heaps, functions, names, stacks) and a sequence of
 * events that refer to them by id. Ids count from 1 within their kind, and 0 means "none".
 *
 * Every field of an event is 64 bits wide, and 0 is always its "nothing to say" value. Later
 * versions only append fields, event types and flags: skip what you do not know. So an event's
 * struct needs no `struct_size`: vrs_record takes its size, and a reader gives 0 for what a trace
 * lacks.
 */
#ifndef VRAMSCOPE_EVENT_H
#define VRAMSCOPE_EVENT_H

#include <stddef.h>
#include <stdint.h>

typedef uint64_t vrs_id;

/* ---- Definitions ---------------------------------------------------------------------------- */

typedef enum vrs_space {
    VRS_SPACE_DEVICE = 0,
    VRS_SPACE_MANAGED = 1, /* moves between a device and the host on demand */
    VRS_SPACE_PINNED = 2,  /* page-locked host memory; never counts against a device */
    VRS_SPACE_HOST = 3,
} vrs_space;

enum vrs_device_flags {
    /* The runtime has no way to tell how much of the device one process uses. */
    VRS_DEVICE_NO_PROCESS_TOTAL = 1 << 0,
    /* All host memory that its runtime pins or registers is recorded, with its addresses, from the
     * process's start. So the host end of a copy that lies in no block is pageable. */
    VRS_DEVICE_PINNED_TRACED = 1 << 1,
};

typedef struct vrs_device_info {
    size_t struct_size;
    const char *runtime;     /* "opencl", "cuda", ... */
    const char *name;        /* this and the next two are NULL when unknown */
    const char *uuid;        /* the instance's, on a partitioned device */
    const char *pci_address; /* "0000:3b:00.0" */
    int64_t ordinal;         /* the runtime's number for it; -1 for a group of devices */
    uint64_t capacity_bytes; /* 0 when unknown */
    uint64_t flags;          /* vrs_device_flags */
} vrs_device_info;

enum vrs_heap_flags {
    /* Sizes include the allocator's rounding; otherwise they are what the caller asked for. */
    VRS_HEAP_ROUNDED = 1 << 0,
    /* Blocks are named by handles or offsets, so nothing is inferred from their values. */
    VRS_HEAP_HANDLES = 1 << 1,
    /* It holds more than its blocks. Without segments or totals, "reserved" is then unknown. */
    VRS_HEAP_CACHING = 1 << 2,
    /* Its blocks come straight from a driver, and never lie inside another heap's. */
    VRS_HEAP_DRIVER = 1 << 3,
    /* Its blocks are a framework's tensors, and reports call them so. */
    VRS_HEAP_TENSORS = 1 << 4,
    /* It may have held blocks when the trace began, and the trace does not say how much. */
    VRS_HEAP_JOINED_LATE = 1 << 5,
};

/* One allocator's book on one memory. */
typedef struct vrs_heap_info {
    size_t struct_size;
    const char *name;
    const char *runtime; /* NULL when unknown */
    vrs_space space;
    vrs_id device;   /* 0 to name the device by `runtime` and `ordinal` instead */
    int64_t ordinal; /* -1 when unknown */
    vrs_id parent;   /* the heap whose blocks it carves up; 0 to find those by address */
    uint64_t flags;  /* vrs_heap_flags */
} vrs_heap_info;

/* An API function whose calls are recorded. */
typedef struct vrs_function_info {
    size_t struct_size;
    const char *runtime;
    const char *name;
    /*
     * One "name:type" or "name:type/tag" for each recorded argument, joined by commas. The types
     * are u (unsigned), i (signed), x (flags), p (an address or handle) and s (the id of a name).
     * An out-parameter holds what the call stored there. A tag says what an argument means:
     *
     *   dst, src   where a copy or a fill writes, and where a copy reads
     *   bytes      a factor of how much it copies or fills; a rectangle has two
     *   kernel     the name, which may be mangled, of the kernel that it launches
     *   stream     the call's stream, so that 0 is known to be the default one
     *   any other  the C type of an enum, such as hipMemcpyKind; readers name the values they know
     *
     * For example "dst:p/dst,src:p/src,sizeBytes:u/bytes,kind:u/hipMemcpyKind,stream:p/stream".
     * Where a function has no tags, readers go by the names that the runtimes' headers use.
     */
    const char *parameters;
} vrs_function_info;

/* ---- Events --------------------------------------------------------------------------------- */

typedef enum vrs_event_type {
    VRS_EVENT_ALLOC = 1,
    VRS_EVENT_FREE = 2,
    VRS_EVENT_MAP = 3,
    VRS_EVENT_UNMAP = 4,
    VRS_EVENT_FAILURE = 5,
    VRS_EVENT_HEAP_TOTALS = 6,
    VRS_EVENT_HEAP_END = 7,
    VRS_EVENT_SAMPLE = 8,
    VRS_EVENT_CALL = 9,
    VRS_EVENT_ACTIVITY = 10,
    VRS_EVENT_RANGE_BEGIN = 11,
    VRS_EVENT_RANGE_END = 12,
    VRS_EVENT_LOST = 13,
    VRS_EVENT_THREAD = 14,
    VRS_EVENT_SUMMARY = 15, /* stands for events that were folded away */
} vrs_event_type;

enum vrs_block_flags {
    /* The heap carves this block up. Segments and plain blocks of one heap have separate ids. */
    VRS_BLOCK_SEGMENT = 1 << 0,
    /* `block` is a handle. The block has an address only while it is mapped. */
    VRS_BLOCK_HANDLE = 1 << 1,
    /* It was live before the trace began: it holds memory, but is not counted as an allocation. */
    VRS_BLOCK_PREEXISTING = 1 << 2,
    /* It lives as long as the code that declares it, so it is never a leak. */
    VRS_BLOCK_STATIC = 1 << 3,
    /* The memory is somebody else's (the program's own array, another process's) and not counted.
     */
    VRS_BLOCK_BORROWED = 1 << 4,
    /* On a free: a teardown ended the block, not the program. It stays outstanding. */
    VRS_BLOCK_RECLAIMED = 1 << 5,
};

/* Record it after the real allocation, so that a reused address sorts rightly across threads. */
typedef struct vrs_alloc_event {
    vrs_id heap;
    uint64_t block; /* its address, or any handle that is unique among the heap's live blocks */
    uint64_t bytes;
    vrs_id stack;
    uint64_t stream;
    uint64_t flags; /* vrs_block_flags */
} vrs_alloc_event;

/* Record it before the real free. */
typedef struct vrs_free_event {
    vrs_id heap;
    uint64_t block;
    uint64_t stream;
    uint64_t flags; /* vrs_block_flags */
} vrs_free_event;

/* A block gains or loses an address range. Mapping takes no memory. */
typedef struct vrs_map_event {
    vrs_id heap;
    uint64_t block;
    uint64_t address;
    uint64_t bytes;
    uint64_t flags; /* VRS_BLOCK_SEGMENT if the block was stated as one */
} vrs_map_event;

enum vrs_failure_flags {
    VRS_FAILURE_LIMIT = 1 << 0,     /* a cap refused it, whatever was free */
    VRS_FAILURE_RECOVERED = 1 << 1, /* the source knows that a retry succeeded */
    /* The thread goes on to make room. Its next failure of this heap and size replaces this one,
     * and its next block of at least this size in this memory means that it recovered. */
    VRS_FAILURE_MAY_RETRY = 1 << 2,
};

/* A request refused for lack of memory or for its size. Record totals and a sample just before. */
typedef struct vrs_failure_event {
    vrs_id heap;
    uint64_t bytes; /* 0 when unknown */
    vrs_id stack;
    uint64_t flags;       /* vrs_failure_flags */
    uint64_t limit_bytes; /* with VRS_FAILURE_LIMIT, the cap; 0 when unknown */
    vrs_id limit_name;    /* with VRS_FAILURE_LIMIT, what the cap is called */
    vrs_id error_name;    /* the runtime's name for the error */
} vrs_failure_event;

enum vrs_totals_fields {
    VRS_TOTALS_ALLOCATED = 1 << 0,
    VRS_TOTALS_RESERVED = 1 << 1,
    VRS_TOTALS_LARGEST_FREE = 1 << 2,
};

/* A pool's own figures. */
typedef struct vrs_heap_totals_event {
    vrs_id heap;
    uint64_t known; /* vrs_totals_fields: which of those below hold a figure */
    uint64_t allocated_bytes;
    uint64_t reserved_bytes;
    uint64_t largest_free_bytes;
    uint64_t as_of_ns; /* when the figures held, if they arrive late; 0 for now */
} vrs_heap_totals_event;

/* A heap is torn down: its live blocks are reclaimed. */
typedef struct vrs_heap_end_event {
    vrs_id heap;
} vrs_heap_end_event;

enum vrs_sample_fields {
    VRS_SAMPLE_CAPACITY = 1 << 0,
    VRS_SAMPLE_FREE = 1 << 1,
    VRS_SAMPLE_PROCESS = 1 << 2,
    VRS_SAMPLE_OTHERS = 1 << 3,
};

/* The driver's figures for a device. */
typedef struct vrs_sample_event {
    vrs_id device;
    uint64_t known; /* vrs_sample_fields: which of those below hold a figure */
    uint64_t capacity_bytes;
    uint64_t free_bytes;
    uint64_t process_bytes; /* held by this process */
    uint64_t others_bytes;  /* held by all other processes */
} vrs_sample_event;

enum vrs_call_flags {
    VRS_CALL_FAILED = 1 << 0,
    VRS_CALL_LAUNCHED = 1 << 1,  /* an activity with this call's id is due */
    VRS_CALL_NO_RESULT = 1 << 2, /* the source does not say what it returned */
};

enum {
    VRS_CALL_MAX_ARGS = 16
};

/* An API call, recorded as it returns: the event's time is its end. */
typedef struct vrs_call_event {
    vrs_id function;
    uint64_t start_ns;
    uint64_t call;  /* unique in the process; ties activities to the call */
    int64_t result; /* the runtime's own code, which readers name by the function's runtime */
    vrs_id stack;
    uint64_t stream;
    uint64_t flags;                   /* vrs_call_flags */
    uint64_t args[VRS_CALL_MAX_ARGS]; /* as the function's `parameters` describe them */
} vrs_call_event;

typedef enum vrs_activity_kind {
    VRS_ACTIVITY_KERNEL = 1,
    VRS_ACTIVITY_COPY = 2,
    VRS_ACTIVITY_MEMSET = 3,
} vrs_activity_kind;

typedef enum vrs_direction {
    VRS_DIRECTION_UNKNOWN = 0,
    VRS_DIRECTION_HOST_TO_DEVICE = 1,
    VRS_DIRECTION_DEVICE_TO_HOST = 2,
    VRS_DIRECTION_WITHIN_DEVICE = 3,
    VRS_DIRECTION_BETWEEN_DEVICES = 4,
    VRS_DIRECTION_WITHIN_HOST = 5,
} vrs_direction;

/* What lies at one end of a copy. */
typedef enum vrs_endpoint {
    VRS_ENDPOINT_UNKNOWN = 0,
    VRS_ENDPOINT_PAGEABLE = 1,
    VRS_ENDPOINT_PINNED = 2,
    VRS_ENDPOINT_DEVICE = 3,
    VRS_ENDPOINT_MANAGED = 4,
} vrs_endpoint;

/* Work that a device did. These arrive late and in any order: the event's time is the arrival. */
typedef struct vrs_activity_event {
    uint64_t kind; /* a vrs_activity_kind */
    vrs_id device;
    uint64_t start_ns; /* on the trace's clock; start_ns >= end_ns when the times are unknown */
    uint64_t end_ns;
    vrs_id name; /* the kernel's, or the copying function's */
    uint64_t call;
    vrs_id stack; /* of that call */
    uint64_t stream;
    uint64_t bytes;     /* 0 when unknown */
    uint64_t direction; /* a vrs_direction */
    uint64_t source;    /* this and the next: an address or a block's handle */
    uint64_t destination;
    uint64_t source_kind; /* this and the next: a vrs_endpoint, if the runtime states it */
    uint64_t destination_kind;
} vrs_activity_event;

/* A named phase of the program; a beginning carries the name as the event's text. */
typedef struct vrs_range_event {
    uint64_t range; /* 0 for ranges that nest on their thread; else pairs a beginning and an end */
} vrs_range_event;

/* The source dropped records. */
typedef struct vrs_lost_event {
    uint64_t count; /* 0 when nobody can tell how many */
    uint64_t type;  /* their vrs_event_type; 0 when they may have been of any */
} vrs_lost_event;

/* Written by the recorder now and then for each thread; ties the trace's clock to the calendar. */
typedef struct vrs_thread_event {
    uint64_t thread;
    uint64_t unix_ns;
} vrs_thread_event;

enum {
    VRS_EVENT_MAX_FIELDS = 32
};

/* One row of what the events that were folded away added up to; docs/formats/summary-rows.md has
 * the kinds. The blocks that were live then come between the rows, with VRS_BLOCK_PREEXISTING. */
typedef struct vrs_summary_event {
    uint64_t kind;
    uint64_t words[VRS_EVENT_MAX_FIELDS - 1];
} vrs_summary_event;

/* Closed: its members grow within `fields`, so it may be copied. */
typedef struct vrs_event {
    vrs_event_type type;
    uint64_t time_ns; /* since the trace's start; for a source with no times, the event's number */
    uint64_t thread;  /* the system's thread id; 0 when unknown */
    const char *text; /* NULL for types that have none */
    union {
        vrs_alloc_event alloc;
        vrs_free_event free;
        vrs_map_event map; /* VRS_EVENT_MAP and VRS_EVENT_UNMAP */
        vrs_failure_event failure;
        vrs_heap_totals_event totals;
        vrs_heap_end_event heap_end;
        vrs_sample_event sample;
        vrs_call_event call;
        vrs_activity_event activity;
        vrs_range_event range; /* VRS_EVENT_RANGE_BEGIN and VRS_EVENT_RANGE_END */
        vrs_lost_event lost;
        vrs_thread_event thread_info;
        vrs_summary_event summary;
        uint64_t fields[VRS_EVENT_MAX_FIELDS];
    };
} vrs_event;

#endif
