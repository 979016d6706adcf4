#include "base/scope.h"
#include "base/text.h"
#include "export/exporter.h"
#include "import/traces.h"
#include "pass/process.h"

#include <inttypes.h>

const struct vrs_exporter *const vrs_exporters[] = {
    &vrs_perfetto_exporter, &vrs_pprof_exporter,          &vrs_folded_exporter,
    &vrs_sqlite_exporter,   &vrs_torch_snapshot_exporter, NULL,
};

const struct vrs_exporter *vrs_exporter_for_path(const char *path)
{
    for (const struct vrs_exporter *const *exporter = vrs_exporters; *exporter; exporter++)
        for (size_t i = 0; i < VRS_COUNT((*exporter)->suffixes) && (*exporter)->suffixes[i]; i++)
            if (vrs_ends_with(path, (*exporter)->suffixes[i]))
                return *exporter;
    return NULL;
}

const char *vrs_measure_name(enum vrs_measure measure)
{
    return (const char *[]){"peak", "outstanding", "total"}[measure];
}

static bool allows(int64_t wanted, int64_t value)
{
    return wanted < 0 || wanted == value;
}

bool vrs_export_takes_memory(const struct vrs_export *export,
                             const struct vrs_memory_report *memory)
{
    return allows(export->options->device, memory->device.ordinal) &&
           allows(export->options->space, memory->space);
}

bool vrs_export_takes_work(const struct vrs_export *export, const vrs_trace *trace,
                           const vrs_activity_event *work)
{
    return work->kind >= VRS_ACTIVITY_KERNEL && work->kind <= VRS_ACTIVITY_MEMSET &&
           allows(export->options->device, vrs_trace_device(trace, work->device)->ordinal);
}

void vrs_export_note(const struct vrs_export *export, const char *format, ...)
{
    VRS_SCOPED(vrs_arena_deinit) struct vrs_arena arena = {0};
    va_list args;
    va_start(args, format);
    const char *line = vrs_arena_vformat(&arena, format, args);
    va_end(args);
    if (export->options->progress)
        vrs_progress_clear(export->options->progress);
    export->options->say(line ?: format);
}

static void note_opaque_pools(const struct vrs_export *export,
                              const struct vrs_process_report *process)
{
    vrs_array_each(memory, &process->memories)
        vrs_array_each(pool, &memory->opaque_pools)
            if (vrs_export_takes_memory(export, memory))
                vrs_export_note(export,
                                "warning for %s: The blocks inside the pool of %s were not seen, "
                                "so on %s it counts as reserved and not as allocated.",
                                vrs_process_phrase(process).text, pool->library,
                                vrs_memory_phrase(memory).text);
}

/* In a viewer, the highest point looks like the whole truth. */
static void note_partial_peaks(const struct vrs_export *export,
                               const struct vrs_process_report *process)
{
    vrs_array_each(memory, &process->memories)
        if (vrs_export_takes_memory(export, memory) && memory->peak_may_be_higher &&
            memory->peak_allocated.status == VRS_AVAILABLE && !memory->opaque_pools.count)
            vrs_export_note(export,
                            "warning for %s: The trace shows only a part of what was allocated, "
                            "so the real peak of %s may be higher.",
                            vrs_process_phrase(process).text, vrs_memory_phrase(memory).text);
}

static bool has_chosen_part(const struct vrs_export *export,
                            const struct vrs_process_report *process)
{
    const struct vrs_export_options *options = export->options;
    bool has_it = options->device < 0 && options->space < 0;
    vrs_array_each(memory, &process->memories)
        has_it |= vrs_export_takes_memory(export, memory);
    vrs_array_each(activity, &process->activity)
        has_it |= options->space < 0 && allows(options->device, activity->device.ordinal);
    return has_it;
}

static vrs_status visit(struct vrs_visitor *visitor, const struct vrs_findings *findings)
{
    struct vrs_export *export = (struct vrs_export *)visitor;
    export->processes++;
    export->has_chosen_part |= has_chosen_part(export, findings->report);
    vrs_status status = export->options->exporter->add_process(export, findings);
    if (status != VRS_OK)
        return status;
    vrs_array_each(warning, &findings->trace->warnings)
        vrs_export_note(export, "warning for %s: %s", vrs_process_phrase(findings->report).text,
                        *warning);
    note_opaque_pools(export, findings->report);
    note_partial_peaks(export, findings->report);
    return VRS_OK;
}

