#include "export/export.h"

#include "base/scope.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/reading.h"

enum {
    OPTION_SPACE = VRS_KEY_OWN,
    OPTION_SHOW,
    OPTION_BLOCKS,
};

static const struct argp_option options[] = {
    {VRS_OPTION_OUTPUT("FILE"), "Write to FILE; `-` for standard output"},
    {"format", 'f', "FORMAT", 0, "Write in this format (default: by the suffix of FILE)"},
    {VRS_OPTION_ALL_FRAMES},
    {VRS_OPTION_SYSROOT},
    {.doc = "To export a part:"},
    {VRS_OPTION_RANK},
    {VRS_OPTION_PID},
    {VRS_OPTION_DEVICE},
    {"space", OPTION_SPACE, "SPACE", 0, "Only memory in this space"},
    {.doc = "For folded, and for what pprof shows first:"},
    {"show", OPTION_SHOW, "MEASURE", 0, "Weigh each site by this (default: peak)"},
    {"blocks", OPTION_BLOCKS, NULL, 0, "Count blocks rather than bytes"},
    {0},
};

static const char *format_choice(size_t index)
{
    return vrs_exporters[index] ? vrs_exporters[index]->name : NULL;
}

static const char *measure_choice(size_t index)
{
    return index < VRS_MEASURE_COUNT ? vrs_measure_name((enum vrs_measure)index) : NULL;
}

static const struct vrs_term terms[] = {
    {"FORMAT", VRS_TERM_CHOICE,
     "The suffixes .pftrace, .pb.gz, .folded, .sqlite and .pickle imply them, in that order",
     format_choice},
    {"MEASURE", VRS_TERM_CHOICE, "The last is all that was ever allocated", measure_choice},
    {0},
};

struct arguments {
    struct vrs_command_line common;
    struct vrs_export_options export;
    bool chose_measure;
};

static void finish_parsing(struct argp_state *state, struct arguments *arguments)
{
    struct vrs_export_options *export = &arguments->export;
    export->path = arguments->common.output;
    export->device = arguments->common.device;
    export->all_frames = arguments->common.all_frames;
    if (!export->path)
        argp_error(state, VRS_NAME_AN_OUTPUT);
    else if (!(export->exporter = export->exporter ?: vrs_exporter_for_path(export->path)))
        argp_error(state, "choose a --format: %s", vrs_list_choices(&terms[0]).text);
    else if (arguments->chose_measure && !export->exporter->has_measure)
        argp_error(state, "--show and --blocks are only for folded and pprof");
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    struct vrs_export_options *export = &arguments->export;
    arguments->chose_measure |= key == OPTION_SHOW || key == OPTION_BLOCKS;
    switch (key) {
    case 'f':
        export->exporter = vrs_exporters[vrs_choice_value(state, text)];
        return 0;
    case OPTION_SPACE:
        export->space = (int64_t)vrs_choice_value(state, text);
        return 0;
    case OPTION_SHOW:
        export->measure = (enum vrs_measure)vrs_choice_value(state, text);
        return 0;
    case OPTION_BLOCKS:
        export->counts_blocks = true;
        return 0;
    case ARGP_KEY_SUCCESS:
        finish_parsing(state, arguments);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static void say(const char *line)
{
    vrs_say("%s", line);
}

static void say_how_to_open(const struct vrs_export_options *export)
{
    VRS_AUTO_FREE char *word = vrs_shell_word(export->path);
    vrs_say("wrote %s", export->path);
    vrs_print(stderr, "%s %s%s%s\n", export->exporter->opener[0], *export->path == '-' ? "./" : "",
              word ?: export->path, export->exporter->opener[1]);
}

static int run(int argc, char **argv)
{
    struct arguments arguments = {.export = {.space = -1, .say = say}};
    vrs_parse_arguments(&vrs_command_export, argc, argv, &arguments.common);

    VRS_SCOPED(vrs_traces_close_at) vrs_traces *traces = NULL;
    vrs_status status = vrs_open_inputs(&arguments.common, &traces);
    if (status != VRS_OK)
        return vrs_finish(status);
    bool is_file = false;
    arguments.export.progress = vrs_traces_show_progress(traces, "exporting");
    status = vrs_export_traces(traces, &arguments.export, &is_file);
    vrs_progress_clear(arguments.export.progress);
    if (status == VRS_OK && is_file)
        say_how_to_open(&arguments.export);
    return vrs_finish(status);
}

const struct vrs_command vrs_command_export = {
    .name = "export",
    .summary = "write traces for Perfetto, pprof, SQLite or PyTorch's viewer",
    .usage = "-o FILE INPUT...",
    .description = "Writes traces in the format of another viewer. A file appears whole or not at "
                   "all.",
    .options = {options},
    .parse = parse,
    .terms = terms,
    .operands = {"INPUT", .missing = VRS_NAME_AN_INPUT},
    .examples = {{"Write a timeline for Perfetto", "vramscope export -o run.pftrace trace"},
                 {"Print the leaks' stacks for a flame graph",
                  "vramscope export --format folded --show outstanding -o - trace"}},
    .run = run,
};
