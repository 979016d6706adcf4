/* The devices, errors, and what happens around every call. */
#include "double.h"

#include <ctype.h>
#include <pthread.h>
#include <stdio.h>

_Thread_local int current_device;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local hipError_t last_error;
static size_t capacity_bytes, used_bytes[MAX_DEVICES];
static int device_count;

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

__attribute__((constructor)) static void build_machine(void)
{
    capacity_bytes = setting("DOUBLE_HIP_CAPACITY_MIB", 4096) * MIB;
    for (const char *at = getenv("HIP_VISIBLE_DEVICES") ?: "0,1"; *at; at++)
        device_count += isdigit(*at) && device_count < MAX_DEVICES;
}

hipError_t begin_call(void)
{
    pthread_mutex_lock(&lock);
    return device_count ? hipSuccess : hipErrorNoDevice;
}

hipError_t end_call(hipError_t result)
{
    pthread_mutex_unlock(&lock);
    return result ? last_error = result : hipSuccess;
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
