#include "render/calls.h"

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "calls/filter.h"
#include "cli/commands.h"
#include "import/traces.h"
#include "trace/model.h"

#include <ctype.h>

enum {
    OPTION_JSON = 256,
    OPTION_STREAM,
    OPTION_FROM,
    OPTION_TO,
    OPTION_ADDRESS,
    OPTION_FAILED,
    OPTION_THREAD,
    OPTION_RANK,
    OPTION_PID,
};

static const struct argp_option options[] = {
    {"json", OPTION_JSON, NULL, 0, "Print one JSON object a line", 0},
    {"summary", 'c', NULL, 0, "Print the count, failures and time of each function", 0},
    {NULL, 0, NULL, 0, "Only the calls that meet all of these:", 1},
    {"function", 'f', "PATTERN", 0,
     "To this function, such as 'hipMemcpy*'. May be repeated, or be a list with commas", 0},
    {"kernel", 'k', "PATTERN", 0,
     "Launches of a kernel whose name holds this text or fits this pattern. May be repeated", 0},
    {"stream", OPTION_STREAM, "ID", 0, "On this stream or queue; 0 is the default stream", 0},
    {"from", OPTION_FROM, "TIME", 0, "Running at or after this time, such as 1.5 or 20ms", 0},
    {"to", OPTION_TO, "TIME", 0, "Running at or before this time", 0},
    {"address", OPTION_ADDRESS, "ADDRESS", 0,
     "Using this address or handle, a range that holds it, or its block", 0},
    {"failed", OPTION_FAILED, NULL, 0, "That returned an error", 0},
    {"thread", OPTION_THREAD, "N", 0, "By this thread", 0},
    {"rank", OPTION_RANK, "N", 0, "By the processes of this rank", 0},
    {"pid", OPTION_PID, "N", 0, "By this process", 0},
    {0},
};

struct listing {
    struct vrs_operands paths;
    struct vrs_call_filter filter;
    int64_t rank, pid; /* -1 for any */
    bool is_json, is_summary, has_gaps;

    struct vrs_json json;
    struct vrs_call_summary summary;
    uint64_t processes, calls, calls_with_results, matches;
    const char *format; /* of the last process */
};

static void listing_deinit(struct listing *listing)
{
    vrs_call_filter_deinit(&listing->filter);
    vrs_call_summary_deinit(&listing->summary);
}

static uint64_t parse_handle(struct argp_state *state, const char *option, const char *text)
{
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((unsigned char)*text) || *end || errno)
        argp_error(state, "%s takes a number, such as 7 or 0x7f00d000", option);
    return value;
}

