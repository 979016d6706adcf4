/*
 * Measures a stretch of the calling program while it is being recorded.
 * Link with -lvramscope-analysis -lvramscope.
 *
 * A meter goes by time, so it counts what every thread of the process does. Any number may be
 * running, on any threads, but use each from one thread at a time. A forked child may go on using
 * one, and then sees its own blocks alone.
 *
 * The figures are those of a report, and come from the process's trace. The first reading goes
 * through all of it and later ones through what is new; the live blocks stay in memory between
 * them. These functions call malloc, so never call them from an allocator or a signal handler.
 */
#ifndef VRAMSCOPE_METER_H
#define VRAMSCOPE_METER_H

#include <vramscope/event.h>
#include <vramscope/observed.h>
#include <vramscope/status.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct vrs_meter vrs_meter;

/* What one memory went through from a meter's start to its latest reading. */
typedef struct vrs_measurement {
    vrs_space space;
    int64_t device;      /* the runtime's ordinal; -1 when unknown, and for the host's memories */
    const char *runtime; /* this and the next two are NULL when unknown */
    const char *device_name;
    const char *device_uuid;
    int64_t allocations, frees; /* -1 when unknown, because a ring has folded the meter's start */

    /* Allocated bytes less those at the start: at their highest, and now. */
    vrs_observed peak_bytes;
    vrs_observed leftover_bytes; /* below 0 if more was freed than allocated */

    vrs_observed initial_allocated_bytes, peak_allocated_bytes, final_allocated_bytes;
    vrs_observed initial_reserved_bytes, peak_reserved_bytes, final_reserved_bytes;
} vrs_measurement;

/* Starts a meter, which only notes the time. VRS_ERROR_NOT_FOUND if nothing is recording. */
VRS_API vrs_status vrs_meter_create(vrs_meter **out);

/* Takes NULL. */
VRS_API void vrs_meter_destroy(vrs_meter *meter);

/* Takes a reading, and leaves the meter running. VRS_ERROR_IO if the recording has stopped. */
VRS_API vrs_status vrs_meter_read(vrs_meter *meter);

/* The latest reading of each memory that the process has used; NULL after the last. They come in
 * the order of vrs_space, and within a space the highest `peak_bytes` first. Each lives until the
 * meter is read again or destroyed. */
VRS_API const vrs_measurement *vrs_meter_measurement(const vrs_meter *meter, size_t index);

#ifdef __cplusplus
}
#endif
#endif
