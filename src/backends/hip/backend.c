#include "common.h"
#include "handles.h"
#include "service.h"

#include <pthread.h>

bool memory_only, times_work;
atomic_bool is_started;

static void before_fork(void)
{
    lock_search();
    lock_handles();
}

static void after_fork(void)
{
    unlock_handles();
    unlock_search();
}

static void in_child(void)
{
    after_fork();
    forget_service();
}

static vrs_status start(const vrs_backend_config *config)
{
    memory_only = config->is_memory_only;
    times_work = strcmp(getenv("VRAMSCOPE_HIP_TIMES") ?: "", "0") != 0;
    if (pthread_atfork(before_fork, after_fork, in_child) != 0)
        return vrs_set_error(VRS_ERROR_OUT_OF_MEMORY, "out of memory");
    is_started = true;
    return VRS_OK;
}

static const vrs_backend backend = {
    .struct_size = sizeof backend,
    .abi_version = VRS_BACKEND_ABI,
    .name = RUNTIME_NAME,
    .summary = "HIP's allocations, calls, kernels, copies, memsets, ROCTx ranges and free memory",
    .capabilities = VRS_BACKEND_MEMORY | VRS_BACKEND_ACTIVITY | VRS_BACKEND_CALLS |
                    VRS_BACKEND_SAMPLES | VRS_BACKEND_RANGES,
    .hook_variable = "LD_PRELOAD",
    .runtime_modules = (const char *const[]){"libamdhip64", "libhsa-runtime64", NULL},
    .is_wanted = has_rocm_device,
    .probe = probe_hip,
    .start = start,
    .stop = look_for_unseen_calls,
};

const vrs_backend *vrs_backend_entry(void)
{
    return &backend;
}

bool start_if_recording(void)
{
    if (vrs_is_recording())
        vrs_backend_register(&backend);
    return is_started;
}
