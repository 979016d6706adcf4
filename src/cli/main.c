#include "base/text.h"
#include "cli/commands.h"
#include "launch/suggest.h"

static const struct command {
    const char *name, *summary;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"run", "record a program and its children", vrs_command_run},
    {"report", "say where the memory went", vrs_command_report},
    {"top", "watch a job's memory while it runs", vrs_command_top},
    {"calls", "list the API calls, as strace does", vrs_command_calls},
    {"diff", "say what changed between two runs", vrs_command_diff},
    {"check", "fail a build that breaks a memory budget", vrs_command_check},
    {"replay", "say what other allocators would have needed", vrs_command_replay},
    {"export", "write traces for Perfetto, pprof, SQLite or PyTorch's viewer", vrs_command_export},
    {"fit", "say whether a model fits in memory, before you load it", vrs_command_fit},
    {"plan", "say how much memory an ONNX model needs, before it runs", vrs_command_plan},
    {"pack", "give offsets in one arena to buffers with known lifetimes", vrs_command_pack},
    {"env", "print variables that record a job which `run` cannot start", vrs_command_env},
    {"fold", "keep a job's rings from filling up, where `run` does not", vrs_command_fold},
    {"seal", "add symbols to traces that `run` could not finish", vrs_command_seal},
    {"doctor", "show what can be recorded on this machine", vrs_command_doctor},
};

static void print_usage(FILE *out)
{
    fputs("Usage: vramscope COMMAND [OPTION...] [ARGUMENT...]\n"
          "Tells you where your GPU memory went.\n\n",
          out);
    for (size_t i = 0; i < VRS_COUNT(commands); i++)
        fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
    fputs("\nStart with: vramscope run -- PROGRAM [ARGUMENT...]\n"
          "`vramscope COMMAND --help` lists a command's options.\n",
          out);
}

static int dispatch(int argc, char **argv)
{
    for (size_t i = 0; i < VRS_COUNT(commands); i++) {
        if (strcmp(argv[0], commands[i].name) == 0) {
            static char title[32]; /* argp names the program by its first argument */
            snprintf(title, sizeof title, "vramscope %s", commands[i].name);
            static char help[] = "--help"; /* argp's own short form is -?, which nobody tries */
            argv[0] = title;
            if (argc > 1 && strcmp(argv[1], "-h") == 0)
                argv[1] = help;
            return commands[i].run(argc, argv);
        }
    }
    vrs_say("'%s' is not a command. `vramscope --help` lists them", argv[0]);
    if (strchr(argv[0], '/'))
        vrs_suggest("To record it:", "run", (const char *const *)argv, (size_t)argc);
    return VRS_EXIT_ERROR;
}

int main(int argc, char **argv)
{
    argp_err_exit_status = VRS_EXIT_ERROR;
    if (argc < 2) {
        print_usage(stderr);
        return VRS_EXIT_ERROR;
    }
    bool asks_for_help =
        !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help");
    if (asks_for_help && argc > 2)
        return dispatch(2, (char *[]){argv[2], (char[]){"--help"}, NULL});
    if (asks_for_help)
        print_usage(stdout);
    else if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V"))
        printf("vramscope %s\n", vrs_version());
    else
        return dispatch(argc - 1, argv + 1);
    return vrs_finish(VRS_OK);
}
