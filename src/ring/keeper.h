/* Keeps the rings in a directory folded, with a thread for each, while their processes run on this
 * machine. Any number of keepers may share a directory: each ring is folded by one at a time. */
#pragma once

#include <stdbool.h>
#include <vramscope/status.h>

struct vrs_keeper;

/* For the files whose names begin with `prefix`. Neither text is copied. It takes no signals. */
vrs_status vrs_keeper_create(const char *directory, const char *prefix, struct vrs_keeper **out);

/* Waits for the steps that are under way. Takes NULL. */
void vrs_keeper_destroy(struct vrs_keeper *keeper);

static inline void vrs_keeper_destroy_at(struct vrs_keeper **keeper)
{
    vrs_keeper_destroy(*keeper);
}

/* Whether it has come upon traces, and none of them needs it any more. */
bool vrs_keeper_is_done(struct vrs_keeper *keeper);
