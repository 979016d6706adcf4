#include "base/backend_table.h"

#include "base/common.h"
#include "base/error.h"

#include <dlfcn.h>

vrs_status vrs_backend_open(const char *path, const vrs_backend **out)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    __typeof__(vrs_backend_entry) *entry = library ? dlsym(library, "vrs_backend_entry") : NULL;
    if (!entry)
        return vrs_fail(VRS_ERROR_NOT_FOUND, "cannot load a back end: %s", dlerror());
    *out = entry();
    return VRS_OK;
}

vrs_status vrs_backend_read(const vrs_backend *table, vrs_backend *out)
{
    if (!table || table->struct_size < offsetof(vrs_backend, summary) || !table->name)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "a back end's table has no size or no name");
    if (table->abi_version != VRS_BACKEND_ABI)
        return vrs_fail(VRS_ERROR_UNSUPPORTED,
                        "the %s back end was built for interface %u, and this vramscope has %d. "
                        "Build it again with this version's headers",
                        table->name, table->abi_version, VRS_BACKEND_ABI);
    *out = (vrs_backend){0};
    vrs_copy_sized(out, sizeof *out, table);
    return VRS_OK;
}
