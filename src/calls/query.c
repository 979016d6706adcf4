/* Puts a call's answers into the caller's buffer. */
#include "base/error.h"
#include "base/sized.h"
#include "calls/index.h"

#include <inttypes.h>

static const char *const kind_names[] = {
    [VRS_QUERY_FUNCTION_NAME] = "function name", [VRS_QUERY_KERNEL_NAME] = "kernel name",
    [VRS_QUERY_COPY_SOURCE] = "copy source",     [VRS_QUERY_COPY_DESTINATION] = "copy destination",
    [VRS_QUERY_COPY_BYTES] = "copy size",        [VRS_QUERY_TEXT] = "text",
    [VRS_QUERY_ACTIVITY_NAME] = "activity",      [VRS_QUERY_STREAM] = "stream",
    [VRS_QUERY_ARGUMENTS] = "arguments",
};

struct reply {
    struct vrs_answer answer;
    struct vrs_arguments arguments;
    size_t bytes;
};

static size_t string_bytes(const char *text)
{
    return text ? strlen(text) + 1 : 0;
}

static size_t list_bytes(const struct vrs_arguments *arguments)
{
    size_t bytes = sizeof(vrs_argument_list);
    for (const vrs_call_argument *one = arguments->items; one < arguments->items + arguments->count;
         one++)
        bytes += sizeof(void *) + sizeof *one + string_bytes(one->name) + string_bytes(one->text);
    return bytes;
}

static const char *place_string(char **at, const char *text)
{
    char *start = text ? *at : NULL;
    if (text)
        *at = stpcpy(*at, text) + 1;
    return start;
}

/* The list, the pointers, the arguments, and then the strings. */
static void write_list(const struct vrs_arguments *arguments, vrs_argument_list *list)
{
    const vrs_call_argument **pointers = (const vrs_call_argument **)(list + 1);
    vrs_call_argument *items = (vrs_call_argument *)(pointers + arguments->count);
    char *strings = (char *)(items + arguments->count);
    *list = (vrs_argument_list){arguments->count, pointers};
    for (size_t i = 0; i < arguments->count; i++) {
        pointers[i] = &items[i];
        items[i] = arguments->items[i];
        items[i].name = place_string(&strings, items[i].name);
        items[i].text = place_string(&strings, items[i].text);
    }
}

static vrs_status prepare(vrs_calls *calls, vrs_id number, vrs_query_kind kind, const void *place,
                          struct reply *out)
{
    struct vrs_call call;
    vrs_status status = vrs_calls_fetch(calls, number, &call);
    if (status != VRS_OK)
        return status;
    if (kind < VRS_QUERY_FUNCTION_NAME || kind > VRS_QUERY_ARGUMENTS)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "%d is not a vrs_query_kind", (int)kind);
    if (!place)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "a call query needs a place for its answer");

    struct vrs_explainer *explainer = &calls->explainer;
    const struct vrs_signature *signature = vrs_explain_function(explainer, call.event.function);
    if (kind == VRS_QUERY_ARGUMENTS) {
        vrs_explain_arguments(explainer, &call, &out->arguments);
        out->answer =
            (struct vrs_answer){signature->lists_arguments ? VRS_OK : VRS_ERROR_INFO_MISSING};
        out->bytes = list_bytes(&out->arguments);
    } else {
        out->answer = kind == VRS_QUERY_TEXT
                          ? (struct vrs_answer){.text = vrs_explain_text(explainer, &call)}
                          : vrs_explain(explainer, &call, kind);
        out->bytes = string_bytes(out->answer.text) ?: sizeof out->answer.number;
    }

    if (explainer->arena.exhausted)
        return vrs_out_of_memory();
    if (out->answer.status == VRS_ERROR_WRONG_DOMAIN)
        return vrs_fail(VRS_ERROR_WRONG_DOMAIN, "call %" PRIu64 " is to %s, which has no %s",
                        number, signature->name, kind_names[kind]);
    if (out->answer.status == VRS_ERROR_INFO_MISSING)
        return vrs_fail(VRS_ERROR_INFO_MISSING,
                        "the trace does not hold the %s of call %" PRIu64 ", to %s",
                        kind_names[kind], number, signature->name);
    return VRS_OK;
}

vrs_status vrs_call_query_size(vrs_calls *calls, vrs_id call, vrs_query_kind kind,
                               size_t *out_bytes)
{
    struct reply reply;
    vrs_status status = prepare(calls, call, kind, out_bytes, &reply);
    if (out_bytes)
        *out_bytes = status == VRS_OK ? reply.bytes : 0;
    return status;
}

vrs_status vrs_call_query(vrs_calls *calls, vrs_id call, vrs_query_kind kind, size_t buffer_bytes,
                          void *buffer)
{
    struct reply reply;
    vrs_status status = prepare(calls, call, kind, buffer, &reply);
    if (status != VRS_OK)
        return status;
    if (buffer_bytes < reply.bytes)
        return vrs_fail(VRS_ERROR_BUFFER_TOO_SMALL,
                        "%zu bytes are needed for the %s of call %" PRIu64
                        ", and the buffer has %zu. Ask vrs_call_query_size first",
                        reply.bytes, kind_names[kind], call, buffer_bytes);
    if (kind != VRS_QUERY_ARGUMENTS)
        memcpy(buffer, reply.answer.text ?: (const void *)&reply.answer.number, reply.bytes);
    else if ((uintptr_t)buffer % _Alignof(vrs_call_argument) == 0)
        write_list(&reply.arguments, buffer);
    else
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT,
                        "a buffer for arguments must be aligned to 8 bytes");
    return VRS_OK;
}

vrs_status vrs_call_get_info(vrs_calls *calls, vrs_id call, vrs_call_info *out)
{
    struct vrs_call found;
    vrs_status status = vrs_calls_fetch(calls, call, &found);
    if (status != VRS_OK)
        return status;
    vrs_call_info info = {
        .struct_size = sizeof info,
        .runtime = vrs_explain_function(&calls->explainer, found.event.function)->runtime,
        .start_ns = found.event.start_ns,
        .end_ns = found.end_ns,
        .thread = found.thread,
        .result = found.event.result,
        .result_name = vrs_explain_result(&calls->explainer, &found),
        .flags = found.event.flags,
        .correlation = found.event.call,
    };
    return vrs_give_sized(__func__, &info, out);
}

vrs_status vrs_call_stack(vrs_calls *calls, vrs_id call, const vrs_stack **out)
{
    struct vrs_call found;
    vrs_status status = vrs_calls_fetch(calls, call, &found);
    if (status == VRS_OK && !out)
        return vrs_fail(VRS_ERROR_INVALID_ARGUMENT, "vrs_call_stack needs `out`");
    return status ?: vrs_trace_stack(calls->explainer.trace, found.event.stack, out);
}
