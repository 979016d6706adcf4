#include "launch/environment.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/settings.h"
#include "base/text.h"

#include <limits.h>

static vrs_status set(const char *variable, const char *value)
{
    return setenv(variable, value, true) == 0 ? VRS_OK : vrs_out_of_memory();
}

static bool lists(const char *list, const char *entry)
{
    size_t length = strlen(entry);
    for (const char *at = list; (at = strstr(at, entry)); at++)
        if ((at == list || at[-1] == ':') && (!at[length] || at[length] == ':'))
            return true;
    return false;
}

/* Adds an entry to a list that colons divide, and keeps the user's own. */
static vrs_status put_in_list(const char *variable, const char *entry, bool in_front)
{
    const char *old = getenv(variable) ?: "";
    if (strchr(entry, ':'))
        return vrs_fail(VRS_ERROR_UNSUPPORTED,
                        "%s cannot be named in %s, because its path has a colon. Move it", entry,
                        variable);
    if (lists(old, entry))
        return VRS_OK;
    VRS_AUTO_FREE char *list = NULL;
    if (asprintf(&list, "%s%s%s", in_front ? entry : old, *old ? ":" : "",
                 in_front ? old : entry) >= 0)
        return set(variable, list);
    list = NULL;
    return vrs_out_of_memory();
}

/* LD_PRELOAD is also divided at spaces, so a path with one goes through the search path. */
static vrs_status preload(const char *path, bool in_front)
{
    if (!strchr(path, ' '))
        return put_in_list("LD_PRELOAD", path, in_front);
    const char *name = vrs_file_name(path);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)(name - path), path);
    vrs_status status = put_in_list("LD_LIBRARY_PATH", folder, false);
    return status == VRS_OK ? put_in_list("LD_PRELOAD", name, in_front) : status;
}

static vrs_status hook(const struct vrs_installed_backend *backend, const char *variable)
{
    if (strcmp(variable, "LD_PRELOAD") == 0)
        return preload(backend->path, true);
    if (backend->table.flags & VRS_BACKEND_HOOK_IS_LIST)
        return put_in_list(variable, backend->path, true);
    const char *holder = getenv(variable) ?: "";
    if (!*holder || strcmp(vrs_file_name(holder), vrs_file_name(backend->path)) == 0)
        return set(variable, backend->path);
    vrs_say("%s names %s, and is left as it is. Unset it to let the %s back end in.", variable,
            holder, backend->table.name);
    return VRS_OK;
}

vrs_status vrs_environment_hook(const struct vrs_installed_backend *backend)
{
    const vrs_backend *table = &backend->table;
    vrs_status status = table->hook_variable ? hook(backend, table->hook_variable) : VRS_OK;
    for (const char *const *other = table->other_hook_variables;
         status == VRS_OK && other && *other; other++)
        status = hook(backend, *other);
    return status;
}

static vrs_status set_options(const struct vrs_recording *recording)
{
    char frames[16];
    snprintf(frames, sizeof frames, "%u", recording->max_frames);
    vrs_status status = set(VRS_ENV_OUTPUT, recording->folder);
    if (status == VRS_OK && *recording->label)
        status = set(VRS_ENV_LABEL, recording->label);
    if (status == VRS_OK && recording->memory_only)
        status = set(VRS_ENV_MEMORY_ONLY, "1");
    if (status == VRS_OK && recording->max_frames)
        status = set(VRS_ENV_MAX_FRAMES, frames);
    unsetenv(VRS_ENV_RING); /* nobody would fold a ring that was only inherited */
    char ring[24];
    snprintf(ring, sizeof ring, "%ju", (uintmax_t)recording->ring_bytes);
    if (status == VRS_OK && recording->ring_bytes)
        status = set(VRS_ENV_RING, ring);
    return status;
}

vrs_status vrs_environment_prepare(const struct vrs_recording *recording,
                                   struct vrs_backends *backends)
{
    const char *library = vrs_private_library(&backends->arena, VRS_PRELOAD_LIBRARY);
    if (!library)
        return vrs_out_of_memory();
    if (access(library, R_OK) != 0)
        return vrs_io_error("find", library);

    unsetenv(VRS_ENV_BACKENDS);
    unsetenv(VRS_ENV_LABEL);
    vrs_status status = set_options(recording);
    if (status == VRS_OK)
        status = preload(library, false);
    /* A program built with AddressSanitizer would refuse to start behind any preloaded library. */
    if (status == VRS_OK)
        status = put_in_list("ASAN_OPTIONS", "verify_asan_link_order=0", false);
    vrs_array_each(backend, &backends->list) {
        if (status == VRS_OK)
            status = put_in_list(VRS_ENV_BACKENDS, backend->path, false);
        if (status == VRS_OK)
            status = vrs_environment_hook(backend);
    }
    return status;
}
