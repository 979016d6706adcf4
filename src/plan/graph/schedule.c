#include "plan/graph/schedule.h"

#include "base/error.h"
#include "base/map.h"
#include "base/scope.h"
#include "plan/graph/plan.h"

/* Functions here that give a bool give false when out of memory. */

struct scheduler {
    struct vrs_schedule *schedule;
    struct vrs_map dead;   /* from a frame and a size to a list of buffers, the latest first */
    struct vrs_map caches; /* from a cell to its storage + 1, once the run has met it */
    size_t frame_count;
};

struct value {
    size_t reads; /* by what the run needs, and one for each output that it is */
    bool is_needed, is_fused;
    size_t storage;
    int64_t offset;
};

/* One run of one plan. It reuses only its own buffers, so it needs the same wherever it is. */
struct frame {
    struct scheduler *scheduler;
    struct vrs_schedule *schedule;
    size_t id;
    vrs_plan *plan;
    struct vrs_node *const *nodes;
    struct value *values; /* by slot */
};

static void frame_deinit(struct frame *frame)
{
    free(frame->values);
}

static bool is_filled(const struct frame *frame, const struct vrs_node *cache)
{
    vrs_cache_cell cell = &frame->plan->caches[cache->number];
    return *cell || vrs_map_get(&frame->scheduler->caches, (uintptr_t)cell, 0);
}

static bool is_unary(const struct vrs_node *node)
{
    return node->step_kind == VRS_STEP_ELEMENTWISE && node->operand_count == 1;
}

/* Backwards, so that a value's readers have all been counted by the time it is met. */
static void count_reads(struct frame *frame)
{
    const vrs_graph *graph = frame->plan->graph;
    vrs_array_each(output, &graph->outputs)
        frame->values[*output].reads++;
    for (size_t slot = graph->nodes.count; --slot > 0;) {
        const struct vrs_node *node = frame->nodes[slot];
        struct value *value = &frame->values[slot];
        value->is_needed |= value->reads > 0;
        value->is_fused &= value->reads == 1;
        if (!value->is_needed || (node->kind == VRS_NODE_CACHE && is_filled(frame, node)))
            continue;
        if (node->kind == VRS_NODE_RESULT)
            value[-1].is_needed = true;
        for (size_t i = 0; i < node->operand_count; i++) {
            struct value *operand = &frame->values[node->operands[i]];
            operand->reads++;
            operand->is_fused = is_unary(node) && is_unary(frame->nodes[node->operands[i]]);
        }
    }
}

static bool frame_init(struct frame *frame, struct scheduler *scheduler, vrs_plan *plan)
{
    *frame = (struct frame){scheduler,
                            scheduler->schedule,
                            scheduler->frame_count++,
                            plan,
                            plan->graph->nodes.items,
                            calloc(plan->graph->nodes.count, sizeof *frame->values)};
    if (frame->values)
        count_reads(frame);
    return frame->values;
}

static struct vrs_storage *storage_of(const struct frame *frame, vrs_slot slot)
{
    return &frame->schedule->storages.items[frame->values[slot].storage];
}

static struct vrs_placed_tensor placed(const struct frame *frame, vrs_slot slot)
{
    const struct value *value = &frame->values[slot];
    return (struct vrs_placed_tensor){&frame->nodes[slot]->tensor, value->storage, value->offset};
}

static void place(struct frame *frame, vrs_slot slot, size_t storage, int64_t offset)
{
    frame->values[slot].storage = storage;
    frame->values[slot].offset = offset;
    storage_of(frame, slot)->reads_left += frame->values[slot].reads;
}

