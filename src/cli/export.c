#include "export/export.h"

#include "analysis/report.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/commands.h"
#include "import/traces.h"

#define FORMATS "perfetto, pprof, folded, sqlite or torch-snapshot"

enum {
    OPTION_RANK = 256,
    OPTION_PID,
    OPTION_DEVICE,
    OPTION_SPACE,
    OPTION_SHOW,
    OPTION_BLOCKS,
    OPTION_ALL_FRAMES,
};

static const struct argp_option options[] = {
    {"format", 'f', "FORMAT", 0, FORMATS " (default: by the suffix of FILE)", 0},
    {"output", 'o', "FILE", 0, "Write to FILE, or with - to standard output", 0},
    {"all-frames", OPTION_ALL_FRAMES, NULL, 0, "Keep the frames that `report` folds away", 0},
    {NULL, 0, NULL, 0, "To export a part:", 1},
    {"rank", OPTION_RANK, "N", 0, "Only the processes of this rank", 0},
    {"pid", OPTION_PID, "N", 0, "Only this process", 0},
    {"device", OPTION_DEVICE, "N", 0, "Only the memory and work of this device", 0},
    {"space", OPTION_SPACE, "SPACE", 0, "Only device, managed, pinned or host memory", 0},
    {NULL, 0, NULL, 0, "For folded, and for what pprof shows first:", 2},
    {"show", OPTION_SHOW, "WHAT", 0,
     "peak (the default), outstanding, or total for all that was ever allocated", 0},
    {"blocks", OPTION_BLOCKS, NULL, 0, "Count blocks rather than bytes", 0},
    {0},
};

struct arguments {
    struct vrs_operands paths;
    struct vrs_export_options export;
    bool chose_measure;
};

static const struct vrs_exporter *parse_format(struct argp_state *state, const char *text)
{
    for (const struct vrs_exporter *const *exporter = vrs_exporters; *exporter; exporter++)
        if (strcmp(text, (*exporter)->name) == 0)
            return *exporter;
    argp_error(state, "--format takes " FORMATS);
    return NULL;
}

static const struct vrs_exporter *format_of(const char *path)
{
    for (const struct vrs_exporter *const *exporter = vrs_exporters; *exporter; exporter++)
        for (size_t i = 0; i < VRS_COUNT((*exporter)->suffixes) && (*exporter)->suffixes[i]; i++)
            if (vrs_ends_with(path, (*exporter)->suffixes[i]))
                return *exporter;
    return NULL;
}

static vrs_space parse_space(struct argp_state *state, const char *text)
{
    for (vrs_space space = VRS_SPACE_DEVICE; space <= VRS_SPACE_HOST; space++)
        if (strcmp(text, vrs_space_name(space)) == 0)
            return space;
    argp_error(state, "--space takes device, managed, pinned or host");
    return VRS_SPACE_DEVICE;
}

static enum vrs_measure parse_measure(struct argp_state *state, const char *text)
{
    for (enum vrs_measure measure = 0; measure < VRS_MEASURE_COUNT; measure++)
        if (strcmp(text, vrs_measure_name(measure)) == 0)
            return measure;
    argp_error(state, "--show takes peak, outstanding or total");
    return VRS_MEASURE_PEAK;
}

static void complete(struct argp_state *state, struct arguments *arguments)
{
    struct vrs_export_options *export = &arguments->export;
    if (!export->path || !*export->path)
        argp_error(state, "name the result with -o FILE, or -o - for standard output");
    else if (!(export->exporter = export->exporter ?: format_of(export->path)))
        argp_error(state, "choose a --format: " FORMATS);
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
        export->exporter = parse_format(state, text);
        return 0;
    case 'o':
        export->path = text;
        return 0;
    case OPTION_RANK:
        export->rank = (int64_t)vrs_parse_number(state, "--rank", text, 0, INT32_MAX);
        return 0;
    case OPTION_PID:
        export->pid = (int64_t)vrs_parse_number(state, "--pid", text, 0, UINT32_MAX);
        return 0;
    case OPTION_DEVICE:
        export->device = (int64_t)vrs_parse_number(state, "--device", text, 0, INT32_MAX);
        return 0;
    case OPTION_SPACE:
        export->space = parse_space(state, text);
        return 0;
    case OPTION_SHOW:
        export->measure = parse_measure(state, text);
        return 0;
    case OPTION_BLOCKS:
        export->counts_blocks = true;
        return 0;
    case OPTION_ALL_FRAMES:
        export->all_frames = true;
        return 0;
    case ARGP_KEY_SUCCESS:
        complete(state, arguments);
        return 0;
    default:
        return vrs_parse_operands(key, state, "name a folder from `vramscope run`, or a trace",
                                  &arguments->paths);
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

int vrs_command_export(int argc, char **argv)
{
    static const struct argp parser = {
        options, parse, "-o FILE INPUT...",
        .doc = "Writes traces in the format of another viewer. A file appears whole or not at all."
               "\vAn INPUT is a folder from `vramscope run`, a trace in one, or another tool's "
               "file. These suffixes imply a format: .pftrace, .pb.gz, .folded, .sqlite, .pickle."};
    struct arguments arguments = {
        .export = {.rank = -1, .pid = -1, .device = -1, .space = -1, .say = say}};
    vrs_parse_with_sysroot(&parser, argc, argv, &arguments);

    VRS_SCOPED(vrs_traces_close_at) vrs_traces *traces = NULL;
    vrs_status status =
        vrs_traces_open((const char *const *)arguments.paths.items, arguments.paths.count, &traces);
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