static uint64_t parse_time(struct argp_state *state, const char *option, const char *text)
{
    static const struct {
        const char *name;
        long double ns;
    } units[] = {{"", 1e9}, {"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"ns", 1}, {"min", 60e9}};
    char *end;
    long double amount = strtold(text, &end);
    for (size_t i = 0; end != text && i < VRS_COUNT(units); i++)
        if (strcmp(end, units[i].name) == 0 && amount >= 0 && amount * units[i].ns < 1e19L)
            return (uint64_t)(amount * units[i].ns + 0.5L);
    argp_error(state, "%s takes a time since the trace began, such as 1.5, 20ms or 300us", option);
    return 0;
}

static void add_pattern(struct argp_state *state, vrs_patterns *patterns, const char *pattern)
{
    if (!vrs_array_push(patterns, pattern))
        argp_failure(state, VRS_EXIT_ERROR, ENOMEM, "cannot keep a pattern");
}

static error_t parse(int key, char *text, struct argp_state *state)
{
    struct listing *listing = state->input;
    struct vrs_call_filter *filter = &listing->filter;
    switch (key) {
    case OPTION_JSON:
        listing->is_json = true;
        return 0;
    case 'c':
        listing->is_summary = true;
        return 0;
    case 'f':
        while (text)
            add_pattern(state, &filter->functions, strsep(&text, ","));
        return 0;
    case 'k':
        add_pattern(state, &filter->kernels, text);
        return 0;
    case OPTION_STREAM:
        filter->has_stream = true;
        filter->stream = parse_handle(state, "--stream", text);
        return 0;
    case OPTION_FROM:
        filter->from_ns = parse_time(state, "--from", text);
        return 0;
    case OPTION_TO:
        filter->to_ns = parse_time(state, "--to", text);
        return 0;
    case OPTION_ADDRESS:
        filter->has_address = true;
        filter->address = parse_handle(state, "--address", text);
        return 0;
    case OPTION_FAILED:
        filter->only_failed = true;
        return 0;
    case OPTION_THREAD:
        filter->has_thread = true;
        filter->thread = parse_handle(state, "--thread", text);
        return 0;
    case OPTION_RANK:
        listing->rank = (int64_t)vrs_parse_number(state, "--rank", text, 0, INT32_MAX);
        return 0;
    case OPTION_PID:
        listing->pid = (int64_t)vrs_parse_number(state, "--pid", text, 0, UINT32_MAX);
        return 0;
    case ARGP_KEY_SUCCESS:
        if (filter->from_ns > filter->to_ns)
            argp_error(state, "--from is later than --to");
        return 0;
    default:
        return vrs_parse_operands(key, state, "name a folder from `vramscope run`, or a trace",
                                  &listing->paths);
    }
}

static vrs_status list_call(void *context, struct vrs_explainer *explainer,
                            const struct vrs_walked_call *walked)
{
    struct listing *listing = context;
    const struct vrs_call *call = &walked->call;
    listing->calls++;
    listing->calls_with_results += vrs_call_has_outcome(call);
    if (!vrs_call_filter_passes(&listing->filter, explainer, walked))
        return VRS_OK;
    listing->matches++;
    if (listing->is_summary) {
        const char *function = vrs_explain(explainer, call, VRS_QUERY_FUNCTION_NAME).text;
        return vrs_call_summary_add(&listing->summary, function, call) ? VRS_OK
                                                                       : vrs_out_of_memory();
    }
    if (listing->is_json)
        vrs_render_call_json(explainer, walked, &listing->json);
    else
        vrs_render_call(explainer, walked, stdout);
    return ferror(stdout) ? vrs_io_error("write", "the output") : VRS_OK;
}

static vrs_status list_process(struct listing *listing, vrs_trace *trace)
{
    const vrs_process_info *process = vrs_trace_process(trace);
    if ((listing->rank >= 0 && process->rank != listing->rank) ||
        (listing->pid >= 0 && process->pid != listing->pid))
        return VRS_OK;
    listing->processes++;
    listing->format = process->format;
    VRS_SCOPED(vrs_watch_deinit) struct vrs_watch watch = {listing->filter.address};
    const struct vrs_call_filter *filter = &listing->filter;
    bool wants_work =
        !listing->is_summary || filter->kernels.count || filter->has_stream || filter->has_address;
    vrs_status status =
        vrs_walk_calls(trace, wants_work, filter->has_address ? &watch : NULL, list_call, listing);
    if (status == VRS_OK && process->is_folded && fflush(stdout) == 0)
        vrs_say("the first %s of %s were folded away, so only later calls are listed",
                DURATION(process->folded_until_ns), trace->path);
    /* A trace's warnings are mostly about memory, so only what can hide a call is told. */
    bool is_damaged = !process->is_intact || process->lost_events || process->has_stopped_early;
    bool has_gaps = is_damaged || process->has_uncounted_loss;
    listing->has_gaps |= has_gaps;
    if (status == VRS_OK && has_gaps && fflush(stdout) == 0)
        vrs_say("part of %s %s, so calls may be missing. `vramscope report` says more",
                is_damaged ? trace->path : "what the program did",
                is_damaged ? "is lost" : "could not be seen");
    return status;
}

static vrs_status list_processes(struct listing *listing)
{
    VRS_SCOPED(vrs_traces_close_at) vrs_traces *traces = NULL;
    vrs_status status = vrs_traces_open(listing->paths.items, listing->paths.count, &traces);
    while (status == VRS_OK) {
        VRS_SCOPED(vrs_trace_close_at) vrs_trace *trace = NULL;
        status = vrs_traces_next(traces, &trace);
        if (!trace)
            break;
        status = list_process(listing, trace);
    }
    for (size_t i = 0; traces && vrs_traces_warning(traces, i); i++)
        vrs_say("%s", vrs_traces_warning(traces, i));
    return status;
}

static const char *why_no_calls(const char *format)
{
    static const struct {
        const char *format, *reason;
    } reasons[] = {
        {"vramscope", "The program made none that a back end follows, or it was recorded with "
                      "--memory-only. `vramscope doctor` shows the back ends"},
        {"kineto", "PyTorch's profiler lists them only with ProfilerActivity.CUDA"},
        {"nsys", "Nsight Systems lists them with --trace=cuda"},
        {"rocprofv3", "rocprofv3 writes them to *_hip_api_trace.csv with --hip-trace"},
        {"rocpd", "rocprofv3 lists them with --hip-trace"},
        {"roctracer", "rocprof writes them to hip_api_trace.txt with --hip-trace"},
    };
    for (size_t i = 0; i < VRS_COUNT(reasons); i++)
        if (strcmp(format, reasons[i].format) == 0)
            return reasons[i].reason;
    return "Such a file lists memory only; `vramscope run` records calls too";
}

static void explain_silence(const struct listing *listing)
{
    if (!listing->processes)
        vrs_say("no process has that rank or pid. `vramscope report` lists them");
    else if (!listing->calls && listing->has_gaps)
        vrs_say("the trace has no API calls");
    else if (!listing->calls)
        vrs_say("the trace has no API calls. %s", why_no_calls(listing->format));
    else if (listing->filter.only_failed && !listing->calls_with_results)
        vrs_say("the trace does not say what its calls returned, so none is known to have failed");
    else
        vrs_say("no call matches, out of %s", COUNT(listing->calls));
}

int vrs_command_calls(int argc, char **argv)
{
    static const struct argp parser = {
        options, parse, "INPUT...",
        .doc = "Lists the HIP, CUDA and OpenCL calls of each process, in the order in which they "
               "returned: when each began, in seconds; its thread; its arguments and result; and "
               "how long it took.\v" VRS_INPUT_HELP};
    VRS_SCOPED(listing_deinit)
    struct listing listing = {.filter.to_ns = UINT64_MAX, .rank = -1, .pid = -1};
    vrs_parse_with_sysroot(&parser, argc, argv, &listing);

    vrs_json_lines_init(&listing.json, stdout);
    vrs_status status = list_processes(&listing);
    vrs_call_summary_sort(&listing.summary);
    if (status == VRS_OK && !listing.matches)
        explain_silence(&listing);
    else if (status == VRS_OK && listing.is_json)
        vrs_render_call_summary_json(&listing.summary, &listing.json);
    else if (status == VRS_OK)
        vrs_render_call_summary(&listing.summary, stdout);
    if (!vrs_json_deinit(&listing.json) && status == VRS_OK)
        status = vrs_out_of_memory();
    return vrs_finish(status);
}
