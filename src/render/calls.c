#include "render/calls.h"

#include "base/text.h"
#include "base/units.h"
#include "render/report_json.h"

#include <inttypes.h>

enum {
    NS_PER_SECOND = 1000 * 1000 * 1000
};

/* The text has escaped all that came from the trace. */
void vrs_render_call(struct vrs_explainer *explainer, const struct vrs_walked_call *walked,
                     FILE *out)
{
    const struct vrs_call *call = &walked->call;
    const vrs_call_event *event = &call->event;
    int64_t pid = vrs_trace_process(explainer->trace)->pid;
    fprintf(out, "%4" PRIu64 ".%06" PRIu64 " [", event->start_ns / NS_PER_SECOND,
            event->start_ns % NS_PER_SECOND / 1000);
    if (pid >= 0 && (uint64_t)pid != call->thread)
        fprintf(out, "%" PRId64 ":", pid);
    fprintf(out, "%" PRIu64 "] %s = ", call->thread, vrs_explain_text(explainer, call));

    const char *result = vrs_explain_result(explainer, call);
    if (result || event->flags & VRS_CALL_NO_RESULT)
        fputs(result ?: vrs_call_has_outcome(call) ? "failed" : "?", out);
    else
        fprintf(out, "%" PRId64, event->result);
    fprintf(out, " <%s>\n", DURATION(vrs_excess(call->end_ns, event->start_ns)));
}

static void put_address(struct vrs_json *json, const char *key, uint64_t address)
{
    char text[24];
    snprintf(text, sizeof text, "0x%" PRIx64, address);
    vrs_json_text(json, key, text);
}

static void put_arguments(struct vrs_json *json, const struct vrs_arguments *arguments)
{
    vrs_json_object(json, "args");
    for (size_t i = 0; i < arguments->count; i++) {
        const vrs_call_argument *one = &arguments->items[i];
        vrs_json_text(json, NULL, one->name); /* as a value would be, in case it is not UTF-8 */
        if (one->type == VRS_ARGUMENT_STRING)
            vrs_json_text(json, NULL, one->text);
        else if (one->type == VRS_ARGUMENT_ADDRESS)
            put_address(json, NULL, one->value);
        else if (one->type == VRS_ARGUMENT_SIGNED || one->type == VRS_ARGUMENT_ENUM)
            vrs_json_signed(json, NULL, (int64_t)one->value);
        else
            vrs_json_count(json, NULL, one->value);
    }
    vrs_json_object_end(json);
}

static void put_answers(struct vrs_json *json, struct vrs_explainer *explainer,
                        const struct vrs_call *call)
{
    static const struct {
        const char *key;
        vrs_query_kind kind;
    } keys[] = {
        {"kernel", VRS_QUERY_KERNEL_NAME},   {"src", VRS_QUERY_COPY_SOURCE},
        {"dst", VRS_QUERY_COPY_DESTINATION}, {"bytes", VRS_QUERY_COPY_BYTES},
        {"stream", VRS_QUERY_STREAM},        {"activity", VRS_QUERY_ACTIVITY_NAME},
    };
    for (size_t i = 0; i < VRS_COUNT(keys); i++) {
        struct vrs_answer answer = vrs_explain(explainer, call, keys[i].kind);
        if (answer.status != VRS_OK)
            continue;
        if (answer.text)
            vrs_json_text(json, keys[i].key, answer.text);
        else if (keys[i].kind == VRS_QUERY_COPY_BYTES)
            vrs_json_count(json, keys[i].key, answer.number);
        else
            put_address(json, keys[i].key, answer.number);
    }
}

void vrs_render_call_json(struct vrs_explainer *explainer, const struct vrs_walked_call *walked,
                          struct vrs_json *json)
{
    const struct vrs_call *call = &walked->call;
    const struct vrs_signature *signature = vrs_explain_function(explainer, call->event.function);
    struct vrs_arguments arguments;
    vrs_explain_arguments(explainer, call, &arguments);

    vrs_json_object(json, NULL);
    vrs_json_text(json, "schema", "vramscope.call/1");
    vrs_json_text(json, "function", signature->name);
    vrs_json_count(json, "start_ns", call->event.start_ns);
    vrs_json_count(json, "end_ns", call->end_ns);
    if (call->event.flags & VRS_CALL_NO_RESULT)
        vrs_json_text(json, "result", NULL);
    else
        vrs_json_signed(json, "result", call->event.result);
    vrs_json_text(json, "result_name", vrs_explain_result(explainer, call));
    vrs_json_bool(json, "failed", call->event.flags & VRS_CALL_FAILED);
    put_arguments(json, &arguments);
    vrs_json_text(json, "text", vrs_explain_text(explainer, call));
    put_answers(json, explainer, call);
    vrs_json_count(json, "id", walked->number);
    vrs_json_text(json, "runtime", signature->runtime);
    vrs_write_process_names(json, vrs_trace_process(explainer->trace));
    vrs_json_optional(json, "thread", call->thread, call->thread);
    vrs_json_object_end(json);
    vrs_json_line_end(json);
}

static void put_row(const struct vrs_function_tally *row, uint64_t total_ns, FILE *out)
{
    vrs_print(out, "%5.1f%% %10s %11s %9s %10s %10s  %s\n",
              100 * (double)row->total_ns / (double)(total_ns ?: 1), DURATION(row->total_ns),
              COUNT(row->count), row->has_results ? COUNT(row->failures) : "?",
              DURATION(row->total_ns / row->count), DURATION(row->max_ns), row->name);
}

void vrs_render_call_summary(const struct vrs_call_summary *summary, FILE *out)
{
    struct vrs_function_tally all = {"total"};
    vrs_array_each(tally, &summary->functions) {
        all.count += tally->count;
        all.failures += tally->failures;
        all.has_results |= tally->has_results;
        all.total_ns = vrs_saturating_add(all.total_ns, tally->total_ns);
        all.max_ns = vrs_max(all.max_ns, tally->max_ns);
    }
    if (!all.count)
        return;
    fprintf(out, "%6s %10s %11s %9s %10s %10s  %s\n", "share", "time", "calls", "failures", "mean",
            "longest", "function");
    vrs_array_each(tally, &summary->functions)
        put_row(tally, all.total_ns, out);
    put_row(&all, all.total_ns, out);
}

void vrs_render_call_summary_json(const struct vrs_call_summary *summary, struct vrs_json *json)
{
    vrs_array_each(tally, &summary->functions) {
        vrs_json_object(json, NULL);
        vrs_json_text(json, "schema", "vramscope.call-summary/1");
        vrs_json_text(json, "function", tally->name);
        vrs_json_count(json, "count", tally->count);
        vrs_json_optional(json, "failed_calls", tally->has_results, tally->failures);
        vrs_json_count(json, "total_ns", tally->total_ns);
        vrs_json_count(json, "min_ns", tally->min_ns);
        vrs_json_count(json, "max_ns", tally->max_ns);
        vrs_json_object_end(json);
        vrs_json_line_end(json);
    }
}
