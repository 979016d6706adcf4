#include "cli/commands.h"
#include "cli/reading.h"
#include "render/call_listing.h"

enum {
    OPTION_STREAM = VRS_KEY_OWN,
    OPTION_FROM,
    OPTION_TO,
    OPTION_ADDRESS,
    OPTION_FAILED,
    OPTION_THREAD,
};

/* -c and -e are strace's letters. */
static const struct argp_option options[] = {
    {VRS_OPTION_JSON, "Print JSON, one object a line"},
    {"summary", 'c', NULL, 0, "Print the count, failures and time of each function"},
    {VRS_OPTION_SYSROOT},
    {.doc = "Which calls (they must meet all of these):"},
    {VRS_OPTION_RANK},
    {VRS_OPTION_PID},
    {"thread", OPTION_THREAD, "N", 0, "Only those of this thread"},
    {"function", 'e', "PATTERN,...", 0,
     "Only those to such a function, as in `'hipMemcpy*'`. May be repeated"},
    {"kernel", 'k', "PATTERN", 0,
     "Only launches of a kernel whose name holds this text or fits this pattern. May be repeated"},
    {"stream", OPTION_STREAM, "HANDLE", 0,
     "Only those on this stream or queue; 0 is the default stream"},
    {"address", OPTION_ADDRESS, "HANDLE", 0,
     "Only those that use this address or handle, a range that holds it, or its block"},
    {"from", OPTION_FROM, "TIME", 0, "Only those that run at or after this time in the trace"},
    {"to", OPTION_TO, "TIME", 0, "Only those that run at or before this time"},
    {"failed", OPTION_FAILED, NULL, 0, "Only those that returned an error"},
    {0},
};

static const struct vrs_term terms[] = {
    {"PATTERN", VRS_TERM_TEXT, "a name, which may have a shell's wildcards"},
    {"HANDLE", VRS_TERM_TEXT, "a number, such as 7 or 0x7f00d000"},
    {0},
};

struct arguments {
    struct vrs_command_line common;
    struct vrs_call_filter filter;
    bool wants_summary;
};

static void arguments_deinit(struct arguments *arguments)
{
    vrs_call_filter_deinit(&arguments->filter);
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    struct vrs_call_filter *filter = &arguments->filter;
    switch (key) {
    case 'c':
        arguments->wants_summary = true;
        return 0;
    case 'e':
        while (text)
            if (!vrs_array_push(&filter->functions, strsep(&text, ",")))
                return ENOMEM;
        return 0;
    case 'k':
        return vrs_array_push(&filter->kernels, text) ? 0 : ENOMEM;
    case OPTION_STREAM:
        filter->has_stream = true;
        filter->stream = vrs_handle_value(state, text);
        return 0;
    case OPTION_FROM:
        filter->from_ns = vrs_time_value(state, text);
        return 0;
    case OPTION_TO:
        filter->to_ns = vrs_time_value(state, text);
        return 0;
    case OPTION_ADDRESS:
        filter->has_address = true;
        filter->address = vrs_handle_value(state, text);
        return 0;
    case OPTION_FAILED:
        filter->only_failed = true;
        return 0;
    case OPTION_THREAD:
        filter->has_thread = true;
        filter->thread = vrs_handle_value(state, text);
        return 0;
    case ARGP_KEY_SUCCESS:
        if (filter->from_ns > filter->to_ns)
            argp_error(state, "--from is later than --to");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static int run(int argc, char **argv)
{
    VRS_SCOPED(arguments_deinit) struct arguments arguments = {.filter.to_ns = UINT64_MAX};
    vrs_parse_arguments(&vrs_command_calls, argc, argv, &arguments.common);

    VRS_SCOPED(vrs_traces_close_at) vrs_traces *traces = NULL;
    struct vrs_listing_options listing = {&arguments.filter, arguments.common.wants_json,
                                          arguments.wants_summary};
    return vrs_finish(vrs_open_inputs(&arguments.common, &traces)
                          ?: vrs_list_calls(traces, &listing, stdout));
}

const struct vrs_command vrs_command_calls = {
    .name = "calls",
    .summary = "list the API calls, as strace does",
    .usage = "INPUT...",
    .description = "Lists the HIP, CUDA and OpenCL calls of each process, in the order in which "
                   "they returned: when each began, in seconds; its thread; its arguments and "
                   "result; and how long it took.",
    .options = {options},
    .parse = parse,
    .terms = terms,
    .operands = {"INPUT", .missing = VRS_NAME_AN_INPUT},
    .examples = {{"List the calls that failed", "vramscope calls --failed trace"},
                 {"Count the copies of the first two seconds",
                  "vramscope calls -c -e '*Memcpy*' --to 2 trace"}},
    .run = run,
};
