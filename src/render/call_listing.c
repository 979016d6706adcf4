#include "render/call_listing.h"

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "render/calls.h"
#include "trace/model.h"

struct listing {
    struct vrs_listing_options options;
    FILE *out;
    struct vrs_json json;
    struct vrs_call_summary summary;
    uint64_t calls, calls_with_results, matches;
    bool has_gaps;
    const char *format; /* of the last process */
};

static vrs_status list_call(void *context, struct vrs_explainer *explainer,
                            const struct vrs_walked_call *walked)
{
    struct listing *listing = context;
    const struct vrs_call *call = &walked->call;
    listing->calls++;
    listing->calls_with_results += vrs_call_has_outcome(call);
    if (!vrs_call_filter_passes(listing->options.filter, explainer, walked))
        return VRS_OK;
    listing->matches++;
    if (listing->options.is_summary) {
        const char *function = vrs_explain(explainer, call, VRS_QUERY_FUNCTION_NAME).text;
        return vrs_call_summary_add(&listing->summary, function, call) ? VRS_OK
                                                                       : vrs_out_of_memory();
    }
    if (listing->options.is_json)
        vrs_render_call_json(explainer, walked, &listing->json);
    else
        vrs_render_call(explainer, walked, listing->out);
    return ferror(listing->out) ? vrs_io_error("write", "the output") : VRS_OK;
}

static vrs_status list_process(struct listing *listing, vrs_trace *trace)
{
    const vrs_process_info *process = vrs_trace_process(trace);
    listing->format = process->format;
    VRS_SCOPED(vrs_watch_deinit) struct vrs_watch watch = {listing->options.filter->address};
    const struct vrs_call_filter *filter = listing->options.filter;
    bool wants_work = !listing->options.is_summary || filter->kernels.count || filter->has_stream ||
                      filter->has_address;
    vrs_status status =
        vrs_walk_calls(trace, wants_work, filter->has_address ? &watch : NULL, list_call, listing);
    if (status == VRS_OK && process->is_folded && fflush(listing->out) == 0)
        vrs_say("the first %s of %s were folded away, so only later calls are listed",
                DURATION(process->folded_until_ns), trace->path);
    /* A trace's warnings are mostly about memory, so only what can hide a call is told. */
    bool is_damaged = !process->is_intact || process->lost_events || process->has_stopped_early;
    bool has_gaps = is_damaged || process->has_uncounted_loss;
    listing->has_gaps |= has_gaps;
    if (status == VRS_OK && has_gaps && fflush(listing->out) == 0)
        vrs_say("part of %s %s, so calls may be missing. `vramscope report` says more",
                is_damaged ? trace->path : "what the program did",
                is_damaged ? "is lost" : "could not be seen");
    return status;
}

static vrs_status list_processes(struct listing *listing, vrs_traces *traces)
{
    vrs_status status = VRS_OK;
    while (status == VRS_OK) {
        VRS_SCOPED(vrs_trace_close_at) vrs_trace *trace = NULL;
        status = vrs_traces_next(traces, &trace);
        if (!trace)
            break;
        status = list_process(listing, trace);
    }
    for (size_t i = 0; vrs_traces_warning(traces, i); i++)
        vrs_say("warning: %s", vrs_traces_warning(traces, i));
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
    if (!listing->calls && listing->has_gaps)
        vrs_say("the trace has no API calls");
    else if (!listing->calls)
        vrs_say("the trace has no API calls. %s", why_no_calls(listing->format));
    else if (listing->options.filter->only_failed && !listing->calls_with_results)
        vrs_say("the trace does not say what its calls returned, so none is known to have failed");
    else
        vrs_say("no call matches, out of %s", COUNT(listing->calls));
}

vrs_status vrs_list_calls(vrs_traces *traces, const struct vrs_listing_options *options, FILE *out)
{
    struct listing listing = {*options, out, .format = ""};
    vrs_json_lines_init(&listing.json, out);
    vrs_status status = list_processes(&listing, traces);
    vrs_call_summary_sort(&listing.summary);
    if (status == VRS_OK && !listing.matches)
        explain_silence(&listing);
    else if (status == VRS_OK && options->is_json)
        vrs_render_call_summary_json(&listing.summary, &listing.json);
    else if (status == VRS_OK)
        vrs_render_call_summary(&listing.summary, out);
    vrs_call_summary_deinit(&listing.summary);
    return !vrs_json_deinit(&listing.json) && status == VRS_OK ? vrs_out_of_memory() : status;
}
