/* The driver's start, its devices, and what happens around every call. */
#include "driver.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

struct double_gpu double_gpus[GPU_COUNT];
const struct double_tools *_Atomic double_tools;
atomic_bool double_holds_records;
bool double_is_forked;
_Thread_local int double_callback_depth;
_Thread_local CUcontext double_current;
_Thread_local struct double_call *this_call;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_initialized;
static bool has_nested_ids;
static struct double_gpu *visible[GPU_COUNT];
static int visible_count;

size_t double_setting(const char *name, size_t otherwise)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

uint64_t double_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void double_forbid(const char *what, const char *why)
{
    (void)fprintf(stderr, "CUDA double: %s %s\n", what, why);
    abort();
}

void *new_zeroed(size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (!memory)
        double_forbid("calloc", "failed");
#ifdef __SANITIZE_ADDRESS__
    __lsan_ignore_object(memory); /* what a program leaves to the driver is no leak */
#endif
    return memory;
}

static bool call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    const struct double_tools *tools = double_tools;
    return tools && !double_is_forked && tools->callback(domain, id, data);
}

static bool report(struct double_call *call, CUpti_ApiCallbackSite site, void *result)
{
    call->data.callbackSite = site;
    call->data.functionReturnValue = result;
    call->data.context = has_context() ? double_current : NULL;
    call->data.contextUid = has_context() ? double_current->id : 0;
    return call_back(call->domain, call->id, &call->data);
}

void double_enter(struct double_call *call)
{
    /* Relaxed, so that it orders nothing that ThreadSanitizer should find unordered. */
    static atomic_uint last_id;
    if (double_callback_depth)
        double_forbid(call->data.functionName, "was called inside a CUPTI callback");
    call->outer = this_call;
    this_call = call;
    call->is_per_thread = strstr(call->data.functionName, "_pt");
    call->data.correlationId =
        call->outer && !has_nested_ids
            ? call->outer->data.correlationId
            : atomic_fetch_add_explicit(&last_id, 1, memory_order_relaxed) + 1;
    call->data.correlationData = &call->correlation_data;
    call->is_reported = report(call, CUPTI_API_ENTER, NULL);
}

void double_leave(struct double_call *call, void *result)
{
    if (call->is_reported)
        report(call, CUPTI_API_EXIT, result);
    call->data.functionReturnValue = NULL;
    this_call = call->outer;
}

CUresult begin_call(struct double_call *call)
{
    double_enter(call);
    pthread_mutex_lock(&lock);
    return is_initialized && !double_is_forked ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult end_call(struct double_call *call, CUresult result)
{
    pthread_mutex_unlock(&lock);
    double_leave(call, &result);
    return result;
}

void announce(CUpti_CallbackIdResource id, CUcontext context, CUstream stream)
{
    pthread_mutex_unlock(&lock);
    call_back(CUPTI_CB_DOMAIN_RESOURCE, id, &(CUpti_ResourceData){context, {stream}});
    pthread_mutex_lock(&lock);
}

void wait_until(uint64_t time_ns)
{
    struct timespec end = {(time_t)(time_ns / 1000000000), (long)(time_ns % 1000000000)};
    pthread_mutex_unlock(&lock);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR)
        continue;
    pthread_mutex_lock(&lock);
    apply_effects(time_ns);
}

void trace(struct double_activity activity)
{
    const struct double_tools *tools = double_tools;
    activity.correlation = this_call->data.correlationId;
    if (!activity.start_ns)
        activity.start_ns = activity.end_ns = double_now_ns();
    if (tools)
        tools->activity(&activity);
}

static void after_fork(void)
{
    pthread_mutex_init(&lock, NULL);
    double_is_forked = is_initialized;
}

__attribute__((constructor)) static void build_machine(void)
{
    for (int i = 0; i < GPU_COUNT; i++) {
        struct double_gpu *gpu = &double_gpus[i];
        for (int j = 0; j < 16; j++)
            gpu->uuid.bytes[j] = (char)(0xa0 + 0x10 * i + j);
        gpu->capacity_bytes = double_setting("DOUBLE_CUDA_CAPACITY_MIB", 4096) * MIB;
        gpu->others_bytes = double_setting("DOUBLE_CUDA_OTHERS_MIB", 0) * MIB;
    }
    has_nested_ids = double_setting("DOUBLE_CUDA_NESTED_IDS", 0);
    pthread_atfork(NULL, NULL, after_fork);
}

