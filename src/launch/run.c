#include "launch/run.h"

#include "base/launcher.h"
#include "base/settings.h"
#include "base/text.h"
#include "base/units.h"
#include "import/traces.h"
#include "job/build.h"
#include "launch/diagnose.h"
#include "launch/seal_all.h"
#include "launch/share.h"
#include "launch/suggest.h"
#include "live/relay.h"
#include "render/render.h"
#include "ring/keeper.h"
#include "trace/witness.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static vrs_status read_traces(const char *const *paths, size_t count, struct vrs_report *report)
{
    VRS_SCOPED(vrs_traces_close_at) vrs_traces *traces = NULL;
    vrs_status status = vrs_traces_open(paths, count, &traces);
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

static vrs_status summarise(const struct vrs_inputs *traces, const struct vrs_run_folder *folder,
                            const struct vrs_backends *backends, bool has_survivors)
{
    VRS_SCOPED(vrs_report_deinit) struct vrs_report report = {0};
    vrs_status status = VRS_OK;
    if (traces->files.count)
        status = *folder->label ? read_traces(traces->files.items, traces->files.count, &report)
                                : read_traces(&folder->absolute_path, 1, &report);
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
        else if (folder->is_new && !*folder->label)
            rmdir(folder->absolute_path); /* which leaves it if it holds anything */
        vrs_diagnose_empty_run(backends, stderr);
        return status;
    }
    vrs_say("recorded %s%s in %s", THINGS(report.processes.count, "process"),
            *folder->label ? " of the job" : "", folder->name);
    status = vrs_render_summary(&report, stderr);
    vrs_suggest("Next:", "report", &folder->name, 1);
    return status;
}

static vrs_status conclude(const struct vrs_run_folder *folder, const struct vrs_backends *backends,
                           const struct vrs_outcome *outcome)
{
    VRS_SCOPED(vrs_inputs_deinit) struct vrs_inputs traces = {0};
    vrs_status status = vrs_share_traces(folder->absolute_path, folder->label, &traces);
    if (status != VRS_OK)
        return status;
    struct vrs_seal_counts counts = vrs_seal_all(&traces, false, true);
    if (counts.busy) {
        vrs_say("%s still being written.", THINGS(counts.busy, "trace"));
        if (getenv(VRS_ENV_RING))
            vrs_suggest("  To keep the rings from filling up:", "fold", &folder->name, 1);
        vrs_suggest("  Afterwards, run:", "seal", &folder->name, 1);
    }
    /* A thousand summaries would bury the one of the rank that failed, and the ranks that the
     * launcher then stops have nothing to tell. */
    int ending = outcome->wait_status;
    bool has_failed = ending != 0 && !(WIFSIGNALED(ending) && WTERMSIG(ending) == SIGTERM);
    if (!vrs_run_speaks_for_job() && !has_failed)
        return VRS_OK;
    return summarise(&traces, folder, backends, outcome->has_survivors);
}

/* In a process of its own, so that `run` ends as its command did even if sealing crashes in libdw
 * or is killed for its memory. */
static void conclude_apart(const struct vrs_run_folder *folder, const struct vrs_backends *backends,
                           const struct vrs_outcome *outcome)
{
    pid_t parent = getpid(), child = fork();
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
        _exit(EXIT_FAILURE);
    if (child <= 0 && conclude(folder, backends, outcome) != VRS_OK)
        vrs_say("%s", vrs_last_error());
    if (child == 0)
        exit(EXIT_SUCCESS);
    int ending = 0;
    if (child > 0 && waitpid(child, &ending, 0) == child && WIFSIGNALED(ending)) {
        vrs_say("sealing was cut short (%s). The traces are unharmed.",
                strsignal(WTERMSIG(ending)));
        vrs_suggest("  To finish it:", "seal", &folder->name, 1);
    }
}

bool vrs_run_speaks_for_job(void)
{
    return vrs_launcher_rank().number <= 0;
}

static void say_caveats(const struct vrs_backends *backends)
{
    vrs_array_each(backend, &backends->list) {
        bool speaks = backend->table.caveat && vrs_run_speaks_for_job();
        const char *caveat = speaks ? backend->table.caveat() : NULL;
        if (caveat)
            vrs_say("%s", caveat);
    }
}

vrs_status vrs_run_load_backends(const struct vrs_launch_options *options,
                                 struct vrs_backends *backends)
{
    vrs_status status = options->backends ? vrs_backends_choose(backends, options->backends)
                                          : vrs_backends_find(backends, true);
    if (status == VRS_OK && vrs_run_speaks_for_job())
        vrs_array_each(reason, &backends->broken)
            vrs_say("%s", *reason);
    return status;
}

struct vrs_recording vrs_run_recording(const struct vrs_launch_options *options,
                                       const struct vrs_run_folder *folder)
{
    return (struct vrs_recording){folder->absolute_path, folder->label, options->memory_only,
                                  options->max_frames, options->ring_bytes};
}

vrs_status vrs_run(const struct vrs_launch_options *options, struct vrs_outcome *out)
{
    VRS_SCOPED(vrs_backends_deinit) struct vrs_backends backends = {0};
    vrs_status status = vrs_run_load_backends(options, &backends);
    if (status != VRS_OK)
        return status;

    struct vrs_run_folder folder;
    status = vrs_run_folder_make(options->folder, options->argv[0], options->is_shared,
                                 &backends.arena, &folder);
    bool is_recorded = status == VRS_OK;
    if (is_recorded) {
        struct vrs_recording recording = vrs_run_recording(options, &folder);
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
        VRS_SCOPED(vrs_keeper_destroy_at) struct vrs_keeper *keeper = NULL;
        if (options->ring_bytes && is_recorded &&
            vrs_keeper_create(folder.absolute_path, folder.label, &keeper) != VRS_OK)
            vrs_say("%s. Events are lost once a ring is full.", vrs_last_error());
        status = vrs_supervise(options->argv, out);
        if (status == VRS_OK && is_recorded)
            vrs_witness_death(folder.absolute_path, out->pid, out->wait_status);
    }

    if (status == VRS_OK && out->exec_error)
        vrs_say("cannot run %s: %s", options->argv[0], strerror(out->exec_error));
    if (status != VRS_OK || out->exec_error) {
        if (folder.is_new && !*folder.label)
            rmdir(folder.name);
    } else if (!is_recorded) {
        vrs_say("nothing was recorded: name a folder that can be written with -o");
    } else {
        conclude_apart(&folder, &backends, out);
    }
    return status;
}
