#include "recorder/plugins.h"

#include "base/backend_table.h"
#include "base/error.h"
#include "base/scope.h"
#include "base/settings.h"
#include "recorder/lock.h"
#include "recorder/modules.h"

#include <dlfcn.h>
#include <link.h>

static struct plugin {
    vrs_backend table;
    atomic_bool is_started;
} plugins[16];
static atomic_size_t plugin_count;

static vrs_status add_plugin(const vrs_backend *table, const char *path, struct plugin **out)
{
    VRS_HOLD_LOCK;
    for (size_t i = 0; i < plugin_count; i++)
        if (vrs_same_text(plugins[i].table.name, table->name))
            return VRS_ERROR_EXISTS;
    if (plugin_count == VRS_COUNT(plugins))
        return VRS_ERROR_UNSUPPORTED;

    if (path)
        vrs_modules_add_runtime(vrs_file_name(path));
    for (const char *const *prefix = table->runtime_modules; prefix && *prefix; prefix++)
        vrs_modules_add_runtime(*prefix);
    *out = &plugins[plugin_count];
    (*out)->table = *table;
    plugin_count++;
    return VRS_OK;
}

/* The path of the library that holds the table, which is kept loaded from now on. NULL if the
 * table is part of the program itself, whose frames must not be folded away. */
static const char *pin_library(const vrs_backend *table)
{
    Dl_info info;
    struct link_map *file;
    if (!dladdr1(table, &info, (void **)&file, RTLD_DL_LINKMAP) || !*file->l_name)
        return NULL;
    dlopen(file->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    return file->l_name;
}

static vrs_status start(const vrs_backend *backend)
{
    vrs_backend table;
    vrs_status status = vrs_backend_read(backend, &table);
    if (status != VRS_OK || !vrs_is_recording())
        return status;

    const char *path = pin_library(backend);
    struct plugin *plugin = NULL;
    if (!vrs_enter())
        return VRS_OK;
    status = add_plugin(&table, path, &plugin);
    vrs_leave();
    if (status == VRS_ERROR_EXISTS)
        return vrs_fail(status, "the %s back end is already registered", table.name);
    if (status != VRS_OK)
        return vrs_fail(status,
                        "the %s back end is over the limit of %zu. Choose fewer with --backends",
                        table.name, VRS_COUNT(plugins));

    vrs_backend_config config = {sizeof config, .is_memory_only = vrs_settings.memory_only};
    status = table.start ? table.start(&config) : VRS_OK;
    if (status != VRS_OK)
        return vrs_fail(status, "the %s back end did not start: %s", table.name, vrs_last_error());
    plugin->is_started = true;
    return VRS_OK;
}

vrs_status vrs_backend_register(const vrs_backend *backend)
{
    int saved_errno = errno;
    vrs_status status = start(backend);
    if (status != VRS_OK && status != VRS_ERROR_EXISTS)
        vrs_record_notice(vrs_last_error());
    errno = saved_errno;
    return status;
}

void vrs_plugins_load(void)
{
    VRS_AUTO_FREE char *list = strdup(secure_getenv(VRS_ENV_BACKENDS) ?: "");
    for (char *rest = list, *path; (path = strsep(&rest, ":"));) {
        const vrs_backend *table;
        if (!*path)
            continue;
        if (vrs_backend_open(path, &table) == VRS_OK)
            vrs_backend_register(table);
        else
            vrs_record_notice(vrs_last_error());
    }
}

void vrs_plugins_stop(void)
{
    for (size_t i = plugin_count; i-- > 0;)
        if (atomic_exchange(&plugins[i].is_started, false) && plugins[i].table.stop)
            plugins[i].table.stop();
}
