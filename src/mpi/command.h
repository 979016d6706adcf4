/* The command line of vramscope-mpi. It needs no MPI, so that every build has its manual. */
#pragma once

#include "cli/arguments.h"

extern const struct vrs_command vrs_command_mpi;
