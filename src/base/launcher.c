#include "base/launcher.h"

#include "base/hash.h"
#include "base/system.h"

#include <stdlib.h>

/* -1 if the variable is NULL or unset, or holds anything else. */
static int64_t number_in(const char *variable)
{
    const char *text = variable ? getenv(variable) : NULL;
    if (!text || *text < '0' || *text > '9')
        return -1;
    char *end;
    long long number = strtoll(text, &end, 10);
    return !*end && number <= INT32_MAX ? number : -1;
}

static bool has_local_rank(void)
{
    return getenv("LOCAL_RANK");
}

/* Slurm also calls a batch script and an interactive shell task 0. The first is in no step, and the
 * second has a terminal or a step number near 2^32. */
static bool is_parallel_step(void)
{
    return number_in("SLURM_STEP_ID") >= 0 && number_in("SLURM_STEP_NUM_TASKS") > 1 &&
           !getenv("SLURM_PTY_PORT");
}

/* Innermost first, since each may be started by a later one and inherits its variables. RANK alone
 * yields to MPI: a cluster's operator sets it for a whole container. */
static const struct launcher {
    const char *rank, *rank_count;
    bool (*applies)(void); /* NULL for always */
    const char *job[3];
} launchers[] = {
    {"RANK", "WORLD_SIZE", has_local_rank, {"TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT"}},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", NULL, {"PMIX_NAMESPACE"}},
    {"PMI_RANK", "PMI_SIZE", NULL, {"PMI_JOBID"}},
    {"PMIX_RANK", NULL, NULL, {"PMIX_NAMESPACE"}},
    {"RANK", "WORLD_SIZE", NULL, {"MASTER_ADDR", "MASTER_PORT"}},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", is_parallel_step, {"SLURM_STEP_ID"}},
};

/* Launchers look at the devices, and so get a trace. One that srun started on each node would take
 * the node's number for its rank. torchrun renames itself to pt_elastic, however it was started. */
static bool is_launcher(void)
{
    static const char *const names[] = {"mpirun",  "mpiexec",  "mpiexec.hydra", "hydra_pmi_proxy",
                                        "orterun", "orted",    "prterun",       "prted",
                                        "srun",    "torchrun", "pt_elastic",    "mpirun.openmpi"};
    char name[32];
    vrs_read_small_file("/proc/self/comm", name, sizeof name);
    for (size_t i = 0; i < VRS_COUNT(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static uint64_t identify_job(const struct launcher *launcher)
{
    struct vrs_digest digest = vrs_digest_text((struct vrs_digest){0}, getenv("SLURM_JOB_ID"));
    digest = vrs_digest_word(digest, (uint64_t)number_in(launcher->rank_count));
    for (size_t i = 0; i < VRS_COUNT(launcher->job) && launcher->job[i]; i++)
        digest = vrs_digest_text(digest, getenv(launcher->job[i]));
    return digest.low;
}

static uint64_t count_in(const char *variable)
{
    int64_t number = number_in(variable);
    return number < 0 ? 0 : (uint64_t)number;
}

struct vrs_launcher_rank vrs_launcher_rank(void)
{
    for (size_t i = 0; i < VRS_COUNT(launchers); i++) {
        const struct launcher *launcher = &launchers[i];
        int64_t rank = number_in(launcher->rank);
        if (rank < 0 || (launcher->applies && !launcher->applies()) || is_launcher())
            continue;
        uint64_t count = count_in(launcher->rank_count);
        /* PMIx has no variable for the size. */
        if (!launcher->rank_count && number_in("SLURM_PROCID") == rank)
            count = count_in("SLURM_STEP_NUM_TASKS");
        uint64_t attempt =
            count_in("SLURM_RESTART_COUNT") * 1000 + count_in("TORCHELASTIC_RESTART_COUNT");
        return (struct vrs_launcher_rank){rank, count > (uint64_t)rank ? count : 0, attempt,
                                          identify_job(launcher)};
    }
    return (struct vrs_launcher_rank){.number = -1};
}
