#include "library.h"

#include "handles.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>

static struct directory hip_callers;
struct library hip_library = {"libamdhip64", .callers = &hip_callers};

struct search {
    const char *name_part;
    unsigned count;
    char first[PATH_MAX];
};

static int count_if_named(struct dl_phdr_info *file, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    const char *name = basename(file->dlpi_name);
    if (starts_with(name, "lib") && strstr(name, search->name_part) && !search->count++)
        snprintf(search->first, sizeof search->first, "%s", file->dlpi_name);
    return 0;
}

static const char *file_at(const void *address)
{
    Dl_info place;
    return address && dladdr(address, &place) ? place.dli_fname : NULL;
}

static void *open_loaded(const char *path)
{
    return path && *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

/* The library that defines a symbol, among a file and those that it links. */
static void *open_definer(const char *path, const char *symbol)
{
    void *scope = open_loaded(path);
    const char *definer = scope ? file_at(dlsym(scope, symbol)) : NULL;
    void *handle = definer != file_at(&hip_library) ? open_loaded(definer) : NULL;
    if (scope)
        dlclose(scope);
    return handle;
}

static void *open_first_copy(const struct library *library, const char *symbol, const void *caller)
{
    void *handle = open_definer(file_at(caller), symbol);
    struct search search = {library->name_part};
    if (!handle)
        dl_iterate_phdr(count_if_named, &search);
    return handle ?: open_loaded(search.first);
}

void *find_symbol(struct library *library, const char *symbol, const void *caller)
{
    KEEP_ERRNO;
    void *address = !library->handle || library->is_global ? dlsym(RTLD_NEXT, symbol) : NULL;
    if (!library->handle) {
        void *none = NULL, *handle = address ? open_loaded(file_at(address))
                                             : open_first_copy(library, symbol, caller);
        if (atomic_compare_exchange_strong(&library->handle, &none, handle))
            library->is_global = address != NULL;
    }
    if (!address && library->handle)
        address = dlsym(library->handle, symbol);
    dlerror(); /* the program must not take our failures for its own */
    return address;
}

static __attribute__((noinline)) void *learn_copy(struct library *library, const char *symbol,
                                                  const void *caller, const void *page)
{
    KEEP_ERRNO;
    struct search search = {library->name_part};
    dl_iterate_phdr(count_if_named, &search);
    void *copy = search.count > 1 ? open_definer(file_at(caller), symbol) : NULL;
    dlerror();
    copy = copy ?: library->handle;
    HOLD_HANDLES;
    directory_put(library->callers, page, copy, 0);
    return copy;
}

void *find_original(struct library *library, struct original *original, const void *caller,
                    bool *is_foreign)
{
    void *address = original->address;
    if (!address)
        original->address = address = find_symbol(library, original->symbol, caller);
    *is_foreign = false;
    if (!library->handle || (address && library->is_global))
        return address;

    const void *page = (const void *)(WORD(caller) | 4095);
    const struct listing *known = directory_find(library->callers, page);
    void *copy =
        known ? (void *)known->pointer : learn_copy(library, original->symbol, caller, page);
    *is_foreign = copy != library->handle;
    return *is_foreign ? dlsym(copy, original->symbol) : address;
}
