#include "recorder/modules.h"

#include "base/map.h"
#include "recorder/definitions.h"
#include "recorder/hooks.h"
#include "recorder/interpreters.h"
#include "recorder/loaded.h"
#include "recorder/lock.h"

#define ONE_DLCLOSE (UINT64_C(1) << 32)

_Atomic uint64_t vrs_unload_watch = 1;
static atomic_bool dlclose_is_watched;
static __thread unsigned dlclose_depth;

static const char *runtime_prefixes[128] = {"libvramscope"};
static struct vrs_map placed_modules; /* the digest of a loaded file and its address -> module */

void vrs_hook_dlclose_is_watched(void)
{
    if (!atomic_exchange(&dlclose_is_watched, true))
        vrs_unload_watch += ONE_DLCLOSE - 1;
}

void vrs_hook_dlclose_begin(void)
{
    dlclose_depth++;
    vrs_unload_watch++;
}

void vrs_hook_dlclose_end(void)
{
    vrs_unload_watch += ONE_DLCLOSE - 1;
    dlclose_depth--;
}

/* Other threads' calls will never end here. */
void vrs_modules_in_child(void)
{
    vrs_unload_watch = (vrs_unload_watch & -ONE_DLCLOSE) + dlclose_depth + !dlclose_is_watched;
}

static bool is_quiet(uint64_t watch)
{
    return (uint32_t)watch == 0;
}

void vrs_modules_add_runtime(const char *prefix)
{
    for (size_t i = 0; i < VRS_COUNT(runtime_prefixes); i++) {
        if (!runtime_prefixes[i]) {
            runtime_prefixes[i] = prefix;
            return;
        }
    }
}

static bool is_runtime(const char *path)
{
    for (size_t i = 0; i < VRS_COUNT(runtime_prefixes) && runtime_prefixes[i]; i++)
        if (vrs_starts_with(vrs_file_name(path), runtime_prefixes[i]))
            return true;
    return false;
}

/* A file without a build id is recognised later by its size and time. */
static vrs_id define_module(const struct vrs_loaded *loaded, uintptr_t address)
{
    const char *path = vrs_loaded_path(loaded, address);
    struct vrs_file_stamp stamp =
        *loaded->build_id ? (struct vrs_file_stamp){0} : vrs_file_stamp(path);
    struct vrs_digest content = {stamp.size_bytes, stamp.modified_ns};
    content = vrs_digest_text(vrs_digest_text(content, path), loaded->build_id);
    vrs_id id = vrs_definitions_find(VRS_RECORD_MODULE, content);
    if (id)
        return id;
    id = vrs_definitions_next_id(VRS_RECORD_MODULE);
    uint64_t flags = (is_runtime(path) ? VRS_MODULE_RUNTIME : 0) |
                     (vrs_is_interpreter(loaded) ? VRS_MODULE_INTERPRETER : 0);
    struct vrs_definition record = {
        VRS_RECORD_MODULE,
        VRS_TEXTS(path, loaded->build_id),
        VRS_FIELDS(id, flags, stamp.size_bytes, stamp.modified_ns),
    };
    return vrs_definitions_add_unique(&record, content, id);
}

struct vrs_location vrs_locate(uintptr_t address, uint64_t watch)
{
    struct vrs_loaded loaded;
    if (!vrs_loaded_find(address - 1, &loaded))
        return (struct vrs_location){.offset = address};
    bool is_stable = is_quiet(watch) || vrs_loaded_is_permanent(&loaded);

    /* Without a build id, the same name at the same address may be another file after a dlclose. */
    bool is_identified = *loaded.build_id || is_stable;
    struct vrs_digest key = {loaded.bias, *loaded.build_id ? 0 : watch};
    key = vrs_digest_text(vrs_digest_text(key, loaded.name), loaded.build_id);

    VRS_HOLD_LOCK;
    vrs_id module = vrs_map_get(&placed_modules, key.low, key.high);
    if (!module) {
        module = define_module(&loaded, address - 1);
        if (module && vrs_is_interpreter(&loaded))
            vrs_interpreters_add(&loaded, module);
        if (module && is_identified && !vrs_map_put(&placed_modules, key.low, key.high, module))
            vrs_map_deinit(&placed_modules);
    }
    return (struct vrs_location){module, module ? address - loaded.bias : address,
                                 module && is_stable};
}
