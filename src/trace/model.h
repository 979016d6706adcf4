/*
 * The inside of a vrs_trace: its definitions, and a source of events. The .vrs reader is one
 * source; an importer is another, and fills in the same tables.
 */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/map.h"
#include "trace/format.h"

#include <vramscope/trace.h>

/* How PyTorch's profiler names the running of a node, whose name follows. */
#define VRS_BACKWARD_OPERATOR "autograd::engine::evaluate_function: "

struct vrs_source {
    /* Events come in time order, and refer only to what is defined. */
    vrs_status (*next)(struct vrs_source *source, const vrs_event **out);
    void (*rewind)(struct vrs_source *source);
    double (*fraction_read)(const struct vrs_source *source);
    void (*destroy)(struct vrs_source *source);
};

struct vrs_module {
    const char *path;
    const char *build_id; /* NULL if it has none; then the next two identify it */
    uint64_t size_bytes, modified_ns;
    uint64_t flags;
    bool was_tried;
    struct vrs_object *object; /* its file on this machine, if that is still the same build */
};

/* What one address stands for: one frame, or several where functions were inlined. */
struct vrs_symbol {
    vrs_frame frame;
    struct vrs_symbol *outer;
    bool is_fresh; /* read from this machine's files rather than from the trace */
};

/* The frames of `outer`, in runs that each stand for one frame of `inner`, and the rest after it.
 */
struct vrs_join {
    vrs_id inner, outer;
    unsigned nesting; /* 1 if neither part is a join */
    size_t run_count;
    struct vrs_run {
        uint64_t place, depth;
    } runs[];
};

struct vrs_raw_stack {
    const vrs_stack *resolved;
    vrs_stack_end end;
    const struct vrs_join *join; /* if it is made of two others; then it has no addresses */
    size_t depth;
    struct vrs_address {
        vrs_id module;
        uint64_t offset;
    } addresses[];
};

/* Definitions by id. An entry is NULL where the definition was lost. */
typedef VRS_ARRAY(void *) vrs_table;

struct vrs_trace {
    const char *path;
    vrs_process_info process;
    struct vrs_source *source;
    vrs_table names, devices, heaps, functions, modules, stacks;
    struct vrs_map symbols; /* (module, offset) -> struct vrs_symbol */
    VRS_ARRAY(const char *) warnings;
    VRS_ARRAY(const char *) asides; /* those of the warnings that vrs_trace_warn_aside gave */
    struct vrs_arena arena;
};

/* An empty trace of an unknown process. NULL when out of memory. */
vrs_trace *vrs_trace_create(const char *path);

static inline void vrs_trace_close_at(vrs_trace **trace)
{
    vrs_trace_close(*trace);
}

static inline void *vrs_table_get(const vrs_table *table, vrs_id id)
{
    return id < table->count ? table->items[id] : NULL;
}

/* Adds a warning, unless it is there already. */
VRS_PRINTF(2) void vrs_trace_warn(vrs_trace *trace, const char *format, ...);

/* The same, for what casts no doubt on the sizes and the order of the blocks, such as device time
 * or a lack of stacks. */
VRS_PRINTF(2) void vrs_trace_warn_aside(vrs_trace *trace, const char *format, ...);

bool vrs_is_aside(const vrs_trace *trace, const char *warning);

/* Adds a frame outside those that the address has so far. NULL when out of memory. */
struct vrs_symbol *vrs_trace_add_symbol(vrs_trace *trace, struct vrs_address address,
                                        const char *function, const char *file, uint64_t line,
                                        bool is_inlined);