/* Ends one read. After the last, the storage's buffer is dead as of the latest step. */
static bool release(struct frame *frame, size_t index)
{
    struct vrs_schedule *schedule = frame->schedule;
    struct vrs_storage *storage = &schedule->storages.items[index];
    if (--storage->reads_left || storage->kind != VRS_STORAGE_OWNED || storage->cache)
        return true;
    struct vrs_buffer *buffer = &schedule->buffers.items[storage->number];
    storage->last_step = buffer->last_step = schedule->steps.count - 1;
    buffer->next = vrs_map_get(&frame->scheduler->dead, frame->id, buffer->bytes);
    return vrs_map_put(&frame->scheduler->dead, frame->id, buffer->bytes, storage->number + 1);
}

/* A storage for the step that is being added, which holds one read of it. */
static bool claim(struct frame *frame, uint64_t bytes, size_t *out)
{
    struct vrs_schedule *schedule = frame->schedule;
    size_t step = schedule->steps.count;
    size_t number = vrs_map_take(&frame->scheduler->dead, frame->id, bytes);
    if (!number) {
        if (!vrs_array_push(&schedule->buffers, (struct vrs_buffer){bytes, step}))
            return false;
        number = schedule->buffers.count;
    }
    struct vrs_buffer *buffer = &schedule->buffers.items[number - 1];
    if (buffer->next && !vrs_map_put(&frame->scheduler->dead, frame->id, bytes, buffer->next))
        return false;
    buffer->last_step = VRS_OUTLIVES_RUN;
    *out = schedule->storages.count;
    return vrs_array_push(&schedule->storages,
                          (struct vrs_storage){VRS_STORAGE_OWNED, number - 1, bytes, step,
                                               VRS_OUTLIVES_RUN, .reads_left = 1});
}

/* One read left means that no other operand, view, output or calling plan has a use for it. */
static bool can_overwrite(const struct frame *frame, vrs_slot slot, const vrs_tensor *result)
{
    const struct vrs_storage *storage = storage_of(frame, slot);
    const vrs_tensor *operand = &frame->nodes[slot]->tensor;
    return storage->kind == VRS_STORAGE_OWNED && !storage->cache && storage->reads_left == 1 &&
           storage->bytes == result->bytes && operand->is_contiguous &&
           !frame->values[slot].offset &&
           vrs_dtype_bits(operand->layout.dtype) == vrs_dtype_bits(result->layout.dtype);
}

static bool place_result(struct frame *frame, vrs_slot slot, const struct vrs_node *reader)
{
    const vrs_tensor *result = &frame->nodes[slot]->tensor;
    for (size_t i = 0; reader->step_kind == VRS_STEP_ELEMENTWISE && i < reader->operand_count;
         i++) {
        if (can_overwrite(frame, reader->operands[i], result)) {
            place(frame, slot, frame->values[reader->operands[i]].storage, 0);
            storage_of(frame, slot)->reads_left++;
            return true;
        }
    }
    size_t storage;
    if (!claim(frame, result->bytes, &storage))
        return false;
    place(frame, slot, storage, 0);
    return true;
}

/* Lists the operations of the chain that ends in `last`, and gives its first node, or NULL. */
static const struct vrs_node *list_operations(struct frame *frame, const struct vrs_node *last)
{
    if (last->step_kind == VRS_STEP_COPY)
        return last;
    const struct vrs_node *first = last;
    size_t count = 1, start = frame->schedule->operations.count;
    for (; is_unary(first) && frame->values[first->operands[0]].is_fused; count++)
        first = frame->nodes[first->operands[0]];
    if (!vrs_array_extend(&frame->schedule->operations, start + count))
        return NULL;
    const vrs_operation **operations = frame->schedule->operations.items + start;
    for (const struct vrs_node *node = last; node != first; node = frame->nodes[node->operands[0]])
        operations[--count] = &node->operation;
    operations[0] = &first->operation;
    return first;
}

