/* A plan's metrics are one block of memory: the struct, then its list. */
#include "base/error.h"
#include "base/sized.h"
#include "plan/graph/plan.h"

#include <inttypes.h>

static vrs_status create(vrs_plan_metrics figures, uint64_t **sizes, vrs_plan_metrics **out)
{
    *out = malloc(sizeof figures + figures.total_number_of_allocations * sizeof **sizes);
    if (!*out)
        return vrs_out_of_memory();
    figures.struct_size = sizeof figures;
    figures.allocated_buffers_size = *sizes = (uint64_t *)(*out + 1);
    **out = figures;
    return VRS_OK;
}

vrs_status vrs_plan_get_metrics(vrs_plan *plan, vrs_plan_metrics **out)
{
    *out = NULL;
    vrs_status status = vrs_plan_update(plan);
    if (status != VRS_OK)
        return status;
    const struct vrs_schedule *schedule = &plan->schedule;
    vrs_plan_metrics figures = {.peak_memory_usage = schedule->peak_bytes,
                                .total_memory_allocated = schedule->total_bytes,
                                .output_memory_usage = schedule->output_bytes};
    vrs_array_each(buffer, &schedule->buffers)
        figures.total_number_of_allocations += buffer->bytes > 0;

    uint64_t *sizes = NULL;
    status = create(figures, &sizes, out);
    vrs_array_each(buffer, &schedule->buffers)
        if (status == VRS_OK && buffer->bytes)
            *sizes++ = buffer->bytes;
    return status;
}

vrs_status vrs_plan_metrics_copy(const vrs_plan_metrics *metrics, vrs_plan_metrics **out)
{
    *out = NULL;
    if (!vrs_is_sized(metrics))
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s needs metrics whose struct_size is set",
                        __func__);
    vrs_plan_metrics figures = {0};
    vrs_copy_sized(&figures, sizeof figures, metrics);
    uint64_t *sizes = NULL;
    vrs_status status = create(figures, &sizes, out);
    for (size_t i = 0; status == VRS_OK && i < figures.total_number_of_allocations; i++)
        sizes[i] = figures.allocated_buffers_size[i];
    return status;
}

bool vrs_plan_metrics_equal(const vrs_plan_metrics *a, const vrs_plan_metrics *b)
{
    bool equal = a->peak_memory_usage == b->peak_memory_usage &&
                 a->total_number_of_allocations == b->total_number_of_allocations &&
                 a->total_memory_allocated == b->total_memory_allocated &&
                 a->output_memory_usage == b->output_memory_usage;
    for (size_t i = 0; equal && i < a->total_number_of_allocations; i++)
        equal = a->allocated_buffers_size[i] == b->allocated_buffers_size[i];
    return equal;
}

void vrs_plan_metrics_print(const vrs_plan_metrics *metrics, FILE *out)
{
    fprintf(out,
            "peak_memory_usage: %" PRIu64 "\ntotal_number_of_allocations: %" PRIu64
            "\nallocated_buffers_size: [",
            metrics->peak_memory_usage, metrics->total_number_of_allocations);
    for (size_t i = 0; i < metrics->total_number_of_allocations; i++)
        fprintf(out, "%s%" PRIu64, i ? ", " : "", metrics->allocated_buffers_size[i]);
    fprintf(out, "]\ntotal_memory_allocated: %" PRIu64 "\noutput_memory_usage: %" PRIu64 "\n",
            metrics->total_memory_allocated, metrics->output_memory_usage);
}

void vrs_plan_metrics_destroy(vrs_plan_metrics *metrics)
{
    free(metrics);
}