/* The tool starts before the driver is ready, so the driver refuses nearly all its calls. */
static void initialize(void)
{
    for (const char *at = getenv("CUDA_VISIBLE_DEVICES") ?: "0,1"; *at; at++)
        if (*at >= '0' && *at < '0' + GPU_COUNT && visible_count < GPU_COUNT)
            visible[visible_count++] = &double_gpus[*at - '0'];

    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *tool = path ? dlopen(path, RTLD_NOW) : NULL;
    int (*inject)(void) = tool ? (int (*)(void))dlsym(tool, "InitializeInjection") : NULL;
    if (inject && inject() != 1)
        double_forbid("InitializeInjection", "did not return 1");

    is_initialized = visible_count;
    call_back(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CU_INIT_FINISHED,
              &(CUpti_ResourceData){0});
}

CUresult cuInit(unsigned int Flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct double_call call = CALL(DRIVER, cuInit, cuInit, &(cuInit_params){Flags}, NULL);
    double_enter(&call);
    pthread_once(&once, initialize);
    CUresult result = double_is_forked ? CUDA_ERROR_NOT_INITIALIZED
                      : visible_count  ? CUDA_SUCCESS
                                       : CUDA_ERROR_NO_DEVICE;
    double_leave(&call, &result);
    return result;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    *driverVersion = CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
#define NAMED(name) [name] = #name
    static const char *const names[CUDA_ERROR_UNKNOWN + 1] = {
        NAMED(CUDA_SUCCESS),
        NAMED(CUDA_ERROR_INVALID_VALUE),
        NAMED(CUDA_ERROR_OUT_OF_MEMORY),
        NAMED(CUDA_ERROR_NOT_INITIALIZED),
        NAMED(CUDA_ERROR_NO_DEVICE),
        NAMED(CUDA_ERROR_INVALID_DEVICE),
        NAMED(CUDA_ERROR_INVALID_CONTEXT),
    };
    if (double_callback_depth)
        double_forbid(__func__, "was called inside a CUPTI callback");
    *pStr = error <= CUDA_ERROR_UNKNOWN ? names[error] : NULL;
    return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

struct double_gpu *gpu_of(CUdevice device)
{
    return device >= 0 && device < visible_count ? visible[device] : NULL;
}

ENTRY(cuDeviceGetCount, count)
{
    *count = visible_count;
    return CUDA_SUCCESS;
}

ENTRY(cuDeviceGet, device, ordinal)
{
    if (!gpu_of(ordinal))
        return CUDA_ERROR_INVALID_DEVICE;
    *device = ordinal;
    return CUDA_SUCCESS;
}

ENTRY(cuDeviceGetName, name, len, dev)
{
    if (!gpu_of(dev))
        return CUDA_ERROR_INVALID_DEVICE;
    (void)snprintf(name, (size_t)len, "Double GPU %c", (int)('A' + (gpu_of(dev) - double_gpus)));
    return CUDA_SUCCESS;
}

ENTRY(cuDeviceGetPCIBusId, pciBusId, len, dev)
{
    if (!gpu_of(dev))
        return CUDA_ERROR_INVALID_DEVICE;
    (void)snprintf(pciBusId, (size_t)len, "0000:%02X:00.0",
                   0x3b + (unsigned)(gpu_of(dev) - double_gpus));
    return CUDA_SUCCESS;
}

ENTRY(cuDeviceGetUuid_v2, uuid, dev)
{
    if (!gpu_of(dev))
        return CUDA_ERROR_INVALID_DEVICE;
    *uuid = gpu_of(dev)->uuid;
    return CUDA_SUCCESS;
}

ENTRY(cuDeviceTotalMem_v2, bytes, dev)
{
    if (!gpu_of(dev))
        return CUDA_ERROR_INVALID_DEVICE;
    *bytes = gpu_of(dev)->capacity_bytes;
    return CUDA_SUCCESS;
}
