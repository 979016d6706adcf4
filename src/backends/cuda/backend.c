/* The ways in: the recorder's vrs_backend_entry and the driver's InitializeInjection. */
#include "buffers.h"
#include "callbacks.h"
#include "handles.h"
#include "nvtx.h"
#include "service.h"

#include <dlfcn.h>
#include <pthread.h>

#define INJECTION_VARIABLE "CUDA_INJECTION64_PATH"

bool memory_only;
atomic_bool is_listening;
static atomic_bool is_started, is_injected;

static void in_child(void)
{
    is_listening = false;
}

static vrs_status start(const vrs_backend_config *config)
{
    memory_only = config->is_memory_only;
    if (pthread_atfork(NULL, NULL, in_child) != 0)
        return vrs_set_error(VRS_ERROR_OUT_OF_MEMORY, "out of memory");
    is_started = true;
    return VRS_OK;
}

/* This comes after the driver's and CUPTI's own destructors, so it must call neither. */
static void stop(void)
{
    const char *holder = getenv(INJECTION_VARIABLE);
    if (!is_injected && holder && !strstr(holder, "libvramscope-") &&
        dlopen(DRIVER_LIBRARY, RTLD_LAZY | RTLD_NOLOAD))
        notify("CUDA was not recorded, because " INJECTION_VARIABLE " names another tool: %s.",
               holder);
}

static const char *caveat(void)
{
    return dlopen(DRIVER_LIBRARY, RTLD_LAZY | RTLD_LOCAL)
               ? "the cuda back end takes CUPTI, so torch.profiler gets no GPU events. "
                 "To leave CUPTI to it, add --backends without cuda."
               : NULL;
}

static const vrs_backend backend = {
    .struct_size = sizeof backend,
    .abi_version = VRS_BACKEND_ABI,
    .name = RUNTIME_NAME,
    .summary = "the driver's allocations, kernels, copies, memsets, NVTX ranges and NVML's figures",
    .capabilities = VRS_BACKEND_MEMORY | VRS_BACKEND_ACTIVITY | VRS_BACKEND_CALLS |
                    VRS_BACKEND_SAMPLES | VRS_BACKEND_RANGES,
    .hook_variable = INJECTION_VARIABLE,
    .other_hook_variables = (const char *const[]){"NVTX_INJECTION64_PATH", NULL},
    .runtime_modules = (const char *const[]){"libcuda.so", "libcudart", "libcupti", NULL},
    .probe = probe_cuda,
    .start = start,
    .stop = stop,
    .caveat = caveat,
};

const vrs_backend *vrs_backend_entry(void)
{
    return &backend;
}

/* The driver and NVTX may each get here before the recorder has loaded its back ends. */
static bool is_recorded(void)
{
    vrs_backend_register(&backend);
    return is_started && vrs_is_recording();
}

/* Registered inside cuInit, this runs before the handlers that take the driver down. */
static void at_exit(void)
{
    KEEP_ERRNO;
    if (is_listening)
        end_service();
}

VRS_API int InitializeInjection(void);
int InitializeInjection(void)
{
    KEEP_ERRNO;
    if (atomic_exchange(&is_injected, true) || !is_recorded())
        return 1;
    if (open_cupti() != VRS_OK || start_callbacks() != VRS_OK) {
        notify("CUDA was not recorded: %s.", vrs_last_error());
        return 1;
    }
    start_activity();
    start_service();
    atexit(at_exit);
    return 1;
}

VRS_API int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table);
int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_export_table)
{
    KEEP_ERRNO;
    return is_recorded() && install_nvtx(get_export_table);
}
