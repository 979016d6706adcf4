/* Prints the calls, device work and ranges of any input, one JSON object a line. A call's
 * arguments are in "args", and again under their names with a dot before them. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <vramscope/trace.h>

static void print_text(const char *text)
{
    putchar('"');
    for (const unsigned char *at = (const unsigned char *)(text ?: ""); *at; at++)
        printf(*at < ' ' || strchr("\"\\", *at) ? "\\u%04x" : "%c", *at);
    putchar('"');
}

static void add_text(const char *key, const char *text)
{
    printf(", \"%s\": ", key);
    print_text(text);
}

static void add_number(const char *key, uint64_t number)
{
    printf(", \"%s\": %" PRIu64, key, number);
}

#define ADD(record, field) add_number(#field, (record)->field)

static void add_call(const vrs_trace *trace, const vrs_call_event *call, uint64_t end_ns)
{
    const vrs_function_info *function = vrs_trace_function(trace, call->function);
    add_text("function", function->name);
    add_text("parameters", function->parameters);
    ADD(call, call);
    ADD(call, start_ns);
    add_number("end_ns", end_ns);
    ADD(call, flags);
    ADD(call, stream);
    printf(", \"result\": %" PRId64 ", \"args\": [", call->result);
    for (size_t i = 0; i < VRS_CALL_MAX_ARGS; i++)
        printf("%s%" PRIu64, i ? ", " : "", call->args[i]);
    putchar(']');
    const uint64_t *value = call->args;
    for (const char *name = function->parameters ?: "", *colon; (colon = strchr(name, ':'));
         value++) {
        printf(", \".%.*s\": ", (int)(colon - name), name);
        if (colon[1] == 's')
            print_text(vrs_trace_name(trace, *value));
        else
            printf("%" PRIu64, *value);
        name = colon + (colon[2] ? 3 : 2);
    }
}

static void add_work(const vrs_trace *trace, const vrs_activity_event *work)
{
    const vrs_device_info *device = vrs_trace_device(trace, work->device);
    printf(", \"device\": %" PRId64, device ? device->ordinal : -1);
    add_text("name", vrs_trace_name(trace, work->name));
    ADD(work, kind);
    ADD(work, call);
    ADD(work, start_ns);
    ADD(work, end_ns);
    ADD(work, stream);
    ADD(work, bytes);
    ADD(work, direction);
    ADD(work, source);
    ADD(work, destination);
}

static void print_event(const vrs_trace *trace, const vrs_event *event)
{
    const char *type = event->type == VRS_EVENT_CALL          ? "call"
                       : event->type == VRS_EVENT_ACTIVITY    ? "work"
                       : event->type == VRS_EVENT_RANGE_BEGIN ? "begin"
                       : event->type == VRS_EVENT_RANGE_END   ? "end"
                                                              : NULL;
    if (!type)
        return;
    const vrs_process_info *process = vrs_trace_process(trace);
    printf("{\"type\": \"%s\", \"pid\": %" PRId64, type, process->pid);
    ADD(event, thread);
    add_number("time", event->time_ns);
    add_number("origin", process->start_unix_ns);
    if (event->type == VRS_EVENT_CALL)
        add_call(trace, &event->call, event->time_ns);
    else if (event->type == VRS_EVENT_ACTIVITY)
        add_work(trace, &event->activity);
    else
        ADD(&event->range, range);
    if (event->type == VRS_EVENT_RANGE_BEGIN)
        add_text("name", event->text);
    puts("}");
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
