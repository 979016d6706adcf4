#include "cli/commands.h"
#include "cli/recording.h"

enum {
    OPTION_LIVE = VRS_KEY_AFTER_RECORDING
};

static const struct argp_option options[] = {
    {"live", OPTION_LIVE, NULL, 0,
     "Show `vramscope top` meanwhile. The command's output follows when the view closes"},
    {0},
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct vrs_recording_arguments *arguments = state->input;
    if (key != OPTION_LIVE)
        return vrs_parse_recording(key, text, state);
    arguments->run.is_live = true;
    return 0;
}

static int run(int argc, char **argv)
{
    struct vrs_recording_arguments arguments = {0};
    vrs_parse_arguments(&vrs_command_run, argc, argv, &arguments.common);
    arguments.run.argv = (char *const *)arguments.common.operands;

    struct vrs_outcome outcome;
    vrs_status status = vrs_run(&arguments.run, &outcome);
    if (status == VRS_OK)
        vrs_end_as(&outcome);
    return vrs_finish(status);
}

const struct vrs_command vrs_command_run = {
    .name = "run",
    .summary = "record a program and its children",
    .usage = "-- COMMAND [ARGUMENT...]",
    .description = "Runs a command, and records the device memory that it and its children use. "
                   "`vramscope report DIR` then says where the memory went.",
    .options = {vrs_recording_options, options},
    .parse = parse,
    .terms = (const struct vrs_term[]){{"COMMAND", VRS_TERM_COMMAND}, {VRS_TERM_BACKEND}, {0}},
    .operands = {"COMMAND", .missing = "name the command to record, after --"},
    .statuses = "It ends as the command did, with its exit status or its signal. The status is 127 "
                "if the command was not found, 126 if it could not be started, and 2 for an error "
                "before that.",
    .examples = {{"Record a program", "vramscope run -o trace -- python train.py"},
                 {"Leave it on for a long job",
                  "vramscope run --memory-only --ring 64M -o trace -- ./server"},
                 {"Record each rank of a job", "mpirun -n 4 vramscope run -o trace -- ./solver"}},
    .run = run,
};
