#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "launch/seal_all.h"
#include "launch/suggest.h"

static const struct argp_option options[] = {
    {"ended", VRS_KEY_OWN, NULL, 0,
     "The job is over: also seal unfinished traces from other hosts on a shared file system"},
    {VRS_OPTION_SYSROOT},
    {0},
};

struct arguments {
    struct vrs_command_line common;
    bool job_has_ended;
};

static error_t parse(int key, char *text __attribute__((unused)), struct argp_state *state)
{
    struct arguments *arguments = state->input;
    arguments->job_has_ended |= key == VRS_KEY_OWN;
    return 0;
}

static int run(int argc, char **argv)
{
    struct arguments arguments = {0};
    const struct vrs_command_line *common = &arguments.common;
    vrs_parse_arguments(&vrs_command_seal, argc, argv, &arguments.common);

    VRS_SCOPED(vrs_inputs_deinit) struct vrs_inputs traces = {0};
    vrs_status status = vrs_inputs_add_all(&traces, common->operands, common->operand_count);
    if (status != VRS_OK)
        return vrs_finish(status);
    struct vrs_seal_counts counts = vrs_seal_all(&traces, arguments.job_has_ended, false);
    vrs_say("sealed %s; %zu sealed already, %zu still being written, %zu failed",
            THINGS(counts.sealed, "trace"), counts.already_sealed, counts.busy, counts.failed);
    if (counts.failed)
        return VRS_EXIT_ERROR;
    vrs_suggest("Next:", "report", common->operands, common->operand_count);
    return VRS_EXIT_OK;
}

const struct vrs_command vrs_command_seal = {
    .name = "seal",
    .summary = "add symbols to traces that `run` could not finish",
    .usage = "DIR...",
    .description = "Adds symbols to traces and compresses them, so that they open on any machine. "
                   "`vramscope run` does this itself, unless it was killed too. Traces that are "
                   "still being written are skipped.",
    .options = {options},
    .parse = parse,
    .operands = {"DIR", .missing = "name the folder to seal"},
    .examples = {{"Finish the traces of a job that was killed", "vramscope seal trace"},
                 {"Take the symbols from a container's files",
                  "vramscope seal --sysroot rootfs trace"}},
    .run = run,
};
