/* An MPI job in which rank 1 leaks a buffer in every step, and rank 2 is killed. */
#include "rig.h"

#include <mpi.h>
#include <signal.h>

enum {
    STEPS = 200,
    LEAKING_RANK = 1,
    KILLED_RANK = 2,
};

static void step(int rank)
{
    cl_mem scratch = make_buffer(4 * MIB);
    if (rank == LEAKING_RANK)
        MAKE(clCreateBuffer, rig.context, CL_MEM_READ_WRITE, MIB, NULL); /* the leak */
    CHECK(clReleaseMemObject(scratch));
}

static void train(void)
{
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    cl_mem weights = make_buffer(16 * MIB);
    for (int i = 0; i < STEPS; i++)
        step(rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == KILLED_RANK)
        raise(SIGKILL);
    MPI_Barrier(MPI_COMM_WORLD); /* where the others wait until the launcher stops them */
    CHECK(clReleaseMemObject(weights));
    MPI_Finalize();
}

const struct scenario scenarios[] = {{"train", train}, {0}};
