#include "resource/stack_store.h"

#include "base/map.h"
#include "base/pages.h"
#include "recorder/lock.h"

/* An id is a slab's number, from 1, above the place of a word in that slab. */
enum {
    SLAB_BITS = 17,
    SLAB_WORDS = 1 << SLAB_BITS,
    MAX_SLABS = 1 << 10,
};

/* All under the recorder's lock, but for reading the slabs. */
static uint64_t *slabs[MAX_SLABS];
static uint32_t last_slab, used_words = SLAB_WORDS;
static struct vrs_map modules, stacks; /* by digest */

static void *at(uint32_t id)
{
    return slabs[id >> SLAB_BITS] + id % SLAB_WORDS;
}

static uint32_t reserve(size_t bytes)
{
    uint32_t words = (uint32_t)(vrs_round_up(bytes, sizeof **slabs) / sizeof **slabs);
    if (words > SLAB_WORDS - used_words) {
        if (last_slab + 1 == MAX_SLABS ||
            !(slabs[last_slab + 1] = vrs_pages_alloc(SLAB_WORDS * sizeof **slabs)))
            return 0;
        last_slab++;
        used_words = 0;
    }
    used_words += words;
    return last_slab << SLAB_BITS | (used_words - words);
}

/* Without a build id, the same name at the same address may be another file after a dlclose. */
static bool is_current(const struct vrs_stored_module *module)
{
    if (module->is_permanent || *module->build_id)
        return true;
    struct vrs_file_stamp now = vrs_file_stamp(module->path);
    return now.size_bytes == module->stamp.size_bytes &&
           now.modified_ns == module->stamp.modified_ns;
}

bool vrs_is_module_at(const struct vrs_stored_module *module, uintptr_t address)
{
    struct vrs_loaded loaded;
    return vrs_loaded_find(address, &loaded) && loaded.bias == module->bias &&
           strcmp(loaded.build_id, module->build_id) == 0 && is_current(module);
}

static struct vrs_stored_module *add_module(const struct vrs_loaded *loaded, uintptr_t address)
{
    const char *path = vrs_loaded_path(loaded, address);
    uint32_t id = reserve(sizeof(struct vrs_stored_module) + strlen(path) + 1);
    if (!id)
        return NULL;
    struct vrs_stored_module *module = at(id);
    module->bias = loaded->bias;
    module->is_permanent = vrs_loaded_is_permanent(loaded);
    module->mark = vrs_loaded_mark(loaded, address);
    stpcpy(module->build_id, loaded->build_id);
    stpcpy(module->path, path);
    module->stamp = vrs_file_stamp(path);
    return module;
}

const struct vrs_stored_module *vrs_store_module(uintptr_t address)
{
    struct vrs_loaded loaded;
    if (!vrs_loaded_find(address, &loaded))
        return NULL;
    struct vrs_digest key = {loaded.bias, 0};
    key = vrs_digest_text(vrs_digest_text(key, loaded.name), loaded.build_id);
    const struct vrs_stored_module *module;
    {
        VRS_HOLD_LOCK;
        module = vrs_map_get_pointer(&modules, key.low, key.high);
    }
    if (module && is_current(module))
        return module;

    VRS_HOLD_LOCK;
    const struct vrs_stored_module *latest = vrs_map_get_pointer(&modules, key.low, key.high);
    if (latest != module)
        return latest;
    module = add_module(&loaded, address);
    return module && vrs_map_put(&modules, key.low, key.high, (uintptr_t)module) ? module : NULL;
}

static bool enters_unloadable(const struct vrs_stack_frame *frames, size_t index)
{
    const struct vrs_stored_module *module = frames[index].module;
    if (!module || module->is_permanent)
        return false;
    while (index--)
        if (frames[index].module == module)
            return false;
    return true;
}

/* The unloadable frames come first, since only they are read at each allocation. */
static uint32_t add_stack(const struct vrs_stack_frame *frames, size_t first, size_t end,
                          bool is_cut_short)
{
    size_t depth = end - first, unloadable_count = 0;
    for (size_t i = 0; i < end; i++)
        unloadable_count += enters_unloadable(frames, i);
    uint32_t id =
        reserve((unloadable_count + 1) * sizeof *frames + sizeof(struct vrs_stored_stack) +
                depth * (2 * sizeof(void *) + sizeof(bool)));
    if (!id)
        return 0;
    struct vrs_stack_frame *unloadable = at(id);
    for (size_t i = 0; i < end; i++)
        if (enters_unloadable(frames, i))
            *unloadable++ = frames[i];

    struct vrs_stored_stack *stack = (void *)(unloadable + 1);
    const struct vrs_stored_module **frame_modules = (void *)(stack->addresses + depth);
    bool *was_interrupted = (void *)(frame_modules + depth);
    *stack = (struct vrs_stored_stack){depth, is_cut_short, frame_modules, was_interrupted};
    for (size_t i = 0; i < depth; i++) {
        stack->addresses[i] = (const void *)frames[first + i].pc;
        frame_modules[i] = frames[first + i].module;
        was_interrupted[i] = frames[first + i].was_interrupted;
    }
    return id;
}

uint32_t vrs_store_stack(const struct vrs_stack_frame *frames, size_t first, size_t end,
                         bool is_cut_short)
{
    struct vrs_digest key = {end - first, is_cut_short};
    for (size_t i = 0; i < end; i++)
        if (i >= first || enters_unloadable(frames, i))
            key = vrs_digest_word(vrs_digest_word(key, frames[i].pc), (uintptr_t)frames[i].module);
    VRS_HOLD_LOCK;
    uint32_t id = (uint32_t)vrs_map_get(&stacks, key.low, key.high);
    if (id)
        return id;
    id = add_stack(frames, first, end, is_cut_short);
    return id && vrs_map_put(&stacks, key.low, key.high, id) ? id : 0;
}

const struct vrs_stack_frame *vrs_unloadable_frames(uint32_t id)
{
    return at(id);
}

const struct vrs_stored_stack *vrs_stored_stack(uint32_t id)
{
    const struct vrs_stack_frame *frame = vrs_unloadable_frames(id);
    while (frame->pc)
        frame++;
    return (const void *)(frame + 1);
}
