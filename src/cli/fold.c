#include "cli/commands.h"
#include "launch/suggest.h"
#include "ring/attend.h"

static const struct argp_option options[] = {
    {"until-ended", VRS_KEY_OWN, NULL, 0,
     "Stop once DIR holds traces, and none of this machine's is being written"},
    {0},
};

struct arguments {
    struct vrs_command_line common;
    bool ends_with_job;
};

static error_t parse(int key, char *text __attribute__((unused)), struct argp_state *state)
{
    struct arguments *arguments = state->input;
    arguments->ends_with_job |= key == VRS_KEY_OWN;
    return 0;
}

static int run(int argc, char **argv)
{
    struct arguments arguments = {0};
    vrs_parse_arguments(&vrs_command_fold, argc, argv, &arguments.common);
    vrs_status status = vrs_attend_rings(arguments.common.operands[0], arguments.ends_with_job);
    if (status == VRS_OK)
        vrs_suggest("Next:", "seal", arguments.common.operands, 1);
    return vrs_finish(status);
}

const struct vrs_command vrs_command_fold = {
    .name = "fold",
    .summary = "keep a job's rings from filling up, where `run` does not",
    .usage = "DIR",
    .description = "Folds the old events of a job that records into rings, so that they never fill "
                   "up. `vramscope run --ring` does this itself. For a job that was set up with "
                   "`vramscope env --ring`, or whose `run` was killed, start one on each host.",
    .options = {options},
    .parse = parse,
    .operands = {"DIR", 1, "name the folder that the job records into", "name one folder"},
    .examples = {{"Fold beside a job, until it ends", "vramscope fold --until-ended trace &"}},
    .run = run,
};
