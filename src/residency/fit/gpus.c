/* Asks the vendors' libraries for their devices. */
#include "abi/nvml_abi.h"
#include "base/scope.h"
#include "residency/fit/machine.h"
#include "residency/fit/system_files.h"

#include <dlfcn.h>
#include <glob.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum {
    PATIENCE_SECONDS = 30,
    CUDA_IS_STUB = 34,
    CUDA_NO_DEVICE = 100,
    CUDA_IS_INTEGRATED = 18,
    HIP_IS_INTEGRATED = 16,
    OPENCL_DEVICE_TYPE = 0x1000,
    OPENCL_TYPE_CPU = 1 << 1,
    OPENCL_MEMORY_SIZE = 0x101f,
    OPENCL_DEVICE_NAME = 0x102b,
    OPENCL_IS_UNIFIED = 0x1035,
    OPENCL_MAX_LISTED = 64,
};

/* Calls a function that gives 0 for success. False if it fails, or the library lacks it. */
#define CALL(library, name, type, ...)                      \
    ({                                                      \
        __typeof__(type) *function_ = dlsym(library, name); \
        function_ &&function_(__VA_ARGS__) == 0;            \
    })

/* NVML gives free memory without a context, which would itself take hundreds of MiB. */
static vrs_observed ask_nvml(void *nvml, const uint8_t uuid[16])
{
    static const char *const prefixes[] = {"GPU", "MIG"};
    for (size_t i = 0; nvml && i < VRS_COUNT(prefixes); i++) {
        char text[48], *end = stpcpy(text, prefixes[i]);
        for (int j = 0; j < 16; j++)
            end += sprintf(end, j == 0 || (j >= 4 && j <= 10 && j % 2 == 0) ? "-%02x" : "%02x",
                           uuid[j]);
        void *device;
        struct nvml_memory memory;
        if (CALL(nvml, "nvmlDeviceGetHandleByUUID", int(const char *, void **), text, &device) &&
            CALL(nvml, "nvmlDeviceGetMemoryInfo", int(void *, struct nvml_memory *), device,
                 &memory))
            return vrs_observed_bytes(memory.free, VRS_OBSERVATIONAL, "NVML");
    }
    return vrs_unavailable("NVML is missing, or does not know this device's memory");
}

/* The driver lists them, since only it knows what CUDA_VISIBLE_DEVICES and MIG leave. */
static void find_cuda_gpus(struct vrs_gpus *gpus)
{
    void *cuda = dlopen("libcuda.so.1", RTLD_LAZY);
    int (*init)(unsigned) = cuda ? dlsym(cuda, "cuInit") : NULL;
    int result = init ? init(0) : CUDA_IS_STUB, count = 0;
    if (result == CUDA_IS_STUB)
        return;
    if (result && result != CUDA_NO_DEVICE)
        gpus->problem = "NVIDIA's driver would not start";
    if (result || !CALL(cuda, "cuDeviceGetCount", int(int *), &count))
        return;
    void *nvml = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    int (*init_nvml)(void) = nvml ? dlsym(nvml, "nvmlInit_v2") : NULL;
    if (!init_nvml || init_nvml() != NVML_OK)
        nvml = NULL;
    for (int i = 0; i < count && gpus->count < VRS_FIT_MAX_DEVICES; i++) {
        int device, is_integrated = 0;
        size_t bytes;
        uint8_t uuid[16] = {0};
        if (!CALL(cuda, "cuDeviceGet", int(int *, int), &device, i) ||
            !CALL(cuda, "cuDeviceTotalMem_v2", int(size_t *, int), &bytes, device))
            continue;
        struct vrs_capacity *gpu = &gpus->items[gpus->count++];
        CALL(cuda, "cuDeviceGetName", int(char *, int, int), gpu->name, sizeof gpu->name - 1,
             device);
        CALL(cuda, "cuDeviceGetUuid_v2", int(uint8_t *, int), uuid, device);
        CALL(cuda, "cuDeviceGetAttribute", int(int *, int, int), &is_integrated, CUDA_IS_INTEGRATED,
             device);
        gpu->total = vrs_observed_bytes(bytes, VRS_EXACT, "the CUDA driver");
        gpu->free = ask_nvml(nvml, uuid);
        gpu->is_unified = is_integrated;
    }
}

static void *open_hip(void)
{
    static const char *const endings[] = {".7", ".6", ".5", ""};
    void *hip = NULL;
    for (size_t i = 0; !hip && i < VRS_COUNT(endings); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/lib/libamdhip64.so%s",
                 secure_getenv("ROCM_PATH") ?: "/opt/rocm", endings[i]);
        hip = dlopen(vrs_file_name(path), RTLD_LAZY) ?: dlopen(path, RTLD_LAZY);
    }
    return hip;
}

