/* Each device's default resource. */
#include "resource/resource.h"

#include <vramscope/runtimes.h>

/* Entries are never removed, and a plain resource is never released. */
struct entry {
    struct entry *next;
    int device;
    vrs_resource *chosen, *plain;
    char runtime[];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct entry *entries;

/* NULL when out of memory. */
static struct entry *entry_for(const char *runtime, int device)
{
    for (struct entry *entry = entries; entry; entry = entry->next)
        if (entry->device == device && strcmp(entry->runtime, runtime) == 0)
            return entry;
    struct entry *entry = malloc(sizeof *entry + strlen(runtime) + 1);
    if (!entry)
        return NULL;
    *entry = (struct entry){entries, device};
    stpcpy(entry->runtime, runtime);
    return entries = entry;
}

static vrs_status create_plain(const char *runtime, int device, vrs_resource **out)
{
    vrs_runtime_options options = {sizeof options, VRS_MEMORY_DEVICE, device};
    if (strcmp(runtime, "cuda") == 0)
        return vrs_cuda_resource_create(&options, out);
    if (strcmp(runtime, "hip") == 0)
        return vrs_hip_resource_create(&options, out);
    if (strcmp(runtime, "host") == 0 && device == 0)
        return vrs_host_resource_create(out);
    return vrs_fail(VRS_ERROR_NOT_FOUND,
                    "%s device %d has no default resource. Set one with vrs_set_default_resource",
                    runtime, device);
}

/* A reference to the default, if there is one. `plain` is kept unless it is NULL or comes second.
 */
static vrs_status look_up(const char *runtime, int device, vrs_resource *plain, vrs_resource **out)
{
    VRS_HOLD(&mutex);
    struct entry *entry = entry_for(runtime, device);
    if (!entry)
        return vrs_out_of_memory();
    entry->plain = entry->plain ?: vrs_resource_retain(plain);
    *out = vrs_resource_retain(entry->chosen ?: entry->plain);
    return VRS_OK;
}

vrs_status vrs_get_default_resource(const char *runtime, int device, vrs_resource **out)
{
    if (out)
        *out = NULL;
    if (!runtime || device < 0 || !out)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs a runtime, a device and `out`",
                        __func__);
    vrs_status status = look_up(runtime, device, NULL, out);
    if (status != VRS_OK || *out)
        return status;
    /* Made outside the lock: it takes the loader's, under which a library's constructor may ask for
     * a default. */
    VRS_SCOPED(vrs_resource_release_at) vrs_resource *plain = NULL;
    return create_plain(runtime, device, &plain) ?: look_up(runtime, device, plain, out);
}

static vrs_status exchange(const char *runtime, int device, vrs_resource *resource,
                           vrs_resource **old)
{
    VRS_HOLD(&mutex);
    struct entry *entry = entry_for(runtime, device);
    if (!entry)
        return vrs_out_of_memory();
    *old = entry->chosen;
    entry->chosen = vrs_resource_retain(resource);
    return VRS_OK;
}

vrs_status vrs_set_default_resource(const char *runtime, int device, vrs_resource *resource,
                                    vrs_resource **previous)
{
    /* Released outside the lock, since a resource's `destroy` may ask for a default. */
    VRS_SCOPED(vrs_resource_release_at) vrs_resource *old = NULL;
    vrs_status status =
        runtime && device >= 0
            ? exchange(runtime, device, resource, &old)
            : vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs a runtime and a device", __func__);
    if (previous)
        *previous = vrs_take(old);
    return status;
}
