#include "cli/commands.h"
#include "cli/recording.h"
#include "launch/variables.h"

static const struct argp_option options[] = {
    {"format", 'f', "FORMAT", 0, "Print in this format (default: sh)"},
    {0},
};

static const struct vrs_term terms[] = {
    {VRS_TERM_BACKEND},
    {"FORMAT", VRS_TERM_CHOICE, "docker is for `--env-file`, and json for Ray's `env_vars`",
     vrs_variables_format_name},
    {0},
};

struct arguments {
    struct vrs_recording_arguments recording;
    const char *format;
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key != 'f')
        return vrs_parse_recording(key, text, state);
    arguments->format = vrs_variables_format_name(vrs_choice_value(state, text));
    return 0;
}

static int run(int argc, char **argv)
{
    struct arguments arguments = {.format = "sh"};
    vrs_parse_arguments(&vrs_command_env, argc, argv, &arguments.recording.common);
    return vrs_finish(vrs_print_variables(&arguments.recording.run,
                                          vrs_variables_format(arguments.format), stdout));
}

const struct vrs_command vrs_command_env = {
    .name = "env",
    .summary = "print variables that record a job which `run` cannot start",
    .description = "Prints the environment variables that make programs record themselves, for "
                   "when `vramscope run` cannot be put in front of them. When the job has ended, "
                   "`vramscope seal DIR` adds the symbols.",
    .options = {vrs_recording_options, options},
    .parse = parse,
    .terms = terms,
    .operands = {.surplus = "this only prints variables. `vramscope run` starts a command, and -o "
                            "names the folder"},
    .examples = {{"Record all that this shell starts", "eval \"$(vramscope env -o trace)\""},
                 {"Write a file for docker run --env-file",
                  "vramscope env --format docker -o trace > trace.env"}},
    .run = run,
};
