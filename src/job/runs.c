#include "job/runs.h"

#include "base/error.h"
#include "compare/stored.h"
#include "job/build.h"

#include <sys/stat.h>

struct inputs {
    VRS_ARRAY(const char *) traces;
    VRS_ARRAY(struct vrs_infile) stored, pipes; /* a pipe's copy lasts as long as its file */
};

static void inputs_deinit(struct inputs *inputs)
{
    vrs_array_each(file, &inputs->stored)
        vrs_infile_deinit(file);
    vrs_array_each(file, &inputs->pipes)
        vrs_infile_deinit(file);
    vrs_array_deinit(&inputs->traces);
    vrs_array_deinit(&inputs->stored);
    vrs_array_deinit(&inputs->pipes);
}

static vrs_status sort_input(struct inputs *inputs, const char *path)
{
    struct stat facts;
    if (stat(path, &facts) != 0 || S_ISDIR(facts.st_mode))
        return vrs_array_push(&inputs->traces, path) ? VRS_OK : vrs_out_of_memory();

    VRS_SCOPED(vrs_infile_deinit) struct vrs_infile file;
    vrs_status status = vrs_infile_init(&file, path);
    if (status != VRS_OK)
        return status;
    if (vrs_is_stored_report(&file)) {
        if (!vrs_array_push(&inputs->stored, file))
            return vrs_out_of_memory();
        file = (struct vrs_infile){0};
        return VRS_OK;
    }
    if (!S_ISREG(facts.st_mode)) { /* it cannot be read from its start again */
        status = vrs_infile_seekable_path(&file, &path);
        if (status != VRS_OK || !vrs_array_push(&inputs->pipes, file))
            return status ?: vrs_out_of_memory();
        file = (struct vrs_infile){0};
    }
    return vrs_array_push(&inputs->traces, path) ? VRS_OK : vrs_out_of_memory();
}

/* The user has never heard of a pipe's copy. */
static vrs_status blame_pipes(const struct inputs *inputs, vrs_status status)
{
    vrs_array_each(pipe, &inputs->pipes) {
        const char *message = vrs_last_error();
        const char *at = pipe->copy_path ? strstr(message, pipe->copy_path) : NULL;
        if (status != VRS_OK && at)
            vrs_set_error(status, "%.*s%s%s", (int)(at - message), message, pipe->path,
                          at + strlen(pipe->copy_path));
    }
    return status;
}

static vrs_status keep_selected(struct vrs_report *report, struct vrs_selection selection)
{
    size_t kept = 0;
    vrs_array_each(process, &report->processes)
        if (vrs_selects(selection, &process->info))
            report->processes.items[kept++] = *process;
    report->processes.count = kept;
    return kept || vrs_selects_all(selection) ? VRS_OK : vrs_nothing_selected(selection);
}

vrs_status vrs_read_run(const char *const *paths, size_t count, struct vrs_selection selection,
                        struct vrs_report_options options, struct vrs_report *report)
{
    VRS_SCOPED(inputs_deinit) struct inputs inputs = {0};
    VRS_SCOPED(vrs_traces_close_at) vrs_traces *traces = NULL;
    vrs_status status = VRS_OK;
    for (size_t i = 0; status == VRS_OK && i < count; i++)
        status = sort_input(&inputs, paths[i]);
    /* Beside a stored report, the traces need not have any process that is selected. */
    struct vrs_selection of_traces = inputs.stored.count ? VRS_ALL_PROCESSES : selection;
    if (status == VRS_OK && inputs.traces.count)
        status =
            vrs_traces_open_selected(inputs.traces.items, inputs.traces.count, of_traces, &traces)
                ?: vrs_report_read(report, traces, options);
    status = blame_pipes(&inputs, status);
    vrs_array_each(file, &inputs.stored)
        status = status ?: vrs_read_stored_report(file, report);
    return status ?: keep_selected(report, selection);
}
