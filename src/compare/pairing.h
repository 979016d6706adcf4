/* Finds each memory again in another run, whose pids, hosts and devices may differ. */
#pragma once

#include "compare/measures.h"

struct vrs_pair {
    struct vrs_subject old, new; /* one may be absent */
};

struct vrs_pairs {
    struct vrs_pair *items;
    size_t count;
};

/* Each memory is in exactly one pair: the new run's by falling peak, then those that are gone.
 * Running out of memory exhausts the arena. */
struct vrs_pairs vrs_pair_memories(const struct vrs_report *old, const struct vrs_report *new,
                                   struct vrs_arena *arena);

/* Adds a sentence if the two sides' sizes do not mean the same. */
void vrs_note_mismatch(const struct vrs_pair *pair, struct vrs_arena *arena, struct vrs_notes *out);
