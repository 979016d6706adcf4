#include "base/error.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "cli/runs.h"
#include "job/gather.h"
#include "page/html.h"
#include "plan/replay/replay.h"
#include "render/render.h"

#include <malloc.h>
#include <sys/stat.h>

enum {
    OPTION_HTML = 256,
    OPTION_ALL_FRAMES,
    OPTION_RANK,
    OPTION_JOBS,
};

static const struct argp_option options[] = {
    {"html", OPTION_HTML, "FILE", 0,
     "Write one page to open in a browser, which works offline; - for stdout", 0},
    {"all-frames", OPTION_ALL_FRAMES, NULL, 0,
     "Keep the frames of vramscope, the GPU runtime, libc's start-up, Python and its packages", 0},
    {"rank", OPTION_RANK, "N", 0, "Report on this rank of a job alone", 0},
    {"jobs", OPTION_JOBS, "N", 0, "Read N traces at once (default: one for each core)", 0},
    {0},
};

struct arguments {
    struct vrs_operands paths;
    const char *html_path;
    struct vrs_report_options report;
    struct vrs_listing listing;
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->listing;
        return 0;
    case OPTION_HTML:
        arguments->html_path = text;
        return 0;
    case OPTION_ALL_FRAMES:
        arguments->report.all_frames = true;
        return 0;
    case OPTION_JOBS:
        arguments->report.threads = vrs_parse_number(state, "--jobs", text, 1, INT16_MAX);
        return 0;
    case OPTION_RANK:
        arguments->report.has_one_rank = true;
        arguments->report.rank = (int64_t)vrs_parse_number(state, "--rank", text, 0, INT32_MAX);
        return 0;
    default:
        return vrs_parse_operands(key, state, "name a folder from `vramscope run`, or a trace",
                                  &arguments->paths);
    }
}

/* `--html` before its file is forgotten so easily, and would then take the first input for it. */
static vrs_status refuse_to_replace_a_trace(const char *path)
{
    struct stat file;
    VRS_SCOPED(vrs_traces_close_at) vrs_traces *traces = NULL;
    VRS_SCOPED(vrs_trace_close_at) vrs_trace *trace = NULL;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) ||
        vrs_traces_open(&path, 1, &traces) != VRS_OK || vrs_traces_next(traces, &trace) != VRS_OK ||
        !trace)
        return VRS_OK;
    return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                    "%s is a trace, and the page would replace it. Give --html the page's name, "
                    "such as report.html",
                    path);
}

static vrs_status write_html(vrs_traces *traces, const struct arguments *arguments,
                             struct vrs_report *report)
{
    const char *path = arguments->html_path;
    if (arguments->listing.wants_json && strcmp(path, "-") == 0)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "the page and the JSON cannot both go to stdout. Give --html a file");
    VRS_SCOPED(vrs_html_deinit) struct vrs_html html = VRS_HTML_NONE;
    struct vrs_report_options reading = arguments->report;
    reading.visitor = &html.visitor;
    reading.threads = 1; /* the page is built up in order */
    vrs_status status = vrs_html_init(&html, path, traces, arguments->report.visitor)
                            ?: refuse_to_replace_a_trace(path)
                            ?: vrs_read_traces(traces, reading, report)
                            ?: vrs_html_write(&html, report);
    if (status == VRS_OK && html.output.is_file)
        vrs_say("wrote %s. Open it in a browser.", path);
    return status;
}

/* Otherwise each trace of a job gives its pages back, and the next one faults them in again. */
static void keep_freed_memory(void)
{
    mallopt(M_TRIM_THRESHOLD, 16 << 20);
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
}

int vrs_command_report(int argc, char **argv)
{
    static const struct argp parser = {
        options, parse, "INPUT...",
        .doc = "Says where the memory went: the peak, what was never freed, and why allocations "
               "failed."
               "\v" VRS_INPUT_HELP,
        .children = vrs_listing_parsers};
    struct arguments arguments = {.report = {.rates_efficiency = true,
                                             .lists_transfers = true,
                                             .visitor = &vrs_replay_citer,
                                             .threads = vrs_usable_cores()}};
    vrs_parse_with_sysroot(&parser, argc, argv, &arguments);
    keep_freed_memory();
    struct vrs_listing *listing = &arguments.listing;
    listing->text.has_unicode = vrs_locale_is_utf8();

    VRS_SCOPED(vrs_traces_close_at) vrs_traces *traces = NULL;
    VRS_SCOPED(vrs_report_deinit) struct vrs_report report = {0};
    vrs_status status = vrs_traces_open(arguments.paths.items, arguments.paths.count, &traces);
    if (status == VRS_OK)
        status = arguments.html_path ? write_html(traces, &arguments, &report)
                                     : vrs_read_traces(traces, arguments.report, &report);
    if (status != VRS_OK || (arguments.html_path && !listing->wants_json))
        return vrs_finish(status);

    /* The JSON holds them too, but a script that reads one figure would never show them. */
    if (listing->wants_json)
        vrs_say_warnings(&report);
    return vrs_finish(listing->wants_json ? vrs_render_json(&report, stdout)
                                          : vrs_render_text(&report, &listing->text, stdout));
}
