/* The memories that a model may go to: those that the user states, or else this machine's. */
#pragma once

#include "base/array.h"
#include "residency/fit/machine.h"

#include <vramscope/residency.h>

struct vrs_stated_bytes {
    bool is_stated;
    uint64_t bytes;
};

struct vrs_hardware_options {
    VRS_ARRAY(uint64_t) device_bytes;
    size_t device_count;       /* the first so many, or more of one stated size; 0 for all */
    size_t least_device_count; /* copies of one stated size, if there is no `device_count` */
    struct vrs_stated_bytes host, disk;
    bool is_unified;
    bool is_cpu; /* the host's memory is the one device, whatever GPUs there are */
};

struct vrs_hardware {
    VRS_ARRAY(struct vrs_capacity) devices; /* at least one */
    struct vrs_capacity host, disk;
    vrs_physical_semantics semantics;
    bool is_cpu;
    const char *no_gpu; /* why the host stands in for one, if nobody asked for that */
};

/* `path` is on the disk that counts. */
vrs_status vrs_hardware_init(struct vrs_hardware *hardware,
                             const struct vrs_hardware_options *options, const char *path);
void vrs_hardware_deinit(struct vrs_hardware *hardware);

/* What is free, or the whole if that is not known. */
static inline vrs_observed vrs_usable(const struct vrs_capacity *capacity)
{
    return capacity->free.status == VRS_AVAILABLE ? capacity->free : capacity->total;
}
