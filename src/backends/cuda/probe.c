/* Whether this machine's CUDA can be recorded. */
#include "devices.h"
#include "library.h"
#include "management.h"

#include <dlfcn.h>
#include <limits.h>

static bool probe_driver(vrs_finding_fn *say)
{
    void *driver = dlopen(DRIVER_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    CUresult (*init)(unsigned), (*get_version)(int *), (*get_name)(CUresult, const char **);
    if (!driver || !BIND(driver, init, "cuInit") ||
        !BIND(driver, get_version, "cuDriverGetVersion")) {
        say(VRS_FINDING_PROBLEM, "no NVIDIA driver (" DRIVER_LIBRARY ") was found");
        say(VRS_FINDING_REMEDY, "For CUDA, install it; in a container, pass the GPUs in.");
        return false;
    }
    int version = 0;
    get_version(&version);
    tell(say, VRS_FINDING_GOOD, "driver: CUDA %d.%d", version / 1000, version % 1000 / 10);
    CUresult result = init(0);
    const char *name = NULL;
    if (result == CUDA_SUCCESS)
        return true;
    if (BIND(driver, get_name, "cuGetErrorName"))
        get_name(result, &name);
    tell(say, VRS_FINDING_PROBLEM, "cuInit failed with error %d (%s)", result, name ?: "unnamed");
    say(VRS_FINDING_REMEDY, "See whether nvidia-smi works, and what CUDA_VISIBLE_DEVICES allows.");
    return false;
}

static void probe_devices(vrs_finding_fn *say)
{
    static struct device_state state;
    struct identity device;
    for (int ordinal = 0; is_device(ordinal) && identify_device(ordinal, &device); ordinal++) {
        tell(say, VRS_FINDING_GOOD, "device %d: %s, %.1f GiB", ordinal, device.name,
             (double)device.capacity_bytes / (1 << 30));
        void *handle;
        if (open_managed_device(device.uuid, &handle) != VRS_OK ||
            read_device_state(handle, &state) != VRS_OK)
            tell(say, VRS_FINDING_GOOD, "  its free memory is unknown: %s", vrs_last_error());
    }
}

static void ignore(void *context, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                   const void *data)
{
    (void)context, (void)domain, (void)id, (void)data;
}

/* Some versions of CUPTI crash where there is no driver, so it comes last. */
void probe_cuda(vrs_finding_fn *say)
{
    if (!probe_driver(say))
        return;
    probe_devices(say);
    CUpti_SubscriberHandle subscriber;
    vrs_status status = open_cupti();
    if (status == VRS_OK) {
        char path[PATH_MAX];
        tell(say, VRS_FINDING_GOOD, "CUPTI: %s (version %u)",
             realpath(cupti.path, path) ?: cupti.path, cupti.version);
        status = subscribe(ignore, &subscriber);
    }
    if (status != VRS_OK)
        say(VRS_FINDING_PROBLEM, vrs_last_error());
    if (status == VRS_ERROR_NOT_FOUND)
        say(VRS_FINDING_REMEDY,
            "A program that brings its own, as PyTorch does, is recorded anyway.");
}
