#include "base/text.h"
#include "cli/commands.h"
#include "launch/suggest.h"

static void print_usage(FILE *out)
{
    fputs("Usage: " VRS_SYNOPSIS "\nTells you where your GPU memory went.\n\n", out);
    for (const struct vrs_command *const *command = vrs_commands; *command; command++)
        fprintf(out, "  %-8s %s\n", (*command)->name, (*command)->summary);
    fputs("\nStart with: vramscope run -- PROGRAM [ARGUMENT...]\n"
          "`vramscope COMMAND --help` lists a command's options, and `vramscope --version`\n"
          "prints the version.\n",
          out);
}

static int dispatch(int argc, char **argv)
{
    for (const struct vrs_command *const *command = vrs_commands; *command; command++)
        if (strcmp(argv[0], (*command)->name) == 0)
            return (*command)->run(argc, argv);
    if (argv[0][0] == '-')
        vrs_say("name a command before its options, such as '%s'. `vramscope --help` lists them",
                argv[0]);
    else
        vrs_say("'%s' is not a command. `vramscope --help` lists them", argv[0]);
    if (argv[0][0] != '-' && strchr(argv[0], '/'))
        vrs_suggest("To record it:", "run", (const char *const *)argv, (size_t)argc);
    return VRS_EXIT_ERROR;
}

static bool asks_for_help(const char *word)
{
    return !strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help");
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return VRS_EXIT_ERROR;
    }
    if (asks_for_help(argv[1]) && argc > 2 && !asks_for_help(argv[2]))
        return dispatch(2, (char *[]){argv[2], (char[]){"--help"}, NULL});
    if (asks_for_help(argv[1]))
        print_usage(stdout);
    else if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V"))
        printf("vramscope %s\n", vrs_version());
    else
        return dispatch(argc - 1, argv + 1);
    return vrs_finish(VRS_OK);
}
