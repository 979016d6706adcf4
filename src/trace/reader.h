/* A .vrs file as a source of events: its lanes, merged by time. */
#pragma once

#include "trace/catalog.h"
#include "trace/cursor.h"

struct vrs_reader {
    struct vrs_source source;
    struct vrs_container container;
    bool writer_lives;
    bool is_of_another_boot; /* of this machine, or of any other */
    uint64_t horizon_ns;     /* later events are left out */
    VRS_ARRAY(struct vrs_cursor) cursors;
    VRS_ARRAY(struct vrs_cursor *) queue; /* a binary heap of those with an event, earliest first */
    bool has_started;
};

/* `name` is what the user calls the file at `path`. */
vrs_status vrs_reader_open(const char *name, const char *path, vrs_trace **out);

/* The time of the last event in a scanned container. */
vrs_status vrs_find_last_time(struct vrs_container *container, uint64_t *out_ns);

/* Fills in how the container's process ended, and says whether its writer still lives. */
bool vrs_describe_ending(const struct vrs_container *container,
                         const struct vrs_writer_identity *writer);

/* For a trace that vrs_reader_open made. */
static inline struct vrs_reader *vrs_reader_of(const vrs_trace *trace)
{
    return (struct vrs_reader *)trace->source;
}
