#include "cli/commands.h"
#include "cli/recording.h"
#include "launch/variables.h"

#define FORMATS "sh, csh, fish, docker or json"

enum {
    OPTION_FORMAT = 256
};

static const struct argp_option options[] = {
    {"format", OPTION_FORMAT, "FORMAT", 0, "Print for " FORMATS " (default: sh)", 0},
    {0},
};

struct arguments {
    struct vrs_run_options run;
    const struct vrs_variables_format *format;
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->run;
        return 0;
    case OPTION_FORMAT:
        arguments->format = vrs_variables_format(text);
        if (!arguments->format)
            argp_error(state, "--format takes " FORMATS);
        return 0;
    case ARGP_KEY_ARG:
        argp_error(state, "this only prints variables. `vramscope run` starts a command, and -o "
                          "names the folder");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

int vrs_command_env(int argc, char **argv)
{
    static const struct argp parser = {
        options, parse, .children = vrs_recording_options,
        .doc = "Prints the environment variables that make programs record themselves, for when "
               "`vramscope run` cannot be put in front of them."
               "\vIn a shell: eval \"$(vramscope env -o DIR)\". The docker format is for "
               "--env-file, and json for Ray's env_vars. Afterwards: vramscope seal DIR"};
    struct arguments arguments = {.format = vrs_variables_format("sh")};
    vrs_parse_arguments(&parser, argc, argv, 0, &arguments);
    return vrs_finish(vrs_print_variables(&arguments.run, arguments.format, stdout));
}
