#include "resource/library.h"

#include "base/scope.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>

struct sighting {
    const char *stem;
    char path[PATH_MAX];
};

static int look_at(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct sighting *sighting = context;
    return vrs_starts_with(vrs_file_name(module->dlpi_name), sighting->stem) &&
           snprintf(sighting->path, sizeof sighting->path, "%s", module->dlpi_name) > 0;
}

/* A Python package may bring its own copy, under any version. A second one would know nothing of
 * the program's streams. */
static void *open_loaded(const char *stem)
{
    struct sighting sighting = {stem};
    return dl_iterate_phdr(look_at, &sighting) ? dlopen(sighting.path, RTLD_LAZY | RTLD_NOLOAD)
                                               : NULL;
}

/* Adds the loader's reason to `reasons` if it fails. */
static void *try_file(const char *root, const char *file, FILE *reasons)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s%s%s", root ?: "", root ? "/lib/" : "", file);
    void *handle = dlopen(path, RTLD_LAZY);
    if (!handle)
        (void)fprintf(reasons, "\n  %s", dlerror());
    return handle;
}

static void *open_installed(const struct vrs_library_search *search, FILE *reasons)
{
    const char *named_root = search->root_variable ? secure_getenv(search->root_variable) : NULL;
    const char *root = named_root && *named_root ? named_root : search->usual_root;
    void *handle = NULL;
    for (const char *const *file = search->files; *file && !handle; file++)
        handle = try_file(NULL, *file, reasons);
    for (const char *const *file = search->files; root && *file && !handle; file++)
        handle = try_file(root, *file, reasons);
    return handle;
}

vrs_status vrs_library_open(const struct vrs_library_search *search, struct vrs_library *out)
{
    *out = (struct vrs_library){search, open_loaded(search->stem)};
    if (out->handle)
        return VRS_OK;
    VRS_AUTO_FREE char *text = NULL;
    size_t length;
    FILE *reasons = open_memstream(&text, &length);
    if (!reasons)
        return vrs_out_of_memory();
    out->handle = open_installed(search, reasons);
    (void)fclose(reasons);
    return out->handle ? VRS_OK
                       : vrs_fail(VRS_ERROR_NOT_FOUND, "%s could not be loaded. %s. Tried:%s",
                                  search->title, search->remedy, text ?: "");
}

/* Loaders such as cuew keep a pointer in a variable that has the function's name. */
static bool is_function(const void *address)
{
    Dl_info module;
    ElfW(Sym) *symbol = NULL;
    return address && dladdr1(address, &module, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
           ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
}

/* The global scope comes first, so that a preloaded tool sees our calls as it sees the program's.
 */
void *vrs_library_find(struct vrs_library *library, const char *name, bool is_needed)
{
    void *own = dlsym(library->handle, name);
    if (!own && is_needed && !library->missing)
        library->missing = name;
    void *global = own ? dlsym(RTLD_DEFAULT, name) : NULL;
    return global != own && is_function(global) ? global : own;
}

vrs_status vrs_library_check(const struct vrs_library *library)
{
    return library->missing ? vrs_fail(VRS_ERROR_UNSUPPORTED,
                                       "%s has no %s. This resource needs a later version",
                                       library->search->title, library->missing)
                            : VRS_OK;
}
