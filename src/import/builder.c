#include "import/builder.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/symbol.h"
#include "base/units.h"

enum kind {
    NAME,
    DEVICE,
    HEAP,
    FUNCTION,
    FRAME,
    STACK,
};

struct vrs_builder *vrs_builder_create(const char *path)
{
    VRS_AUTO_FREE struct vrs_builder *builder = calloc(1, sizeof *builder);
    if (!builder || !(builder->trace = vrs_trace_create(path)))
        return NULL;
    builder->trace->process.ending = VRS_ENDING_UNKNOWN;
    return vrs_take(builder);
}

void vrs_builder_destroy(struct vrs_builder *builder)
{
    if (!builder)
        return;
    vrs_trace_close(builder->trace);
    vrs_store_deinit(&builder->store);
    vrs_map_deinit(&builder->ids);
    vrs_array_deinit(&builder->frames);
    free(builder);
}

static struct vrs_digest key_of(enum kind kind, const char *text, uint64_t number)
{
    return vrs_digest_word(vrs_digest_text((struct vrs_digest){kind}, text), number);
}

static vrs_id find(const struct vrs_builder *builder, struct vrs_digest key)
{
    return vrs_map_get(&builder->ids, key.low, key.high);
}

/* `entry` is NULL if memory ran out while making it. */
static vrs_id define(struct vrs_builder *builder, vrs_table *table, struct vrs_digest key,
                     void *entry)
{
    vrs_id id = vrs_max(table->count, 1);
    if (id >= VRS_MAX_ID)
        builder->status = VRS_ERROR_UNSUPPORTED;
    else if (!entry || !vrs_array_extend(table, id + 1) ||
             !vrs_map_put(&builder->ids, key.low, key.high, id))
        builder->status = VRS_ERROR_OUT_OF_MEMORY;
    else
        table->items[id] = entry;
    return builder->status == VRS_OK ? id : 0;
}

static const char *keep(struct vrs_builder *builder, const char *text)
{
    return vrs_arena_string(&builder->trace->arena, text);
}

#define DEFINE_COPY(builder, table, key, value) \
    define(builder, table, key, vrs_arena_copy(&(builder)->trace->arena, &(value), sizeof(value)))

vrs_id vrs_build_name(struct vrs_builder *builder, const char *text, size_t length)
{
    struct vrs_digest key = vrs_digest_bytes((struct vrs_digest){NAME}, text, length);
    return find(builder, key)
               ?: define(builder, &builder->trace->names, key,
                         vrs_arena_substring(&builder->trace->arena, text, length));
}

vrs_id vrs_build_device(struct vrs_builder *builder, const char *runtime, int64_t ordinal)
{
    ordinal = ordinal < 0 ? -1 : ordinal;
    struct vrs_digest key = key_of(DEVICE, runtime, (uint64_t)ordinal);
    vrs_id id = find(builder, key);
    if (id)
        return id;
    if (builder->trace->devices.count > VRS_MAX_IMPORTED_DEVICES)
        builder->status = VRS_ERROR_FORMAT;
    vrs_device_info device = {sizeof device, keep(builder, runtime), .ordinal = ordinal};
    return DEFINE_COPY(builder, &builder->trace->devices, key, device);
}

void vrs_build_device_details(struct vrs_builder *builder, vrs_id device,
                              const vrs_device_info *more)
{
    vrs_device_info *info = vrs_table_get(&builder->trace->devices, device);
    if (!info)
        return;
    info->name = info->name ?: keep(builder, more->name);
    info->uuid = info->uuid ?: keep(builder, more->uuid);
    info->pci_address = info->pci_address ?: keep(builder, more->pci_address);
    info->capacity_bytes = info->capacity_bytes ?: more->capacity_bytes;
    info->flags |= more->flags;
}

vrs_id vrs_build_heap(struct vrs_builder *builder, const vrs_heap_info *heap)
{
    struct vrs_digest key = vrs_digest_word(key_of(HEAP, heap->name, heap->space), heap->parent);
    key = vrs_digest_word(vrs_digest_word(key, heap->device), (uint64_t)heap->ordinal);
    vrs_id id = find(builder, key);
    if (id) {
        ((vrs_heap_info *)builder->trace->heaps.items[id])->flags |= heap->flags;
        return id;
    }
    if (builder->trace->heaps.count > VRS_MAX_IMPORTED_HEAPS)
        builder->status = VRS_ERROR_FORMAT;
    vrs_heap_info copy = *heap;
    copy.struct_size = sizeof copy;
    copy.name = keep(builder, heap->name);
    copy.runtime = keep(builder, heap->runtime);
    return DEFINE_COPY(builder, &builder->trace->heaps, key, copy);
}

