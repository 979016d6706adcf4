#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "render/compare.h"

#include <ctype.h>

enum {
    OPTION_MAX = VRS_KEY_OWN, /* these two are added to a budget */
    OPTION_NONE = OPTION_MAX + VRS_BUDGETS,
    OPTION_BASELINE = OPTION_NONE + VRS_BUDGETS,
    OPTION_TOLERANCE,
    OPTION_SUPPRESSIONS,
    OPTION_SPACE,
    OPTION_ALLOW_INCOMPLETE,
};

static const struct argp_option options[] = {
    {VRS_OPTION_JSON, "Print JSON, with every site and every frame"},
    {VRS_OPTION_TOP_ENTRIES},
    {VRS_OPTION_DEPTH},
    {VRS_OPTION_JOBS},
    {VRS_OPTION_SYSROOT},
    {.doc = "Budgets, for each memory of each process:"},
    {"max-peak", OPTION_MAX + VRS_BUDGET_PEAK, "SIZE", 0, "Allocated bytes at their highest"},
    {"max-reserved", OPTION_MAX + VRS_BUDGET_RESERVED, "SIZE", 0,
     "Bytes taken from the driver, at their highest"},
    {"max-leaks", OPTION_MAX + VRS_BUDGET_LEAKS, "SIZE", 0,
     "Bytes that were never freed; for Python, growth"},
    {"no-leaks", OPTION_NONE + VRS_BUDGET_LEAKS, NULL, 0, "The same as `--max-leaks 0`"},
    {"max-growth", OPTION_MAX + VRS_BUDGET_GROWTH, "SIZE", 0, "Bytes at sites that keep rising"},
    {"no-growth", OPTION_NONE + VRS_BUDGET_GROWTH, NULL, 0, "The same as `--max-growth 0`"},
    {"no-failures", OPTION_NONE + VRS_BUDGET_FAILURES, NULL, 0,
     "No allocation failed for good (the default, if no budget is given)"},
    {"baseline", OPTION_BASELINE, "INPUT", 0, "The peaks and leaks are no higher than this run's"},
    {"tolerance", OPTION_TOLERANCE, "SIZE|N%", 0,
     "How much higher they may be (default: 0). Given both, the larger counts"},
    {.doc = "What is judged:"},
    {VRS_OPTION_RANK},
    {VRS_OPTION_PID},
    {"space", OPTION_SPACE, "SPACE", 0, "Only memory in this space. May be repeated"},
    {"suppressions", OPTION_SUPPRESSIONS, "FILE", 0,
     "Accept the leaks and failures whose stacks match a line of FILE. May be repeated"},
    {"allow-incomplete", OPTION_ALLOW_INCOMPLETE, NULL, 0,
     "Only warn of a killed process, lost events and partial figures"},
    {0},
};

struct arguments {
    struct vrs_command_line common;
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
        vrs_refuse_value(state, text, "a size or a percentage, such as 64M or 2.5%%");
}

static void parse_budget(struct argp_state *state, int key, const char *text)
{
    struct arguments *arguments = state->input;
    enum vrs_budget budget = (enum vrs_budget)((key - OPTION_MAX) % VRS_BUDGETS);
    arguments->check.limits[budget].is_set = arguments->has_budget = true;
    arguments->check.limits[budget].bytes = text ? vrs_size_value(state, text, 0, UINT64_MAX) : 0;
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    struct vrs_check_options *check = &arguments->check;
    switch (key) {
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
        check->spaces |= 1U << vrs_choice_value(state, text);
        return 0;
    case OPTION_ALLOW_INCOMPLETE:
        check->allows_incomplete = true;
        return 0;
    case ARGP_KEY_SUCCESS:
        if (arguments->has_tolerance && !arguments->baseline)
            argp_error(state, "--tolerance needs a --baseline");
        if (arguments->common.selection.pid >= 0 && arguments->baseline)
            argp_error(state, "--pid does not go with --baseline, whose processes have other ids. "
                              "Use --rank, or name one trace of each run");
        check->limits[VRS_BUDGET_FAILURES].is_set |= !arguments->has_budget && !arguments->baseline;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static int run(int argc, char **argv)
{
    VRS_SCOPED(vrs_suppressions_deinit) struct vrs_suppressions suppressions = {0};
    struct arguments arguments = {.check.suppressions = &suppressions};
    const struct vrs_command_line *common = &arguments.common;
    vrs_parse_arguments(&vrs_command_check, argc, argv, &arguments.common);

    VRS_SCOPED(vrs_report_deinit) struct vrs_report report = {0}, baseline = {0};
    VRS_SCOPED(vrs_check_deinit) struct vrs_check check = {0};
    vrs_status status = VRS_OK;
    if (arguments.baseline) {
        status = vrs_read_to_compare(common, &arguments.baseline, 1, false, &baseline);
        arguments.check.baseline = &baseline;
    }
    status = status ?: vrs_read_to_compare(common, common->operands, common->operand_count, false, &report)
                    ?: vrs_check_run(&check, &report, &arguments.check);
    if (status != VRS_OK)
        return vrs_finish(status);
    vrs_array_each(warning, &check.warnings)
        vrs_say("warning: %s", *warning);
    if (common->wants_json)
        status = vrs_render_check_json(&check, stdout);
    else
        vrs_render_check_text(&check, &common->text, stdout);
    return vrs_finish_with(status, check.outcome != VRS_PASSED);
}

const struct vrs_command vrs_command_check = {
    .name = "check",
    .summary = "fail a build that breaks a memory budget",
    .usage = "INPUT...",
    .description = "Holds a run to its memory budgets. " VRS_STORED_HELP,
    .options = {options},
    .parse = parse,
    .operands = {"INPUT", .missing = VRS_NAME_AN_INPUT},
    .finding = "the run breaks a budget, or the trace is too incomplete to tell",
    .examples = {{"Hold a run to 20 GiB and no leaks",
                  "vramscope check --max-peak 20G --no-leaks trace"},
                 {"Allow 2% more than a stored report",
                  "vramscope check --baseline ci/memory.json --tolerance 2% trace"}},
    .run = run,
};
