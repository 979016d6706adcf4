#include "live/watch.h"

#include "base/error.h"
#include "live/terminal.h"

#include <unistd.h>

static vrs_status print_once(struct vrs_view *view)
{
    struct vrs_job *job = view->job;
    vrs_status status = vrs_job_refresh(job);
    if (status != VRS_OK)
        return status;
    if (!job->snapshots.count)
        return vrs_fail(VRS_ERROR_NOT_FOUND, "%s holds no traces yet", job->path);
    if (job->snapshots.count == 1 && job->snapshots.items[0]->problem)
        return vrs_fail(VRS_ERROR_FORMAT, "%s", job->snapshots.items[0]->problem);
    job->is_current = true;
    vrs_view_print(view, stdout);
    return VRS_OK;
}

vrs_status vrs_watch_job(const char *path, bool is_once, bool has_unicode, int *out_signal)
{
    if (access(path, R_OK) != 0)
        return vrs_io_error("open", path);
    VRS_SCOPED(vrs_job_deinit) struct vrs_job job;
    vrs_job_init(&job, path);
    struct vrs_view view = {.job = &job, .has_unicode = has_unicode, .output = -1};
    if (is_once || !isatty(STDOUT_FILENO) || !vrs_terminal_is_capable())
        return print_once(&view);
    return vrs_job_follow(&job) ?: vrs_terminal_show(&view, out_signal);
}
