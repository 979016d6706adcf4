#include "analysis/names.h"
#include "base/text.h"
#include "base/units.h"
#include "render/chart.h"
#include "render/plan.h"

#include <inttypes.h>

static void print_arena(const vrs_plan_arena *arena, uint64_t peak_bytes, FILE *out)
{
    fprintf(out, "Packed into one arena, the activations take %s", BYTES(arena->arena_bytes));
    if (arena->arena_bytes > arena->lower_bound_bytes)
        fprintf(out, ", with gaps and alignment to %s", BYTES(VRS_ALIGNMENT));
    fprintf(out, ".\nThe lower bound, the most that is live at once, is %s.\n",
            BYTES(arena->lower_bound_bytes));
    if (peak_bytes > arena->lower_bound_bytes)
        fputs("The peak is higher because it holds dead buffers for later tensors of their size.\n",
              out);
}

static void print_totals(const struct vrs_model_plan *planned, FILE *out)
{
    const struct vrs_onnx_model *model = &planned->model;
    const vrs_plan_metrics *metrics = planned->metrics;
    vrs_print(out, "%s needs %s%s", vrs_file_name(planned->path),
              model->uncounted_subgraphs ? "at least " : "", BYTES(planned->needed_bytes));
    vrs_array_each(dim, &model->dims)
        vrs_print(out, "%s%s=%" PRId64, dim == model->dims.items ? " with " : ", ", dim->name,
                  dim->value);
    fprintf(out, "\n%12s  parameters\n", BYTES(model->parameter_bytes));
    fprintf(out, "%12s  inputs\n", BYTES(model->input_bytes));
    fprintf(out, "%12s  activations at their peak\n", BYTES(metrics->peak_memory_usage));
    if (model->dequantised_bytes)
        fprintf(out,
                "Quantised weights count at their full width, %s. A runtime that fuses\n"
                "DequantizeLinear into the next operator needs less.\n",
                BYTES(model->dequantised_bytes));
    if (model->uncounted_subgraphs)
        fprintf(out,
                "This leaves out the weights and activations inside %s of Loop, Scan or If.\n"
                "To count them, plan each as a model of its own.\n",
                THINGS(model->uncounted_subgraphs, "subgraph"));

    fprintf(out, "\nIt runs %s in %s, with %s of %s in all. Its outputs take %s.\n",
            THINGS(model->operator_count, "operator"),
            THINGS(planned->schedule->steps.count, "step"),
            THINGS(metrics->total_number_of_allocations, "allocation"),
            BYTES(metrics->total_memory_allocated), BYTES(metrics->output_memory_usage));
    print_arena(&planned->arena, metrics->peak_memory_usage, out);
    if (planned->declared_shapes)
        fprintf(out, "For %s, the shape is as the file declares it, and was not inferred.\n",
                THINGS(planned->declared_shapes, "tensor"));
}

static void print_chart(const struct vrs_model_plan *planned, bool has_unicode, FILE *out)
{
    size_t count = planned->schedule->steps.count;
    char end[sizeof(struct vrs_label) + sizeof "step "];
    snprintf(end, sizeof end, "step %s", COUNT(count - 1));
    struct vrs_chart chart = {.start = "step 0", .end = end, .legend = " is held for reuse"};
    for (size_t column = 0; column < VRS_CHART_COLUMNS; column++) {
        size_t step = column * count / VRS_CHART_COLUMNS;
        do {
            struct vrs_level level = {planned->profile.live_bytes[step],
                                      planned->schedule->steps.items[step].held_bytes};
            chart.levels[column] = vrs_higher_level(chart.levels[column], level);
        } while (++step < (column + 1) * count / VRS_CHART_COLUMNS);
    }
    vrs_draw_chart(&chart, has_unicode, out);
}

static void print_name(const struct vrs_model_plan *planned, const vrs_tensor *tensor, FILE *out)
{
    const char *maker = vrs_model_plan_operator(planned, tensor->name);
    vrs_print(out, "%s", tensor->name ?: "an intermediate");
    if (maker)
        vrs_print(out, " (%s)", maker);
    fputc('\n', out);
}

static void print_peak(const struct vrs_model_plan *planned, size_t top, FILE *out)
{
    const struct vrs_schedule *schedule = planned->schedule;
    const struct vrs_live_tensor *live = planned->profile.at_peak.items;
    size_t count = planned->profile.at_peak.count, shown = vrs_min(count, top), width = 0;
    for (size_t i = 0; i < shown; i++)
        width = vrs_max(width, strlen(LAYOUT(&live[i].tensor->layout)));

    fprintf(out, "\nLive at the peak, in step %s, which makes ", COUNT(planned->profile.peak_step));
    print_name(planned, &schedule->steps.items[planned->profile.peak_step].node->tensor, out);
    for (size_t i = 0; i < shown; i++) {
        fprintf(out, "%12s  %-*s  ", BYTES(live[i].bytes), (int)width,
                live[i].is_workspace ? "workspace" : LAYOUT(&live[i].tensor->layout));
        print_name(planned, live[i].tensor, out);
    }
    uint64_t other_bytes = 0;
    for (size_t i = shown; i < count; i++)
        other_bytes += live[i].bytes;
    if (other_bytes)
        fprintf(out, "%12s  in %s; --top 0 lists all\n", BYTES(other_bytes),
                THINGS(count - shown, "other tensor"));
    if (planned->reusable_bytes)
        fprintf(out, "%12s  dead, and held for later steps to reuse\n",
                BYTES(planned->reusable_bytes));
}

static void print_difference(uint64_t used_bytes, bool may_be_higher, uint64_t needed_bytes,
                             FILE *out)
{
    if (used_bytes == needed_bytes)
        fputs(may_be_higher ? ": no less than planned" : ": the same as planned", out);
    else if (used_bytes < needed_bytes)
        fprintf(out, ": %s%s less than planned", may_be_higher ? "at most " : "",
                BYTES(needed_bytes - used_bytes));
    else
        fprintf(out, ": %s%s more than planned", may_be_higher ? "at least " : "",
                BYTES(used_bytes - needed_bytes));
    if (needed_bytes && used_bytes != needed_bytes && !may_be_higher)
        fprintf(out, " (%.2f times)", (double)used_bytes / (double)needed_bytes);
}

static void print_used(const struct vrs_process_report *process,
                       const struct vrs_memory_report *memory, uint64_t needed_bytes, FILE *out)
{
    vrs_print(out, "  %s, %s\n", vrs_process_phrase(process).text, vrs_memory_phrase(memory).text);
    fprintf(out, "%21s  allocated at its peak", vrs_peak_phrase(memory).text);
    if (memory->peak_allocated.status == VRS_AVAILABLE)
        print_difference((uint64_t)memory->peak_allocated.value, memory->peak_may_be_higher,
                         needed_bytes, out);
    fprintf(out, "\n%21s  reserved at its peak\n", vrs_figure_phrase(memory->peak_reserved).text);
}

void vrs_render_plan_text(const struct vrs_model_plan *planned,
                          const struct vrs_text_options *options, FILE *out)
{
    print_totals(planned, out);
    if (planned->metrics->peak_memory_usage) {
        print_chart(planned, options->has_unicode, out);
        print_peak(planned, options->top, out);
    }
    if (!planned->against)
        return;
    fprintf(out, "\nThe run, against the plan's %s of parameters, inputs and activations\n",
            BYTES(planned->needed_bytes));
    vrs_array_each(process, &planned->against->processes)
        vrs_array_each(memory, &process->memories)
            print_used(process, memory, planned->needed_bytes, out);
}
