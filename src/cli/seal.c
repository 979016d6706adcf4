#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "launch/seal_all.h"
#include "launch/suggest.h"

enum {
    OPTION_ENDED = 256
};

static const struct argp_option options[] = {
    {"ended", OPTION_ENDED, NULL, 0,
     "The job is over: also seal unfinished traces from other hosts on a shared file system", 0},
    {0},
};

struct arguments {
    struct vrs_operands paths;
    bool job_has_ended;
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    (void)text;
    if (key != OPTION_ENDED)
        return vrs_parse_operands(key, state, "name the folder to seal", &arguments->paths);
    arguments->job_has_ended = true;
    return 0;
}

int vrs_command_seal(int argc, char **argv)
{
    static const struct argp parser = {
        options, parse, "DIR...",
        .doc =
            "Adds symbols to traces and compresses them, so that they open on any machine."
            "\v`vramscope run` does this itself, unless it was killed too. Traces that are still "
            "being written are skipped."};
    struct arguments arguments = {0};
    vrs_parse_with_sysroot(&parser, argc, argv, &arguments);

    VRS_SCOPED(vrs_inputs_deinit) struct vrs_inputs traces = {0};
    vrs_status status = vrs_inputs_add_all(&traces, arguments.paths.items, arguments.paths.count);
    if (status != VRS_OK)
        return vrs_finish(status);
    struct vrs_seal_counts counts = vrs_seal_all(&traces, arguments.job_has_ended, false);
    vrs_say("sealed %s; %zu sealed already, %zu still being written, %zu failed",
            THINGS(counts.sealed, "trace"), counts.already_sealed, counts.busy, counts.failed);
    if (counts.failed)
        return VRS_EXIT_ERROR;
    vrs_suggest("Next:", "report", arguments.paths.items, arguments.paths.count);
    return VRS_EXIT_OK;
}
