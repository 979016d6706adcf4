/* The figures of a memory that are compared and budgeted, and how far a run can be trusted. */
#pragma once

#include "analysis/report.h"

/* One memory of one process. Both are NULL for one that a run does not have. */
struct vrs_subject {
    const struct vrs_process_report *process;
    const struct vrs_memory_report *memory;
};

enum vrs_compared_measure {
    VRS_COMPARED_PEAK,
    VRS_COMPARED_RESERVED,
    VRS_COMPARED_OUTSTANDING,
    VRS_COMPARED_GROWTH,
    VRS_COMPARED_MEASURES,
};

struct vrs_amount {
    struct vrs_observed bytes; /* an estimated one may be too low */
    struct vrs_sites sites;
};

/* A memory that a run does not have measures 0. */
struct vrs_amount vrs_measure(struct vrs_subject subject, enum vrs_compared_measure measure,
                              struct vrs_arena *arena);

/* All the run's copies in one direction; a site's blocks are its copies. */
struct vrs_amount vrs_measure_copies(const struct vrs_report *report, vrs_direction direction,
                                     struct vrs_arena *arena);

/* Why the blocks that are live at its end are no leaks, so that growth must stand for them; NULL if
 * they are. */
const char *vrs_why_growth_is_judged(const struct vrs_process_report *process);

/* "app (pid 7), cuda device 0" */
const char *vrs_subject_name(struct vrs_subject subject, struct vrs_arena *arena);

/* Sentences for the user. A zeroed list is empty. */
struct vrs_notes {
    const char **items;
    size_t count, capacity;
};

/* Running out of memory exhausts the arena. */
VRS_PRINTF(3)
void vrs_add_note(struct vrs_notes *notes, struct vrs_arena *arena, const char *format, ...);

/* Adds a sentence for each part that is missing from a run, which they call `name`. */
void vrs_note_gaps(const struct vrs_report *report, const char *name, struct vrs_arena *arena,
                   struct vrs_notes *out);

bool vrs_has_memories(const struct vrs_report *report);
