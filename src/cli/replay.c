#include "render/replay.h"

#include "cli/commands.h"
#include "cli/reading.h"
#include "job/build.h"

enum {
    OPTION_ALLOCATOR = VRS_KEY_OWN,
    OPTION_CAPACITY,
    OPTION_SPACE,
    OPTION_RUNTIME,
};

static const struct argp_option options[] = {
    {VRS_OPTION_JSON, "Print JSON"},
    {"allocator", OPTION_ALLOCATOR, "ALLOCATOR", 0,
     "Try only this one (default: all). May be repeated"},
    {"capacity", OPTION_CAPACITY, "SIZE", 0,
     "The most that may be reserved (default: what the recorded device had room for)"},
    {VRS_OPTION_SYSROOT},
    {.doc = "Which memory (default: the one that failed, or else the fullest device):"},
    {VRS_OPTION_RANK},
    {VRS_OPTION_PID},
    {VRS_OPTION_DEVICE},
    {"space", OPTION_SPACE, "SPACE", 0, "Only memory in this space"},
    {"runtime", OPTION_RUNTIME, "RUNTIME", 0, "Only the memory of this runtime, such as cuda"},
    {0},
};

static const char *allocator_choice(size_t index)
{
    return index < VRS_ALLOCATORS ? vrs_allocators[index]->name : NULL;
}

static const struct vrs_term terms[] = {
    {"ALLOCATOR", VRS_TERM_CHOICE, NULL, allocator_choice},
    {"RUNTIME", VRS_TERM_TEXT},
    {0},
};

struct arguments {
    struct vrs_command_line common;
    unsigned chosen; /* a bit for each allocator */
    const struct vrs_allocator *allocators[VRS_ALLOCATORS];
    struct vrs_replay_options replay;
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    struct vrs_replay_options *replay = &arguments->replay;
    switch (key) {
    case OPTION_ALLOCATOR:
        arguments->chosen |= 1U << vrs_choice_value(state, text);
        return 0;
    case OPTION_CAPACITY:
        replay->has_capacity = true;
        replay->capacity_bytes = vrs_size_value(state, text, 1, UINT64_MAX);
        return 0;
    case OPTION_SPACE:
        replay->space = vrs_space_name((vrs_space)vrs_choice_value(state, text));
        return 0;
    case OPTION_RUNTIME:
        replay->runtime = text;
        return 0;
    case ARGP_KEY_SUCCESS:
        replay->rank = arguments->common.selection.rank;
        replay->pid = arguments->common.selection.pid;
        replay->device = arguments->common.device;
        replay->allocators = arguments->allocators;
        for (size_t i = 0; i < VRS_ALLOCATORS; i++)
            if (!arguments->chosen || arguments->chosen & 1U << i)
                arguments->allocators[replay->allocator_count++] = vrs_allocators[i];
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static int run(int argc, char **argv)
{
    struct arguments arguments = {0};
    const struct vrs_command_line *common = &arguments.common;
    vrs_parse_arguments(&vrs_command_replay, argc, argv, &arguments.common);

    VRS_SCOPED(vrs_traces_close_at) vrs_traces *traces = NULL;
    VRS_SCOPED(vrs_report_deinit) struct vrs_report report = {0};
    struct vrs_replayer replayer;
    vrs_replayer_init(&replayer, &arguments.replay);
    struct vrs_report_options reading = {.omits_asides = true, .visitor = &replayer.visitor};
    /* Every process is read, because the answer lists the memories that were not chosen. */
    vrs_status status = vrs_traces_open(common->operands, common->operand_count, &traces)
                            ?: vrs_report_read(&report, traces, reading);
    if (status != VRS_OK)
        return vrs_finish(status);
    struct vrs_report concerned = vrs_replayed_part(&report, &replayer.replay);
    vrs_say_warnings(&concerned); /* they may say why there is nothing to replay */
    status = vrs_replayer_finish(&replayer);
    if (status != VRS_OK)
        return vrs_finish(status);

    const struct vrs_replay *replay = &replayer.replay;
    status = common->wants_json ? vrs_render_replay_json(&report, replay, stdout)
                                : vrs_render_replay_text(&report, replay, stdout);
    return vrs_finish_with(status, replay->was_capacity_given && !vrs_replay_has_fit(replay));
}

const struct vrs_command vrs_command_replay = {
    .name = "replay",
    .summary = "say what other allocators would have needed",
    .usage = "INPUT...",
    .description = "Plays the requests for one memory to other allocators, and says what each "
                   "would have reserved and whether that fits.",
    .options = {options},
    .parse = parse,
    .terms = terms,
    .operands = {"INPUT", .missing = VRS_NAME_AN_INPUT},
    .finding = "no allocator fits a `--capacity` that was given",
    .examples = {{"Try every allocator", "vramscope replay trace"},
                 {"Ask whether expandable segments would fit a smaller device",
                  "vramscope replay --allocator pytorch-expandable --capacity 24G trace"}},
    .run = run,
};
