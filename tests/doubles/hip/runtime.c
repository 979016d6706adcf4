/* The devices, errors, and what happens around every call. */
#include "double.h"

#include <ctype.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#define SECOND_NS 1000000000U

_Thread_local int current_device;
bool is_hollow;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local hipError_t last_error;
static size_t capacity_bytes, used_bytes[MAX_DEVICES];
static int device_count;
static _Thread_local uint64_t return_ns;
static bool has_started, is_forked;

size_t setting(const char *name, size_t otherwise)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

void forbid(const char *what)
{
    (void)fprintf(stderr, "HIP double: %s\n", what);
    abort();
}

void *new_zeroed(size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (!memory)
        forbid("calloc failed");
    return memory;
}

uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

void return_after(uint64_t time_ns)
{
    if (time_ns > return_ns)
        return_ns = time_ns;
}

static void note_fork(void)
{
    is_forked = has_started;
}

__attribute__((constructor)) static void build_machine(void)
{
    pthread_atfork(NULL, NULL, note_fork);
    is_hollow = setting("DOUBLE_HIP_HOLLOW", 0);
    capacity_bytes = setting("DOUBLE_HIP_CAPACITY_MIB", 4096) * MIB;
    for (const char *at = getenv("HIP_VISIBLE_DEVICES") ?: "0,1"; *at; at++)
        device_count += isdigit(*at) && device_count < MAX_DEVICES;
}

hipError_t begin_call(void)
{
    if (is_forked)
        forbid("a forked child used the runtime that its parent had started");
    pthread_mutex_lock(&lock);
    has_started = true;
    return device_count ? hipSuccess : hipErrorNoDevice;
}

hipError_t end_call(hipError_t result)
{
    pthread_mutex_unlock(&lock);
    for (; return_ns; return_ns = return_ns > now_ns() ? return_ns : 0) {
        struct timespec until = {(time_t)(return_ns / SECOND_NS), (long)(return_ns % SECOND_NS)};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    }
    if (HIP_VERSION_MAJOR < 7 || (result && result != hipErrorNotReady))
        last_error = result;
    return result;
}

bool is_device(int device)
{
    return device >= 0 && device < device_count;
}

bool charge(int device, size_t bytes)
{
    if (bytes > capacity_bytes - used_bytes[device])
        return false;
    used_bytes[device] += bytes;
    return true;
}

void refund(int device, size_t bytes)
{
    used_bytes[device] -= bytes;
}

hipError_t hipInit(unsigned flags)
{
    return CALL(flags ? hipErrorInvalidValue : hipSuccess);
}

hipError_t hipGetLastError(void)
{
    hipError_t error = last_error;
    last_error = hipSuccess;
    return error;
}

hipError_t hipPeekAtLastError(void)
{
    return last_error;
}

const char *hipGetErrorName(hipError_t error)
{
#define NAMED(name) [name] = #name
    static const char *const names[hipErrorUnknown] = {
        NAMED(hipSuccess),
        NAMED(hipErrorInvalidValue),
        NAMED(hipErrorOutOfMemory),
        NAMED(hipErrorNoDevice),
        NAMED(hipErrorInvalidDevice),
        NAMED(hipErrorInvalidHandle),
        NAMED(hipErrorIllegalAddress),
        NAMED(hipErrorNotReady),
        NAMED(hipErrorNotFound),
        NAMED(hipErrorInvalidConfiguration),
        NAMED(hipErrorInvalidDeviceFunction),
        NAMED(hipErrorCapturedEvent),
        NAMED(hipErrorIllegalState),
        NAMED(hipErrorStreamCaptureUnsupported),
        NAMED(hipErrorStreamCaptureInvalidated),
        NAMED(hipErrorStreamCaptureImplicit),
    };
    return error < hipErrorUnknown && names[error] ? names[error] : "hipErrorUnknown";
}

hipError_t hipGetDeviceCount(int *count)
{
    *count = device_count;
    return CALL(hipSuccess);
}

hipError_t hipGetDevice(int *device)
{
    *device = current_device;
    return CALL(hipSuccess);
}

hipError_t hipSetDevice(int device)
{
    if (is_device(device))
        current_device = device;
    return CALL(is_device(device) ? hipSuccess : hipErrorInvalidDevice);
}

static hipError_t measure(size_t *free_bytes, size_t *total_bytes)
{
    *total_bytes = capacity_bytes;
    *free_bytes = capacity_bytes - used_bytes[current_device];
    return hipSuccess;
}

hipError_t hipMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    return CALL(measure(free_bytes, total_bytes));
}

hipError_t hipRuntimeGetVersion(int *version)
{
    *version = HIP_VERSION;
    return CALL(hipSuccess);
}

static hipError_t check_device(int device)
{
    return is_device(device) ? hipSuccess : hipErrorInvalidDevice;
}

hipError_t hipDeviceGet(hipDevice_t *out, int device)
{
    *out = device;
    return CALL(check_device(device));
}

hipError_t hipDeviceTotalMem(size_t *bytes, hipDevice_t device)
{
    *bytes = capacity_bytes;
    return CALL(check_device(device));
}

hipError_t hipDeviceGetName(char *name, int size, hipDevice_t device)
{
    (void)snprintf(name, (size_t)size, "AMD Double %d", device);
    return CALL(check_device(device));
}

hipError_t hipDeviceGetPCIBusId(char *address, int size, int device)
{
    (void)snprintf(address, (size_t)size, "0000:c%d:00.0", device);
    return CALL(check_device(device));
}

/* AMD's are sixteen hexadecimal digits, as text. */
hipError_t hipDeviceGetUuid(hipUUID *uuid, hipDevice_t device)
{
    for (size_t i = 0; i < sizeof uuid->bytes; i++)
        uuid->bytes[i] = (char)(i % 2 ? '0' + i / 2 : 'a' + (size_t)device);
    return CALL(check_device(device));
}

/* It gives the runtime's own function, whatever is preloaded. */
hipError_t hipGetProcAddress(const char *name, void **out, int version, uint64_t flags,
                             hipDriverProcAddressQueryResult *status)
{
    Dl_info self;
    dladdr(&lock, &self);
    *out = dlsym(dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
    if (status)
        *status = !*out;
    return CALL(*out ? hipSuccess : hipErrorInvalidValue);
}
