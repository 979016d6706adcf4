/* Prints the calls, device work and ranges of any input, one a line, as tab-separated KEY=VALUE. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <vramscope/trace.h>

static void print_call(const vrs_trace *trace, const vrs_call_event *call)
{
    const vrs_function_info *function = vrs_trace_function(trace, call->function);
    printf("type=call\tfunction=%s\tparameters=%s\tcall=%" PRIu64 "\tstart=%" PRIu64
           "\tresult=%" PRId64 "\tflags=%" PRIu64 "\tstream=%" PRIu64,
           function->name, function->parameters, call->call, call->start_ns, call->result,
           call->flags, call->stream);
    const uint64_t *value = call->args;
    for (const char *name = function->parameters, *colon; (colon = strchr(name, ':')); value++) {
        printf("\t.%.*s=", (int)(colon - name), name);
        if (colon[1] == 's')
            printf("%s", vrs_trace_name(trace, *value) ?: "");
        else
            printf("%" PRIu64, *value);
        name = colon + (colon[2] ? 3 : 2);
    }
}

static void print_work(const vrs_trace *trace, const vrs_activity_event *work)
{
    printf("type=work\tkind=%" PRIu64 "\tname=%s\tdevice=%" PRId64 "\tcall=%" PRIu64
           "\tstart=%" PRIu64 "\tend=%" PRIu64 "\tstream=%" PRIu64 "\tbytes=%" PRIu64
           "\tdirection=%" PRIu64 "\tsource=%" PRIu64 "\tdestination=%" PRIu64,
           work->kind, vrs_trace_name(trace, work->name) ?: "",
           vrs_trace_device(trace, work->device)->ordinal, work->call, work->start_ns, work->end_ns,
           work->stream, work->bytes, work->direction, work->source, work->destination);
}

static void print_event(const vrs_trace *trace, const vrs_event *event)
{
    if (event->type == VRS_EVENT_CALL)
        print_call(trace, &event->call);
    else if (event->type == VRS_EVENT_ACTIVITY)
        print_work(trace, &event->activity);
    else if (event->type == VRS_EVENT_RANGE_BEGIN)
        printf("type=begin\tname=%s\trange=%" PRIu64, event->text, event->range.range);
    else if (event->type == VRS_EVENT_RANGE_END)
        printf("type=end\trange=%" PRIu64, event->range.range);
    else
        return;
    const vrs_process_info *process = vrs_trace_process(trace);
    printf("\tpid=%" PRId64 "\tthread=%" PRIu64 "\ttime=%" PRIu64 "\torigin=%" PRIu64 "\n",
           process->pid, event->thread, event->time_ns, process->start_unix_ns);
}

int main(int argc, char **argv)
{
    vrs_traces *traces = NULL;
    vrs_trace *trace;
    vrs_status status = vrs_traces_open((const char *const *)argv + 1, (size_t)argc - 1, &traces);
    while (status == VRS_OK && (status = vrs_traces_next(traces, &trace)) == VRS_OK && trace) {
        const vrs_event *event;
        while ((status = vrs_trace_next(trace, &event)) == VRS_OK && event)
            print_event(trace, event);
        vrs_trace_close(trace);
    }
    if (status != VRS_OK)
        fprintf(stderr, "%s\n", vrs_last_error());
    vrs_traces_close(traces);
    return status != VRS_OK;
}
