#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/runs.h"
#include "render/compare.h"

#include <ctype.h>

enum {
    OPTION_MAX = 256, /* these two are added to a budget */
    OPTION_NONE = OPTION_MAX + VRS_BUDGETS,
    OPTION_BASELINE = OPTION_NONE + VRS_BUDGETS,
    OPTION_TOLERANCE,
    OPTION_SUPPRESSIONS,
    OPTION_SPACE,
    OPTION_ALLOW_INCOMPLETE,
};

static const struct argp_option options[] = {
    {NULL, 0, NULL, 0, "Budgets, for each memory of each process:", 1},
    {"max-peak", OPTION_MAX + VRS_BUDGET_PEAK, "SIZE", 0, "Allocated bytes at their highest", 0},
    {"max-reserved", OPTION_MAX + VRS_BUDGET_RESERVED, "SIZE", 0,
     "Bytes taken from the driver, at their highest", 0},
    {"max-leaks", OPTION_MAX + VRS_BUDGET_LEAKS, "SIZE", 0,
     "Bytes that were never freed; for Python, growth", 0},
    {"no-leaks", OPTION_NONE + VRS_BUDGET_LEAKS, NULL, 0, "The same as --max-leaks 0", 0},
    {"max-growth", OPTION_MAX + VRS_BUDGET_GROWTH, "SIZE", 0, "Bytes at sites that keep rising", 0},
    {"no-growth", OPTION_NONE + VRS_BUDGET_GROWTH, NULL, 0, "The same as --max-growth 0", 0},
    {"no-failures", OPTION_NONE + VRS_BUDGET_FAILURES, NULL, 0,
     "No allocation failed for good (the default, if no budget is given)", 0},
    {"baseline", OPTION_BASELINE, "INPUT", 0, "The peaks and leaks are no higher than this run's",
     0},
    {"tolerance", OPTION_TOLERANCE, "SIZE|N%", 0,
     "How much higher they may be (default: 0). Given both, the larger counts", 0},
    {NULL, 0, NULL, 0, "What is judged:", 2},
    {"suppressions", OPTION_SUPPRESSIONS, "FILE", 0,
     "Accept the leaks and failures whose stacks match a line of FILE", 0},
    {"space", OPTION_SPACE, "NAME", 0,
     "Only device, managed, pinned or host memory; may be repeated", 0},
    {"allow-incomplete", OPTION_ALLOW_INCOMPLETE, NULL, 0,
     "Only warn of a killed process, lost events and partial figures", 0},
    {0},
};

struct arguments {
    struct vrs_operands paths;
    struct vrs_listing listing;
    struct vrs_check_options check;
    const char *baseline;
    bool has_budget, has_tolerance;
};

static void parse_tolerance(struct argp_state *state, const char *text,
                            struct vrs_check_options *check)
{
    char *end;
    double percent = strtod(text, &end);
    if (isdigit((unsigned char)text[*text == '.']) && strcmp(end + (*end == ' '), "%") == 0 &&
        percent <= 1e6)
        check->tolerance_percent = percent;
    else if (!vrs_parse_size(text, &check->tolerance_bytes))
        argp_error(state, "--tolerance takes a size or a percentage, such as 64M or 2.5%%");
}

static void parse_budget(struct argp_state *state, int key, const char *text)
{
    struct arguments *arguments = state->input;
    enum vrs_budget budget = (enum vrs_budget)((key - OPTION_MAX) % VRS_BUDGETS);
    uint64_t bytes = 0;
    if (text && !vrs_parse_size(text, &bytes))
        argp_error(state, "--max-%s takes a size, such as 4096, 512M or 1.5GiB",
                   vrs_budget_name(budget));
    arguments->check.limits[budget].is_set = arguments->has_budget = true;
    arguments->check.limits[budget].bytes = bytes;
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    struct vrs_check_options *check = &arguments->check;
    vrs_space space = VRS_SPACE_DEVICE;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->listing;
        return 0;
    case OPTION_MAX ... OPTION_BASELINE - 1:
        parse_budget(state, key, text);
        return 0;
    case OPTION_BASELINE:
        if (arguments->baseline)
            argp_error(state, "there can be only one --baseline");
        arguments->baseline = text;
        return 0;
    case OPTION_TOLERANCE:
        parse_tolerance(state, text, check);
        arguments->has_tolerance = true;
        return 0;
    case OPTION_SUPPRESSIONS:
        if (vrs_suppressions_read(check->suppressions, text) != VRS_OK)
            exit(vrs_finish(VRS_ERROR_FORMAT));
        return 0;
    case OPTION_SPACE:
        if (!vrs_space_named(text, &space))
            argp_error(state, "--space takes device, managed, pinned or host");
        check->spaces |= 1U << space;
        return 0;
    case OPTION_ALLOW_INCOMPLETE:
        check->allows_incomplete = true;
        return 0;
    case ARGP_KEY_SUCCESS:
        if (arguments->has_tolerance && !arguments->baseline)
            argp_error(state, "--tolerance needs a --baseline");
        check->limits[VRS_BUDGET_FAILURES].is_set |= !arguments->has_budget && !arguments->baseline;
        return 0;
    default:
        return vrs_parse_operands(key, state, "name a folder from `vramscope run`, or a trace",
                                  &arguments->paths);
    }
}

int vrs_command_check(int argc, char **argv)
{
    static const struct argp parser = {
        options, parse, "INPUT...",
        "Holds a run to its memory budgets. The status is 1 if it breaks one, or if the trace is "
        "too incomplete to tell."
        "\v" VRS_SIZE_HELP " " VRS_INPUT_HELP " " VRS_STORED_HELP,
        vrs_listing_parsers};
    VRS_SCOPED(vrs_suppressions_deinit) struct vrs_suppressions suppressions = {0};
    struct arguments arguments = {.check.suppressions = &suppressions};
    vrs_parse_with_sysroot(&parser, argc, argv, &arguments);

    VRS_SCOPED(vrs_report_deinit) struct vrs_report report = {0}, baseline = {0};
    VRS_SCOPED(vrs_check_deinit) struct vrs_check check = {0};
    struct vrs_report_options reading = {0};
    vrs_status status = VRS_OK;
    if (arguments.baseline) {
        status = vrs_read_run(&arguments.baseline, 1, reading, &baseline);
        arguments.check.baseline = &baseline;
    }
    status = status ?: vrs_read_run(arguments.paths.items, arguments.paths.count, reading, &report)
                    ?: vrs_check_run(&check, &report, &arguments.check);
    if (status != VRS_OK)
        return vrs_finish(status);
    vrs_array_each(warning, &check.warnings)
        vrs_say("warning: %s", *warning);
    if (arguments.listing.wants_json)
        status = vrs_render_check_json(&check, stdout);
    else
        vrs_render_check_text(&check, &arguments.listing.text, stdout);
    return vrs_finish(status) ?: check.outcome == VRS_PASSED ? VRS_EXIT_OK : VRS_EXIT_FINDING;
}
