#include "launch/run.h"

#include "cli/commands.h"
#include "cli/recording.h"

enum {
    OPTION_LIVE = 256
};

static const struct argp_option options[] = {
    {"live", OPTION_LIVE, NULL, 0,
     "Show `vramscope top` meanwhile. The command's output follows when the view closes", 0},
    {0},
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct vrs_run_options *run = state->input;
    struct vrs_operands command = {0};
    (void)text;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = run;
        return 0;
    case OPTION_LIVE:
        run->is_live = true;
        return 0;
    default:
        if (vrs_parse_operands(key, state, "name the command to record, after --", &command) != 0)
            return ARGP_ERR_UNKNOWN;
        run->argv = (char *const *)command.items;
        return 0;
    }
}

int vrs_command_run(int argc, char **argv)
{
    static const struct argp parser = {
        options, parse, "-- COMMAND [ARGUMENT...]", .children = vrs_recording_options,
        .doc = "Runs a command, and records the device memory that it and its children use."
               "\vIt ends as the command did. Then: vramscope report DIR"};
    struct vrs_run_options run = {0};
    vrs_parse_arguments(&parser, argc, argv, ARGP_IN_ORDER, &run);

    struct vrs_outcome outcome;
    vrs_status status = vrs_run(&run, &outcome);
    if (status == VRS_OK)
        vrs_end_as(&outcome);
    return vrs_finish(status);
}
