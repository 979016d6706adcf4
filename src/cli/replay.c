#include "render/replay.h"
#include "cli/commands.h"
#include "cli/reading.h"

enum {
    OPTION_JSON = 256,
    OPTION_ALLOCATOR,
    OPTION_CAPACITY,
    OPTION_PID,
    OPTION_RANK,
    OPTION_DEVICE,
    OPTION_SPACE,
    OPTION_RUNTIME,
};

#define ALLOCATORS "pytorch, pytorch-expandable, pool, arena, binning or lower-bound"
#define SPACES "device, managed, pinned or host"

static const struct argp_option options[] = {
    {"json", OPTION_JSON, NULL, 0, "Print JSON", 0},
    {"allocator", OPTION_ALLOCATOR, "NAME", 0, "Only this one: " ALLOCATORS, 0},
    {"capacity", OPTION_CAPACITY, "SIZE", 0,
     "The most that may be reserved (default: what the recorded device had room for)", 0},
    {.doc = "Which memory (default: the one that failed, or else the fullest device):", .group = 1},
    {"pid", OPTION_PID, "N", 0, "Of this process", 1},
    {"rank", OPTION_RANK, "N", 0, "Of the process with this rank", 1},
    {"device", OPTION_DEVICE, "N", 0, "On the device with this number", 1},
    {"space", OPTION_SPACE, "NAME", 0, "In this space: " SPACES, 1},
    {"runtime", OPTION_RUNTIME, "NAME", 0, "Of this runtime, such as cuda", 1},
    {0},
};

struct arguments {
    struct vrs_operands paths;
    bool wants_json;
    const struct vrs_allocator *allocator;
    struct vrs_replay_options replay;
};

static const char *parse_space(struct argp_state *state, const char *text)
{
    for (vrs_space space = 0; space <= VRS_SPACE_HOST; space++)
        if (strcmp(text, vrs_space_name(space)) == 0)
            return text;
    argp_error(state, "--space takes " SPACES);
    return NULL;
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    struct vrs_replay_options *replay = &arguments->replay;
    switch (key) {
    case OPTION_JSON:
        arguments->wants_json = true;
        return 0;
    case OPTION_ALLOCATOR:
        if (!(arguments->allocator = vrs_allocator_named(text)))
            argp_error(state, "--allocator takes " ALLOCATORS);
        replay->allocators = &arguments->allocator;
        replay->allocator_count = 1;
        return 0;
    case OPTION_CAPACITY:
        replay->has_capacity = true;
        replay->capacity_bytes = vrs_parse_size_option(state, "--capacity", text);
        return 0;
    case OPTION_PID:
        replay->pid = (int64_t)vrs_parse_number(state, "--pid", text, 0, INT64_MAX);
        return 0;
    case OPTION_RANK:
        replay->rank = (int64_t)vrs_parse_number(state, "--rank", text, 0, INT64_MAX);
        return 0;
    case OPTION_DEVICE:
        replay->device = (int64_t)vrs_parse_number(state, "--device", text, 0, INT64_MAX);
        return 0;
    case OPTION_SPACE:
        replay->space = parse_space(state, text);
        return 0;
    case OPTION_RUNTIME:
        replay->runtime = text;
        return 0;
    default:
        return vrs_parse_operands(key, state, "name a folder from `vramscope run`, or a trace",
                                  &arguments->paths);
    }
}

int vrs_command_replay(int argc, char **argv)
{
    static const struct argp parser = {
        options, parse, "INPUT",
        .doc = "Plays a run's requests to other allocators, and says what each would have reserved "
               "and whether that fits."
               "\v" VRS_INPUT_HELP " " VRS_SIZE_HELP
               " The exit status is 1 if no allocator fits a --capacity that was given."};
    struct arguments arguments = {
        .replay = {vrs_allocators, VRS_ALLOCATORS, .pid = -1, .rank = -1, .device = -1}};
    vrs_parse_with_sysroot(&parser, argc, argv, &arguments);

    VRS_SCOPED(vrs_traces_close_at) vrs_traces *traces = NULL;
    VRS_SCOPED(vrs_report_deinit) struct vrs_report report = {0};
    struct vrs_replayer replayer;
    vrs_replayer_init(&replayer, &arguments.replay);
    vrs_status status = vrs_read_report(arguments.paths.items, arguments.paths.count,
                                        (struct vrs_report_options){.visitor = &replayer.visitor},
                                        &traces, &report);
    if (status != VRS_OK)
        return vrs_finish(status);
    vrs_say_warnings(&report); /* they may say why there is nothing to replay */
    status = vrs_replayer_finish(&replayer);
    if (status != VRS_OK)
        return vrs_finish(status);

    const struct vrs_replay *replay = &replayer.replay;
    status = arguments.wants_json ? vrs_render_replay_json(&report, replay, stdout)
                                  : vrs_render_replay_text(&report, replay, stdout);
    bool is_finding = replay->was_capacity_given && !vrs_replay_has_fit(replay);
    return vrs_finish(status) ?: is_finding ? VRS_EXIT_FINDING : VRS_EXIT_OK;
}
