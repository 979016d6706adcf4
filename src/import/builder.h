/*
 * One process's trace, as an importer puts it together. Definitions are made once: asking for an
 * equal one again gives the same id, and texts are copied. Events may come in any order.
 *
 * A definition gives 0 when memory runs out. The next event, or the end of the import, reports it.
 */
#pragma once

#include "import/store.h"
#include "trace/model.h"

enum {
    VRS_MAX_IMPORTED_DEVICES = 256, /* this and the next are for each process */
    VRS_MAX_IMPORTED_HEAPS = 4096,
};

/* What the times given to a builder count. */
enum vrs_clock {
    VRS_CLOCK_OWN,      /* nanoseconds that mean nothing outside this process */
    VRS_CLOCK_CALENDAR, /* nanoseconds since `epoch_unix_ns` */
    VRS_CLOCK_BOOT,     /* nanoseconds on a clock that the processes of one host share */
    VRS_CLOCK_NONE,     /* the source has no times: they number the events, from 1 */
};

struct vrs_builder {
    /* The importer fills in what it knows of `trace->process`, with texts in `trace->arena`, and
     * clears `intact` if a file is cut short. It warns with vrs_trace_warn. */
    vrs_trace *trace;
    enum vrs_clock clock;
    uint64_t epoch_unix_ns;

    struct vrs_store store;
    struct vrs_map ids; /* by the digest of a definition */
    vrs_table frames;
    vrs_status status;
};

vrs_id vrs_build_name(struct vrs_builder *builder, const char *text, size_t length);

/* A device is told by its runtime and ordinal, which may be -1. */
vrs_id vrs_build_device(struct vrs_builder *builder, const char *runtime, int64_t ordinal);

/* Adds what `more` knows of the name, UUID, PCI address and capacity. */
void vrs_build_device_details(struct vrs_builder *builder, vrs_id device,
                              const vrs_device_info *more);

/* A heap is told by its name, space, device and parent. Asking again adds to its flags. */
vrs_id vrs_build_heap(struct vrs_builder *builder, const vrs_heap_info *heap);

/* `parameters` is as in vrs_function_info. */
vrs_id vrs_build_function(struct vrs_builder *builder, const char *runtime, const char *name,
                          const char *parameters);

/* Frames have ids only so that stacks are cheap to compare. A mangled name is demangled. */
vrs_id vrs_build_frame(struct vrs_builder *builder, const vrs_frame *frame);

/* Innermost first. No frames give 0. */
vrs_id vrs_build_stack(struct vrs_builder *builder, const vrs_id *frames, size_t depth,
                       vrs_stack_end end);

/* All its times are on the builder's clock. An event at time 0 comes before all others, as a block
 * that was already live should. Events of one time keep the order in which they were added. */
vrs_status vrs_build_event(struct vrs_builder *builder, const vrs_event *event);

/* NULL when out of memory. */
struct vrs_builder *vrs_builder_create(const char *path);

/* Takes NULL. */
void vrs_builder_destroy(struct vrs_builder *builder);

/* Hands the trace over, with its times counted from the earliest. */
vrs_status vrs_builder_finish(struct vrs_builder *builder, vrs_trace **out);
