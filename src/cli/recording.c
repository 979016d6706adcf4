#include "cli/recording.h"

#include "base/settings.h"
#include "cli/values.h"

enum {
    OPTION_SHARED = VRS_KEY_OWN,
    OPTION_BACKENDS,
    OPTION_MEMORY_ONLY,
    OPTION_MAX_FRAMES,
    OPTION_RING,
};

const struct argp_option vrs_recording_options[] = {
    {VRS_OPTION_OUTPUT("DIR"), "Record into DIR (default: a new folder here)"},
    {"shared", OPTION_SHARED, NULL, 0,
     "Other hosts record the same job into DIR. Not needed under mpirun, srun or torchrun"},
    {"backends", OPTION_BACKENDS, "BACKEND,...", 0,
     "Load only these back ends (default: those that suit this machine)"},
    {"memory-only", OPTION_MEMORY_ONLY, NULL, 0, "Record no kernels, copies or calls"},
    {"max-frames", OPTION_MAX_FRAMES, "N", 0,
     "Keep up to N native frames of each stack (default: 1024)"},
    {"ring", OPTION_RING, "SIZE", 0,
     "Keep each process's history within SIZE, such as 64M, by folding its old events"},
    {0},
};

const char *vrs_backend_choice(size_t index)
{
    if (index < VRS_KNOWN_RUNTIMES)
        return vrs_known_runtimes[index].backend;
    return index == VRS_KNOWN_RUNTIMES ? "none" : NULL;
}

error_t vrs_parse_recording(int key, char *text, struct argp_state *state)
{
    struct vrs_recording_arguments *arguments = state->input;
    struct vrs_launch_options *run = &arguments->run;
    switch (key) {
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
        run->max_frames = (unsigned)vrs_number_value(state, text, 1, VRS_LARGEST_MAX_FRAMES);
        return 0;
    case OPTION_RING:
        run->ring_bytes = vrs_size_value(state, text, VRS_SMALLEST_RING_BYTES, UINT64_MAX);
        return 0;
    case ARGP_KEY_SUCCESS:
        run->folder = arguments->common.output;
        if (run->is_shared && !run->folder)
            argp_error(state, "--shared needs -o, to name the folder that is shared");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}
