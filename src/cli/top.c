#include "cli/commands.h"
#include "live/watch.h"

#include <signal.h>

static const struct argp_option options[] = {
    {"once", VRS_KEY_OWN, NULL, 0,
     "Print one plain snapshot, as when standard output is not a terminal"},
    {VRS_OPTION_SYSROOT},
    {0},
};

struct arguments {
    struct vrs_command_line common;
    bool is_once;
};

static error_t parse(int key, char *text __attribute__((unused)), struct argp_state *state)
{
    struct arguments *arguments = state->input;
    arguments->is_once |= key == VRS_KEY_OWN;
    return 0;
}

static int run(int argc, char **argv)
{
    struct arguments arguments = {0};
    vrs_parse_arguments(&vrs_command_top, argc, argv, &arguments.common);

    int number = 0;
    vrs_status status = vrs_watch_job(arguments.common.operands[0], arguments.is_once,
                                      vrs_locale_is_utf8(), &number);
    if (number) {
        signal(number, SIG_DFL);
        raise(number);
    }
    return vrs_finish(status);
}

const struct vrs_command vrs_command_top = {
    .name = "top",
    .summary = "watch a job's memory while it runs",
    .usage = "DIR",
    .description = "Shows a running job's memory by process, device and site. It only reads the "
                   "traces. DIR is a folder from `vramscope run`, or a trace in one. Press `?` for "
                   "the keys.",
    .options = {options},
    .parse = parse,
    .operands = {"DIR", 1, "name the folder that `vramscope run` records into", "name one folder"},
    .examples = {{"Watch a job from another terminal", "vramscope top trace"},
                 {"Add a snapshot to a log", "vramscope top --once trace >> memory.log"}},
    .run = run,
};