vrs_id vrs_build_function(struct vrs_builder *builder, const char *runtime, const char *name,
                          const char *parameters)
{
    struct vrs_digest key =
        vrs_digest_text(vrs_digest_text(key_of(FUNCTION, name, 0), runtime), parameters);
    vrs_id id = find(builder, key);
    if (id)
        return id;
    vrs_function_info function = {sizeof function, keep(builder, runtime), keep(builder, name),
                                  keep(builder, parameters ?: "")};
    return DEFINE_COPY(builder, &builder->trace->functions, key, function);
}

vrs_id vrs_build_frame(struct vrs_builder *builder, const vrs_frame *frame)
{
    struct vrs_digest key = key_of(FRAME, frame->function, frame->offset);
    key = vrs_digest_text(vrs_digest_text(key, frame->file), frame->module);
    key = vrs_digest_word(key, (uint64_t)frame->flags << 32 | frame->line);
    vrs_id id = find(builder, key);
    if (id)
        return id;
    VRS_AUTO_FREE char *demangled = vrs_demangle(frame->function);
    vrs_frame copy = *frame;
    copy.function = keep(builder, demangled ?: frame->function);
    copy.file = keep(builder, frame->file);
    copy.module = keep(builder, frame->module);
    return DEFINE_COPY(builder, &builder->frames, key, copy);
}

vrs_id vrs_build_stack(struct vrs_builder *builder, const vrs_id *frames, size_t depth,
                       vrs_stack_end end)
{
    if (!depth || builder->status != VRS_OK)
        return 0;
    struct vrs_digest key =
        vrs_digest_bytes((struct vrs_digest){STACK, end}, frames, depth * sizeof *frames);
    vrs_id id = find(builder, key);
    if (id)
        return id;

    struct vrs_arena *arena = &builder->trace->arena;
    const vrs_frame **list = vrs_arena_new(arena, const vrs_frame *, depth);
    for (size_t i = 0; list && i < depth; i++)
        list[i] = vrs_table_get(&builder->frames, frames[i]);
    vrs_stack stack = {list, depth, end};
    struct vrs_raw_stack raw = {vrs_arena_copy(arena, &stack, sizeof stack), end};
    return DEFINE_COPY(builder, &builder->trace->stacks, key, raw);
}

static vrs_status check(const struct vrs_builder *builder)
{
    const char *path = builder->trace->path;
    if (builder->status == VRS_ERROR_UNSUPPORTED)
        return vrs_fail(
            VRS_ERROR_FORMAT,
            "%s has more than %s different names or stacks. Record a shorter part of the run", path,
            COUNT(VRS_MAX_ID));
    if (builder->status == VRS_ERROR_FORMAT)
        return vrs_fail(VRS_ERROR_FORMAT,
                        "%s has more than %d devices or %s heaps in one process, so it is not a "
                        "real trace",
                        path, VRS_MAX_IMPORTED_DEVICES, COUNT(VRS_MAX_IMPORTED_HEAPS));
    return builder->status != VRS_OK || builder->trace->arena.exhausted ? vrs_out_of_memory()
                                                                        : VRS_OK;
}

vrs_status vrs_build_event(struct vrs_builder *builder, const vrs_event *event)
{
    if (unlikely(builder->status != VRS_OK || builder->trace->arena.exhausted))
        return check(builder);
    return vrs_store_add(&builder->store, event) ? VRS_OK : vrs_out_of_memory();
}

vrs_status vrs_builder_finish(struct vrs_builder *builder, vrs_trace **out)
{
    vrs_status status = check(builder);
    if (status != VRS_OK)
        return status;
    vrs_process_info *process = &builder->trace->process;
    if (builder->clock == VRS_CLOCK_CALENDAR || builder->clock == VRS_CLOCK_BOOT)
        process->start_unix_ns =
            vrs_saturating_add(builder->epoch_unix_ns, builder->store.earliest_ns);
    process->flags |= (builder->clock == VRS_CLOCK_BOOT ? VRS_PROCESS_BOOT_CLOCK : 0) |
                      (builder->clock == VRS_CLOCK_NONE ? VRS_PROCESS_NO_TIMES : 0);
    builder->trace->source = vrs_store_play(&builder->store);
    if (!builder->trace->source)
        return vrs_out_of_memory();
    *out = vrs_take(builder->trace);
    return VRS_OK;
}
