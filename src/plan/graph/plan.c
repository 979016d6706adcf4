#include "plan/graph/plan.h"

#include "base/error.h"
#include "base/scope.h"
#include "base/sized.h"
#include "plan/graph/profile.h"

#include <vramscope/pack.h>

vrs_status vrs_plan_block_create(vrs_resource *resource, size_t bytes, vrs_stream stream,
                                 struct vrs_plan_block **out)
{
    if (bytes && !resource)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "the run needs memory, and has no resource. Set `resource` in its options");
    VRS_AUTO_FREE struct vrs_plan_block *block = malloc(sizeof *block);
    if (!block)
        return vrs_out_of_memory();
    *block = (struct vrs_plan_block){1, .stream = stream, .bytes = bytes};
    if (bytes) {
        vrs_status status = vrs_allocate(resource, bytes, stream, &block->data);
        if (status != VRS_OK)
            return status;
        block->resource = vrs_resource_retain(resource);
    }
    *out = vrs_take(block);
    return VRS_OK;
}

struct vrs_plan_block *vrs_plan_block_retain(struct vrs_plan_block *block)
{
    atomic_fetch_add(&block->references, 1);
    return block;
}

void vrs_plan_block_release(struct vrs_plan_block **block)
{
    struct vrs_plan_block *released = vrs_take(*block);
    if (!released || atomic_fetch_sub(&released->references, 1) > 1)
        return;
    if (released->resource)
        vrs_deallocate(released->resource, released->data, released->bytes, released->stream);
    vrs_resource_release(released->resource);
    free(released);
}

vrs_status vrs_plan_create(vrs_graph *graph, vrs_plan **out)
{
    *out = NULL;
    vrs_status status = vrs_graph_status(graph);
    if (status != VRS_OK)
        return status;
    if (!graph->outputs.count)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "the graph has no output. Mark one with vrs_graph_output");

    VRS_SCOPED(vrs_plan_destroy_at)
    vrs_plan *plan = calloc(1, sizeof *plan + graph->cache_count * sizeof(struct vrs_plan_block *));
    if (!plan)
        return vrs_out_of_memory();
    atomic_init(&plan->references, 1);
    atomic_fetch_add(&graph->references, 1);
    plan->graph = graph;
    status = vrs_plan_update(plan);
    if (status == VRS_OK) {
        graph->is_planned = true;
        *out = vrs_take(plan);
    }
    return status;
}

static void clear_own_caches(vrs_plan *plan)
{
    for (size_t i = 0; i < plan->graph->cache_count; i++)
        vrs_plan_block_release(&plan->caches[i]);
}

void vrs_plan_destroy(vrs_plan *plan)
{
    if (!plan || atomic_fetch_sub(&plan->references, 1) > 1)
        return;
    clear_own_caches(plan);
    vrs_schedule_deinit(&plan->schedule);
    vrs_array_deinit(&plan->arena.offsets);
    vrs_graph_destroy(plan->graph);
    free(plan);
}

vrs_status vrs_plan_update(vrs_plan *plan)
{
    if (plan->has_schedule && vrs_schedule_is_current(&plan->schedule))
        return VRS_OK;
    plan->arena.alignment = 0;
    vrs_schedule_deinit(&plan->schedule);
    vrs_status status = vrs_schedule_build(&plan->schedule, plan);
    plan->has_schedule = status == VRS_OK;
    return status;
}

static void destroy_packer_at(vrs_packer **packer)
{
    vrs_packer_destroy(*packer);
}

/* Storages are packed, and not buffers: in an arena any dead bytes can be reused, whatever their
 * size, so nothing is gained by holding a buffer for its next tenant. Sizes go in rounded up, which
 * gives the packer a bound that it can reach, and stop at. */
static vrs_status lay_out(const struct vrs_schedule *schedule, size_t alignment,
                          struct vrs_arena_layout *arena)
{
    VRS_SCOPED(destroy_packer_at) vrs_packer *packer = NULL;
    vrs_status status = vrs_packer_create(&packer);
    vrs_array_each(storage, &schedule->storages)
        if (status == VRS_OK && vrs_belongs_in_arena(storage))
            status = vrs_packer_add(packer, storage->first_step,
                                    vrs_min(storage->last_step, schedule->steps.count) + 1,
                                    vrs_round_up(storage->bytes, alignment), 0);
    const vrs_packing *packing;
    vrs_pack_options options = {sizeof options, .effort = VRS_PACK_QUICK};
    if (status == VRS_OK)
        status = vrs_packer_pack(packer, &options, &packing);
    if (status != VRS_OK)
        return status;

    VRS_AUTO_FREE uint64_t *live_bytes = vrs_live_bytes_by_step(schedule, false);
    if (!live_bytes || !vrs_array_extend(&arena->offsets, schedule->storages.count))
        return vrs_out_of_memory();
    arena->alignment = alignment;
    arena->bytes = arena->lower_bound_bytes = 0;
    for (size_t i = 0, packed = 0; i < schedule->storages.count; i++) {
        const struct vrs_storage *storage = &schedule->storages.items[i];
        if (vrs_belongs_in_arena(storage)) {
            arena->offsets.items[i] = packing->offsets[packed++];
            arena->bytes = vrs_max(arena->bytes, arena->offsets.items[i] + storage->bytes);
        }
    }
    for (size_t step = 0; step < schedule->steps.count; step++)
        arena->lower_bound_bytes = vrs_max(arena->lower_bound_bytes, live_bytes[step]);
    return VRS_OK;
}

vrs_status vrs_plan_update_arena(vrs_plan *plan, size_t alignment)
{
    alignment = alignment ?: VRS_ALIGNMENT;
    if (alignment & (alignment - 1))
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "the alignment, %zu, is not a power of two",
                        alignment);
    vrs_status status = vrs_plan_update(plan);
    if (status != VRS_OK || plan->arena.alignment == alignment)
        return status;
    return lay_out(&plan->schedule, alignment, &plan->arena);
}

vrs_status vrs_plan_get_arena(vrs_plan *plan, size_t alignment, vrs_plan_arena *out)
{
    vrs_status status = vrs_plan_update_arena(plan, alignment);
    vrs_plan_arena ours = {sizeof ours, plan->arena.bytes, plan->arena.lower_bound_bytes};
    return status ?: vrs_give_sized(__func__, &ours, out);
}

static const struct vrs_node *find_cache(const vrs_plan *plan, vrs_slot slot)
{
    const vrs_graph *graph = plan->graph;
    bool is_cache =
        vrs_graph_describe(graph, slot) && graph->nodes.items[slot]->kind == VRS_NODE_CACHE;
    return is_cache ? graph->nodes.items[slot] : NULL;
}

bool vrs_plan_is_cached(const vrs_plan *plan, vrs_slot cache)
{
    const struct vrs_node *node = find_cache(plan, cache);
    return node && plan->caches[node->number];
}

vrs_status vrs_plan_clear_cache(vrs_plan *plan, vrs_slot cache)
{
    const struct vrs_node *node = find_cache(plan, cache);
    if (!node)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "slot %u did not come from vrs_graph_cache on this plan's graph", cache);
    vrs_plan_block_release(&plan->caches[node->number]);
    return VRS_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most VRS_MAX_NESTING deep */
void vrs_plan_clear_caches(vrs_plan *plan)
{
    clear_own_caches(plan);
    vrs_array_each(nested, &plan->graph->nested)
        vrs_plan_clear_caches(*nested);
}
