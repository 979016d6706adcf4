/*
 * A descriptor inside somebody else's program, which may close it and reuse its number for a file
 * of its own. So it is checked against its file's identity before every use.
 */
#pragma once

#include "base/common.h"

#include <sys/types.h>

struct vrs_descriptor {
    int fd; /* -1 for none */
    dev_t device;
    ino_t inode;
};

/* Remembers which file `fd` stands for now. */
struct vrs_descriptor vrs_descriptor_of(int fd);

/* Whether it still stands for that file. */
bool vrs_descriptor_holds(const struct vrs_descriptor *descriptor);

/* Opens a file under a high number, so that the program's own files keep the numbers that they
 * would have had. It never follows a symbolic link. On failure `fd` is -1 and errno is set. */
struct vrs_descriptor vrs_descriptor_open(int folder, const char *path, int flags);

/* Writes as much as it can, without raising SIGPIPE, if the descriptor still holds. */
void vrs_descriptor_print(const struct vrs_descriptor *descriptor, const char *const *texts);
