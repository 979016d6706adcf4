#include "launch/run.h"

#include "base/launcher.h"
#include "base/text.h"
#include "base/units.h"
#include "import/traces.h"
#include "launch/diagnose.h"
#include "launch/environment.h"
#include "launch/folder.h"
#include "launch/seal_all.h"
#include "launch/suggest.h"
#include "live/relay.h"
#include "render/render.h"

#include <unistd.h>

static vrs_status read_folder(const char *path, struct vrs_report *report)
{
    VRS_SCOPED(vrs_traces_close_at) vrs_traces *traces = NULL;
    vrs_status status = vrs_traces_open(&path, 1, &traces);
    if (status != VRS_OK)
        return status;
    struct vrs_report_options options = {.progress = vrs_traces_show_progress(traces, "reading")};
    status = vrs_report_build(report, traces, &options);
    vrs_progress_clear(options.progress);
    return status;
}

/* False if there are none. */
static bool say_calls(const struct vrs_report *report, const char *folder)
{
    uint64_t calls = 0, failed = 0;
    vrs_array_each(process, &report->processes) {
        calls += process->calls;
        failed += process->failed_calls;
    }
    if (calls)
        vrs_say("recorded %s in %s, of which %s failed, but no memory and no device work.",
                THINGS(calls, "API call"), folder, COUNT(failed));
    return calls;
}

static vrs_status summarise(bool has_traces, const struct vrs_run_folder *folder,
                            const struct vrs_backends *backends, bool has_survivors)
{
    VRS_SCOPED(vrs_report_deinit) struct vrs_report report = {0};
    vrs_status status = has_traces ? read_folder(folder->absolute_path, &report) : VRS_OK;
    if (status != VRS_OK)
        return status;

    bool has_findings = vrs_report_has_findings(&report);
    if (!has_findings && say_calls(&report, folder->name)) {
        status = vrs_render_summary(&report, stderr);
        vrs_diagnose_backends(backends, stderr);
        vrs_suggest("Next:", "calls", &folder->name, 1);
        return status;
    }
    if (!has_findings) {
        vrs_say("nothing was recorded.");
        status = vrs_render_summary(&report, stderr);
        if (has_survivors)
            vrs_print(
                stderr,
                "  - Processes that it started are still running, and may yet record into %s.\n",
                folder->name);
        else if (folder->is_new && vrs_launcher_rank().number < 0)
            rmdir(folder->absolute_path); /* which leaves it if it holds anything */
        vrs_diagnose_empty_run(backends, stderr);
        return status;
    }
    vrs_say("recorded %s in %s", THINGS(report.processes.count, "process"), folder->name);
    status = vrs_render_summary(&report, stderr);
    vrs_suggest("Next:", "report", &folder->name, 1);
    return status;
}

static vrs_status conclude(const struct vrs_run_folder *folder, const struct vrs_backends *backends,
                           bool has_survivors)
{
    VRS_SCOPED(vrs_inputs_deinit) struct vrs_inputs traces = {0};
    vrs_status status = vrs_inputs_add(&traces, folder->absolute_path);
    if (status != VRS_OK)
        return status;
    struct vrs_seal_counts counts = vrs_seal_all(&traces, false, true);
    if (counts.busy) {
        vrs_say("%s still being written.", THINGS(counts.busy, "trace"));
        vrs_suggest("  Afterwards, run:", "seal", &folder->name, 1);
    }
    return summarise(traces.files.count > 0, folder, backends, has_survivors);
}

/* In a parallel job, one rank speaks for all. */
static void say_caveats(const struct vrs_backends *backends)
{
    vrs_array_each(backend, &backends->list) {
        bool speaks = backend->table.caveat && vrs_launcher_rank().number <= 0;
        const char *caveat = speaks ? backend->table.caveat() : NULL;
        if (caveat)
            vrs_say("%s", caveat);
    }
}

vrs_status vrs_run(const struct vrs_run_options *options, struct vrs_outcome *out)
{
    VRS_SCOPED(vrs_backends_deinit) struct vrs_backends backends = {0};
    vrs_status status = options->backends ? vrs_backends_choose(&backends, options->backends)
                                          : vrs_backends_find(&backends, true);
    if (status != VRS_OK)
        return status;
    vrs_array_each(reason, &backends.broken)
        vrs_say("%s", *reason);

    struct vrs_run_folder folder;
    status = vrs_run_folder_make(options->folder, options->argv[0], &backends.arena, &folder);
    bool is_recorded = status == VRS_OK;
    if (is_recorded) {
        struct vrs_recording recording = {folder.absolute_path, options->memory_only,
                                          options->max_frames};
        status = vrs_environment_prepare(&recording, &backends);
        say_caveats(&backends);
    } else if (status == VRS_ERROR_IO) { /* a queued job is worth more than its trace */
        vrs_say("%s. The command runs without being recorded.", vrs_last_error());
        status = VRS_OK;
    }
    if (status == VRS_OK) {
        VRS_SCOPED(vrs_relay_deinit) struct vrs_relay relay = {0};
        if (options->is_live && is_recorded && vrs_relay_init(&relay, folder.name) != VRS_OK)
            vrs_say("%s. The command runs without the live view.", vrs_last_error());
        status = vrs_supervise(options->argv, out);
    }

    if (status == VRS_OK && out->exec_error)
        vrs_say("cannot run %s: %s", options->argv[0], strerror(out->exec_error));
    if (status != VRS_OK || out->exec_error) {
        if (folder.is_new)
            rmdir(folder.name);
    } else if (!is_recorded) {
        vrs_say("nothing was recorded: name a folder that can be written with -o");
    } else if (conclude(&folder, &backends, out->has_survivors) != VRS_OK) {
        vrs_say("%s", vrs_last_error());
    }
    return status;
}