static bool add_step(struct frame *frame, vrs_slot slot)
{
    struct vrs_schedule *schedule = frame->schedule;
    const struct vrs_node *node = frame->nodes[slot];
    struct vrs_scheduled_step step = {.node = node,
                                      .first_operation = schedule->operations.count,
                                      .first_tensor = schedule->tensors.count};
    const struct vrs_node *first = list_operations(frame, node);
    if (!first)
        return false;
    step.operation_count = schedule->operations.count - step.first_operation;
    step.input_count = first->operand_count;

    bool ok = true;
    for (size_t i = 0; ok && i < first->operand_count; i++)
        ok = vrs_array_push(&schedule->tensors, placed(frame, first->operands[i]));
    for (vrs_slot result = slot; ok && result < slot + node->result_count; result++)
        ok = place_result(frame, result, first) &&
             vrs_array_push(&schedule->tensors, placed(frame, result));
    ok = ok && (!node->workspace_bytes || claim(frame, node->workspace_bytes, &step.workspace)) &&
         vrs_array_push(&schedule->steps, step);

    for (size_t i = step.first_tensor; ok && i < schedule->tensors.count; i++)
        ok = release(frame, schedule->tensors.items[i].storage);
    return ok && (!node->workspace_bytes || release(frame, step.workspace));
}

static bool add_cache(struct frame *frame, vrs_slot slot)
{
    struct vrs_schedule *schedule = frame->schedule;
    const struct vrs_node *node = frame->nodes[slot];
    vrs_cache_cell cell = &frame->plan->caches[node->number];
    size_t known = vrs_map_get(&frame->scheduler->caches, (uintptr_t)cell, 0);
    if (known) {
        place(frame, slot, known - 1, 0);
        return true;
    }

    if (*cell) {
        if (!vrs_array_push(&schedule->storages, (struct vrs_storage){VRS_STORAGE_CACHED}))
            return false;
        place(frame, slot, schedule->storages.count - 1, 0);
    } else if (can_overwrite(frame, node->operands[0], &node->tensor)) {
        place(frame, slot, frame->values[node->operands[0]].storage, 0);
    } else if (!add_step(frame, slot)) {
        return false;
    }
    storage_of(frame, slot)->cache = cell;
    return vrs_array_push(&schedule->assumptions, (struct vrs_assumption){cell, *cell != NULL}) &&
           vrs_map_put(&frame->scheduler->caches, (uintptr_t)cell, 0,
                       frame->values[slot].storage + 1);
}

static bool add_nodes(struct frame *frame);

/* NOLINTNEXTLINE(misc-no-recursion): at most VRS_MAX_NESTING deep */
static bool add_call(struct frame *frame, vrs_slot slot)
{
    const struct vrs_node *node = frame->nodes[slot];
    const vrs_graph *graph = node->plan->graph;
    VRS_SCOPED(frame_deinit) struct frame inner;
    if (!frame_init(&inner, frame->scheduler, node->plan))
        return false;
    for (size_t i = 0; i < node->operand_count; i++) {
        const struct value *argument = &frame->values[node->operands[i]];
        place(&inner, graph->inputs.items[i], argument->storage, argument->offset);
    }
    bool ok = add_nodes(&inner);
    for (vrs_slot i = 0; ok && i < node->result_count; i++) {
        const struct value *output = &inner.values[graph->outputs.items[i]];
        place(frame, slot + i, output->storage, output->offset);
        ok = release(frame, output->storage);
    }
    for (size_t i = 0; ok && i < node->operand_count; i++)
        ok = release(frame, frame->values[node->operands[i]].storage);
    return ok;
}

