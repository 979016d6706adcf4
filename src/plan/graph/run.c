/* Follows a schedule: allocates, calls the engine, frees. */
#include "base/error.h"
#include "base/scope.h"
#include "base/sized.h"
#include "base/units.h"
#include "plan/graph/plan.h"

struct vrs_plan_result {
    vrs_graph *graph; /* which holds the outputs' shapes */
    VRS_ARRAY(vrs_tensor) outputs;
    VRS_ARRAY(struct vrs_plan_block *) blocks;
};

struct run {
    vrs_run_options options;
    const vrs_plan *plan;
    const struct vrs_schedule *schedule;
    bool is_in_arena;
    struct vrs_plan_block *arena;               /* unless it is the caller's */
    VRS_ARRAY(struct vrs_plan_block *) buffers; /* in an arena, only those of caches */
    VRS_ARRAY(vrs_tensor) tensors;              /* of one step */
    VRS_ARRAY(const vrs_tensor *) pointers;     /* to them */
};

static void run_deinit(struct run *run)
{
    vrs_array_each(buffer, &run->buffers)
        vrs_plan_block_release(buffer);
    vrs_plan_block_release(&run->arena);
    vrs_array_deinit(&run->buffers);
    vrs_array_deinit(&run->tensors);
    vrs_array_deinit(&run->pointers);
}

static vrs_status check_inputs(const vrs_graph *graph, const vrs_run_options *options)
{
    if (!options->step && !options->input_count)
        return VRS_OK;
    size_t count = options->inputs ? options->input_count : 0;
    if (count != graph->inputs.count)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "the plan takes %s, parameters included, and the run has %zu",
                        THINGS(graph->inputs.count, "input"), count);
    for (size_t i = 0; options->step && i < count; i++) {
        const vrs_tensor *input = vrs_tensor_of(graph, graph->inputs.items[i]);
        if (!options->inputs[i] && input->bytes)
            return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "input %zu, %s, is NULL", i, TENSOR(input));
    }
    return VRS_OK;
}

static vrs_status allocate(const struct run *run, uint64_t bytes, struct vrs_plan_block **out)
{
    return vrs_plan_block_create(run->options.resource, bytes, run->options.stream, out);
}

static vrs_status prepare_arena(struct run *run)
{
    uint64_t bytes = run->plan->arena.bytes;
    if (run->options.arena && run->options.arena_bytes < bytes)
        return vrs_fail(
            VRS_ERROR_INVALID_ARGUMENT,
            "the arena has %s, and the run needs %s. vrs_plan_get_arena gives the size, "
            "which changes with the caches",
            THINGS(run->options.arena_bytes, "byte"), COUNT(bytes));
    vrs_status status = run->options.arena ? VRS_OK : allocate(run, bytes, &run->arena);
    if (run->arena)
        run->options.arena = run->arena->data;
    vrs_array_each(storage, &run->schedule->storages)
        if (status == VRS_OK && storage->kind == VRS_STORAGE_OWNED && storage->cache)
            status = allocate(run, storage->bytes, &run->buffers.items[storage->number]);
    return status;
}

static vrs_status run_init(struct run *run, vrs_plan *plan, const vrs_run_options *options)
{
    if (vrs_take_options("vrs_plan_run", &run->options, sizeof run->options, options) != VRS_OK)
        return VRS_ERROR_INVALID_ARGUMENT;
    if (run->options.flags & ~(uint64_t)VRS_RUN_IN_ARENA)
        return vrs_fail(VRS_ERROR_UNSUPPORTED, "the run has a flag that this version lacks");
    run->plan = plan;
    run->schedule = &plan->schedule;
    run->is_in_arena = run->options.flags & VRS_RUN_IN_ARENA;
    if (run->options.arena && !run->is_in_arena)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "the run has an arena, but not the flag "
                                                    "VRS_RUN_IN_ARENA");

    vrs_status status = check_inputs(plan->graph, &run->options);
    if (status == VRS_OK)
        status = run->is_in_arena ? vrs_plan_update_arena(plan, run->options.alignment)
                                  : vrs_plan_update(plan);
    if (status != VRS_OK)
        return status;
    if (!vrs_array_extend(&run->buffers, plan->schedule.buffers.count))
        return vrs_out_of_memory();
    return run->is_in_arena ? prepare_arena(run) : VRS_OK;
}

/* NULL if the memory is the caller's. */
static struct vrs_plan_block *block_of(const struct run *run, const struct vrs_storage *storage)
{
    if (storage->kind != VRS_STORAGE_OWNED)
        return storage->cache ? *storage->cache : NULL;
    return run->is_in_arena && !storage->cache ? run->arena : run->buffers.items[storage->number];
}

static char *address_of(const struct run *run, size_t index)
{
    const struct vrs_storage *storage = &run->schedule->storages.items[index];
    if (storage->kind == VRS_STORAGE_INPUT)
        return run->options.input_count ? (char *)run->options.inputs[storage->number] : NULL;
    if (run->is_in_arena && vrs_belongs_in_arena(storage))
        return (char *)run->options.arena + run->plan->arena.offsets.items[index];
    return block_of(run, storage)->data;
}

