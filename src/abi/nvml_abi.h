/* The little of NVML that we use. It is declared here because many toolkits come without nvml.h. */
#pragma once

enum {
    NVML_OK = 0,
    NVML_NEEDS_MORE_ROOM = 7,
};

struct nvml_memory {
    unsigned long long total, free, used;
};

/* Here `used` leaves out what the driver and the firmware keep for themselves. */
struct nvml_memory_v2 {
    unsigned version;
    unsigned long long total, reserved, free, used;
};

#define NVML_MEMORY_V2 ((unsigned)sizeof(struct nvml_memory_v2) | 2U << 24)

struct nvml_process {
    unsigned pid;
    unsigned long long used_bytes;
    unsigned gpu_instance, compute_instance;
};
