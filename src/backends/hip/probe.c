/* Whether this machine has a ROCm device, and whether its HIP can be recorded. */
#include "call.h"
#include "devices.h"
#include "runtime.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define DRIVER "/dev/kfd"

/* The topology lists CPUs too, whose id is 0. */
static bool is_gpu(const char *id_path)
{
    char id[32] = "";
    FILE *file = fopen(id_path, "re");
    bool is_read = file && fgets(id, sizeof id, file);
    if (file)
        fclose(file);
    return is_read && *id != '0';
}

bool has_rocm_device(void)
{
    glob_t nodes;
    if (access(DRIVER, F_OK) != 0 ||
        glob("/sys/class/kfd/kfd/topology/nodes/*/gpu_id", 0, NULL, &nodes) != 0)
        return false;
    bool is_found = false;
    for (size_t i = 0; i < nodes.gl_pathc; i++)
        is_found |= is_gpu(nodes.gl_pathv[i]);
    globfree(&nodes);
    return is_found;
}

static void *open_runtime(void)
{
    static const char *const endings[] = {".7", ".6", ".5", ""};
    char folder[PATH_MAX], path[PATH_MAX + 32];
    snprintf(folder, sizeof folder, "%s/lib/", getenv("ROCM_PATH") ?: "/opt/rocm");
    void *runtime = NULL;
    for (size_t i = 0; !runtime && i < 2 * COUNT_OF(endings); i++) {
        snprintf(path, sizeof path, "%slibamdhip64.so%s", i < COUNT_OF(endings) ? "" : folder,
                 endings[i % COUNT_OF(endings)]);
        runtime = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    }
    return runtime;
}

static void explain_no_device(vrs_finding_fn *say)
{
    if (!has_rocm_device()) {
        say(VRS_FINDING_PROBLEM, "no ROCm device was found");
        say(VRS_FINDING_REMEDY,
            "For HIP, load the amdgpu driver; in a container, pass in " DRIVER " and /dev/dri.");
    } else if (access(DRIVER, R_OK | W_OK) != 0) {
        say(VRS_FINDING_PROBLEM, "this user may not open " DRIVER);
        say(VRS_FINDING_REMEDY, "Join the group that owns it, which is render or video.");
    } else if (hip_library.handle) {
        say(VRS_FINDING_PROBLEM, "HIP sees no device");
        say(VRS_FINDING_REMEDY, "See whether rocminfo works, and what HIP_VISIBLE_DEVICES allows.");
    } else {
        say(VRS_FINDING_PROBLEM, "no HIP runtime (libamdhip64.so) was found");
        say(VRS_FINDING_REMEDY, "Install ROCm, or set ROCM_PATH. A program that brings its own, as "
                                "PyTorch does, is recorded anyway.");
    }
}

void probe_hip(vrs_finding_fn *say)
{
    int version = 0, count = 0;
    is_inside = true;
    hip_library.handle = open_runtime();
    if (hip_library.handle) {
        bind_own_calls();
        ASK(hipRuntimeGetVersion, &version);
        if (ASK(hipGetDeviceCount, &count) != HIP_OK)
            count = 0;
    }
    if (version)
        tell(say, VRS_FINDING_GOOD, "runtime: HIP %d.%d", version / 10000000,
             version / 100000 % 100);
    for (int device = 0; device < count; device++) {
        struct identity identity;
        identify_device(device, &identity);
        tell(say, VRS_FINDING_GOOD, "device %d: %s, %.1f GiB", device, identity.name,
             (double)identity.capacity_bytes / (1 << 30));
    }
    if (!count)
        explain_no_device(say);
    else if (!has_rocm_device())
        say(VRS_FINDING_GOOD, "there is no " DRIVER ", so `run` needs --backends hip");
}
