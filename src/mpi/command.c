#include "mpi/command.h"

static const struct argp_option options[] = {
    {"version", 'V', NULL, 0, "Print the version"},
    {VRS_OPTION_JSON, "Print JSON, with every site and every frame"},
    {VRS_OPTION_TOP_ENTRIES},
    {VRS_OPTION_DEPTH},
    {VRS_OPTION_ALL_FRAMES},
    {VRS_OPTION_JOBS},
    {VRS_OPTION_SYSROOT},
    {0},
};

static error_t parse(int key, char *text __attribute__((unused)),
                     struct argp_state *state __attribute__((unused)))
{
    if (key != 'V')
        return 0;
    printf("vramscope-mpi %s\n", vrs_version());
    exit(vrs_finish(VRS_OK));
}

const struct vrs_command vrs_command_mpi = {
    .program = "vramscope-mpi",
    .summary = "report on traces that lie on the nodes' own disks",
    .usage = "DIR...",
    .description = "Prints what `vramscope report` would, for a job whose traces lie on the nodes' "
                   "own disks. Start one rank on each node, once the job has ended. A node may "
                   "lack DIR. It is built only where MPI is found.",
    .options = {options},
    .parse = parse,
    .operands = {"DIR", .missing = "name the folder that holds each node's traces"},
    .examples = {{"Report on a job from all of its nodes",
                  "mpirun --map-by ppr:1:node --bind-to none vramscope-mpi trace"}},
};
