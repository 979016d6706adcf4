/* Finds each site again in another run, whose addresses, lines, folders and inlining may differ. */
#pragma once

#include "analysis/report.h"

/* A side that lacks the site has no stack, and a tally of zero. */
struct vrs_site_change {
    struct vrs_site old, new;
};

/* Largest change first. */
struct vrs_site_changes {
    struct vrs_site_change *items;
    size_t count;
};

static inline int64_t vrs_change_bytes(const struct vrs_site_change *change)
{
    return (int64_t)(change->new.tally.bytes - change->old.tally.bytes);
}

static inline uint64_t vrs_distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

/* Each site of either list is in exactly one change, unchanged ones too. Sites that read the same
 * are summed first. Running out of memory exhausts the arena. */
struct vrs_site_changes vrs_match_sites(const struct vrs_sites *old, const struct vrs_sites *new,
                                        struct vrs_arena *arena);