static vrs_status add_trace(struct vrs_export *export, vrs_trace *trace)
{
    VRS_SCOPED(vrs_arena_deinit) struct vrs_arena arena = {0};
    struct vrs_report_options options = {.all_frames = export->options->all_frames,
                                         .progress = export->options->progress,
                                         .visitor = &export->visitor};
    return vrs_analyse_process(trace, &options, NULL, &arena, &(struct vrs_process_report){0});
}

static vrs_status add_traces(struct vrs_export *export, vrs_traces *traces)
{
    for (;;) {
        VRS_SCOPED(vrs_trace_close_at) vrs_trace *trace = NULL;
        vrs_status status = vrs_traces_next(traces, &trace);
        if (status != VRS_OK || !trace)
            return status;
        status = add_trace(export, trace);
        if (status != VRS_OK)
            return status;
    }
}

static vrs_status check_content(const struct vrs_export *export)
{
    const struct vrs_export_options *options = export->options;
    if (!export->has_chosen_part)
        return vrs_fail(VRS_ERROR_NOT_FOUND,
                        "the input has nothing %s. `vramscope report` shows what it has",
                        options->space < 0    ? "on that device"
                        : options->device < 0 ? "in that space"
                                              : "in that space of that device");
    if (export->has_content)
        return VRS_OK;
    static const char *const kinds[] = {"", "outstanding ", "newly allocated "};
    return vrs_fail(VRS_ERROR_NOT_FOUND,
                    "there is nothing to export as %s: the input has no %s%s%s. "
                    "`vramscope report` shows what it has",
                    options->exporter->name,
                    options->exporter->is_text ? kinds[options->measure] : "",
                    options->exporter->needs,
                    options->device >= 0  ? " on that device"
                    : options->space >= 0 ? " in that space"
                                          : "");
}

static vrs_status open_output(struct vrs_export *export, const vrs_traces *traces)
{
    const struct vrs_exporter *exporter = export->options->exporter;
    const char *path = export->options->path;
    bool is_dash = strcmp(path, "-") == 0;
    if (vrs_traces_include(traces, is_dash ? "/dev/stdout" : path))
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%s is one of the inputs. Give -o another name",
                        is_dash ? "the output" : path);
    vrs_status status = vrs_output_init(&export->output, path);
    if (status != VRS_OK)
        return status;
    if (exporter->needs_file && !export->output.is_file)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "%s cannot be written as a stream. Give -o the name of a file",
                        exporter->name);
    if (!exporter->is_text && isatty(export->output.fd))
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "%s is binary, and the output is a terminal. Give -o the name of a file",
                        exporter->name);
    return VRS_OK;
}

static void export_deinit(struct vrs_export *export)
{
    if (export->state && export->options->exporter->deinit)
        export->options->exporter->deinit(export);
    free(export->state);
    vrs_output_deinit(&export->output);
}

vrs_status vrs_export_traces(vrs_traces *traces, const struct vrs_export_options *options,
                             bool *is_file)
{
    const struct vrs_exporter *exporter = options->exporter;
    VRS_SCOPED(export_deinit)
    struct vrs_export export = {
        {visit}, options, VRS_OUTPUT_NONE, calloc(1, exporter->state_bytes ?: 1)};
    if (!export.state)
        return vrs_out_of_memory();
    vrs_status status = open_output(&export, traces) ?: add_traces(&export, traces);
    if (status != VRS_OK)
        return status;

    const char *warning;
    for (size_t i = 0; (warning = vrs_traces_warning(traces, i)); i++)
        vrs_export_note(&export, "warning: %s", warning);
    status = check_content(&export);
    if (status == VRS_OK && exporter->finish)
        status = exporter->finish(&export);
    *is_file = export.output.is_file;
    return status ?: vrs_output_commit(&export.output);
}
