/* How much memory this machine has, and how much of it is free now. */
#pragma once

#include "base/observed.h"

/* A folder to read /proc, /sys and /dev from, such as a copy of another machine's. */
#define VRS_ENV_MACHINE_ROOT "VRAMSCOPE_MACHINE_ROOT"

enum {
    VRS_FIT_MAX_DEVICES = 1024
};

struct vrs_capacity {
    char name[96]; /* "" if it has none */
    vrs_observed total, free;
    bool is_unified; /* a device whose memory is the host's */
};

struct vrs_gpus {
    size_t count;
    const char *problem; /* why there are none, if a driver is there and failed */
    struct vrs_capacity items[VRS_FIT_MAX_DEVICES];
};

/* Those that a program started here would see, in its order. The drivers are asked in a child
 * process, because a broken one may crash or hang. */
void vrs_find_gpus(struct vrs_gpus *out);

/* AMD's, from the kernel alone: PyTorch brings its own HIP, so many machines have no other. */
void vrs_find_amdgpu_gpus(struct vrs_gpus *gpus);

/* Within the tightest limit of this process's control groups. Swap does not count. */
struct vrs_capacity vrs_host_capacity(void);

/* Of the file system that holds `path`. */
struct vrs_capacity vrs_disk_capacity(const char *path);
