#include "base/error.h"
#include "cli/commands.h"
#include "live/terminal.h"

#include <unistd.h>

enum {
    OPTION_ONCE = 256
};

struct arguments {
    struct vrs_operands folder;
    bool is_once;
};

static const struct argp_option options[] = {
    {"once", OPTION_ONCE, NULL, 0, "Print one plain snapshot, as when stdout is not a terminal", 0},
    {0},
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    (void)text;
    if (key == OPTION_ONCE) {
        arguments->is_once = true;
        return 0;
    }
    if (key == ARGP_KEY_END && arguments->folder.count > 1)
        argp_error(state, "name one folder");
    return vrs_parse_operands(key, state, "name the folder that `vramscope run` records into",
                              &arguments->folder);
}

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

static vrs_status watch(const char *path, bool is_once, int *out_signal)
{
    if (access(path, R_OK) != 0)
        return vrs_io_error("open", path);
    VRS_SCOPED(vrs_job_deinit) struct vrs_job job;
    vrs_job_init(&job, path);
    struct vrs_view view = {.job = &job, .has_unicode = vrs_locale_is_utf8(), .output = -1};
    if (is_once || !isatty(STDOUT_FILENO) || !vrs_terminal_is_capable())
        return print_once(&view);
    return vrs_job_follow(&job) ?: vrs_terminal_show(&view, out_signal);
}

int vrs_command_top(int argc, char **argv)
{
    static const struct argp parser = {
        options, parse, "DIR",
        .doc = "Shows a running job's memory by process, device and site. It only reads the traces."
               "\vDIR is a folder from `vramscope run`, or a trace in one. Press ? for the keys."};
    struct arguments arguments = {0};
    vrs_parse_with_sysroot(&parser, argc, argv, &arguments);

    int number = 0;
    vrs_status status = watch(arguments.folder.items[0], arguments.is_once, &number);
    if (number) {
        signal(number, SIG_DFL);
        raise(number);
    }
    return vrs_finish(status);
}
