/* The two ways in: the recorder's vrs_backend_entry and the loader's clInitLayer. */
#include "commands.h"
#include "handles.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define LAYERS_VARIABLE "OPENCL_LAYERS"

cl_icd_dispatch next;
bool memory_only;
static cl_icd_dispatch ours;

static pid_t started_in;
static atomic_bool is_layered;
static char *whole_layer_list;

static vrs_status start(const vrs_backend_config *config)
{
    memory_only = config->is_memory_only;
    const char *layers = getenv(LAYERS_VARIABLE);
    if (layers && asprintf(&whole_layer_list, LAYERS_VARIABLE "=%s", layers) < 0)
        whole_layer_list = NULL;
    if (pthread_atfork(lock_handles, unlock_handles, unlock_handles) != 0)
        return vrs_set_error(VRS_ERROR_OUT_OF_MEMORY, "out of memory");
    started_in = getpid();
    return VRS_OK;
}

/* A forked child inherits our books but none of the driver's threads, so it has nothing to settle,
 * and it may have inherited the loader's lock as taken. */
static void stop(void)
{
    if (getpid() != started_in)
        return;
    if (is_layered) {
        await_finished_commands();
        end_released_buffers();
        end_queued_svm_frees();
    } else {
        explain_if_bypassed();
    }
}

static const vrs_backend backend = {
    .struct_size = sizeof backend,
    .abi_version = VRS_BACKEND_ABI,
    .name = RUNTIME_NAME,
    .summary = "buffers, images, pipes, SVM, kernels, copies and fills",
    .capabilities = VRS_BACKEND_MEMORY | VRS_BACKEND_ACTIVITY | VRS_BACKEND_CALLS,
    .flags = VRS_BACKEND_HOOK_IS_LIST,
    .hook_variable = LAYERS_VARIABLE,
    .runtime_modules = (const char *const[]){"libOpenCL", "libpocl", "libnvidia-opencl",
                                             "libamdocl", "libigdrcl", NULL},
    .probe = probe_opencl,
    .start = start,
    .stop = stop,
};

const vrs_backend *vrs_backend_entry(void)
{
    return &backend;
}

cl_int answer_query(const void *value, size_t size, size_t room, void *out, size_t *size_out)
{
    if (out && room < size)
        return CL_INVALID_VALUE;
    if (out && size)
        memcpy(out, value, size);
    if (size_out)
        *size_out = size;
    return CL_SUCCESS;
}

VRS_API cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void *param_value,
                              size_t *param_value_size_ret)
{
    static const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    static const char name[] = "vramscope";
    if (param_name == CL_LAYER_API_VERSION)
        return answer_query(&version, sizeof version, param_value_size, param_value,
                            param_value_size_ret);
    if (param_name == CL_LAYER_NAME)
        return answer_query(name, sizeof name, param_value_size, param_value, param_value_size_ret);
    return CL_INVALID_VALUE;
}

/* ocl-icd splits the variable in place, which would leave child processes with our layer alone. */
static void restore_layer_list(void)
{
    const char *now = getenv(LAYERS_VARIABLE);
    if (!now || !whole_layer_list)
        return;
    const char *before = strchr(whole_layer_list, '=') + 1;
    if (strncmp(before, now, strlen(now)) == 0 && before[strlen(now)] == ':')
        putenv(whole_layer_list);
}

VRS_API cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                           cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret)
{
    KEEP_ERRNO;
    /* A second loader in the process would send its calls to the first one's drivers. */
    if (!target_dispatch || !num_entries_ret || !layer_dispatch_ret ||
        atomic_exchange(&is_layered, true))
        return CL_INVALID_VALUE;
    size_t size = num_entries * sizeof(void *);
    size = size < sizeof next ? size : sizeof next;
    memcpy(&next, target_dispatch, size);
    ours = next;

    vrs_backend_register(&backend);
    if (started_in) {
        started_in = getpid();
        restore_layer_list();
        install_memory(&ours);
        install_svm(&ours);
        if (!memory_only)
            install_queues(&ours);
        install_commands(&ours);
    }
    *num_entries_ret = (cl_uint)(size / sizeof(void *));
    *layer_dispatch_ret = &ours;
    return CL_SUCCESS;
}
