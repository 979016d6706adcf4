#include "management.h"

#include <dlfcn.h>
#include <stdio.h>

#define LIBRARY "libnvidia-ml.so.1"

typedef int list_fn(void *device, unsigned *count, struct nvml_process *processes);

static struct {
    bool is_open;
    int (*init)(void);
    const char *(*error_string)(int);
    int (*device_by_uuid)(const char *uuid, void **device);
    int (*memory)(void *device, struct nvml_memory *memory);
    int (*memory_v2)(void *device, struct nvml_memory_v2 *memory);
    list_fn *compute, *shared, *graphics;
} nvml;

static vrs_status status_of(const char *call, int result)
{
    return result == NVML_OK ? VRS_OK
                             : vrs_set_error(VRS_ERROR_UNSUPPORTED, "%s failed with error %d (%s)",
                                             call, result, nvml.error_string(result));
}

static vrs_status open_nvml(void)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    if (!library || !BIND(library, nvml.init, "nvmlInit_v2") ||
        !BIND(library, nvml.error_string, "nvmlErrorString") ||
        !BIND(library, nvml.device_by_uuid, "nvmlDeviceGetHandleByUUID") ||
        !BIND(library, nvml.memory, "nvmlDeviceGetMemoryInfo"))
        return vrs_set_error(VRS_ERROR_NOT_FOUND,
                             "NVML cannot be loaded (%s). It comes with the driver; a container "
                             "needs the driver capability 'utility'",
                             dlerror());
    BIND(library, nvml.memory_v2, "nvmlDeviceGetMemoryInfo_v2");
    BIND(library, nvml.compute, "nvmlDeviceGetComputeRunningProcesses_v3");
    BIND(library, nvml.shared, "nvmlDeviceGetMPSComputeRunningProcesses_v3");
    BIND(library, nvml.graphics, "nvmlDeviceGetGraphicsRunningProcesses_v3");
    vrs_status status = status_of("nvmlInit", nvml.init());
    nvml.is_open = status == VRS_OK;
    return status;
}

vrs_status open_managed_device(const char *uuid, void **out)
{
    vrs_status status = nvml.is_open ? VRS_OK : open_nvml();
    if (status != VRS_OK)
        return status;
    if (!*uuid)
        return vrs_set_error(VRS_ERROR_NOT_FOUND, "the driver gave no UUID for the device");
    char of_instance[64];
    snprintf(of_instance, sizeof of_instance, "MIG%s", uuid + strlen("GPU"));
    int result = nvml.device_by_uuid(uuid, out);
    if (result != NVML_OK && nvml.device_by_uuid(of_instance, out) == NVML_OK)
        return VRS_OK;
    return status_of("nvmlDeviceGetHandleByUUID", result);
}

const struct nvml_process *listed_process(const struct device_state *state, unsigned pid)
{
    for (unsigned i = 0; i < state->process_count; i++)
        if (state->processes[i].pid == pid)
            return &state->processes[i];
    return NULL;
}

/* A process that both computes and draws is in two lists, with the same figure. */
static bool add_list(list_fn *list, void *device, struct device_state *state)
{
    /* Some drivers of release 535 write entries that are 8 bytes longer. It shows at their end. */
    static const uint64_t untouched = 0xa5a5a5a5a5a5a5a5;
    static uint64_t words[MAX_PROCESSES * 4];
    size_t stride = sizeof(struct nvml_process) / sizeof *words;
    unsigned count = MAX_PROCESSES;
    memset(words, (uint8_t)untouched, sizeof words);
    if (!list || list(device, &count, (void *)words) != NVML_OK || count > MAX_PROCESSES)
        return false;
    stride += words[count * stride] != untouched;
    for (unsigned i = 0; i < count && state->process_count < MAX_PROCESSES; i++) {
        struct nvml_process process;
        memcpy(&process, &words[i * stride], sizeof process);
        if (!listed_process(state, process.pid))
            state->processes[state->process_count++] = process;
    }
    return true;
}

vrs_status read_device_state(void *device, struct device_state *out)
{
    struct nvml_memory_v2 memory = {NVML_MEMORY_V2};
    if (!nvml.memory_v2 || nvml.memory_v2(device, &memory) != NVML_OK) {
        struct nvml_memory old;
        vrs_status status = status_of("nvmlDeviceGetMemoryInfo", nvml.memory(device, &old));
        if (status != VRS_OK)
            return status;
        memory = (struct nvml_memory_v2){.total = old.total, .free = old.free};
    }
    out->capacity_bytes = memory.total;
    out->free_bytes = memory.free;
    out->processes_bytes = memory.used;
    out->process_count = 0;
    out->has_list = add_list(nvml.compute, device, out);
    add_list(nvml.shared, device, out);
    add_list(nvml.graphics, device, out);
    return VRS_OK;
}
