/*
 * Compiled against each version's real headers, and never run: what the back end takes the layouts
 * of CUPTI and NVML to be, they are. The offsets are spelled out so that all versions must agree.
 */
#include "abi/nvml_abi.h"
#include "backends/cuda/records.h"

#include <layouts.h>
#include <nvml.h>

#define SAME(ours, our_field, theirs, their_field, offset)                               \
    _Static_assert(offsetof(ours, our_field) == (offset) &&                              \
                       offsetof(theirs, their_field) == (offset) &&                      \
                       sizeof((ours *)0)->our_field == sizeof((theirs *)0)->their_field, \
                   #theirs "." #their_field)

/* The struct that the back end reads through, and the one that this version of CUPTI writes. */
#define FIELD(kind, field, offset) SAME(kind##_record, field, kind##_layout, field, offset)
#define WORK(kind, device_offset, correlation_offset) \
    FIELD(kind, start, 16);                           \
    FIELD(kind, end, 24);                             \
    FIELD(kind, deviceId, device_offset);             \
    FIELD(kind, contextId, (device_offset) + 4);      \
    FIELD(kind, streamId, (device_offset) + 8);       \
    FIELD(kind, correlationId, correlation_offset)

WORK(kernel, 40, 92);
FIELD(kernel, name, 104);
FIELD(kernel, graphId, 156);

WORK(copy, 32, 44);
FIELD(copy, copyKind, 4);
FIELD(copy, bytes, 8);
FIELD(copy, runtimeCorrelationId, 48);
FIELD(copy, graphId, 72);

WORK(peer_copy, 32, 60);
FIELD(peer_copy, copyKind, 4);
FIELD(peer_copy, bytes, 8);
FIELD(peer_copy, graphId, 80);

WORK(memset, 32, 44);
FIELD(memset, bytes, 8);
FIELD(memset, graphId, 72);

FIELD(memory, correlationId, 12);
FIELD(memory, timestamp, 32);
FIELD(memory, memoryPoolConfig.memoryPoolType, 80);
FIELD(memory, memoryPoolConfig.address, 88);
FIELD(memory, memoryPoolConfig.pool.size, 104);

FIELD(pool, memoryPoolOperationType, 4);
FIELD(pool, memoryPoolType, 8);
FIELD(pool, correlationId, 12);
FIELD(pool, address, 32);
FIELD(pool, size, 40);
FIELD(pool, timestamp, 56);

SAME(struct nvml_memory, total, nvmlMemory_t, total, 0);
SAME(struct nvml_memory, free, nvmlMemory_t, free, 8);
SAME(struct nvml_memory, used, nvmlMemory_t, used, 16);
SAME(struct nvml_memory_v2, version, nvmlMemory_v2_t, version, 0);
SAME(struct nvml_memory_v2, total, nvmlMemory_v2_t, total, 8);
SAME(struct nvml_memory_v2, reserved, nvmlMemory_v2_t, reserved, 16);
SAME(struct nvml_memory_v2, free, nvmlMemory_v2_t, free, 24);
SAME(struct nvml_memory_v2, used, nvmlMemory_v2_t, used, 32);
SAME(struct nvml_process, pid, nvmlProcessInfo_t, pid, 0);
SAME(struct nvml_process, used_bytes, nvmlProcessInfo_t, usedGpuMemory, 8);
SAME(struct nvml_process, gpu_instance, nvmlProcessInfo_t, gpuInstanceId, 16);
SAME(struct nvml_process, compute_instance, nvmlProcessInfo_t, computeInstanceId, 20);

#define EQUAL(ours, theirs) \
    _Static_assert((unsigned long long)(ours) == (unsigned long long)(theirs), #theirs)

EQUAL(sizeof(struct nvml_memory), sizeof(nvmlMemory_t));
EQUAL(sizeof(struct nvml_process), sizeof(nvmlProcessInfo_t));
EQUAL(NVML_MEMORY_V2, nvmlMemory_v2);
EQUAL(NVML_OK, NVML_SUCCESS);
EQUAL(NVML_NEEDS_MORE_ROOM, NVML_ERROR_INSUFFICIENT_SIZE);
