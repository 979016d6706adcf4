#include "base/text.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "job/build.h"
#include "page/html.h"
#include "plan/replay/replay.h"

enum {
    OPTION_HTML = VRS_KEY_OWN
};

static const struct argp_option options[] = {
    {VRS_OPTION_JSON, "Print JSON, with every site and every frame"},
    {"html", OPTION_HTML, "FILE", 0,
     "Write one page to open in a browser, which works offline; `-` for standard output"},
    {VRS_OPTION_TOP_ENTRIES},
    {VRS_OPTION_DEPTH},
    {VRS_OPTION_ALL_FRAMES},
    {VRS_OPTION_RANK},
    {VRS_OPTION_PID},
    {VRS_OPTION_JOBS},
    {VRS_OPTION_SYSROOT},
    {0},
};

struct arguments {
    struct vrs_command_line common;
    const char *html_path;
};

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key == OPTION_HTML)
        arguments->html_path = text;
    else if (arguments->common.wants_json && vrs_is_standard_output(arguments->html_path))
        argp_error(state, "--json needs standard output for itself, so give --html a file");
    return 0;
}

static vrs_status write_html(const char *path, vrs_traces *traces,
                             struct vrs_report_options reading, struct vrs_report *report)
{
    VRS_SCOPED(vrs_html_deinit) struct vrs_html html = VRS_HTML_NONE;
    vrs_status status = vrs_html_init(&html, path, traces, reading.visitor);
    reading.visitor = &html.visitor;
    reading.threads = 1; /* the page is built up in order */
    status = status ?: vrs_report_read(report, traces, reading) ?: vrs_html_write(&html, report);
    if (status == VRS_OK && html.output.is_file)
        vrs_say("wrote %s. Open it in a browser.", path);
    return status;
}

static int run(int argc, char **argv)
{
    struct arguments arguments = {0};
    struct vrs_command_line *common = &arguments.common;
    vrs_parse_arguments(&vrs_command_report, argc, argv, common);
    common->text.has_unicode = vrs_locale_is_utf8();
    vrs_keep_freed_memory();

    VRS_SCOPED(vrs_traces_close_at) vrs_traces *traces = NULL;
    VRS_SCOPED(vrs_report_deinit) struct vrs_report report = {0};
    struct vrs_report_options reading = {.all_frames = common->all_frames,
                                         .rates_efficiency = true,
                                         .lists_transfers = true,
                                         .visitor = &vrs_replay_citer,
                                         .threads = common->jobs};
    vrs_status status = vrs_open_inputs(common, &traces);
    if (status == VRS_OK)
        status = arguments.html_path ? write_html(arguments.html_path, traces, reading, &report)
                                     : vrs_report_read(&report, traces, reading);
    if (status != VRS_OK || (arguments.html_path && !common->wants_json))
        return vrs_finish(status);
    if (!common->wants_json)
        return vrs_finish(vrs_render_text(&report, &common->text, stdout));

    /* The JSON holds them too, but a script that reads one figure would never show them. */
    vrs_say_warnings(&report);
    return vrs_finish(vrs_render_json(&report, stdout));
}

const struct vrs_command vrs_command_report = {
    .name = "report",
    .summary = "say where the memory went",
    .usage = "INPUT...",
    .description = "Says where the memory went: the peak, what was never freed, and why "
                   "allocations failed.",
    .options = {options},
    .parse = parse,
    .operands = {"INPUT", .missing = VRS_NAME_AN_INPUT},
    .examples = {{"Read a recording", "vramscope report trace"},
                 {"Explore it in a browser", "vramscope report --html report.html trace"},
                 {"See one rank of a job, with whole stacks",
                  "vramscope report --rank 3 --depth 0 trace"}},
    .run = run,
};
