/* Where output goes: a file that appears whole or not at all, or else a pipe or a device. */
#pragma once

#include "base/new_file.h"
#include "output/bytes.h"

struct vrs_output {
    const char *name; /* for messages */
    int fd;
    struct vrs_bytes pending; /* writers add to this, and call vrs_output_drain now and then */
    bool is_file;             /* then `fd` is an empty draft, which can be read and seeked */
    struct vrs_new_file file;
};

#define VRS_OUTPUT_NONE ((struct vrs_output){.fd = -1})

/* `path` is "-" for stdout, and is not copied. Call vrs_output_deinit whatever this returns. */
vrs_status vrs_output_init(struct vrs_output *output, const char *path);

/* Writes what is pending, if there is enough of it. */
vrs_status vrs_output_drain(struct vrs_output *output);

/* Writes the rest, and puts a file in place. */
vrs_status vrs_output_commit(struct vrs_output *output);

/* Discards a file, unless it was committed. */
void vrs_output_deinit(struct vrs_output *output);