static bool add_view(struct frame *frame, vrs_slot slot)
{
    const struct vrs_node *node = frame->nodes[slot];
    const struct value *base = &frame->values[node->operands[0]];
    place(frame, slot, base->storage, base->offset + node->offset);
    return release(frame, base->storage);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool add_nodes(struct frame *frame)
{
    static bool (*const adders[])(struct frame *, vrs_slot) = {
        [VRS_NODE_INPUT] = NULL,    [VRS_NODE_VIEW] = add_view, [VRS_NODE_CACHE] = add_cache,
        [VRS_NODE_STEP] = add_step, [VRS_NODE_CALL] = add_call, [VRS_NODE_RESULT] = NULL,
    };
    for (vrs_slot slot = 1; slot < frame->plan->graph->nodes.count; slot++) {
        const struct value *value = &frame->values[slot];
        __auto_type add = adders[frame->nodes[slot]->kind];
        if (add && value->is_needed && !value->is_fused && !add(frame, slot))
            return false;
    }
    return true;
}

static bool add_run(struct scheduler *scheduler, vrs_plan *plan)
{
    struct vrs_schedule *schedule = scheduler->schedule;
    const vrs_graph *graph = plan->graph;
    VRS_SCOPED(frame_deinit) struct frame frame;
    if (!frame_init(&frame, scheduler, plan))
        return false;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        if (!vrs_array_push(&schedule->storages, (struct vrs_storage){VRS_STORAGE_INPUT, i}))
            return false;
        place(&frame, graph->inputs.items[i], i, 0);
    }
    bool ok = add_nodes(&frame);
    for (size_t i = 0; ok && i < graph->outputs.count; i++)
        ok = vrs_array_push(&schedule->outputs, placed(&frame, graph->outputs.items[i]));
    return ok;
}

/* Only now is it known when each buffer is last used, and so freed. */
static vrs_status add_up(struct vrs_schedule *schedule)
{
    struct vrs_buffer *buffers = schedule->buffers.items;
    for (size_t i = 0; i < schedule->buffers.count; i++) {
        schedule->total_bytes = vrs_saturating_add(schedule->total_bytes, buffers[i].bytes);
        if (buffers[i].last_step != VRS_OUTLIVES_RUN) {
            size_t *first_freed = &schedule->steps.items[buffers[i].last_step].first_freed;
            buffers[i].next = *first_freed;
            *first_freed = i + 1;
        }
    }
    vrs_array_each(output, &schedule->outputs)
        schedule->output_bytes = vrs_saturating_add(schedule->output_bytes, output->tensor->bytes);
    if (schedule->total_bytes > INT64_MAX || schedule->output_bytes > INT64_MAX)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "the plan's sizes overflow: its %s add up to 8 EiB or more",
                        schedule->total_bytes > INT64_MAX ? "buffers" : "outputs");

    uint64_t held_bytes = 0;
    for (size_t index = 0, next = 0; index < schedule->steps.count; index++) {
        struct vrs_scheduled_step *step = &schedule->steps.items[index];
        for (; next < schedule->buffers.count && buffers[next].first_step == index; next++)
            held_bytes += buffers[next].bytes;
        step->held_bytes = held_bytes;
        schedule->peak_bytes = vrs_max(schedule->peak_bytes, held_bytes);
        for (size_t freed = step->first_freed; freed; freed = buffers[freed - 1].next)
            held_bytes -= buffers[freed - 1].bytes;
    }
    return VRS_OK;
}

vrs_status vrs_schedule_build(struct vrs_schedule *schedule, vrs_plan *plan)
{
    struct scheduler scheduler = {schedule};
    bool ok = add_run(&scheduler, plan);
    vrs_map_deinit(&scheduler.dead);
    vrs_map_deinit(&scheduler.caches);
    return ok ? add_up(schedule) : vrs_out_of_memory();
}

void vrs_schedule_deinit(struct vrs_schedule *schedule)
{
    vrs_array_deinit(&schedule->steps);
    vrs_array_deinit(&schedule->operations);
    vrs_array_deinit(&schedule->tensors);
    vrs_array_deinit(&schedule->outputs);
    vrs_array_deinit(&schedule->storages);
    vrs_array_deinit(&schedule->buffers);
    vrs_array_deinit(&schedule->assumptions);
    *schedule = (struct vrs_schedule){0};
}

bool vrs_schedule_is_current(const struct vrs_schedule *schedule)
{
    vrs_array_each(assumption, &schedule->assumptions)
        if ((*assumption->cache != NULL) != assumption->is_filled)
            return false;
    return true;
}
