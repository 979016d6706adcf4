/*
 * Somebody else's file, read once from front to back through a window. gzip and zstd are undone,
 * UTF-16 becomes UTF-8, and a byte order mark is dropped, so a reader sees none of them.
 */
#pragma once

#include "base/progress.h"

#include <vramscope/status.h>

enum {
    VRS_INFILE_HEAD_BYTES = 256 << 10, /* a new window holds this much, or else the whole file */
    VRS_INFILE_PADDING = 64,           /* this many zero bytes follow `end` */
};

struct vrs_infile {
    const char *path;
    const char *at, *end;          /* the window; a reader moves `at` past what it is done with */
    bool has_ended;                /* nothing comes after `end` */
    bool is_cut_short;             /* and that is because a compressed stream stops in the middle */
    struct vrs_progress *progress; /* may be NULL */

    struct vrs_unpacker *unpacker;
    char *buffer, *copy_path;
    size_t capacity;
    uint64_t buffer_offset;
};

/* `path` is not copied, and may be a pipe. Call vrs_infile_deinit whatever this returns. */
vrs_status vrs_infile_init(struct vrs_infile *file, const char *path);
void vrs_infile_deinit(struct vrs_infile *file);

static inline size_t vrs_infile_left(const struct vrs_infile *file)
{
    return (size_t)(file->end - file->at);
}

/* Reads on until the window holds `bytes`, or the file has ended. The window may move. It grows
 * only as data arrives, so a length that a file merely claims costs nothing. */
vrs_status vrs_infile_fill(struct vrs_infile *file, size_t bytes);

/* Of a place in the window, counted in the bytes that the reader has been given. */
static inline uint64_t vrs_infile_offset(const struct vrs_infile *file, const char *place)
{
    return file->buffer_offset + (uint64_t)(place - file->buffer);
}

/* Whether the window holds `text` anywhere. */
bool vrs_infile_mentions(const struct vrs_infile *file, const char *text);

/* For a reader that must seek, in place of reading the window: a path that has the same content.
 * It is the file's own if that will do, and else a copy in TMPDIR that lasts until deinit. */
vrs_status vrs_infile_seekable_path(struct vrs_infile *file, const char **out);