static void find_hip_gpus(struct vrs_gpus *gpus)
{
    void *hip = open_hip();
    int count = 0;
    if (!hip || !CALL(hip, "hipGetDeviceCount", int(int *), &count))
        return;
    for (int i = 0; i < count && gpus->count < VRS_FIT_MAX_DEVICES; i++) {
        int is_integrated = 0;
        size_t free_bytes, bytes;
        if (!CALL(hip, "hipSetDevice", int(int), i) ||
            !CALL(hip, "hipMemGetInfo", int(size_t *, size_t *), &free_bytes, &bytes))
            continue;
        struct vrs_capacity *gpu = &gpus->items[gpus->count++];
        CALL(hip, "hipDeviceGetName", int(char *, int, int), gpu->name, sizeof gpu->name - 1, i);
        CALL(hip, "hipDeviceGetAttribute", int(int *, int, int), &is_integrated, HIP_IS_INTEGRATED,
             i);
        gpu->total = vrs_observed_bytes(bytes, VRS_EXACT, "HIP");
        gpu->free = vrs_observed_bytes(free_bytes, VRS_OBSERVATIONAL, "HIP");
        gpu->is_unified = is_integrated;
    }
}

static bool ask_opencl(void *loader, void *device, uint32_t what, size_t size, void *out)
{
    return CALL(loader, "clGetDeviceInfo", int32_t(void *, uint32_t, size_t, void *, size_t *),
                device, what, size, out, NULL);
}

static void add_opencl_device(void *loader, void *device, struct vrs_gpus *gpus)
{
    uint64_t type = 0, bytes;
    uint32_t is_unified = false;
    ask_opencl(loader, device, OPENCL_DEVICE_TYPE, sizeof type, &type);
    ask_opencl(loader, device, OPENCL_IS_UNIFIED, sizeof is_unified, &is_unified);
    bool is_the_host = (type & OPENCL_TYPE_CPU) && is_unified;
    if (is_the_host || gpus->count == VRS_FIT_MAX_DEVICES ||
        !ask_opencl(loader, device, OPENCL_MEMORY_SIZE, sizeof bytes, &bytes))
        return;
    struct vrs_capacity *gpu = &gpus->items[gpus->count++];
    char name[1024] = "";
    ask_opencl(loader, device, OPENCL_DEVICE_NAME, sizeof name - 1, name);
    memcpy(gpu->name, name, sizeof gpu->name - 1);
    gpu->total = vrs_observed_bytes(bytes, VRS_EXACT, "OpenCL");
    gpu->free = vrs_unsupported("OpenCL cannot say how much memory is free");
    gpu->is_unified = is_unified;
}

/* Two platforms may list one device, so only the first that has any counts. */
static void find_opencl_gpus(struct vrs_gpus *gpus)
{
    void *loader = dlopen("libOpenCL.so.1", RTLD_LAZY), *platforms[OPENCL_MAX_LISTED];
    uint32_t platform_count = 0;
    if (!loader || !CALL(loader, "clGetPlatformIDs", int32_t(uint32_t, void **, uint32_t *),
                         OPENCL_MAX_LISTED, platforms, &platform_count))
        return;
    for (size_t i = 0; !gpus->count && i < vrs_min(platform_count, OPENCL_MAX_LISTED); i++) {
        void *devices[OPENCL_MAX_LISTED];
        uint32_t count = 0;
        CALL(loader, "clGetDeviceIDs", int32_t(void *, uint64_t, uint32_t, void **, uint32_t *),
             platforms[i], UINT32_MAX, OPENCL_MAX_LISTED, devices, &count);
        for (size_t j = 0; j < vrs_min(count, OPENCL_MAX_LISTED); j++)
            add_opencl_device(loader, devices[j], gpus);
    }
}

/* OpenCL's drivers for the CPU load a whole compiler, which is wasted where there is no GPU. */
static bool has_gpu_node(void)
{
    glob_t nodes;
    const char *names = "{dri,accel,dxg,nvidia*,mali*,kgsl*,galcore}";
    if (glob(vrs_system_path("/dev/%s", names).text, GLOB_BRACE, NULL, &nodes) != 0)
        return false;
    globfree(&nodes);
    return true;
}

/* One program uses one runtime, so the first with a device is taken. */
static void ask_drivers(struct vrs_gpus *gpus)
{
    find_cuda_gpus(gpus);
    if (!gpus->count)
        find_hip_gpus(gpus);
    if (!gpus->count)
        vrs_find_amdgpu_gpus(gpus);
    if (!gpus->count && has_gpu_node())
        find_opencl_gpus(gpus);
}

/* A processor's own graphics beside a card is not where anyone means a model to go. */
static void prefer_discrete(struct vrs_gpus *gpus)
{
    size_t kept = 0;
    for (size_t i = 0; i < gpus->count; i++)
        if (!gpus->items[i].is_unified)
            gpus->items[kept++] = gpus->items[i];
    gpus->count = kept ?: gpus->count;
}

void vrs_find_gpus(struct vrs_gpus *out)
{
    out->count = 0;
    out->problem = "no process could be started to ask the drivers";
    struct vrs_gpus *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return;
    signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_SECONDS);
        dup2(STDERR_FILENO, STDOUT_FILENO); /* some drivers print */
        ask_drivers(shared);
        prefer_discrete(shared);
        _exit(0);
    }
    int status;
    if (child > 0 && waitpid(child, &status, 0) == child) {
        if (status == 0)
            *out = *shared; /* its strings are constants, at the same address in both */
        else if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
            out->problem = "a driver hung when it was asked for its devices";
        else
            out->problem = "a driver crashed when it was asked for its devices";
    }
    munmap(shared, sizeof *shared);
}
