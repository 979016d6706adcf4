/* A file's bytes, with each layer of compression or encoding undone. Layers are told by content. */
#pragma once

#include "base/common.h"

#include <vramscope/status.h>

enum {
    VRS_MAX_PACKINGS = 3,
    /* A file may unpack to this many times its size, and this much more. */
    VRS_MAX_EXPANSION = 500,
    VRS_FREE_EXPANSION_BYTES = 64 << 20,
};

struct vrs_unpacker;

/* `path` is not copied. */
vrs_status vrs_unpacker_create(const char *path, struct vrs_unpacker **out);
void vrs_unpacker_destroy(struct vrs_unpacker *unpacker);

/* Gives at least one byte, or none at the end. `room` is at least 4. */
vrs_status vrs_unpacker_read(struct vrs_unpacker *unpacker, void *buffer, size_t room, size_t *got);

/* After the end: whether a layer stopped in the middle. */
bool vrs_unpacker_is_cut_short(const struct vrs_unpacker *unpacker);

/* Whether opening the path again would give the same bytes. */
bool vrs_unpacker_is_plain(const struct vrs_unpacker *unpacker);

/* 0 for a pipe. */
double vrs_unpacker_fraction_read(const struct vrs_unpacker *unpacker);
