#include "render/plan.h"

#include "base/error.h"
#include "cli/commands.h"
#include "cli/reading.h"

enum {
    OPTION_JSON = 256,
    OPTION_DIM,
    OPTION_AGAINST,
    OPTION_TOP,
};

static const struct argp_option options[] = {
    {"dim", OPTION_DIM, "NAME=N", 0, "Give a symbolic dimension its value; repeat it for each", 0},
    {"against", OPTION_AGAINST, "INPUT", 0, "Set the plan beside what this run used", 0},
    {"json", OPTION_JSON, NULL, 0, "Print JSON, with every allocation and every step", 0},
    {"top", OPTION_TOP, "N", 0, "Show N of the tensors at the peak (default: 10; 0 for all)", 0},
    {0},
};

struct arguments {
    struct vrs_operands models;
    VRS_ARRAY(struct vrs_onnx_dim) dims;
    VRS_ARRAY(const char *) traces;
    bool wants_json;
    struct vrs_text_options text;
};

static void arguments_deinit(struct arguments *arguments)
{
    vrs_array_deinit(&arguments->dims);
    vrs_array_deinit(&arguments->traces);
}

static error_t parse_dim(struct argp_state *state, char *text)
{
    struct arguments *arguments = state->input;
    char *equals = strrchr(text, '='); /* an exporter may put anything in a name */
    if (!equals || equals == text) {
        argp_error(state, "--dim takes a name and a number, such as --dim batch=8");
        return EINVAL;
    }
    *equals = '\0';
    struct vrs_onnx_dim dim = {text,
                               (int64_t)vrs_parse_number(state, "--dim", equals + 1, 0, INT64_MAX)};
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
    switch (key) {
    case OPTION_DIM:
        return parse_dim(state, text);
    case OPTION_AGAINST:
        return vrs_array_push(&arguments->traces, text) ? 0 : ENOMEM;
    case OPTION_JSON:
        arguments->wants_json = true;
        return 0;
    case OPTION_TOP:
        arguments->text.top = vrs_parse_number(state, "--top", text, 0, INT32_MAX) ?: SIZE_MAX;
        return 0;
    case ARGP_KEY_SUCCESS:
        if (arguments->models.count > 1)
            argp_error(state, "name one model. A run to compare it with goes after --against");
        return 0;
    default:
        return vrs_parse_operands(key, state, "name an ONNX model", &arguments->models);
    }
}

static vrs_status read_run(const struct arguments *arguments, vrs_traces **traces,
                           struct vrs_report *report)
{
    vrs_status status = vrs_read_report(arguments->traces.items, arguments->traces.count,
                                        (struct vrs_report_options){0}, traces, report);
    if (status != VRS_OK)
        return status;
    vrs_say_warnings(report);
    vrs_array_each(process, &report->processes)
        if (process->memories.count)
            return VRS_OK;
    return vrs_fail(VRS_ERROR_NOT_FOUND,
                    "%s shows no use of memory to compare the plan with. `vramscope report` says "
                    "what it holds",
                    arguments->traces.items[0]);
}

int vrs_command_plan(int argc, char **argv)
{
    static const struct argp parser = {
        options, parse, "MODEL.onnx",
        .doc = "Says how much memory a model needs, without running it or loading its weights."
               "\v" VRS_INPUT_HELP};
    VRS_SCOPED(arguments_deinit)
    struct arguments arguments = {.text = {.top = 10, .has_unicode = vrs_locale_is_utf8()}};
    vrs_parse_arguments(&parser, argc, argv, 0, &arguments);

    VRS_SCOPED(vrs_traces_close_at) vrs_traces *traces = NULL;
    VRS_SCOPED(vrs_report_deinit) struct vrs_report report = {0};
    VRS_SCOPED(vrs_model_plan_deinit) struct vrs_model_plan planned = {0};
    vrs_status status = vrs_model_plan_init(&planned, arguments.models.items[0],
                                            arguments.dims.items, arguments.dims.count);
    if (status == VRS_OK && arguments.traces.count) {
        status = read_run(&arguments, &traces, &report);
        planned.against = &report;
    }
    if (status == VRS_OK && arguments.wants_json)
        status = vrs_render_plan_json(&planned, stdout);
    else if (status == VRS_OK)
        vrs_render_plan_text(&planned, &arguments.text, stdout);
    return vrs_finish(status);
}