static vrs_tensor locate(const struct run *run, const struct vrs_placed_tensor *placed)
{
    vrs_tensor tensor = *placed->tensor;
    char *start = tensor.bytes ? address_of(run, placed->storage) : NULL;
    if (start) {
        int64_t bits = placed->offset * (int64_t)vrs_dtype_bits(tensor.layout.dtype);
        tensor.data = start + (bits >> 3); /* rounds down, for an input with negative strides */
        tensor.bit_offset = bits & 7;
    }
    return tensor;
}

static vrs_status call_engine(struct run *run, size_t index)
{
    const struct vrs_schedule *schedule = run->schedule;
    const struct vrs_scheduled_step *step = &schedule->steps.items[index];
    const struct vrs_node *node = step->node;
    size_t count = step->input_count + node->result_count;
    if (!vrs_array_extend(&run->tensors, count) || !vrs_array_extend(&run->pointers, count))
        return vrs_out_of_memory();
    for (size_t i = 0; i < count; i++) {
        run->tensors.items[i] = locate(run, &schedule->tensors.items[step->first_tensor + i]);
        run->pointers.items[i] = &run->tensors.items[i];
    }
    vrs_step described = {
        .struct_size = sizeof described,
        .index = index,
        .kind = node->step_kind,
        .operation_count = step->operation_count,
        .operations =
            step->operation_count ? schedule->operations.items + step->first_operation : NULL,
        .input_count = step->input_count,
        .output_count = node->result_count,
        .inputs = run->pointers.items,
        .outputs = run->pointers.items + step->input_count,
        .workspace = node->workspace_bytes ? address_of(run, step->workspace) : NULL,
        .workspace_bytes = node->workspace_bytes,
        .stream = run->options.stream,
    };
    return run->options.step(run->options.context, &described);
}

static vrs_status take_steps(struct run *run)
{
    const struct vrs_schedule *schedule = run->schedule;
    const struct vrs_buffer *buffers = schedule->buffers.items;
    size_t buffer_count = run->is_in_arena ? 0 : schedule->buffers.count;
    for (size_t index = 0, next = 0; index < schedule->steps.count; index++) {
        const struct vrs_scheduled_step *step = &schedule->steps.items[index];
        vrs_status status = VRS_OK;
        for (; status == VRS_OK && next < buffer_count && buffers[next].first_step == index; next++)
            status = allocate(run, buffers[next].bytes, &run->buffers.items[next]);
        if (status == VRS_OK && run->options.step)
            status = call_engine(run, index);
        if (status != VRS_OK)
            return vrs_fail(status, "step %zu, which makes %s: %s", index,
                            TENSOR(&step->node->tensor), vrs_last_error());
        for (size_t freed = step->first_freed; freed; freed = buffers[freed - 1].next)
            vrs_plan_block_release(&run->buffers.items[freed - 1]);
    }
    return VRS_OK;
}

static void destroy_result_at(vrs_plan_result **result)
{
    vrs_plan_result_destroy(*result);
}

static vrs_status collect_outputs(const struct run *run, vrs_plan_result **out)
{
    const struct vrs_schedule *schedule = run->schedule;
    size_t count = schedule->outputs.count;
    VRS_SCOPED(destroy_result_at) vrs_plan_result *result = calloc(1, sizeof *result);
    if (!result || !vrs_array_extend(&result->outputs, count) ||
        !vrs_array_extend(&result->blocks, count))
        return vrs_out_of_memory();
    result->graph = run->plan->graph;
    atomic_fetch_add(&result->graph->references, 1);
    for (size_t i = 0; i < count; i++) {
        const struct vrs_placed_tensor *output = &schedule->outputs.items[i];
        struct vrs_plan_block *block = block_of(run, &schedule->storages.items[output->storage]);
        result->outputs.items[i] = locate(run, output);
        result->blocks.items[i] = block ? vrs_plan_block_retain(block) : NULL;
    }
    *out = vrs_take(result);
    return VRS_OK;
}

static void fill_caches(const struct run *run)
{
    vrs_array_each(storage, &run->schedule->storages)
        if (storage->kind == VRS_STORAGE_OWNED && storage->cache)
            *storage->cache = vrs_plan_block_retain(block_of(run, storage));
}

vrs_status vrs_plan_run(vrs_plan *plan, const vrs_run_options *options, vrs_plan_result **out)
{
    *out = NULL;
    VRS_SCOPED(run_deinit) struct run run = {0};
    vrs_status status = run_init(&run, plan, options);
    if (status == VRS_OK)
        status = take_steps(&run);
    if (status == VRS_OK)
        status = collect_outputs(&run, out);
    if (status == VRS_OK && run.options.step)
        fill_caches(&run);
    return status;
}

const vrs_tensor *vrs_plan_result_output(const vrs_plan_result *result, size_t index)
{
    return index < result->outputs.count ? &result->outputs.items[index] : NULL;
}

void vrs_plan_result_destroy(vrs_plan_result *result)
{
    if (!result)
        return;
    vrs_array_each(block, &result->blocks)
        vrs_plan_block_release(block);
    vrs_array_deinit(&result->blocks);
    vrs_array_deinit(&result->outputs);
    vrs_graph_destroy(result->graph);
    free(result);
}
