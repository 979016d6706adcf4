#include "library.h"

#include "search.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>

/* As cuptiGetVersion counts. A major release may lay out its records anew. */
enum {
    VERSION_OF_11_8 = 18,
    VERSION_OF_14 = 140000,
};

struct cupti cupti;

vrs_status cupti_status(const char *call, CUptiResult result)
{
    if (result == CUPTI_SUCCESS)
        return VRS_OK;
    const char *name = NULL, *message = NULL;
    if (cupti.GetResultString(result, &name) != CUPTI_SUCCESS)
        name = NULL;
    if (cupti.GetErrorMessage && cupti.GetErrorMessage(result, &message) != CUPTI_SUCCESS)
        message = NULL;
    return vrs_set_error(VRS_ERROR_UNSUPPORTED, "%s failed with error %d (%s%s%s)", call,
                         (int)result, name ?: "which CUPTI does not name", message ? ": " : "",
                         message ?: "");
}

bool cupti_succeeded(const char *call, CUptiResult result, const char *consequence)
{
    if (cupti_status(call, result) != VRS_OK)
        notify("%s: %s.", consequence, vrs_last_error());
    return result == CUPTI_SUCCESS;
}

/* Returns the name of a function that the library lacks, or NULL. */
static const char *bind_functions(void *library)
{
    const char *missing = NULL;
#define OPTIONAL(function) BIND(library, cupti.function, "cupti" #function)
#define REQUIRED(function) (missing = OPTIONAL(function) ? missing : "cupti" #function)
    REQUIRED(ActivityEnable);
    REQUIRED(ActivityFlushAll);
    REQUIRED(ActivityGetNextRecord);
    REQUIRED(ActivityGetNumDroppedRecords);
    REQUIRED(ActivityRegisterCallbacks);
    REQUIRED(ActivityRegisterTimestampCallback);
    REQUIRED(EnableCallback);
    REQUIRED(GetCallbackName);
    REQUIRED(GetDeviceId);
    REQUIRED(GetResultString);
    REQUIRED(GetVersion);
    REQUIRED(Subscribe);
    REQUIRED(Unsubscribe);
    OPTIONAL(GetCallbackState);
    OPTIONAL(GetErrorMessage);
    OPTIONAL(GetTimestamp);
    OPTIONAL(Subscribe_v2);
    return missing;
}

vrs_status open_cupti(void)
{
    void *library;
    vrs_status status = find_cupti(&library);
    if (status != VRS_OK)
        return status;
    struct link_map *file;
    cupti.path = dlinfo(library, RTLD_DI_LINKMAP, &file) == 0 ? file->l_name : "libcupti";

    const char *missing = bind_functions(library);
    if (cupti.GetVersion && cupti.GetResultString &&
        (status = CUPTI_NEED(GetVersion, &cupti.version)) != VRS_OK)
        return status;
    if (cupti.version >= VERSION_OF_14)
        return vrs_set_error(VRS_ERROR_UNSUPPORTED,
                             "the CUPTI in %s is too new (version %u): this vramscope knows those "
                             "of CUDA 11.8, 12 and 13. Upgrade vramscope",
                             cupti.path, cupti.version);
    if (cupti.version && cupti.version < VERSION_OF_11_8)
        return vrs_set_error(VRS_ERROR_UNSUPPORTED,
                             "the CUPTI in %s is too old (version %u). Use CUDA 11.8 or later",
                             cupti.path, cupti.version);
    return missing ? vrs_set_error(VRS_ERROR_UNSUPPORTED,
                                   "%s has no function %s. Name another CUPTI in " CUPTI_VARIABLE,
                                   cupti.path, missing)
                   : VRS_OK;
}

vrs_status subscribe(CUpti_CallbackFunc callback, CUpti_SubscriberHandle *out)
{
    char holder[128] = "";
    struct { /* CUpti_SubscriberParams, which headers before 13.0 lack */
        size_t struct_size;
        const char *name;
        char *holder;
        size_t holder_size;
    } names = {sizeof names, "vramscope", holder, sizeof holder - 1};

    CUptiResult result = CUPTI_ERROR_INVALID_PARAMETER;
    if (cupti.Subscribe_v2)
        result = cupti.Subscribe_v2(out, callback, NULL, &names);
    if (result == CUPTI_ERROR_INVALID_PARAMETER)
        result = cupti.Subscribe(out, callback, NULL);

    vrs_status status = cupti_status("cuptiSubscribe", result);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return vrs_set_error(
            status,
            "another profiler has taken CUPTI, which serves one at a time: %s. %s. "
            "Run without it, or leave cuda out of --backends",
            *holder ? holder : "torch.profiler or Nsight, perhaps", vrs_last_error());
    if (status != VRS_OK)
        return vrs_set_error(
            status, "%s. If %s does not suit this driver or GPU, name another in " CUPTI_VARIABLE,
            vrs_last_error(), cupti.path);
    return VRS_OK;
}
