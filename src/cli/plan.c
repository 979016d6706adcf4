#include "render/plan.h"

#include "base/error.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "job/build.h"

#include <ctype.h>

enum {
    OPTION_DIM = VRS_KEY_OWN,
    OPTION_AGAINST,
};

static const struct argp_option options[] = {
    {"dim", OPTION_DIM, "NAME=N", 0, "Give a symbolic dimension its value. May be repeated"},
    {VRS_OPTION_JSON, "Print JSON, with every allocation and every step"},
    {VRS_OPTION_TOP, "Show N of the tensors at the peak (default: 10; 0 for all)"},
    {.doc = "Beside a run:"},
    {"against", OPTION_AGAINST, "INPUT", 0,
     "Set the plan beside what this run used. May be repeated"},
    {VRS_OPTION_RANK},
    {VRS_OPTION_PID},
    {VRS_OPTION_SYSROOT},
    {0},
};

struct arguments {
    struct vrs_command_line common;
    VRS_ARRAY(struct vrs_onnx_dim) dims;
    VRS_ARRAY(const char *) against;
};

static void arguments_deinit(struct arguments *arguments)
{
    vrs_array_deinit(&arguments->dims);
    vrs_array_deinit(&arguments->against);
}

static error_t parse_dim(struct argp_state *state, char *text)
{
    struct arguments *arguments = state->input;
    char *equals = strrchr(text, '='); /* an exporter may put anything in a name */
    if (!equals || equals == text || !isdigit((unsigned char)equals[1]))
        vrs_refuse_value(state, text, "a name and a whole number, such as batch=8");
    *equals = '\0';
    struct vrs_onnx_dim dim = {text, (int64_t)vrs_number_value(state, equals + 1, 0, INT64_MAX)};
    vrs_array_each(earlier, &arguments->dims) {
        if (strcmp(earlier->name, dim.name) == 0) {
            *earlier = dim;
            return 0;
        }
    }
    return vrs_array_push(&arguments->dims, dim) ? 0 : ENOMEM;
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key == OPTION_DIM)
        return parse_dim(state, text);
    if (key == OPTION_AGAINST)
        return vrs_array_push(&arguments->against, text) ? 0 : ENOMEM;
    if (!arguments->against.count && !vrs_selects_all(arguments->common.selection))
        argp_error(state, "--rank and --pid need --against");
    return 0;
}

static vrs_status read_run(const struct arguments *arguments, vrs_traces **traces,
                           struct vrs_report *report)
{
    vrs_status status = vrs_traces_open_selected(arguments->against.items, arguments->against.count,
                                                 arguments->common.selection, traces)
                            ?: vrs_report_read(report, *traces, (struct vrs_report_options){0});
    if (status != VRS_OK)
        return status;
    vrs_say_warnings(report);
    vrs_array_each(process, &report->processes)
        if (process->memories.count)
            return VRS_OK;
    return vrs_fail(VRS_ERROR_NOT_FOUND,
                    "%s shows no use of memory to compare the plan with. `vramscope report` says "
                    "what it holds",
                    arguments->against.items[0]);
}

static int run(int argc, char **argv)
{
    VRS_SCOPED(arguments_deinit) struct arguments arguments = {.common.text.top = 10};
    struct vrs_command_line *common = &arguments.common;
    vrs_parse_arguments(&vrs_command_plan, argc, argv, common);
    common->text.has_unicode = vrs_locale_is_utf8();

    VRS_SCOPED(vrs_traces_close_at) vrs_traces *traces = NULL;
    VRS_SCOPED(vrs_report_deinit) struct vrs_report report = {0};
    VRS_SCOPED(vrs_model_plan_deinit) struct vrs_model_plan planned = {0};
    vrs_status status = vrs_model_plan_init(&planned, common->operands[0], arguments.dims.items,
                                            arguments.dims.count);
    if (status == VRS_OK && arguments.against.count) {
        status = read_run(&arguments, &traces, &report);
        planned.against = &report;
    }
    if (status == VRS_OK && common->wants_json)
        status = vrs_render_plan_json(&planned, stdout);
    else if (status == VRS_OK)
        vrs_render_plan_text(&planned, &common->text, stdout);
    return vrs_finish(status);
}

const struct vrs_command vrs_command_plan = {
    .name = "plan",
    .summary = "say how much memory an ONNX model needs, before it runs",
    .usage = "MODEL.onnx",
    .description = "Says how much memory a model needs, without running it or loading its weights.",
    .options = {options},
    .parse = parse,
    .terms = (const struct vrs_term[]){{"MODEL.onnx", VRS_TERM_FILE}, {"NAME", VRS_TERM_TEXT}, {0}},
    .operands = {"MODEL.onnx", 1, "name an ONNX model",
                 "name one model. A run to compare it with goes after --against"},
    .examples = {{"Plan a batch of 8", "vramscope plan --dim batch=8 model.onnx"},
                 {"Compare the plan with a recording",
                  "vramscope plan --dim batch=8 --against trace model.onnx"}},
    .run = run,
};
