#include "launch/run.h"

#include "base/settings.h"
#include "cli/commands.h"

enum {
    OPTION_BACKENDS = 256,
    OPTION_MEMORY_ONLY,
    OPTION_MAX_FRAMES,
    OPTION_LIVE,
};

static const struct argp_option options[] = {
    {"output", 'o', "DIR", 0,
     "Record into DIR (default: a new folder here, named after the program)", 0},
    {"backends", OPTION_BACKENDS, "LIST", 0,
     "Load only these back ends: names or paths of plug-ins, joined by commas, or 'none'", 0},
    {"live", OPTION_LIVE, NULL, 0,
     "Show `vramscope top` meanwhile. The command's output follows when the view closes", 0},
    {"memory-only", OPTION_MEMORY_ONLY, NULL, 0, "Record no kernels, copies or calls", 0},
    {"max-frames", OPTION_MAX_FRAMES, "N", 0,
     "Keep up to N native frames of each stack (default: 1024)", 0},
    {0},
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct vrs_run_options *run = state->input;
    struct vrs_operands command = {0};
    switch (key) {
    case 'o':
        if (!*text)
            argp_error(state, "-o needs the name of a folder");
        run->folder = text;
        return 0;
    case OPTION_BACKENDS:
        run->backends = text;
        return 0;
    case OPTION_MEMORY_ONLY:
        run->memory_only = true;
        return 0;
    case OPTION_LIVE:
        run->is_live = true;
        return 0;
    case OPTION_MAX_FRAMES:
        run->max_frames =
            (unsigned)vrs_parse_number(state, "--max-frames", text, 1, VRS_LARGEST_MAX_FRAMES);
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
        options, parse, "-- COMMAND [ARGUMENT...]",
        .doc = "Runs a command, and records the device memory that it and its children use."
               "\vIt ends as the command did. Then: vramscope report DIR"};
    struct vrs_run_options run = {0};
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &run);

    struct vrs_outcome outcome;
    vrs_status status = vrs_run(&run, &outcome);
    if (status == VRS_OK)
        vrs_end_as(&outcome);
    return vrs_finish(status);
}
