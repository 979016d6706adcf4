#include "trace/sysroot.h"

#include "cli/commands.h"

#include <stdlib.h>
#include <sys/stat.h>

enum {
    OPTION_SYSROOT = 256
};

static const struct argp_option options[] = {
    {"sysroot", OPTION_SYSROOT, "DIR", 0,
     "Look for binaries and debug files under DIR first: the files of the container that ran them",
     0},
    {0},
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = state->input;
    if (key != OPTION_SYSROOT)
        return ARGP_ERR_UNKNOWN;
    struct stat folder;
    if (stat(text, &folder) != 0 || !S_ISDIR(folder.st_mode))
        argp_error(state, "--sysroot takes a folder that holds the container's files. Unpack or "
                          "mount an image first");
    if (setenv(VRS_ENV_SYSROOT, text, true) != 0)
        argp_failure(state, VRS_EXIT_ERROR, errno, "--sysroot");
    return 0;
}

void vrs_parse_with_sysroot(const struct argp *parser, int argc, char **argv, void *input)
{
    const struct argp_child children[] = {{.argp = parser}, {0}};
    vrs_parse_arguments(&(struct argp){options, parse, .children = children}, argc, argv, 0, input);
}
