#include "cli/recording.h"

#include "base/settings.h"
#include "base/units.h"
#include "cli/commands.h"
#include "launch/run.h"

enum {
    OPTION_BACKENDS = 256,
    OPTION_MEMORY_ONLY,
    OPTION_MAX_FRAMES,
    OPTION_SHARED,
    OPTION_RING,
};

static const struct argp_option options[] = {
    {"output", 'o', "DIR", 0, "Record into DIR (default: a new folder here)", 0},
    {"shared", OPTION_SHARED, NULL, 0,
     "Other hosts record the same job into DIR. Not needed under mpirun, srun or torchrun", 0},
    {"backends", OPTION_BACKENDS, "LIST", 0,
     "Load only these back ends: names or paths of plug-ins, joined by commas, or 'none'", 0},
    {"memory-only", OPTION_MEMORY_ONLY, NULL, 0, "Record no kernels, copies or calls", 0},
    {"max-frames", OPTION_MAX_FRAMES, "N", 0,
     "Keep up to N native frames of each stack (default: 1024)", 0},
    {"ring", OPTION_RING, "SIZE", 0,
     "Keep each process's history within SIZE, such as 64M, by folding its old events", 0},
    {0},
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct vrs_run_options *run = state->input;
    switch (key) {
    case 'o':
        if (!*text)
            argp_error(state, "-o needs the name of a folder");
        run->folder = text;
        return 0;
    case OPTION_RING:
        run->ring_bytes = vrs_parse_size_option(state, "--ring", text);
        if (run->ring_bytes < VRS_SMALLEST_RING_BYTES)
            argp_error(state, "--ring needs at least %s, not %s. Try --ring 64M",
                       BYTES(VRS_SMALLEST_RING_BYTES), BYTES(run->ring_bytes));
        return 0;
    case OPTION_SHARED:
        run->is_shared = true;
        return 0;
    case OPTION_BACKENDS:
        run->backends = text;
        return 0;
    case OPTION_MEMORY_ONLY:
        run->memory_only = true;
        return 0;
    case OPTION_MAX_FRAMES:
        run->max_frames =
            (unsigned)vrs_parse_number(state, "--max-frames", text, 1, VRS_LARGEST_MAX_FRAMES);
        return 0;
    case ARGP_KEY_SUCCESS:
        if (run->is_shared && !run->folder)
            argp_error(state, "--shared needs -o, to name the folder that is shared");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp_child vrs_recording_options[] = {
    {.argp = &(const struct argp){.options = options, .parser = parse}},
    {0},
};
